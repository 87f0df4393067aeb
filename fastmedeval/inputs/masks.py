"""Label maps from arrays or NIfTI files, and the check that two lie on one grid."""

import contextlib
import math
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.inputs.columns import as_array
from fastmedeval.kernels.masks import MAX_LABEL, narrow
from fastmedeval.messages import optional

MAX_VOXELS = 2**32
_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_SLACK = 1e-3  # headers round their geometry; as a share of a voxel or of a direction


@dataclass(frozen=True)
class Volume:
    """Values on a grid of two or three dimensions."""

    name: str  # for messages: the file, or the argument and the case
    values: Array
    spacing: tuple[float, ...] | None
    affine: Floats | None = None


def is_path(source: object) -> bool:
    """Whether it names a file or a folder."""
    return isinstance(source, str | os.PathLike)


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    nibabel = optional("nibabel", "'fastmedeval[imaging]'")
    errors = nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError
    try:
        yield
    except (OSError, EOFError, zlib.error, *errors) as error:
        raise ValueError(f"{name} cannot be read as NIfTI: {error}") from None


def _check_size(shape: tuple[int, ...], name: str) -> None:
    if not 0 < math.prod(shape) <= MAX_VOXELS:
        raise ValueError(f"{name} has the shape {shape}; it must hold 1 to {MAX_VOXELS:,} voxels")


def _from_image(image: Any, name: str) -> Volume:
    with _reading(name):
        if is_path(image):
            image = optional("nibabel", "").load(image, mmap=False)
        _check_size(image.shape, name)
        unit = getattr(image.header, "get_xyzt_units", lambda: ["mm"])()[0]
        scale = _MILLIMETRES.get(unit, 1.0)
        spacing = tuple(float(step) * scale for step in image.header.get_zooms())
        affine = None if image.affine is None else image.affine[:3] * scale
        return Volume(name, np.asanyarray(image.dataobj), spacing, affine)


def _squeezed(volume: Volume) -> Volume:
    """Without axes of length 1, such as a channel's, as far as two are left."""
    shape, spacing = volume.values.shape, volume.spacing
    axes = list(range(len(shape)))
    while len(axes) > 2 and (single := [axis for axis in axes if shape[axis] == 1]):
        axes.remove(single[0] if spacing and len(spacing) < len(shape) else single[-1])
    if len(axes) not in (2, 3):
        raise ValueError(
            f"{volume.name} has the shape {shape}, but a mask has 2 or 3 dimensions; "
            "for one channel a label, take the argmax first"
        )
    if spacing is not None and len(spacing) != len(axes):
        spanned = range(len(shape))[-len(spacing) :]
        if len(spacing) > len(shape) or not set(axes) <= set(spanned):
            raise ValueError(f"{volume.name} has the shape {shape}, but the spacing is {spacing}")
        spacing = tuple(spacing[spanned.index(axis)] for axis in axes)
    if spacing is not None and not all(1e-30 < step < 1e30 for step in spacing):
        raise ValueError(f"{volume.name} has the spacing {spacing}, which must be positive")
    values = volume.values.squeeze(tuple(set(range(len(shape))) - set(axes)))
    return replace(volume, values=values, spacing=spacing)


def as_volume(source: Any, name: str, spacing: tuple[float, ...] | None) -> Volume:
    """An array, a tensor, a nibabel image or a path. A header must agree with `spacing`."""
    name = os.fspath(source) if is_path(source) else name
    if not (is_path(source) or hasattr(source, "dataobj")):
        values = as_array(source, name)
        _check_size(values.shape, name)
        return _squeezed(Volume(name, values, spacing))
    volume = _squeezed(_from_image(source, name))
    if spacing is not None:
        check_same_grid(volume, Volume("the argument", volume.values, spacing))
    return volume


def check_same_grid(first: Volume, second: Volume) -> None:
    """Raise unless the voxels of one are those of the other."""

    def require(same: object, aspect: str, own: object, other: object) -> None:
        if not same:
            raise ValueError(f"{second.name} has the {aspect} {other}, but {first.name} has {own}")

    def rounded(values: Any) -> list[float]:
        return list(np.round(values, 4).tolist())

    if first.affine is not None and second.affine is not None:
        with np.errstate(invalid="ignore"):
            axes = [
                a[:, :3] / np.linalg.norm(a[:, :3], axis=0) for a in (first.affine, second.affine)
            ]
        same = np.allclose(axes[0], axes[1], rtol=0, atol=_SLACK, equal_nan=True)
        require(same, "orientation", *map(rounded, axes))
    require(
        first.values.shape == second.values.shape, "shape", first.values.shape, second.values.shape
    )
    if first.spacing is not None and second.spacing is not None:
        steps = first.spacing, second.spacing
        same = len(steps[0]) == len(steps[1]) and np.allclose(*steps, rtol=_SLACK, atol=0)
        require(same, "spacing", *map(rounded, steps))
        if first.affine is not None and second.affine is not None:
            origins = first.affine[:, 3], second.affine[:, 3]
            require(math.dist(*origins) < min(steps[0]) / 10, "origin", *map(rounded, origins))


def _as_labels(values: Array, name: str) -> Array:
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
        return values if values.max() <= 1 else (values != 0).view(np.uint8)  # as Pillow's are
    if values.dtype in (np.uint8, np.uint16) and values.flags.aligned:
        return values
    if values.dtype.kind not in "iuf":
        raise ValueError(f"{name} must hold whole numbers, not {values.dtype}")
    usable = np.float32 if values.dtype.char == "e" else float if values.dtype.char == "g" else None
    flat = frozen(np.require(values, usable or values.dtype.newbyteorder("="), "A").reshape(-1))
    for kind in (np.uint8, np.uint16):
        labels: Array = np.empty(values.shape, kind)
        if not narrow(flat, labels.reshape(-1)):
            return labels
    example = flat[np.argmax(flat != labels.reshape(-1))]
    advice = "; if these are probabilities, apply a threshold first" * bool(example % 1 > 0)
    raise ValueError(
        f"{name} holds {example}, but labels are whole numbers from 0 to {MAX_LABEL:,}{advice}"
    )


def as_label_maps(*volumes: Volume) -> tuple[list[Array], bool]:
    """Contiguous maps of one type, and whether their axes were reversed to spare a copy."""
    reverse = not volumes[0].values.flags.c_contiguous and volumes[0].values.flags.f_contiguous
    arrays = (np.ascontiguousarray(own.values.T if reverse else own.values) for own in volumes)
    maps = [_as_labels(array, own.name) for array, own in zip(arrays, volumes, strict=True)]
    return [frozen(own.astype(np.result_type(*maps), copy=False)) for own in maps], reverse
