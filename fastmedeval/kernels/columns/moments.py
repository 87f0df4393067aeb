"""Sums over rows and units, behind variances and weighted means."""

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.kernels.runtime.jit import kernel
from fastmedeval.kernels.runtime.simd import convert, full, load, store, where

u64 = np.uint64
_WIDTH = 16
_BANKS, _FEW_CODES = 8, 256


@kernel
def sum_by_code(codes: Codes, values: Floats | None, n_codes: int) -> Floats:
    """The sum of the values, or the number of rows, that has each code."""
    # With few codes, each sum would wait for the one before; several banks take turns.
    last_bank = u64(_BANKS - 1 if n_codes <= _FEW_CODES else 0)
    sums = np.zeros(n_codes * (np.int64(last_bank) + 1))
    for row in range(len(codes)):
        place = u64(codes[row]) + (u64(row) & last_bank) * u64(n_codes)
        sums[place] += 1.0 if values is None else values[row]
    for banked in range(len(sums) - 1, n_codes - 1, -1):
        sums[banked - n_codes] += sums[banked]
    return sums[:n_codes]


@kernel
def highest_by_code(codes: Codes, values: Array, n_codes: int) -> Array:
    """Give the highest of the values that have each code."""
    highest = np.full(n_codes, -np.inf, values.dtype)
    for row in range(len(codes)):
        highest[u64(codes[row])] = max(highest[u64(codes[row])], values[row])
    return highest


@kernel
def _look_up(table: Floats, codes: Codes, factors: Floats | None, out: Floats) -> None:
    for row in range(len(codes)):
        value = table[u64(codes[row])]
        out[row] = value if factors is None else value * factors[row]


def look_up(table: Floats, codes: Codes, factors: Floats | None) -> Floats:
    """Give `table[codes]`, times the factors if there are any."""
    values = np.empty(len(codes))  # unlike Numba's, NumPy's large arrays get huge pages
    _look_up(frozen(table), codes, factors, values)
    return values


@kernel
def bin_noise(
    bins: Codes, labels: Bools, risks: Floats, weights: Floats | None, lines: Floats
) -> Floats:
    """Sum p (1 - p) in each bin, and the square of the bin's line in y - p, in several banks."""
    banks = np.zeros((_BANKS, len(lines), 2))
    for row in range(len(bins)):
        row_bin, weight = u64(bins[row]), 1.0 if weights is None else weights[row]
        influence = lines[row_bin, 0] + lines[row_bin, 1] * (labels[row] - risks[row])
        banks[row % _BANKS, row_bin, 0] += weight * risks[row] * (1 - risks[row])
        banks[row % _BANKS, row_bin, 1] += weight * influence * influence
    return banks


def sum_of_products(x: Floats, y: Floats) -> float:
    """Give a dot product whose last bits, unlike BLAS's, do not depend on a thread count."""
    return float(np.einsum("i,i", x, y))


@kernel
def error_sums(truth: Array, predicted: Array, weights: Floats | None, centre: float) -> Floats:
    """The weighted sums of 1, |error|, error², `truth - centre` and its square."""
    whole = len(truth) - len(truth) % _WIDTH
    total = absolute = squared = offset = spread = full(0.0, _WIDTH)
    for start in range(0, whole, _WIDTH):
        true = convert(load(truth, start, _WIDTH), np.float64)
        error = convert(load(predicted, start, _WIDTH), np.float64) - true
        weight = full(1.0, _WIDTH) if weights is None else load(weights, start, _WIDTH)
        true -= centre
        total += weight
        absolute += weight * where(error < 0.0, error * -1.0, error)
        squared += weight * error * error
        offset += weight * true
        spread += weight * true * true
    lanes, sums = np.empty((5, _WIDTH)), np.zeros(5)
    for row, vector in enumerate((total, absolute, squared, offset, spread)):
        store(lanes, row * _WIDTH, vector)
        for lane in range(_WIDTH):
            sums[row] += lanes[row, lane]
    for i in range(whole, len(truth)):
        centred, miss = (
            np.float64(truth[i]) - centre,
            np.float64(predicted[i]) - np.float64(truth[i]),
        )
        for row, term in enumerate((1.0, abs(miss), miss * miss, centred, centred * centred)):
            sums[row] += term if weights is None else weights[i] * term
    return sums


@kernel
def error_sizes(truth: Array, predicted: Array, least_truth: float | None, out: Floats) -> None:
    """Give each |error| or, with a `least_truth` to divide by, its share of the |truth|."""
    for row in range(len(truth)):
        true = np.float64(truth[row])
        size = abs(np.float64(predicted[row]) - true)
        out[row] = size if least_truth is None else size / max(abs(true), least_truth)
