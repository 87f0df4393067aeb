import numpy as np
import pytest
from pytest import approx
from scipy.stats.contingency import crosstab
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort


def raters(truth, n_classes, names="abc", error=0.2, seed=0):
    rng = np.random.default_rng(seed)
    guesses = rng.integers(0, n_classes, (len(names), len(truth)))
    return dict(
        zip(names, np.where(rng.random(guesses.shape) < error, guesses, truth), strict=True)
    )


Y, S = cohort(300)
GRADES = raters(np.arange(300) % 4, 4)


def test_kappas_match_statsmodels():
    words = {
        rater: np.array(["none", "mild", "moderate", "severe"])[own]
        for rater, own in GRADES.items()
    }
    report = fme.evaluate_agreement(words)
    counts = aggregate_raters(np.transpose(list(GRADES.values())))[0]
    assert report["fleiss_kappa"].value == approx(fleiss_kappa(counts))
    pair, known = (
        report.get("cohen_kappa", label=("a", "c")),
        cohens_kappa(crosstab(GRADES["a"], GRADES["c"]).count),
    )
    assert (pair.value, pair.standard_error) == approx((known.kappa, known.std_kappa), rel=2e-3)
    assert (pair.low, pair.high) == approx((known.kappa_low, known.kappa_upp), abs=0.01)
    resampled = fme.evaluate_agreement(words, ci="percentile")["fleiss_kappa"]
    assert report["fleiss_kappa"].standard_error == approx(resampled.standard_error, rel=0.06)


def test_kappa_with_weights_groups_and_clusters():
    report = fme.evaluate_agreement(
        GRADES, sample_weight=S, by={"y": Y}, cluster=np.arange(300) // 2
    )
    expected = cohen_kappa_score(GRADES["a"][Y], GRADES["b"][Y], sample_weight=S[Y])
    assert report.get("cohen_kappa", label=("a", "b"), group=("y", True)).value == approx(expected)


def test_kappa_intervals_cover_and_keep_their_width():
    perfect = fme.evaluate_agreement({"a": Y[:30], "b": Y[:30]})["cohen_kappa"]
    assert 0.5 < perfect.low < perfect.value == perfect.high == 1
    population = raters(cohort(200_000, 0.1)[0], 2, "ab", 0.1)
    truth = cohen_kappa_score(*population.values())
    samples = (
        {r: own[i : i + 100] for r, own in population.items()} for i in range(0, 40_000, 100)
    )
    estimates = [
        fme.evaluate_agreement(sample, metrics="cohen_kappa")["cohen_kappa"] for sample in samples
    ]
    assert np.mean([e.low <= truth <= e.high for e in estimates]) >= 0.92


def test_raters_with_different_vocabularies_are_refused():
    with pytest.raises(ValueError, match="uses the labels"):
        fme.evaluate_agreement({"a": [0, 1], "b": ["no", "yes"]})


@pytest.mark.parametrize("ci", ["auto", "percentile"])
def test_metrics_under_each_truth(ci):
    ratings = raters(Y, 2)
    votes = sum(ratings.values())
    agreed, half = votes % 3 == 0, np.arange(300) < 150
    report = fme.evaluate_by_rater(ratings, S, threshold=0.1, ci=ci, by={"half": half})

    def statistics(rows):
        own = rows[agreed[rows]]
        majority = naive.auroc(votes[rows] >= 2, S[rows])
        return naive.auroc(ratings["b"][rows], S[rows]) - majority, naive.auroc(
            votes[own], S[own]
        ) - majority

    errors = naive.bootstrap(statistics, 300, 1000).std(axis=0)
    for model, value, error in zip(
        ("b", "unanimous"), statistics(np.arange(300)), errors, strict=True
    ):
        gap = report.difference("auroc", model=model)
        assert (gap.value, gap.standard_error) == (approx(value), approx(error, rel=0.1))
    found = report.get("sensitivity", model="unanimous", group=("half", True)).value
    assert found == approx(np.mean(S[(votes == 3) & half] >= 0.1))
    assert f"leave out {np.sum(~agreed)} disputed rows" in str(report.notes)


def test_split_votes_need_a_rule():
    ratings = raters(Y, 2, "ab")
    votes = sum(ratings.values())
    with pytest.raises(ValueError, match="evenly split votes"):
        fme.evaluate_by_rater(ratings, S)
    expected = {
        "positive": naive.auroc(votes > 0, S),
        "negative": naive.auroc(votes == 2, S),
        "exclude": naive.auroc(votes, S, votes != 1),
    }
    for ties, value in expected.items():
        assert fme.evaluate_by_rater(ratings, S, ties=ties).get(
            "auroc", model="majority"
        ).value == approx(value)
