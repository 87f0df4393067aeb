"""A reader study with one row a reading, turned into one row a case."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastmedeval.arrays import Array
from fastmedeval.cli.files.cells import Cells
from fastmedeval.cli.files.join import joint_ids
from fastmedeval.inputs.categories import Categories, as_categories


def _named(column: Cells | None, n_rows: int, otherwise: str) -> Categories:
    return as_categories(
        np.full(n_rows, otherwise) if column is None else column.ids(), otherwise, None
    )


class Readings:
    """Every reader has read every case once in each modality or, if `incomplete`, at most once.

    With a `finding`, a reading has a row for each.
    """

    if_repeated = "case{s} that a reader has read already", "Is --modality missing, or --finding?"
    if_lacking = (
        "row{s} of a case that not every reader has read in every modality",
        "If the design is so, add --incomplete",
    )

    def __init__(
        self,
        case: Sequence[Cells],
        reader: Cells,
        modality: Cells | None,
        finding: Cells | None,
        incomplete: bool,
    ) -> None:
        self._cases = as_categories(joint_ids(case), "case", None)
        n_rows, self._has_findings = len(self._cases.codes), finding is not None
        self._findings = _named(finding, n_rows, "finding")
        self._readers = _named(reader, n_rows, "reader")
        self._modalities = _named(modality, n_rows, "readers")
        axes = self._modalities, self._readers, self._findings, self._cases
        self._shape = tuple(map(len, axes))
        self._places = np.ravel_multi_index([axis.codes for axis in axes], self._shape)
        repeated = np.bincount(np.unique(self._places, return_index=True)[1], minlength=n_rows) == 0
        case[0].reject(repeated, *self.if_repeated)
        lacking = np.bincount(self._cases.codes) < math.prod(self._shape[:-1])
        case[0].reject(lacking[self._cases.codes] & (not incomplete), *self.if_lacking, quote=True)

    def _table(self, by_finding: Array) -> Any:
        if not self._has_findings:
            return by_finding[0]
        return pa.table(list(by_finding), names=list(map(str, self._findings.names())))

    def panels(self, ratings: Array) -> dict[str, Any]:
        """Arrange the ratings of the cases by modality and reader."""
        table = np.full(self._shape, np.nan, np.result_type(ratings, np.float32))
        table.flat[self._places] = ratings
        readers = list(map(str, self._readers.names()))
        return {
            str(modality): dict(zip(readers, map(self._table, readings), strict=True))
            for modality, readings in zip(self._modalities.names(), table, strict=True)
        }

    def of_cases(self, column: Cells, values: Any) -> Cells:
        """A column that must not vary within a case, such as the patient."""
        codes, first = as_categories(values, column.name, None).codes, self._cases.first_rows
        column.reject(codes != codes[first][self._cases.codes], "row{s} unlike the rest of a case")
        return column.take(first)

    def of_findings(self, column: Cells, values: Array) -> Any:
        """Arrange what may vary only between cases and findings, such as the truth."""
        table, places = (
            np.zeros(self._shape[2:], values.dtype),
            (self._findings.codes, self._cases.codes),
        )
        table[places[0][::-1], places[1][::-1]] = values[::-1]  # so that the first row stands
        column.reject(table[places] != values, "row{s} unlike the rest of a case")
        return self._table(table)


class ValuesByModel(Readings):
    """The same of models, each of which has one value for every case."""

    if_repeated = "case{s} that a model has twice", "If there are several tasks, add one to --case"
    if_lacking = "row{s} of a case that not every model has", "Give it the value of a miss"
