"""Tell an axis of classes from an axis of space, where only the array can say which it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array

_FEW_CHANNELS, _THIN = 4, 8  # a first or last axis this short, beside axes so many times longer
_SOME_CHANNELS, _FLAT = 16, 4  # the same, if no two of its planes share a voxel


def _are_exclusive(planes: Sequence[Array] | Array) -> Array | None:
    """The voxels that some plane has, if two or more planes have any and no two share one."""
    taken, n_used = np.zeros(planes[0].shape, bool), 0
    for plane in planes:
        marked = np.asarray(plane) != 0
        if (marked & taken).any():
            return None
        taken, n_used = taken | marked, n_used + bool(marked.any())
    return taken if n_used > 1 else None


def corner_line(planes: Any) -> Any:
    """Each plane's first voxel, which is enough to tell nearly every volume from one-hot."""
    return planes[(slice(None), *[0] * (planes.ndim - 1))]


def is_one_hot(values: Array, axis: int) -> bool:
    """Whether every voxel is set in exactly one of the planes along an axis."""
    planes = np.moveaxis(values, axis, 0)
    if planes.dtype.kind not in "biuf" or np.count_nonzero(corner_line(planes)) != 1:
        return False
    taken = _are_exclusive(planes)
    return taken is not None and bool(taken.all())


def is_thin(values: Array, axis: int) -> bool:
    """Whether the first or last axis is as short as those of channels and batches are."""
    length, shortest_other = values.shape[axis], min(np.delete(values.shape, axis))
    if axis not in (0, values.ndim - 1) or length > min(_SOME_CHANNELS, shortest_other // _FLAT):
        return False
    if length <= min(_FEW_CHANNELS, shortest_other // _THIN):
        return True
    return _are_exclusive(np.moveaxis(values, axis, 0)) is not None


def check_background(channels: Sequence[Array], name: str) -> None:
    """Raise unless channel 0 is set just where no other is, so that no structure is lost."""
    others = np.zeros(channels[0].shape, bool)
    for channel in channels[1:]:
        others |= channel != 0
    if ((channels[0] != 0) == others).any():
        raise ValueError(
            f"channel 0 of {name} is not the background of the others; list the channels to "
            f"evaluate, such as 0 to {len(channels) - 1}, with labels="
        )
