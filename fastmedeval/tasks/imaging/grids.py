"""The shape of a voxel, which is a box unless a scanner's gantry was tilted."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from fastmedeval.inputs.masks import Volume


@dataclass(frozen=True)
class Grid:
    """A voxel's edges, in the order of a label map's axes."""

    spacing: tuple[float, ...]
    steps: tuple[tuple[float, ...], ...]  # each edge as a vector; they form a triangular matrix
    is_skewed: bool

    @classmethod
    def of(cls, volume: Volume, reverse: bool) -> Grid:
        """Without a spacing, the unit is a voxel."""
        order = slice(None, None, -1 if reverse else 1)
        spacing = (volume.spacing or (1.0,) * volume.values.ndim)[order]
        if volume.skewed is None:
            steps = np.diag(spacing)
        else:
            steps = np.linalg.qr(volume.skewed[:, order]).R.T
        return cls(spacing, tuple(map(tuple, steps.tolist())), volume.skewed is not None)

    @property
    def voxel(self) -> float:
        """A voxel's volume or area, which is the determinant of the steps."""
        return abs(math.prod(step[axis] for axis, step in enumerate(self.steps)))

    def diagonal(self, shape: tuple[int, ...]) -> float:
        """The longest line in an image."""
        if not self.is_skewed:
            return math.hypot(*np.multiply(shape, self.spacing))
        ends = itertools.product(*((length, -length) for length in shape))
        return max(math.hypot(*np.dot(end, self.steps)) for end in ends)
