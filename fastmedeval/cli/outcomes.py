"""Binary truth, in which flags say what other values mean, such as CheXpert's -1 and blank."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastmedeval.arrays import Bools
from fastmedeval.cli.files.cells import Cells, label
from fastmedeval.cli.files.classes import naming_outcomes
from fastmedeval.cli.files.table import InputTable
from fastmedeval.cli.options import Meanings, split

KNOWN = "\0known"  # among a table's given columns, under a name that nobody can type
HOW_TO_MAP = "--as-positive, --as-negative or --as-unknown say what a value means"
_BLANK = "blank"


class TruthReader:
    """Reads the columns of `truth`, and keeps `notes` on the values that it changed."""

    def __init__(self, truth: str, pos_label: str | None, meanings: Meanings | None = None) -> None:
        self._truth, self._named = truth, list(filter(None, [pos_label]))
        self.pos_label = None if pos_label is None else label(pos_label)
        self.notes: list[str] = []
        self._meanings: dict[Any, str] = {}
        for flag, words in vars(meanings or Meanings()).items():
            for word in split(words) or ():
                meaning = flag.removeprefix("as_")
                if self._meanings.setdefault(label(word or _BLANK), meaning) != meaning:
                    raise ValueError(f"the value {word!r} is given two meanings")
                self._named += [word] * bool(word)

    def _mapped(self, cells: Cells) -> tuple[Cells, Bools]:
        """The column with two classes, and where it is known. An unknown row holds a negative."""
        labels = cells.with_gaps(Cells.labels).astype(object)
        labels[cells.missing] = _BLANK
        flags = {
            meaning: np.zeros(len(labels), bool) for meaning in ("positive", "negative", "unknown")
        }
        for value, meaning in self._meanings.items():
            flags[meaning] |= (rows := labels == value)
            if n_rows := np.count_nonzero(rows):
                fate = "left out as unknown" if meaning == "unknown" else f"counted as {meaning}"
                self.notes.append(f"Rows where {cells.name} is {value}, {fate}: {n_rows:,}.")
        positive = 1 if self.pos_label is None else self.pos_label
        as_given = ~np.logical_or.reduce(list(flags.values()))
        others = as_given & ~cells.missing & (labels != positive)
        negative = int(positive == 0)
        if self.pos_label is not None and others.any():
            negative = labels[np.argmax(others)]
        kind = "value{s} of neither class"
        cells.reject(others & (labels != negative), kind, HOW_TO_MAP, quote=True)
        is_positive = flags["positive"] | (as_given & (labels == positive))
        codes = pa.array(is_positive.astype(np.int8), mask=as_given & cells.missing)
        values = pa.chunked_array([pa.array([str(negative), str(positive)]).take(codes)])
        return replace(cells, values=values), ~flags["unknown"]

    def _read(self, table: InputTable) -> tuple[InputTable, list[Bools]]:
        columns = [naming_outcomes(cells, self._named) for cells in table.given[self._truth]]
        mapped = list(map(self._mapped, columns)) if self._meanings else []
        given = table.given | {self._truth: [cells for cells, _ in mapped] or columns}
        return replace(table, given=given), [known for _, known in mapped]

    def of_one(self, table: InputTable) -> InputTable:
        """The table without the rows whose truth is unknown."""
        table, known = self._read(table)
        if not known or known[0].all():
            return table
        if not known[0].any():
            raise ValueError("--as-unknown leaves no row")
        return table.take(np.flatnonzero(known[0]))

    def of_findings(self, table: InputTable) -> InputTable:
        """The table with `KNOWN` columns, if some value is unknown."""
        table, known = self._read(table)
        advice = (  # dropping a row would lose its other findings
            "--as-negative blank counts such cells as negative, and --as-unknown blank "
            "leaves them out of their own finding"
        )
        table = table.changed([self._truth], lambda cells: replace(cells, if_missing=advice))
        if all(flags.all() for flags in known):
            return table
        masks = [
            replace(cells, values=pa.chunked_array([flags]))
            for cells, flags in zip(table.given[self._truth], known, strict=True)
        ]
        return replace(table, given=table.given | {KNOWN: masks})
