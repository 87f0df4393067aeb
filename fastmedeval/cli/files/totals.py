"""A spreadsheet's last row of totals, which would pass for a measurement."""

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells

_FEWEST_TERMS = 5  # fewer could add up by chance


def measurements(cells: Cells) -> Array:
    """The column's numbers, unless the last is the sum of the others."""
    numbers = cells.numbers()
    terms = numbers[:-1].astype(float, copy=False)
    # Small whole numbers of both signs often add up to another.
    if np.count_nonzero(terms) >= _FEWEST_TERMS and np.abs(terms).max() * 2 < abs(numbers[-1]):
        with np.errstate(all="ignore"):
            if np.isclose(terms.sum(), float(numbers[-1]), rtol=1e-6, atol=0):
                raise ValueError(
                    f"column {cells.name!r} ends in the total of the rows above, in "
                    f"{cells.place_of(len(terms))}; remove that row"
                )
    return numbers
