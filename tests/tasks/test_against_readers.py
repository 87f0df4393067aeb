"""A model against readers who say yes or no."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pytest import approx

import fastmedeval as fme
from tests import naive

RNG = np.random.default_rng(17)
Y = RNG.random(1500) < 0.15
SEEN = RNG.normal(2 * Y)
AI, READER = (SEEN + RNG.normal(0, 0.6, 1500)).round(2), SEEN + RNG.normal(0, 0.5, 1500) > 1.3
MODELS, PATIENT = {"ai": AI, "reader": READER}, RNG.integers(0, 500, 1500)


def best_table(y, scores, accepts, gain):
    """Search every positive's score, from the highest down, and a threshold above all."""
    called = scores >= np.append(np.inf, np.unique(scores[y])[::-1])[:, None]
    tables = zip(called[:, y].sum(axis=1), called[:, ~y].sum(axis=1), strict=True)
    return max((table for table in tables if accepts(*table)), key=lambda table: gain(*table))


def matched_sensitivity(y, scores, calls):
    n_false = np.sum(calls & ~y)
    found, _ = best_table(y, scores, lambda _, fp: fp <= n_false, lambda tp, _: tp)
    return found / y.sum()


@given(st.lists(st.tuples(st.booleans(), st.integers(2, 9), st.booleans()), max_size=25))
def test_rules_agree_with_a_search(rows):
    y, scores, calls = map(np.array, zip(*rows, (True, 5, True), (False, 4, False), strict=True))
    n_found, n_false = np.sum(calls & y), np.sum(calls & ~y)
    searches = {
        "specificity:r": (lambda _, fp: fp <= n_false, lambda tp, _: tp),
        "sensitivity:r": (lambda tp, _: tp >= n_found, lambda _, fp: -fp),
        "recall_rate:r": (lambda tp, fp: tp + fp <= calls.sum(), lambda tp, _: tp),
        "recall_rate:0.4": (lambda tp, fp: tp + fp <= 0.4 * len(y) + 1e-9, lambda tp, _: tp),
        "f1": (lambda *_: True, lambda tp, fp: round(2 * tp / (tp + fp + y.sum()), 12)),
    }
    report = fme.evaluate(
        y, {"m": scores, "r": calls}, metrics=["tp", "fp"], threshold=list(searches), ci=None
    )
    for rule, search in searches.items():
        table = tuple(report.get(cell, model="m", threshold=rule).value for cell in ("tp", "fp"))
        assert table == best_table(y, scores, *search), rule


@pytest.mark.parametrize("cluster", [None, PATIENT])
def test_the_match_is_made_again_in_each_paired_replicate(cluster):
    def gain(rows):
        y, calls = Y[rows], READER[rows]
        return [matched_sensitivity(y, AI[rows], calls) - calls[y].mean()]

    found = fme.evaluate(Y, MODELS, baseline="reader", cluster=cluster).difference("sensitivity")
    assert found.value == approx(gain(np.arange(len(Y)))[0])
    assert found.standard_error == approx(
        naive.bootstrap(gain, len(Y), 300, cluster, None).std(), rel=0.12
    )


def test_a_yes_or_no_baseline_is_met_at_its_specificity(tmp_path):
    report = fme.evaluate(Y, MODELS, baseline="reader")
    assert report.metrics[0] == "sensitivity"
    assert "auroc" not in {difference.metric for difference in report.differences}
    assert "compared with it at its specificity" in " ".join(report.notes)
    alone = fme.evaluate(Y, READER)["sensitivity"]
    beside = report.get("sensitivity", model="reader")
    assert (beside.value, beside.low, beside.high) == (alone.value, alone.low, alone.high)
    ai, reader = (report.get("threshold", model="ai").value <= AI)[Y], READER[Y]
    counts = [np.sum(a & b) for a in (ai, ~ai) for b in (reader, ~reader)]
    report.to_json(tmp_path / "a.json")
    for opened in (report, fme.load(tmp_path / "a.json")):
        assert opened.to_pandas("detections").iloc[0, 2:].tolist() == counts
        assert "| ai | {} | {} | {} | {} |".format(*counts) in opened.to_markdown()
    numbered = fme.evaluate(Y, np.column_stack([READER, AI, AI]), baseline="0")
    assert numbered.get("sensitivity", model=1).value == report.get("sensitivity", model="ai").value


def test_groups_share_the_matched_threshold_and_dask_agrees():
    options = {"baseline": "reader", "by": {"half": PATIENT % 2}, "n_resamples": 64}
    report = fme.evaluate(Y, MODELS, **options)
    cut, rows = report.get("threshold", model="ai").value, Y & (PATIENT % 2 == 1)
    assert report.get("sensitivity", model="ai", group=("half", 1)).value == approx(
        np.mean(AI[rows] >= cut)
    )
    lazy = fme.evaluate(
        da.from_array(Y, 500), {k: da.from_array(v, 500) for k, v in MODELS.items()}, **options
    )
    assert lazy.to_dict()["differences"] == report.to_dict()["differences"]


def test_a_reader_with_ratings_needs_a_threshold_to_be_matched():
    models = {"ai": AI, "reader": SEEN}
    report = fme.evaluate(
        Y, models, threshold={"ai": "specificity:reader", "reader": 1}, n_resamples=64
    )
    assert report.get("sensitivity", model="ai").value == approx(
        matched_sensitivity(Y, AI, SEEN >= 1)
    )
    with pytest.raises(ValueError, match="needs the decisions of 'reader'"):
        fme.evaluate(Y, models, threshold="specificity:reader")
    with pytest.raises(ValueError, match="Did you mean 'reader'"):
        fme.evaluate(Y, MODELS, threshold="specificity:raeder")


@pytest.mark.parametrize("n_readers", [2, 14])
def test_readers_are_points_on_the_models_curve(n_readers):
    readers = {f"r{i}": 1 + i / 20 < SEEN for i in range(n_readers)}
    report = fme.evaluate(Y, {"ai": AI} | readers, baseline="r0", curves="roc", n_resamples=64)
    ax = report.plot("roc", ax=Figure().subplots())
    points = [line.get_xydata()[0] for line in ax.lines if len(line.get_xydata()) == 1]
    assert np.array(points[1:]) == approx(
        np.array([(calls[~Y].mean(), calls[Y].mean()) for calls in readers.values()])
    )
    assert len(ax.lines) == len(points) + 2  # chance, and the model's curve
    assert ax.get_legend().get_texts()[-1].get_text() == ("r1" if n_readers == 2 else "Readers")
    assert "ROC curve" in report.to_html()
