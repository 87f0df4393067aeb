"""A reader study with one row a reading, turned into one row a case."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.join import joint_ids
from fastmedeval.inputs.categories import as_categories


class Readings:
    """Every reader has read every case once in each modality or, if `incomplete`, at most once."""

    def __init__(
        self, case: Sequence[Cells], reader: Cells, modality: Cells | None, incomplete: bool
    ) -> None:
        self._cases = as_categories(joint_ids(case), "case", None)
        n_cases, n_rows = len(self._cases), len(self._cases.codes)
        readers = as_categories(reader.ids(), "reader", None)
        modalities = as_categories(
            np.full(n_rows, "readers") if modality is None else modality.ids(), "modality", None
        )
        self._readers, self._modalities = readers.names(), modalities.names()
        keys = (modalities.codes.astype(np.int64) * len(readers) + readers.codes) * n_cases
        self._places = keys + self._cases.codes
        repeated = np.bincount(np.unique(self._places, return_index=True)[1], minlength=n_rows) == 0
        case[0].reject(repeated, "case{s} that a reader has read already", "Is --modality missing?")
        lacking = np.bincount(self._cases.codes) < len(readers) * len(modalities)
        kind = "row{s} of a case that not every reader has read in every modality"
        advice = "If the design is so, add --incomplete"
        case[0].reject(lacking[self._cases.codes] & (not incomplete), kind, advice, quote=True)

    def panels(self, ratings: Array) -> dict[str, Any]:
        """Arrange the ratings of the cases by modality and reader."""
        shape = len(self._modalities), len(self._readers), len(self._cases)
        table = np.full(shape, np.nan, np.result_type(ratings, np.float32))
        table.flat[self._places] = ratings
        return {
            str(modality): dict(zip(map(str, self._readers), readings, strict=True))
            for modality, readings in zip(self._modalities, table, strict=True)
        }

    def of_cases(self, column: Cells, values: Any) -> Cells:
        """A column that must not vary within a case, such as the truth."""
        codes, first = as_categories(values, column.name, None).codes, self._cases.first_rows
        column.reject(codes != codes[first][self._cases.codes], "row{s} unlike the rest of a case")
        return column.take(first)
