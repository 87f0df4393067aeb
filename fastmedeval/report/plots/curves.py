"""Figures of curves. The line is a report's outline, and the band its `Curve` if it has one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.report.plots import style
from fastmedeval.report.plots.style import GUIDE, Axes
from fastmedeval.results.rows import MAX_BANDS, Curve, PlotData

_MARGIN = -0.015, 1.015


@dataclass(frozen=True)
class Series:
    """One model's and label's lines and bands, by name."""

    name: str
    lines: dict[str, PlotData | Curve]
    bands: dict[str, Curve]


def _draw(ax: Axes, series: Sequence[Series], name: str, **options: Any) -> list[tuple[Any, str]]:
    entries = []
    for index, model in enumerate(series):
        if (band := model.bands.get(name)) and len(series) <= MAX_BANDS:
            ax.fill_between(band.x, band.low, band.high, color=style.colour(index), alpha=0.2, lw=0)
        (drawn,) = ax.plot(model.lines[name].x, model.lines[name].y, **style.line(index), **options)
        entries.append((drawn, model.name))
    return entries


def roc(ax: Axes, series: Sequence[Series]) -> None:
    """Draw ROC curves, with the diagonal of chance."""
    ax.plot([0, 1], [0, 1], **GUIDE)
    style.legend(ax, _draw(ax, series, "roc"), loc="lower right")
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity", xlim=_MARGIN, ylim=_MARGIN)


def precision_recall(ax: Axes, series: Sequence[Series]) -> None:
    """In steps, whose area is the average precision. Chance is the prevalence."""
    for prevalence in {model.lines["pr"].y[-1] for model in series}:
        ax.axhline(prevalence, **GUIDE)
    style.legend(ax, _draw(ax, series, "pr", drawstyle="steps-pre"), loc="upper right")
    ax.set(xlabel="Recall (sensitivity)", ylabel="Precision (PPV)", xlim=_MARGIN, ylim=_MARGIN)


def calibration(ax: Axes, series: Sequence[Series]) -> None:
    """The axes end where the bins do, so that rare events fill the figure."""
    entries, top = [], 1e-6
    for index, model in enumerate(series):
        bins = model.lines["calibration"]
        if band := model.bands.get("calibration"):
            ax.vlines(band.x, band.low, band.high, color=style.colour(index), linewidth=1)
            top = np.fmax.reduce(band.high, initial=top)
        (drawn,) = ax.plot(bins.x, bins.y, **style.line(index) | style.point(index))
        entries.append((drawn, model.name))
        top = np.fmax.reduce([*bins.x, *bins.y], initial=top)
    ax.plot([0, 1], [0, 1], **GUIDE)
    style.legend(ax, entries, loc="upper left")
    ends = -0.02 * top, min(1.08 * top, 1.02)
    ax.set(xlabel="Mean predicted probability", ylabel="Observed share", xlim=ends, ylim=ends)


def decision(ax: Axes, series: Sequence[Series]) -> None:
    """Up to the risk beyond which no model has a benefit to speak of."""
    entries, everyone = _draw(ax, series, "decision"), series[0].lines["treat_all"]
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
    ax.set(xlabel="Score", ylabel="Share of the outcome")


def froc(ax: Axes, series: Sequence[Series]) -> None:
    """On a logarithmic axis, as CPM's rates are spaced."""
    style.legend(ax, _draw(ax, series, "froc"), loc="lower right")
    ax.set(xscale="log", xlabel="False marks per case", ylabel="Lesion sensitivity", ylim=_MARGIN)
    ax.set_xticks([0.125, 0.25, 0.5, 1, 2, 4, 8], ["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    ax.minorticks_off()


def box_precision_recall(ax: Axes, series: Sequence[Series]) -> None:
    """Detections have no line of chance."""
    style.legend(ax, _draw(ax, series, "box_pr"), loc="lower left")
    ax.set(xlabel="Recall", ylabel="Precision", xlim=_MARGIN, ylim=_MARGIN)
