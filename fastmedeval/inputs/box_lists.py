"""Boxes as torchmetrics and torchvision hold them: a dictionary of tensors for each image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import as_array

_COLUMNS = {
    "boxes": "box",
    "labels": "label",
    "scores": "score",
    "iscrowd": "crowd",
    "area": "area",
}


def is_by_image(source: Any) -> bool:
    """Whether it is a list of such dictionaries."""
    first = source[0] if isinstance(source, list | tuple) and source else None
    return isinstance(first, Mapping) and "boxes" in first


def image_arrays(image: Mapping[str, Any], argument: str) -> dict[str, Array]:
    """Give what an image's dictionary says of its boxes, without its masks or other tensors."""
    if not isinstance(image, Mapping) or "boxes" not in image:
        raise InputError(argument, f"{argument} must be a dictionary with 'boxes'")
    arrays = {
        key: np.atleast_1d(as_array(image[key], argument)) for key in _COLUMNS if key in image
    }
    if arrays["boxes"].size and arrays["boxes"].ndim != 2:
        raise InputError(
            argument, f"{argument} has boxes of shape {arrays['boxes'].shape}, not one a row"
        )
    for key, values in arrays.items():
        if len(values) != len(arrays["boxes"]):
            raise InputError(
                argument, f"{argument} has {len(arrays['boxes'])} boxes but {len(values)} {key}"
            )
    return arrays


def as_box_table(images: Sequence[Any], argument: str, ids: Sequence[Any]) -> dict[str, Column]:
    """Give a row for each box. `ids` name the images."""
    if len(images) != len(ids):
        raise InputError(
            argument, f"{argument} has {len(images):,} images, but there are {len(ids):,}"
        )
    each = [image_arrays(image, f"{argument}[{place}]") for place, image in enumerate(images)]
    filled = [arrays for arrays in each if len(arrays["boxes"])]
    sizes = [len(arrays["boxes"]) for arrays in each]
    table = {"image_id": np.fromiter(ids, object).repeat(sizes)}
    for key in dict.fromkeys(key for arrays in filled for key in arrays):
        if not all(key in arrays for arrays in filled):
            raise InputError(argument, f"{argument} has {key!r} for only some of its images")
        table[_COLUMNS[key]] = np.concatenate([arrays[key] for arrays in filled])
    return table


def check_same_images(truth: Any, detections: Any, argument: str) -> None:
    """Lists are paired by position, which their ids, where both have any, must not contradict."""
    for place, pair in enumerate(zip(truth, detections, strict=False)):
        ids = [
            as_array(image["image_id"], argument).ravel() for image in pair if "image_id" in image
        ]
        if ids[1:] and not np.array_equal(ids[0], ids[1]):
            raise InputError(
                argument, f"{argument}[{place}] has another image_id than truth[{place}]"
            )
