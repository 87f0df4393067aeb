"""Binary truth as booleans."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, frozen
from fastmedeval.errors import InputError
from fastmedeval.inputs.categories import Categories, as_categories
from fastmedeval.inputs.columns import (
    as_column,
    by_position,
    contiguous,
    is_tensor,
    plain_numbers,
    scan,
    type_name,
)
from fastmedeval.inputs.spelling import canonical, lookalikes
from fastmedeval.kernels.columns.rows import flag_equal
from fastmedeval.messages import some

_SHOWN_CLASSES = 6


def numeric_column(values: Column, argument: str) -> Array | None:
    """The column as a NumPy array if it is numeric. Text is left to its own library."""
    if (numbers := plain_numbers(values)) is not None:
        values = numbers
    elif type(values) is not np.ndarray:
        description = type_name(values).lower()
        if any(word in description for word in ("str", "cat", "enum", "dict")):
            return None
    array = as_column(values, argument)
    return array if array.dtype.kind in "biuf" else None


def standard_labels(values: Column, argument: str) -> Bools | None:
    """Booleans, 0/1 or -1/1 as booleans, quickly. None for any other labels."""
    array = numeric_column(values, argument)
    if array is None:
        return None
    if array.dtype.kind == "b":
        return contiguous(array)
    usable = array.dtype.isnative and array.dtype.char not in "eg"
    numbers = contiguous(array, None if usable else float)
    flags = np.empty(len(numbers), np.bool_)
    for negative in (0, -1):

        def count_others(rows: slice, negative: int = negative) -> int:
            return flag_equal(numbers[rows], 1, negative, flags[rows])

        if not scan(count_others, len(numbers)):
            return frozen(flags)
    return None


def list_classes(classes: Categories) -> str:
    """The first few classes, for a message."""
    return some(classes.names(_SHOWN_CLASSES + 1), _SHOWN_CLASSES)


def flag_class(classes: Categories, wanted: object) -> Bools:
    """Flag the rows of one class, which may be absent."""
    matches = [code for code, name in enumerate(classes.names()) if name == canonical(wanted)]
    return frozen(classes.codes == (matches[0] if matches else -1))


def binary_classes(values: Column, argument: str) -> Categories:
    """Encode a column that may hold no more than two classes."""
    classes = as_categories(values, argument, None)
    if len(classes) > 2:
        raise InputError(
            argument,
            f"{argument} must be binary, but it has {len(classes):,} classes: "
            f"{list_classes(classes)}; the third first appears in row {classes.first_rows[2]}",
        )
    return classes


def is_one(pos_label: object) -> bool:
    """Whether `pos_label` is the default or says the same."""
    return pos_label is None or (isinstance(pos_label, Real | np.bool_) and bool(pos_label == 1))


def default_positive(classes: Categories, argument: str) -> int:
    """1, if the classes are booleans, 0/1 or -1/1. Nothing else has an obvious positive."""
    names = set(classes.names(3))
    if not (names <= {0, 1} or names <= {-1, 1}):
        raise InputError(
            argument,
            f"{argument} has the labels {list_classes(classes)} and pos_label is not specified: "
            "name the positive class with pos_label, or use booleans, 0/1 or -1/1",
        )
    return 1


def as_labels(values: Column, argument: str, pos_label: Any = None) -> Bools:
    """True for the positive rows."""
    if is_one(pos_label) and (labels := standard_labels(values, argument)) is not None:
        return labels
    classes = binary_classes(values, argument)
    if pos_label is None:
        pos_label = default_positive(classes, argument)
    if lookalikes(classes.names()) and len(str(pos_label)) > 1:
        raise InputError(
            argument, f"{argument} spells one class in two ways: {list_classes(classes)}"
        )
    labels = flag_class(classes, pos_label)
    if len(classes) == 2 and not labels.any():
        raise InputError(
            "pos_label",
            f"pos_label={pos_label!r} is not a valid label: {argument} has {list_classes(classes)}",
        )
    return labels


def negative_class(values: Column, labels: Bools) -> set[Any]:
    """The label of the rows that are not positive, if there are any."""
    row = int(labels.argmin())
    if labels[row]:
        return set()
    if type(values) is np.ndarray and values.ndim == 1:  # small batches come by the thousand
        return {canonical(values[row])}
    if is_tensor(values) or not (isinstance(values, list) or type_name(values)):
        values = as_column(values, "y_true")
    return {canonical(as_column(by_position(values)[row : row + 1], "y_true")[0])}


def negative_notes(negatives: Mapping[str, set[Any]]) -> list[str]:
    """Say where -1 was the negative class, since some data sets write "uncertain" so."""
    return [
        f"In {argument}, -1 was taken as the negative class."
        for argument, names in negatives.items()
        if -1 in names
    ]


def predicted_labels(values: Column, argument: str, y_true: Column, pos_label: str) -> Column:
    """Predictions that are class names as booleans. Numeric scores pass through."""
    if not isinstance(as_column(values, argument)[0], str):
        return values
    predicted, true = binary_classes(values, argument), binary_classes(y_true, "y_true")
    names = {*predicted.names(), *true.names()}
    if len(names | {canonical(pos_label)}) > 2 or lookalikes(
        names - set(true.names()) | {canonical(pos_label)}
    ):
        raise InputError(
            argument,
            f"{argument} has the labels {list_classes(predicted)}, "
            f"but y_true has {list_classes(true)} and pos_label is {pos_label!r}",
        )
    return flag_class(predicted, pos_label)
