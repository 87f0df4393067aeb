"""Pathways, against a programme that is followed exam by exam."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

import fastmedeval as fme
from fastmedeval.simulate import double_reading
from tests import naive
from tests.cli.running import document, refusal

EXAMS = pd.DataFrame(double_reading(6000))
CALLS = {name: EXAMS[name] for name in ("first", "second", "arbiter")}
RULES = ["recall", "no_recall", "readers", "best", "worst"]


def follow(exam, pathway, threshold, rule, low_risk="one_reader"):
    """Whether the exam is recalled, whether it is arbitrated, and its readers."""
    flagged = exam.new >= np.float32(threshold)
    assumed = dict(zip(RULES, [True, False, exam.first, exam.cancer, not exam.cancer], strict=True))
    verdict = assumed[rule] if exam.first == exam.second else bool(exam.arbiter)
    standard = (exam.first, False, 2) if exam.first == exam.second else (verdict, True, 2)
    if pathway == "second_reader":
        return (exam.first, False, 1) if exam.first == flagged else (verdict, True, 1)
    if pathway == "safety_net" and flagged and not standard[0]:
        return verdict, True, 2
    if pathway == "triage" and not flagged:
        return (exam.first, False, 1) if low_risk == "one_reader" else (False, False, 0)
    return standard


@cache
def outcomes(*pathway):
    return np.array([follow(exam, *pathway) for exam in EXAMS.itertuples()], int).T


def rates(followed, weights):
    (recalled, arbitrated, readers), y = followed, EXAMS.cancer.to_numpy()
    return {
        "sensitivity": np.average(recalled, weights=weights * y),
        "specificity": np.average(1 - recalled, weights=weights * ~y),
        "ppv": np.average(y, weights=weights * recalled),
        "recall_rate": np.average(recalled, weights=weights),
        "detections_per_1000": 1000 * np.average(recalled * y, weights=weights),
        "reads_per_exam": np.average(readers + arbitrated, weights=weights),
        "arbitration_rate": np.average(arbitrated, weights=weights),
    }


def evaluate(**options):
    return fme.evaluate_pathway(EXAMS.cancer, EXAMS.new, **CALLS | {"threshold": 0.03} | options)


@pytest.mark.parametrize(
    ("pathway", "rule", "low_risk"),
    [
        *(
            (pathway, rule, "one_reader")
            for pathway in ("second_reader", "safety_net")
            for rule in RULES
        ),
        *(("triage", "readers", low_risk) for low_risk in ("one_reader", "no_reader")),
    ],
)
def test_rates_are_those_of_following_each_exam(pathway, rule, low_risk):
    weights, women = 1 + EXAMS.patient.to_numpy() % 3, (EXAMS.sex == "F").to_numpy()
    options = {"sample_weight": weights, "cluster": EXAMS.patient, "by": EXAMS[["sex"]]}
    report = evaluate(pathway=pathway, unarbitrated=rule, low_risk=low_risk, **options)
    assert (report.study.models, report.study.baseline) == (("standard", pathway), "standard")
    for model in report.study.models:
        followed = outcomes(model, 0.03, rule, low_risk)
        for group, counted in ((None, weights), (("sex", "F"), weights * women)):
            found = {name: report.get(name, model=model, group=group).value for name in report}
            assert found == approx(rates(followed, counted))


def test_paired_errors_are_those_of_a_bootstrap_of_patients():
    sides = [outcomes(name, 0.03, "recall") for name in ("second_reader", "standard")]

    def changes(rows):
        new, old = (rates(side, np.bincount(rows, minlength=len(EXAMS))) for side in sides)
        return [new[name] - old[name] for name in new]

    report = evaluate(unarbitrated="recall", cluster=EXAMS.patient)
    expected = naive.bootstrap(changes, len(EXAMS), 600, EXAMS.patient.to_numpy(), None).std(axis=0)
    assert [d.standard_error for d in report.differences] == approx(expected, rel=0.12)
    assert report.difference("recall_rate", margin=0.01).alternative == "less"
    assert report.ratio("reads_per_exam").high < 0.6


def test_exams_without_a_verdict_are_counted_and_bounded():
    n_new = ((EXAMS["first"] == EXAMS.second) & (EXAMS["first"] != (EXAMS.new >= 0.03))).sum()
    with pytest.raises(ValueError, match=f"^{n_new} exams.*unarbitrated="):
        evaluate()
    report = evaluate(unarbitrated="readers")
    assert any(note.startswith(f"{n_new} exams") for note in report.notes)
    table = report.to_pandas("unarbitrated").set_index("rule")
    assert list(table.index) == ["readers", "best", "worst"]
    for rule, row in table.iterrows():
        expected = rates(outcomes("second_reader", 0.03, rule), np.ones(len(EXAMS)))
        assert row.to_dict() == approx({name: expected[name] for name in table})
    assert "worst: the arbiter is always wrong" in repr(report)


def test_the_figure_follows_the_pathway_over_thresholds():
    report = evaluate(pathway="triage", low_risk="no_reader")
    standard, curve, *_ = (
        line.get_xydata() for line in report.plot("workload", ax=Figure().subplots()).lines
    )
    assert (*curve[0], *curve[-1]) == approx((*standard[0], 0, 0))
    median = rates(
        outcomes("triage", np.sort(EXAMS.new)[3000], "readers", "no_reader"), np.ones(6000)
    )
    assert curve[50] == approx([median["reads_per_exam"], median["detections_per_1000"]])
    assert "Detections against human readings" in report.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"arbiter": EXAMS.arbiter.where(EXAMS.index > 3000)},
            "missing verdicts where the readers",
        ),
        ({"threshold": None}, "threshold as one number"),
        ({"threshold": "youden"}, "threshold as one number"),
        ({"pathway": "triaje"}, "Did you mean 'triage'"),
        ({"second": EXAMS.second[::-1]}, "another order"),
        ({"first": EXAMS.age}, "first must be binary"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(unarbitrated="readers", **options)


def test_a_filled_arbiter_does_not_overrule_readers_who_agree():
    filled = evaluate(unarbitrated="recall", arbiter=EXAMS.arbiter.fillna(0))
    assert filled.to_dict()["estimates"] == evaluate(unarbitrated="recall").to_dict()["estimates"]
    assert "their call stands" in " ".join(filled.notes)


def test_the_command(tmp_path):
    words = EXAMS.assign(arbiter=EXAMS.arbiter.map({0: "no", 1: "yes"}))
    words.to_csv(tmp_path / "exams.csv", index=False)
    flags = "--truth cancer --score new --first first --second second --arbiter arbiter"
    command = "pathway", tmp_path / "exams.csv", *flags.split(), "--threshold", 0.03
    found = document(*command, "--unarbitrated", "best", "--margin", 0.05, "--drop-missing")
    assert found["estimates"] == evaluate(unarbitrated="best").to_dict()["estimates"]
    assert found["tests"][0]["null_value"] == -0.05
    assert "--unarbitrated" in refusal(*command)
