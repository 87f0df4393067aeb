"""Sums over rows and units, behind variances and weighted means."""

import numpy as np

from fastmedeval.arrays import Codes, Floats
from fastmedeval.kernels.jit import kernel
from fastmedeval.kernels.simd import full, load, store

u64 = np.uint64
_WIDTH = 16


@kernel
def sum_by_code(codes: Codes, values: Floats | None, n_codes: int) -> Floats:
    """The sum of the values, or the number of rows, that has each code."""
    sums = np.zeros(n_codes)
    for row in range(len(codes)):
        sums[u64(codes[row])] += 1.0 if values is None else values[row]
    return sums


@kernel
def look_up(table: Floats, codes: Codes, factors: Floats | None) -> Floats:
    """`table[codes]`, times the factors if there are any."""
    values = np.empty(len(codes))
    for row in range(len(codes)):
        value = table[u64(codes[row])]
        values[row] = value if factors is None else value * factors[row]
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
