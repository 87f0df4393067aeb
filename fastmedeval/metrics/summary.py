"""Scikit-learn's table of each class's precision, recall and F1."""

import math
import warnings
from numbers import Integral
from typing import Any

from fastmedeval.arrays import Column
from fastmedeval.metrics.label_counts import LabelCounts, ZeroDivision

_HEADINGS = "precision", "recall", "f1-score", "support"
_BETAS = 0, math.inf, 1
_Line = tuple[str, list[float]]


def _as_text(labels: list[_Line], averages: list[_Line], digits: int, width: int) -> str:
    def line(name: str, cells: Any) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def lines(rows: list[_Line], only_f1: str | None) -> str:
        text = ""
        for name, (*scores, support) in rows:
            cells = [f"{score:.{digits}f}" for score in scores]
            text += line(name, [*(["", "", cells[2]] if name == only_f1 else cells), support])
        return text

    return "\n".join([line("", _HEADINGS), lines(labels, None), lines(averages, "accuracy")])


def classification_report(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Column | None = None,
    target_names: Column | None = None,
    sample_weight: Column | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Each class's precision, recall, F1 and true rows, followed by their averages.

    Returns
    -------
    str or dict
        A table or, with `output_dict`, its values by row and column, which are not rounded.

    Examples
    --------
    >>> classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]["recall"]
    0.5
    """
    if not (isinstance(digits, Integral) and digits >= 0):
        raise ValueError(f"digits must be an integer from 0 up, not {digits!r}")
    counts = LabelCounts.of(y_true, y_pred, labels, sample_weight)
    names = list(map(str, counts.names) if target_names is None else target_names)
    if len(names) != len(counts.names):
        problem = f"There are {len(counts.names)} labels, but {len(names)} target_names"
        if labels is None:
            raise ValueError(f"{problem}. Say which they name with labels=")
        warnings.warn(problem, stacklevel=2)
    support = counts.as_given(counts.sums[1], sample_weight)
    columns = [counts.score(beta, None, zero_division).tolist() for beta in _BETAS]
    rows = list(zip(names, map(list, zip(*columns, support.tolist(), strict=True)), strict=False))
    has_all = counts.classes is not None and set(counts.classes) <= set(counts.names)
    over = dict.fromkeys(["micro", "macro", "weighted"], counts)
    if counts.classes is None:
        over["samples"] = LabelCounts.of(y_true, y_pred, labels, sample_weight, by_row=True)
    averages = [
        (
            "accuracy" if kind == "micro" and has_all else f"{kind} avg",
            [*(sums.score(beta, kind, zero_division) for beta in _BETAS), support.sum().item()],
        )
        for kind, sums in over.items()
    ]
    if not output_dict:
        return _as_text(rows, averages, digits, max(digits, *map(len, [*names, "weighted avg"])))
    table: dict[str, Any] = {
        name: dict(zip(_HEADINGS, map(float, cells), strict=True))
        for name, cells in rows + averages
    }
    return table | ({"accuracy": table["accuracy"]["precision"]} if has_all else {})
