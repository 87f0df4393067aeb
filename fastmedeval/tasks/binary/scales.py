"""How the floats that are ranked stand for scores that floats could not keep apart."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from scipy.special import expit

from fastmedeval.arrays import Array, Floats, Scores

BY_SIGMOID = "The scores are the sigmoids of the given logits, and so is any threshold."


class ScoreMap(Protocol):
    """A map that never falls, from the ranked floats to the scores."""

    def scores(self, keys: Scores) -> Array:
        """Give the scores that some floats stand for."""

    def keys(self, thresholds: Floats, kind: np.dtype[np.floating]) -> Array:
        """Give the lowest floats whose scores reach the thresholds."""


@dataclass(frozen=True, eq=False)
class Ranks:
    """The floats are places among the distinct scores, such as huge integers."""

    distinct: Array

    def scores(self, keys: Scores) -> Array:
        """Look up the places."""
        return np.asarray(self.distinct[keys.astype(int)])

    def keys(self, thresholds: Floats, kind: np.dtype[np.floating]) -> Array:
        """Compare as Python does, which is exact."""
        ranks = np.searchsorted(self.distinct.astype(object), thresholds.astype(object))
        return np.where(np.isfinite(thresholds), ranks, thresholds)


class Logits:
    """The floats are the log odds of probabilities, which may all round to 1."""

    def scores(self, keys: Scores) -> Array:
        """Apply the sigmoid, in double precision."""
        return np.asarray(expit(keys, dtype=float))

    def keys(self, thresholds: Floats, kind: np.dtype[np.floating]) -> Array:
        """Bisect, so that a threshold calls exactly the rows whose probability reaches it."""
        whole = np.dtype(f"i{kind.itemsize}")

        def floats(places: Array) -> Array:  # the bits of positive floats count up
            return np.copysign(np.abs(places).view(kind), places.astype(kind))

        high = np.full(thresholds.shape, np.inf, kind).view(whole)
        low = -high
        for _ in range(8 * kind.itemsize):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            reaches = self.scores(floats(middle)) >= thresholds
            low, high = (
                np.where(reaches, low, middle + (middle < high)),
                np.where(reaches, middle, high),
            )
        return floats(high)
