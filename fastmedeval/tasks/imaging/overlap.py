"""Measure one case: each label's overlap and surface distances."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Bools, Floats, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.cases import Case
from fastmedeval.inputs.masks import as_channels, check_space, on_grid_of
from fastmedeval.inputs.regions import Labels
from fastmedeval.kernels.imaging.masks import count_overlap
from fastmedeval.tasks.imaging.elements import element_areas
from fastmedeval.tasks.imaging.grids import Grid
from fastmedeval.tasks.imaging.layers import Layers
from fastmedeval.tasks.imaging.surfaces import EXACT, Directed, Outline, distances

DISTANCES = ("hd", "hd95", "hd95_pooled", "assd")
_INCLUSIVE = 1 + 1e-6  # three steps of 0.8 are within 2.4, however the header rounds them
Tolerance = float | Mapping[int, float]
ByLabel = dict[int, dict[str, float]]
_IF_NOT_SPACE = (
    "Name an axis of classes with channel_axis=, pass a stack as one mask a case, "
    "or give a thin volume its three lengths with spacing="
)


@dataclass(frozen=True)
class OfMasks:
    """A user's function of two masks, which gets their spacing too if it asks for that."""

    name: str
    function: Callable[..., float]
    takes_spacing: bool

    def __call__(self, true: Bools, predicted: Bools, spacing: tuple[float, ...]) -> float:
        """Give its value, or NaN where it has none."""
        value = float(
            self.function(true, predicted, **{"spacing": spacing} if self.takes_spacing else {})
        )
        if math.isinf(value):
            raise ValueError(
                f"{self.name} gave {value}; give a penalty, or NaN to leave the case out"
            )
        return value


class Measured(NamedTuple):
    """One model's prediction of one case. Labels that neither mask has are absent."""

    by_label: ByLabel
    has_spacing: bool
    n_axes: int


def _percentile(squared: Floats, percent: float) -> float:
    """Give `numpy.percentile` of the distances, without taking a root of each."""
    place = percent / 100 * (len(squared) - 1)
    ascending = np.partition(squared, int(place))
    low = math.sqrt(ascending[int(place)])
    return low + (math.sqrt(ascending[math.ceil(place) :].min()) - low) * (place % 1)


def distance(name: str, forth: Floats, back: Floats) -> float:
    """Summarise both directions' squared distances, as one of `DISTANCES` or as `hd:PERCENTILE`."""
    if name == "hd":
        return math.sqrt(max(forth.max(), back.max()))
    if name == "hd95" or ":" in name:
        percent = float(name.partition(":")[2] or 95)
        return max(_percentile(forth, percent), _percentile(back, percent))
    pooled = np.concatenate([forth, back])
    return _percentile(pooled, 95) if name == "hd95_pooled" else float(np.sqrt(pooled).mean())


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

    labels: Labels
    distances: tuple[str, ...]
    tolerances: Mapping[str, tuple[bool, Tolerance]]  # by column: of corners or voxels, and how far
    functions: Mapping[str, OfMasks]
    penalty: float | None
    n_jobs: int | None
    channel_axis: int | None

    def __call__(self, case: Case) -> dict[str | None, Measured]:
        """Measure each model's mask against the truth, which is prepared once."""
        truth = as_channels(case.truth, case.describe("truths"), case.spacing, self.channel_axis)
        layers, measured = Layers(truth, self.labels, keeps=len(case.predictions) > 1), {}
        for model, source in case.predictions.items():
            name = case.describe("predictions", model)
            predicted = on_grid_of(truth, source, name, case.spacing, self.channel_axis)
            placed = truth[0] if truth[0].spacing else predicted[0]
            if placed.spacing is None and self.channel_axis is None:
                for volume in (truth[0], predicted[0]):
                    check_space(volume, _IF_NOT_SPACE, may_be_thin=False)
            by_label: ByLabel = {}
            for maps, numbers, reverse in layers.against(predicted):
                by_label |= self._measure(maps, numbers, Grid.of(placed, reverse), reverse)
            measured[model] = Measured(by_label, placed.spacing is not None, placed.values.ndim)
        return measured

    def _measure(
        self, maps: list[Outline], numbers: Mapping[int, int] | None, grid: Grid, reverse: bool
    ) -> ByLabel:
        """`numbers` are the structures that the maps' values stand for; None if for themselves."""
        kind = np.result_type(*(side.labels for side in maps))
        counts = np.zeros((np.iinfo(kind).max + 1, 3), np.uint64)
        true, predicted = (frozen(side.labels.astype(kind, copy=False).ravel()) for side in maps)
        count_overlap(true, predicted, counts)
        penalty = grid.diagonal(maps[0].labels.shape) if self.penalty is None else self.penalty
        worst = dict.fromkeys(["penalty", *self.distances], penalty)
        worst |= dict.fromkeys(self.tolerances, 0.0) | {"voxel": grid.voxel}
        present = [label for label in np.flatnonzero(counts[:, 0] | counts[:, 1]).tolist() if label]
        numbers = dict(zip(present, present, strict=True)) if numbers is None else numbers
        found = {
            label: dict(zip(("true", "predicted", "both"), counts[label].tolist(), strict=True))
            | worst
            for label in present
            if label in numbers
        }
        paired = {label: row for label, row in found.items() if row["true"] and row["predicted"]}
        for of_corners in (False, True) if paired else ():
            self._add_surfaces(maps, numbers, grid, of_corners, paired)
        order = slice(None, None, -1 if reverse else 1)
        for (name, function), (label, row) in itertools.product(
            self.functions.items(), found.items()
        ):
            masks = (label == side.labels.T if reverse else side.labels == label for side in maps)
            row[name] = function(*masks, grid.spacing[order])
        return {numbers[label]: row for label, row in found.items()}

    def _add_surfaces(
        self,
        maps: list[Outline],
        numbers: Mapping[int, int],
        grid: Grid,
        of_corners: bool,
        found: ByLabel,
    ) -> None:
        names = () if of_corners else self.distances
        wanted = {
            name: lengths for name, (kind, lengths) in self.tolerances.items() if kind == of_corners
        }
        if not (names or wanted):
            return
        limits = {
            label: {
                n: _of_label(lengths, numbers[label], self.labels) for n, lengths in wanted.items()
            }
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
                name: distance(name, sides[0].squared, sides[1].squared) for name in names
            }
            found[label] |= {
                name: _within(sides, length, areas) for name, length in limits[label].items()
            }


def _of_label(tolerance: Tolerance, label: int, labels: Labels) -> float:
    if isinstance(tolerance, Mapping) and label not in tolerance:
        raise InputError(
            "tolerance",
            f"tolerance has no value for the label {(labels.names or {}).get(label, label)}",
        )
    return tolerance[label] if isinstance(tolerance, Mapping) else tolerance
