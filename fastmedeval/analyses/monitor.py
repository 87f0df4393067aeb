"""`fastmedeval.monitor`: compare each period after deployment with a reference."""

import datetime
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np

from fastmedeval.analyses.windows import REFERENCE, Period, Span, Windows
from fastmedeval.arrays import Array, Column, Scores
from fastmedeval.engine.options import StudyOptions, check_integer, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric
from fastmedeval.errors import InputError, RowError, UndefinedMetricWarning, check_choice
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import (
    as_column,
    as_numbers,
    as_weights,
    find_missing,
)
from fastmedeval.inputs.dates import as_days
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.labels import standard_labels
from fastmedeval.inputs.matrices import as_columns, is_table
from fastmedeval.inputs.rows import as_table, take_rows
from fastmedeval.report.monitoring import DRIFT, Look, Monitoring
from fastmedeval.report.report import Report
from fastmedeval.results.rows import Alternative, Difference, Estimate
from fastmedeval.tasks.binary.evaluate import evaluate
from fastmedeval.tasks.multiclass.evaluate import evaluate_multiclass
from fastmedeval.tasks.multilabel.evaluate import evaluate_multilabel
from fastmedeval.tasks.regression.evaluate import evaluate_regression

_TASKS: dict[str, Callable[..., Report]] = {
    "binary": evaluate,
    "multiclass": evaluate_multiclass,
    "multilabel": evaluate_multilabel,
    "regression": evaluate_regression,
}
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_WORSE: dict[str, Alternative] = {"higher": "less", "lower": "greater", "neither": "two-sided"}
_ROW_OPTIONS = ("sample_weight", "cluster", "strata")
Finding = tuple[Estimate, Difference, float]  # a window's estimate, its change, and the p-value


def _columns(table: Any, argument: str, n_rows: int) -> list[Column]:
    columns = as_columns(table, argument)[1] if is_table(table, of_tuples=True) else [table]
    for column in columns:
        as_column(column, argument, n_rows)
    return columns


def _by_window(
    task: Callable[..., Report],
    columns: tuple[Any, Any],
    windows: Windows,
    rows: Array | slice,
    options: dict[str, Any],
) -> Report:
    window_options = options | {
        name: options[name][rows] for name in _ROW_OPTIONS if name in options
    }
    window_options |= {"by": {"window": windows.take(rows)}, "reference": {"window": REFERENCE}}
    try:
        with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
            return task(
                *(take_rows(column, rows) for column in columns), **window_options
            )  # quiet windows are routine
    except RowError as error:
        row = int(np.arange(len(windows.codes))[rows][error.row])
        raise RowError(error.argument, error.problem, row, error.advice) from None


def _drift_report(
    scores: Scores, windows: Windows, options: dict[str, Any]
) -> tuple[Report, list[float]]:
    """Give each window's share of scores that reach the reference's quantiles, and those."""
    in_reference = windows.codes == 0
    weights = options["sample_weight"][in_reference] if "sample_weight" in options else None
    quantiles = np.quantile(
        scores[in_reference], _QUANTILES, method="inverted_cdf", weights=weights
    )
    # A cut just above a quantile sees a change in scores that are tied on it, such as 0.
    tied = np.array([np.mean(scores[in_reference] == cut) > 0.01 for cut in quantiles])
    cuts = np.union1d(quantiles, np.nextafter(quantiles[tied], scores.dtype.type(np.inf))).tolist()
    if standard_labels(scores, "y_score") is not None:  # no other threshold applies to yes or no
        cuts = [1.0]
    drift_options = options | {"metrics": "recall_rate", "threshold": cuts}
    return _by_window(
        evaluate, (np.zeros(len(scores), bool), scores), windows, slice(None), drift_options
    ), cuts


def _metric_finding(report: Report, metric: str, span: Span) -> Finding:
    estimate = report.get(metric, group=("window", span))
    change = report.difference(metric, group=estimate.group, alternative=_WORSE[estimate.better])
    return estimate, change, change.pvalue


def _drift_finding(reports: list[tuple[Report, list[float]]], span: Span) -> Finding:
    """The clearest change at any quantile of any column, adjusted for trying them all."""
    findings = []
    for report, cuts in reports:
        for cut in cuts:
            which: dict[str, Any] = {"group": ("window", span), "threshold": cut}
            findings.append(
                (report.get("recall_rate", **which), report.difference("recall_rate", **which))
            )
    estimate, change = min(findings, key=lambda pair: (pair[1].pvalue, -abs(pair[1].value)))
    return estimate, change, min(change.pvalue * len(findings), 1.0)


def _look(
    span: Span, signal: str, sizes: tuple[int, int], finding: Finding | None, level: float
) -> Look:
    if finding is None:
        unknown: dict[str, Any] = {f.name: math.nan for f in fields(Look) if f.type is float}
        return Look(*span, signal, *sizes, threshold=None, alarm=False, **unknown)
    e, change, p = finding
    assert not isinstance(e.threshold, str)
    figures = e.value - change.value, e.value, e.low, e.high, change.value, change.low, change.high
    return Look(
        *span,
        signal,
        *sizes,
        e.threshold,
        *figures,
        p,
        p < level,
        change.alternative,
        change.method,
    )


