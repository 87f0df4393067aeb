"""The models in order, with the uncertainty of each one's rank."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
lazy from scipy import special

from fastmedeval.arrays import Array, Floats
from fastmedeval.inference.contrasts import Contrast
from fastmedeval.inference.limits import Wald, replicate_error
from fastmedeval.inference.ranks import shared_ranks
from fastmedeval.messages import some
from fastmedeval.report import journal, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Figure, Section, Table
from fastmedeval.report.lookup import Results
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.comparisons import Comparisons
from fastmedeval.results.hypotheses import decide
from fastmedeval.results.rows import Comparison, Estimate
lazy from fastmedeval.report.plots.summaries import rank_blobs

MAX_RANKED = 100
_N_QUANTILES = 2000


@dataclass(frozen=True)
class Rank:
    """One model's place. Its `value` is the metric's, or over several its mean rank."""

    model: str
    rank: int
    low: int
    high: int
    share_first: float
    value: float
    shares: tuple[float, ...]  # of the replicates in which it has each rank


@dataclass(frozen=True)
class RankedPair:
    """A model minus one that is ranked no higher."""

    metric: str
    model: str
    versus: str
    value: float
    low: float
    high: float
    pvalue: float
    adjusted_pvalue: float  # by Holm, over all pairs and metrics
    method: str


@dataclass(frozen=True, repr=False)
class Ranking(Presentable, Sequence[Rank]):
    """The result of `Report.ranking`: a sequence of `Rank`, from the best down."""

    metrics: tuple[str, ...]
    ranks: tuple[Rank, ...]
    pairs: tuple[RankedPair, ...]
    confidence_level: float
    method: str

    title = "Ranking"

    @overload
    def __getitem__(self, place: int) -> Rank: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Rank]: ...
    def __getitem__(self, place: int | slice) -> Rank | Sequence[Rank]:
        return self.ranks[place]

    def __len__(self) -> int:
        return len(self.ranks)

    def _tables(self) -> dict[str, tables.Builder]:
        of_ranks = tables.columns(Rank, self.ranks)
        del of_ranks["shares"]
        return {"ranks": of_ranks.copy, "pairs": lambda: tables.columns(RankedPair, self.pairs)}

    def plot(self, *, ax: Any = None) -> Any:
        """Draw how often each model has each rank, with its interval, and return the axes."""
        return rank_blobs(ax, {r.model: (r.rank, r.low, r.high, r.shares) for r in self.ranks})

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """Give the leaderboard, its figure, and the tests of pairs."""
        level, style = text.percent(self.confidence_level), Journal(digits)
        columns = {
            "Rank": [str(row.rank) for row in self.ranks],
            "Model": [row.model for row in self.ranks],
            "Mean rank" if self.metrics[1:] else f"{self.metrics[0]} ": [
                f"{row.value:.2f}" if self.metrics[1:] else text.number(row.value)
                for row in self.ranks
            ],
            f"{level} interval of the rank": [f"{row.low} to {row.high}" for row in self.ranks],
            "First in": [f"{row.share_first:.1%}" for row in self.ranks],
        }
        leaderboard = Table(columns, f"Ranking by {text.listed(self.metrics)}", self.method)
        caption = f"How often each model has each rank, with its rank and the {level} interval."
        neighbours = {(a.model, b.model) for a, b in itertools.pairwise(self.ranks)}
        shown = [p for p in self.pairs if len(self) <= 5 or (p.model, p.versus) in neighbours]
        columns = {
            "Metric": [pair.metric for pair in shown] * (len(self.metrics) > 1),
            "Model": [pair.model for pair in shown],
            "Minus": [pair.versus for pair in shown],
            "Difference": list(map(style.cell, shown)),
            "Holm p": [journal.pvalue(pair.adjusted_pvalue) for pair in shown],
        }
        footnote = f"p is two-sided, and adjusted over all {len(self.pairs):,} tests."
        pairs = Table(
            columns, "Pairs of models" if len(self) <= 5 else "Each model and the next", footnote
        )
        yield Section(
            self.title, [leaderboard, Figure(self.plot, "ranking", caption, len(self) + 2), pairs]
        )


def _from_replicates(by_model: Sequence[Sequence[Estimate]]) -> tuple[Floats, list[Comparison]]:
    pairs = []
    for ours, theirs in itertools.combinations(by_model, 2):
        for a, b in zip(ours, theirs, strict=True):
            assert a.replicates is not None
            assert b.replicates is not None
            error = replicate_error(a.replicates - b.replicates)
            limits = Wald("normal interval with the bootstrap variance", a.value - b.value, error)
            pairs.append(Comparison(a, str(b.model), None, Contrast(limits, limits)))
    return np.array([[e.replicates for e in found] for found in by_model]), pairs


def _from_difference(
    first: Estimate, second: Estimate, comparisons: Comparisons
) -> tuple[Floats, list[Comparison]] | None:
    """Two models' order follows from their difference, whose replicates are taken to be normal."""
    comparison = comparisons.of_model(first) or comparisons.of_model(second)
    if comparison is None or math.isnan(error := comparison.contrast.difference.standard_error):
        return None
    noise = error * special.ndtri((np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES)
    return np.array([[first.value + noise], [second.value + 0 * noise]]), [comparison]


def _jointly(
    by_model: Sequence[Sequence[Estimate]], comparisons: Comparisons
) -> tuple[Floats, list[Comparison], str]:
    found = None
    if comparisons.rivals is not None:
        found = comparisons.rivals(by_model)
    elif all(e.replicates is not None for estimates in by_model for e in estimates):
        found = _from_replicates(by_model)
    if found is not None:
        is_whole = ~np.isnan(found[0]).any(axis=(0, 1))
        method = f"Intervals and shares are over {is_whole.sum():,} paired bootstrap replicates."
        return found[0][..., is_whole], found[1], method
    if (
        len(by_model) == 2
        and len(by_model[0]) == 1
        and (found := _from_difference(by_model[0][0], by_model[1][0], comparisons))
    ):
        return *found, "Intervals and shares follow from the standard error of the difference."
    raise ValueError(
        "a ranking needs replicates, and this report has neither those nor the rows; "
        "evaluate with ci='percentile', and rank before saving"
    )


def _places(values: Floats, directions: Sequence[str]) -> tuple[Array, Floats]:
    """Rank `[model, metric, replicate]` by the mean of the metrics' ranks, and give that too."""
    means = np.mean([shared_ranks(values[:, i], way) for i, way in enumerate(directions)], axis=0)
    return shared_ranks(means, "lower"), means


def rank(
    report: Results, comparisons: Comparisons, metrics: Sequence[str], which: Mapping[str, Any]
) -> Ranking:
    """Order a report's models by some metrics of the whole cohort."""
    models, level = report.study.models, report.study.confidence_level
    if not (1 < len(models) <= MAX_RANKED and metrics):
        raise ValueError(f"a ranking needs a metric, and from 2 to {MAX_RANKED} models")

    def get(metric: str, model: str | None) -> Estimate:
        return report.get(metric, model=model, **which)

    by_model = [list(dict.fromkeys(get(metric, model) for metric in metrics)) for model in models]
    names, directions = [e.metric for e in by_model[0]], [e.better for e in by_model[0]]
    if "neither" in directions:
        name = names[directions.index("neither")]
        advice = "; pass better= to evaluate_values" * (report.study.task == "values")
        raise ValueError(f"{name} is better neither higher nor lower, so it gives no order{advice}")
    if undefined := [e.model for found in by_model for e in found if math.isnan(e.value)]:
        raise ValueError(f"{some(undefined)} cannot be ranked, because a value is undefined")
    values = np.array([[[e.value] for e in found] for found in by_model])
    places, means = (found[:, 0] for found in _places(values, directions))
    order = np.argsort(places, kind="stable").tolist()
    replicates, compared, method = _jointly([by_model[i] for i in order], comparisons)
    if not replicates.shape[-1]:
        raise ValueError("no replicate has a value for every model, so there is no ranking")
    ranks = []
    for i, drawn in zip(order, _places(replicates, directions)[0], strict=True):
        shares = tuple((np.bincount(drawn - 1, minlength=len(order)) / len(drawn)).tolist())
        low, high = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
        place, value = int(places[i]), float(means[i] if names[1:] else values[i, 0, 0])
        ends = min(int(low), place), max(int(high), place)
        ranks.append(Rank(str(models[i]), place, *ends, shares[0], value, shares))
    position, pairs = {row.model: i for i, row in enumerate(ranks)}, []
    for d in decide(compared, "difference", None, 0.0):
        tested = d.pvalue, d.adjusted_pvalue, d.method
        pair = RankedPair(d.metric, str(d.model), d.versus, d.value, d.low, d.high, *tested)
        if position[pair.model] > position[pair.versus]:
            pair = replace(
                pair, model=d.versus, versus=pair.model, value=-d.value, low=-d.high, high=-d.low
            )
        pairs.append(pair)
    pairs.sort(key=lambda p: (names.index(p.metric), position[p.model], position[p.versus]))
    return Ranking(tuple(names), tuple(ranks), tuple(pairs), level, method)
