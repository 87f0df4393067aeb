"""Scikit-learn's ranking metrics."""

import math
import warnings
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Column, Floats, frozen
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inputs.classes import discrete, encode_classes
from fastmedeval.inputs.columns import all_within, as_numbers, as_scores, as_weights
from fastmedeval.inputs.labels import (
    as_labels,
    binary_classes,
    flag_class,
    standard_labels,
)
from fastmedeval.inputs.matrices import as_number_matrix
from fastmedeval.kernels.columns.classes import flag_top
from fastmedeval.metrics import averaging
from fastmedeval.metrics.common import indicators, is_matrix, target, warn_undefined
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.sweeps import sweep_once
from fastmedeval.tasks.binary.tally import join, tally_rows
from fastmedeval.tasks.multiclass.row_losses import row_summaries

_AVERAGES = ("macro", "micro", "samples", "weighted", None)
_ONE_COLUMN = "y_score should be a 1d array for a binary y_true; pass y_score[:, 1]"
NO_POSITIVES = "No positive class found in y_true, recall is set to one for all thresholds."


def scored_rows(labels: Bools, y_score: Column, sample_weight: Column) -> tuple[Rows, Array | None]:
    """Check scores and weights. If the scores became ranks, also give each rank's value."""
    scores, ranked = as_scores(y_score, "y_score", len(labels))
    return Rows(labels, scores, as_weights(sample_weight, len(labels))), ranked


def _binary_auroc(
    y_true: Column, y_score: Column, sample_weight: Column | None, max_fpr: float | None = None
) -> float:
    small = (
        curves.small_areas(y_true, y_score) if sample_weight is None and max_fpr is None else None
    )
    if small:
        area = small[0]
    else:
        truth = standard_labels(y_true, "y_true")
        if truth is None:
            classes = discrete(binary_classes(y_true, "y_true"), "y_true")
            truth = flag_class(classes, max(classes.names()))
        rows, _ = scored_rows(truth, y_score, sample_weight)
        if max_fpr is None or max_fpr == 1:
            area = curves.areas(sweep_once(rows, None))[0]
        else:
            corners = curves.roc_corners(join(tally_rows(rows, None)))
            raw = curves.partial_area(*corners, 0.0, float(max_fpr))
            area = curves.standardise(raw, 0.0, float(max_fpr))
    if math.isnan(area):
        warn_undefined(
            "Only one class is present in y_true. ROC AUC score is not defined in that case.", 3
        )
    return area


def _binary_ap(
    y_true: Column, y_score: Column, sample_weight: Column | None, pos_label: Any = 1
) -> float:
    areas = (
        curves.small_areas(y_true, y_score) if sample_weight is None and pos_label == 1 else None
    )
    if areas is None:
        rows, _ = scored_rows(as_labels(y_true, "y_true", pos_label), y_score, sample_weight)
        areas = curves.areas(sweep_once(rows, None))
    if math.isnan(areas[1]):
        warnings.warn(NO_POSITIVES, stacklevel=3)
        return 0.0
    return areas[1]


def _has_columns(y_score: Column) -> bool:
    """Whether there are several scores a row, judged without converting a long list."""
    shape = getattr(y_score, "shape", None)
    if shape is None and isinstance(y_score, list | tuple) and y_score:
        shape = (len(y_score), *np.shape(y_score[0]))
    return shape is not None and len(shape) == 2 and bool(shape[1] > 1)


def _matrix(
    y_true: Column, y_score: Column, sample_weight: Column | None
) -> tuple[Any, Array, Floats | None]:
    truth = target(y_true, "y_true")
    return (
        truth,
        as_number_matrix(y_score, "y_score", len(truth)),
        as_weights(sample_weight, len(truth)),
    )


