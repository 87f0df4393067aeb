"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Codes: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]
Scores: TypeAlias = NDArray[np.floating[Any]]

Column: TypeAlias = Any
"""A list, NumPy array, pandas or Polars series, Arrow array or CPU tensor."""

Item = TypeVar("Item", bound=np.generic)


def frozen(array: NDArray[Item]) -> NDArray[Item]:
    """Give a read-only view.

    Numba compiles again for each mix of writable and read-only arguments, so all rows
    reach the kernels read-only. That also protects the caller's data.
    """
    view = array.view()
    view.setflags(write=False)
    return view
