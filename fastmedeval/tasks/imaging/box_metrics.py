"""COCO's average precision and recall, for each class and as their mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Parameter, Registry, Request, Scorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.limits import Bounds
from fastmedeval.inference.support import LIGHT_PSEUDO_PATIENT, STAKE_OF_A_RANKING, Support
from fastmedeval.kernels.imaging import box_curves
from fastmedeval.kernels.imaging.box_curves import (
    BlockCounts,
    BoxSeries,
    Totals,
    Turns,
)
from fastmedeval.kernels.imaging.box_precision import RECALL_STEPS, Traced
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.tasks.imaging.matching import ALL_SIZES, BoxMatcher

PRECISION, RECALL = range(2)
SIZES = ("small", "medium", "large")
MANY_OBJECTS = 200  # from here on, a class's replicates vary far more than single precision errs


class Definition(NamedTuple):
    """Which boxes a metric counts, and what it reads off their curve."""

    kind: int
    threshold: float | None = None  # None for the mean over `iou_thresholds`
    size: str | None = None
    most: float = math.inf  # detections an image and class


class BoxChoice(NamedTuple):
    """What a request's `arguments` hold: the matches that it reads."""

    kind: int
    thresholds: tuple[int, ...]  # places among the matcher's
    span: Bounds
    most: float
    label: int | None = None  # None for the mean over the classes


@dataclass(frozen=True)
class Detected(Data):
    """One model's matches in some of the images."""

    matcher: BoxMatcher
    places: Codes  # each image's row; -1 if it is not among them
    design: Design
    _traces: dict[tuple[Bounds, int], tuple[Floats, Traced]] = field(default_factory=dict)

    def subset(self, rows: Codes, design: Design) -> Detected:
        """The boxes are matched already."""
        places = np.full(self.design.n_rows + 1, -1, np.int32)
        places[rows] = np.arange(len(rows))
        return Detected(self.matcher, places[self.places], design)

    @cached_property
    def _weights(self) -> Floats:
        return np.append(self.design.weigh(np.ones(self.design.n_rows)), 0.0)[self.places]

    def trace(self, span: Bounds, most: int) -> tuple[Floats, Traced]:
        """The matcher's `trace` of these images, which a metric and the figure may share."""
        if (span, most) not in self._traces:
            self._traces[span, most] = self.matcher.trace(span, most, self._weights)
        return self._traces[span, most]

    def mean_curve(self) -> tuple[Floats, Floats] | None:
        """The classes' mean of the best precision at each recall, at the lowest IoU threshold."""
        to_find, traced = self.trace(ALL_SIZES, self.matcher.most)
        if not to_find.any():
            return None
        return np.arange(RECALL_STEPS + 1) / RECALL_STEPS, traced.curves[to_find > 0].mean(axis=0)

    def count_events(self) -> int:
        """Count the images with an object."""
        images = self.matcher.objects.images[self.matcher.matches[ALL_SIZES].counted]
        return int(np.count_nonzero(np.bincount(self.places[images] + 1)[1:]))


_Shares = dict[int, Floats]  # the recall, and any precision, as `[class, threshold, lane]`


def _as_shares(to_find: Floats, tp: Floats, areas: Floats | None) -> _Shares:
    """They are NaN for a class without objects."""
    shares = {RECALL: tp / to_find}
    if areas is not None:
        shares[PRECISION] = areas / (RECALL_STEPS + 1)
    return {kind: np.where(to_find, np.minimum(s, 1), np.nan) for kind, s in shares.items()}


