"""Passes over label maps, 64 voxels at a time. A *word* holds one bit for each of them.

A point on a surface is a *key*: its label, then its place along a space-filling curve, then
its pattern of neighbours. Sorting the keys puts each label's nearby points together.
"""

from typing import Any

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.kernels.runtime.jit import helper, kernel
from fastmedeval.kernels.runtime.simd import as_word, count, load, lowest_bit, where

u64 = np.uint64
PATTERN_BITS, PLACE_BITS = 8, 40
LABEL_SHIFT = PATTERN_BITS + PLACE_BITS
MAX_LABEL = 2**16 - 1


@kernel
def narrow(values: Array, out: Array) -> int:
    """Copy to unsigned integers, and count the values that this changes."""
    changed, largest = 0, np.iinfo(out.dtype).max
    for i in range(len(values)):
        out[i] = np.int32(values[i] if 0 <= values[i] <= largest else 0)
        changed += out[i] != values[i]
    return changed


@kernel
def relabel(labels: Array, table: Array, out: Array) -> None:
    """Write `table[labels]` into an `out` of zeros, passing over the background."""
    for start in range(0, len(labels), 64):
        if start + 64 > len(labels) or as_word(load(labels, start, 64) > 0):
            for i in range(start, min(start + 64, len(labels))):
                out[u64(i)] = table[labels[u64(i)]]


@kernel
def count_overlap(truth: Array, predicted: Array, counts: Array) -> None:
    """Add to `counts[label]` its voxels in the truth, in the prediction, and in both."""
    whole = len(truth) - len(truth) % 64
    for start in range(0, whole, 64):
        sides = load(truth, start, 64), load(predicted, start, 64)
        word = as_word(sides[0] > 0)
        while word:
            label = truth[u64(start) + lowest_bit(word)]
            is_label = sides[0] == label
            counts[label, 0] += count(is_label)
            counts[label, 2] += count(where(is_label, sides[1], 0) == label)
            word &= ~as_word(is_label)
        word = as_word(sides[1] > 0)
        while word:
            label = predicted[u64(start) + lowest_bit(word)]
            counts[label, 1] += count(sides[1] == label)
            word &= ~as_word(sides[1] == label)
    for i in range(whole, len(truth)):
        counts[truth[i], 0] += u64(1)
        counts[predicted[i], 1] += u64(1)
        counts[truth[i], 2] += u64(truth[i] == predicted[i])


@helper
def _slide(volume: Array, plane: int, window: Array, start: int) -> None:
    """Copy a plane into the window, with a zero after each line; or clear it, past the end."""
    depth, height, width = volume.shape
    for y in range(height):
        first = u64(start + y * (width + 1))
        for x in range(width):
            window[first + u64(x)] = volume[u64(plane), y, x] if plane < depth else 0


@helper
def _mixed(window: Array, offsets: Array, start: int) -> Any:
    """The positions whose neighbours are not all alike."""
    first, alike = load(window, offsets[0] + start, 64), ~u64(0)
    for neighbour in range(1, len(offsets)):
        alike &= as_word(load(window, offsets[neighbour] + start, 64) == first)
    return ~alike


@kernel
def find_surface(volume: Array, steps: Array, n_owners: int, curve: Array, keys: Array) -> int:
    """Write the keys of all labels' surfaces, as far as they fit, and return their number.

    `steps` lead from a position to its neighbours. Where those are not all alike, the position
    is on the surface of each label among the first `n_owners`. Beyond the volume is label 0.
    `curve[axis, coordinate]` is a coordinate's part of a key.
    """
    depth, height, width = volume.shape
    line = width + 1
    n_positions = (height + np.int64(np.any(steps[:, 1]))) * line
    margin = line + 65
    room = n_positions + 2 * margin
    window = np.zeros(3 * room, volume.dtype)  # the planes before, at and after z, in rotation
    offsets, words = np.empty(len(steps), np.int64), np.empty(len(steps), np.uint64)
    n_keys = 0
    _slide(volume, 0, window, margin)
    for z in range(depth + 1):
        _slide(volume, z + 1, window, (z + 1) % 3 * room + margin)
        for i in range(len(steps)):
            offsets[i] = (z + steps[i, 0]) % 3 * room + margin + steps[i, 1] * line + steps[i, 2]
        for start in range(0, n_positions, 64):
            mixed = _mixed(window, offsets, start) & ~u64(0) >> u64(
                max(start + 64 - n_positions, 0)
            )
            if not mixed:
                continue
            for owner in range(n_owners):
                labels = load(window, offsets[owner] + start, 64)
                pending = mixed & as_word(labels > 0)
                for earlier in range(owner):
                    pending &= ~as_word(load(window, offsets[earlier] + start, 64) == labels)
                if not pending:
                    continue
                for i in range(len(steps)):
                    words[i] = as_word(load(window, offsets[i] + start, 64) == labels)
                while pending:
                    bit, pattern = lowest_bit(pending), u64(0)
                    for i in range(len(steps)):
                        pattern |= (words[i] >> bit & u64(1)) << u64(i)
                    position = u64(start) + bit
                    y, x = position // u64(line), position % u64(line)
                    label = u64(window[u64(offsets[owner]) + position]) << u64(LABEL_SHIFT)
                    if n_keys < len(keys):
                        keys[n_keys] = label | curve[0, z] | curve[1, y] | curve[2, x] | pattern
                    n_keys += 1
                    pending &= pending - u64(1)
    return n_keys


@kernel
def decode(keys: Array, tables: Array, points: Array) -> None:
    """`points[axis, i]` of each key, from `tables[byte, value, axis]` of the curve's bytes."""
    for i in range(len(keys)):
        z = y = x = 0
        for byte in range(PLACE_BITS // 8):
            value = keys[i] >> u64(PATTERN_BITS + 8 * byte) & u64(255)
            z, y, x = (
                z + tables[byte, value, 0],
                y + tables[byte, value, 1],
                x + tables[byte, value, 2],
            )
        points[0, i], points[1, i], points[2, i] = z, y, x
