"""What the multiclass losses need from each row of probabilities."""

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Codes, Floats, Scores
from fastmedeval.kernels.columns.classes import read_rows


def row_summaries(
    matrix: Scores, truth: Codes, n_jobs: int | None
) -> tuple[Floats, Floats, Floats]:
    """Each row's sum, its score for the true class, and its squared distance from the truth."""
    sums, of_truth, squares = np.empty((3, len(truth)))

    def read(rows: slice) -> None:
        read_rows(matrix[rows], truth[rows], sums[rows], of_truth[rows], squares[rows])

    parallel.run(read, parallel.chunks(len(truth), 16), n_jobs)
    return sums, of_truth, squares
