import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import expit, logit, ndtri
from statsmodels.stats.meta_analysis import combine_effects

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort


def sites(rng, n_sites=8, n=600):
    """Sites whose true AUROCs are normal on the logit scale."""
    site = np.repeat(np.arange(n_sites), n)
    y = rng.random(len(site)) < 0.3
    shift = np.sqrt(2) * ndtri(expit(rng.normal(1.5, 0.35, n_sites)))
    return y, rng.standard_normal(len(y)) + shift[site] * y, site


def test_pooling_matches_statsmodels():
    y, s, site = sites(np.random.default_rng(0))
    report = fme.evaluate(y, s, by={"site": site}, reference={"site": 0})
    found = report.sites("auroc", "site")
    values, errors = np.array(
        [(e.value, e.standard_error) for e in report.groups("auroc", "site")[1:]]
    ).T
    known = combine_effects(
        logit(values), (errors / (values * (1 - values))) ** 2, "iterated", use_t=True
    )
    pooled = found.pooled
    assert (pooled.n_sites, pooled.value) == (7, approx(expit(known.mean_effect_re), rel=1e-5))
    assert [pooled.low, pooled.high] == approx(expit(known.conf_int()[1]), rel=1e-5)
    assert [pooled.tau**2, pooled.i_squared] == approx([known.tau2, known.i2], rel=1e-3)
    assert pooled.heterogeneity_pvalue == approx(known.test_homogeneity().pvalue)

    changes = found.sites[3].changes
    assert changes["auroc"].value == approx(values[2] - naive.auroc(y[site == 0], s[site == 0]))
    assert changes["prevalence"].value == approx(y[site == 3].mean() - y[site == 0].mean())
    welch = stats.ttest_ind(s[site == 3], s[site == 0], equal_var=False)
    assert changes["mean_score"].pvalue == approx(welch.pvalue, rel=0.01)
    assert found.sites[0].changes == {}
    assert "Pooled over 7 sites" in str(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["pooled"]["n_sites"] == 7


def test_pooled_and_prediction_intervals_cover():
    rng, covered = np.random.default_rng(1), np.zeros(2)
    for _ in range(200):
        y, s, site = sites(rng)
        p = fme.evaluate(y, s, metrics="auroc", by={"site": site}).sites("auroc", "site").pooled
        new = stats.norm(1.5, 0.35).cdf(logit([p.prediction_low, p.prediction_high]))
        covered += p.low <= expit(1.5) <= p.high, new[1] - new[0]
    assert (covered / 200 > 0.91).all()


def test_a_perfect_site_is_pooled_and_an_empty_one_is_named():
    y, s, site = sites(np.random.default_rng(2), 4, 100)
    s[site == 1], y[site == 2] = y[site == 1], False
    with pytest.warns(fme.UndefinedMetricWarning):
        found = fme.evaluate(y, s, metrics="auroc", by={"site": site}).sites("auroc", "site")
    assert (found.pooled.n_sites, found.left_out) == (3, (2,))
    assert (
        found.pooled.prediction_low < found.pooled.low < found.pooled.value < found.pooled.high <= 1
    )


def test_cross_validation_averages_folds_whose_scales_differ():
    y, s = cohort(3000, shape="logits")
    fold = np.arange(3000) % 5
    mean = fme.evaluate(y, s + 10 * fold, metrics="auroc", by={"fold": fold}).cross_validated(
        "auroc", "fold"
    )
    assert mean.value == approx(
        np.mean([naive.auroc(y[fold == k], s[fold == k]) for k in range(5)])
    )
    variance = sum(naive.delong_variance(y[fold == k], s[fold == k]) for k in range(5)) / 25
    assert mean.standard_error**2 == approx(variance)
    assert mean.high - mean.low == approx(2 * 1.96 * mean.standard_error, rel=0.1)
    leaky = fme.evaluate(y, s, metrics="auroc", by={"fold": fold}, cluster=np.arange(3000) // 2)
    with pytest.raises(ValueError, match="trained on patients that they are tested on"):
        leaky.cross_validated("auroc", "fold")


@pytest.mark.parametrize("copies", [1, 3])
def test_the_best_of_pure_noise_is_corrected_to_chance(copies):
    results = []
    for seed in range(25):
        rng, rows = np.random.default_rng(seed), np.repeat(np.arange(100), copies)
        models = {f"m{i}": rng.random(100)[rows] for i in range(30)}
        options = {"metrics": "auroc", "best_by": "auroc", "n_resamples": 256, "cluster": rows}
        best = fme.evaluate((np.arange(100) < 30)[rows], models, **options).best
        results.append((best.apparent, best.value, best.low < 0.5 < best.high))
    apparent, corrected, covered = np.mean(results, axis=0)
    assert apparent > 0.6
    assert corrected == approx(0.5, abs=0.025)
    assert covered > 0.9


def test_a_clear_winner_keeps_its_value():
    y, s = cohort(2000)
    report = fme.evaluate(y, {"poor": 1 - s, "good": s}, metrics="brier", best_by="brier")
    assert (report.best.model, report.best.value) == (
        "good",
        approx(report.best.apparent, abs=0.002),
    )
    assert "Best of 2: good" in str(report)
    with pytest.raises(ValueError, match="must name one of the metrics"):
        fme.evaluate(y, {"a": s, "b": s}, metrics="brier", best_by="auroc")


def test_shared_ids_follow_the_first_of_the_two_sets():
    check = fme.check_splits({"a": [1, 2], "b": [3, 2, 1], "c": [1, 3, 2]})
    assert [overlap.ids for overlap in check.overlaps] == [(1, 2), (1, 2), (3, 2, 1)]


def test_shared_patients():
    sets = {
        "train": ["a", "a", "b", "007"],
        "val": pd.Series(["c", "7"]),
        "test": pl.Series(["a", "c", "c"]),
    }
    columns = (
        [patient for own in sets.values() for patient in own],
        [n for n, own in sets.items() for _ in own],
    )
    for check in (fme.check_splits(sets), fme.check_splits(*columns)):
        found = {o.splits: (o.ids, o.n_rows, o.n_lookalikes) for o in check.overlaps}
        assert found == {
            ("train", "val"): ((), (0, 0), 1),
            ("train", "test"): (("a",), (2, 1), 0),
            ("val", "test"): (("c",), (1, 2), 0),
        }
        assert not check
        assert "ids" not in check.to_dict()["overlaps"][0]
    assert fme.check_splits({"train": [1, 2], "test": [3.0]}).ok
    assert not fme.check_splits({"train": [1, 2], "test": [2.0]}).ok
    with pytest.raises(ValueError, match="convert them to one type"):
        fme.check_splits({"train": [1, 2], "test": ["2"]})


@given(st.lists(st.tuples(st.text("012", min_size=1, max_size=3), st.sampled_from("abc"))))
def test_splits_agree_with_plain_sets(rows):
    rows = [("1", "a"), ("01", "b"), ("2", "c"), *rows]
    sets = {name: [patient for patient, own in rows if own == name] for name in "abc"}
    expected = []
    for a, b in itertools.combinations(sets, 2):
        shared = set(sets[a]) & set(sets[b])
        first, second, same = ({int(i) for i in ids} for ids in (sets[a], sets[b], shared))
        n_rows = tuple(sum(patient in shared for patient in sets[name]) for name in (a, b))
        if first & second:
            expected.append(((a, b), shared, n_rows, len((first & second) - same)))
    for check in (fme.check_splits(sets), fme.check_splits(*map(list, zip(*rows, strict=True)))):
        found = [(o.splits, set(o.ids), o.n_rows, o.n_lookalikes) for o in check.overlaps]
        assert found == expected
        assert check.n_patients == {name: len(set(ids)) for name, ids in sets.items()}
