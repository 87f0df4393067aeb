"""Measure one case: each label's overlap and surface distances."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.inputs.cases import Case
from fastmedeval.inputs.masks import as_label_maps, as_volume, check_same_grid
from fastmedeval.kernels.masks import count_overlap
from fastmedeval.tasks.imaging.elements import element_areas
from fastmedeval.tasks.imaging.surfaces import EXACT, Directed, distances

DISTANCES = ("hd", "hd95", "hd95_pooled", "assd")
_INCLUSIVE = 1 + 1e-6  # three steps of 0.8 are within 2.4, however the header rounds them
Tolerance = float | Mapping[int, float]


class Measured(NamedTuple):
    """One model's prediction of one case. Labels that neither mask has are absent."""

    by_label: dict[int, dict[str, float]]
    has_spacing: bool


def _percentile_95(squared: Floats) -> float:
    """As `numpy.percentile` of the distances, without a root of each."""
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
    """What to measure. It is sent to an executor's workers with each case."""

    labels: frozenset[int] | None
    distances: tuple[str, ...]
    tolerances: dict[str, tuple[bool, Tolerance]]  # by column: of corners or voxels, and how far
    penalty: float | None
    n_jobs: int | None

    def __call__(self, case: Case) -> dict[str | None, Measured]:
        """Each model's measures."""
        truth, measured = as_volume(case.truth, case.describe("truths"), case.spacing), {}
        for model, source in case.predictions.items():
            predicted = as_volume(source, case.describe("predictions", model), case.spacing)
            check_same_grid(truth, predicted)
            maps, reverse = as_label_maps(truth, predicted)
            given = truth.spacing or predicted.spacing
            spacing = (given or (1.0,) * maps[0].ndim)[:: -1 if reverse else 1]
            measured[model] = Measured(self._measure(maps, spacing), given is not None)
        return measured

    def _measure(
        self, maps: list[Array], spacing: tuple[float, ...]
    ) -> dict[int, dict[str, float]]:
        counts = np.zeros((np.iinfo(maps[0].dtype).max + 1, 3), np.uint64)
        count_overlap(maps[0].reshape(-1), maps[1].reshape(-1), counts)
        diagonal = math.hypot(*np.multiply(maps[0].shape, spacing))
        worst = dict.fromkeys(self.distances, diagonal if self.penalty is None else self.penalty)
        worst |= dict.fromkeys(self.tolerances, 0.0) | {"voxel": math.prod(spacing)}
        found = {
            label: dict(zip(("true", "predicted", "both"), counts[label].tolist(), strict=True))
            | worst
            for label in np.flatnonzero(counts[:, 0] | counts[:, 1]).tolist()
            if label and (self.labels is None or label in self.labels)
        }
        paired = {label: own for label, own in found.items() if own["true"] and own["predicted"]}
        for of_corners in (False, True) if paired else ():
            self._add_surfaces(maps, spacing, of_corners, paired)
        return found

    def _add_surfaces(
        self,
        maps: list[Array],
        spacing: tuple[float, ...],
        of_corners: bool,
        found: dict[int, dict[str, float]],
    ) -> None:
        names = () if of_corners else self.distances
        wanted = {name: own for name, (kind, own) in self.tolerances.items() if kind == of_corners}
        if not (names or wanted):
            return
        limits = {label: {n: _of_label(own, label) for n, own in wanted.items()} for label in found}
        spans = {
            label: EXACT
            if names
            else (min(own.values()), max(own.values()) * 1.01 + min(spacing) / 2)
            for label, own in limits.items()
        }
        areas = element_areas(spacing) if of_corners else None
        for label, sides in distances(maps, spacing, of_corners, spans, self.n_jobs).items():
            found[label] |= {
                name: _distance(name, sides[0].squared, sides[1].squared) for name in names
            }
            found[label] |= {
                name: _within(sides, own, areas) for name, own in limits[label].items()
            }


def _of_label(tolerance: Tolerance, label: int) -> float:
    if isinstance(tolerance, Mapping) and label not in tolerance:
        raise ValueError(f"tolerance has no value for the label {label}")
    return tolerance[label] if isinstance(tolerance, Mapping) else tolerance
