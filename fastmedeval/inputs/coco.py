"""COCO's annotation and result files, as tables of boxes."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.inputs.columns import MAX_FILE_BYTES
from fastmedeval.inputs.masks import is_path
from fastmedeval.inputs.objects import Objects


class Boxes(NamedTuple):
    """A table of boxes and, from an annotation file, the lists that go with it."""

    table: Objects
    images: list[Any] | None = None
    classes: dict[Any, Any] | None = None  # the name of each id


def _load(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None


def is_dataset(content: Any) -> bool:
    """Whether it is a loaded annotation file."""
    return isinstance(content, Mapping) and "annotations" in content


def _table(records: Any, name: str) -> Objects:
    keys = {"image_id": "image_id", "label": "category_id", "bbox": "bbox"}
    columns = {ours: [record[theirs] for record in records] for ours, theirs in keys.items()}
    corners_and_sizes = Objects(columns, name, "image_id").vectors("bbox", (4, 6))
    corners, sizes = np.hsplit(corners_and_sizes, 2)
    volumes = sizes.prod(axis=1)  # not from the corners, whose rounding could move an IoU of 0.5
    further = {
        "box": np.hstack([corners, corners + sizes]),
        "_volume": volumes,
        "area": [r.get("area", v) for r, v in zip(records, volumes.tolist(), strict=True)],
        "crowd": [record.get("iscrowd") or 0 for record in records],
        "score": [record.get("score") for record in records],
    }
    return Objects(columns | further, name, "image_id")


def read_boxes(source: Any, argument: str) -> Boxes:
    """A table, or a COCO file by its path or its loaded content."""
    name = os.fspath(source) if is_path(source) else argument
    content = _load(Path(source)) if is_path(source) else source
    try:
        if is_dataset(content):
            classes = {own["id"]: own.get("name", own["id"]) for own in content["categories"]}
            if len(set(classes.values())) < len(classes):
                classes = {key: key for key in classes}
            images = [image["id"] for image in content["images"]]
            return Boxes(_table(content["annotations"], name), images, classes)
        if isinstance(content, list) and content and "bbox" in content[0]:
            return Boxes(_table(content, name))
    except KeyError as error:
        raise ValueError(f"{name} is not in COCO's format: a record lacks {error}") from None
    except (TypeError, AttributeError) as error:
        raise ValueError(f"{name} is not in COCO's format: {error}") from None
    return Boxes(Objects(content, name, "image_id"))
