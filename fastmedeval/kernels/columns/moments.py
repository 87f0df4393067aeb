"""Sums over rows and units, behind variances and weighted means."""

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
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
def add_looked_up(table: Floats, codes: Codes, factors: Floats | None, out: Floats) -> None:
    """Add `table[codes]`, times the factors if there are any."""
    for row in range(len(codes)):
        value = table[u64(codes[row])]
        out[row] += value if factors is None else value * factors[row]


def look_up(table: Floats, codes: Codes, factors: Floats | None) -> Floats:
    """`add_looked_up` on zeros. Unlike Numba's, NumPy's large arrays get huge pages."""
    values = np.zeros(len(codes))
    add_looked_up(table, codes, factors, values)
    return values


@kernel
def product_moments(x: Floats, y: Floats) -> tuple[float, float, float]:
    """The sums of `xy`, `x * xy` and `xy * xy`, in an order that no setting changes."""
    whole = len(x) - len(x) % _WIDTH
    second = third = fourth = full(0.0, _WIDTH)
    for start in range(0, whole, _WIDTH):
        left = load(x, start, _WIDTH)
        products = left * load(y, start, _WIDTH)
        second += products
        third += products * left
        fourth += products * products
    sums = np.empty((3, _WIDTH))
    store(sums, 0, second)
    store(sums, _WIDTH, third)
    store(sums, 2 * _WIDTH, fourth)
    for i in range(whole, len(x)):
        product = x[i] * y[i]
        sums[0, 0] += product
        sums[1, 0] += product * x[i]
        sums[2, 0] += product * product
    for lane in range(1, _WIDTH):
        for power in range(3):
            sums[power, 0] += sums[power, lane]
    return sums[0, 0], sums[1, 0], sums[2, 0]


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
        own, miss = np.float64(truth[i]) - centre, np.float64(predicted[i]) - np.float64(truth[i])
        for row, term in enumerate((1.0, abs(miss), miss * miss, own, own * own)):
            sums[row] += term if weights is None else weights[i] * term
    return sums
