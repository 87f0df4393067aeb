"""Exact multinomial bootstrap counts, for 64 replicates side by side.

Independent Poisson counts are multinomial given their total. Each unit draws one with a
mean a little under its size; a stratum starts over if any replicate overshoots, and single
uniform draws make up the shortfall. Each block seeds its own generators from a hash.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.kernels.runtime.hashing import GOLDEN, mix
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import (
    as_word,
    convert,
    count,
    full,
    load,
    lowest_bit,
    prefetch,
    signed_above,
    store,
    where,
)

LANES = 64
_WORDS = LANES // 4  # generators, whose words give each lane 16 bits
_RARE = 2.0**-12  # counts this unlikely are left to the scalar search
_BATCH = 64  # single draws whose cache misses overlap
NARROW_RUN = 256  # so many bytes add up within 16 bits
u16, u32, u64 = np.uint16, np.uint32, np.uint64


class Poisson(NamedTuple):
    """The distributions of several means, end to end, each as a mixture of two parts.

    Each likely count owns a range of the signed 16-bit numbers, for its probability rounded down.
    The few numbers past the last range draw again, from what the rounding has left over.
    """

    cuts: Array  # the last number of each likely count's range
    left_over: Floats  # the distribution function of that second draw
    # Per mean: the entries of count 0, of its lowest count, and of its lowest and highest likely
    # counts; and then its number of entries.
    entries: Array


class Urn(NamedTuple):
    """What a replicate draws from. Units are in order of stratum and own `size` tickets."""

    stratum_starts: Array  # first unit
    ticket_starts: Array  # per unit
    guide: Codes  # the unit that owns ticket `i << guide_shift`
    guide_shift: int
    table: Codes  # per unit, its row of `Poisson.entries`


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
        size += high - low + 1
    cuts, left_over = np.empty(size, np.int16), np.empty(size)
    entries, start = np.empty((len(means), 5), np.int64), 0
    for table in range(len(means)):
        low, high = _reach(means[table])
        stop, term, total = start + high - low + 1, 1.0, 0.0
        for entry in range(start, stop):
            left_over[entry] = term
            total += term
            term *= means[table] / (low + entry - start + 1)
        first, last, cut, left = stop, start, -(2**15) - 1, 0.0
        for entry in range(start, stop):
            chance = left_over[entry] / total
            owned = 0 if chance < _RARE else int(chance * (2**16 - 1))
            if owned:
                first, last = min(first, entry), entry
            cut, left = cut + owned, left + (chance * 2**16 - owned)
            cuts[entry], left_over[entry] = cut, left
        for entry in range(start, stop):
            left_over[entry] /= left
        entries[table] = start - low, start, first, last, stop - start
        start = stop
    return Poisson(cuts, left_over, entries)


@helper
def advance(generators: Array, words: Array) -> None:
    """The next word of each column's SFC64, which needs none of the products that AVX2 lacks."""
    a, b = load(generators, 0, _WORDS), load(generators, _WORDS, _WORDS)
    c, counter = load(generators, 2 * _WORDS, _WORDS), load(generators, 3 * _WORDS, _WORDS)
    word = a + b + counter
    store(generators, 0, b ^ (b >> 11))
    store(generators, _WORDS, c + (c << 3))
    store(generators, 2 * _WORDS, ((c << 24) ^ (c >> 40)) + word)
    store(generators, 3 * _WORDS, counter + 1)
    store(words, 0, word)


@helper
def _poisson_counts(poisson: Poisson, table: int, state: np.uint64, uniforms: Array) -> Any:
    """One count for each lane's uniform number. It overwrites them, and hashes `state` for more."""
    cuts, left_over, entries = poisson.cuts, poisson.left_over, poisson.entries[u64(table)]
    zero, first, last = entries[0], entries[2], entries[3]
    uniform, counts = convert(load(uniforms, 0, LANES), u16), full(u16(first - zero), LANES)
    for entry in range(first, last):
        counts = where(signed_above(uniform, cuts[u64(entry)]), counts + 1, counts)

    again = as_word(signed_above(uniform, cuts[u64(last)]))
    if again:
        store(uniforms, 0, counts)
        while again:
            lane = lowest_bit(again)
            exact = (mix(~state + lane) >> u64(11)) * 2.0**-53
            low, n_left = entries[1], entries[4]
            while n_left > 1:
                half = n_left // 2
                low += half * (left_over[low + half - 1] <= exact)
                n_left -= half
            uniforms[lane] = low - zero
            again &= again - u64(1)
        counts = convert(load(uniforms, 0, LANES), u16)
    return counts


@helper
def _owner(urn: Urn, ticket: np.uint64) -> np.uint64:
    if len(urn.guide) == 0:  # one ticket each
        return ticket
    unit = u64(urn.guide[ticket >> u64(urn.guide_shift)])
    while u64(urn.ticket_starts[unit + u64(1)]) <= ticket:
        unit += u64(1)
    return unit


@helper
def _draw_singly(
    urn: Urn,
    offset: np.uint64,
    size: np.uint64,
    state: np.uint64,
    drawn: Array,
    counts: Array,
    lane: int,
) -> np.uint64:
    """Draw `len(drawn)` times from `size` tickets at an offset, and give the next state."""
    for i in range(len(drawn)):
        word, state = mix(state), state + GOLDEN
        scaled = (word >> u64(32)) * size + ((word & u64(2**32 - 1)) * size >> u64(32))
        drawn[i] = offset + (scaled >> u64(32))
    for i in range(len(drawn)):
        drawn[i] = _owner(urn, drawn[i])
        prefetch(counts, np.int64(drawn[i]) * LANES + lane)
    for i in range(len(drawn)):
        counts[drawn[i], lane] += 1
    return state


@kernel
def draw_counts(
    urn: Urn, poisson: Poisson, seed: np.uint64, block: int, n_draws: Array | None, counts: Array
) -> None:
    """Fill `counts[unit, lane]`, which depends on nothing but the arguments."""
    state = mix(mix(u64(seed)) + u64(block) * GOLDEN)
    generators, words = np.ones((4, _WORDS), u64), np.empty(_WORDS, u64)
    for place in range(3 * _WORDS):
        generators.flat[place] = mix(state)
        state += GOLDEN
    uniforms, shortfalls = words.view(np.int16), np.empty(LANES, u32)
    batch = np.empty(_BATCH, u64)
    run = NARROW_RUN if counts.itemsize == 1 else 1
    for stratum in range(len(urn.stratum_starts) - 1):
        first, stop = urn.stratum_starts[stratum], urn.stratum_starts[stratum + 1]
        offset = u64(urn.ticket_starts[first])
        size = u64(urn.ticket_starts[stop]) - offset
        wanted = (
            full(u32(size), LANES) if n_draws is None else load(n_draws, stratum * LANES, LANES)
        )
        while True:
            totals = full(u32(0), LANES)
            for start in range(first, stop, run):
                narrow = full(u16(0), LANES)
                for unit in range(start, min(start + run, stop)):
                    advance(generators, words)
                    drawn = _poisson_counts(poisson, urn.table[u64(unit)], state, uniforms)
                    store(counts, unit * LANES, drawn)
                    narrow += drawn
                    state += GOLDEN
                totals += convert(narrow, u32)
            if count(totals > wanted) == 0:
                break
        store(shortfalls, 0, wanted - totals)
        for lane in range(LANES):
            for done in range(0, shortfalls[lane], len(batch)):
                singles = batch[: shortfalls[lane] - done]
                state = _draw_singly(urn, offset, size, state, singles, counts, lane)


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
