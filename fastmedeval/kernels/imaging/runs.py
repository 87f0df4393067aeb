"""Objects in a mask as *runs*: stretches of one value along the last axis, `[start, stop, value]`.

Starts and stops are flat places. After one pass over the voxels, work follows the objects' size.
"""

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import as_word, load

u64 = np.uint64
START, STOP, VALUE = range(3)
_AT_ONCE = 32
_EARLIER_LINES = ((0, 0), (0, -1), (-1, -1), (-1, 0), (-1, 1))  # as steps along z and y


@kernel
def find_runs(values: Array, width: int, runs: Array) -> int:
    """Write the runs other than of 0, as far as they fit, and return their number."""
    n_runs = 0
    for line in range(0, len(values), width):
        place, end = line, line + width
        while place < end:
            if place + _AT_ONCE <= len(values) and not as_word(load(values, place, _AT_ONCE) > 0):
                place += _AT_ONCE
                continue
            start, value = place, values[u64(place)]
            while place < end and values[u64(place)] == value:
                place += 1
            if value and n_runs < len(runs):
                runs[n_runs, START], runs[n_runs, STOP], runs[n_runs, VALUE] = start, place, value
            n_runs += value > 0
    return n_runs


@helper
def _root(parents: Array, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def connect_runs(runs: Array, height: int, width: int) -> Array:
    """Number the connected regions from 0. Voxels that share even a corner are connected."""
    parents = np.arange(len(runs))
    for dz, dy in _EARLIER_LINES:
        first = 0
        for run in range(len(runs)):
            line = runs[run, START] // width
            if not 0 <= line % height + dy < height:
                continue
            shift = (dz * height + dy) * width
            low = max(runs[run, START] - 1, line * width) + shift
            high = min(runs[run, STOP] + 1, (line + 1) * width) + shift
            while first < run and runs[first, STOP] <= low:
                first += 1
            for other in range(first, run):
                if runs[other, START] >= high:
                    break
                a, b = _root(parents, other), _root(parents, run)
                parents[max(a, b)] = min(a, b)
    regions, n_regions = np.empty(len(runs), np.int64), 0
    for run in range(len(runs)):
        root = _root(parents, run)
        regions[run] = n_regions if root == run else regions[root]
        n_regions += root == run
    return regions


@kernel
def intersect_runs(first: Array, second: Array) -> Array:
    """Give the two values and the length of each stretch that both sides have."""
    shared, n_shared = np.empty((len(first) + len(second), 3), np.int64), 0
    i = j = 0
    while i < len(first) and j < len(second):
        length = min(first[i, STOP], second[j, STOP]) - max(first[i, START], second[j, START])
        if length > 0:
            shared[n_shared, 0], shared[n_shared, 1] = first[i, VALUE], second[j, VALUE]
            shared[n_shared, 2] = length
            n_shared += 1
        if first[i, STOP] < second[j, STOP]:
            i += 1
        else:
            j += 1
    return shared[:n_shared]


@kernel
def paint_runs(runs: Array, labels: Array, out: Array) -> None:
    """Fill each run with `labels[value]`."""
    for run in range(len(runs)):
        for place in range(runs[run, START], runs[run, STOP]):
            out[u64(place)] = labels[runs[run, VALUE]]


@kernel
def list_places(runs: Array) -> Array:
    """Give the flat place of each voxel."""
    places, n_places = np.empty((runs[:, STOP] - runs[:, START]).sum(), np.int64), 0
    for run in range(len(runs)):
        for place in range(runs[run, START], runs[run, STOP]):
            places[n_places] = place
            n_places += 1
    return places