def _check_options(options: StudyOptions, n_rows: int) -> dict[str, Any]:
    """The options, with the columns as arrays that rows can be taken from."""
    for name in options.keys() & {"by", "reference", "baseline", "best_by"}:
        raise ValueError(
            f"{name} does not apply to monitoring; monitor each group or model by itself"
        )
    if options.get("ci", "auto") != "auto":
        raise ValueError("monitoring needs ci='auto', whose p-values hold far into the tail")
    checked: dict[str, Any] = {
        name: value for name, value in options.items() if name not in _ROW_OPTIONS
    }
    for name in _ROW_OPTIONS:
        if (column := options.get(name)) is not None:
            is_weight = name == "sample_weight"
            checked[name] = (
                as_weights(column, n_rows)
                if is_weight
                else (as_ids if name == "cluster" else as_categories)(column, name, n_rows).codes
            )
    return checked


@with_study_options(without=("by", "reference", "baseline", "best_by", "ci"))
@takes_columns("y_true", "y_score", "time")
def monitor(
    y_true: Column | None,
    y_score: Column,
    *,
    time: Column,
    start: datetime.date | np.datetime64 | str,
    task: Literal["binary", "multiclass", "multilabel", "regression"] = "binary",
    period: Period = "month",
    window: int = 1,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    threshold: float | None = None,
    false_alarm_rate: float = 0.05,
    horizon: int = 12,
    pos_label: Any = None,
    labels: Column | None = None,
    logits: bool | None = None,
    **options: Unpack[StudyOptions],
) -> Monitoring:
    """Watch a deployed model's metrics and scores, and raise alarms at a stated rate.

    Parameters
    ----------
    y_true
        Labels; missing where they have not arrived, or None if none has.
    time, start
        Each row's date, and the first day to monitor. Earlier rows are the reference.
    task
        Which `evaluate` function takes `y_true`, `y_score` and `labels`.
    period, window
        There is a look at the end of each calendar period, over the last `window` periods.
    metrics, threshold
        As in `evaluate`. The default is the AUROC, with sensitivity and specificity if
        there is a threshold; for regression, MAE and bias. Drift of the scores is always
        watched, and needs no labels.
    false_alarm_rate, horizon
        The accepted chance of any false alarm, on any signal, in `horizon` periods.
    y_score
        One model's scores or predictions.
    pos_label, labels, logits
        As in the task's function.

    Returns
    -------
    Monitoring
        Its `looks` hold each signal in each window, and its `alarms` those that changed.

    Examples
    --------
    >>> days = np.datetime64("2025-01-01") + np.arange(9000) // 100
    >>> scores = np.random.default_rng(0).random(9000) + 0.2 * (days >= np.datetime64("2025-03"))
    >>> alarm, *_ = monitor(None, scores, time=days, start="2025-02-01").alarms
    >>> str(alarm.start), alarm.signal
    ('2025-03-01', 'score_drift')
    """
    if not (isinstance(false_alarm_rate, Real) and 0 < false_alarm_rate < 1):
        raise InputError(
            "false_alarm_rate",
            f"false_alarm_rate must be between 0 and 1, not {false_alarm_rate!r}",
        )
    if not (threshold is None or isinstance(threshold, Real)):
        raise ValueError("a deployed model has one fixed threshold; pass it as a number")
    check_integer("horizon", horizon, 1, 100_000)
    check_choice("task", task, tuple(_TASKS))
    days = as_days(time, "time", None)
    n_rows = len(days)
    windows = Windows.after(days, as_days([start], "start", 1)[0], period, window)
    shared, in_reference = _check_options(options, n_rows), windows.codes == 0
    scores = _columns(y_score, "y_score", n_rows)
    if task in ("binary", "regression") and scores[1:]:
        raise InputError("y_score", "y_score must be one column; monitor each model by itself")
    drift = [
        _drift_report(as_numbers(column, "y_score", n_rows), windows, shared) for column in scores
    ]

    pending = np.full(n_rows, y_true is None)
    for column in () if y_true is None else _columns(y_true, "y_true", n_rows):
        pending |= find_missing(as_column(column, "y_true", n_rows))
    labelled, performance = np.flatnonzero(np.logical_not(pending)), None
    if in_reference[labelled].any():
        default = ["mae", "bias"] if task == "regression" else ["auroc"]
        default += ["sensitivity", "specificity"] * (threshold is not None)
        given = {"threshold": threshold, "pos_label": pos_label, "labels": labels, "logits": logits}
        task_options = shared | {name: value for name, value in given.items() if value is not None}
        task_options["metrics"] = default if metrics is None else metrics
        predictions = scores[0] if task in ("binary", "regression") else as_table(y_score)
        performance = _by_window(
            _TASKS[task], (y_true, predictions), windows, labelled, task_options
        )
    elif metrics is not None or len(labelled):
        raise ValueError(
            "the metrics need labels in the reference; pass y_true=None to watch drift alone"
        )

    signals = () if performance is None else performance.metrics
    level = false_alarm_rate / (horizon * (len(signals) + 1))
    looks, n_labelled = [], windows.count(labelled)
    for span, size in windows.count(slice(None)).items():
        sizes = size, size - n_labelled[span]
        looks.append(
            _look(span, DRIFT, sizes, _drift_finding(drift, span) if size else None, level)
        )
        for metric in signals:
            finding = (
                _metric_finding(performance, metric, span)
                if performance and n_labelled[span]
                else None
            )
            looks.append(_look(span, metric, sizes, finding, level))
    notes = [] if performance is None else list(performance.notes)
    if performance is not None and len(labelled) < n_rows:
        notes.append(
            f"Rows without a label ({n_rows - len(labelled):,}) count for drift only. The metrics "
            "are biased if labels arrive sooner for some results than for others."
        )
    study, n_reference = (performance or drift[0][0]).study, int(np.count_nonzero(in_reference))
    rates = false_alarm_rate, horizon, level, study.confidence_level
    return Monitoring(tuple(looks), n_reference, *rates, tuple(notes), study)
