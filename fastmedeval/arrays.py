"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bools = NDArray[np.bool_]
type Codes = NDArray[np.int32]
type Floats = NDArray[np.float64]
type Scores = NDArray[np.floating[Any]]

type Column = Any
"""A list, NumPy array, pandas or Polars series, Arrow array or CPU tensor."""


def frozen[Item: np.generic](array: NDArray[Item]) -> NDArray[Item]:
    """Give a read-only view.

    Numba compiles again for each mix of writable and read-only arguments, so all rows
    reach the kernels read-only. That also protects the caller's data.
    """
    view = array.view()
    view.setflags(write=False)
    return view
