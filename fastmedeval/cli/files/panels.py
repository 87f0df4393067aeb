"""A reader study with one row a reading, turned into one row a case."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.join import joint_ids
from fastmedeval.inputs.categories import as_categories


class Readings:
    """Every reader must have read every case once in each modality."""

    def __init__(self, case: Sequence[Cells], reader: Cells, modality: Cells | None) -> None:
        self._cases = as_categories(joint_ids(case), "case", None)
        n_cases, n_rows = len(self._cases), len(self._cases.codes)
        readers = as_categories(reader.ids(), "reader", None)
        modalities = as_categories(
            np.full(n_rows, "readers") if modality is None else modality.ids(), "modality", None
        )
        self._readers, self._modalities = readers.names(), modalities.names()
        keys = (modalities.codes.astype(np.int64) * len(readers) + readers.codes) * n_cases
        self._order = np.unique(keys + self._cases.codes, return_index=True)[1]
        repeated = np.bincount(self._order, minlength=n_rows) == 0
        case[0].reject(repeated, "case{s} that a reader has read already", "Is --modality missing?")
        incomplete = np.bincount(self._cases.codes) < len(readers) * len(modalities)
        kind = "row{s} of a case that not every reader has read in every modality"
        case[0].reject(incomplete[self._cases.codes], kind, quote=True)

    def panels(self, ratings: Array) -> dict[str, Any]:
        """Arrange the ratings of the cases by modality and reader."""
        table = ratings[self._order].reshape(len(self._modalities), len(self._readers), -1)
        return {
            str(modality): dict(zip(map(str, self._readers), readings, strict=True))
            for modality, readings in zip(self._modalities, table, strict=True)
        }

    def of_cases(self, column: Cells, values: Any) -> Cells:
        """A column that must not vary within a case, such as the truth."""
        codes, first = as_categories(values, column.name, None).codes, self._cases.first_rows
        column.reject(codes != codes[first][self._cases.codes], "row{s} unlike the rest of a case")
        return column.take(first)
