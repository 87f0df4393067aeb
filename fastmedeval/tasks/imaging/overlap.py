"""Measure one case: each label's overlap and surface distances."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.inputs.cases import Case
from fastmedeval.inputs.channels import check_background
from fastmedeval.inputs.masks import (
    Volume,
    as_channels,
    as_label_maps,
    check_same_grid,
    check_space,
)
from fastmedeval.kernels.imaging.masks import count_overlap
from fastmedeval.tasks.imaging.elements import element_areas
from fastmedeval.tasks.imaging.grids import Grid
from fastmedeval.tasks.imaging.surfaces import EXACT, Directed, distances

DISTANCES = ("hd", "hd95", "hd95_pooled", "assd")
_INCLUSIVE = 1 + 1e-6  # three steps of 0.8 are within 2.4, however the header rounds them
Tolerance = float | Mapping[int, float]
ByLabel = dict[int, dict[str, float]]
_IF_NOT_SPACE = (
    "Name an axis of classes with channel_axis=, pass a stack as one mask a case, "
    "or give a thin volume its three lengths with spacing="
)


class Measured(NamedTuple):
    """One model's prediction of one case. Labels that neither mask has are absent."""

    by_label: ByLabel
    has_spacing: bool
    n_axes: int


def _percentile_95(squared: Floats) -> float:
    """Give `numpy.percentile` of the distances, without taking a root of each."""
    place = 0.95 * (len(squared) - 1)
    ascending = np.partition(squared, int(place))
    low = math.sqrt(ascending[int(place)])
    return low + (math.sqrt(ascending[math.ceil(place) :].min()) - low) * (place % 1)


def _distance(name: str, forth: Floats, back: Floats) -> float:
    if name == "hd":
        return math.sqrt(max(forth.max(), back.max()))
    if name == "hd95":
        return max(_percentile_95(forth), _percentile_95(back))
    pooled = np.concatenate([forth, back])
    return _percentile_95(pooled) if name == "hd95_pooled" else float(np.sqrt(pooled).mean())


def _within(sides: tuple[Directed, Directed], tolerance: float, areas: Floats | None) -> float:
    """The share of both surfaces that is near the other."""
    near = far = 0.0
    for side in sides:
        weights = np.ones(len(side.squared)) if areas is None else areas.take(side.patterns)
        beyond = weights[side.squared > (tolerance * _INCLUSIVE) ** 2].sum()
        near, far = near + weights.sum() - beyond, far + beyond
    return max(near / (near + far), 0.0)


