"""The metrics of instances. Each is a ratio of sums over the objects of every case."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats, frozen
from fastmedeval.engine.metric import Metric, Registry
from fastmedeval.engine.scorers.means import MeasurementScorer, TotalScorer, Values, ValuesScorer
from fastmedeval.engine.task import Data
from fastmedeval.inference.design import Design


@dataclass(frozen=True)
class CaseTotals:
    """Each case's objects, and their sums."""

    tp: Floats
    fn: Floats
    fp: Floats
    iou: Floats
    dice: Floats
    hd95: Floats

    @property
    def objects(self) -> Floats:
        """The matched, the missed and the false ones."""
        return self.tp + self.fn + self.fp

    @property
    def mean_count(self) -> Floats:
        """Midway between the numbers of true and of predicted objects."""
        return self.tp + (self.fn + self.fp) / 2


Ratio = Callable[[CaseTotals], tuple[Floats, Floats]]  # each case's numerator and denominator


def per_case(metric: Metric[Ratio], totals: CaseTotals) -> tuple[Floats, Floats]:
    """Give each case's value, which is NaN if it has none, and its weight in the cohort's."""
    above, below = metric.compute(totals)
    values = np.divide(above, below, out=np.full(len(below), math.nan), where=below > 0)
    return values, (below > 0).astype(float) if metric.scorer is MeasurementScorer else below


@dataclass(frozen=True)
class MatchedCases(Data):
    """One model's totals, by size and under None of all. A view is a metric and a size."""

    totals: Mapping[Hashable, CaseTotals]
    penalty: float
    rows: Array
    design: Design

    def subset(self, rows: Codes, design: Design) -> MatchedCases:
        """Every case is matched already."""
        return replace(self, rows=self.rows[rows], design=design)

    def view(self, key: tuple[str, Hashable]) -> Values:
        """Weigh the cases' ratios."""
        values, weights = per_case(REGISTRY.metrics[key[0]], self.totals[key[1]])
        design = replace(self.design, weights=frozen(self.design.weigh(weights[self.rows])))
        penalty = self.penalty if key[0] == "lesion_hd95" else math.inf
        return Values(np.nan_to_num(values[self.rows]), design, penalty)

    def count_events(self) -> int:
        """Count the cases with a true object."""
        return int(np.count_nonzero((self.totals[None].tp + self.totals[None].fn)[self.rows]))


def _entry(name: str, title: str, ratio: Ratio, definition: str, **details: Any) -> Metric[Ratio]:
    usual: dict[str, Any] = {
        "scorer": ValuesScorer,
        "source": "panoptica",
        "undefined": "there is no such object",
    }
    usual.update(details)
    return Metric(name, title, compute=ratio, definition=definition, **usual)


def _count(name: str, title: str) -> Metric[Ratio]:
    def ratio(totals: CaseTotals) -> tuple[Floats, Floats]:
        return getattr(totals, name), np.ones(len(totals.tp))

    details = {"scorer": TotalScorer, "is_count": True, "bounds": (0, math.inf)}
    better = "higher" if name == "tp" else "lower"
    return _entry(name, f"{title} objects", ratio, "Their number", better=better, **details)


_OF_CASES: dict[str, Any] = {"scorer": MeasurementScorer, "source": "A search of all pairs"}
REGISTRY: Registry = Registry(
    "Instances",
    _entry("pq", "Panoptic quality", lambda t: (t.iou, t.mean_count), "`sq` x `rq`"),
    _entry("sq", "Segmentation quality", lambda t: (t.iou, t.tp), "The mean IoU of all matches"),
    _entry(
        "rq",
        "Recognition quality (F1)",
        lambda t: (t.tp, t.mean_count),
        "The detection F1 of all objects: TP / (TP + FP / 2 + FN / 2)",
    ),
    _entry(
        "lesion_dice",
        "Lesion-wise Dice",
        lambda t: (t.dice, t.objects),
        "The mean over the cases of their objects' mean Dice; a missed or a false one has 0",
        **_OF_CASES,
    ),
    _entry(
        "lesion_hd95",
        "Lesion-wise HD95",
        lambda t: (t.hd95, t.objects),
        "The same of `hd95`; a missed or a false object has the penalty",
        better="lower",
        bounds=(0, math.inf),
        **_OF_CASES,
    ),
    _entry("matched_dice", "Dice of matches", lambda t: (t.dice, t.tp), "Their mean Dice"),
    _entry(
        "lesion_sensitivity",
        "Lesion sensitivity",
        lambda t: (t.tp, t.tp + t.fn),
        "TP / (TP + FN)",
        is_share=True,
    ),
    _entry(
        "lesion_precision",
        "Lesion precision",
        lambda t: (t.tp, t.tp + t.fp),
        "TP / (TP + FP)",
        is_share=True,
    ),
    _count("tp", "Matched"),
    _count("fn", "Missed"),
    _count("fp", "False"),
)
