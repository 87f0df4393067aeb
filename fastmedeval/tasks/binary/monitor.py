"""`fastmedeval.monitor`: compare each period after deployment with a reference."""

import datetime
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.errors import UndefinedMetricWarning
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_column, as_numbers, as_weights, find_missing
from fastmedeval.inputs.dates import Period, as_days
from fastmedeval.inputs.labels import as_labels
from fastmedeval.report.monitoring import DRIFT, Look, Monitoring
from fastmedeval.report.report import Report
from fastmedeval.report.results import Alternative, Difference, Estimate
from fastmedeval.study.options import StudyOptions, check_integer
from fastmedeval.study.windows import REFERENCE, Span, Windows
from fastmedeval.tasks.binary.evaluate import evaluate
from fastmedeval.tasks.custom import AnyMetric

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
_WORSE: dict[str, Alternative] = {"higher": "less", "lower": "greater", "neither": "two-sided"}
_ROW_OPTIONS = ("sample_weight", "cluster", "strata")
Finding = tuple[Estimate, Difference, float]  # a window's estimate, its change, and the p-value


def _by_window(
    y_true: Array, scores: Array, windows: Windows, rows: Array | slice, options: dict[str, Any]
) -> Report:
    own = options | {name: options[name][rows] for name in _ROW_OPTIONS if name in options}
    own |= {"by": {"window": windows.take(rows)}, "reference": {"window": REFERENCE}}
    with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
        return evaluate(y_true, scores[rows], **own)  # a quiet window is routine


def _metric_finding(report: Report, metric: str, span: Span) -> Finding:
    estimate = report.get(metric, group=("window", span))
    change = report.difference(metric, group=estimate.group, alternative=_WORSE[estimate.better])
    return estimate, change, change.pvalue


def _drift_finding(report: Report, cuts: list[float], span: Span) -> Finding:
    """The clearest change in the share above any quantile, adjusted for trying them all."""
    changes = [
        report.difference("recall_rate", group=("window", span), threshold=cut) for cut in cuts
    ]
    clearest = min(changes, key=lambda change: (change.pvalue, -abs(change.value)))
    estimate = report.get("recall_rate", group=clearest.group, threshold=clearest.threshold)
    return estimate, clearest, min(clearest.pvalue * len(cuts), 1.0)


def _look(
    span: Span, signal: str, sizes: tuple[int, int], finding: Finding | None, level: float
) -> Look:
    if finding is None:
        unknown: dict[str, Any] = {f.name: math.nan for f in fields(Look) if f.type is float}
        return Look(*span, signal, *sizes, threshold=None, alarm=False, **unknown)
    e, change, p = finding
    assert not isinstance(e.threshold, str)
    figures = e.value - change.value, e.value, e.low, e.high, change.value, change.low, change.high
    return Look(*span, signal, *sizes, e.threshold, *figures, p, p < level)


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
                else as_categories(column, name, n_rows).codes
            )
    return checked


def monitor(
    y_true: Column | None,
    y_score: Column,
    *,
    time: Column,
    start: datetime.date | np.datetime64 | str,
    period: Period = "month",
    window: int = 1,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    threshold: float | None = None,
    false_alarm_rate: float = 0.05,
    horizon: int = 12,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> Monitoring:
    """Watch a deployed model's metrics and scores, and raise alarms at a stated rate.

    Parameters
    ----------
    y_true
        Labels; missing where they have not arrived, or None if none has.
    time, start
        Each row's date, and the first day to monitor. Earlier rows are the reference.
    period, window
        There is a look at the end of each calendar period, over the last `window` periods.
    metrics, threshold
        As in `evaluate`. The default is the AUROC, with sensitivity and specificity if
        there is a threshold. Drift of the scores is always watched, and needs no labels.
    false_alarm_rate, horizon
        The accepted chance of any false alarm, on any signal, in `horizon` periods.

    """
    if not (isinstance(false_alarm_rate, Real) and 0 < false_alarm_rate < 1):
        raise ValueError(f"false_alarm_rate must be between 0 and 1, not {false_alarm_rate!r}")
    if not (threshold is None or isinstance(threshold, Real)):
        raise ValueError("a deployed model has one fixed threshold; pass it as a number")
    check_integer("horizon", horizon, 1, 100_000)
    scores = as_numbers(y_score, "y_score", None)
    n_rows = len(scores)
    windows = Windows.after(
        as_days(time, "time", n_rows), as_days([start], "start", 1)[0], period, window
    )
    shared, in_reference = _check_options(options, n_rows), windows.codes == 0

    weights = shared["sample_weight"][in_reference] if "sample_weight" in shared else None
    quantiles = np.quantile(
        scores[in_reference], _QUANTILES, method="inverted_cdf", weights=weights
    )
    # A cut just above each quantile sees a change in scores that are tied on it, such as 0.
    tied = np.array([np.mean(scores[in_reference] == cut) > 0.01 for cut in quantiles])
    cuts = np.union1d(quantiles, np.nextafter(quantiles[tied], scores.dtype.type(np.inf))).tolist()
    drift_options = shared | {"metrics": "recall_rate", "threshold": cuts}
    drift = _by_window(np.zeros(n_rows, bool), scores, windows, slice(None), drift_options)

    truth = None if y_true is None else as_column(y_true, "y_true", n_rows)
    labelled = np.flatnonzero([] if truth is None else ~find_missing(truth))
    performance = None
    if truth is not None and in_reference[labelled].any():
        default = ["auroc"] + ["sensitivity", "specificity"] * (threshold is not None)
        own = shared | {"metrics": default if metrics is None else metrics, "threshold": threshold}
        performance = _by_window(
            as_labels(truth[labelled], "y_true", pos_label), scores, windows, labelled, own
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
            _look(span, DRIFT, sizes, _drift_finding(drift, cuts, span) if size else None, level)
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
    confidence, n_reference = drift.study.confidence_level, int(np.count_nonzero(in_reference))
    return Monitoring(
        tuple(looks), n_reference, false_alarm_rate, horizon, level, confidence, tuple(notes)
    )
