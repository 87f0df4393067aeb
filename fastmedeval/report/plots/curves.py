"""Figures of curves. The line is a report's outline, and the band its `Curve` if it has one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.report.plots import style
from fastmedeval.report.plots.style import GUIDE, Axes
from fastmedeval.results.rows import MAX_BANDS, Curve, Estimate, PlotData

_MARGIN = -0.015, 1.015


@dataclass(frozen=True)
class Series:
    """One model's and label's lines and bands, by name."""

    name: str
    lines: dict[str, PlotData | Curve]
    bands: dict[str, Curve]
    summary: str = ""  # what the figure after the name is
    points: Sequence[Mapping[str, Estimate]] = ()  # the metrics at each threshold


def draw_lines(
    ax: Axes, series: Sequence[Series], name: str, **options: Any
) -> list[tuple[Any, str]]:
    """Draw each series' line of that name over its band, and give the legend's entries."""
    entries, series = [], [model for model in series if model.lines]
    for index, model in enumerate(series):
        if (band := model.bands.get(name)) and len(series) <= MAX_BANDS:
            ax.fill_between(band.x, band.low, band.high, color=style.colour(index), alpha=0.2, lw=0)
        (drawn,) = ax.plot(model.lines[name].x, model.lines[name].y, **style.line(index), **options)
        entries.append((drawn, model.name))
    return entries


def _mark(ax: Axes, series: Sequence[Series], x: str, y: str) -> list[tuple[Any, str]]:
    """Mark the operating points with their intervals, and give the readers' legend entries."""
    entries: dict[int, tuple[Any, str]] = {}
    has_room = sum(bool(model.lines) for model in series) <= MAX_BANDS
    for index, model in enumerate(series):
        for point in (point for point in model.points if x in point and y in point):
            across, up = (np.array([e.value, e.low, e.high]) for e in (point[x], point[y]))
            across = 1 - across if x == "specificity" else across
            if has_room or not model.lines:
                faint = 0.35 if len(model.points) > MAX_BANDS and not model.lines else 1
                bars = {"color": style.colour(index), "linewidth": 1, "zorder": 3, "alpha": faint}
                ax.hlines(up[0], *across[1:], **bars)
                ax.vlines(across[0], *up[1:], **bars)
            marker = style.point(index) | {"markersize": 6.5, "markeredgecolor": "white"}
            (drawn,) = ax.plot(across[0], up[0], linestyle="none", zorder=4, **marker)
            entries |= {} if model.lines else {index: (drawn, model.name)}
    return list(entries.values())


def _rare_event_axes(ax: Axes, lowest: float, top: float) -> None:
    """Spread out small risks. The axes are linear near 0, where a bin without events lies."""
    linear = 10.0 ** max(np.round(np.log10(max(lowest, 1e-9))), np.ceil(np.log10(top)) - 4)
    steps = np.outer(10.0 ** np.arange(5), [1, 3] if top < 120 * linear else [1]).ravel()
    ends = -0.15 * linear, min(1.3 * top, 1.1)
    ticks = [0, *(tick for tick in linear * steps if tick <= ends[1])]
    names = [f"{100 * tick:.6g}%" for tick in ticks]
    for scale, axis in ((ax.set_xscale, ax.xaxis), (ax.set_yscale, ax.yaxis)):
        scale("symlog", linthresh=linear, linscale=0.6, subs=range(2, 10))
        axis.set_ticks(ticks, names)
        axis.set_label_text(f"{axis.get_label_text()} (log scale)")
    ax.set(xlim=ends, ylim=ends)


def roc(ax: Axes, series: Sequence[Series]) -> None:
    """Draw ROC curves, with the diagonal of chance."""
    ax.plot([0, 1], [0, 1], **GUIDE)
    entries = draw_lines(ax, series, "roc") + _mark(ax, series, "specificity", "sensitivity")
    style.legend(ax, entries, loc="lower right", title=series[0].summary)
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity", xlim=_MARGIN, ylim=_MARGIN)


def mean_curves(
    ax: Axes | None, rates: Floats, heights: Mapping[str, Sequence[float]], areas: Mapping[str, str]
) -> Axes:
    """Draw ROC curves that are given by their heights, with their areas if those are known."""
    series = [
        Series(
            ": ".join(filter(None, [style.literal(name), areas.get(name)])),
            {"roc": PlotData("roc", name, None, np.append(0, rates), np.append(0, curve))},
            {},
            "Mean AUROC" * bool(areas),
        )
        for name, curve in heights.items()
    ]
    roc(ax := style.axes(ax), series)
    return ax


def precision_recall(ax: Axes, series: Sequence[Series]) -> None:
    """In steps, whose area is the average precision. Chance is the prevalence."""
    for prevalence in {model.lines["pr"].y[-1] for model in series if model.lines}:
        ax.axhline(prevalence, **GUIDE)
    entries = draw_lines(ax, series, "pr", drawstyle="steps-pre") + _mark(
        ax, series, "sensitivity", "ppv"
    )
    style.legend(ax, entries, title=series[0].summary, **style.ABOVE)
    ax.set(xlabel="Recall (sensitivity)", ylabel="Precision (PPV)", xlim=_MARGIN, ylim=_MARGIN)


