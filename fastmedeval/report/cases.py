"""Results case by case. They are row-level data, so no saved form holds them unless asked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmedeval.arrays import Array
from fastmedeval.messages import some
from fastmedeval.report import text
from fastmedeval.report.layout import Table
from fastmedeval.results.tables import Columns

SHOWN = 10
_SHOWN_COLUMNS = 5


@dataclass(frozen=True)
class CaseTable:
    """Holds, for each model and label, columns with a value for each case."""

    names: Sequence[Any]
    blocks: Mapping[tuple[str | None, Any], Mapping[str, Array]]
    better: Mapping[str, str]  # of the columns that cases can be ranked by, the default first

    def _joined(self, name: str) -> Array:
        return np.concatenate([block[name] for block in self.blocks.values()])

    def columns(self, rows: Array | None = None) -> Columns:
        """The long table, or some of its rows."""
        keys = list(self.blocks)
        rows = np.arange(len(keys) * len(self.names)) if rows is None else rows
        blocks, positions = (part.tolist() for part in np.divmod(rows, len(self.names)))
        return {
            "position": positions,
            "case": [self.names[position] for position in positions],
            "model": [keys[block][0] for block in blocks],
            "label": [keys[block][1] for block in blocks],
            **{name: self._joined(name)[rows].tolist() for name in self.blocks[keys[0]]},
        }

    def worst(self, metric: str | None, n_cases: int) -> Columns:
        """List the worst first. Where no direction is better, the farthest from 0 is worst."""
        if metric not in (None, *self.better) or not self.better:
            raise KeyError(f"cases can be ranked by {some(self.better)}, not by {metric!r}")
        keys = []
        for name in reversed([metric] if metric else list(self.better)[:2]):
            values = self._joined(name)
            keys.append(values if self.better[name] == "higher" else -np.abs(values))
        order = np.lexsort(keys)
        return self.columns(order[~np.isnan(keys[-1][order])][:n_cases])

    def table(self, *, with_names: bool, n_cases: int = SHOWN) -> Table:
        """Tabulate the worst cases. Pages name none, because a name may identify a patient."""

        def cell(value: Any) -> str:
            if isinstance(value, float):
                return "" if math.isnan(value) else text.number(value)
            return "" if value is None else str(value)

        columns = self.worst(None, n_cases) if self.better else {}
        hidden = list(self.better)[_SHOWN_COLUMNS - 1 :]
        hidden += ["case"] * (not with_names or columns.get("case") == columns.get("position"))
        cells = {
            name: list(map(cell, values)) for name, values in columns.items() if name not in hidden
        }
        return Table(
            cells, f"The worst cases by {next(iter(self.better), '')}; positions count from 0"
        )


def required(cases: CaseTable | None) -> CaseTable:
    """Give a report's cases, or say which reports have any."""
    if cases is None:
        raise KeyError("only reports of masks, boxes or lesions have results case by case")
    return cases
