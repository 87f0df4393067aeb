"""The truth and the predictions of a multiclass task, in terms of one list of classes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Column
from fastmedeval.errors import InputError
from fastmedeval.inputs.categories import Categories, as_categories
from fastmedeval.inputs.class_order import (
    ClassOrder,
    ascending,
    check_same_classes,
    declared_order,
    in_given_order,
    in_natural_order,
)
from fastmedeval.inputs.classes import MAX_LABELS, check_label_names, codes_into
from fastmedeval.inputs.columns import as_numbers, named_columns, reject, type_name
from fastmedeval.inputs.labels import as_labels
from fastmedeval.inputs.matrices import as_columns, as_matrix, as_number_matrix, is_table
from fastmedeval.inputs.names import Pairing, match_names, matches_all
from fastmedeval.inputs.precision import DOUBLE, precision_of
from fastmedeval.inputs.spelling import as_number, canonical, lookalikes
from fastmedeval.messages import some


class Scored(NamedTuple):
    """One model's class code for each row, or its matrix of scores."""

    values: Array
    precision: int


class Multiclass(NamedTuple):
    """Multiclass input, once it is checked. `models` is by the name of the argument."""

    order: ClassOrder
    truth: Codes
    models: dict[str, Scored]
    notes: list[str]


class _Scores(NamedTuple):
    names: list[Any] | None
    matrix: Array
    precision: int

    @classmethod
    def of(cls, table: Any, argument: str, n_rows: int) -> _Scores:
        if named_columns(table) is None:
            matrix = as_matrix(table, argument)
            precision = min(precision_of(table), precision_of(matrix))
            return cls(None, as_number_matrix(matrix, argument, n_rows), precision)
        names, columns = as_columns(table, argument)
        shown = zip(names or range(len(columns)), columns, strict=True)
        numbers = [as_numbers(column, f"{argument}[{name!r}]", n_rows) for name, column in shown]
        return cls(names, np.column_stack(numbers), max(map(precision_of, columns)))


def _one_hot(
    table: Any, labels: list[Any] | None, notes: list[str]
) -> tuple[Categories, list[Any]]:
    """Each row's class, and the classes in the order of the columns."""
    names, columns = as_columns(table, "y_true")
    layout = check_label_names(names or labels or range(len(columns)), len(columns))
    if labels is not None:
        pairing = Pairing(labels, "classes", stated=True)
        layout = [labels[i] for i in np.argsort(pairing.places(names, len(columns), "y_true"))]
        notes += pairing.notes
    flags = np.array(
        [as_labels(column, f"y_true[{n!r}]") for n, column in zip(layout, columns, strict=True)]
    )
    advice = "A table of true classes must be one-hot; for several findings a row, use multilabel"
    reject(flags.sum(axis=0) != 1, "y_true", "row{s} without exactly one 1", advice)
    places = flags.argmax(axis=0)
    found = as_categories(places, "y_true", None)
    return found.renamed([layout[place] for place in found.names()]), layout


def _check_discrete(called: Mapping[str, Categories], named: bool) -> None:
    """Fractions are scores or measurements, unless both sides agree that they are classes."""
    fractions = {
        argument: {n for n in categories.names(MAX_LABELS + 1) if isinstance(n, float) and n % 1}
        for argument, categories in called.items()
    }
    true, *predicted = fractions.values()
    for argument, found in fractions.items():
        agreed = found <= true and (named or any(other and other <= true for other in predicted))
        if found and not agreed and (argument != "y_true" or not any(predicted)):
            raise InputError(
                argument,
                f"{argument} is continuous, but it must hold class labels. If values such as "
                f"{min(found)} are classes, list them with labels=",
            )


def _declared(columns: Mapping[str, tuple[Column, Categories]]) -> list[Any] | None:
    orders = {
        a: declared
        for a, pair in columns.items()
        if (declared := declared_order(*pair)) is not None
    }
    longest = max(orders.values(), key=len, default=None)
    for argument, other_order in orders.items():
        if other_order != [name for name in longest or () if name in other_order]:
            raise InputError(
                argument,
                f"{argument} orders its classes as {some(other_order)}, but another column as "
                f"{some(longest or ())}; state the order with labels=",
            )
    return longest