def calibration(ax: Axes, series: Sequence[Series]) -> None:
    """The axes end where the bins do, so that rare events fill the figure."""
    entries, top = [], 1e-6
    for index, model in enumerate(series):
        bins = model.lines["calibration"]
        if curve := model.bands.get("smooth_calibration"):
            ax.fill_between(
                curve.x, curve.low, curve.high, color=style.colour(index), alpha=0.2, lw=0
            )
            ax.plot(curve.x, curve.y, **style.line(index))
        if band := model.bands.get("calibration"):
            ax.vlines(band.x, band.low, band.high, color=style.colour(index), linewidth=1)
            top = np.fmax.reduce(band.high, initial=top)
        (drawn,) = ax.plot(bins.x, bins.y, linestyle="none", **style.point(index))
        entries.append((drawn, model.name))
        top = np.fmax.reduce([*bins.x, *bins.y], initial=top)
    ax.plot([0, 1], [0, 1], **GUIDE)
    style.legend(ax, entries, loc="upper left")
    ends = -0.02 * top, min(1.08 * top, 1.02)
    ax.set(xlabel="Mean predicted probability", ylabel="Observed share", xlim=ends, ylim=ends)
    means = np.concatenate([model.lines["calibration"].x for model in series])
    if len(means) > 2 and np.median(means) < top / 6:  # half the bins would crowd the corner
        _rare_event_axes(ax, means.min(), top)


def decision(ax: Axes, series: Sequence[Series]) -> None:
    """Up to the risk beyond which no model has a benefit to speak of."""
    entries, everyone = draw_lines(ax, series, "decision"), series[0].lines["treat_all"]
    (all_line,) = ax.plot(everyone.x, everyone.y, color="#666666", linewidth=1.1)
    style.legend(ax, [*entries, (all_line, "All"), (ax.axhline(0, **GUIDE), "None")], loc=1)
    best = np.fmax.reduce([model.lines["decision"].y for model in series])
    top = np.fmax.reduce(best, initial=1e-6)
    last = np.max(everyone.x[best > 0.02 * top], initial=0.05)
    ax.set(xlabel="Risk threshold", ylabel="Net benefit")
    ax.set(xlim=(0, min(1.15 * last, 1)), ylim=(-0.15 * top, 1.12 * top))


def scores(ax: Axes, series: Sequence[Series]) -> None:
    """Two histograms, each adding up to 1."""
    (model,), entries = series, []
    for index, outcome in enumerate(("Negative", "Positive")):
        bins = model.lines[f"{outcome.lower()}_scores"]
        half = (bins.x[1] - bins.x[0]) / 2 or 0.025
        edges = np.append(bins.x - half, bins.x[-1] + half)
        ax.stairs(bins.y, edges, fill=True, color=style.colour(index), alpha=0.2)
        entries.append((ax.stairs(bins.y, edges, **style.line(index)), outcome))
    style.legend(ax, entries, loc="upper center")
    filled = np.flatnonzero(
        sum(model.lines[f"{side}_scores"].y > 0 for side in ("negative", "positive"))
    )
    if len(filled):
        ax.set_xlim(edges[0], edges[filled[-1] + 1])
    ax.set(xlabel="Score", ylabel="Share of the outcome")


def froc(ax: Axes, series: Sequence[Series]) -> None:
    """On a logarithmic axis, as CPM's rates are spaced."""
    style.legend(ax, draw_lines(ax, series, "froc"), loc="lower right", title=series[0].summary)
    ax.set(xscale="log", xlabel="False marks per case", ylabel="Lesion sensitivity", ylim=_MARGIN)
    ax.set_xticks([0.125, 0.25, 0.5, 1, 2, 4, 8], ["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    ax.minorticks_off()


def box_precision_recall(ax: Axes, series: Sequence[Series]) -> None:
    """Detections have no line of chance."""
    style.legend(ax, draw_lines(ax, series, "box_pr"), loc="lower left")
    ax.set(xlabel="Recall", ylabel="Precision", xlim=_MARGIN, ylim=_MARGIN)


def workload(ax: Axes, series: Sequence[Series]) -> None:
    """Draw a pathway over all thresholds. Double reading has none, and so is a point."""
    entries = draw_lines(ax, series, "workload")
    for index, (line, _) in enumerate(entries):
        if len(line.get_xdata()) == 1:
            line.set(linestyle="none", **style.point(index))
    _mark(ax, series, "reads_per_exam", "detections_per_1000")
    style.legend(ax, entries, loc="lower right")
    ax.set(xlabel="Human readings per exam", ylabel="Detections per 1,000 exams")
