"""A batch of boxes, lesions or marks as records, which are kept until all have come."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmedeval.errors import InputError
from fastmedeval.inputs.box_lists import image_arrays, is_by_image
from fastmedeval.inputs.coco import is_dataset
from fastmedeval.inputs.columns import as_array, is_tensor
from fastmedeval.inputs.nifti import is_path
from fastmedeval.inputs.objects import Objects, model_tables, number_ids, table_columns
from fastmedeval.tasks.imaging.box_tables import read_tables

Records = dict[tuple[str, str | None], list[dict[Any, Any]]]  # by argument and model


def _copy(value: Any, argument: str) -> Any:
    is_array = is_tensor(value) or isinstance(value, list | tuple | np.ndarray | np.floating)
    return np.array(as_array(value, argument)) if is_array else value


def _records(table: Any, argument: str) -> list[dict[Any, Any]]:
    if is_dataset(table) or is_path(table):
        raise InputError(argument, f"{argument} is a whole COCO file; use evaluate_detection")
    if is_by_image(table):
        each = (image_arrays(image, argument) for image in table)
        return [{key: values.copy() for key, values in arrays.items()} for arrays in each]
    columns = table_columns(table, argument)
    rows = zip(
        *(c.to_pylist() if hasattr(c, "to_pylist") else c for c in columns.values()), strict=True
    )
    return [
        {name: _copy(v, argument) for name, v in zip(columns, row, strict=True)} for row in rows
    ]


def _check(table: Objects, is_scored: bool, by_center: bool, listed: Any, among: str) -> None:
    if not by_center:
        table.boxes()
    if is_scored:
        table.numbers("score")
    if listed is not None:
        table.id_codes(number_ids(listed, among), among)


def of_boxes(batch: Mapping[str, Any], options: Mapping[str, Any]) -> Records:
    """Check and copy a batch of `evaluate_detection`."""
    truth, images = batch["truth"], batch.get("images")
    true, found = read_tables(truth, batch["detections"], images, options.get("box_format"))
    for boxes in (true, *found.values()):
        _check(boxes.table, boxes is not true, False, images, "images")
    sources = model_tables(batch["detections"], "detections", "image_id")
    records: Records = {("truth", None): _records(truth, "truth")}
    return records | {("detections", m): _records(table, name) for m, table, name in sources}


def of_marks(batch: Mapping[str, Any], options: Mapping[str, Any]) -> Records:
    """Check and copy a batch of the tables of `evaluate_froc`."""
    if "cases" not in batch:
        raise ValueError(
            "pass the batch's cases as cases=; those without lesions or marks count too"
        )
    records, by_center = Records(), options.get("min_iou") is None
    for argument in ("lesions", "marks", "ignore"):
        for model, table, name in model_tables(batch.get(argument, {}), argument, "case_id"):
            read = Objects(table, name, "case_id", options.get("box_format"), by_center=by_center)
            _check(read, argument == "marks", by_center, batch["cases"], "cases")
            records[argument, model] = _records(table, name)
    return records


def as_arguments(records: Records) -> dict[str, Any]:
    """Give the tables by argument, and by model where those have names."""
    arguments: dict[str, Any] = {}
    for (argument, model), rows in records.items():
        arguments[argument] = rows if model is None else arguments.get(argument, {}) | {model: rows}
    return arguments
