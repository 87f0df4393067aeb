"""The metrics of 2x2 tables, with their variances and limits, whatever the tables are of."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.engine.metric import Sampled
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.inference.design import Chunk
from fastmedeval.inference.influence import Influence, unbiasing
from fastmedeval.inference.limits import Limits, NoLimits, Wald
from fastmedeval.inference.score_limits import Link, Propagated
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import PerUnit, UnitSums
from fastmedeval.kernels.ranking.tables import FN, FP, TN, TP
from fastmedeval.tasks.binary.unit_tables import UnitTables

_TABLES_A_PASS = 8


@dataclass(frozen=True)
class Count:
    """One cell of the table."""

    cell: int

    def __call__(self, *table: Array) -> Array:
        """Give the weight of the cell."""
        return table[self.cell]


@dataclass(frozen=True)
class Share:
    """Some cells as a share of others."""

    successes: tuple[int, ...]
    trials: tuple[int, ...]
    scale: float = 1.0

    @property
    def has_fixed_trials(self) -> bool:
        """Whether the trials are the same rows whatever the model calls positive."""
        return (TP in self.trials) == (FN in self.trials)

    def __call__(self, *table: Array) -> Array:
        """Give the share, or NaN without trials."""
        successes = sum(table[cell] for cell in self.successes)
        return np.asarray(self.scale * successes / sum(table[cell] for cell in self.trials))


@dataclass(frozen=True)
class Formula:
    """Any other function of the table, and the scale on which its errors add."""

    function: Callable[..., Array]
    link: Link = "identity"

    def __call__(self, *table_and_arguments: Array | float) -> Array:
        """Apply the function to a table."""
        return self.function(*table_and_arguments)


OfTable = Count | Share | Formula
PREVALENCE_SHARE = Share((TP, FN), (TP, FP, FN, TN))
# Prevalence, sensitivity and specificity determine a table, and are nearly independent.
_FACTORS = PREVALENCE_SHARE, Share((TP,), (TP, FN)), Share((TN,), (FP, TN))


def _from_factors(formula: Formula, arguments: Sequence[float], factors: Array) -> Array:
    prevalence, sensitivity, specificity = factors
    tp, fn = prevalence * sensitivity, prevalence * (1 - sensitivity)
    tn, fp = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
    return formula(tp, fp, fn, tn, *arguments)


def _of_tables(share: Share, tables: list[int], cells: Array) -> Array:
    return share(*cells[:, tables])


class TablesScorer[ScorerData: Sampled](SumsScorer[ScorerData, OfTable]):
    """Scores 2x2 tables, in each of which every bin of rows falls in one cell."""

    @property
    @abstractmethod
    def table_of(self) -> list[int]:
        """Which table each request is of."""

    @abstractmethod
    def tables(self, totals: Array) -> Array:
        """Turn `[bin, feature, lane]` into `[cell, table, lane]`."""

    @abstractmethod
    def cell_of_bin(self, table: int) -> Array:
        """Say where each bin falls in a table."""

    @property
    def swept(self) -> UnitTables | None:
        """What one sweep knows of all tables, where that is quicker than a pass for each."""
        return None

    def cells(self) -> list[Array]:
        """The rows of a bin are alike."""
        return [self.bins(self.data.design.whole)]

    @cached_property
    def _by_formula(self) -> list[tuple[OfTable, Array, Array, Floats]]:
        """Each formula with its requests, their tables and `[argument, request, 1]`."""
        indices, tables = defaultdict(list), np.array(self.table_of)
        for index, compute in enumerate(self.computes):
            indices[compute, len(self.requests[index].arguments)].append(index)
        return [
            (
                compute,
                np.array(places),
                tables[places],
                np.array([self.requests[i].arguments for i in places]).T[..., None],
            )
            for (compute, _), places in indices.items()
        ]

    def _apply(self, tables: Array) -> Array:
        results = np.empty((len(self.requests), tables.shape[-1]), tables.dtype)
        for compute, indices, used, arguments in self._by_formula:
            results[indices] = compute(*tables.take(used, axis=1), *arguments)
        return results

    def formulas(self, totals: Array) -> Array:
        """Apply each formula to all its tables at once."""
        return self._apply(self.tables(totals))

    @cached_property
    def _observed(self) -> Floats:
        """The tables, as `[table, cell]`."""
        return np.asarray(self.tables(self.totals[..., None])[..., 0].T)

    @cached_property
    def _sums(self) -> list[UnitSums]:
        """Each unit's own cells, of a few tables at a time."""
        rows, n_tables = self.snapshot(), len(self._observed)

        def add(tables: range, chunk: Chunk, out: Floats) -> None:
            bins = rows.bins(chunk)
            for place, table in enumerate(tables):
                chunk.add(chunk.weights, out[4 * place :], bins, frozen(rows.cell_of_bin(table)))

        runs = (range(n_tables)[i : i + _TABLES_A_PASS] for i in range(0, n_tables, _TABLES_A_PASS))
        return [UnitSums(self.data.design, 4 * len(run), partial(add, run)) for run in runs]

    def in_columns(self, table: int, by_cell: list[float]) -> tuple[UnitSums, list[float], int]:
        """Write a weighted sum of a table's cells as unit sums, coefficients and a first column."""
        return self._sums[table // _TABLES_A_PASS], by_cell, 4 * (table % _TABLES_A_PASS)

    def _linearise(self, function: Callable[[Array], Array], tables: Array) -> list[Influence]:
        """Give the influence values of a function of `[cell, table, lane]` on these tables."""
        design, observed = self.data.design, self._observed
        step = 1e-20 * (observed.max() or 1.0)  # complex, as in `gradient`
        slopes = function(observed.T[..., None] + 1j * step * np.eye(4)[:, None]).imag / step
        slopes[observed[tables] == 0] = 0
        variances: Sequence[float | None] = [None] * len(tables)
        if design.is_simple and not design.is_stratified:
            squares = (observed[tables] * slopes * slopes).sum(axis=1)
            variances = (squares * unbiasing(design.n_units)).tolist()
        elif self.swept:
            variances = (
                self.swept.sums_of_squares(tables, slopes) * unbiasing(design.n_units)
            ).tolist()
        rows = zip(tables.tolist(), slopes.tolist(), variances, strict=True)
        return [
            Influence.of(*self.in_columns(table, by_cell), known) for table, by_cell, known in rows
        ]

    @cached_property
    def _influences(self) -> list[Influence]:
        return self._linearise(self._apply, np.array(self.table_of))

    def influence(self, index: int) -> Influence | None:
        """A count has none, because it is an observation and not an estimate."""
        return None if isinstance(self.computes[index], Count) else self._influences[index]

    def _total(self, table: int, cells: tuple[int, ...]) -> PerUnit:
        sums, coefficients, first = self.in_columns(
            table, [float(cell in cells) for cell in range(4)]
        )
        terms = sums.weighted(coefficients, first)
        return PerUnit(terms, self.data.design, is_influence=False)

    def fraction(self, index: int) -> tuple[float, float] | None:
        """A share is some cells over others."""
        if not isinstance(share := self.computes[index], Share):
            return None
        cells = self._observed[self.table_of[index]].tolist()
        return sum(cells[i] for i in share.successes), sum(cells[i] for i in share.trials)

    def successes(self, index: int) -> tuple[PerUnit, float] | None:
        """Two models have the trials in common if those are a class or all rows."""
        share, table = self.computes[index], self.table_of[index]
        if not (isinstance(share, Share) and share.has_fixed_trials):
            return None
        return self._total(table, share.successes), float(
            self._observed[table].take(share.trials).sum()
        )

    @cached_property
    def _shares(self) -> list[tuple[int, Share]]:
        """The shares that the limits rest on, each with its table."""
        return list(
            dict.fromkeys(
                (table, share)
                for table, compute in zip(self.table_of, self.computes, strict=True)
                for share in (_FACTORS if isinstance(compute, Formula) else [compute])
                if isinstance(share, Share)
            )
        )

    @cached_property
    def _trials(self) -> dict[tuple[int, tuple[int, ...]], PerUnit]:
        """Each unit's trials, where a pass must find how uneven they are."""
        needs_pass = not (self.data.design.is_simple or self.swept)
        keys = dict.fromkeys((table, share.trials) for table, share in self._shares if needs_pass)
        return {key: self._total(*key) for key in keys}

    @cached_property
    def _supports(self) -> dict[tuple[int, Share], Support]:
        is_simple, observed, supports = self.data.design.is_simple, self._observed.tolist(), {}
        kinds = {share.trials for _, share in self._shares if self.swept}
        swept = {cells: self.swept.counts_and_squares(cells) for cells in kinds if self.swept}
        for table, share in self._shares:
            count = size = total = sum(observed[table][cell] for cell in share.trials)
            if swept:
                count, squares = (values.item(table) for values in swept[share.trials])
                size = total * total / (squares or 1.0)
            elif not is_simple:
                count, size = self._trials[table, share.trials].count_and_size()
            is_binomial = is_simple and share.has_fixed_trials
            supports[table, share] = Support(count, size, (0.0, share.scale), binomial=is_binomial)
        return supports

    @cached_property
    def _factors(self) -> dict[int, list[Statistic]]:
        """Prevalence, sensitivity and specificity, in the tables that have a formula."""
        pairs = zip(self.table_of, self.computes, strict=True)
        tables = sorted({table for table, compute in pairs if isinstance(compute, Formula)})
        factors: dict[int, list[Statistic]] = {table: [] for table in tables}
        for share in _FACTORS if tables else ():
            values = share(*self._observed[tables].T).tolist()
            influences = self._linearise(partial(_of_tables, share, tables), np.array(tables))
            for table, value, influence in zip(tables, values, influences, strict=True):
                factors[table].append(Statistic(value, (0, 1), self.data.design, influence))
        return factors

    def auxiliary(self) -> Iterator[PerUnit]:
        """List the trials of the shares, and the influence values of the formulas' factors."""
        yield from self._trials.values()
        for factor in (factor for factors in self._factors.values() for factor in factors):
            if factor.influence and factor.influence.known_variance is None:
                yield from factor.influence.parts

    def support(self, index: int) -> Support | None:
        """A share rests on its trials, and a formula on the class where a failure moves it most."""
        compute, table = self.computes[index], self.table_of[index]
        if isinstance(compute, Share):
            return self._supports[table, compute]
        if isinstance(compute, Count) or compute.link == "log":
            return None
        factors = np.array([[factor.value] * 4 for factor in self._factors[table]])
        factors[1, :2] = factors[2, 2:] = 1e-9, 1 - 1e-9
        ends = _from_factors(compute, self.requests[index].arguments, factors).tolist()
        supports = [
            replace(of_class, span=(min(span), max(span)), binomial=False)
            for share, span in zip(_FACTORS[1:], (ends[:2], ends[2:]), strict=True)
            if (of_class := self._supports[table, share]).count and all(map(math.isfinite, span))
        ]
        return max(supports, key=lambda support: support.width / support.count, default=None)

    @cached_property
    def _factor_limits(self) -> dict[int, tuple[Limits, ...]]:
        limits = {}
        for table, factors in self._factors.items():
            pairs = zip(factors, _FACTORS, strict=True)
            prevalence, *others = (
                factor.share("auto", self._supports[table, f]) for factor, f in pairs
            )
            if (
                self.data.design.is_stratified
                and prevalence.standard_error < 1e-12 < prevalence.value < 1
            ):
                prevalence = Wald("fixed by the strata", prevalence.value, 0.0)
            limits[table] = (prevalence, *others)
        return limits

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """A share has binomial limits, and a formula those that its three factors give."""
        compute, table, value = self.computes[index], self.table_of[index], statistic.value
        if isinstance(compute, Count):
            return NoLimits("observed count", value, math.nan)
        if isinstance(compute, Share):
            return statistic.share(method, self._supports[table, compute])
        function = partial(_from_factors, compute, self.requests[index].arguments)
        factors = self._factor_limits[table]
        error, stretch = Propagated.error_if_independent(function, factors), 1.0
        if not statistic.design.is_simple or statistic.design.is_stratified:
            # The design can make the factors correlate.
            robust = math.sqrt(statistic.variance)
            stretch = robust / error if error > 0 and robust > 0 else 1.0
            error = robust
        method = "MOVER on the intervals of prevalence, sensitivity and specificity"
        return Propagated(
            method, value, error, function, factors, compute.link, statistic.bounds, stretch
        )
