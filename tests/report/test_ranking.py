"""Rankings of models, and values that were computed elsewhere."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy.stats import rankdata

import fastmedeval as fme
from fastmedeval.engine import pipeline
from tests.cli.running import document, refusal

RNG = np.random.default_rng(19)
SKILLS = {"c": 0.0, "a": 0.25, "b": 0.2, "d": -0.6}
VALUES = pd.DataFrame(
    RNG.normal(size=(60, 1)) + RNG.normal(list(SKILLS.values()), 0.8, (60, 4)), columns=list(SKILLS)
)
Y = np.arange(400) % 4 == 0
SCORES = {name: RNG.normal((1 + skill) * Y) for name, skill in SKILLS.items()}


def test_the_challenge(reference, reference_folder):
    data, known = reference("challenge/data_matrix.csv"), reference("challenge/reference.json")
    tasks = {
        task: rows.pivot(index="case", columns="alg_name", values="value")
        for task, rows in data.groupby("task")
    }
    options = {"better": "higher", "bounds": (0, 1), "metrics": ["mean", "median", "mean_rank"]}
    report = fme.evaluate_values(tasks["c_random"], **options)
    for metric, key in (
        ("mean", "mean"),
        ("median", "median"),
        ("mean_rank", "mean_rank_over_cases"),
    ):
        ranking = report.ranking(metric)
        assert {row.model: row.value for row in ranking} == approx(known[key])
        assert [row.model for row in ranking] == sorted(
            known[key], key=known[key].get, reverse=metric == key
        )
    tied = fme.evaluate_values(tasks["c_worstcase"], **options).ranking("mean")
    assert [(row.rank, row.low, row.high) for row in tied] == [(1, 1, 5)] * 5
    flags = "--value value --model alg_name --case task,case --better higher --rank mean"
    stored = document("values", reference_folder / "challenge/data_matrix.csv", *flags.split())
    means = {row["model"]: row["value"] for row in stored["rankings"][0]["ranks"]}
    assert means == approx(data.groupby("alg_name").value.mean().to_dict())


@pytest.mark.parametrize("metrics", [["mean"], ["median"], ["mean", "median"]])
def test_ranks_are_those_of_a_naive_bootstrap(metrics):
    ranking = fme.evaluate_values(VALUES, better="higher", n_resamples=4000).ranking(metrics)
    drawn = VALUES.to_numpy()[np.random.default_rng(0).integers(0, 60, (4000, 60))]
    by_metric = [rankdata(-getattr(np, metric)(drawn, axis=1), "min", axis=1) for metric in metrics]
    ranks = pd.DataFrame(rankdata(np.mean(by_metric, axis=0), "min", axis=1), columns=list(SKILLS))
    for row in ranking:
        assert row.shares == approx(
            [np.mean(ranks[row.model] == k) for k in (1, 2, 3, 4)], abs=0.04
        )
        assert row.share_first == row.shares[0]
        assert sum(row.shares[: row.low - 1]) <= 0.025 >= sum(row.shares[row.high :])
    assert (ranking[-1].model, ranking[-1].rank, len(ranking.pairs)) == ("d", 4, 6 * len(metrics))


def test_pairs_are_the_reports_own_tests_adjusted_together():
    scores = {name: column.copy() for name, column in SCORES.items()}
    report = fme.evaluate(Y, scores, cluster=np.arange(400) // 2, threshold=0.5)
    scores["a"][:] = 0  # the report has a copy
    ranking = report.ranking("auroc")
    for pair in ranking.pairs:
        two = {name: SCORES[name] for name in (pair.model, pair.versus)}
        known = fme.evaluate(Y, two, baseline=pair.versus, cluster=np.arange(400) // 2).difference(
            "auroc"
        )
        assert (pair.value, pair.low, pair.pvalue) == approx((known.value, known.low, known.pvalue))
    assert [p.adjusted_pvalue for p in ranking.pairs] == approx(
        fme.holm([p.pvalue for p in ranking.pairs])
    )
    assert report.ranking("sensitivity")[0].value == max(
        report.get("sensitivity", model=m).value for m in SKILLS
    )


def test_lower_can_be_better_and_equals_share_a_rank():
    values = {"x": VALUES.a, "y": VALUES.d, "z": VALUES.d.copy()}
    ranking = fme.evaluate_values(values, better="lower").ranking("mean")
    assert [(row.model, row.rank, row.share_first) for row in ranking] == [
        ("y", 1, 1),
        ("z", 1, 1),
        ("x", 3, 0),
    ]
    with pytest.raises(ValueError, match="pass better="):
        fme.evaluate_values(values).ranking("mean")


def test_without_rows_it_takes_replicates_or_the_one_difference(monkeypatch):
    expected = fme.evaluate(Y, SCORES, metrics="auroc").ranking("auroc")
    two = {name: SCORES[name] for name in "ab"}
    by_difference = fme.evaluate(Y, two, baseline="b").ranking("auroc")
    assert by_difference[0].share_first == approx(
        fme.evaluate(Y, two).ranking("auroc")[0].share_first, abs=0.04
    )
    with pytest.raises(ValueError, match="ci='percentile'"):
        pickle.loads(pickle.dumps(fme.evaluate(Y, SCORES, metrics="auroc"))).ranking("auroc")
    monkeypatch.setattr(pipeline, "MAX_ROWS_TO_RANK", 10)
    found = fme.evaluate(Y, SCORES, metrics="auroc", ci="percentile").ranking("auroc")
    assert found.ranks == expected.ranks
    assert [p.low for p in found.pairs] == approx([p.low for p in expected.pairs], abs=0.01)


def test_labels_and_their_average():
    truths = np.column_stack([Y, ~Y])
    report = fme.evaluate_multilabel(
        truths, {m: np.column_stack([s, s]) * [1, 2] for m, s in SCORES.items()}, metrics="auroc"
    )
    first, second = ([row.model for row in report.ranking("auroc", label=k)] for k in (0, 1))
    assert first == second[::-1]
    assert {row.rank for row in report.ranking("auroc")} == {1}


def test_values_are_matched_by_name():
    named = VALUES.set_axis([f"case {i}" for i in range(60)])
    mixed = {
        "a": named.a,
        "b": named.b[::-1],
        "c": named.c.sample(frac=1, random_state=0).to_dict(),
    }
    options = {"baseline": "a", "cluster": pd.Series(np.arange(60) // 2, named.index)[::-1]}
    expected = fme.evaluate_values(
        VALUES[["a", "b", "c"]], baseline="a", cluster=np.arange(60) // 2
    )
    assert fme.evaluate_values(mixed, **options).to_dict() == expected.to_dict()
    with pytest.raises(ValueError, match="lacks the cases 'case 0'"):
        fme.evaluate_values({"a": named.a, "b": named.b[1:]})
    with pytest.raises(ValueError, match="outside the bounds"):
        fme.evaluate_values(VALUES.a, bounds=(0, 1))
    with pytest.raises(ValueError, match="missing"):
        fme.evaluate_values([1, np.nan])


def test_a_ranking_is_shown_and_saved(tmp_path):
    ranking = fme.evaluate_values(VALUES, better="higher").ranking("mean")
    ranking.to_json(tmp_path / "a.json")
    assert fme.load(tmp_path / "a.json") == ranking
    names = ranking.plot(ax=Figure().subplots()).get_yticklabels()
    assert [name.get_text() for name in names] == ranking.to_pandas().model.tolist()
    assert "First in" in str(ranking) and "<img" in ranking.to_html()  # noqa: PT018
    VALUES.melt(ignore_index=False)[1:].to_csv(tmp_path / "a.csv", index_label="id")
    flags = "--value value --model variable --case id"
    assert "not every model has" in refusal("values", tmp_path / "a.csv", *flags.split())
