"""One model's boxes against the truth, matched once for each range of sizes."""

import math
from dataclasses import dataclass

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.inference.limits import Bounds
from fastmedeval.inputs.objects import Objects
from fastmedeval.inputs.ordering import inverse, stable_order
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.imaging.boxes import RECALL_STEPS, Shapes, match

ALL_SIZES: Bounds = 0.0, math.inf  # both ends of a range of sizes belong to it
THREADED_BOXES = 20_000


def _stably_by(codes: Codes, n_codes: int, order: Codes) -> tuple[Codes, Codes, Array]:
    """The new order, its places in the old one, and where each code starts."""
    places, starts = group_rows(frozen(codes.take(order)), n_codes)
    return order.take(places), places, starts


@dataclass(frozen=True)
class Placed:
    """Boxes by image and class."""

    images: Codes
    classes: Codes
    shapes: Shapes
    by_class: Codes  # an order of the boxes; for detections, best first within a class
    class_starts: Array
    class_places: Codes  # along the shapes' order, the places in that one
    image_starts: Array

    @classmethod
    def of(
        cls,
        table: Objects,
        images: Codes,
        classes: Codes,
        counts: tuple[int, int],
        order: Codes | None,
    ) -> "Placed":
        """`counts` are of images and classes. `order` ranks detections; objects have none."""
        boxes, volumes = table.boxes()
        sizes = table.numbers("area") if order is None and "area" in table else volumes
        order = np.arange(len(images), dtype=np.int32) if order is None else order
        by_class, _, class_starts = _stably_by(classes, counts[1], order)
        by_image, places, image_starts = _stably_by(images, counts[0], by_class)
        groups = (images.astype(np.int64) * counts[1] + classes).take(by_image)
        shapes = Shapes(boxes, volumes, sizes, by_image, groups)
        return cls(images, classes, shapes, by_class, class_starts, places, image_starts)


def best_first(scores: Floats, image_ranks: Codes, n_images: int) -> Codes:
    """As in COCO, equal scores go by the images' ids and then by their order in the table."""
    by_image = group_rows(frozen(image_ranks), n_images)[0]
    return by_image.take(stable_order(-scores.take(by_image)))


@dataclass(frozen=True)
class Matches:
    """Detections in the order `by_class`; see `kernels.boxes.match`."""

    words: Array
    counted: Bools  # the objects that should be found

    @property
    def found(self) -> Bools:
        """The hits at the lowest threshold."""
        return np.asarray(self.words[:, 0] & 1 > 0)

    @property
    def called(self) -> Bools:
        """The detections that count there."""
        return np.asarray(self.words[:, 1] & 1 == 0)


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
        self.images, shapes = detections.images.take(detections.by_class), detections.shapes
        levels = np.minimum(thresholds, 1 - 1e-10)  # an IoU of 1 may round below it
        n_boxes, word = len(self.images), np.uint16 if len(levels) <= 16 else np.uint64
        words, ranks = np.empty((n_boxes, len(spans), 2), word), np.empty(n_boxes, np.int32)

        def match_images(boxes: slice) -> None:
            own = shapes._replace(order=shapes.order[boxes], groups=shapes.groups[boxes])
            sizes = np.array(spans)
            match(objects.shapes, crowd, own, levels, sizes, most, words[boxes], ranks[boxes])

        starts = detections.image_starts
        n_pieces = min(n_boxes // THREADED_BOXES + 1, 2 * parallel.thread_count(n_jobs))
        cuts = starts[starts.searchsorted(np.arange(n_pieces + 1) * n_boxes // n_pieces)].tolist()
        parallel.run(match_images, list(map(slice, cuts, cuts[1:])), n_jobs)
        by_class = inverse(detections.class_places)
        words, self.ranks = words.take(by_class, axis=0), ranks.take(by_class)
        sizes = objects.shapes.sizes
        self.matches = {
            (low, high): Matches(words[:, i], ~crowd & (sizes >= low) & (sizes <= high))
            for i, (low, high) in enumerate(spans)
        }


def mean_curve(matcher: Matcher, weights: Array | None) -> tuple[Array, Array] | None:
    """The classes' mean of the best precision at each recall, at the lowest IoU threshold."""
    matches, objects = matcher.matches[ALL_SIZES], matcher.objects
    called = matches.called * (1 if weights is None else weights[matcher.images])
    found = np.flatnonzero(matches.found)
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
