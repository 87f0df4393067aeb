"""The shape of a voxel, which is a box unless a scanner's gantry was tilted."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inputs.masks import Volume


@dataclass(frozen=True)
class Grid:
    """A voxel's edges, in the order of a label map's axes."""

    spacing: tuple[float, ...]
    steps: Floats  # square, with a column for each edge
    is_skewed: bool

    @classmethod
    def of(cls, volume: Volume, reverse: bool) -> "Grid":
        """Without a spacing, the unit is a voxel."""
        order = slice(None, None, -1 if reverse else 1)
        spacing = (volume.spacing or (1.0,) * volume.values.ndim)[order]
        if volume.skewed is None:
            return cls(spacing, np.diag(spacing), False)
        return cls(spacing, np.linalg.qr(volume.skewed[:, order]).R, True)

    @property
    def voxel(self) -> float:
        """Its volume or area: the determinant of the steps, which are triangular."""
        return abs(math.prod(self.steps.diagonal().tolist()))

    def diagonal(self, shape: tuple[int, ...]) -> float:
        """The longest line in an image."""
        if not self.is_skewed:
            return math.hypot(*np.multiply(shape, self.spacing))
        ends = itertools.product(*((length, -length) for length in shape))
        return max(math.hypot(*self.steps @ end) for end in ends)
