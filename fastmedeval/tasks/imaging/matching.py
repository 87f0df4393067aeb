"""One model's boxes against the truth, matched once for each range of sizes."""

import math
from dataclasses import dataclass

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.inference.limits import Bounds
from fastmedeval.inputs.objects import Objects
from fastmedeval.kernels.boxes import RECALL_STEPS, Shapes, match
from fastmedeval.kernels.rows import group_rows

ALL_SIZES: Bounds = 0.0, math.inf
_THREADED_BOXES = 20_000


def _stably_by(codes: Codes, n_codes: int, order: Array) -> tuple[Codes, Array]:
    places, starts = group_rows(frozen(codes[order]), n_codes)
    return order[places].astype(np.int32, copy=False), starts


@dataclass(frozen=True)
class Placed:
    """Boxes by image and class."""

    images: Codes
    classes: Codes
    boxes: Floats
    volumes: Floats
    sizes: Floats
    by_class: Codes  # an order of the boxes; for detections, best first within a class
    class_starts: Array
    by_image: Codes  # the same, grouped by image
    groups: Array

    @classmethod
    def of(
        cls,
        table: Objects,
        images: Codes,
        classes: Codes,
        counts: tuple[int, int],
        order: Array | None,
    ) -> "Placed":
        """`counts` are of images and classes. `order` ranks detections; objects have none."""
        boxes = table.boxes()
        n_axes = boxes.shape[1] // 2
        if "_volume" in table:
            volumes = table.numbers("_volume")
        else:
            volumes = frozen(
                np.asarray(math.prod(boxes[:, n_axes + a] - boxes[:, a] for a in range(n_axes)))
            )
        sizes = table.numbers("area") if order is None and "area" in table else volumes
        by_class, starts = _stably_by(
            classes, counts[1], np.arange(len(images)) if order is None else order
        )
        by_image = _stably_by(images, counts[0], by_class)[0]
        groups = (images.astype(np.int64) * counts[1] + classes)[by_image]
        return cls(images, classes, boxes, volumes, sizes, by_class, starts, by_image, groups)

    def outside(self, span: Bounds) -> Bools:
        """Both ends of a range of sizes belong to it."""
        return (self.sizes < span[0]) | (self.sizes > span[1])

    def shapes(self, span: Bounds) -> Shapes:
        """For the kernel."""
        return Shapes(self.boxes, self.volumes, self.outside(span), self.by_image, self.groups)


def best_first(scores: Floats, image_ranks: Codes, n_images: int) -> Array:
    """As in COCO, equal scores go by the images' ids and then by their order in the table."""
    by_image = group_rows(frozen(image_ranks), n_images)[0]
    descending = -scores[by_image]
    order = np.argsort(descending)  # several times as quick as a stable sort, even with the next
    ascending = descending[order]
    ranks = np.cumsum(ascending[1:] != ascending[:-1])
    order[1:] |= ranks << 32
    order.sort()
    return np.asarray(by_image[order & 2**32 - 1])


@dataclass(frozen=True)
class Matches:
    """Detections in the order `by_class`; see `kernels.boxes.match`."""

    hits: Array
    ignored: Array
    ranks: Array
    counted: Bools  # the objects that should be found


class Matcher:
    """Holds the matches at all the thresholds that any metric needs."""

    def __init__(
        self,
        objects: Placed,
        crowd: Bools,
        detections: Placed,
        thresholds: list[float],
        spans: list[Bounds],
        most: int,
        n_jobs: int | None,
    ) -> None:
        self.objects, self.detections, self.thresholds = objects, detections, thresholds
        self.n_jobs = n_jobs if len(detections.images) > _THREADED_BOXES else 1
        self.images = detections.images[detections.by_class]
        levels = np.minimum(thresholds, 1 - 1e-10)  # an IoU of 1 may round below it

        def match_sizes(span: Bounds) -> Matches:
            out, truth = np.empty((3, len(self.images)), np.uint64), objects.shapes(span)
            match(truth, crowd, detections.shapes(span), levels, most, out)
            hits, ignored, ranks = out.take(detections.by_class, axis=1)
            return Matches(hits, ignored, ranks, ~(crowd | truth.outside))

        self.matches = dict(zip(spans, parallel.run(match_sizes, spans, self.n_jobs), strict=True))


def mean_curve(matcher: Matcher, weights: Array | None) -> tuple[Array, Array] | None:
    """The classes' mean of the best precision at each recall, at the lowest IoU threshold."""
    matches, objects = matcher.matches[ALL_SIZES], matcher.objects
    called = (matches.ignored & 1 == 0) * (1 if weights is None else weights[matcher.images])
    found = np.flatnonzero(matches.hits & 1)
    called, tp = np.append(0, np.cumsum(called)), np.append(0, np.cumsum(called[found]))
    starts = matcher.detections.class_starts
    firsts = found.searchsorted(starts)
    sizes = matches.counted * (1 if weights is None else weights[objects.images])
    totals, recalls = np.bincount(objects.classes, sizes), np.linspace(0, 1, RECALL_STEPS + 1)
    curves = []
    for label in np.flatnonzero(totals).tolist():
        first, stop = firsts[label : label + 2]
        own = tp[first + 1 : stop + 1] - tp[first]
        precisions = np.append(own / (called[found[first:stop] + 1] - called[starts[label]]), 0)
        curves.append(
            np.fmax.accumulate(precisions[::-1])[::-1][(own / totals[label]).searchsorted(recalls)]
        )
    return (recalls, np.mean(curves, axis=0)) if curves else None
