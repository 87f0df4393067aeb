"""Find what each kind of figure needs in a report."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.messages import some, suggest
from fastmedeval.report import text
from fastmedeval.report.cases import required
from fastmedeval.report.disclosure import savable
from fastmedeval.report.journal import Journal
from fastmedeval.report.lookup import Results
from fastmedeval.report.plots import curves, over_time, style, summaries
from fastmedeval.report.plots.style import Axes
from fastmedeval.results.rows import (
    MAX_BANDS,
    MAX_DRAWN_MODELS,
    ConfusionMatrix,
    Curve,
    Estimate,
    PlotData,
)


class _Lines(NamedTuple):
    draw: Callable[[Axes, Sequence[curves.Series]], None]
    curve: str
    summary: str | None = None  # the metric that the legend shows


_LINES = {
    "roc": _Lines(curves.roc, "roc", "auroc"),
    "pr": _Lines(curves.precision_recall, "pr", "average_precision"),
    "calibration": _Lines(curves.calibration, "calibration"),
    "decision": _Lines(curves.decision, "decision"),
    "scores": _Lines(curves.scores, "positive_scores"),
    "froc": _Lines(curves.froc, "froc", "cpm"),
    "workload": _Lines(curves.workload, "workload"),
    "auroc_over_time": _Lines(over_time.auroc, "auroc_over_time"),
    "incidence": _Lines(over_time.incidence, "incidence"),
    "box_pr": _Lines(curves.box_precision_recall, "box_pr"),
}
_OF_ONE_MODEL = ("scores", "incidence", "confusion_matrix", "bland_altman")
KINDS = (*_LINES, "confusion_matrix", "bland_altman", "cases", "forest")
_CAPTIONS = {
    "roc": "ROC curve; the dotted line is chance.",
    "pr": "Precision against recall; the dotted line is the prevalence.",
    "calibration": "Calibration in tenths of the scores; the dotted line is perfect.",
    "decision": "Net benefit of acting at each risk, against acting on all or on none.",
    "scores": "Scores by outcome, each as shares of its own total.",
    "confusion_matrix": "Confusion matrix, shaded by the share of each true class.",
    "bland_altman": "Bland-Altman plot, with the bias and the limits of agreement.",
    "froc": "FROC curve.",
    "box_pr": "The classes' mean precision against recall, at the lowest IoU threshold.",
    "workload": "Detections against human readings over all thresholds; markers are as evaluated.",
    "auroc_over_time": "AUROC of the events by each time; the dotted line is chance.",
    "incidence": "Cumulative incidence by group of predicted risk, and the rows at risk.",
    "cases": "The spread over cases: median, quartiles and range.",
}
OF_THE_COHORT = tuple(_CAPTIONS)
_MARKED_BY = {"roc": {"sensitivity", "specificity"}, "pr": {"sensitivity", "ppv"}}
_MOST_POINTS = 5
_BOXES = 24  # that fit one figure
_CELLS = "tp", "fn", "fp", "tn"
_AGREEMENT = "bias", "lower_agreement_limit", "upper_agreement_limit"


def _interval(estimate: Estimate) -> summaries.Interval:
    return estimate.value, estimate.low, estimate.high


def _matching(items: Iterable[Any], **wanted: Any) -> list[Any]:
    """A field that is None matches anything."""
    return [
        item
        for item in items
        if all(value is None or getattr(item, name) == value for name, value in wanted.items())
    ]


def _points(report: Results, model: str | None, label: Any) -> list[dict[str, Estimate]]:
    """Gather the metrics at each threshold, unless those are so many as to hide the curve."""
    points: dict[object, dict[str, Estimate]] = defaultdict(dict)
    for e in report.estimates:
        is_at_a_point = e.threshold is not None or report.study.task == "pathway"
        if is_at_a_point and (e.model, e.label, e.group) == (model, label, None):
            points[e.threshold][e.metric] = e
    return list(points.values()) if len(points) <= _MOST_POINTS else []


def _series(report: Results, kind: _Lines, model: str | None, label: Any) -> list[curves.Series]:
    drawn = report.drawn_models if model is None else [model]
    lines: dict[tuple[Any, Any], dict[str, PlotData | Curve]] = defaultdict(dict)
    bands: dict[tuple[Any, Any], dict[str, Curve]] = defaultdict(dict)
    for line in _matching([*report.curves, *report.plot_data], model=model, label=label):
        lines[line.model, line.label][line.name] = line
        if isinstance(line, Curve):
            bands[line.model, line.label][line.name] = line
    keys, series = (
        [key for key, named in lines.items() if kind.curve in named and key[0] in drawn],
        [],
    )
    names = style.series_names([(name, text.label_words(report.study, of)) for name, of in keys])
    for key, name in zip(keys, names, strict=True):
        summary, name = "", name or (style.literal(key[0]) if report.study.readers else "")
        if kind.summary and _matching(report.estimates, metric=kind.summary, model=key[0]):
            estimate = report.get(kind.summary, model=key[0], label=key[1])
            name = f"{name}: " * bool(name) + Journal().cell(estimate)
            level = f" ({text.percent(estimate.confidence_level)} CI)" * (
                estimate.low < estimate.high
            )
            summary = estimate.title + level
        series.append(curves.Series(name, lines[key], bands[key], summary, _points(report, *key)))
    if series and kind.curve in _MARKED_BY:
        readers = {
            name: _points(report, name, None)
            for name in report.study.readers or ()
            if name != model
        }
        if len(readers) > MAX_BANDS:
            readers = {"Readers": [point for points in readers.values() for point in points]}
        series += [
            curves.Series(style.literal(name), {}, {}, "", points)
            for name, points in readers.items()
        ]
    return series


def _matrix(report: Results, **which: Any) -> ConfusionMatrix:
    if report.confusion_matrices:
        return report.confusion_matrix(model=which["model"])
    counts = np.reshape([report.get(cell, **which).value for cell in _CELLS], (2, 2))
    return ConfusionMatrix(which["model"], ("Positive", "Negative"), counts)


def _by_case(report: Results, metric: str | None, **which: Any) -> tuple[str, dict[str, Any]]:
    """A column of the cases, for each model and label."""
    cases = required(report.cases)
    metric = metric or next(iter(cases.better), "")
    blocks = {
        key: columns[metric]
        for key, columns in cases.blocks.items()
        if metric in cases.better
        and which.get("model") in (None, key[0])
        and which.get("label") in (None, key[1])
    }
    return metric, dict(zip(style.series_names(list(blocks)), blocks.values(), strict=True))


def _has(report: Results, kind: str, model: str | None, label: Any) -> bool:
    if kind == "cases":
        spread = report.cases is not None and len(report.cases.names) > 1
        return (
            spread
            and report.study.task == "segmentation"
            and 0 < len(_by_case(report, None)[1]) <= _BOXES
        )
    if kind == "confusion_matrix":
        cells = [e for e in report.estimates if e.metric in _CELLS and e.group is None]
        n_cells = sum((e.model, e.label) == (model, label) for e in cells)
        return n_cells == len(_CELLS) or (
            label is None and bool(_matching(report.confusion_matrices, model=model))
        )
    name = _LINES[kind].curve if kind in _LINES else kind
    found = _matching([*report.plot_data, *report.curves], name=name, model=model)
    return bool(savable(report, (line for line in found if line.label == label)))


def caption(report: Results, kind: str, label: Any) -> str:
    """Say what a figure shows."""
    sentences, study = [_CAPTIONS[kind]], report.study
    points = (
        [point for model in study.models for point in _points(report, model, label)]
        if kind in _MARKED_BY
        else []
    )
    if any(_MARKED_BY[kind] <= point.keys() for point in points):
        sentences.append("Markers are the operating points.")
    if kind == "calibration" and any(
        (c.name, c.label) == ("smooth_calibration", label) for c in report.curves
    ):
        sentences.append(
            "The curve is a spline fit" + ", with its band" * (study.ci is not None) + "."
        )
    has_band = any((curve.name, curve.label) == (kind, label) for curve in report.curves)
    if (
        has_band
        and study.ci is not None
        and (kind == "calibration" or len(report.drawn_models) <= MAX_BANDS)
    ):
        shape = "Bars" if kind == "calibration" else "Bands"
        sentences.append(f"{shape} are pointwise {text.percent(study.confidence_level)} intervals.")
    return " ".join(sentences)


def available(
    report: Results, kinds: Iterable[str], label: Any
) -> Iterator[tuple[str, str | None]]:
    """List what a page can show of a label, once for each model where they cannot share axes."""
    models = report.drawn_models
    for kind in kinds if len(models) <= MAX_DRAWN_MODELS else ():
        for model in models if kind in _OF_ONE_MODEL else [None]:
            if _has(report, kind, model, label):
                yield kind, model


def _forest(
    report: Results, ax: Axes | None, metric: str | None, attribute: str | None, **which: Any
) -> Axes:
    metric, label = metric or report.metrics[0], which.pop("label")
    estimates = _matching(report.estimates, metric=metric, **which)
    by_group = attribute is not None or label is not None or all(e.label is None for e in estimates)
    series: dict[Any, dict[str, summaries.Interval]] = defaultdict(dict)
    for e in estimates:
        if by_group and e.label == label and (not e.group or attribute in (None, e.group[0])):
            row = "All" if e.group is None else text.group_name(e.group)
        elif not by_group and e.group is None:
            row = "All" if e.label is None else str(e.label)
        else:
            continue
        if row in series[e.model]:
            raise KeyError(f"{metric} has several thresholds; name one with threshold=")
        series[e.model][row] = _interval(e)
    if not series or (attribute is not None and max(map(len, series.values())) < 2):
        report.groups(metric, attribute or "", label=label, **which)  # names what is missing
    return summaries.forest(ax, series, estimates[0].title)


def plot(
    report: Results,
    kind: str,
    ax: Axes | None = None,
    metric: str | None = None,
    attribute: str | None = None,
    **which: Any,
) -> Axes:
    """Draw a figure of any kind; `Report.plot` explains the arguments."""
    which = dict.fromkeys(("model", "label", "threshold")) | which
    if kind not in KINDS:
        raise ValueError(f"unknown figure {kind!r}.{suggest(kind, KINDS)} Known: {some(KINDS)}")
    horizons = report.study.horizons or ()
    if kind == "forest":
        if which["label"] is None and len(horizons) == 1:
            which["label"] = horizons[0]
        return _forest(report, ax, metric, attribute, **which)
    if kind == "cases":
        metric, columns = _by_case(report, metric, **which)
        if not columns:
            raise KeyError(f"the cases have no {metric!r} for that model and label")
        return summaries.spread(ax, columns, metric)
    if kind == "confusion_matrix":
        matrix = _matrix(report, **which)
        summaries.confusion(ax := style.axes(ax), matrix)
        return ax
    model, label = which["model"], which["label"]
    found: Sequence[Any] = (
        _series(report, _LINES[kind], model, label)
        if kind in _LINES
        else _matching(report.plot_data, name=kind, model=model)
    )
    if not found:
        raise KeyError(
            f"the report has no {kind} figure for that model and label; "
            "the standard metrics or curves=True give every figure that the data allow"
        )
    if kind in _OF_ONE_MODEL and len(found) > 1:
        raise KeyError(f"the {kind} figure shows one model and label; name them")
    ax = style.axes(ax)
    if kind in _LINES:
        _LINES[kind].draw(ax, found)
    else:
        levels = {m: _interval(report.get(m, model=model)) for m in _AGREEMENT if m in report}
        summaries.bland_altman(ax, found[0], levels)
    return ax
