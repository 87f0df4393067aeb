"""Label maps from arrays or files, and the check that two lie on one grid."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.cases import Absent
from fastmedeval.inputs.channels import is_one_hot, is_thin
from fastmedeval.inputs.formats import read_mask
from fastmedeval.inputs.nifti import Image, check_size, is_path
from fastmedeval.kernels.imaging.masks import MAX_LABEL, narrow

_SLACK = 1e-3  # headers round their geometry; as a share of a voxel or of a direction
_SINGLE_ROUNDING = 1e-6  # as a share of the largest label
_COARSEST_SCALE = 1 / 200  # the same; a byte's step is 1 / 255
TAKEN_FOR_VOLUMES = "Masks with three axes were taken for volumes, not for channels or stacks."
_CHANNELS = "If an axis holds classes, name it with channel_axis=; a stack is one mask a case"


@dataclass(frozen=True)
class Volume:
    """Values on a grid of two or three dimensions."""

    name: str  # for messages: the file, or the argument and the case
    values: Array
    spacing: tuple[float, ...] | None
    affine: Floats | None = None  # a column for each axis' step, and one for the origin
    skewed: Floats | None = None  # a column for each axis, if they are not at right angles
    scale: float = 0.0  # the step between the values that its file can hold, if it scales them


def _long_axes(shape: tuple[int, ...], axes: list[int], first_go_first: bool) -> list[int]:
    """Without axes of length 1, as far as two are left."""
    axes = list(axes)
    while len(axes) > 2 and (single := [axis for axis in axes if shape[axis] == 1]):
        axes.remove(single[0] if first_go_first else single[-1])
    return axes


def _other_axes(shape: tuple[int, ...], channel_axis: int | None, name: str) -> list[int]:
    if channel_axis is not None and not -len(shape) <= channel_axis < len(shape):
        raise InputError(
            name, f"{name} has the shape {shape}, without a channel_axis={channel_axis}"
        )
    channels = None if channel_axis is None else channel_axis % len(shape)
    return [axis for axis in range(len(shape)) if axis != channels]


def _planes(values: Array, axes: list[int], channel_axis: int | None) -> list[Array]:
    """Each channel, with only the given axes."""
    if len(axes) == values.ndim:
        return [values]
    channels = [] if channel_axis is None else [channel_axis % values.ndim]
    rest = [axis for axis in range(values.ndim) if axis not in (*channels, *axes)]
    shape = [values.shape[axis] for axis in axes]
    return list(values.transpose(*channels, *rest, *axes).reshape(-1, *shape))


def _check_spacing(spacing: tuple[float, ...], name: str) -> tuple[float, ...]:
    if not all(1e-30 < step < 1e30 for step in spacing):
        raise InputError(name, f"{name} has the spacing {spacing}, which must be positive")
    return spacing


def _from_array(
    values: Array,
    name: str,
    spacing: tuple[float, ...] | None,
    channel_axis: int | None,
    advice: str,
) -> list[Volume]:
    check_size(shape := values.shape, name)
    others = _other_axes(shape, channel_axis, name)
    axes = _long_axes(shape, others, bool(spacing and len(spacing) < len(others)))
    if len(axes) not in (2, 3):
        besides = " besides its channels" * (channel_axis is not None)
        raise InputError(
            name,
            f"{name} has the shape {shape}, but a mask has 2 or 3 dimensions{besides}. {advice}",
        )
    if spacing is not None and len(spacing) != len(axes):
        spanned = others[-len(spacing) :]
        if len(spacing) > len(others) or not set(axes) <= set(spanned):
            problem = f"{name} has the shape {shape}, but the spacing is {spacing}"
            raise ValueError(problem + f". {advice}" * (len(spacing) < len(axes)))
        spacing = tuple(spacing[spanned.index(axis)] for axis in axes)
    spacing = spacing and _check_spacing(spacing, name)
    if len(axes) == 3 and spacing is None and axes != others[others.index(axes[0]) :][:3]:
        raise InputError(
            name,
            f"{name} has the shape {shape}, as a batch of images has; pass one mask a case, "
            "or squeeze it if it is a volume",
        )
    return [Volume(name, plane, spacing) for plane in _planes(values, axes, channel_axis)]


def _from_image(image: Image, name: str, channel_axis: int | None, advice: str) -> list[Volume]:
    shape = image.values.shape
    others = _other_axes(shape, channel_axis, name)
    axes = _long_axes(shape, [axis for axis in others if axis in image.space], False)
    if len(axes) < 2 or any(shape[axis] > 1 for axis in others if axis not in image.space):
        raise InputError(
            name,
            f"{name} has the shape {shape}, but a mask has 2 or 3 dimensions of space, which here "
            f"are the axes {image.space}; the others are time or classes. {advice}",
        )
    steps = image.steps[:, list(map(image.space.index, axes))]
    spacing = _check_spacing(tuple(np.linalg.norm(steps, axis=0).tolist()), name)
    cosines = (steps / spacing).T @ (steps / spacing)
    if np.linalg.det(cosines) < _SLACK:
        raise InputError(
            name, f"{name} has an affine whose axes do not span a voxel; mend its header"
        )
    skewed = None if np.allclose(cosines, np.eye(len(axes)), rtol=0, atol=_SLACK / 10) else steps
    affine = None if image.origin is None else np.column_stack([steps, image.origin])
    planes = _planes(image.values, axes, channel_axis)
    return [Volume(name, plane, spacing, affine, skewed, image.scale) for plane in planes]


def as_channels(
    source: Any,
    name: str,
    spacing: tuple[float, ...] | None,
    channel_axis: int | None,
    advice: str = _CHANNELS,
) -> list[Volume]:
    """An array, a tensor, an image or a path. A header must agree with `spacing`.

    Without a `channel_axis` there is one channel. `advice` says what to do with further axes.
    """
    name = os.fspath(source) if is_path(source) else name
    if not isinstance(mask := read_mask(source, name, channel_axis is not None), Image):
        return _from_array(mask, name, spacing, channel_axis, advice)
    channels = _from_image(mask, name, channel_axis, advice)
    if spacing is not None:
        check_same_grid(channels[0], Volume("the argument", channels[0].values, spacing))
    return channels


def _directions(affine: Floats) -> Floats:
    return np.asarray(affine[:, :-1] / np.linalg.norm(affine[:, :-1], axis=0))


def _turned_like(truth: Volume, volume: Volume) -> Volume:
    """Swap and flip the axes, if they then point as the truth's do."""
    if truth.affine is None or volume.affine is None or truth.affine.shape != volume.affine.shape:
        return volume
    cosines = _directions(truth.affine).T @ _directions(volume.affine)
    order = np.abs(cosines).argmax(axis=1)
    signs = np.sign(cosines[np.arange(len(order)), order])
    turned = _directions(volume.affine)[:, order] * signs
    if not np.allclose(turned, _directions(truth.affine), rtol=0, atol=_SLACK):
        return volume
    values, steps = volume.values.transpose(order), volume.affine[:, order]
    origin = volume.affine[:, -1] + steps @ ((signs < 0) * np.subtract(values.shape, 1))
    return replace(
        volume,
        values=np.flip(values, tuple(np.flatnonzero(signs < 0).tolist())),
        spacing=tuple(np.linalg.norm(steps, axis=0).tolist()),
        affine=np.column_stack([steps * signs, origin]),
        skewed=None if volume.skewed is None else steps * signs,
    )


