"""One model's boxes against the truth, matched once for each range of sizes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.inference.limits import Bounds
from fastmedeval.inputs.objects import Objects
from fastmedeval.inputs.ordering import dense_ranks, stable_order
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.imaging.box_precision import RECALL_STEPS, Ranked, Traced, trace_classes
from fastmedeval.kernels.imaging.boxes import LEAF, Shapes, match

ALL_SIZES: Bounds = 0.0, math.inf  # both ends of a range of sizes belong to it


def _neighbours_together(boxes: Floats, images: Codes) -> Codes:
    """An order by slabs of space, and by the last axis within a slab, if any image needs it."""
    if (n_leaves := np.bincount(images).max(initial=0) // LEAF) < 4:
        return np.arange(len(boxes), dtype=np.int32)
    *across, along = np.add(*np.hsplit(boxes, 2)).T
    n_slabs = n_leaves ** (1 / (len(across) + 1))
    slabs = [ranks * n_slabs // n_ranks for ranks, n_ranks in map(dense_ranks, across)]
    return np.lexsort((along, *slabs)).astype(np.int32)


@dataclass(frozen=True)
class Placed:
    """Boxes by class, as curves need them, and by image, as matching does."""

    shapes: Shapes
    by_class: Codes  # an order of the boxes; for detections, best first within a class
    class_starts: Array
    images: Codes  # along that order
    class_places: Codes  # along the shapes' order, the places in that one
    image_starts: Array  # along the shapes' order

    @classmethod
    def of(
        cls,
        table: Objects,
        images: Codes,
        classes: Codes,
        n_classes: int,
        image_ranks: Codes,
        *,
        scored: bool,
    ) -> Placed:
        """As in COCO, equal scores go by the images' ids and then by their order in the table."""
        (boxes, volumes), n_images = table.boxes(), len(image_ranks)
        if scored:
            order, _ = group_rows(frozen(image_ranks.take(images)), n_images)
        else:
            order = _neighbours_together(boxes, images)
        places, starts = group_rows(frozen(classes.take(order)), n_classes)
        order = order.take(places)
        if scored:
            scores = table.numbers("score")
            for of_class in np.split(order, starts[1:-1]):
                of_class[:] = of_class.take(stable_order(-scores.take(of_class)))
        ordered_images = frozen(images.take(order))
        places, image_starts = group_rows(ordered_images, n_images)
        shapes = Shapes(boxes, volumes, images * np.int64(n_classes) + classes, order.take(places))
        return cls(shapes, order, starts, ordered_images, places, image_starts)

    @cached_property
    def classes(self) -> Array:
        """Each box's class, along `by_class`."""
        return np.arange(len(self.class_starts) - 1).repeat(np.diff(self.class_starts))


@dataclass(frozen=True)
class Matches:
    """The outcome for one range of sizes, in the orders `by_class`; see the kernel `match`."""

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


class BoxMatcher:
    """Holds the matches at all the thresholds that any metric needs."""

    def __init__(
        self,
        objects: Placed,
        sizes: Floats,
        crowd: Bools,
        detections: Placed,
        thresholds: list[float],
        spans: list[Bounds],
        most: int,
        n_jobs: int | None,
    ) -> None:
        self.objects, self.detections, self.thresholds = objects, detections, thresholds
        self.images, self.most = detections.images, most
        levels = np.minimum(thresholds, 1 - 1e-10)  # an IoU of 1 may round below it
        word = np.uint16 if len(levels) <= 16 else np.uint64
        words = np.empty((len(self.images), len(spans), 2), word)
        wanted = np.stack([~crowd & (sizes >= low) & (sizes <= high) for low, high in spans], 1)
        self.ranks, shapes = np.empty(len(self.images), np.int32), detections.shapes

        def match_images(part: slice) -> None:
            found, places = shapes._replace(order=shapes.order[part]), detections.class_places[part]
            boxes = objects.shapes, crowd, wanted, found, places
            match(*boxes, levels, np.array(spans), most, words, self.ranks)

        starts, n_parts = detections.image_starts, parallel.thread_count(n_jobs)
        cuts = starts[starts.searchsorted(np.arange(n_parts + 1) * starts[-1] // n_parts)].tolist()
        parallel.run(match_images, list(map(slice, cuts, cuts[1:], strict=False)), n_jobs)
        self.matches = {
            span: Matches(words[:, i], wanted[:, i].take(objects.by_class))
            for i, span in enumerate(spans)
        }

    def ranked(self, span: Bounds) -> Ranked:
        """Give the detections with their matches in one range of sizes."""
        words = self.matches[span].words
        return Ranked(self.images, self.ranks, words, self.detections.class_starts)

    def trace(self, span: Bounds, most: int, weights: Floats) -> tuple[Floats, Traced]:
        """Give each class's weight of objects and its curves, from each image's weight."""
        objects, n_classes = self.objects, len(self.objects.class_starts) - 1
        sizes = weights.take(objects.images) * self.matches[span].counted
        to_find = np.bincount(objects.classes, sizes, n_classes).astype(float, copy=False)
        widths = len(self.thresholds), len(self.thresholds), RECALL_STEPS + 1
        traced = Traced(*(np.zeros((n_classes, width)) for width in widths))
        trace_classes(self.ranked(span), most, weights, to_find, traced)
        return to_find, traced
