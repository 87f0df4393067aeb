"""`fastmedeval.evaluate_pathway`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Unpack, get_args

import numpy as np

from fastmedeval.arrays import Array, Column, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.task import Model
from fastmedeval.errors import check_choice
from fastmedeval.inputs.columns import as_column, check_length, find_missing, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.labels import as_labels, negative_class, negative_notes
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.report.report import Report
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.pathway import rules
from fastmedeval.tasks.pathway.metrics import ARBITRATION_RATE, Exams
from fastmedeval.tasks.pathway.metrics import REGISTRY as REGISTRY
from fastmedeval.tasks.pathway.rules import (
    POSITIVE,
    STANDARD,
    LowRisk,
    Pathway,
    Unarbitrated,
)
from fastmedeval.tasks.pathway.task import PathwayTask, workload


def _readings(
    first: Column, second: Column, arbiter: Column, n_rows: int
) -> tuple[Array, list[str]]:
    """Give the three bits of the human calls, and a note if some verdicts go unused."""
    calls = {"first": as_labels(first, "first"), "second": as_labels(second, "second")}
    for argument, column in calls.items():
        check_length(len(column), argument, n_rows)
    verdicts, disagree = as_column(arbiter, "arbiter", n_rows), calls["first"] != calls["second"]
    given, recalled = ~find_missing(verdicts), np.zeros(n_rows, bool)
    reject(disagree & ~given, "arbiter", "missing verdict{s} where the readers disagree")
    if given.any():
        recalled[given] = as_labels(verdicts[given], "arbiter")
    n_unused = np.count_nonzero(given & ~disagree & (recalled != calls["first"]))
    note = f"In {n_unused:,} exams both readers agree and the arbiter differs; their call stands."
    bits = (column.view(np.uint8) for column in (*calls.values(), recalled & disagree))
    return 4 * next(bits) + 2 * next(bits) + next(bits), [note] * bool(n_unused)


@with_study_options(without=("baseline", "best_by"))
@takes_columns("y_true", "y_score", "first", "second", "arbiter")
def evaluate_pathway(
    y_true: Column,
    y_score: Column,
    *,
    first: Column,
    second: Column,
    arbiter: Column,
    pathway: Pathway = "second_reader",
    threshold: float | None = None,
    unarbitrated: Unarbitrated | None = None,
    low_risk: LowRisk = "one_reader",
    metrics: str | Iterable[str] | None = None,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Compare double reading with a pathway in which a model takes part, on the same exams.

    Parameters
    ----------
    y_true, y_score
        Each exam's truth, and one model's score or yes/no call.
    first, second
        Whether each reader recalled the exam.
    arbiter
        Whether the arbiter did. It counts where the readers disagree, and may be missing elsewhere.
    pathway
        "second_reader": the model replaces the second reader. "triage": only the exams that it
        flags are read twice. "safety_net": those that it flags and the readers pass go to
        arbitration.
    threshold
        The model flags an exam whose score is at least this.
    unarbitrated
        What happens to an exam that would go to arbitration although its readers agreed:
        "recall", "no_recall", "readers" to keep their call, or the "best" or the "worst" verdict.
        It is required if there is such an exam.
    low_risk
        In triage, whether the other exams get "one_reader", the first, or "no_reader".
    metrics
        Names from the catalogue. The default is all of the task's.
    pos_label
        The positive class of `y_true`, where the labels are not booleans, 0/1 or -1/1.

    Returns
    -------
    Report
        Its models are "standard", which is the baseline, and the pathway's name.

    Examples
    --------
    >>> calls = {"first": [0, 0, 0, 1], "second": [0, 1, 1, 1], "arbiter": [None, 0, 1, None]}
    >>> report = evaluate_pathway([0, 0, 1, 1], [1, 2, 8, 9], **calls, threshold=5)
    >>> report.difference("reads_per_exam").value
    -1.25
    """
    check_choice("pathway", pathway, get_args(Pathway))
    check_choice("low_risk", low_risk, get_args(LowRisk))
    check_choice(
        "unarbitrated", "readers" if unarbitrated is None else unarbitrated, get_args(Unarbitrated)
    )
    labels = as_labels(y_true, "y_true", pos_label)
    settings = check_options(
        options | {"baseline": options.get("baseline") or "standard"}, len(labels)
    )
    scores = Predictions.of(labels, y_score, "y_score", settings.design)
    if threshold is None and scores.is_yes_or_no:
        threshold = 1
    if not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise ValueError(
            f"a pathway needs the model's threshold as one number, not {threshold!r}; "
            "choose it beforehand, as with evaluate on other exams"
        )
    cut = 1 if scores.is_yes_or_no else threshold
    flagged = scores.rows.scores >= scores.in_score_terms(np.array([cut], float))[0]
    readings, notes = _readings(first, second, arbiter, len(labels))
    situations = frozen((4 * readings + 2 * flagged.view(np.uint8) + labels).astype(np.int32))

    outcomes = rules.outcomes(pathway, unarbitrated or "readers", low_risk)
    lacking = sum_by_code(situations, None, rules.N_SITUATIONS) * outcomes.lacks_verdict
    notes.insert(
        0, f"The model flags {np.count_nonzero(flagged):,} exams, at a threshold of {cut}."
    )
    extremes = {}
    if n_lacking := int(lacking.sum()):
        count = (
            f"{n_lacking:,} exams, {lacking[POSITIVE].sum():,.0f} of them positive, "
            "would newly go to arbitration and have no verdict, as their readers agree."
        )
        if unarbitrated is None:
            raise ValueError(
                f"{count} Say what happens to them with unarbitrated=, "
                f"which is one of {get_args(Unarbitrated)}"
            )
        notes.append(f"{count} It is assumed that {rules.IN_WORDS[unarbitrated]}.")
        shown: list[Unarbitrated] = [unarbitrated, "best", "worst"]
        extremes = {str(rule): rules.outcomes(pathway, rule, low_risk) for rule in shown}
    notes += negative_notes({"y_true": negative_class(y_true, labels)})

    names = [metric.name for metric in REGISTRY.listed] if metrics is None else metrics
    requests = [
        replace(request, view="arbitration") if request.metric is ARBITRATION_RATE else request
        for request in named_requests(names, REGISTRY)
    ]
    data: dict[Model, Exams] = {
        "standard": Exams(situations, STANDARD, settings.design),
        pathway: Exams(situations, outcomes, settings.design),
    }
    task = PathwayTask("pathway", data, dict.fromkeys(data, requests), notes, extremes=extremes)
    if unarbitrated is not None or not outcomes.lacks_verdict.any():
        # At other thresholds, the rule may matter even if it does not at this one.
        task.workload = list(workload(scores, readings, pathway, outcomes))
    return pipeline.run(task, settings)
