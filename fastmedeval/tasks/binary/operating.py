"""Metrics that are read off the curve: operating points and partial areas."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Metric, Parameter, Scorer
from fastmedeval.inference.bootstrap import Resampler
from fastmedeval.inference.limits import Bounds
from fastmedeval.inference.support import Support
from fastmedeval.kernels.resampling.curves import best_precisions, misordered_pairs
from fastmedeval.tasks.binary.curves import standardise
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.roc import SLACK, WHOLE_CURVES, Roc, at, replicate_curves

COST = Parameter("cost", lambda value: 0 < value < math.inf, "positive")


@dataclass(frozen=True)
class Reading:
    """A function of curves and columns of parameters to `[point, lane]`, and its bounds."""

    function: Callable[..., Floats]
    rests_on: Literal["positives", "fewer"] = "fewer"
    bounds: Callable[..., Bounds] | None = None  # where they depend on the parameters
    is_best_of_many: bool = False


class CurveScorer(Scorer[Predictions, Reading]):
    """Builds each replicate's curve once, and reads all requests off it."""

    @cached_property
    def _batches(self) -> list[tuple[Callable[..., Floats], list[int], Floats]]:
        """Requests of one metric go in one call, which makes a band as cheap as a point."""
        indices = defaultdict(list)
        for index, request in enumerate(self.requests):
            indices[request.metric.compute.function].append(index)
        return [
            (
                function,
                places,
                np.array([self.requests[i].arguments for i in places]).T[..., None].copy(),
            )
            for function, places in indices.items()
        ]

    def _read(self, roc: Roc) -> Floats:
        values = np.empty((len(self.requests), roc.tp.shape[1]))
        for function, indices, arguments in self._batches:
            values[indices] = function(roc, *arguments)
        return np.where(roc.is_defined, values, math.nan)

    def values(self) -> Floats:
        """Read the observed curve. Without both classes, all is NaN."""
        return self._read(Roc.of(self.data.tally))[:, 0]

    def cells(self) -> list[Array]:
        """The curve depends on the tally alone."""
        return [self.data.slots]

    def resampler(self, row_units: Codes) -> Resampler:
        """Every replicate chooses its own points."""
        curves = replicate_curves(self.data, row_units)
        return lambda draws: np.hstack([self._read(roc) for _, roc in curves(draws, WHOLE_CURVES)])

    def bounds(self, index: int) -> Bounds:
        """A raw partial area cannot exceed the width of its range."""
        request = self.requests[index]
        find_bounds = request.metric.compute.bounds
        return request.metric.bounds if find_bounds is None else find_bounds(*request.arguments)

    def support(self, index: int) -> Support:
        """Each of these behaves like a share of one class."""
        classes = list(zip(self.data.class_units, self.data.class_sizes, strict=True))
        reading = self.requests[index].metric.compute
        count, size = classes[0] if reading.rests_on == "positives" else min(classes)
        return Support(count, size, self.bounds(index), is_biased=reading.is_best_of_many)


def _sensitivity(roc: Roc, specificity: Floats) -> Floats:
    return at(roc.tp, roc.at_specificity(specificity)) / roc.positives


def _specificity(roc: Roc, sensitivity: Floats) -> Floats:
    return 1 - at(roc.fp, roc.at_sensitivity(sensitivity)) / roc.negatives


def _interpolated_sensitivity(roc: Roc, specificity: Floats) -> Floats:
    return roc.height((1 - specificity) * roc.negatives, SLACK * roc.negatives) / roc.positives


def _interpolated_specificity(roc: Roc, sensitivity: Floats) -> Floats:
    corner = roc.at_sensitivity(sensitivity)
    tp, fp, _, tn = roc.table(corner)
    found = tp - at(roc.tp, np.maximum(corner - 1, 0))
    back = np.maximum(tp - sensitivity * roc.positives, 0) / np.where(found, found, 1)
    return (tn + back * (fp - at(roc.fp_above, corner))) / roc.negatives


def _precision(roc: Roc, recall: Floats) -> Floats:
    return best_precisions(roc.tp, roc.fp, roc.at_sensitivity(recall))[0]


def _interpolated_ap(roc: Roc) -> Floats:
    _, sums = best_precisions(roc.tp, roc.fp, np.empty((0, 0), np.int64))
    return np.minimum(sums / roc.positives, 1.0)


def _youden(roc: Roc) -> Floats:
    tp, fp, _, _ = roc.table(roc.at_youden())
    return tp / roc.positives - fp / roc.negatives


