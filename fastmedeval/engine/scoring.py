"""The first two stages: build each model's scorers on some rows, and score their replicates."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Codes, Floats, frozen
from fastmedeval.engine.metric import AnyScorer, Request, Sampled, keyed
from fastmedeval.engine.options import Settings
from fastmedeval.engine.task import Data, Model
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.bootstrap import Draws, Plan, Resampler
from fastmedeval.inference.contrasts import RESAMPLING
from fastmedeval.inference.design import Design
from fastmedeval.results.rows import Group

MAX_STORED_REPLICATES = 2**28
_THREADED_ROWS = 100_000
_MOST_THREADS = 4  # each may hold a few arrays as long as the rows
_ROWS_AWAITING_DRAWS = 1 << 23  # subsets share a run of the draws until they hold this many


class Batching:
    """Which scorers serve one model's requests. It is the same in the cohort and in groups."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self.keyed = keyed(requests)
        batches = defaultdict(list)
        for request in dict.fromkeys(part for asked in requests for part in asked.needs()):
            kind = request.metric.scorer
            batches[kind, kind.batch(request), request.view].append(request)
        self.batches = list(batches.values())
        self.averages = [request for request in requests if request.parts]


@dataclass(eq=False)
class Block:
    """One scorer's values on one subset, and its `[request, replicate]` if it was resampled."""

    scorer: AnyScorer
    model: Model
    values: Floats
    replicates: Floats | None = None  # under the draws that the model would get alone
    shared_replicates: Floats | None = None
    is_only_compared: bool = False  # resampled just to be paired with a block that must be


class Subset(NamedTuple):
    """The cohort, or some of its rows, with each model's data and blocks."""

    group: Group | None
    design: Design
    data: Mapping[Model, Data]
    blocks: list[Block]


def method_of(request: Request, settings: Settings) -> str | None:
    """Name a request's `ci`. A closed form applies to some metrics; the others stay automatic."""
    ci = settings.ci
    if ci is None or ci in request.metric.methods or (ci in RESAMPLING and request.point is None):
        return ci
    return "auto"