def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Column | None = None,
) -> Any:
    """The area under the ROC curve: P(positive > negative) + P(tie) / 2.

    The greater of the two labels is the positive class. With `max_fpr`, the result is the
    area up to that false positive rate on McClish's scale, where chance is 0.5. If one
    class is absent, it is NaN with a warning. With a column of scores for each label or
    class, it is averaged as `average` and `multi_class` say.

    Reference: Hanley and McNeil (1982), Radiology 143:29-36.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    check_choice("average", average, _AVERAGES)
    check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise ValueError(f"max_fpr must be in the range (0, 1], not {max_fpr!r}")
    if not _has_columns(y_score):
        return _binary_auroc(y_true, y_score, sample_weight, max_fpr)
    truth, scores, weights = _matrix(y_true, y_score, sample_weight)
    if is_matrix(truth):
        metric = partial(_binary_auroc, max_fpr=max_fpr)
        return averaging.average_labels(
            metric, indicators(truth, "y_true").T, scores, weights, average
        )
    if scores.shape[1] == 2:
        raise ValueError(_ONE_COLUMN)
    if max_fpr not in (None, 1):
        raise ValueError("Partial AUC computation not available in multiclass setting")
    check_choice("multi_class", multi_class, ("ovo", "ovr"))
    check_choice(
        "average", average, ("macro", "weighted", None, *["micro"] * (multi_class == "ovr"))
    )
    codes = averaging.class_codes(truth, scores.shape[1], labels)
    if not all_within(frozen(row_summaries(scores, codes, None)[0]), 1 - 1.001e-5, 1 + 1.001e-5):
        raise ValueError("A multiclass y_score must hold probabilities that sum to 1 in each row")
    if multi_class == "ovr":
        return averaging.average_labels(
            _binary_auroc, averaging.one_hot(codes, scores.shape[1]), scores, weights, average
        )
    if average is None:
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'.")
    if weights is not None:
        raise InputError(
            "sample_weight", "sample_weight is not supported for multiclass one-vs-one ROC AUC"
        )
    return averaging.average_pairs(_binary_auroc, codes, scores, average == "weighted")


def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Column | None = None,
) -> Any:
    """The mean over the positives of the precision at their score, without interpolation.

    With no positives it is 0 with a warning, as in scikit-learn; `fastmedeval.evaluate`
    reports NaN instead. With a column of scores for each label or class, it is averaged.

    Returns
    -------
    float or numpy.ndarray
        One value, or with `average=None` one for each label.

    Examples
    --------
    >>> round(average_precision_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 4)
    0.8333
    """
    check_choice("average", average, _AVERAGES)
    if not _has_columns(y_score):
        return _binary_ap(y_true, y_score, sample_weight, pos_label)
    if pos_label != 1:
        raise ValueError("Parameter pos_label is fixed to 1 for multiclass and multilabel y_true")
    truth, scores, weights = _matrix(y_true, y_score, sample_weight)
    if is_matrix(truth):
        return averaging.average_labels(
            _binary_ap, indicators(truth, "y_true").T, scores, weights, average
        )
    classes, (codes,) = encode_classes({"y_true": truth})
    if len(classes) < 3:
        raise ValueError(_ONE_COLUMN)
    return averaging.average_labels(
        _binary_ap, averaging.one_hot(codes, len(classes)), scores, weights, average
    )


def top_k_accuracy_score(
    y_true: Column,
    y_score: Column,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Column | None = None,
    labels: Column | None = None,
) -> float:
    """The share, or without `normalize` the number, of rows whose class is among the top `k`.

    Columns follow the sorted classes, and a later one wins a tie. Two classes take one column,
    the greater's, which wins above 0.5 or, unless all scores lie from 0 to 1, above 0.

    Returns
    -------
    float
        The share or the number of hits.

    Examples
    --------
    >>> top_k_accuracy_score([0, 1, 2], [[5, 3, 2], [4, 3, 1], [6, 3, 1]], normalize=False)
    2.0
    """
    if not (isinstance(k, Integral) and k >= 1):
        raise ValueError(f"k must be a positive integer, not {k!r}")
    truth = target(y_true, "y_true")
    convert = as_number_matrix if _has_columns(y_score) else as_numbers
    scores, weights = convert(y_score, "y_score", len(truth)), as_weights(sample_weight, len(truth))
    if scores.shape[1:] == (2,):
        raise ValueError(_ONE_COLUMN)
    n_classes = scores.shape[1] if scores.ndim == 2 else 2
    codes, hits = averaging.class_codes(truth, n_classes, labels), np.ones(len(truth), bool)
    if k >= n_classes:
        warn_undefined(f"With k={k} and {n_classes} classes, every row is a hit.")
    elif scores.ndim == 1:
        hits = (scores > (0.5 if all_within(scores, 0.0, 1.0) else 0)) == codes
    else:
        pieces = parallel.chunks(len(hits), 16)
        parallel.run(lambda rows: flag_top(scores[rows], codes[rows], k, hits[rows]), pieces, None)
    found = np.count_nonzero(hits) if weights is None else weights @ hits
    return float(found / (len(hits) if weights is None else weights.sum()) if normalize else found)
