"""Figures with the time of follow-up across."""

from collections.abc import Sequence

from fastmedeval.report.plots import style
from fastmedeval.report.plots.curves import Series, draw_lines
from fastmedeval.report.plots.style import GUIDE, Axes
from fastmedeval.results.rows import STEPS_A_TICK, PlotData

_FIRST_ROW, _ROW_HEIGHT = 42, 11  # of the numbers at risk, in points below the axis


def auroc(ax: Axes, series: Sequence[Series]) -> None:
    """Draw each model's AUROC at each time."""
    ax.axhline(0.5, **GUIDE)
    entries = draw_lines(ax, series, "auroc_over_time", marker="o", markersize=3)
    style.legend(ax, entries, loc="best")
    ax.set(xlabel="Time", ylabel="AUROC", xlim=(0, None), ylim=(None, 1.01))


def incidence(ax: Axes, series: Sequence[Series]) -> None:
    """Draw one model's groups, and list their numbers at risk below."""
    (model,), entries = series, []
    groups = [line for name, line in model.lines.items() if name.startswith("incidence ")]
    ticks = model.lines["incidence"].x[::STEPS_A_TICK]

    def write(words: str, x: float, row: int, colour: str, side: str = "center") -> None:
        place = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
        offset = -20 * (side == "right"), -_FIRST_ROW - _ROW_HEIGHT * row
        ax.annotate(words, (x, 0), offset, color=colour, ha=side, fontsize="small", **place)

    write("At risk", 0, 0, "black", "right")
    for index, line in enumerate(groups):
        assert isinstance(line, PlotData) and line.counts is not None  # noqa: PT018
        name = line.name.removeprefix("incidence ")
        (drawn,) = ax.plot(line.x, line.y, drawstyle="steps-post", **style.line(index))
        entries.append((drawn, name))
        write(name, 0, index + 1, style.colour(index), "right")
        for time, count in zip(ticks, line.counts[::STEPS_A_TICK], strict=True):
            write(f"{count:,.0f}", time, index + 1, style.colour(index))
    style.legend(ax, entries[::-1], title="Predicted risk", ncols=2, **style.ABOVE)
    ax.set(
        xlabel="Time", ylabel="Cumulative incidence", xticks=ticks, xlim=(0, None), ylim=(0, None)
    )
