"""The voxels of a NIfTI image, and what its header says about them."""

import contextlib
import logging
import math
import os
import threading
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.errors import InputError
from fastmedeval.messages import optional

MAX_VOXELS = 2**32
EXTRA = "'fastmedeval[imaging]'"
SUFFIXES = (".nii.gz", ".nii")
_SPACE_BITS = 0b111  # of xyzt_units; the others are about time
_MILLIMETRES = {0: 1.0, 1: 1000.0, 2: 1.0, 3: 0.001}  # unknown, metres, millimetres, microns
_FAULTS = OSError, EOFError, ValueError, ArithmeticError, LookupError, MemoryError, zlib.error


class Image(NamedTuple):
    """A file's voxels. Some axes of the values may be time or classes."""

    values: Array
    space: tuple[int, ...]  # the axes that are not
    steps: Floats  # a column for each axis of space: one voxel's step, in millimetres
    origin: Floats | None  # None if the image does not say where it lies
    scale: float  # between two values that the file can hold; 0 if they are stored as they are


def is_path(source: object) -> bool:
    """Whether it names a file or a folder."""
    return isinstance(source, str | os.PathLike)


def check_size(shape: tuple[int, ...], name: str) -> None:
    """Raise unless there are some voxels, and not too many."""
    if not 0 < math.prod(shape) <= MAX_VOXELS:
        raise InputError(
            name, f"{name} has the shape {shape}; it must hold 1 to {MAX_VOXELS:,} voxels"
        )


@contextlib.contextmanager
def _reading(name: str) -> Iterator[Any]:
    """Gives nibabel, and turns its complaints about a file into one line."""
    nibabel, thread = optional("nibabel", EXTRA), threading.get_ident()
    errors = nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError

    def is_not_raised(record: logging.LogRecord) -> bool:
        return bool(record.thread != thread or record.levelno < nibabel.imageglobals.error_level)

    nibabel.imageglobals.logger.addFilter(is_not_raised)
    try:
        with np.errstate(all="ignore"):
            yield nibabel
    except (*_FAULTS, *errors) as error:
        reason = " ".join(str(error).split()) or "its header asks for too much memory"
        raise InputError(name, f"{name} cannot be read as NIfTI: {reason}") from None
    finally:
        nibabel.imageglobals.logger.removeFilter(is_not_raised)


def _millimetres(header: Any) -> float:
    code = int(header["xyzt_units"]) & _SPACE_BITS if hasattr(header, "get_xyzt_units") else 0
    if code not in _MILLIMETRES:
        raise ValueError(f"its xyzt_units give the unit of length {code}; set 2 for millimetres")
    return _MILLIMETRES[code]


def _voxels(image: Any, source: Any) -> Array:
    """Unpack with ISA-L, because zlib would take most of an evaluation's time."""
    if not (is_path(source) and os.fspath(source).lower().endswith(".nii.gz")):
        return np.asarray(image.dataobj)
    proxy, igzip = image.dataobj, optional("isal.igzip", EXTRA)
    try:
        with igzip.open(source) as file:
            layout = proxy.shape, proxy.dtype, proxy.offset, proxy.slope, proxy.inter
            return np.asarray(type(proxy)(file, layout, mmap=False))
    except igzip.isal_zlib.error as error:
        raise ValueError(error) from None


def read_image(source: Any, name: str) -> Image:
    """The affine decides the geometry, because it is what viewers and resamplers follow."""
    with _reading(name) as nibabel:
        image = nibabel.load(source, mmap=False) if is_path(source) else source
        if not hasattr(image, "affine"):
            raise ValueError("it holds no grid of voxels")
    check_size(image.shape, name)
    with _reading(name):
        affine = image.header.get_best_affine() if image.affine is None else image.affine
        affine = affine[:3] * _millimetres(image.header)
        slope, intercept = getattr(image.dataobj, "slope", 1), getattr(image.dataobj, "inter", 0)
        return Image(
            _voxels(image, source),
            tuple(range(min(len(image.shape), 3))),
            affine[:, :3],
            None if image.affine is None else affine[:, 3],
            0.0 if (slope, intercept) == (1, 0) else abs(float(slope)),
        )
