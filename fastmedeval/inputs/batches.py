"""Checks on a part of a cohort, which must hold for all the parts together."""

import operator
from typing import Any

import numpy as np

from fastmedeval.arrays import Bools, Column, Scores
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import as_column, as_scores
from fastmedeval.inputs.labels import as_labels, negative_class
from fastmedeval.messages import some


def _has_rows(column: Column) -> bool:
    shape = getattr(column, "shape", None)  # of a tensor, it is quicker than the length
    return shape[:1] != (0,) if isinstance(shape, tuple) else operator.length_hint(column, 1) > 0


def is_empty(*columns: Column) -> bool:
    """Whether a batch is known to have no rows, as at the end of some loaders."""
    for column in columns:
        if not is_empty(*column.values()) if type(column) is dict else _has_rows(column):
            return False
    return True


def batch_labels(y_true: Column, pos_label: Any) -> tuple[Bools, set[Any]]:
    """True for the positive rows, and the other class's label if it occurs."""
    labels = as_labels(y_true, "y_true", pos_label)
    return labels, negative_class(y_true, labels)


def check_one_negative(negatives: set[Any], pos_label: Any) -> None:
    """Raise if the parts name the negative class differently, as a misspelt label does."""
    if len(negatives) > 1:
        raise InputError(
            "y_true",
            f"y_true must be binary, but besides the positive label "
            f"{1 if pos_label is None else pos_label!r} it has {some(sorted(negatives, key=repr))}",
        )


def batch_scores(y_score: Column, argument: str, n_rows: int | None) -> Scores:
    """Floats that tie with another part's only where the values do."""
    array = as_column(y_score, argument, n_rows)
    scores, ranked = as_scores(array, argument, n_rows)
    if ranked is not None or (array.dtype.kind in "iu" and np.abs(scores).max() >= 2**53):
        raise InputError(argument, f"{argument} has values that a float64 cannot hold exactly")
    return scores
