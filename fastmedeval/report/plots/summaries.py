"""Figures of estimates: forests, matrices, agreement and monitoring."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy from matplotlib import dates

from fastmedeval.report import text
from fastmedeval.report.plots import style
from fastmedeval.report.plots.style import GUIDE, Axes
from fastmedeval.results.rows import ConfusionMatrix, PlotData

_ANNOTATED_CLASSES, _NAMED_CLASSES = 8, 30
Interval = tuple[float, float, float]  # the value, then its ends


def forest(ax: Axes | None, series: Mapping[Any, Mapping[Any, Interval]], quantity: str) -> Axes:
    """`series` maps models to rows. A dotted line marks each model's first row."""
    rows = {row: None for intervals in series.values() for row in intervals}
    places = {row: place for place, row in enumerate(rows)}
    ax, entries = style.axes(ax, len(rows) * len(series)), []
    for index, (model, intervals) in enumerate(series.items()):
        offset = 0.7 * (index - (len(series) - 1) / 2) / len(series)
        y = np.array([places[row] for row in intervals]) + offset
        values, lows, highs = np.array(list(intervals.values())).T
        ax.hlines(y, lows, highs, color=style.colour(index), linewidth=1.4)
        (drawn,) = ax.plot(values, y, linestyle="none", **style.point(index))
        entries.append((drawn, style.literal(model) if len(series) > 1 else ""))
        if np.isfinite(values[0]):
            ax.axvline(values[0], **GUIDE | {"color": style.colour(index)})
    valued = {
        row
        for intervals in series.values()
        for row, (v, _, _) in intervals.items()
        if np.isfinite(v)
    }
    names = [style.literal(row, 22) + " (undefined)" * (row not in valued) for row in rows]
    ax.set_yticks(range(len(rows)), names)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=style.literal(quantity, 36))
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=4)
    style.legend(ax, entries, ncols=2, **style.ABOVE)
    return ax


def rank_blobs(ax: Axes | None, rows: Mapping[str, tuple[int, int, int, Sequence[float]]]) -> Axes:
    """Draw each model's rank, its interval, and a disc whose area is the share of each rank."""
    ax, places = style.axes(ax, len(rows) + 2), np.arange(len(rows))
    full_disc = min(13, 150 / len(rows)) ** 2
    for y, (rank, low, high, shares) in enumerate(rows.values()):
        ax.scatter(
            places + 1,
            0 * places + y,
            full_disc * np.array(shares),
            style.colour(0),
            alpha=0.4,
            lw=0,
        )
        ax.hlines(y, low, high, color="black", linewidth=1)
        ax.plot(rank, y, "x", color="black", markersize=4.5)
    ax.set_yticks(places, [style.literal(model, 22) for model in rows])
    ax.set_xticks(places[:: len(rows) // 11 + 1] + 1)
    ax.set(xlabel="Rank", xlim=(0.5, len(rows) + 0.5), ylim=(len(rows) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    return ax


def confusion(ax: Axes, matrix: ConfusionMatrix) -> None:
    """Shaded within each true class, so that a rare one shows."""
    shares, n_classes = np.nan_to_num(matrix.normalised("true")), len(matrix.labels)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if n_classes <= _ANNOTATED_CLASSES:
        for (row, column), share in np.ndenumerate(shares):
            weight = float(matrix.counts[row, column])
            count = f"{weight:,.0f}" if weight.is_integer() else text.number(weight)
            ink, size = "white" if share > 0.55 else "black", 10 if n_classes < 5 else 6.5
            ax.text(
                column, row, f"{count}\n{share:.0%}", color=ink, size=size, ha="center", va="center"
            )
    else:
        ax.figure.colorbar(image, ax=ax, label="Share of the true class", shrink=0.8)
    if n_classes <= _NAMED_CLASSES:
        names = [style.literal(label, 16) for label in matrix.labels]
        crowded = n_classes * max(map(len, names)) > 32
        ax.set_xticks(range(n_classes), names, rotation=90 * crowded)
        ax.set_yticks(range(n_classes), names)
    ax.set(xlabel="Predicted", ylabel="True")
    ax.spines[:].set_visible(False)


def bland_altman(ax: Axes, grid: PlotData, levels: Mapping[str, Interval]) -> None:
    """Cells shaded by their rows, under the bias and the limits of agreement."""
    assert grid.counts is not None
    shades = np.ma.masked_equal(np.log1p(grid.counts), 0)
    extent = (*grid.x[[0, -1]], *grid.y[[0, -1]])
    darkest = shades.max()
    options = {"origin": "lower", "aspect": "auto", "interpolation": "none", "cmap": "Blues"}
    image = ax.imshow(shades, extent=extent, vmin=-0.6 * darkest, vmax=darkest, **options)
    image.sticky_edges.x[:] = image.sticky_edges.y[:] = []
    for name, (value, low, high) in levels.items():
        if np.isfinite(value):
            ax.axhline(value, **style.line(1) | {"linestyle": "-" if name == "bias" else "--"})
        if np.isfinite(high - low):
            ax.axhspan(low, high, color=style.colour(1), alpha=0.15, linewidth=0)
    ax.autoscale()
    ax.set(xlabel="Mean of predicted and true", ylabel="Predicted - true")


def monitoring(ax: Axes | None, looks: Sequence[Any], quantity: str, of_change: bool) -> Axes:
    """Each window at its last day, against the reference."""
    ax, days = style.axes(ax), np.array([look.end for look in looks], "datetime64[D]")
    fields = ("change", "change_low", "change_high") if of_change else ("value", "low", "high")
    values, lows, highs = np.array([[getattr(look, name) for look in looks] for name in fields])
    reference = 0 if of_change else np.fmax.reduce([look.reference for look in looks])
    alarms = np.array([look.alarm for look in looks])
    ax.vlines(days, lows, highs, color=style.colour(0), linewidth=1)
    ax.plot(days, values, **style.line(0) | style.point(0))
    entries = [(ax.axhline(reference, **GUIDE), "Reference")] if np.isfinite(reference) else []
    if alarms.any():
        marks = style.point(1) | {"marker": "X", "markersize": 9, "linestyle": "none"}
        entries.append((ax.plot(days[alarms], values[alarms], **marks)[0], "Alarm"))
    style.legend(ax, entries, ncols=2, **style.ABOVE)
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=7))
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.set(xlabel="End of the window", ylabel=style.literal(quantity, 36))
    return ax


def spread(ax: Axes | None, columns: Mapping[str, Any], quantity: str) -> Axes:
    """A box for each column, with whiskers to its extremes."""
    ax = style.axes(ax)
    for place, values in enumerate(columns.values()):
        if len(defined := values[~np.isnan(values)]):
            lowest, low, median, high, highest = np.percentile(defined, [0, 25, 50, 75, 100])
            ax.hlines(place, lowest, highest, color=style.colour(0), linewidth=1)
            ax.barh(place, high - low, 0.5, low, color=style.colour(0), alpha=0.35)
            ax.vlines(median, place - 0.25, place + 0.25, color=style.colour(0), linewidth=2)
    ax.use_sticky_edges = False
    ax.set_yticks(range(len(columns)), list(columns))
    ax.set(ylim=(len(columns) - 0.5, -0.5), xlabel=style.literal(quantity, 36))
    return ax
