"""Exact multinomial bootstrap counts, for 64 replicates side by side.

Independent Poisson counts are multinomial given their total. Each unit draws one with a
mean a little under its size; a stratum starts over if any replicate overshoots, and single
uniform draws make up the shortfall. Random numbers hash a counter, so no state is shared.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import (
    as_word,
    count,
    full,
    halves,
    load,
    lowest_bit,
    store,
    where,
)

LANES = 64
_WORDS = LANES // 2
_RARE = 2.0**-12  # tails this thin are left to the scalar search
u32, u64 = np.uint32, np.uint64
_GOLDEN = u64(0x9E3779B97F4A7C15)
_STEPS = np.arange(_WORDS, dtype=np.uint64) * _GOLDEN


class Poisson(NamedTuple):
    """The distribution functions of several means, end to end, to double precision."""

    cdf: Floats
    cuts: Array  # the same, scaled to 32 bits
    bulk: Array  # per mean: the entry of count 0, and the first and last outside the tails


class Urn(NamedTuple):
    """What a replicate draws from. Units are in order of stratum and own `size` tickets."""

    stratum_starts: Array  # first unit
    ticket_starts: Array  # per unit
    guide: Codes  # the unit that owns ticket `i << guide_shift`
    guide_shift: int
    table: Codes  # per unit, its row of `Poisson.bulk`


@helper
def _reach(mean: float) -> tuple[int, int]:
    """Counts beyond these have a probability under 1e-19."""
    spread = 9.5 * mean**0.5
    return max(int(mean - spread), 0), int(mean + spread) + 16


@kernel
def tabulate_poisson(means: Floats) -> Poisson:
    """Tabulate each mean's distribution."""
    size = 0
    for mean in means:
        low, high = _reach(mean)
        size += high - low + 2
    cdf, cuts = np.empty(size), np.empty(size, np.uint32)
    bulk = np.empty((len(means), 3), np.int64)
    start = 0
    for table in range(len(means)):
        low, high = _reach(means[table])
        zero, term = start + 1 - low, 1.0
        cdf[start] = 0.0
        for k in range(low, high + 1):
            cdf[zero + k] = cdf[zero + k - 1] + term
            term *= means[table] / (k + 1)
        first = last = start
        for entry in range(start, zero + high + 1):
            cdf[entry] /= cdf[zero + high]
            cuts[entry] = min(cdf[entry] * 2.0**32, 2.0**32 - 1)
            first += cdf[entry] < _RARE
            last += cdf[entry] < 1 - _RARE
        bulk[table, 0], bulk[table, 1], bulk[table, 2] = zero, first, last
        start = zero + high + 1
    return Poisson(cdf, cuts, bulk)


@helper
def _mix(state: Any) -> Any:
    """SplitMix64's output function, on a word or on a vector of them."""
    state = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> u64(27))) * u64(0x94D049BB133111EB)
    return state ^ (state >> u64(31))


@helper
def _poisson_counts(poisson: Poisson, table: int, state: np.uint64, scratch: Array) -> Any:
    """One count a lane, by inverting the distribution function."""
    cuts, bulk = poisson.cuts, poisson.bulk
    zero, first, last = bulk[u64(table), 0], bulk[u64(table), 1], bulk[u64(table), 2]
    uniform = halves(_mix(load(_STEPS, 0, _WORDS) + state))
    counts = full(u32(first - zero), LANES)
    for entry in range(first, last):
        counts = where(uniform >= cuts[u64(entry)], counts + 1, counts)

    floor = cuts[u64(first - 1)]
    in_tails = as_word(uniform - floor >= cuts[u64(last)] - floor)
    if in_tails:
        store(scratch, 0, uniform)
        store(scratch, LANES, counts)
        while in_tails:
            lane = lowest_bit(in_tails)
            finer = (_mix(~state + lane) >> u64(43)) * 2.0**-21
            exact, entry = (scratch[0, lane] + finer) * 2.0**-32, first
            while poisson.cdf[entry - 1] > exact:
                entry -= 1
            while poisson.cdf[entry] <= exact:
                entry += 1
            scratch[1, lane] = entry - zero
            in_tails &= in_tails - u64(1)
        counts = load(scratch, LANES, LANES)
    return counts


@helper
def _owner(urn: Urn, ticket: np.uint64) -> np.uint64:
    if len(urn.guide) == 0:  # one ticket each
        return ticket
    unit = u64(urn.guide[ticket >> u64(urn.guide_shift)])
    while u64(urn.ticket_starts[unit + u64(1)]) <= ticket:
        unit += u64(1)
    return unit


@kernel
def draw_counts(
    urn: Urn, poisson: Poisson, seed: np.uint64, block: int, n_draws: Array | None, counts: Array
) -> None:
    """Fill `counts[unit, lane]`, which depends on nothing but the arguments."""
    state = _mix(_mix(u64(seed)) + u64(block) * _GOLDEN)
    scratch = np.empty((2, LANES), np.uint32)
    for stratum in range(len(urn.stratum_starts) - 1):
        first, stop = urn.stratum_starts[stratum], urn.stratum_starts[stratum + 1]
        offset = u64(urn.ticket_starts[first])
        size = u64(urn.ticket_starts[stop]) - offset
        wanted = (
            full(u32(size), LANES) if n_draws is None else load(n_draws, stratum * LANES, LANES)
        )
        while True:
            totals = full(u32(0), LANES)
            for unit in range(first, stop):
                drawn = _poisson_counts(poisson, urn.table[u64(unit)], state, scratch)
                store(counts, unit * LANES, drawn)
                totals += drawn
                state += u64(_WORDS) * _GOLDEN
            if count(totals > wanted) == 0:
                break
        store(scratch, 0, wanted - totals)
        for lane in range(LANES):
            for _ in range(scratch[0, lane]):
                word = _mix(state)
                state += _GOLDEN
                scaled = (word >> u64(32)) * size + ((word & u64(2**32 - 1)) * size >> u64(32))
                counts[_owner(urn, offset + (scaled >> u64(32))), lane] += 1


@kernel
def deal_rows(cells: Codes, first_units: Array, capacity: int) -> Codes:
    """Let one row stand for each `capacity` rows of a cell, as its unit; -1 for the rest."""
    units = np.empty(len(cells), np.int32)
    seen = np.zeros(len(first_units), np.int32)
    shift = lowest_bit(u64(capacity))
    for row in range(len(cells)):
        cell = u64(cells[row])
        place = seen[cell]
        units[row] = (
            -1 if place & (capacity - 1) else first_units[cell] + (place >> np.int64(shift))
        )
        seen[cell] = place + 1
    return units