class Scoring:
    """Scores the cohort, and then any subsets of it under the same draws."""

    def __init__(
        self,
        data: Mapping[Model, Data],
        requests: Mapping[Model, Sequence[Request]],
        settings: Settings,
        row_cost: float = 1.0,
    ) -> None:
        self.settings, self._row_cost, self.has_drawn = settings, row_cost, False
        distinct = {
            id(asked): asked for asked in requests.values()
        }  # models may share their requests
        batchings = {key: Batching(asked) for key, asked in distinct.items()}
        self.batchings = {model: batchings[id(asked)] for model, asked in requests.items()}
        scorers = [
            (batch[0].metric.scorer(_view(data[model], batch), batch), model)
            for model, batching in self.batchings.items()
            for batch in batching.batches
        ]
        self.cohort = Subset(None, settings.design, data, self._score(scorers, settings.design))
        # A group may be too small to do without replicates, and it has the cohort's draws.
        self._planned = self._to_resample(self.cohort, if_small=bool(settings.attributes))
        self._plans: dict[tuple[Model, ...], Plan] = {}

    def n_threads(self, design: Design) -> int:
        """Say how many jobs on some rows are worth running side by side."""
        if design.n_rows * self._row_cost < _THREADED_ROWS:
            return 1
        return min(parallel.thread_count(self.settings.n_jobs), _MOST_THREADS)

    def _score(self, scorers: list[tuple[AnyScorer, Model]], design: Design) -> list[Block]:
        n_threads = self.n_threads(design)
        return parallel.run(lambda pair: Block(*pair, pair[0].values()), scorers, n_threads)

    def subset(self, group: Group | None, rows: Codes) -> Subset:
        """Score some of the cohort's rows. Only the cohort has curves."""
        design = self.cohort.design.subset(rows)
        data = {
            model: rows_of_model.subset(rows, design)
            for model, rows_of_model in self.cohort.data.items()
        }
        scorers = [
            (type(block.scorer)(_view(data[block.model], batch), batch, block.scorer), block.model)
            for block in self.cohort.blocks
            if (batch := [request for request in block.scorer.requests if request.point is None])
        ]
        return Subset(group, design, data, self._score(scorers, design))

    def _to_resample(self, subset: Subset, *, if_small: bool = False) -> list[Block]:
        """Find the blocks with a request that needs replicates, or that is averaged with one."""
        needy: set[tuple[Model, Request]] = set()
        for block in subset.blocks:
            scorer = block.scorer
            for index, request in enumerate(scorer.requests):
                method = method_of(request, self.settings)
                if method in RESAMPLING or (
                    method == "auto"
                    and scorer.needs_replicates(index)
                    and (if_small or not scorer.outgrows_replicates(index))
                ):
                    needy.update((block.model, request) for request in scorer.requests)
                    break
        for model, batching in self.batchings.items() if needy else ():
            for average in batching.averages:
                if any((model, part) in needy for part in average.parts):
                    needy.update((model, part) for part in average.needs())
        blocks = [b for b in subset.blocks if any((b.model, r) in needy for r in b.scorer.requests)]
        for block in subset.blocks if blocks and self._paired_with_a_rule else ():
            if block not in blocks and any(
                (block.model, r) in self._paired_with_a_rule for r in block.scorer.requests
            ):
                block.is_only_compared = True
                blocks.append(block)
        return blocks

    @cached_property
    def _paired_with_a_rule(self) -> set[tuple[Model, Request]]:
        """The requests at a fixed threshold that only replicates can pair with a chosen one."""
        baseline, found = self.settings.baseline, set[tuple[Model, Request]]()
        for model, batching in (
            self.batchings.items() if baseline is not None and baseline in self.batchings else ()
        ):
            for key, request in batching.keyed.items():
                other = self.batchings[baseline].keyed.get(key, request)
                if request.metric.chooses_threshold != other.metric.chooses_threshold:
                    side, fixed = (
                        (baseline, other) if request.metric.chooses_threshold else (model, request)
                    )
                    found.update((side, part) for part in fixed.needs())
        return found

    def check_size(self, n_subsets: int) -> None:
        """Refuse a study whose replicates would not fit in memory."""
        n_statistics = n_subsets * sum(len(block.values) for block in self._planned)
        if n_statistics * self.settings.n_resamples > MAX_STORED_REPLICATES:
            raise ValueError(
                f"{self.settings.n_resamples:,} replicates of {n_statistics:,} statistics exceed "
                f"the limit of {MAX_STORED_REPLICATES:,} values; ask for fewer of either"
            )

    def resampled(self, subsets: Iterable[Subset]) -> Iterator[Subset]:
        """Pass the subsets on once they have their replicates, holding only a few at a time."""
        waiting: list[Subset] = []
        blocks: list[Block] = []
        n_rows = 0
        for subset in subsets:
            waiting.append(subset)
            blocks += self._to_resample(subset)
            n_rows += subset.design.n_rows * len(self.batchings)
            del subset
            if not blocks or n_rows > max(_ROWS_AWAITING_DRAWS, 2 * self._n_cohort_rows):
                self._resample(blocks)
                blocks, n_rows = [], 0
                while waiting:
                    yield waiting.pop(0)
        self._resample(blocks)
        yield from waiting

    @property
    def _n_cohort_rows(self) -> int:
        return self.cohort.design.n_rows * len(self.batchings)

    def _resample(self, blocks: list[Block]) -> None:
        """Cells depend on every model, so an automatic interval takes the model's own draws."""
        models = tuple(dict.fromkeys(block.model for block in self._planned))
        settings, by_model = self.settings, defaultdict(list)
        if models[1:] and settings.ci not in RESAMPLING and settings.design.draws_cells:
            for block in (block for block in blocks if not block.is_only_compared):
                by_model[block.model].append(block)
            blocks = [block for block in blocks if block.scorer.requests[0].point is None]
        for block, replicates in self._replicate(blocks, models):
            block.shared_replicates = replicates
            block.replicates = None if block.is_only_compared else replicates
        for model, model_blocks in by_model.items():
            for block, replicates in self._replicate(model_blocks, (model,)):
                block.replicates = replicates

    def _plan(self, models: tuple[Model, ...]) -> Plan:
        """Plan some models' draws, which the order of models, labels or groups does not change."""
        design, attributes = self.settings.design, self.settings.attributes
        if design.cluster is not None:
            return Plan(design, None)
        blocks = (block for block in self._planned if block.model in models)
        ordered = sorted(blocks, key=lambda b: (str(b.model), str(b.scorer.requests[0].label)))
        keys = [block.scorer.cells() for block in ordered]
        distinct = {key.ctypes.data: key for codes in keys for key in codes or ()}.values()
        if isinstance(design, Aggregated):
            return design.plan(list(distinct))
        if any(key is None for key in keys):
            return Plan(design, None)
        # A micro average has a row for each label.
        columns = [column for key in distinct for column in key.reshape(design.n_rows, -1).T]
        # Rows that a model or a label leaves out are not like those that it counts.
        counted = [
            (sampled.weigh(np.ones(sampled.n_rows)) > 0).astype(np.int32)
            for sampled in dict.fromkeys(block.scorer.data.design for block in ordered)
            if sampled.weights is not design.weights and sampled.n_rows == design.n_rows
        ]
        groups = [attributes[name].codes for name in sorted(attributes)]
        return Plan(design, [*columns, *counted, *groups])

    def _replicate(
        self, blocks: list[Block], models: tuple[Model, ...]
    ) -> Iterator[tuple[Block, Floats]]:
        if not blocks:
            return
        if models not in self._plans:
            self._plans[models] = self._plan(models)
        plan, settings, self.has_drawn = self._plans[models], self.settings, True
        families = defaultdict(list)
        for block in blocks:
            families[block.scorer.cohort].append(block)
        resamplers = [_family_resampler(plan, *family) for family in families.items()]
        options = settings.n_resamples, settings.seed, settings.n_jobs, settings.progress
        for family_blocks, joined in zip(
            families.values(), plan.replicate(resamplers, *options), strict=True
        ):
            starts = np.cumsum([len(block.values) for block in family_blocks[:-1]], dtype=int)
            yield from zip(family_blocks, np.split(frozen(joined), starts), strict=True)


def _view(data: Data, batch: Sequence[Request]) -> Sampled:
    return data if batch[0].view is None else data.view(batch[0].view)


def _family_resampler(plan: Plan, cohort: AnyScorer, blocks: Sequence[Block]) -> Resampler:
    """Score a scorer's subsets, after fitting again on the cohort what they all share."""
    refit = cohort.refitter(plan.units_of(cohort.data.design)) if cohort.fits_on_cohort else None
    resamplers = [
        block.scorer.resampler(plan.units_of(block.scorer.data.design)) for block in blocks
    ]

    def score(draws: Draws) -> Floats:
        draws = draws if refit is None else replace(draws, fitted=refit(draws))
        return np.concatenate([resampler(draws) for resampler in resamplers])

    return score if refit or resamplers[1:] else resamplers[0]