def on_grid_of(
    truth: list[Volume],
    source: Any,
    name: str,
    spacing: tuple[float, ...] | None,
    channel_axis: int | None,
    advice: str = _CHANNELS,
) -> list[Volume]:
    """Read a prediction with the truth's voxels in the truth's order. An absent one is empty."""
    if source is Absent:
        empty = np.zeros_like(truth[0].values, np.uint8)
        return [replace(truth[0], name=name, values=empty, scale=0.0)] * len(truth)
    spacing = spacing if truth[0].affine is None else None  # the truth's header has been checked
    channels = as_channels(source, name, spacing, channel_axis, advice)
    channels = [_turned_like(truth[0], channel) for channel in channels]
    check_same_grid(truth[0], channels[0])
    return channels


def check_space(volume: Volume, advice: str, *, may_be_thin: bool) -> None:
    """Raise if one of three axes looks like classes or cases, and no spacing says otherwise."""
    values = volume.values
    for axis in range(3) if volume.spacing is None and values.ndim == 3 else ():
        if is_one_hot(values, axis) or (not may_be_thin and is_thin(values, axis)):
            raise InputError(
                volume.name,
                f"{volume.name} has the shape {values.shape}, whose axis {axis} looks like "
                f"one-hot classes or a stack, not like space. {advice}",
            )


