"""Several binary questions about the same rows: the findings of an image, or its classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Floats, frozen
from fastmedeval.engine.scorers.entries import flagged_rows
from fastmedeval.inference.design import Design
from fastmedeval.lazy import cached_property
from fastmedeval.results.rows import Average
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.tally import Rows


def stack(parts: list[Predictions], design: Design) -> Predictions:
    """All labels' rows as one binary problem, in which a row's copies share its unit."""
    weights = None
    if any(part.rows.weights is not None for part in parts):
        weights = frozen(
            np.concatenate([part.design.weigh(np.ones(design.n_rows)) for part in parts])
        )
    units = np.arange(design.n_rows, dtype=np.int32) if design.cluster is None else design.cluster
    cluster = frozen(np.tile(units, len(parts)))
    labels = frozen(np.concatenate([part.rows.labels for part in parts]))
    scores = frozen(np.concatenate([part.rows.scores for part in parts]))
    stacked = replace(design, n_rows=len(cluster), weights=weights, cluster=cluster)
    return Predictions(Rows(labels, scores, weights), None, stacked, parts[0].n_jobs)


@dataclass(frozen=True)
class Findings:
    """One model's predictions by label. A request's view is its label."""

    by_label: Mapping[Any, Predictions]
    design: Design

    def subset(self, rows: Array, design: Design) -> "Findings":
        """Some of the rows."""
        return Findings({k: own.subset(rows, design) for k, own in self.by_label.items()}, design)

    @cached_property
    def _pooled(self) -> Predictions:
        return stack(list(self.by_label.values()), self.design)

    def view(self, label: Any) -> Predictions:
        """One label's predictions, or all of them for the micro average."""
        return self._pooled if label is Average.MICRO else self.by_label[label]

    def positives(self, label: Any) -> tuple[Array, Floats | None]:
        """The rows that have a label, and their weights."""
        labels, _, weights = self.by_label[label].rows
        rows = flagged_rows(labels)
        return rows, None if weights is None else weights[rows]
