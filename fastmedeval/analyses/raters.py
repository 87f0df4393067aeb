"""`fastmedeval.evaluate_by_rater`: one model against several versions of the truth."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from fastmedeval.arrays import Column, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric
from fastmedeval.engine.task import Model
from fastmedeval.errors import check_choice
from fastmedeval.inputs.class_order import check_same_classes
from fastmedeval.inputs.columns import check_length, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.labels import as_labels, binary_classes, negative_class, negative_notes
from fastmedeval.report.report import Report
from fastmedeval.tasks.agreement import rater_columns
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.task import BinaryTask, Thresholds

_TIES = (None, "positive", "negative", "exclude")


@with_study_options()
@takes_columns("ratings", "y_score")
def evaluate_by_rater(
    ratings: Mapping[Any, Column] | Any,
    y_score: Column,
    *,
    ties: Literal["positive", "negative", "exclude"] | None = None,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    threshold: Thresholds | None = None,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Show how the metrics move with the choice of truth.

    Parameters
    ----------
    ratings
        A mapping of raters to their binary labels for the same rows.
    y_score
        One model's scores.
    ties
        What an evenly split vote means. It is required if there is one.
    metrics, threshold, pos_label
        As in `evaluate`.

    Returns
    -------
    Report
        Its models are "majority", "unanimous" and each rater, with paired differences from the
        majority. "unanimous" counts only the rows on which all raters agree.

    Examples
    --------
    >>> ratings = {"a": [0, 0, 1, 1], "b": [0, 1, 1, 1], "c": [0, 0, 1, 1]}
    >>> report = evaluate_by_rater(ratings, [1, 3, 2, 4], metrics="auroc")
    >>> report.get("auroc", model="majority").value, report.get("auroc", model="b").value
    (0.75, 1.0)
    """
    check_choice("ties", ties, _TIES)
    columns = rater_columns(ratings)
    labels = {
        str(r): as_labels(column, f"ratings[{r!r}]", pos_label) for r, column in columns.items()
    }
    if len(labels.keys() - {"majority", "unanimous"}) < len(columns):
        raise ValueError("raters need distinct names other than 'majority' and 'unanimous'")
    if pos_label is not None:
        check_same_classes(
            {
                f"ratings[{r!r}]": binary_classes(column, "ratings").names()
                for r, column in columns.items()
            }
        )
    n_rows = len(next(iter(labels.values())))
    for rater, rater_labels in labels.items():
        check_length(len(rater_labels), f"ratings[{rater!r}]", n_rows)
    options.setdefault("baseline", "majority")
    settings = check_options(options, n_rows)

    lead = 2 * np.sum(list(labels.values()), axis=0) - len(labels)
    if ties is None:
        advice = "Pass ties='positive', 'negative' or 'exclude'"
        reject(lead == 0, "ratings", "evenly split vote{s}", advice)
    majority = frozen(lead >= 0 if ties == "positive" else lead > 0)
    counted = {"majority": (lead != 0) | (ties != "exclude"), "unanimous": abs(lead) == len(labels)}

    models: dict[Model, Predictions] = {}
    scored = Predictions.of(majority, y_score, "y_score", settings.design)
    notes = negative_notes(
        {f"ratings[{r!r}]": negative_class(column, labels[str(r)]) for r, column in columns.items()}
    )
    for name, truth in (dict.fromkeys(counted, majority) | labels).items():
        design = settings.design.masked(counted.get(name))
        if design is not settings.design:
            notes.append(
                f"The {name} labels leave out {np.count_nonzero(~counted[name]):,} disputed rows."
            )
        rows = Rows(truth, scored.rows.scores, design.weights)
        models[name] = replace(scored, rows=rows, design=design)
    task = BinaryTask(models, settings, metrics, threshold, False, pos_label)
    task.models_share_truth = False
    task.notes += notes
    return pipeline.run(task, settings)
