"""One model's predictions as cells, which are few enough for the scorers that rank."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, Scores, frozen
from fastmedeval.distributed.design import DistributedDesign, ScoreCells
from fastmedeval.distributed.partitions import Partition
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.ranking import AreaScorer
from fastmedeval.tasks.binary.rows import Rows


def count_cells(design: DistributedDesign, model: int, cuts: Scores) -> tuple[ScoreCells, Floats]:
    """Find the cells and their weights in one pass. The lowest score must be a cut."""
    profiles = design.profiles

    def tally(part: Partition) -> list[Floats]:
        part = part.of_profiles(profiles)
        bins, weights = part.bins(model, cuts), part.get("weight")
        columns = [None] if weights is None else [None, weights]
        return [sum_by_code(bins, column, 2 * len(cuts) + 2) for column in columns]

    totals = design.partitions.sum(tally)
    bins = np.flatnonzero(totals[0])
    return ScoreCells(model, cuts, bins, totals[0, bins]), frozen(totals[-1, bins])


@dataclass(frozen=True, kw_only=True)
class CellPredictions(Predictions):
    """It has one row for each cell, and reads a partition's rows from the partition's chunks."""

    cells: ScoreCells
    distributed: DistributedDesign
    areas: tuple[float, float] | None = None  # where the cells are too coarse to give them

    @classmethod
    def of_cells(
        cls, cells: ScoreCells, weights: Floats, design: DistributedDesign, precision: int
    ) -> Self:
        """Let each cell's lowest score stand for it."""
        design = replace(design, n_rows=len(weights), weights=weights, cells=cells)
        rows = Rows(frozen(cells.bins % 2 > 0), frozen(cells.cuts[cells.bins // 2 - 1]), weights)
        return cls(rows, None, design, precision, cells=cells, distributed=design)

    def subset(self, rows: Codes, design: Design) -> Self:
        """Count the cells of the design's profiles."""
        assert isinstance(design, DistributedDesign)
        counted = count_cells(design, self.cells.model, self.cells.cuts)
        return self.of_cells(*counted, design, self.given_precision)

    def view(self, key: Hashable) -> Self:
        """The only view is that of the exact scores, even where the cells would otherwise do."""
        return replace(self, design=self.distributed)

    def read(self, chunk: Chunk) -> Rows:
        """Give a partition's rows, or the cells."""
        if not chunk.columns:
            return super().read(chunk)
        labels, scores = (chunk.columns[name] for name in ("label", f"score {self.cells.model}"))
        return Rows(labels, scores, None).take(chunk.rows)._replace(weights=chunk.weights)

    @cached_property
    def equal_rows(self) -> list[Array]:
        """A cell's rows are not equal."""
        raise NeedsRowsError("a bootstrap of the calibration metrics")


class TieredAreaScorer(AreaScorer):
    """Takes the areas and their influence values from `rank_in_tiers`."""

    data: CellPredictions

    @cached_property
    def _areas(self) -> tuple[float, float]:
        assert self.data.areas is not None
        return self.data.areas

    def squares(self, area: int) -> None:
        """The cells' tally is too coarse."""

    def row_influences(self, chunk: Chunk) -> dict[int, Floats]:
        """Read them from the partition."""
        model = self.data.cells.model
        return {
            area: chunk.columns[f"influence {model} {area}"][chunk.rows] for area in self.computes
        }
