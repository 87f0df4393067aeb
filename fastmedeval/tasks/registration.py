"""`fastmedeval.register_metric`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from fastmedeval.engine.metric import Better, Metric
from fastmedeval.engine.scorers.custom import custom_metric
from fastmedeval.engine.scorers.formulas import gradient
from fastmedeval.errors import check_choice
from fastmedeval.inference.formulas import Numbers
from fastmedeval.inference.limits import UNBOUNDED, Bounds
from fastmedeval.synonyms import resolve
from fastmedeval.tasks.binary import selection
from fastmedeval.tasks.binary.table import Formula
from fastmedeval.tasks.binary.thresholds import TableScorer
from fastmedeval.tasks.multiclass import evaluate as multiclass
from fastmedeval.tasks.regression import evaluate as regression
from fastmedeval.tasks.values import check_bounds

Of = Literal["table", "binary", "multiclass", "regression"]
_REGISTRIES = {
    "table": (selection.REGISTRY, multiclass.REGISTRY),
    "binary": (selection.REGISTRY,),
    "multiclass": (multiclass.REGISTRY,),
    "regression": (regression.REGISTRY,),
}
_EXAMPLE_TABLE = np.array([61.0, 23.0, 17.0, 149.0])
_registered: dict[str, Callable[..., Any]] = {}


class _UsersFormula:
    """A function of a table that a report can hold. A pickle has only its name and one value."""

    def __init__(self, name: str, function: Callable[..., Numbers]) -> None:
        self._name, self._example = name, float(function(*_EXAMPLE_TABLE))
        self._function: Callable[..., Numbers] | None = function

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_function": None}

    def __call__(self, *table: Numbers) -> Numbers:
        if self._function is None:
            function = _registered.get(self._name)
            if function is None or not math.isclose(function(*_EXAMPLE_TABLE), self._example):
                raise KeyError(f"this needs the metric {self._name!r}; register it again as it was")
            self._function = function
        return self._function(*table)


def _check_formula(name: str, function: Callable[..., Numbers]) -> None:
    """Refuse a function whose automatic interval would be wrong."""
    nudges = 1e-4 * np.eye(4)
    try:
        slopes = gradient(lambda table: np.asarray(function(*table)), _EXAMPLE_TABLE)
        above, below = (function(*_EXAMPLE_TABLE[:, None] + step) for step in (nudges, -nudges))
        is_smooth = np.allclose(slopes, (above - below) / 2e-4, rtol=1e-4, atol=1e-9)
    except TypeError, ValueError:
        is_smooth = False
    if not is_smooth:
        raise ValueError(
            f"{name} must be a smooth formula of the arrays tp, fp, fn, tn: arithmetic, np.sqrt or "
            "np.log, but no abs, if or math. Register any other function with of='binary'"
        )
    if not math.isclose(function(*_EXAMPLE_TABLE), function(*_EXAMPLE_TABLE / 250), abs_tol=1e-12):
        raise ValueError(f"{name} must be a rate, which stays the same if all four counts double")


def register_metric(
    name: str,
    function: Callable[..., Any],
    *,
    of: Of = "table",
    title: str | None = None,
    better: Better = "higher",
    bounds: Bounds = UNBOUNDED,
) -> None:
    """Give a metric of your own a name that `metrics=` accepts, in this process.

    Parameters
    ----------
    of
        "table": `function(tp, fp, fn, tn)` is a formula of a 2x2 table. It serves binary,
        multilabel and multiclass predictions, as fast as F1 and with the same intervals.
        Any other: `function(y_true, y_score)` is called on each replicate of that task's rows.
    better, bounds
        Whether "higher", "lower" or "neither" is better, and the lowest and highest value.
    name, title
        What `metrics=` and `report.get` call it, and what pages call it.
    function
        The formula or function that `of` describes.

    Examples
    --------
    >>> import fastmedeval as fme
    >>> register_metric("threat_score", lambda tp, fp, fn, tn: tp / (tp + fp + fn), bounds=(0, 1))
    >>> report = fme.evaluate([0, 0, 1, 1, 1], [1, 4, 2, 5, 6], metrics="threat_score", threshold=3)
    >>> report["threat_score"].value
    0.5
    """
    check_choice("of", of, get_args(Of))
    check_choice("better", better, get_args(Better))
    if not (isinstance(name, str) and name.isidentifier() and callable(function)):
        raise ValueError("pass a name of letters, digits and underscores, and then a function")
    span = check_bounds(bounds)
    for registry in _REGISTRIES[of]:
        built_in = [metric.name for metric in registry.metrics.values() if metric.definition]
        if (known := resolve(name, built_in)) in built_in:
            raise ValueError(f"{name!r} is the built-in metric {known!r}; choose another name")
    metric: Metric[Any] = custom_metric(name, function)
    if of == "table":
        _check_formula(name, function)
        formula = Formula(_UsersFormula(name, function))
        metric = Metric(name, name, TableScorer, formula, "", undefined="its formula has no value")
    _registered[name] = function
    for registry in _REGISTRIES[of]:
        registry.metrics[name] = replace(metric, title=title or name, better=better, bounds=span)
