"""Masks in files or in imaging libraries' objects: their voxels, and where those lie."""

import os
import zipfile
from typing import Any

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.errors import InputError
from fastmedeval.inputs import nifti
from fastmedeval.inputs.columns import as_array
from fastmedeval.inputs.nifti import Image, check_size, is_path
from fastmedeval.messages import optional

_OF_ITK, _PICTURES, _OF_NUMPY = (
    (".mha", ".mhd", ".nrrd", ".nhdr"),
    (".png", ".tif", ".tiff"),
    (".npy", ".npz"),
)
# A folder's masks are of the first family that it has; the others are previews or probabilities.
FAMILIES = (*nifti.SUFFIXES, *_OF_ITK), _PICTURES, _OF_NUMPY
SUFFIXES = tuple(suffix for family in FAMILIES for suffix in family)
_ITK_TO_NIFTI = np.array([-1.0, -1.0, 1.0])  # its axes point left and back, not right and front


def _from_itk(image: Any, name: str) -> Image:
    """Keep the axes as ITK gives them to NumPy, from z to x."""
    n_axes = image.GetDimension()
    n_space, steps, origin = min(n_axes, 3), np.zeros((3, min(n_axes, 3))), np.zeros(3)
    check_size(image.GetSize(), name)
    whole = np.reshape(image.GetDirection(), (n_axes, n_axes)) * image.GetSpacing()
    steps[:n_space], origin[:n_space] = whole[:n_space, :n_space], image.GetOrigin()[:n_space]
    values = optional("SimpleITK", nifti.EXTRA).GetArrayFromImage(image)
    space = tuple(range(n_axes - n_space, n_axes))
    return Image(values, space, _ITK_TO_NIFTI[:, None] * steps[:, ::-1], _ITK_TO_NIFTI * origin, 0)


def _read_by_itk(path: str) -> Any:
    reader = optional("SimpleITK", nifti.EXTRA).ImageFileReader()
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
        check_size(reader.GetSize(), path)
        return reader.Execute()
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1].rpartition("ERROR: ")[2]
        raise ValueError(f"{path} cannot be read as an image: {reason}") from None


def _read_picture(path: str, has_channels: bool) -> Array:
    """A picture's resolution is that of a screen or a print, so it gives no spacing."""
    picture = _read_by_itk(path)
    values, n_colours = _from_itk(picture, path).values, picture.GetNumberOfComponentsPerPixel()
    if n_colours == 1 or has_channels:
        return values
    if n_colours > 2 and (values[..., 1:3] != values[..., :1]).any():
        raise ValueError(
            f"{path} is in colour, also if by a palette; save the labels as shades of grey, "
            "or pass channel_axis=-1 if each colour is a label"
        )
    return values[..., 0]


def _read_numpy(path: str) -> Array:
    try:
        with open(path, "rb") as file:
            saved = np.load(file, allow_pickle=False)
            arrays = [saved] if isinstance(saved, np.ndarray) else list(saved.values())
    except (OSError, EOFError, ValueError, MemoryError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as a NumPy array: {error}") from None
    if len(arrays) != 1:
        raise ValueError(f"{path} holds {len(arrays)} arrays, but a mask is one")
    return arrays[0]


def _from_monai(tensor: Any, name: str, has_channels: bool) -> Image | Array:
    """Its channels come first. The affine of a tensor that was never placed says nothing."""
    values, affine = as_array(tensor, name), as_array(tensor.affine, name).astype(float)
    if affine.ndim != 2:
        raise InputError(
            name, f"{name} is a batch; pass one mask a case, as decollate_batch gives them"
        )
    if np.array_equal(affine, np.eye(len(affine))):
        return values
    has_channels |= values.ndim > 3 or (values.ndim == 3 and len(values) == 1)
    space = tuple(range(has_channels, values.ndim))[-min(len(affine) - 1, 3) :]
    placed = np.zeros((3, len(affine)))
    placed[: len(affine) - 1] = affine[:-1][:3]
    return Image(values, space, placed[:, : len(space)], placed[:, -1], 0)


def read_mask(source: Any, name: str, has_channels: bool) -> Image | Array:
    """Give an `Image` where the source says how large a voxel is, and else an array."""
    file = os.fspath(source).lower() if is_path(source) else ""
    if file.endswith(_OF_ITK):
        return _from_itk(_read_by_itk(name), name)
    if file.endswith(_PICTURES):
        return _read_picture(name, has_channels)
    if file.endswith(_OF_NUMPY):
        return _read_numpy(name)
    if is_path(source) or hasattr(source, "dataobj"):
        return nifti.read_image(source, name)
    if hasattr(source, "GetDirection"):
        return _from_itk(source, name)
    if hasattr(source, "affine") and hasattr(source, "detach"):
        return _from_monai(source, name, has_channels)
    return as_array(source, name)
