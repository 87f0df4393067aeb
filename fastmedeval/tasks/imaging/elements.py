"""The area of the surface that marching cubes put at a corner between voxels.

Bit `i` of a pattern says whether the voxel at `corners(n_axes)[i]` is inside.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from fastmedeval.arrays import Floats

Corner = tuple[int, ...]
_MOST_TRIANGLES = 4


def corners(n_axes: int) -> list[Corner]:
    """List the corners of a square or a cube."""
    return list(itertools.product((0, 1), repeat=n_axes))


def _across(corner: Corner, axis: int) -> Corner:
    return (*corner[:axis], 1 - corner[axis], *corner[axis + 1 :])


def _polygons(inside: set[Corner]) -> Iterator[list[Floats]]:
    """The midpoints of the cut edges, in order around each connected set of corners."""
    cut = {
        (corner, axis)
        for corner in inside
        for axis in range(3)
        if _across(corner, axis) not in inside
    }
    while cut:
        corner, axis = min(cut)
        along, polygon = (axis + 1) % 3, []  # the two axes span the face that is being crossed
        while (corner, axis) in cut:
            cut.remove((corner, axis))
            polygon.append(np.add(corner, _across(corner, axis)) / 2)
            neighbour, following = _across(corner, along), 3 - axis - along
            if neighbour not in inside:
                axis = along
            elif _across(neighbour, axis) not in inside:
                corner = neighbour
            else:
                corner, axis = _across(neighbour, axis), along
            along = following
        yield polygon


def _normals(polygon: Sequence[Floats]) -> Floats:
    """Of its largest triangulation, which is the one that surface-distance tabulates."""
    triples = list(itertools.combinations(range(len(polygon)), 3))
    a, b, c = np.array(polygon)[np.array(triples).T]
    normals = np.cross(b - a, c - a) / 2
    areas = np.linalg.norm(normals, axis=1).tolist()

    def largest(first: int, last: int) -> list[int]:
        ways = (
            [*largest(first, apex), *largest(apex, last), triples.index((first, apex, last))]
            for apex in range(first + 1, last)
        )
        return max(ways, key=lambda way: sum(areas[i] for i in way), default=[])

    return np.asarray(normals[largest(0, len(polygon) - 1)])


@functools.cache
def _triangles() -> Floats:
    """`[pattern, triangle, axis]`: normals as long as the area, in a unit cube."""
    table = np.zeros((256, _MOST_TRIANGLES, 3))
    for pattern in range(1, 256):
        if pattern.bit_count() <= 4:  # the complement has the same surface
            inside = {corner for bit, corner in enumerate(corners(3)) if pattern >> bit & 1}
            normals = np.concatenate(list(map(_normals, _polygons(inside))))
            table[[pattern, 255 - pattern if len(inside) < 4 else pattern], : len(normals)] = (
                normals
            )
    return table


@functools.lru_cache(maxsize=16)
def element_areas(steps: tuple[tuple[float, ...], ...]) -> Floats:
    """By pattern, where `steps` are a voxel's edges.

    In two dimensions they are lengths: the areas of a prism of height 1.
    """
    triangles, edges = _triangles(), np.array(steps)
    if len(edges) == 2:
        triangles, edges = triangles[np.arange(16) * 17], np.eye(3)
        edges[1:, 1:] = steps
    faces = np.cross(edges[[1, 2, 0]], edges[[2, 0, 1]])  # the normal of each face of a voxel
    return np.asarray(np.linalg.norm(triangles @ faces, axis=2).sum(axis=1))
