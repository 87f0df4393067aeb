"""COCO's average precision and recall, for each class and as their mean."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Parameter, Registry, Scorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.limits import Bounds
from fastmedeval.inference.support import LIGHT_PSEUDO_PATIENT, STAKE_OF_A_RANKING, Support
from fastmedeval.kernels.imaging.boxes import Ranked, keep_ranked, sweep_class, weigh_classes
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.imaging.matching import ALL_SIZES, Matcher

PRECISION, RECALL = range(2)
SIZES = ("small", "medium", "large")


class Definition(NamedTuple):
    """What `Metric.compute` holds."""

    kind: int
    threshold: float | None = None  # None for the mean over `iou_thresholds`
    size: str | None = None
    most: float = math.inf  # detections an image and class


class Reading(NamedTuple):
    """What a request's `arguments` hold."""

    kind: int
    thresholds: tuple[int, ...]  # places among the matcher's
    span: Bounds
    most: float
    label: int | None


@dataclass(frozen=True)
class Detected(Data):
    """One model's matches in some of the images."""

    matcher: Matcher
    places: Codes  # each image's row; -1 if it is not among them
    design: Design

    def subset(self, rows: Codes, design: Design) -> "Detected":
        """The boxes are matched already."""
        places = np.full(self.design.n_rows + 1, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return Detected(self.matcher, places[self.places], design)

    def count_events(self) -> int:
        """Count the images with an object."""
        images = self.matcher.objects.images[self.matcher.matches[ALL_SIZES].counted]
        return int(np.count_nonzero(np.bincount(self.places[images] + 1)[1:]))


class _Sweep:
    """The detections and objects that count for one range of sizes and one cap."""

    def __init__(self, data: Detected, span: Bounds, most: float, row_units: Codes) -> None:
        matcher, matches = data.matcher, data.matcher.matches[span]
        units = np.append(row_units, np.int32(-1))[data.places]
        weights = data.design.weigh(np.ones(data.design.n_rows))[data.places]
        self._n_thresholds = len(matcher.thresholds)
        starts, every = matcher.detections.class_starts.copy(), np.uint64(2**self._n_thresholds - 1)
        boxes = matcher.images, matches.words, matcher.ranks
        self._ranked = keep_ranked(*boxes, int(most), every, (units, weights), starts)
        self._starts = starts.tolist()
        objects = matcher.objects
        counted = matches.counted & (units[objects.images] >= 0)
        images = objects.images[counted]
        self._objects = objects.classes[counted], units[images], weights[images]

    def __call__(self, counts: Array) -> Floats:
        """`[class, kind, threshold, lane]`."""
        n_classes, n_lanes = len(self._starts) - 1, counts.shape[1]
        objects = weigh_classes(*self._objects, counts, n_classes)
        out = np.full((n_classes, 2, self._n_thresholds, n_lanes), math.nan)
        for label in np.flatnonzero(objects.any(axis=1)).tolist():
            own = slice(*self._starts[label : label + 2])
            ranked = Ranked._make(part[own] for part in self._ranked)
            sweep_class(ranked, counts, objects[label], out[label])
        return out


class BoxScorer(Scorer[Detected, Definition]):
    """As in COCO, a mean is over the classes that have objects, in a replicate too."""

    data: Detected

    @cached_property
    def _readings(self) -> list[Reading]:
        return [Reading(*request.arguments) for request in self.requests]  # type: ignore[arg-type]

    @classmethod
    def batch(cls, request: Any) -> object:
        """One sweep serves every class and threshold."""
        return request.arguments[2:4]

    def _scoring(self, row_units: Codes) -> Callable[[Array], Floats]:
        sweep = _Sweep(self.data, self._readings[0].span, self._readings[0].most, row_units)
        kinds = {(own.kind, own.thresholds) for own in self._readings}

        def rows(counts: Array) -> Iterator[Floats]:
            out = sweep(counts)
            by_class = {(kind, own): out[:, kind, own].mean(axis=1) for kind, own in kinds}
            for reading in self._readings:
                own = by_class[reading.kind, reading.thresholds]
                if reading.label is None:
                    yield np.nansum(own, axis=0) / np.isfinite(own).sum(axis=0)
                else:
                    yield own[reading.label]

        return lambda counts: np.array(list(rows(counts)))

    def values(self) -> Floats:
        """A single lane in which every image counts once."""
        row_units = frozen(np.zeros(self.data.design.n_rows, np.int32))
        return self._scoring(row_units)(np.ones((1, 1), np.uint8))[:, 0]

    def resampler(self, row_units: Codes) -> Resampler:
        """The matches stay as they are, because each lies within an image."""
        scoring = self._scoring(row_units)

        def score(draws: Draws) -> Floats:
            return scoring(draws.counts)

        return score

    @cached_property
    def _supports(self) -> dict[int | None, Support]:
        """The units with objects, in each class and in the mean."""
        objects, design = self.data.matcher.objects, self.data.design
        counted = self.data.matcher.matches[self._readings[0].span].counted
        counted = counted & (self.data.places[objects.images] >= 0)
        rows, classes = self.data.places[objects.images[counted]], objects.classes[counted]
        weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
        units = rows if design.cluster is None else design.cluster[rows]
        pairs, places = np.unique(
            classes.astype(np.int64) * design.n_units + units, return_inverse=True
        )
        labels, units = np.divmod(pairs, design.n_units)
        shares = np.nan_to_num(np.bincount(places, weights) / np.bincount(classes, weights)[labels])
        overall = np.bincount(units, shares)
        counts, squares = np.bincount(labels, shares > 0), np.bincount(labels, shares**2)
        sizes = dict(enumerate(zip(counts.tolist(), (1 / squares).tolist(), strict=True)))
        of_mean = int(np.count_nonzero(overall)), float(overall.sum() ** 2 / np.sum(overall**2))
        kind = Support(0, 0, weight=LIGHT_PSEUDO_PATIENT, stake=STAKE_OF_A_RANKING)
        pairs_by_label = ({None: of_mean} | sizes).items()
        return {k: replace(kind, count=count, size=size) for k, (count, size) in pairs_by_label}

    def support(self, index: int) -> Support:
        """The best precision beyond each recall is too high, most of all in a rare class."""
        reading, supports = self._readings[index], self._supports
        support = replace(supports[reading.label], is_biased=reading.kind == PRECISION)
        if reading.label is not None or not support.is_biased:
            return support
        counts = [own.count for label, own in supports.items() if label is not None and own.count]
        return replace(support, rarity=float(np.mean(np.reciprocal(counts))))


def _entry(
    name: str, title: str, definition: Definition, words: str, **details: Any
) -> Metric[Definition]:
    undefined = "there are no such objects"
    return Metric(
        name, title, BoxScorer, definition, words, "pycocotools", undefined=undefined, **details
    )


_IOU = (Parameter("iou", lambda t: math.isnan(t) or 0 < t <= 1, "above 0 and at most 1", math.nan),)
REGISTRY = Registry(
    _entry(
        "map",
        "mAP",
        Definition(PRECISION),
        "The best precision at each of 101 recalls or beyond, averaged over those, the IoU "
        "thresholds and the classes",
        parameters=_IOU,
    ),
    *(
        _entry(
            f"map_{t}", f"mAP at IoU {t / 100}", Definition(PRECISION, t / 100), "At that threshold"
        )
        for t in (50, 75)
    ),
    *(
        _entry(f"map_{s}", f"mAP of {s} objects", Definition(PRECISION, size=s), f"Of {s} objects")
        for s in SIZES
    ),
    *(
        _entry(
            f"mar_{n}",
            f"Recall with {n} detection{'s' * (n > 1)}",
            Definition(RECALL, most=n),
            f"`mar` with the best {n} in each image and class",
        )
        for n in (1, 10, 100)
    ),
    *(
        _entry(
            f"mar_{s}",
            f"Recall of {s} objects",
            Definition(RECALL, size=s),
            f"`mar` of {s} objects",
        )
        for s in SIZES
    ),
    _entry(
        "mar",
        "Average recall",
        Definition(RECALL),
        "The share of objects found, averaged over the IoU thresholds and the classes",
        parameters=_IOU,
    ),
)
COCO = [name for name in REGISTRY.metrics if name != "mar"]
