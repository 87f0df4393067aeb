"""Metrics of a confusion matrix, which is kept as the cells that occur."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Request
from fastmedeval.engine.scorers.formulas import gradient
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.design import Chunk, Design
from fastmedeval.inference.support import Support
from fastmedeval.inputs.categories import number
from fastmedeval.inputs.class_order import ClassOrder
from fastmedeval.kernels.ranking.tables import TN
from fastmedeval.tasks.binary.table import OfTable, TablesScorer
from fastmedeval.tasks.multiclass import margins


@dataclass(frozen=True)
class Confusion:
    """Each row's cell, and each cell's true and predicted class."""

    cells: Codes
    true: Codes
    predicted: Codes
    classes: list[Hashable]
    grades: Floats | None  # where the classes lie on their scale, if they have one
    design: Design

    @classmethod
    def of(cls, true: Codes, predicted: Codes, order: ClassOrder, design: Design) -> Confusion:
        """Find the cells from each row's true and predicted class."""
        cells, first_rows = number(true * len(order.classes) + predicted)
        return cls(cells, true[first_rows], predicted[first_rows], *order, design)

    def by_class(self, codes: Codes, counted: Array | float = 1.0) -> sparse.csr_array:
        """The matrix that sums the cells' totals by one of their classes."""
        entries = np.broadcast_to(counted, len(codes)).astype(float), (codes, np.arange(len(codes)))
        return sparse.csr_array(entries, shape=(len(self.classes), len(codes)))


class _CellsScorer[Compute](SumsScorer[Confusion, Compute]):
    """The bins are the matrix's cells."""

    @property
    def n_bins(self) -> int:
        return len(self.data.true)

    def bins(self, chunk: Chunk) -> Codes:
        return frozen(self.data.cells[chunk.rows])

    def cells(self) -> list[Array]:
        return [self.data.cells]


class ClassTableScorer(_CellsScorer[OfTable], TablesScorer[Confusion]):
    """Scores each class against the rest, as a 2x2 table. The request's label is the class."""

    @cached_property
    def table_of(self) -> list[int]:
        """The code of each request's class."""
        codes = {name: code for code, name in enumerate(self.data.classes)}
        return [codes[request.label] for request in self.requests]

    @cached_property
    def _summers(self) -> list[sparse.csr_array]:
        data, wrong = self.data, self.data.true != self.data.predicted
        return [
            data.by_class(data.true, ~wrong),
            data.by_class(data.predicted, wrong),
            data.by_class(data.true, wrong),
        ]

    def tables(self, totals: Array) -> Array:
        """Give all classes' tables at once."""
        tp, fp, fn = (summer @ totals[:, 0] for summer in self._summers)
        total = totals[:, 0].sum(axis=0)
        tn = total - tp - fp - fn
        return np.stack([tp, fp, fn, np.where(tn > 1e-14 * total, tn, 0)])

    def cell_of_bin(self, table: int) -> Array:
        """A cell is true or called if its classes are the table's."""
        cells = TN - (self.data.true == table) - 2 * (self.data.predicted == table)
        return np.asarray(cells, np.uint8)


MarginFormula = Callable[[Array, Array, Array, Floats | None], Array]


class OfMargins(NamedTuple):
    """A formula of `margins`, and the power of their distance that disagreements count for."""

    formula: MarginFormula
    power: int


class MarginScorer(_CellsScorer[OfMargins]):
    """Scores the agreement beyond chance."""

    @classmethod
    def batch(cls, request: Request) -> object:
        """One request each, since they weigh disagreements differently."""
        return request.name

    @cached_property
    def _penalties(self) -> Floats:
        grades, power = self.data.grades, self.computes[0].power
        return margins.penalties(
            np.arange(len(self.data.classes)) if grades is None else grades, power
        )

    @cached_property
    def _summer(self) -> sparse.csr_array:
        """The matrix that sums cells to the true margin, the predicted one and the disagreement."""
        data = self.data
        disagreement = sparse.csr_array(self._penalties[data.true, data.predicted][None])
        return sparse.vstack(
            [data.by_class(data.true), data.by_class(data.predicted), disagreement]
        ).tocsr()

    def _apply(self, formula: MarginFormula, sums: Array) -> Array:
        true, predicted = np.split(sums[:-1], 2)
        penalties = self._penalties if self.computes[0].power else None
        return np.asarray(formula(true, predicted, sums[-1], penalties))

    def _formula(self, sums: Array) -> Array:
        return self._apply(self.computes[0].formula, sums)

    def formulas(self, totals: Array) -> Array:
        """Apply the formula to the margins."""
        return self._formula(self._summer @ totals[:, 0])[None]

    def slopes(self) -> Floats:
        """By the margins, which are far fewer than the cells."""
        slopes = gradient(self._formula, self._summer @ self.totals[:, 0])
        return np.asarray(self._summer.T @ slopes)[None, :, None]

    def support(self, index: int) -> Support:
        """These are rescaled shares of disagreement."""
        sums = self._summer @ self.totals
        chance = self._apply(margins.chance_disagreement, sums).item() / self._penalties.max()
        return beyond_chance(self.values()[index], chance, self.data.design)


def beyond_chance(value: float, chance: float, design: Design) -> Support:
    """The support of 1 - share / chance, as kappa is of the share of disagreements."""
    return Support.of_all_rows(design, (min(1 - 1 / chance, value), 1.0))


def _kappa(name: str, title: str, power: int, definition: str) -> Metric[OfMargins]:
    compute, undefined = OfMargins(margins.kappa, power), "only one class is used"
    return Metric(
        name,
        title,
        MarginScorer,
        compute,
        definition,
        "scikit-learn",
        bounds=(-1, 1),
        undefined=undefined,
    )


KAPPA = _kappa(
    "cohen_kappa",
    "Cohen's kappa",
    0,
    "1 - observed disagreement / that expected from each side's own shares",
)
WEIGHTED_KAPPAS = (
    _kappa(
        "linear_kappa",
        "Linearly weighted kappa",
        1,
        "Disagreements count by their distance: between numbers their own, and else in places",
    ),
    _kappa("quadratic_kappa", "Quadratically weighted kappa", 2, "The same with squared distances"),
)
METRICS = (
    KAPPA,
    *WEIGHTED_KAPPAS,
    Metric(
        "mcc",
        "Matthews correlation",
        MarginScorer,
        OfMargins(margins.mcc, 0),
        "The correlation of the true and the predicted classes as indicator vectors",
        "scikit-learn",
        bounds=(-1, 1),
        undefined="only one class is true or predicted",
    ),
)
