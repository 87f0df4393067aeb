"""Each label's right, true and predicted rows, from which its scores and their averages follow."""

import math
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Column, Floats
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inputs.columns import as_array, as_weights, contiguous
from fastmedeval.kernels.columns.classes import count_indicators
from fastmedeval.metrics.classification import multilabel
from fastmedeval.metrics.common import target, warn_undefined
from fastmedeval.tasks.multiclass.crosstab import Crosstab

ZeroDivision = str | float


def _count(true: Bools, predicted: Bools, weights: Floats | None) -> Floats:
    def count(rows: slice) -> Floats:
        return count_indicators(
            true[rows], predicted[rows], None if weights is None else weights[rows]
        )

    true, predicted = contiguous(true), contiguous(predicted)
    return np.sum(parallel.run(count, parallel.chunks(len(true), 16), None), axis=0)


class LabelCounts(NamedTuple):
    """`sums` are `[right, true or predicted, label]`; or by row, in place of the label."""

    sums: Floats
    names: list[Any]
    classes: list[Any] | None  # all that occur; None for a multilabel matrix
    total: float  # the weight of the rows
    row_weights: Floats | None = None  # if the sums are by row

    @classmethod
    def of(
        cls, y_true: Column, y_pred: Column, labels: Any, weights: Any, by_row: bool = False
    ) -> LabelCounts:
        """Count the given labels, or else all that occur."""
        y_true, y_pred = target(y_true, "y_true"), target(y_pred, "y_pred")
        names = None if labels is None else as_array(labels, "labels").tolist()
        if not (both := multilabel(y_true, y_pred)):
            if by_row:
                raise ValueError(
                    "Samplewise metrics are not available outside of multilabel classification"
                )
            table = Crosstab.of(y_true, y_pred, weights)
            sums, kinds = (
                table.margins(names),
                [getattr(y, "dtype", None) for y in (y_true, y_pred)],
            )
            if names is None and all(isinstance(k, np.dtype) and k.kind in "biuf" for k in kinds):
                names = np.array(table.classes, np.result_type(*kinds)).tolist()  # True, not 1
            return cls(
                sums, table.classes if names is None else names, table.classes, table.weights.sum()
            )
        if names is not None and not set(names) <= set(range(both[0].shape[1])):
            raise ValueError("All labels must be in [0, n labels) for multilabel targets")
        true, predicted = both if names is None else (side[:, names] for side in both)
        names, weights = names or list(range(true.shape[1])), as_weights(weights, len(true))
        total = len(true) if weights is None else weights.sum()
        if by_row:
            flags = true & predicted, true, predicted
            sums = np.array([np.einsum("ij->i", flag, dtype=float) for flag in flags])
            return cls(sums if weights is None else sums * weights, names, None, total, weights)
        return cls(_count(true, predicted, weights), names, None, total)

    @classmethod
    def to_average(
        cls, y_true: Column, y_pred: Column, labels: Any, pos_label: Any, average: Any, weights: Any
    ) -> LabelCounts:
        """Count what an average is over. That of "binary" is over `pos_label` alone."""
        check_choice("average", average, ("binary", "micro", "macro", "weighted", "samples", None))
        if average != "binary":
            if pos_label not in (None, 1):
                message = f"pos_label (set to {pos_label!r}) is ignored when average != 'binary'."
                warnings.warn(message, stacklevel=3)
            return cls.of(y_true, y_pred, labels, weights, average == "samples")
        counts = cls.of(y_true, y_pred, None, weights)
        if (classes := counts.classes) is None or len(classes) > 2:
            kind = "multilabel-indicator" if classes is None else "multiclass"
            raise ValueError(f"Target is {kind} but average='binary'. Choose another average")
        if len(classes) == 2 and pos_label not in classes:
            raise InputError(
                "pos_label",
                f"pos_label={pos_label} is not a valid label. It should be one of {classes}",
            )
        sums = counts.sums @ np.array([[name == pos_label] for name in classes])
        return counts._replace(sums=sums, names=[pos_label])

    def score(
        self,
        beta: float | None,
        average: str | None,
        zero_division: ZeroDivision,
        warns: bool = True,
    ) -> Any:
        """Give an F-score, of which precision has the beta 0 and recall an infinite one.

        Without a beta it is the Jaccard index.
        """
        if not (isinstance(zero_division, Real) and math.isnan(zero_division)) or beta is None:
            check_choice("zero_division", zero_division, ("warn", 0, 1))
        sums = self.sums.sum(axis=1, keepdims=True) if average == "micro" else self.sums
        right, true, predicted = sums
        if beta is None:
            divisor = true + predicted - right
        else:
            divisor = true if math.isinf(beta) else (beta**2 * true + predicted) / (1 + beta**2)
        scores = np.full(len(right), 0.0 if zero_division == "warn" else float(zero_division))
        np.divide(right, divisor, out=scores, where=divisor > 0)
        if warns and zero_division == "warn" and not divisor.all():
            title = {None: "Jaccard", 0: "Precision", math.inf: "Recall"}.get(beta, "F-score")
            advice = "Use `zero_division` to control this."
            warn_undefined(f"{title} is ill-defined and being set to 0.0. {advice}", 3)
        if average is None:
            return scores
        defined, weights = ~np.isnan(scores), true if average == "weighted" else self.row_weights
        if weights is not None and weights[defined].any():
            return float(scores[defined] @ weights[defined] / weights[defined].sum())
        return float(scores[defined].mean()) if defined.any() else math.nan

    def as_given(self, counts: Floats, sample_weight: Column | None) -> Array:
        """Give sums as integers where they count rows, or whole weights of a matrix's rows."""
        is_whole = sample_weight is None or (
            self.classes is None and as_array(sample_weight, "sample_weight").dtype.kind in "biu"
        )
        return counts.astype(np.int64) if is_whole else counts