def _least_cost(roc: Roc, costs: Floats) -> Floats:
    _, fp, fn, _ = roc.table(roc.at_least_cost(costs))
    return (costs * fn + fp) / (roc.positives + roc.negatives)


def _area(roc: Roc, share: Floats, mirrored: bool) -> Floats:
    """The area under the curve up to a false positive rate, or right of it up to a sensitivity."""
    width = roc.negatives if mirrored else share * roc.negatives
    height = share * roc.positives if mirrored else roc.height(width)
    area = width * height - misordered_pairs(roc.tp, roc.fp, roc.fp_above, height)
    return area / (roc.positives * roc.negatives)


def _partial(roc: Roc, low: Floats, high: Floats, *, mirrored: bool, raw: bool) -> Floats:
    starts, stops = 1 - high, 1 - low
    first, last = (low, high) if mirrored else (starts, stops)
    areas = np.clip(_area(roc, last, mirrored) - _area(roc, first, mirrored), 0, stops - starts)
    return areas if raw else standardise(areas, starts, stops)


def _partial_bounds(low: float, high: float, *, raw: bool) -> Bounds:
    return (0.0, high - low) if raw else (standardise(0.0, 1 - high, 1 - low), 1.0)


def _partial_metric(mirrored: bool, raw: bool) -> Metric[Reading]:
    axis = "sensitivity" if mirrored else "specificity"
    scale = "raw" if raw else "standardised so that chance is 0.5 and perfect is 1"
    return Metric(
        "partial_auroc" + "_sensitivity" * mirrored + "_raw" * raw,
        f"Partial AUROC over {axis}" + ", raw" * raw,
        CurveScorer,
        Reading(
            partial(_partial, mirrored=mirrored, raw=raw), bounds=partial(_partial_bounds, raw=raw)
        ),
        f"The area for {axis} from LOW to HIGH, {scale}",
        "McClish 1989; pROC",
        parameters=(Parameter("low"), Parameter("high")),
    )


def _point(
    name: str, title: str, reading: Reading, definition: str, *parameters: Parameter, **details: Any
) -> Metric[Reading]:
    return Metric(
        name,
        title,
        CurveScorer,
        reading,
        definition,
        parameters=parameters,
        chooses_threshold=True,
        is_share=not reading.is_best_of_many,
        **details,
    )


def _cost_bounds(cost: float) -> Bounds:
    return 0.0, cost / (1 + cost)  # the most that the better of "all" and "none" can cost


METRICS = (
    Metric(
        "average_precision_interpolated",
        "Interpolated average precision",
        CurveScorer,
        Reading(_interpolated_ap, "positives", is_best_of_many=True),
        "As average precision, with the best precision at that recall or a higher one",
        source="COCO, at every recall instead of 101",
    ),
    *(_partial_metric(mirrored, raw) for mirrored in (False, True) for raw in (False, True)),
    _point(
        "sensitivity_at_specificity",
        "Sensitivity at a specificity",
        Reading(_sensitivity, "positives"),
        "The best sensitivity of any threshold with at least this specificity",
        Parameter("specificity"),
        source="A search of all thresholds",
    ),
    _point(
        "specificity_at_sensitivity",
        "Specificity at a sensitivity",
        Reading(_specificity),
        "The best specificity of any threshold with at least this sensitivity",
        Parameter("sensitivity"),
        source="A search of all thresholds",
    ),
    _point(
        "interpolated_sensitivity",
        "Interpolated sensitivity",
        Reading(_interpolated_sensitivity, "positives"),
        "The ROC curve's height at this specificity, linear across ties",
        Parameter("specificity"),
        source="pROC",
    ),
    _point(
        "interpolated_specificity",
        "Interpolated specificity",
        Reading(_interpolated_specificity),
        "The same at a sensitivity",
        Parameter("sensitivity"),
        source="pROC",
    ),
    _point(
        "precision_at_recall",
        "Precision at a recall",
        Reading(_precision, "positives"),
        "The best precision of any threshold with at least this recall",
        Parameter("recall"),
        source="A search of all thresholds",
    ),
    _point(
        "youden",
        "Youden's index",
        Reading(_youden, is_best_of_many=True),
        "The highest sensitivity + specificity - 1 of any threshold",
        source="pROC",
    ),
    _point(
        "least_cost",
        "Least cost",
        Reading(_least_cost, bounds=_cost_bounds, is_best_of_many=True),
        "The lowest (COST x FN + FP) / N of any threshold",
        COST,
        better="lower",
        bounds=(0, math.inf),
        source="A search of all thresholds",
    ),
)
