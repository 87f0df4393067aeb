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
"""A list, NumPy array, pandas or Polars series, Arrow array or tensor."""


class Described(np.ndarray):
    """An array with what NumPy's types cannot say of the column that it came from."""

    precision: int | None = None  # see `inputs.precision`
    categories: list[Any] | None = None  # those of an ordered categorical

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", {}))


def frozen[Item: np.generic](array: NDArray[Item]) -> NDArray[Item]:
    """Give a read-only view.

    Numba compiles again for each mix of writable and read-only arguments, so all rows
    reach the kernels read-only. That also protects the caller's data.
    """
    view = array.view()
    view.setflags(write=False)
    return view