@dataclass(frozen=True)
class Measurer:
    """Measures one case. It is sent to an executor's workers with each."""

    labels: frozenset[int] | None
    distances: tuple[str, ...]
    tolerances: Mapping[str, tuple[bool, Tolerance]]  # by column: of corners or voxels, and how far
    penalty: float | None
    n_jobs: int | None
    channel_axis: int | None

    def __call__(self, case: Case) -> dict[str | None, Measured]:
        """Measure each model's mask against the truth."""
        truth = as_channels(case.truth, case.describe("truths"), case.spacing, self.channel_axis)
        measured = {}
        for model, source in case.predictions.items():
            name = case.describe("predictions", model)
            predicted = as_channels(source, name, case.spacing, self.channel_axis)
            check_same_grid(truth[0], predicted[0])
            placed = truth[0] if truth[0].spacing else predicted[0]
            if len(truth) == len(predicted) == 1:
                by_label = self._measure_labels(truth[0], predicted[0], placed)
            else:
                by_label = self._measure_channels(truth, predicted, placed)
            measured[model] = Measured(by_label, placed.spacing is not None, placed.values.ndim)
        return measured

    def _measure_labels(self, truth: Volume, predicted: Volume, placed: Volume) -> ByLabel:
        if self.labels is not None and 0 in self.labels:
            raise ValueError(f"{truth.name} has one channel, in which 0 is the background")
        if placed.spacing is None and self.channel_axis is None:
            for volume in (truth, predicted):
                check_space(volume, _IF_NOT_SPACE, may_be_thin=False)
        maps, reverse = as_label_maps(truth, predicted)
        return self._measure(maps, Grid.of(placed, reverse))

    def _measure_channels(
        self, truth: list[Volume], predicted: list[Volume], placed: Volume
    ) -> ByLabel:
        """Channel k is the label k. Each is measured alone, so they may overlap."""
        if len(truth) != len(predicted):
            counts = f"{len(predicted)} channels, but {truth[0].name} has {len(truth)}"
            raise ValueError(f"{predicted[0].name} has {counts}; give both a channel a label")
        if self.labels is None:
            check_background(as_label_maps(*truth)[0], truth[0].name)
        elif max(self.labels) >= len(truth):
            raise ValueError(f"{truth[0].name} has only the channels 0 to {len(truth) - 1}")
        found: ByLabel = {}
        for label in sorted(self.labels or range(1, len(truth))):
            volumes = truth[label], predicted[label]
            maps, reverse = as_label_maps(*volumes)
            for volume, label_map in zip(volumes, maps, strict=True):
                if label_map.max() > 1:
                    problem = f"{volume.name} holds {label_map.max()}, but a channel holds 0 and 1"
                    raise ValueError(f"{problem}; check that channel_axis= names the classes")
            tolerances = {
                name: (kind, _of_label(lengths, label))
                for name, (kind, lengths) in self.tolerances.items()
            }
            alone = replace(self, labels=None, tolerances=tolerances)
            if measures := alone._measure(maps, Grid.of(placed, reverse)):
                found[label] = measures[1]
        return found

    def _measure(self, maps: list[Array], grid: Grid) -> ByLabel:
        counts = np.zeros((np.iinfo(maps[0].dtype).max + 1, 3), np.uint64)
        count_overlap(maps[0].reshape(-1), maps[1].reshape(-1), counts)
        diagonal = grid.diagonal(maps[0].shape)
        penalty = diagonal if self.penalty is None else self.penalty
        worst = dict.fromkeys(["penalty", *self.distances], penalty)
        worst |= dict.fromkeys(self.tolerances, 0.0) | {"voxel": grid.voxel}
        found = {
            label: dict(zip(("true", "predicted", "both"), counts[label].tolist(), strict=True))
            | worst
            for label in np.flatnonzero(counts[:, 0] | counts[:, 1]).tolist()
            if label and (self.labels is None or label in self.labels)
        }
        paired = {
            label: counts
            for label, counts in found.items()
            if counts["true"] and counts["predicted"]
        }
        for of_corners in (False, True) if paired else ():
            self._add_surfaces(maps, grid, of_corners, paired)
        return found

    def _add_surfaces(
        self, maps: list[Array], grid: Grid, of_corners: bool, found: ByLabel
    ) -> None:
        names = () if of_corners else self.distances
        wanted = {
            name: lengths for name, (kind, lengths) in self.tolerances.items() if kind == of_corners
        }
        if not (names or wanted):
            return
        limits = {
            label: {n: _of_label(lengths, label) for n, lengths in wanted.items()}
            for label in found
        }
        spans = {
            label: EXACT
            if names
            else (min(lengths.values()), max(lengths.values()) * 1.01 + min(grid.spacing) / 2)
            for label, lengths in limits.items()
        }
        areas = element_areas(grid.steps) if of_corners else None
        for label, sides in distances(maps, grid, of_corners, spans, self.n_jobs).items():
            found[label] |= {
                name: _distance(name, sides[0].squared, sides[1].squared) for name in names
            }
            found[label] |= {
                name: _within(sides, length, areas) for name, length in limits[label].items()
            }


def _of_label(tolerance: Tolerance, label: int) -> float:
    if isinstance(tolerance, Mapping) and label not in tolerance:
        raise ValueError(f"tolerance has no value for the label {label}")
    return tolerance[label] if isinstance(tolerance, Mapping) else tolerance