class _Curves:
    """The boxes that count for one range of sizes and one cap, each by its image's row."""

    def __init__(self, data: Detected, span: Bounds, most: float) -> None:
        matcher, matches = data.matcher, data.matcher.matches[span]
        self._weights, self._n_thresholds = data.design.weights, len(matcher.thresholds)
        rows, starts = data.places[matcher.objects.images], matcher.objects.class_starts
        counted = np.flatnonzero(matches.counted & (rows >= 0))
        self.objects = self._series(rows[counted], counted.searchsorted(starts))
        self.classes = matcher.objects.classes[counted]

        every = np.uint64(2**self._n_thresholds - 1)
        rows, (hits, ignored), starts = box_curves.keep_counted(
            matcher.ranked(span), frozen(data.places), int(most), every
        )
        places, following = np.flatnonzero((hits | ignored) > 0), np.roll(hits, -1)
        following[starts[starts > 0] - 1] = 0  # a class's last detection
        words = hits[places], ignored[places], hits[places] & ~following[places]
        self._turns = Turns(places, *words, places.searchsorted(starts))
        by_threshold = (self._by_threshold(rows[places], word) for word in words[:2])
        self._all_series = self.objects, self._series(rows, starts), *by_threshold

    def _series(self, rows: Codes, starts: Array) -> BoxSeries:
        return BoxSeries(rows, None if self._weights is None else self._weights[rows], starts)

    def _by_threshold(self, rows: Codes, words: Array) -> BoxSeries:
        """For each threshold and then each class, the turns that have its bit in their word."""
        starts = self._turns.starts
        return self._series(*box_curves.list_by_bit(rows, words, starts, self._n_thresholds))

    def _areas(self, called: BoxSeries, block: BlockCounts, totals: Totals) -> Floats:
        """Large classes take single precision, if that holds their totals without error."""
        fits = totals.called.max(axis=(1, 2)) < 2**24
        is_single = (np.diff(self.objects.starts) >= MANY_OBJECTS) & fits & (self._weights is None)
        areas = np.empty_like(totals.tp)
        for chosen, dtype in ((is_single, np.float32), (~is_single, np.float64)):
            if not chosen.any():
                continue
            labels, chosen_totals = (
                np.flatnonzero(chosen),
                Totals(*(t[chosen].astype(dtype) for t in totals)),
            )
            areas[labels] = box_curves.sweep_classes(
                labels, called, self._turns, block, chosen_totals
            )
        return areas

    def scoring(self, row_units: Codes, with_precision: bool) -> Callable[[Draws], _Shares]:
        """Give a function that scores a block of replicates."""
        objects, called, hits, ignored = (
            series._replace(units=row_units.take(series.units)) for series in self._all_series
        )

        def score(draws: Draws) -> _Shares:
            block = BlockCounts(draws.counts, draws.n_lanes, 255 // int(draws.counts.max()))

            def weigh(boxes: BoxSeries) -> Floats:
                totals = box_curves.weigh_series(boxes, block)
                return totals.reshape(-1, len(objects.starts) - 1, LANES).swapaxes(0, 1).copy()

            to_find, tp = weigh(objects), weigh(hits)
            if not with_precision:
                return _as_shares(to_find, tp, None)
            totals = Totals(to_find, weigh(called), tp, weigh(ignored))
            return _as_shares(to_find, tp, self._areas(called, block, totals))

        return score


class BoxScorer(Scorer[Detected, Definition]):
    """As in COCO, a mean is over the classes that have objects, in a replicate too."""

    @cached_property
    def _selections(self) -> list[BoxChoice]:
        return [BoxChoice._make(request.arguments) for request in self.requests]

    @cached_property
    def _curves(self) -> _Curves:
        return _Curves(self.data, self._selections[0].span, self._selections[0].most)

    @classmethod
    def batch(cls, request: Request) -> object:
        """One sweep serves every class and threshold."""
        return request.arguments[2:4]

    @cached_property
    def _means(self) -> dict[tuple[int, tuple[int, ...]], tuple[list[int], list[int]]]:
        """For each kind and set of thresholds, its requests and their classes; -1 for the mean."""
        means: dict[tuple[int, tuple[int, ...]], tuple[list[int], list[int]]] = {}
        for index, selection in enumerate(self._selections):
            indices, labels = means.setdefault(selection[:2], ([], []))
            indices.append(index)
            labels.append(-1 if selection.label is None else selection.label)
        return means

    def _by_request(self, shares: _Shares) -> Floats:
        rows = np.empty((len(self.requests), shares[RECALL].shape[2]))
        for (kind, levels), (indices, labels) in self._means.items():
            by_class = shares[kind].take(levels, axis=1).sum(axis=1) / len(levels)
            is_defined = by_class == by_class
            mean = by_class.sum(axis=0, where=is_defined) / is_defined.sum(axis=0)
            rows[indices] = np.concatenate([by_class, mean[None]]).take(labels, axis=0)
        return rows

    def values(self) -> Floats:
        """Count every image once."""
        span, most = self._selections[0][2:4]
        to_find, (tp, areas, _) = self.data.trace(span, int(most))
        shares = _as_shares(to_find[:, None, None], tp[..., None], areas[..., None])
        return self._by_request(shares)[:, 0]

    def resampler(self, row_units: Codes) -> Resampler:
        """The matches stay as they are, because each lies within an image."""
        assert row_units.min() >= 0  # without `cells`, no image stands for another
        scoring = self._curves.scoring(row_units, any(kind == PRECISION for kind, _ in self._means))
        return lambda draws: self._by_request(scoring(draws))

    @cached_property
    def _supports(self) -> dict[int | None, Support]:
        """The units with objects, in each class and in the mean."""
        rows, classes, design = self._curves.objects.units, self._curves.classes, self.data.design
        weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
        units = rows if design.cluster is None else design.cluster[rows]
        pairs, places = np.unique(classes * design.n_units + units, return_inverse=True)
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
        selection, supports = self._selections[index], self._supports
        support = replace(supports[selection.label], is_biased=selection.kind == PRECISION)
        if selection.label is not None or not support.is_biased:
            return support
        counts = [
            support.count
            for label, support in supports.items()
            if label is not None and support.count
        ]
        return replace(support, rarity=float(np.mean(np.reciprocal(counts))))


def _entry(
    name: str,
    title: str,
    definition: Definition,
    words: str,
    parameters: tuple[Parameter, ...] = (),
) -> Metric[Definition]:
    undefined = "there are no such objects"
    return Metric(
        name,
        title,
        BoxScorer,
        definition,
        words,
        "pycocotools",
        parameters=parameters,
        undefined=undefined,
    )


_IOU = (Parameter("iou", lambda t: math.isnan(t) or 0 < t <= 1, "above 0 and at most 1", math.nan),)
REGISTRY = Registry(
    "Detection",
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
