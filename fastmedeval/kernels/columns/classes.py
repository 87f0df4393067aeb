"""Passes over class codes, and over matrices with a row a case and a column a class."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, Scores
from fastmedeval.kernels.runtime.jit import helper, kernel

u64 = np.uint64
_BLOCK = 256


@kernel
def transpose_rows(matrix: Scores, start: int, stop: int, out: Scores) -> None:
    """Copy a range of rows into the columns of `out`, a block that fits the cache at a time."""
    for first in range(start, stop, _BLOCK):
        for column in range(matrix.shape[1]):
            for row in range(first, min(first + _BLOCK, stop)):
                out[column, u64(row)] = matrix[u64(row), column]


@kernel
def integer_range(values: Array) -> tuple[int, int]:
    """The lowest and the highest."""
    lowest = highest = values[0]
    for row in range(len(values)):
        lowest, highest = min(lowest, values[row]), max(highest, values[row])
    return lowest, highest


@kernel
def count_pairs(
    first: Array, second: Array, lowest: int, weights: Floats | None, table: Floats
) -> None:
    """Add each row's weight to `table[first - lowest, second - lowest]`."""
    if weights is None and len(table) == 2:  # sums stay in registers, which cells do not
        n_first = n_second = n_both = 0
        for row in range(len(first)):
            a, b = first[row] - lowest, second[row] - lowest
            n_first, n_second, n_both = n_first + a, n_second + b, n_both + (a & b)
        table[0, 0] += len(first) - n_first - n_second + n_both
        table[0, 1] += n_second - n_both
        table[1, 0] += n_first - n_both
        table[1, 1] += n_both
        return
    for row in range(len(first)):
        table[u64(first[row] - lowest), u64(second[row] - lowest)] += (
            1.0 if weights is None else weights[row]
        )


@kernel
def count_indicators(true: Bools, predicted: Bools, weights: Floats | None) -> Floats:
    """Sum each column's rows that both matrices flag, that the first does, and the second."""
    cells = np.zeros((true.shape[1], 4))
    for row in range(len(true)):
        for column in range(true.shape[1]):
            cell = u64(2 * true[row, column] + predicted[row, column])
            cells[column, cell] += 1.0 if weights is None else weights[row]
    sums = np.empty((3, true.shape[1]))
    for column in range(true.shape[1]):
        both = sums[0, column] = cells[column, 3]
        sums[1, column], sums[2, column] = both + cells[column, 2], both + cells[column, 1]
    return sums


@kernel
def read_rows(matrix: Scores, truth: Codes, sums: Floats, true: Floats, errors: Floats) -> None:
    """Give each row's sum, its true class's score, and its squared distance from the truth."""
    for row in range(len(matrix)):
        total = squares = 0.0
        true_class = u64(truth[row])
        for column in range(matrix.shape[1]):
            total += matrix[row, column]
            squares += (np.float64(matrix[row, column]) - (u64(column) == true_class)) ** 2
        sums[row], true[row], errors[row] = total, matrix[row, true_class], squares


@helper
def _count_ahead(scores: Scores, true_class: np.uint64, later_wins: bool) -> int:
    """Count the classes that outrank the true one. Their order settles ties."""
    true, n_ahead = scores[true_class], 0
    for column in range(len(scores)):
        wins_tie = u64(column) > true_class if later_wins else u64(column) < true_class
        n_ahead += (scores[column] > true) | ((scores[column] == true) & wins_tie)
    return n_ahead


@kernel
def flag_top(matrix: Scores, truth: Codes, k: int, hits: Bools) -> None:
    """Flag the rows whose true class is among the top `k`. Later columns win ties."""
    for row in range(len(matrix)):
        hits[row] = _count_ahead(matrix[row], u64(truth[row]), True) < k


@kernel
def rank_rows(matrix: Scores, truth: Codes, top: Codes, ahead: Codes) -> int:
    """Per row: the top class, and how many are ahead of the true one. Earlier columns win ties.

    Returns the number of rows whose top score is shared.
    """
    n_tied = 0
    for row in range(len(matrix)):
        best, highest, n_highest = 0, matrix[row, 0], 0
        for column in range(matrix.shape[1]):
            score = matrix[row, column]
            best = column if score > highest else best
            n_highest = 1 if score > highest else n_highest + (score == highest)
            highest = max(highest, score)
        top[row], ahead[row] = best, _count_ahead(matrix[row], u64(truth[row]), False)
        n_tied += n_highest > 1
    return n_tied
