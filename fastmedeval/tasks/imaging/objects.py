"""The objects of a mask, their overlaps with another's, and their pairing one to one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from fastmedeval.arrays import Array, Bools, Floats, frozen
from fastmedeval.kernels.imaging.runs import (
    START,
    STOP,
    VALUE,
    connect_runs,
    find_runs,
    intersect_runs,
    list_places,
)


@dataclass(frozen=True)
class Instances:
    """Runs whose values number the objects from 0."""

    runs: Array

    @classmethod
    def of(cls, labels: Array, are_components: bool) -> Instances:
        """Take each connected region of a contiguous label map, or else each of its values."""
        n_runs, runs = labels.size // 256 + 1024, np.empty((0, 3), np.int64)
        while n_runs > len(runs):
            runs = np.empty((n_runs, 3), np.int64)
            n_runs = find_runs(frozen(labels.reshape(-1)), labels.shape[-1], runs)
        runs = runs[:n_runs]
        if are_components:
            runs[:, VALUE] = connect_runs(runs, *labels.shape[-2:])
        else:
            runs[:, VALUE] = (np.cumsum(np.bincount(runs[:, VALUE]) > 0) - 1)[runs[:, VALUE]]
        return cls(runs)

    @cached_property
    def _lengths(self) -> Array:
        return np.asarray(self.runs[:, STOP] - self.runs[:, START])

    @cached_property
    def sizes(self) -> Floats:
        """Each object's voxels."""
        return np.bincount(self.runs[:, VALUE], self._lengths).astype(float)

    def values_in(self, image: Array) -> Array:
        """Give an image's values in the objects' voxels."""
        return image.reshape(-1)[list_places(self.runs)]

    def highest(self, values: Array) -> Floats:
        """Give each object the highest of `values_in`."""
        highest = np.full(len(self.sizes), -np.inf)
        if len(values):
            by_run = np.maximum.reduceat(values, np.cumsum(self._lengths) - self._lengths)
            np.maximum.at(highest, self.runs[:, VALUE], by_run.astype(float))
        return highest

    def overlaps(self, other: Instances) -> tuple[Array, Array, Floats]:
        """Give each pair that shares a voxel: the object here, the other's, and their IoU."""
        ours, theirs, lengths = intersect_runs(self.runs, other.runs).T
        pairs, places = np.unique(ours * len(other.sizes) + theirs, return_inverse=True)
        (i, j), shared = np.divmod(pairs, max(len(other.sizes), 1)), np.bincount(places, lengths)
        return i, j, shared / (self.sizes[i] + other.sizes[j] - shared)


def is_enough(ious: Floats, least: float) -> Bools:
    """Tell which overlaps are a hit. A least of 0 accepts any."""
    return (ious >= least * (1 - 1e-12)) & (ious > 0)


def one_to_one(first: Array, second: Array, fits: Floats) -> Bools:
    """Pick pairs that share no side, for the highest sum of 1 plus their fit, which is 0 to 1."""
    is_picked = (np.bincount(first)[first] == 1) & (np.bincount(second)[second] == 1)
    if len(rivals := np.flatnonzero(~is_picked)):
        rows, columns = (np.unique(s[rivals], return_inverse=True)[1] for s in (first, second))
        alone = np.arange(rows.max() + 1)  # a further column for each row, if it stays unpaired
        places = np.append(rows, alone), np.append(columns, columns.max() + 1 + alone)
        costs = sparse.csr_array((np.append(2 - fits[rivals], np.full(len(alone), 3)), places))
        is_picked[rivals] = min_weight_full_bipartite_matching(costs)[1][rows] == columns
    return np.asarray(is_picked)
