"""The one order of a set of classes: stated, declared by their type, or numeric."""

import enum
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Column, Described, Floats
from fastmedeval.inputs.categories import Categories, as_categories
from fastmedeval.inputs.columns import type_name
from fastmedeval.inputs.spelling import as_number, lookalikes
from fastmedeval.messages import some


class ClassOrder(NamedTuple):
    """Classes, and where each lies on their scale. Text in no stated order has no scale."""

    classes: list[Any]
    grades: Floats | None


def declared_order(values: Column, found: Categories) -> list[Any] | None:
    """The values of an ordered categorical or an enum, whether or not they occur."""
    if isinstance(values, Described):
        return values.categories
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "ordered", False) or type_name(values).startswith("Enum"):
        return as_categories(dtype.categories, "categories", None).names()  # type: ignore[union-attr]
    if getattr(getattr(values, "type", None), "ordered", False):  # Arrow
        whole = values.combine_chunks() if hasattr(values, "chunks") else values
        return as_categories(whole.dictionary, "categories", None).names()
    first = next((name for name in found.names(2) if name is not None), None)
    return list(type(first)) if isinstance(first, enum.Enum) else None


def _numbers(classes: Collection[Any]) -> Floats | None:
    numbers = list(map(as_number, classes))
    return None if None in numbers or len(set(numbers)) < len(numbers) else np.array(numbers)


def ascending(values: Collection[Any]) -> list[Any]:
    """Numbers by size, also where they are text, and other values as Python sorts them."""
    ordered = sorted(values)
    numbers = _numbers(ordered) if ordered and isinstance(ordered[0], str) else None
    return ordered if numbers is None else [ordered[i] for i in np.argsort(numbers)]


def in_given_order(classes: Sequence[Any], scale: Sequence[Any]) -> ClassOrder:
    """Some of the classes of a scale. Numbers that rise or fall along it keep their distances."""
    numbers, places = _numbers(scale), {name: place for place, name in enumerate(scale)}
    if numbers is None or len(set(np.sign(np.diff(numbers)).tolist())) > 1:
        numbers = np.arange(len(scale), dtype=float)
    kept = sorted(map(places.__getitem__, classes))
    return ClassOrder([scale[place] for place in kept], numbers[kept])


def in_natural_order(classes: Collection[Any]) -> ClassOrder:
    """For classes of which nothing is stated or declared."""
    try:
        ordered = ascending(classes)
    except TypeError:
        raise ValueError(f"the labels mix text and numbers: {some(classes)}") from None
    return ClassOrder(
        ordered, np.arange(2.0)[: len(ordered)] if len(ordered) < 3 else _numbers(ordered)
    )


def check_same_classes(columns: Mapping[str, Sequence[Any]]) -> None:
    """Raise if columns of labels spell their classes differently, which would count as errors."""
    used = {argument: set(names) for argument, names in columns.items()}
    every = dict.fromkeys(name for names in columns.values() for name in names)
    for alike in lookalikes(every):
        if not any(spellings.issuperset(alike) for spellings in used.values()):
            where = (f"{n!r} in {next(a for a in used if n in used[a])}" for n in alike)
            raise ValueError(
                f"one class is spelt in two ways: {' and '.join(where)}. Spell it alike"
            )
    for (first, names), (argument, other_names) in itertools.combinations(columns.items(), 2):
        if len(names) > 1 < len(other_names) and used[first].isdisjoint(other_names):
            raise ValueError(
                f"{first} uses the labels {some(names)}, but {argument} uses {some(other_names)}"
            )
