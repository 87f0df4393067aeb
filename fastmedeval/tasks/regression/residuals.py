"""Sums of errors between two columns, in one pass and without an array of errors."""

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Floats
from fastmedeval.kernels.columns.moments import error_sums


def sum_errors(
    truth: Array,
    predicted: Array,
    weights: Floats | None,
    centre: float = 0.0,
    n_jobs: int | None = None,
) -> list[float]:
    """Run `error_sums` on threads. The result is not finite if any value is not."""

    def add(rows: slice) -> Floats:
        return error_sums(
            truth[rows], predicted[rows], None if weights is None else weights[rows], centre
        )

    if len(truth) < parallel.SCAN_ROWS:
        sums = add(slice(None))
    else:
        sums = np.sum(
            parallel.run(add, parallel.chunks(len(truth), len(truth) >> 18), n_jobs), axis=0
        )
    return list(sums.tolist())
