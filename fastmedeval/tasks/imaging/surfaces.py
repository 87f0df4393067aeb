"""The surfaces of all labels in a map, and the distances between two maps' surfaces."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
lazy from scipy.spatial import KDTree

from fastmedeval import parallel
from fastmedeval.arrays import Array, Floats
from fastmedeval.inputs.ordering import sort
from fastmedeval.kernels.imaging.masks import (
    LABEL_SHIFT,
    PATTERN_BITS,
    PLACE_BITS,
    decode,
    find_surface,
)
from fastmedeval.kernels.imaging.nearest import Tree, build_tree, nearest
from fastmedeval.tasks.imaging.elements import corners
from fastmedeval.tasks.imaging.grids import Grid

_QUERIES_EACH = 1 << 14
_THREADED_VOXELS = 1 << 19
Span = tuple[float, float]
EXACT: Span = 0.0, math.inf


@functools.lru_cache(maxsize=16)
def _curve(shape: tuple[int, ...], spacing: tuple[float, ...]) -> tuple[Array, Array]:
    """The tables of `find_surface` and `decode`. Bits take turns so that cells are cubes."""
    bits = sorted(
        (step * 2**bit, axis, bit)
        for axis, (length, step) in enumerate(zip(shape, spacing, strict=True))
        for bit in range(length.bit_length())
    )
    parts, values = np.zeros((3, max(shape) + 1), np.uint64), np.arange(256)
    coordinates = np.arange(max(shape) + 1, dtype=np.uint64)
    tables = np.zeros((PLACE_BITS // 8, 256, 3), np.int64)
    for place, (_, axis, bit) in enumerate(bits):
        parts[axis] |= (coordinates >> bit & 1) << (PATTERN_BITS + place)
        tables[place // 8, :, axis] |= (values >> place % 8 & 1) << bit
    return parts, tables


@functools.cache
def _steps(n_axes: int, of_corners: bool) -> Array:
    """List the steps to the voxels around a corner, or to a voxel and its face neighbours."""
    units = np.eye(n_axes, dtype=np.int64)
    steps = (
        np.array(corners(n_axes)) - 1 if of_corners else np.vstack([0 * units[0], units, -units])
    )
    return np.ascontiguousarray(steps if n_axes == 3 else np.insert(steps, 1, 0, axis=1))


@dataclass(frozen=True)
class Surface:
    """The boundary voxels of every label, or the corners between voxels that it passes."""

    keys: Array
    points: Floats
    spacing: tuple[float, float, float]
    trees: dict[int, Tree] = field(default_factory=dict)  # by label, once they are built

    @classmethod
    def of(cls, labels: Array, spacing: tuple[float, ...], of_corners: bool) -> Surface:
        """An image is a volume of one line a plane."""
        steps = _steps(labels.ndim, of_corners)
        volume = labels if labels.ndim == 3 else labels[:, None]
        lengths = spacing[0], spacing[1], spacing[-1]
        parts, tables = _curve(volume.shape, lengths)
        n_keys, keys = labels.size // 8 + 4096, np.empty(0, np.uint64)
        while n_keys > len(keys):
            keys = np.empty(n_keys, np.uint64)
            n_keys = find_surface(volume, steps, len(steps) if of_corners else 1, parts, keys)
        keys, points = sort(keys[:n_keys]), np.empty((3, n_keys))
        decode(keys, tables, points)
        return cls(keys, points, lengths)

    def rows(self, label: int) -> range:
        """Give the points that belong to a label."""
        ends = np.array([label << LABEL_SHIFT, (label + 1 << LABEL_SHIFT) - 1], np.uint64)
        return range(*self.keys.searchsorted(ends).tolist())


class Outline:
    """A label map, which keeps its surfaces and their trees for all that it is held against."""

    def __init__(self, labels: Array) -> None:
        self.labels = labels
        self._surfaces: dict[object, Surface] = {}

    def surface(self, spacing: tuple[float, ...], of_corners: bool) -> Surface:
        """Find a surface, unless it is known."""
        if (key := (spacing, of_corners)) not in self._surfaces:
            self._surfaces[key] = Surface.of(self.labels, spacing, of_corners)
        return self._surfaces[key]


@dataclass(frozen=True)
class Directed:
    """The distance from each of a label's points in one map to the other map's surface."""

    squared: Floats
    patterns: Array


Rows = dict[tuple[int, int], range]  # by label and side


def _search_skewed(
    surfaces: list[Surface], rows: Rows, grid: Grid
) -> dict[tuple[int, int], Floats]:
    """The quick search needs axes at right angles, so these points go to SciPy's."""
    axes = [0, 1, 2] if len(grid.steps) == 3 else [0, 2]
    points = {
        key: surfaces[key[1]].points[axes, span.start : span.stop].T @ np.array(grid.steps)
        for key, span in rows.items()
    }
    return {
        (label, side): np.asarray(KDTree(points[label, 1 - side]).query(queries)[0]) ** 2
        for (label, side), queries in points.items()
    }


def _search(
    surfaces: list[Surface], rows: Rows, spans: Mapping[int, Span], n_jobs: int | None
) -> dict[tuple[int, int], Floats]:
    def build(key: tuple[int, int]) -> Tree:
        (label, side), span = key, rows[key]
        if label not in (surface := surfaces[side]).trees:
            surface.trees[label] = build_tree(surface.keys, surface.points, span.start, span.stop)
        return surface.trees[label]

    trees = dict(zip(rows, parallel.run(build, list(rows), n_jobs), strict=True))
    squared = {key: np.empty(len(span)) for key, span in rows.items()}

    def search(piece: tuple[int, int, int]) -> None:
        label, side, start = piece
        surface, other = surfaces[side], surfaces[1 - side]
        span = spans[label][0] ** 2, spans[label][1] ** 2
        out = squared[label, side][start : start + _QUERIES_EACH]
        first = rows[label, side].start + start
        nearest(
            trees[label, 1 - side], other.points, surface.points, first, surface.spacing, span, out
        )

    pieces = [
        (*key, start) for key, span in rows.items() for start in range(0, len(span), _QUERIES_EACH)
    ]
    parallel.run(search, pieces, n_jobs)
    return squared


def distances(
    maps: list[Outline], grid: Grid, of_corners: bool, spans: Mapping[int, Span], n_jobs: int | None
) -> dict[int, tuple[Directed, Directed]]:
    """Both directions for labels that both maps have, exact within each label's span."""
    n_jobs = n_jobs if maps[0].labels.size >= _THREADED_VOXELS else 1
    surfaces = parallel.run(lambda mask: mask.surface(grid.spacing, of_corners), maps, n_jobs)
    rows = {(label, side): surfaces[side].rows(label) for label in spans for side in (0, 1)}
    if grid.is_skewed:
        squared = _search_skewed(surfaces, rows, grid)
    else:
        squared = _search(surfaces, rows, spans, n_jobs)

    def directed(label: int, side: int) -> Directed:
        span = rows[label, side]
        return Directed(
            squared[label, side], surfaces[side].keys[span.start : span.stop].astype(np.uint8)
        )

    return {label: (directed(label, 0), directed(label, 1)) for label in spans}
