"""The images and the classes that the truth and the models' detections have in common."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Codes, Column, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.box_lists import as_box_table, check_same_images, is_by_image
from fastmedeval.inputs.coco import Boxes, read_boxes
from fastmedeval.inputs.headings import BoxFormat
from fastmedeval.inputs.ids import check_spellings
from fastmedeval.inputs.objects import Objects, in_order, model_tables, number_ids
from fastmedeval.inputs.rows import PER_ROW_OPTIONS
from fastmedeval.inputs.spelling import lookalikes, loose
from fastmedeval.messages import some

MAX_CLASSES = 10_000
_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|dcm|dicom|mh[ad]|nii(\.gz)?)$")


def _without_suffix(image: Any) -> str:
    return _SUFFIX.sub("", loose(image))


def _without_stop(label: Any) -> str:
    return loose(label).rstrip(".")


def _check_same_kind(
    detected: list[Any], true: list[Any], argument: str, what: str, spell: Callable[[Any], str]
) -> None:
    """Numbers never equal text, and a stray space or capital would make a perfect model miss."""
    are_text = [{isinstance(name, str) for name in names} for names in (detected, true)]
    known = set(true)
    if all(are_text) and are_text[0].isdisjoint(are_text[1]):
        raise InputError(
            argument,
            f"{argument} has the {what} {some(detected, 5)}, but the truth has {some(true, 5)}; "
            "give both as numbers or both as text",
        )
    if new := [name for name in detected if name not in known]:
        sets = lookalikes([*true, *new], spell)
        for alike in (names for names in sets if names[0] in known and names[-1] not in known):
            raise InputError(
                argument,
                f"{argument} and the truth have {what} that may be one: {some(alike)}. "
                "Spell them alike",
            )


def read_tables(
    truth: Any, detections: Any, images: Column | None, box_format: BoxFormat | None
) -> tuple[Boxes, dict[str | None, Boxes]]:
    """Read the truth and each model's detections. Lists by image follow `images`, if given."""
    sources = model_tables(detections, "detections", "image_id")
    if not is_by_image(truth):
        found = {model: read_boxes(source, name, box_format) for model, source, name in sources}
        return read_boxes(truth, "truth", box_format), found
    ids = list(range(len(truth)) if images is None else number_ids(images, "images"))

    def read(source: Any, name: str) -> Boxes:
        if not is_by_image(source):
            raise InputError(
                name, f"{name} must be a list with each image's boxes, as the truth is"
            )
        table = Objects(as_box_table(source, name, ids), name, "image_id", box_format or "xyxy")
        check_same_images(truth, source, name)
        return Boxes(table, images=ids)

    return read(truth, "truth"), {model: read(source, name) for model, source, name in sources}


def list_images(
    images: Column | None, truth: Boxes, detections: Sequence[Objects], options: Mapping[str, Any]
) -> dict[Any, int]:
    """The position of each image: as listed, or else among those in the tables."""
    if images is not None or truth.images is not None:
        return number_ids(truth.images if images is None else images, "images")
    for name in PER_ROW_OPTIONS:
        if options.get(name) is not None and (name != "by" or len(options[name])):
            raise InputError(name, f"{name} has a value for each image, so list them with images=")
    true = truth.table.ids()
    for table in detections:
        _check_same_kind(table.ids(), true, table.argument, "image ids", _without_suffix)
    first, *others = ({*true, *table.ids()} for table in detections)
    if odd := in_order(name for other in others for name in other ^ first):
        raise ValueError(
            f"the images {some(odd, 5)} are in the detections of only some models, which would "
            "change the others' intervals; list every image with images="
        )
    check_spellings(first, truth.table.argument)
    return {name: position for position, name in enumerate(in_order(first))}


def _choose_labels(tables: Sequence[Objects]) -> None:
    """Of a class's name and its number, take the one that every table has."""
    candidates = [table.candidates("label") for table in tables]
    shared = [name for name in candidates[0] if all(name in candidate for candidate in candidates)]
    for table, names in zip(tables, candidates, strict=True):
        if not names:
            labelled, headings = next(
                pair for pair in zip(tables, candidates, strict=True) if pair[1]
            )
            raise InputError(
                labelled.argument,
                f"{labelled.argument} has classes in {headings[0]!r}, but {table.argument} has no "
                "column 'label'; give both the classes, or neither",
            )
        if not all(
            np.array_equal(table.labels(n)[0], table.labels(names[0])[0]) for n in names[1:]
        ):
            raise InputError(
                table.argument,
                f"{table.argument} has different classes in {some(names)}; rename one to 'label'",
            )
        table.choose("label", (shared or names)[0])


def list_classes(truth: Boxes, detections: Sequence[Objects]) -> tuple[list[Any], list[Codes]]:
    """The classes' names, and each table's codes. Without labels there is one class."""
    tables = [truth.table, *detections]
    filled = [table for table in tables if table.n_rows]
    if not any("label" in table for table in filled):
        return [None], [frozen(np.zeros(table.n_rows, np.int32)) for table in tables]
    _choose_labels(filled)
    used = [table.labels()[1] for table in tables]
    named = truth.classes or {
        name: name for name in in_order(name for names in used for name in names)
    }
    if len(named) > MAX_CLASSES:
        raise ValueError(f"there are {len(named):,} classes; the limit is {MAX_CLASSES:,}")
    for alike in () if truth.classes else lookalikes(used[0], _without_stop):
        if not all(isinstance(name, str) and len(name) == 1 for name in alike):  # M is not m
            raise InputError(
                truth.table.argument,
                f"{truth.table.argument} has labels that may be one: {some(alike)}. "
                "Spell them alike",
            )
    for table, table_names in () if truth.classes else zip(detections, used[1:], strict=True):
        _check_same_kind(table_names, used[0], table.argument, "labels", _without_stop)
    known = {name: code for names in (named.values(), named) for code, name in enumerate(names)}
    return list(named.values()), [table.label_codes(known, "the categories") for table in tables]
