"""A batch's arguments taken apart into arrays of their own, and many batches put together again."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from fastmedeval.arrays import Array, Column, Described
from fastmedeval.engine.groups import Bands, Crossed
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.class_order import declared_order
from fastmedeval.inputs.columns import as_array, is_tensor, named_columns, plain_numbers
from fastmedeval.inputs.matrices import as_matrix, is_table
from fastmedeval.inputs.precision import BFLOAT, precision_of
from fastmedeval.inputs.rows import NamedColumns

# What holds a column ("key", "column", "crossed" or "bands"), and under what name.
Step = tuple[str, Any]
Place = tuple[Step, ...]  # the first step's name is the argument


class Piece(NamedTuple):
    """One batch's copy of a column or a matrix."""

    values: Array
    is_bfloat: bool = False
    categories: list[Any] | None = None  # if they are ordered


def describe(place: Place) -> str:
    """Name a column as messages do."""
    (_, argument), *steps = place
    return str(argument) + "".join(f"[{n!r}]" for kind, n in steps if kind in ("key", "column"))


def _as_array(column: Column, argument: str, holds_names: bool) -> tuple[Array, list[Any] | None]:
    """Give a column of any library as an array, with its categories if they are ordered."""
    if is_table(column, of_tuples=not holds_names):
        return as_matrix(column, argument), None
    if holds_names and plain_numbers(column) is None:
        found = as_categories(column, argument, None, allow_missing=True)
        names = np.fromiter(found.names(), object, len(found))
        return names[found.codes], declared_order(column, found)
    return as_array(column, argument), None


def _parts(value: Any) -> dict[Step, Any] | None:
    if isinstance(value, Bands):
        return {("bands", value.edges): value.values}
    if isinstance(value, Crossed):
        return {("crossed", i): part for i, part in enumerate(value.parts)}
    kind, columns = "key" if isinstance(value, Mapping) else "column", named_columns(value)
    return None if columns is None else {(kind, name): c for name, c in columns.items()}


def take_apart(value: Any, place: Place, holds_names: bool) -> list[tuple[Place, Piece]]:
    """Copy each column within an argument. `holds_names` says that it has ids or classes."""
    if type(value) is np.ndarray and value.dtype != object:
        values, categories = value, None
    elif is_tensor(value):
        values, categories = as_array(value, place[0][1]), None
    elif (parts := _parts(value)) is None:
        values, categories = _as_array(value, describe(place), holds_names)
    else:
        holds_names &= not isinstance(value, Bands)
        each = (take_apart(part, (*place, step), holds_names) for step, part in parts.items())
        return list(itertools.chain(*each))
    is_bfloat = values.dtype.char == "f" and precision_of(value) == BFLOAT
    return [
        (place, Piece(values.copy() if values.ndim else values.flatten(), is_bfloat, categories))
    ]


def join(pieces: Sequence[Piece]) -> Piece:
    """Put a column's pieces end to end. Numbers do not turn into text on the way."""
    arrays = [piece.values for piece in pieces]
    kinds = {array.dtype.kind for array in arrays}
    is_mixed = len(kinds) > 1 and not kinds <= set("biuf")
    values = (
        arrays[0]
        if len(arrays) == 1
        else np.concatenate(arrays, dtype=object if is_mixed else None)
    )
    return Piece(values, all(piece.is_bfloat for piece in pieces), pieces[0].categories)


def put_together(pieces: Mapping[Place, Piece]) -> Any:
    """Undo `take_apart`."""
    if () in pieces:
        values, is_bfloat, categories = pieces[()]
        if not (is_bfloat or categories):
            return values
        column = cast(Described, values.view(Described))
        column.precision, column.categories = BFLOAT if is_bfloat else None, categories
        return column
    within: dict[Step, dict[Place, Piece]] = defaultdict(dict)
    for place, piece in pieces.items():
        within[place[0]][place[1:]] = piece
    parts = {name: put_together(inner) for (_, name), inner in within.items()}
    match next(iter(within), None):
        case ("bands", edges):
            return Bands(parts[edges], edges)
        case ("crossed", _):
            return Crossed(tuple(parts.values()))
        case ("column", _):
            return NamedColumns(parts)
    return parts
