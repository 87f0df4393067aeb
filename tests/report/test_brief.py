import re

import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.simulate import screening_cohort

DATA = screening_cohort(40_000)
Y, MODELS = DATA["cancer"], {name: DATA[name] for name in ("old", "new")}


def numbers_after(start, shown):
    (line,) = (line for line in shown.splitlines() if line.startswith(start))
    return [float(own.replace(",", "")) for own in re.findall(r"-?\d[\d,]*\.?\d*", line)]


def assert_fits(report, n_lines):
    lines = repr(report).splitlines()
    assert len(lines) <= n_lines
    assert max(map(len, lines)) <= 100


def test_a_study_shows_its_answer_on_one_screen():
    options = {"threshold": "specificity:0.9", "cluster": DATA["patient"], "by": {"s": DATA["sex"]}}
    report = fme.evaluate(Y, MODELS, baseline="old", **options)
    assert_fits(report, 60)
    shown, change = repr(report), report.difference("sensitivity")
    results = [*(report.get("sensitivity", model=name) for name in MODELS), change]
    expected = [number for own in results for number in (own.value, own.low, own.high)]
    assert numbers_after("sensitivity", shown) == approx([*expected, change.pvalue], abs=5e-4)
    assert len(numbers_after("threshold", shown)) == 6  # no difference of thresholds
    gap = report.difference("auroc", group=("s", "F"))
    assert numbers_after("s = F", shown)[-4:] == approx(
        [gap.value, gap.low, gap.high, gap.pvalue], abs=5e-4
    )
    assert len(numbers_after("s = M", shown)) == 5  # the same gap is not shown twice
    assert len(report.to_text().splitlines()) > len(report.estimates) + len(report.differences)


def test_many_labels_of_one_case_fit():
    truth = np.random.default_rng(0).integers(0, 42, (8, 8, 8)).repeat(2, axis=0)
    report = fme.evaluate_segmentation([truth], [np.roll(truth, 1, axis=0)])
    assert_fits(report, 80)
    dice = numbers_after("41 ", repr(report))[1]
    assert dice == approx(report.get("dice", label=41).value, abs=1e-4)


@pytest.mark.parametrize(
    ("n_models", "options"),
    [
        (300, {"baseline": "0", "metrics": "auroc"}),
        (5, {"threshold": [0.01, 0.02]}),
        (3, {"by": {"site": DATA["patient"][:3000] % 40}, "metrics": "auroc"}),
        (3, {"threshold": np.linspace(0.01, 0.2, 500), "metrics": "sensitivity"}),
    ],
)
@pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
def test_large_reports_stay_short(n_models, options):
    matrix = DATA["new"][:3000, None] ** np.linspace(0.9, 1.1, n_models)
    assert_fits(fme.evaluate(Y[:3000], matrix, n_resamples=64, **options), 80)