def _further_classes(scores: _Scores, met: list[Any]) -> list[Any]:
    """Those that have a named column of scores but no row."""
    if scores.names is None or len(scores.names) <= len(met):
        return []
    places, stems = match_names(scores.names, met)
    if len(places) < len(met):
        return []
    further = [canonical(stem) for place, stem in enumerate(stems) if place not in places.values()]
    if isinstance(met[0], str):
        return list(map(str, further))
    numbers = map(as_number, further)
    return [n if n % 1 else int(n) for n in numbers if n is not None]


def _class_order(
    met: list[Any], declared: list[Any] | None, tables: Sequence[_Scores]
) -> ClassOrder:
    widths = {table.matrix.shape[1] for table in tables}
    if declared is not None and set(met) <= set(declared) and widths <= {len(declared)}:
        return in_given_order(declared, declared)
    classes = list(
        dict.fromkeys([*met, *(c for table in tables for c in _further_classes(table, met))])
    )
    if declared is not None and set(classes) <= set(declared):
        return in_given_order(classes, declared)
    return in_natural_order(classes)


def _check_unordered_categories(y_true: Column, classes: list[Any], argument: str) -> None:
    """A model's columns may follow such categories' codes, or the sorted classes."""
    if type_name(y_true) == "category" and not y_true.dtype.ordered:
        listed = [name for name in map(canonical, y_true.dtype.categories) if name in classes]
        if listed not in (ascending(listed), sorted(listed)):
            raise InputError(
                "y_true",
                f"y_true has the unordered categories {some(listed)}, so the columns of {argument} "
                "may be in that order or sorted; state their order with labels=",
            )


def check_multiclass(y_true: Any, predictions: Mapping[str, Any], labels: Any) -> Multiclass:
    """`predictions` holds each model's, by the name of its argument."""
    notes: list[str] = []
    stated = None if labels is None else check_label_names(labels, len(labels))
    layout = None
    if is_table(y_true):
        truth, layout = _one_hot(y_true, stated, notes)
    else:
        truth = as_categories(y_true, "y_true", None)
    n_rows, called, tables = len(truth.codes), {"y_true": truth}, {}
    for argument, prediction in predictions.items():
        if is_table(prediction, of_tuples=True):
            tables[argument] = _Scores.of(prediction, argument, n_rows)
        else:
            called[argument] = as_categories(prediction, argument, n_rows)

    if stated is not None:
        order = in_given_order(stated, stated)
    else:
        _check_discrete(
            called, any(table.matrix.shape[1] >= len(truth) for table in tables.values())
        )
        names = {
            argument: categories.names(MAX_LABELS + 1) for argument, categories in called.items()
        }
        met = list(
            dict.fromkeys([*(layout or ()), *(n for listed in names.values() for n in listed)])
        )
        given = {"y_true": None if layout else y_true, **predictions}
        declared = _declared({a: (given[a], categories) for a, categories in called.items()})
        order = _class_order(met, declared, list(tables.values()))
        check_label_names(order.classes, len(order.classes))
        check_same_classes(names)
        notes += (
            f"The classes {some(alike)} look alike, but are evaluated apart."
            for alike in lookalikes(order.classes)
        )

    # Columns that go by position follow the stated order, or that of a one-hot truth.
    across = stated or layout or order.classes
    pairing, models = Pairing(across, "classes", stated=stated is not None), {}
    in_class_order = np.argsort([order.classes.index(name) for name in across])
    for argument in predictions:
        if argument in called:
            models[argument] = Scored(codes_into(called[argument], order.classes, argument), DOUBLE)
            continue
        header, matrix, precision = tables[argument]
        if matrix.shape[1] != len(order.classes):
            raise InputError(
                argument,
                f"{argument} has {matrix.shape[1]} columns for the classes "
                f"{some(order.classes)}; pass labels= to name every column",
            )
        places = np.array(pairing.places(header, matrix.shape[1], argument))[in_class_order]
        by_name = header is not None and matches_all(header, across)
        if not (by_name or stated or layout):
            _check_unordered_categories(y_true, order.classes, argument)
            if header is None and order.classes != list(range(len(across))):
                notes.append(
                    f"The columns of {argument} were taken by position: {some(across, 50)}."
                )
        if (places != np.arange(len(places))).any():
            matrix = as_number_matrix(matrix.take(places, axis=1), argument, n_rows)
        models[argument] = Scored(matrix, precision)
    return Multiclass(
        order, codes_into(truth, order.classes, "y_true"), models, notes + pairing.notes
    )
