"""The metrics of segmentation. Each is a function of what was measured in every case."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.engine.metric import Metric, Parameter, Registry
from fastmedeval.engine.scorers.means import MeasurementScorer, TotalScorer
from fastmedeval.engine.scorers.order_statistics import MedianScorer
from fastmedeval.inference.limits import UNBOUNDED

Columns = dict[str, Floats]
OfColumns = Callable[[Columns, str], Floats]  # also takes the column that was measured for it
_TOLERANCE = Parameter(
    "tolerance", lambda t: math.isnan(t) or 0 <= t < 1e100, "0 or more", math.nan
)
_POSITIVE: dict[str, Any] = {"better": "lower", "bounds": (0, math.inf)}
_SIGNED: dict[str, Any] = {"better": "neither", "bounds": UNBOUNDED}


def _entry(
    name: str,
    title: str,
    formula: Callable[[Floats, Floats, Floats], Array] | None,
    definition: str,
    source: str,
    **details: Any,
) -> Metric[OfColumns]:
    """A formula takes the true, predicted and shared volumes; without one, it was measured."""

    def compute(columns: Columns, column: str) -> Array:
        if formula is None:
            return columns[column]
        return formula(*(columns[name] * scale(columns) for name in ("true", "predicted", "both")))

    def scale(columns: Columns) -> Floats | int:
        return columns["voxel"] if name.endswith("volume_error") else 1

    scorer = TotalScorer if details.get("is_count") else MeasurementScorer
    undefined = "no case has the structure"
    return Metric(name, title, scorer, compute, definition, source, undefined=undefined, **details)


def _count(
    name: str, title: str, formula: Callable[[Floats, Floats, Floats], Array], definition: str
) -> Metric[OfColumns]:
    return _entry(name, title, formula, definition, "A count", is_count=True, **_POSITIVE)


_MEDPY = "MedPy"
_OF_CASES = (
    _entry(
        "dice",
        "Dice",
        lambda t, p, both: 2 * both / (t + p),
        "2 x shared / (true + predicted)",
        _MEDPY,
    ),
    _entry("iou", "IoU", lambda t, p, both: both / (t + p - both), "Shared / union", _MEDPY),
    _entry("sensitivity", "Sensitivity", lambda t, p, both: both / t, "Shared / true", _MEDPY),
    _entry(
        "precision",
        "Precision",
        lambda t, p, both: both / np.where(p, p, t),
        "Shared / predicted; 0 for a miss",
        _MEDPY,
    ),
    _entry(
        "volume_error",
        "Volume error",
        lambda t, p, _: p - t,
        "Predicted - true volume",
        "The spacing's units",
        **_SIGNED,
    ),
    _entry(
        "absolute_volume_error",
        "Absolute volume error",
        lambda t, p, _: abs(p - t),
        "The same without its sign",
        "The spacing's units",
        **_POSITIVE,
    ),
    _entry(
        "relative_volume_error",
        "Relative volume error",
        lambda t, p, _: np.where(t, p / t - 1, math.nan),
        "Predicted / true volume - 1",
        _MEDPY,
        **_SIGNED,
    ),
    _entry(
        "hd",
        "Hausdorff distance",
        None,
        "The longest distance from a boundary voxel to the other mask's nearest one; or this "
        "percentile of them, in the direction where it is larger",
        _MEDPY,
        parameters=(Parameter("percentile", lambda p: 0 <= p <= 100, "from 0 to 100", 100),),
        **_POSITIVE,
    ),
    _entry(
        "hd95",
        "HD95",
        None,
        "The 95th percentile of those distances, in the direction where it is larger",
        "A search of all pairs",
        **_POSITIVE,
    ),
    _entry(
        "hd95_pooled",
        "HD95, pooled",
        None,
        "The 95th percentile of both directions together",
        _MEDPY,
        **_POSITIVE,
    ),
    _entry(
        "assd",
        "Average surface distance",
        None,
        "The mean of both directions together",
        _MEDPY,
        **_POSITIVE,
    ),
    _entry(
        "nsd",
        "Surface Dice",
        None,
        "The share of both surfaces' area that is within the tolerance of the other",
        "surface-distance",
        parameters=(_TOLERANCE,),
    ),
    _entry(
        "nsd_voxels",
        "Surface Dice of voxels",
        None,
        "The same share of the boundary voxels",
        "A search of all pairs",
        parameters=(_TOLERANCE,),
    ),
    _count(
        "n_missed",
        "Missed",
        lambda t, p, _: (t > 0) & (p == 0),
        "Cases with only the prediction empty",
    ),
    _count(
        "n_spurious",
        "Spurious",
        lambda t, p, _: (t == 0) & (p > 0),
        "Cases with only the truth empty",
    ),
    _count("n_both_empty", "Both empty", lambda t, p, _: t + p == 0, "Cases with both masks empty"),
)


def of_function(name: str) -> Metric[OfColumns]:
    """Describe a user's function of two masks."""
    return _entry(name, name, None, "", "", **_SIGNED)


def _median(metric: Metric[OfColumns]) -> Metric[OfColumns]:
    return replace(
        metric,
        name=f"median_{metric.name}",
        title=f"{metric.title}, median",
        scorer=MedianScorer,
        definition=f"The median of `{metric.name}` over the cases, in place of its mean",
    )


_WITH_MEDIANS = ("dice", "iou", "hd", "hd95", "assd")
REGISTRY = Registry(
    "Segmentation",
    *_OF_CASES,
    *(_median(metric) for metric in _OF_CASES if metric.name in _WITH_MEDIANS),
)
_ON_REQUEST = ("nsd_voxels", "absolute_volume_error", "relative_volume_error")
STANDARD = [metric.name for metric in _OF_CASES if metric.name not in _ON_REQUEST]
STANDARD += ["median_dice", "median_hd95"]
