"""What all figures share: their colours, their text and their size."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from fastmedeval.messages import optional, printable
from fastmedeval.report.layout import Figure

Axes = Any
# Okabe and Ito's colours. Dashes and markers tell the series apart in grey print too.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777"
_DASHES = "-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2))
_MARKERS = "osD^vPX*"
GUIDE = {"color": "#666666", "linestyle": ":", "linewidth": 1.1, "zorder": 1}
ABOVE = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}  # of a legend
_EXTRA = "'fastmedeval[plots]'"
_WIDTH, _HEIGHT = 4.0, 3.5  # inches
_LONGEST = 28
_ENTRIES_INSIDE = 5
_DPI = 300
# Text stays editable, and the same figure gives the same bytes.
_FOR_PAGES = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "fastmedeval",
    "font.size": 9.5,
}
_METADATA = {"svg": ("Date", "Creator", "Type"), "pdf": ("CreationDate",), "png": ()}
_SETTINGS_IN_USE = threading.Lock()  # Matplotlib's settings are global


def colour(index: int) -> str:
    """Pick the colour of a series."""
    return _COLOURS[index % len(_COLOURS)]


def line(index: int) -> dict[str, Any]:
    """Keywords for a series drawn as a line."""
    return {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.6}


def point(index: int) -> dict[str, Any]:
    """Keywords for a series drawn as points."""
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4.5}


def literal(text: object, longest: int = _LONGEST) -> str:
    """Short, and never taken for mathematics."""
    text = printable(text)
    if len(text) > longest:  # names that share a start often differ at the end
        text = f"{text[: longest - 11]}…{text[-10:]}"
    return text.replace("$", r"\$")


def _size(n_rows: int) -> tuple[float, float]:
    return _WIDTH, 1.1 + 0.2 * n_rows if n_rows else _HEIGHT


def axes(ax: Axes | None, n_rows: int = 0) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        pyplot = optional("matplotlib.pyplot", _EXTRA)
        ax = pyplot.subplots(figsize=_size(n_rows), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **placing: Any) -> None:
    """Entries without a name are left out."""
    if named := [(handle, name) for handle, name in entries if name]:
        style: dict[str, Any] = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85}
        style |= {"title_fontsize": "small", "alignment": "left", "handlelength": 1.8}
        if len(named) > _ENTRIES_INSIDE:
            placing |= ABOVE
            n_columns = 1 + (max(len(name) for _, name in named) <= _LONGEST)
            placing |= {
                "ncols": n_columns,
                "fontsize": "x-small",
                "columnspacing": 0.8,
                "labelspacing": 0.2,
            }
        box = ax.legend([handle for handle, _ in named], [" "] * len(named), **style | placing)
        for shown, (_, name) in zip(box.get_texts(), named, strict=True):
            shown.set_text(name)  # `legend` itself may skip names that start with an underscore


def series_names(keys: Sequence[tuple[Any, Any]]) -> Iterator[str]:
    """Name each model and label by the parts that tell it from the others."""
    varies = [len(set(part)) > 1 for part in zip(*keys, strict=True)]
    for key in keys:
        yield ", ".join(literal(part) for part, differs in zip(key, varies, strict=True) if differs)


def as_file(figure: Figure, format: str) -> bytes:
    """Draw a figure as "svg", "pdf" or "png", whatever the user's Matplotlib settings are."""
    style, drawing = (optional(f"matplotlib.{name}", _EXTRA) for name in ("style", "figure"))
    content = io.BytesIO()
    with _SETTINGS_IN_USE, style.context(["default", _FOR_PAGES]), warnings.catch_warnings():
        if format == "svg":  # the viewer supplies the font
            warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = drawing.Figure(figsize=_size(figure.n_rows), layout="constrained")
        figure.draw(ax=canvas.subplots())
        canvas.savefig(
            content,
            format=format,
            dpi=_DPI if format != "svg" else "figure",
            metadata=dict.fromkeys(_METADATA[format]),
        )
    return content.getvalue()
