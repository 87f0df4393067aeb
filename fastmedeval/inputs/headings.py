"""The usual names of the columns in tables of boxes, lesions and marks."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from fastmedeval.errors import InputError
from fastmedeval.messages import some

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
_IDS = "image_id case_id image img_id image_name file_name case scan_id seriesuid patient_id"
SPELLINGS = {
    "image_id": _IDS.split(),
    "case_id": _IDS.split(),
    "label": [
        "label",
        "labels",
        "class_name",
        "category_name",
        "label_name",
        "class",
        "classes",
        "category",
        "class_label",
        "category_id",
        "class_id",
        "label_id",
        "cls",
        "class_ids",
        "category_ids",
        "class_index",
        "finding_label",
    ],
    "score": ["score", "scores", "confidence", "conf", "probability", "prob"],
    "crowd": ["crowd", "iscrowd"],
    "area": ["area"],
    "target": ["target"],
    "diameter": ["diameter", "diameter_mm"],
}

_Axes = tuple[str, str, str]
_LOWEST, _PLAIN = ("xmin", "ymin", "zmin"), ("x", "y", "z")
_ZEROTH, _FIRST, _LEFT = ("x0", "y0", "z0"), ("x1", "y1", "z1"), ("left", "top", "front")
_CENTERS = [
    ("center_x", "center_y", "center_z"),
    ("x_center", "y_center", "z_center"),
    ("cx", "cy", "cz"),
    ("coordx", "coordy", "coordz"),
]
_SIZES = [("width", "height", "depth"), ("w", "h", "d")]
# Corners come first, because a width and a height beside them are the image's.
_BOXES: list[tuple[_Axes, _Axes, BoxFormat]] = [
    (_LOWEST, ("xmax", "ymax", "zmax"), "xyxy"),
    (_ZEROTH, _FIRST, "xyxy"),
    (_FIRST, ("x2", "y2", "z2"), "xyxy"),
    (_LEFT, ("right", "bottom", "back"), "xyxy"),
]
_BOXES += [(a, b, "xywh") for b in _SIZES[::-1] for a in (_LOWEST, _ZEROTH, _FIRST, _LEFT, _PLAIN)]
_BOXES += [(a, b, "cxcywh") for b in _SIZES[::-1] for a in _CENTERS]
_A_SIZE = re.compile(r"(?i)(width|height|(\b|_)[wh])\W*$")
_FORMATS = (
    "box_format=xyxy for two corners, xywh for the lowest corner and the size, "
    "or cxcywh for the centre and the size"
)


class Layout(NamedTuple):
    """One column of several numbers a row, or a column for each number."""

    columns: list[Any]
    box_format: BoxFormat | None = None  # None for centres


@functools.lru_cache(maxsize=1024)
def _key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _present(spellings: Iterable[str], names: Iterable[Any]) -> list[Any]:
    keys = [(_key(name), name) for name in names]
    return [name for wanted in map(_key, spellings) for key, name in keys if key == wanted]


def _all_of(spellings: Sequence[str], names: Sequence[Any]) -> list[Any] | None:
    found = [
        [spelling] if spelling in names else _present([spelling], names) for spelling in spellings
    ]
    return (
        [present[0] for present in found] if all(len(present) == 1 for present in found) else None
    )


def candidates(role: str, names: Iterable[Any]) -> list[Any]:
    """The columns that may hold something. One with its very name has no rivals."""
    names = list(names)
    if role in names:
        return [role]
    return _present([role], names) or _present(SPELLINGS[role], names)


def check_box_format(box_format: Any) -> BoxFormat | None:
    """Check `box_format`. None leaves it to the columns' names."""
    if box_format is not None and box_format not in get_args(BoxFormat):
        raise ValueError(f"write {_FORMATS}, not {box_format!r}")
    return box_format  # type: ignore[no-any-return]


def box_layout(names: Iterable[Any], box_format: BoxFormat | None, argument: str) -> Layout | None:
    """Where a table has its boxes. `box_format` decides what the names leave open."""
    names = list(names)
    if found := _present(["box", "boxes"], names):
        return Layout(found[:1], box_format or "xyxy")
    for first, second, named in _BOXES:
        for n_axes in (3, 2):
            if columns := _all_of([*first[:n_axes], *second[:n_axes]], names):
                if n_axes == 2 and named != "xyxy" and (lone := _present(first[2:], names)):
                    raise InputError(
                        argument, f"{argument} has {lone[0]!r}, but no column {second[2]!r}"
                    )
                is_centre = first is _PLAIN and box_format == "cxcywh"
                return Layout(columns, "cxcywh" if is_centre else named)
    if found := _present(["bbox", "bboxes"], names):
        return Layout(found[:1], _stated(box_format, f"the column {found[0]!r} of {argument}"))
    return None


def _stated(box_format: BoxFormat | None, subject: str) -> BoxFormat:
    if box_format is None:
        raise ValueError(f"say what is in {subject}: {_FORMATS}")
    return box_format


def format_of(columns: Sequence[str], box_format: BoxFormat | None) -> BoxFormat:
    """Tell the format of columns listed as a box: corners, unless they are named as sizes."""
    if box_format is not None or not _A_SIZE.search(columns[-1]):
        return box_format or "xyxy"
    layout = box_layout(columns, None, "the box")
    known = layout.box_format if layout and layout.columns == list(columns) else None
    return _stated(known, f"the columns {some(columns)}")


def usual_names(box_format: BoxFormat | None, n_axes: int) -> list[str]:
    """Names that leave no doubt about the format. Without one, those of a centre."""
    if box_format is None:
        return list(_CENTERS[0][:n_axes])
    first, second, _ = next(box for box in _BOXES if box[2] == box_format)
    return [*first[:n_axes], *second[:n_axes]]


def center_layout(names: Iterable[Any]) -> Layout | None:
    """Where a table has its centres. Beside a width, x and y may be a corner."""
    names = list(names)
    if found := _present(["center", "centre"], names):
        return Layout(found[:1])
    has_sizes = any(_all_of(sizes[:2], names) for sizes in _SIZES) and not candidates(
        "diameter", names
    )
    for axes in _CENTERS if has_sizes else [_PLAIN, *_CENTERS]:
        if columns := _all_of(axes, names) or _all_of(axes[:2], names):
            return Layout(columns)
    return None


def is_table(mapping: Iterable[Any], id_column: str) -> bool:
    """Whether a mapping's keys are those of columns, and not of models or cases."""
    keys = list(mapping)
    if {id_column, "annotations", "score", "box", "center"}.intersection(keys):
        return True
    places = ["box", "boxes", "bbox", "bboxes", "center", "centre", *(box[0][0] for box in _BOXES)]
    return bool(_present(SPELLINGS[id_column], keys) and _present(places, keys))


def header_words(id_column: str) -> list[str]:
    """Names that tell a file's header from its other rows."""
    return [*SPELLINGS[id_column], "patientId", "label", "score", "xmin", "x_min", "x", "coordX"]
