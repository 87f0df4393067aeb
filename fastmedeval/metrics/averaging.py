"""Scikit-learn's ways of averaging a ranking metric over classes, labels or samples."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, Floats, Scores
from fastmedeval.errors import InputError
from fastmedeval.inputs.classes import encode_classes
from fastmedeval.inputs.columns import as_array
from fastmedeval.inputs.matrices import transposed

Binary = Callable[[Bools, Scores, Floats | None], float]
"""A metric of labels, scores and weights."""


def average_labels(
    metric: Binary, truth: Bools, scores: Scores, weights: Floats | None, average: str | None
) -> Any:
    """`truth` is `[label, row]` and `scores` is `[row, label]`."""
    if truth.T.shape != scores.shape:
        raise InputError(
            "y_score", f"y_score needs the shape {truth.T.shape}, but it has {scores.shape}"
        )
    if average == "micro":
        repeated = None if weights is None else np.repeat(weights, len(truth))
        return metric(truth.T.ravel(), scores.ravel(), repeated)
    shares: Array | None = None
    if average == "weighted":
        shares = np.array(
            [
                np.count_nonzero(flags) if weights is None else weights[flags].sum()
                for flags in truth
            ]
        )
        if np.isclose(shares.sum(), 0):
            return 0
    if average == "samples":
        values, shares = (
            [metric(*columns, None) for columns in zip(truth.T, scores, strict=True)],
            weights,
        )
    else:
        values = [metric(a, b, weights) for a, b in zip(truth, transposed(scores), strict=True)]
    if average is None:
        return np.array(values)
    return float(
        np.mean(values)
        if shares is None
        else np.average(np.where(shares, values, 0), weights=shares)
    )


def one_hot(codes: Codes, n_classes: int) -> Bools:
    """Flag the rows of each class, as `[class, row]`."""
    return np.asarray(codes == np.arange(n_classes, dtype=np.int32)[:, None])


def class_codes(y_true: Column, n_columns: int, labels: Column | None) -> Codes:
    """Each row's column of scores, where those follow the sorted classes."""
    given = None if labels is None else as_array(labels, "labels").tolist()
    if given is not None and given != sorted(set(given)):
        raise ValueError("Parameter 'labels' must be unique and ordered")
    classes, (codes,) = encode_classes({"y_true": y_true}, given)
    if len(classes) != n_columns:
        raise ValueError(f"There are {len(classes)} classes, but y_score has {n_columns} columns")
    return codes


def average_pairs(metric: Binary, codes: Codes, scores: Scores, weighted: bool) -> float:
    """One-vs-one, over the classes that occur."""
    members = {k: rows for k in range(scores.shape[1]) if len(rows := np.flatnonzero(codes == k))}
    columns, values, sizes = transposed(scores), [], []
    for a, b in itertools.combinations(members, 2):
        rows = np.concatenate([members[a], members[b]])
        is_a = np.arange(len(rows)) < len(members[a])
        values.append(
            (metric(is_a, columns[a][rows], None) + metric(~is_a, columns[b][rows], None)) / 2
        )
        sizes.append(len(rows))
    return float(np.average(values, weights=sizes if weighted else None))
