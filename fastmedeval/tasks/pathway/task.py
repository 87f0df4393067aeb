"""A pathway as a task, with its figure and its table of what the lacking verdicts can change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, frozen
from fastmedeval.engine.task import Model, Task
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.ranking.locate import build_index
from fastmedeval.report.layout import Section, Supplement, Table
from fastmedeval.results.rows import Estimate, PlotData
from fastmedeval.tasks.binary.predictions import Predictions, bins_among
from fastmedeval.tasks.pathway.metrics import REGISTRY, Exams
from fastmedeval.tasks.pathway.rules import IN_WORDS, N_SITUATIONS, POSITIVE, STANDARD, Outcomes

_SAMPLED_SCORES = 20_000
_QUANTILES = np.append(np.arange(1, 100) / 100, 1 - np.arange(1, 10) / 1000)
_OF_RECALLS = "sensitivity", "specificity", "ppv", "recall_rate", "detections_per_1000"


@dataclass(eq=False)
class PathwayTask(Task[Exams]):
    """Standard double reading, and one pathway."""

    extremes: dict[str, Outcomes] = field(default_factory=dict)  # by the rule for lacking verdicts
    workload: Sequence[PlotData] = ()

    def plot_data(self, cohort: Mapping[Model, Exams]) -> Iterable[PlotData]:
        """Give the workload and the detections over all thresholds."""
        return self.workload

    def supplements(
        self, cohort: Mapping[Model, Exams], estimates: Sequence[Estimate], baseline: Model
    ) -> Iterator[Supplement]:
        """Show how much the exams without a verdict can matter."""
        if not self.extremes:
            return
        exams = next(iter(cohort.values()))
        weights = sum_by_code(exams.situations, exams.design.weights, N_SITUATIONS)
        tables = np.transpose(
            [np.bincount(outcomes.cells, weights, 4) for outcomes in self.extremes.values()]
        )
        columns: dict[str, list[Any]] = {"rule": list(self.extremes)}
        cells = {"Rule": [f"{rule}: {IN_WORDS[rule]}" for rule in self.extremes]}
        for metric in map(REGISTRY.metrics.__getitem__, _OF_RECALLS):
            with np.errstate(invalid="ignore"):
                columns[metric.name] = metric.compute(*tables).tolist()
            form = ".2%" if metric.is_share else ".2f"
            cells[metric.title.replace("Positive predictive value", "PPV")] = [
                format(x, form) for x in columns[metric.name]
            ]
        caption = "The pathway under the stated, the best and the worst rule for lacking verdicts"
        yield Supplement(
            "unarbitrated", columns, Section("Exams without a verdict", [Table(cells, caption)])
        )


def workload(
    scores: Predictions, readings: Array, name: str, outcomes: Outcomes
) -> Iterator[PlotData]:
    """Follow the pathway at many thresholds, from one table of the exams by score."""
    sample = np.sort(scores.rows.scores[:: len(readings) // _SAMPLED_SCORES + 1])
    cuts = np.unique(sample[(_QUANTILES * len(sample)).astype(int)])
    bins = frozen(8 * bins_among(build_index(cuts), scores.rows) + readings)
    by_level = sum_by_code(bins, scores.rows.weights, 16 * (len(cuts) + 1)).reshape(-1, 2, 8)
    below = np.cumsum(np.insert(by_level, 0, 0, axis=0), axis=0)  # [threshold, truth, readings]
    by_situation = np.stack([below, below[-1] - below]).transpose(1, 3, 0, 2)
    shares = by_situation.reshape(len(below), N_SITUATIONS) / by_level.sum()
    for model, followed, rows in (("standard", STANDARD, shares[:1]), (name, outcomes, shares)):
        x, y = (
            np.sum(rows * values, axis=1)
            for values in (followed.n_readings, followed.recalled & POSITIVE)
        )
        yield PlotData("workload", model, None, x, 1000 * y)
