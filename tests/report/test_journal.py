"""Tables and sentences as a paper takes them."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pytest import approx
from statsmodels.stats.proportion import proportion_confint

import fastmedeval as fme
from fastmedeval.report import journal
from fastmedeval.report.journal import Journal
from fastmedeval.simulate import screening_cohort

DATA = screening_cohort(40_000)
Y, MODELS = DATA["cancer"], {name: DATA[name] for name in ("old", "new")}
CALLED = np.repeat([1, 0, 1, 0], [37, 24, 100, 839])
TRUTH = np.arange(1000) < 61


@pytest.fixture(scope="module")
def study():
    options = {"threshold": "specificity:0.9", "cluster": DATA["patient"], "n_resamples": 200}
    return fme.evaluate(Y, MODELS, baseline="old", by={"sex": DATA["sex"]}, **options)


def test_a_share_has_its_counts_and_its_interval():
    low, high = proportion_confint(37, 61, method="beta")
    report = fme.evaluate(TRUTH, CALLED, ci="exact")
    assert f"60.7% (37/61; {100 * low:.1f} to {100 * high:.1f})" in report.to_markdown()
    assert f"61% (37/61; {100 * low:.0f} to {100 * high:.0f})" in report.to_markdown(digits=2)
    with pytest.raises(ValueError, match="digits must be"):
        report.to_markdown(digits=-1)


def test_weighted_shares_claim_no_counts():
    report = fme.evaluate(TRUTH, CALLED, sample_weight=1 + np.arange(1000) % 3)
    assert {estimate.fraction for estimate in report.estimates} == {None}


def test_every_fraction_gives_its_value(study):
    classes = np.arange(300) % 3
    known = np.arange(600).reshape(300, 2) % 7 > 0
    scores = np.random.default_rng(0).random((300, 3))
    reports = [
        study,
        fme.evaluate_multiclass(classes, scores, average="micro"),
        fme.evaluate_multilabel(np.eye(3)[classes, :2], scores[:, :2], known=known, threshold=0.5),
        fme.ScoreCounts().update(Y, DATA["new"].round(2)).evaluate(threshold=0.02),
    ]
    for report in reports:
        counted = [estimate for estimate in report.estimates if estimate.fraction]
        assert len(counted) > 3
        assert [e.fraction[0] / e.fraction[1] for e in counted] == approx(
            [e.value for e in counted]
        )
    assert reports[2].get("accuracy", label=0).fraction[1] == known[:, 0].sum()


@pytest.fixture(scope="module")
def bias():
    return fme.evaluate_regression([1, 2, 4], [1, 3, 3], metrics="bias")["bias"]


@given(st.floats(-1e6, 1e6), st.floats(-9, 4))
def test_digits_show_the_interval(bias, value, magnitude):
    margin = 10**magnitude
    cell = Journal().cell(replace(bias, value=value, low=value - margin, high=value + margin))
    shown = [float(number.replace(",", "")) for number in re.findall(r"-?[\d,.]+", cell)]
    assert shown == approx([value, value - margin, value + margin], abs=0.51 * margin, rel=1e-15)


def test_rounding_hides_neither_a_side_nor_a_miss(study):
    estimate = study.get("sensitivity", model="new")
    barely = replace(study.difference("sensitivity"), value=0.03, low=0.0002, high=0.06)
    assert Journal().cell(barely, estimate) == "3.00 points (0.02 to 6.00)"
    nearly = replace(estimate, value=0.9996, low=0.99, high=1.0, fraction=None)
    assert Journal().cell(nearly) == "99.96% (99.00 to 100.00)"
    written = map(journal.pvalue, [0.0004, 0.0496, 0.012, 0.456, 0.999, math.nan])
    assert list(written) == ["<0.001", "0.0496", "0.012", "0.46", ">0.99", ""]
    assert list(map(journal.threshold, [0.115512, 0.99996, 12345.0])) == [
        "0.1155",
        "0.99996",
        "12345",
    ]


def test_a_chosen_threshold_is_given_by_its_value():
    report = fme.evaluate(Y, DATA["new"], metrics="sensitivity", threshold="specificity:0.9")
    cut = report["sensitivity"].threshold_value
    assert np.mean(DATA["new"][Y == 1] >= cut) == approx(report["sensitivity"].value)
    for shown in (report.to_markdown(), repr(report)):
        assert f"{cut:.4g}" in shown
        assert "specificity:0.9" not in shown


def test_events_are_counted_by_label_and_by_patient():
    rng = np.random.default_rng(0)
    classes, patient = rng.integers(0, 3, 400), rng.integers(0, 150, 400)
    expected = [(k, (classes == k).sum(), len(set(patient[classes == k]))) for k in range(3)]
    for function, truth in (
        (fme.evaluate_multiclass, classes),
        (fme.evaluate_multilabel, np.eye(3)[classes]),
    ):
        report = function(truth, rng.random((400, 3)), cluster=patient, metrics="auroc")
        assert [(c.label, c.events, c.event_units) for c in report.label_counts] == expected
        assert (
            f"| 2 | {expected[2][1]} ({expected[2][1] / 400:.1%}) | {expected[2][2]} |"
            in report.to_markdown()
        )
    assert (
        fme.evaluate(classes == 1, classes, cluster=patient).samples[0].event_units
        == expected[1][2]
    )


def test_the_summary_is_written_from_the_results(study):
    summary, change = study.summary(), study.difference("auroc")
    assert f"AUROC was {study.get('auroc', model='new').value:.3f} (95% CI" in summary
    assert f"new minus old, was {change.value:.3f} (95% CI {change.low:.3f} to" in summary
    assert "({}/{}; 95% CI".format(*study.get("sensitivity", model="new").fraction) in summary
    assert study.to_markdown().split("\n\n")[1] == "## Summary"


def test_comparisons_that_mean_nothing_are_left_out(study):
    assert {e.metric for e in study.model_differences}.isdisjoint({"threshold", "prevalence"})
    assert {e.metric for e in study.gaps}.isdisjoint({"threshold", "tp"})
    page = study.to_markdown()
    assert ("F minus M" in page, "M minus F" in page, "everyone else" in page) == (
        True,
        False,
        False,
    )


def test_the_methods_end_with_the_sources_that_they_cite(study):
    methods = study.to_markdown().split("## Methods")[1]
    listed = re.findall(r"(?m)^\\\[(\d+)\\\] .*\(\d{4}\)", methods)
    assert set(listed) == set(re.findall(r" \\\[(\d+)\\\]", methods)) != set()
    assert methods.splitlines()[-1].startswith(rf"\[{len(listed)}\]")


def test_the_checklist_claims_only_what_the_page_has(study):
    assert "| Performance in subgroups | 23a | 21, 23 |" in study.to_markdown()
    bare = fme.evaluate(Y, DATA["new"], ci=None).to_markdown()
    assert "Numbers of participants" in bare
    assert not any(claim in bare for claim in ("in subgroups", "with confidence", "Thresholds,"))


def test_curves_show_the_operating_point_and_the_interval(study):
    sensitivity, specificity, ppv, auroc = (
        study.get(name, model="new") for name in ("sensitivity", "specificity", "ppv", "auroc")
    )
    for kind, point in (
        ("pr", (sensitivity.value, ppv.value)),
        ("roc", (1 - specificity.value, sensitivity.value)),
    ):
        ax = study.plot(kind, ax=Figure().subplots(), model="new")
        assert [
            tuple(line.get_xydata()[0]) for line in ax.lines if len(line.get_xydata()) == 1
        ] == [point]
    assert f"({auroc.low:.3f} to {auroc.high:.3f})" in ax.get_legend().get_texts()[0].get_text()


def test_calibration_at_one_percent_spreads_its_bins(study):
    ax = study.plot("calibration", ax=Figure().subplots(), model="new")
    across = (ax.transData + ax.transAxes.inverted()).transform(ax.lines[0].get_xydata())[:, 0]
    assert np.diff(across).min() > 0.02
    assert 0 < across[0] < 0.3 < 0.8 < across[-1] < 1
