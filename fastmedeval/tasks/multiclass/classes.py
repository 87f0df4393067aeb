"""One model's multiclass predictions, and the simpler problems that its metrics reduce to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Bools, Codes, Floats, Scores, frozen
from fastmedeval.engine.averages import Labelled
from fastmedeval.engine.scorers.means import Values
from fastmedeval.inference.design import Design
from fastmedeval.inputs.class_order import ClassOrder
from fastmedeval.inputs.columns import contiguous
from fastmedeval.inputs.matrices import transposed
from fastmedeval.inputs.ordering import take
from fastmedeval.kernels.columns.classes import rank_rows
from fastmedeval.kernels.columns.moments import sum_by_code
from fastmedeval.kernels.columns.units import count_units
from fastmedeval.results.rows import Average, LabelCount
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.scales import Logits
from fastmedeval.tasks.multiclass.confusion import Confusion
from fastmedeval.tasks.multiclass.row_losses import row_summaries
from fastmedeval.tasks.multiclass.softmax import log_odds
from fastmedeval.tasks.multilabel.findings import Findings


@dataclass(frozen=True)
class Classes(Labelled):
    """A request's view is the name of a method here, followed by its arguments."""

    truth: Codes
    predictions: Array  # a class code a row, or a matrix of scores
    order: ClassOrder
    design: Design
    precision: int
    are_logits: bool = False

    @property
    def classes(self) -> list[Any]:
        """The names of the classes, in their order."""
        return self.order.classes

    def subset(self, rows: Codes, design: Design) -> Classes:
        """Some of the rows."""
        truth, predictions = take(self.truth, rows), take(self.predictions, rows)
        return replace(self, truth=truth, predictions=predictions, design=design)

    def count_labels(self) -> Iterator[LabelCount]:
        """Count the rows of each class, and the clusters that have any."""
        n_classes, cluster = len(self.classes), self.design.cluster
        events = sum_by_code(frozen(self.truth), None, n_classes)
        units = None if cluster is None else count_units(cluster, frozen(self.truth), n_classes)
        for code, name in enumerate(self.classes):
            n_units = None if units is None else int(units[code])
            yield LabelCount(name, len(self.truth), int(events[code]), n_units)

    @cached_property
    def _views(self) -> dict[tuple[Any, ...], Any]:
        return {}

    def view(self, key: tuple[Any, ...]) -> Any:
        """Each is built once."""
        if key not in self._views:
            self._views[key] = getattr(self, key[0])(*key[1:])
        return self._views[key]

    def columns(self) -> tuple[Array, Array, Floats | None]:
        """Give a user's metric the true classes, the predictions as given, and the weights."""
        return self._named[0], self._named[1], self.design.weights

    @cached_property
    def _named(self) -> tuple[Array, Array]:
        names = np.array(self.classes)
        return names[self.truth], self.scores if self.has_scores else names[self.predictions]

    def positives(self, label: Any, rows: slice | Array) -> tuple[Bools, Floats | None]:
        """The positives are the rows of that class."""
        weights = self.design.weights
        return self.truth[rows] == self.classes.index(label), None if weights is None else weights[
            rows
        ]

    @property
    def has_scores(self) -> bool:
        """Whether the model gives scores, rather than predicted classes."""
        return self.predictions.ndim == 2

    @cached_property
    def _log_odds(self) -> Floats:
        return log_odds(self.predictions, self.design.n_jobs)

    @cached_property
    def scores(self) -> Scores:
        """The matrix as it was given, or the softmax of logits."""
        if not self.are_logits:
            return self.predictions
        return contiguous(Logits().scores(self._log_odds).T)

    @cached_property
    def ranks(self) -> tuple[Codes, Codes, int]:
        """The predicted class, the classes ahead of the true one, and the rows tied at the top."""
        if not self.has_scores:
            return self.predictions, (self.predictions != self.truth).astype(np.int32), 0
        top, ahead = np.empty((2, len(self.truth)), np.int32)

        def rank(rows: slice) -> int:
            return rank_rows(self.predictions[rows], self.truth[rows], top[rows], ahead[rows])

        return (
            top,
            ahead,
            sum(parallel.run(rank, parallel.chunks(len(top), 16), self.design.n_jobs)),
        )

    @cached_property
    def summaries(self) -> tuple[Floats, Floats, Floats]:
        """Each row's sum, score for the true class, and squared distance from the truth."""
        return row_summaries(self.scores, self.truth, self.design.n_jobs)

    def _binary(self, labels: Bools, scores: Scores) -> Predictions:
        rows = Rows(frozen(labels), frozen(scores), self.design.weights)
        return Predictions(rows, None, self.design, self.precision)

    def confusion(self) -> Confusion:
        """The true against the predicted class."""
        return Confusion.of(self.truth, self.ranks[0], self.order, self.design)

    def findings(self) -> Findings:
        """Each class against the rest, by its own score."""
        columns = self._log_odds if self.are_logits else transposed(self.predictions)
        scale = Logits() if self.are_logits else None
        by_label = {
            name: replace(self._binary(self.truth == k, columns[k]), scale=scale)
            for k, name in enumerate(self.classes)
        }
        return Findings(by_label, self.design)

    def one_vs_rest(self, label: Any) -> Predictions:
        """One of those, or all together."""
        findings: Findings = self.view(("findings",))
        return findings.view(label)

    def pooled_calls(self) -> Predictions:
        """Every class's yes/no prediction together, for micro averages."""
        called = {k: (self.ranks[0] == k).astype(np.float32) for k in range(len(self.classes))}
        by_label = {k: self._binary(self.truth == k, flags) for k, flags in called.items()}
        return Findings(by_label, self.design).view(Average.MICRO)

    def hits(self, k: float = 1) -> Predictions:
        """Positive where the true class is among the top `k`."""
        return self._binary(self.ranks[1] < k, np.zeros(len(self.truth), np.float32))

    def confidence(self) -> Predictions:
        """Whether the top class is right, against its probability."""
        top = self.scores[np.arange(len(self.truth)), self.ranks[0]]
        return self._binary(self.ranks[1] == 0, top)

    def true_class(self) -> Predictions:
        """The probability of the true class, as a prediction of something that happened."""
        return self._binary(np.ones(len(self.truth), bool), self.summaries[1])

    def squared_errors(self) -> Values:
        """Summed over the classes."""
        return Values(self.summaries[2], self.design)
