"""AUROC and average precision with too many positives to gather: a shuffle into bands of scores."""

import math

import numpy as np

from fastmedeval.arrays import Floats, Scores
from fastmedeval.distributed.partitions import Partition, Partitions
from fastmedeval.kernels.columns.moments import look_up
from fastmedeval.kernels.ranking.influence import Surroundings, ap_influence
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.tasks.binary import curves
from fastmedeval.tasks.binary.ranking import AP, AUROC, slot_influence
from fastmedeval.tasks.binary.tally import Swept

Pair = tuple[float, float]


def quantiles(sample: Scores, n_parts: int) -> Scores:
    """The distinct cuts between about equal parts."""
    return np.unique(np.sort(sample)[np.arange(1, n_parts) * len(sample) // n_parts])


def _before(sums: list[Pair]) -> list[Pair]:
    """For each band, the sums of those before it."""
    return [(first, second) for first, second in np.cumsum([(0.0, 0.0), *sums[:-1]], 0).tolist()]


def rank_in_bands(partitions: Partitions, model: int, sample: Scores) -> tuple[Partitions, Pair]:
    """The bands, with each row's influence on each area as further columns, and the areas."""
    cuts = quantiles(sample, partitions.n_shuffled)

    def add_band(part: Partition) -> Partition:
        return part.with_columns({"band": part.bins(model, cuts) >> 1})

    def weigh_classes(band: Partition) -> Pair:
        labels = band.get("label")
        return band.design.weigh(labels).sum(), band.design.weigh(~labels).sum()

    def sweep_band(band: Partition, above: Pair) -> tuple[Swept, Pair]:
        tally = band.predictions(model).tally
        unknown = math.nan, math.nan
        changes = ap_influence(tally, Surroundings(unknown, unknown, above), np.empty(len(tally)))
        return sweep(tally, *above), changes

    def add_influence(band: Partition, above: Pair, below: Pair) -> Partition:
        data, around = band.predictions(model), Surroundings(areas, totals, above, below)
        columns: dict[str, Floats] = {}
        for area in (AUROC, AP):
            table = slot_influence(area, data.tally, around)
            columns[f"influence {model} {area}"] = look_up(table, data.slots, data.rows.weights)
        return band.with_columns(columns)

    divisions = list(range(len(cuts) + 2))
    bands = partitions.map(add_band).shuffle(lambda f: f.set_index("band", divisions=divisions))
    above = _before(bands.map(weigh_classes).compute()[::-1])[::-1]
    swept, changes = map(list, zip(*bands.map(sweep_band, above).compute(), strict=True))
    areas, totals = curves.areas(swept[::-1]), swept[0][2:]
    return bands.map(add_influence, above, _before(changes)), areas
