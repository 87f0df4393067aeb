"""AUROC and average precision with too many positives to gather: a shuffle into tiers of scores."""

import math

import numpy as np

from fastmedeval.arrays import Floats, Scores
from fastmedeval.distributed.partitions import Partition, Partitions
from fastmedeval.kernels.columns.moments import look_up
from fastmedeval.kernels.ranking.influence import Surroundings, ap_influence
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.ranking import AP, AUROC, slot_influence
from fastmedeval.tasks.binary.rows import Swept

Pair = tuple[float, float]


def quantiles(sample: Scores, n_parts: int) -> Scores:
    """The distinct cuts between about equal parts."""
    return np.unique(np.sort(sample)[np.arange(1, n_parts) * len(sample) // n_parts])


def _before(sums: list[Pair]) -> list[Pair]:
    """Give each tier the sums of those before it."""
    return [(first, second) for first, second in np.cumsum([(0.0, 0.0), *sums[:-1]], 0).tolist()]


def rank_in_tiers(partitions: Partitions, model: int, sample: Scores) -> tuple[Partitions, Pair]:
    """The tiers, with each row's influence on each area as further columns, and the areas."""
    cuts = quantiles(sample, partitions.n_shuffled)

    def add_tier(part: Partition) -> Partition:
        return part.with_columns({"tier": part.bins(model, cuts) >> 1})

    def weigh_classes(tier: Partition) -> Pair:
        labels = tier.get("label")
        return tier.design.weigh(labels).sum(), tier.design.weigh(~labels).sum()

    def sweep_tier(tier: Partition, above: Pair) -> tuple[Swept, Pair]:
        tally = tier.predictions(model).tally
        unknown = math.nan, math.nan
        changes = ap_influence(tally, Surroundings(unknown, unknown, above), np.empty(len(tally)))
        return sweep(tally, *above), changes

    def add_influence(tier: Partition, above: Pair, below: Pair) -> Partition:
        data, around = tier.predictions(model), Surroundings(areas, totals, above, below)
        columns: dict[str, Floats] = {}
        for area in (AUROC, AP):
            table = slot_influence(area, data.tally, around)
            columns[f"influence {model} {area}"] = look_up(table, data.slots, data.rows.weights)
        return tier.with_columns(columns)

    divisions = list(range(len(cuts) + 2))
    tiers = partitions.map(add_tier).shuffle(lambda f: f.set_index("tier", divisions=divisions))
    above = _before(tiers.map(weigh_classes).compute()[::-1])[::-1]
    swept, changes = map(list, zip(*tiers.map(sweep_tier, above).compute(), strict=True))
    areas, totals = curves.areas(swept[::-1]), swept[0][2:]
    return tiers.map(add_influence, above, _before(changes)), areas
