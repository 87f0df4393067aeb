"""COCO's annotation and result files, as tables of boxes."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import MAX_FILE_BYTES
from fastmedeval.inputs.headings import BoxFormat
from fastmedeval.inputs.nifti import is_path
from fastmedeval.inputs.objects import Objects
from fastmedeval.inputs.spelling import canonical


class Boxes(NamedTuple):
    """A table of boxes and, from an annotation file, the lists that go with it."""

    table: Objects
    is_coco: bool = False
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
    keys = {"image_id": "image_id", "label": "category_id", "box": "bbox"}
    columns = {ours: [record[theirs] for record in records] for ours, theirs in keys.items()}
    columns["crowd"] = [record.get("iscrowd") or 0 for record in records]
    columns["score"] = [record.get("score") for record in records]
    if any("area" in record for record in records):
        columns["area"] = [
            record["area"] if "area" in record else math.prod(box[len(box) // 2 :])
            for record, box in zip(records, columns["box"], strict=True)
        ]
    table = Objects(columns, name, "image_id", "xywh")
    if table.n_blank:
        raise InputError(
            name, f"{name} has records whose bbox is empty: {table.n_blank:,}; remove them"
        )
    return table


def _classes(categories: Any) -> dict[Any, Any]:
    names = {
        canonical(category["id"]): canonical(category.get("name", category["id"]))
        for category in categories
    }
    return names if len(set(names.values())) == len(names) else {key: key for key in names}


def read_boxes(source: Any, argument: str, box_format: BoxFormat | None) -> Boxes:
    """A table, or a COCO file by its path or its loaded content. `box_format` is a table's."""
    name = os.fspath(source) if is_path(source) else argument
    content = _load(Path(source)) if is_path(source) else source
    try:
        if is_dataset(content):
            images = [image["id"] for image in content["images"]]
            table = _table(content["annotations"], name)
            return Boxes(table, True, images, _classes(content["categories"]))
        if isinstance(content, list) and content and {"bbox", "category_id"} <= set(content[0]):
            return Boxes(_table(content, name), True)
    except KeyError as error:
        raise InputError(name, f"{name} is not in COCO's format: a record lacks {error}") from None
    except (TypeError, AttributeError) as error:
        raise InputError(name, f"{name} is not in COCO's format: {error}") from None
    return Boxes(Objects(content, name, "image_id", box_format))