def check_same_grid(first: Volume, second: Volume) -> None:
    """Raise unless the voxels of one are those of the other."""

    def require(same: object, aspect: str, ours: object, other: object) -> None:
        if not same:
            raise InputError(
                second.name, f"{second.name} has the {aspect} {other}, but {first.name} has {ours}"
            )

    def rounded(values: Any) -> list[float]:
        return list(np.round(values, 4).tolist())

    if first.affine is not None and second.affine is not None:
        axes = _directions(first.affine), _directions(second.affine)
        same = axes[0].shape != axes[1].shape or np.allclose(*axes, rtol=0, atol=_SLACK)
        require(same, "orientation", *map(rounded, axes))
    require(
        first.values.shape == second.values.shape, "shape", first.values.shape, second.values.shape
    )
    if first.spacing is not None and second.spacing is not None:
        steps = first.spacing, second.spacing
        same = len(steps[0]) == len(steps[1]) and np.allclose(*steps, rtol=_SLACK, atol=0)
        require(same, "spacing", *map(rounded, steps))
        if first.affine is not None and second.affine is not None:
            origins = first.affine[:, -1], second.affine[:, -1]
            require(math.dist(*origins) < min(steps[0]) / 10, "origin", *map(rounded, origins))


def _without_rounding(values: Array, scale: float) -> Array | None:
    """The whole numbers that were meant, if each became one value within the scale's step."""
    distinct = np.unique(values).astype(float)
    whole = np.rint(distinct)
    if not (whole[0] >= 0 and whole[-1] <= MAX_LABEL and np.diff(whole).all()):
        return None
    largest = max(whole[-1], 1)
    slack = min(scale * (scale < 1), largest * _COARSEST_SCALE) + largest * _SINGLE_ROUNDING
    return np.rint(values) if np.abs(distinct - whole).max() <= slack else None


def _as_labels(values: Array, name: str, scale: float) -> Array:
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
        return values if values.max() <= 1 else (values != 0).view(np.uint8)  # as Pillow's are
    if values.dtype in (np.uint8, np.uint16) and values.flags.aligned:
        return values
    if values.dtype.kind not in "iuf":
        raise InputError(name, f"{name} must hold whole numbers, not {values.dtype}")
    usable = np.float32 if values.dtype.char == "e" else float if values.dtype.char == "g" else None
    flat = frozen(np.require(values, usable or values.dtype.newbyteorder("="), "A").reshape(-1))
    for kind in (np.uint8, np.uint16):
        labels: Array = np.empty(values.shape, kind)
        if not narrow(flat, labels.reshape(-1)):
            return labels
    if (whole := _without_rounding(flat, scale)) is not None:
        return _as_labels(whole.reshape(values.shape), name, 0)
    example = flat[np.argmax(flat != labels.reshape(-1))]
    advice = "; if these are probabilities, apply a threshold first" * bool(0 < example < 1)
    raise InputError(
        name,
        f"{name} holds {example}, but labels are whole numbers from 0 to {MAX_LABEL:,}{advice}",
    )


def as_label_maps(*volumes: Volume, reverse: bool | None = None) -> tuple[list[Array], bool]:
    """Contiguous maps of one type, and whether their axes were reversed to spare a copy."""
    if reverse is None:
        reverse = not volumes[0].values.flags.c_contiguous and volumes[0].values.flags.f_contiguous
    arrays = (
        np.ascontiguousarray(volume.values.T if reverse else volume.values) for volume in volumes
    )
    maps = [
        _as_labels(array, volume.name, volume.scale)
        for array, volume in zip(arrays, volumes, strict=True)
    ]
    return [frozen(labels.astype(np.result_type(*maps), copy=False)) for labels in maps], reverse
