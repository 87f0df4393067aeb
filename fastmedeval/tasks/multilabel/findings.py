"""Several binary questions about the same rows: the findings of an image, or its classes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.engine.averages import Labelled
from fastmedeval.inference.design import Design
from fastmedeval.results.rows import Average, LabelCount
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.scales import Logits


def _interleaved(columns: list[Array]) -> Array:
    return frozen(np.stack(columns, axis=1).reshape(-1))


def stack(parts: list[Predictions], design: Design) -> Predictions:
    """All labels' rows as one binary problem, in which a row's copies share its unit."""
    weights = None
    if any(part.rows.weights is not None for part in parts):
        weights = _interleaved([part.design.weigh(np.ones(design.n_rows)) for part in parts])
    every = np.arange(design.n_rows, dtype=np.int32)
    cluster, rows = (
        frozen((every if column is None else column).repeat(len(parts)))
        for column in (design.cluster, design.cohort_rows)
    )
    labels = _interleaved([part.rows.labels for part in parts])
    scores = _interleaved([part.rows.scores for part in parts])
    stacked = replace(design, n_rows=len(rows), weights=weights, cluster=cluster, cohort_rows=rows)
    scale = parts[0].scale if isinstance(parts[0].scale, Logits) else None
    precision = max(part.precision for part in parts)
    return Predictions(Rows(labels, scores, weights), scale, stacked, precision)


@dataclass(frozen=True)
class Findings(Labelled):
    """One model's predictions by label. A request's view is its label."""

    by_label: Mapping[Any, Predictions]
    design: Design

    def subset(self, rows: Codes, design: Design) -> Findings:
        """Some of the rows."""
        return Findings({k: data.subset(rows, design) for k, data in self.by_label.items()}, design)

    def count_labels(self) -> Iterator[LabelCount]:
        """A finding's rows are those that have any weight."""
        for label, data in self.by_label.items():
            labels, _, weights = data.rows
            known = labels if weights is None else labels[weights > 0]
            units = data.count_event_units() if self.design.is_clustered else None
            yield LabelCount(label, len(known), int(np.count_nonzero(known)), units)

    @cached_property
    def _pooled(self) -> Predictions:
        return stack(list(self.by_label.values()), self.design)

    def view(self, label: Any) -> Predictions:
        """One label's predictions, or all of them for the micro average."""
        return self._pooled if label is Average.MICRO else self.by_label[label]

    def positives(self, label: Any, rows: slice | Array) -> tuple[Bools, Floats | None]:
        """A row whose label is unknown has no weight."""
        labels, _, weights = self.by_label[label].rows
        return labels[rows], None if weights is None else weights[rows]
