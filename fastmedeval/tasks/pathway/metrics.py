"""The exams of a programme, and the rates that a pathway gives them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastmedeval.arrays import Array, Codes, frozen
from fastmedeval.engine.metric import Metric, Registry
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.support import Support
from fastmedeval.tasks.binary import rates
from fastmedeval.tasks.binary.table import OfTable, TablesScorer
from fastmedeval.tasks.pathway.rules import N_SITUATIONS, Outcomes

_MOST_READINGS = 3.0


@dataclass(frozen=True)
class Exams(Data):
    """Each exam's situation, and one pathway's outcomes."""

    situations: Codes
    outcomes: Outcomes
    design: Design

    def subset(self, rows: Codes, design: Design) -> Self:
        """Take some of the exams."""
        return replace(self, situations=design.take_shared(self.situations, rows), design=design)

    def view(self, key: str) -> Self:
        """The only view counts arbitrations in place of recalls."""
        return replace(self, outcomes=self.outcomes._replace(recalled=self.outcomes.arbitrated))

    def count_events(self) -> int:
        """Count the exams with cancer."""
        return int(np.count_nonzero(self.situations & 1))

    def count_event_units(self) -> int:
        """Count the clusters with one."""
        assert self.design.cluster is not None
        return len(np.unique(self.design.cluster[self.situations & 1 > 0]))


class _SituationsScorer[Compute](SumsScorer[Exams, Compute]):
    """The bins are the situations."""

    @property
    def n_bins(self) -> int:
        return N_SITUATIONS

    def bins(self, chunk: Chunk) -> Codes:
        return frozen(self.data.situations[chunk.rows])

    def cells(self) -> list[Array]:
        return [self.data.situations]


class RecallsScorer(_SituationsScorer[OfTable], TablesScorer[Exams]):
    """Scores the table of recalls against the truth."""

    @property
    def table_of(self) -> list[int]:
        """There is one table."""
        return [0] * len(self.requests)

    def cell_of_bin(self, table: int) -> Array:
        """Place each situation by its outcome and its truth."""
        return self.data.outcomes.cells

    def tables(self, totals: Array) -> Array:
        """Add up the situations of each cell."""
        cells = self.cell_of_bin(0)
        return np.stack([totals[cells == cell].sum(axis=0) for cell in range(4)])


class ReadingsScorer(_SituationsScorer[None]):
    """Scores the human readings that an exam takes."""

    def formulas(self, totals: Array) -> Array:
        """Take the mean over the situations."""
        readings = self.data.outcomes.n_readings[:, None, None]
        return np.asarray((readings * totals).sum(axis=0) / totals.sum(axis=0))

    def support(self, index: int) -> Support:
        """No exam takes fewer or more than its pathway allows."""
        readings = self.data.outcomes.n_readings
        return Support.of_all_rows(self.data.design, (float(readings.min()), float(readings.max())))


def _of_recalls(name: str, **changes: Any) -> Metric[OfTable]:
    metric = next(metric for metric in rates.METRICS if metric.name == name)
    return replace(metric, scorer=RecallsScorer, **changes)


ARBITRATION_RATE = replace(
    _of_recalls("recall_rate", better="lower"),
    name="arbitration_rate",
    title="Arbitration rate",
    definition="The share of exams that go to arbitration",
)
REGISTRY: Registry = Registry(
    "Pathways",
    *map(_of_recalls, ("sensitivity", "specificity", "ppv")),
    _of_recalls("recall_rate", better="lower"),
    _of_recalls("detections_per_1000"),
    Metric(
        "reads_per_exam",
        "Readings per exam",
        ReadingsScorer,
        None,
        "The mean number of human readings, of which an arbitration is one",
        "Screening practice",
        better="lower",
        bounds=(0, _MOST_READINGS),
        undefined="no row has any weight",
    ),
    ARBITRATION_RATE,
    borrowed=map(_of_recalls, ("npv", "tp", "fp", "fn", "tn")),
)
