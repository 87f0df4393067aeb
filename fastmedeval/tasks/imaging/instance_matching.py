"""Measure one case object by object: those that are matched, missed or false."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.cases import Case
from fastmedeval.inputs.masks import Volume, as_channels, as_label_maps, check_space, on_grid_of
from fastmedeval.kernels.imaging.masks import MAX_LABEL
from fastmedeval.kernels.imaging.runs import START, STOP, VALUE, paint_runs
from fastmedeval.tasks.imaging.grids import Grid
from fastmedeval.tasks.imaging.objects import Instances, is_enough, one_to_one
from fastmedeval.tasks.imaging.overlap import distance
from fastmedeval.tasks.imaging.surfaces import EXACT, Outline, distances

Kind = Literal["labels", "components"]
MATCHED, MISSED, FALSE = range(3)
_ONE_CHANNEL = "Give each case one map of its instances, or a thin volume its spacing="


class MatchedObjects(NamedTuple):
    """One model's objects in one case: the true ones, and then the false ones."""

    kinds: Array
    volumes: Floats
    ious: Floats
    hd95: Floats  # the penalty, unless it is matched
    penalty: float
    has_spacing: bool


def _painted(sides: list[tuple[Array, Array]], shape: tuple[int, ...]) -> list[Array]:
    """Draw some runs with their objects' labels, within the box around them all."""
    starts = [np.array(np.unravel_index(runs[:, START], shape)) for runs, _ in sides]
    lengths = [runs[:, STOP] - runs[:, START] for runs, _ in sides]
    low, high = np.hstack(starts).min(axis=1), np.hstack(starts).max(axis=1) + 1
    high[-1] = max((first[-1] + n).max() for first, n in zip(starts, lengths, strict=True))
    maps = np.zeros((2, *(high - low)), np.uint8 if sides[0][1].max() < 256 else np.uint16)
    for (runs, labels), first, n, out in zip(sides, starts, lengths, maps, strict=True):
        places = np.ravel_multi_index(tuple(first - low[:, None]), out.shape)
        paint_runs(np.column_stack([places, places + n, runs[:, VALUE]]), labels, out.reshape(-1))
    return list(map(frozen, maps))


@dataclass(frozen=True)
class InstanceMatcher:
    """Measures one case. It is sent to an executor's workers with each."""

    kind: Kind | None
    min_iou: float
    with_distances: bool
    penalty: float | None
    n_jobs: int | None

    def _instances(self, labels: Array, volume: Volume) -> Instances:
        check_space(volume, _ONE_CHANNEL, may_be_thin=False)
        found = Instances.of(labels, self.kind == "components")
        if self.kind is None and len(found.sizes) == 1 < len(Instances.of(labels, True).sizes):
            raise InputError(
                volume.name,
                f"{volume.name} has one value in several separate regions. Say whether each is an "
                "instance, with instances='components', or each value, with instances='labels'",
            )
        return found

    def __call__(self, case: Case) -> dict[str | None, MatchedObjects]:
        """Match each model's objects with the true ones, which are found once."""
        (truth,) = as_channels(
            case.truth, case.describe("truths"), case.spacing, None, _ONE_CHANNEL
        )
        (labels,), reverse = as_label_maps(truth)
        true, outcomes = self._instances(labels, truth), {}
        for model, source in case.predictions.items():
            name = case.describe("predictions", model)
            (volume,) = on_grid_of([truth], source, name, case.spacing, None, _ONE_CHANNEL)
            placed = truth if truth.spacing else volume
            (marked,), _ = as_label_maps(volume, reverse=reverse)
            predicted = self._instances(marked, replace(volume, spacing=placed.spacing))
            grid = Grid.of(placed, reverse)
            outcomes[model] = MatchedObjects(
                *self._match(true, predicted, labels.shape, grid), placed.spacing is not None
            )
        return outcomes

    def _match(
        self, true: Instances, predicted: Instances, shape: tuple[int, ...], grid: Grid
    ) -> tuple[Array, Floats, Floats, Floats, float]:
        i, j, fits = true.overlaps(predicted)
        hits = np.flatnonzero(is_enough(fits, self.min_iou))
        pairs = hits[one_to_one(i[hits], j[hits], fits[hits])]
        sizes = np.append(true.sizes, np.delete(predicted.sizes, j[pairs]))
        kinds = np.where(np.arange(len(sizes)) < len(true.sizes), MISSED, FALSE)
        penalty = grid.diagonal(shape) if self.penalty is None else self.penalty
        ious, hd95 = np.zeros(len(sizes)), np.full(len(sizes), penalty)
        kinds[i[pairs]], ious[i[pairs]] = MATCHED, fits[pairs]
        for first in range(0, len(pairs) * self.with_distances, MAX_LABEL):
            some = pairs[first : first + MAX_LABEL]
            hd95[i[some]] = self._hd95([(true, i[some]), (predicted, j[some])], shape, grid)
        return kinds, sizes * grid.voxel, ious, hd95, penalty

    def _hd95(
        self, paired: list[tuple[Instances, Array]], shape: tuple[int, ...], grid: Grid
    ) -> list[float]:
        """Give each pair a label of its own, and measure them all as a segmentation's."""
        numbers, sides = range(1, len(paired[0][1]) + 1), []
        for instances, objects in paired:
            labels = np.zeros(len(instances.sizes), np.int64)
            labels[objects] = numbers
            sides.append((instances.runs[labels[instances.runs[:, VALUE]] > 0], labels))
        outlines = list(map(Outline, _painted(sides, shape)))
        found = distances(outlines, grid, False, dict.fromkeys(numbers, EXACT), self.n_jobs)
        return [distance("hd95", forth.squared, back.squared) for forth, back in found.values()]
