"""Scramble the bits of a word, for hash tables and for seeds."""

import numpy as np

from fastmedeval.kernels.runtime.jit import helper

u64 = np.uint64
GOLDEN = u64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, whose multiples spread evenly


@helper
def mix(state: np.uint64) -> np.uint64:
    """Scramble a word with SplitMix64's output function."""
    state = (state ^ (state >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> u64(27))) * u64(0x94D049BB133111EB)
    return state ^ (state >> u64(31))
