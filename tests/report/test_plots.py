import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

import fastmedeval as fme
from fastmedeval.simulate import screening_cohort


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def data():
    return screening_cohort(20_000)


@pytest.fixture(scope="module")
def report(data):
    by = {"sex": data["sex"]}
    return fme.evaluate(
        data["cancer"], data["new"], threshold=0.02, by=by, curves=True, n_resamples=64
    )


@pytest.mark.parametrize("kind", ["roc", "pr", "calibration", "decision"])
def test_curves_have_bands(report, ax, kind):
    assert report.plot(kind, ax=ax) is ax
    heights = np.concatenate([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    assert heights.max() == np.nanmax(report.curve(kind).high)


@pytest.mark.parametrize("prevalence", [0.01, 0.5])
def test_thinning_is_invisible(ax, prevalence):
    rng = np.random.default_rng(0)
    y = rng.random(600_000) < prevalence
    scores = rng.normal(y * 1.0)
    report = fme.evaluate(y, scores, metrics="auroc", ci=None)
    x, height = report.plot("roc", ax=ax).lines[-1].get_data()
    fpr, tpr, _ = metrics.roc_curve(y, scores)
    assert len(x) < 10_000
    assert np.abs(np.interp(fpr + tpr, x + height, height) - tpr).max() < 0.0015
    recall, precision = report.plot("pr", ax=ax).lines[-1].get_data()
    area = np.sum(np.diff(recall, prepend=0) * precision)
    assert area == pytest.approx(metrics.average_precision_score(y, scores), abs=0.001)


def test_lines_without_bands_agree_with_the_banded_curves(report):
    for own in report.plot_data[2:]:
        assert own.y == pytest.approx(report.curve(own.name).y)


def test_confusion_matrix_and_scores(report, ax):
    cells = [text.get_text().split()[0] for text in report.plot("confusion_matrix", ax=ax).texts]
    assert cells == [f"{report[name].value:,.0f}" for name in ("tp", "fn", "fp", "tn")]
    assert report.plot("scores", ax=ax).patches[0].get_data().values.sum() == pytest.approx(1)


def rows(ax):
    return dict(
        zip([t.get_text() for t in ax.get_yticklabels()], ax.lines[0].get_xdata(), strict=True)
    )


def test_forests(report, data):
    drawn = rows(report.plot("forest", ax=Figure().subplots()))
    assert drawn["sex = F"] == report.get("auroc", group=("sex", "F")).value
    sites = report.sites("auroc", "sex")
    assert rows(sites.plot(ax=Figure().subplots()))["Pooled"] == sites.pooled.value
    truth, scores = dict.fromkeys("ab", data["cancer"]), {"a": data["old"], "b": data["new"]}
    both = fme.evaluate_multilabel(truth, scores, metrics="auroc", by={"sex": data["sex"]})
    assert list(rows(both.plot("forest", ax=Figure().subplots()))) == ["All", "a", "b"]


def test_bland_altman(ax):
    truth = np.arange(100.0)
    report = fme.evaluate_regression(truth, truth + np.sin(truth))
    levels = [line.get_ydata()[0] for line in report.plot("bland_altman", ax=ax).lines]
    assert levels[0] == report["bias"].value
    assert (len(levels), report.plot_data[0].counts.sum()) == (3, 100)


def test_monitoring_marks_alarms(ax):
    days = np.datetime64("2024-01-01") + np.arange(1800) // 10
    scores = np.random.default_rng(0).random(1800) + (days >= np.datetime64("2024-06-01"))
    result = fme.monitor(None, scores, time=days, start="2024-04-01")
    assert result.plot(ax=ax).lines[-1].get_xdata().tolist() == [a.end for a in result.alarms]


def test_a_missing_figure_says_why(report, ax):
    with pytest.raises(ValueError, match="Did you mean 'roc'"):
        report.plot("rocc", ax=ax)
    with pytest.raises(KeyError, match="no bland_altman figure"):
        report.plot("bland_altman", ax=ax)
