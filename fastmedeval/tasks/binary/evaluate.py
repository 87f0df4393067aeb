"""`fastmedeval.evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from fastmedeval.arrays import Array, Bools, Column, Scores
from fastmedeval.inference.design import Design
from fastmedeval.inputs.columns import as_scores
from fastmedeval.inputs.labels import as_labels
from fastmedeval.report.report import Report
from fastmedeval.study import engine
from fastmedeval.study.metric import Registry, Request
from fastmedeval.study.options import StudyOptions, check_options
from fastmedeval.study.task import Model, Task, check_models
from fastmedeval.tasks.binary import ranking
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.tally import Rows

REGISTRY = Registry(*ranking.METRICS)


class BinaryTask(Task):
    """Labels, and one column of scores per model."""

    name = "binary"

    def __init__(
        self,
        labels: Bools,
        scores: dict[Model, tuple[Scores, Array | None]],
        requests: Sequence[Request],
        n_jobs: int | None,
    ) -> None:
        self.models, self.notes = list(scores), []
        self._labels, self._scores, self._requests, self._n_jobs = labels, scores, requests, n_jobs

    def requests(self, model: Model) -> Sequence[Request]:
        """The same for every model."""
        return self._requests

    def prepare(self, model: Model, rows: Array | None, design: Design) -> Predictions:
        """Nothing is sorted until a scorer asks."""
        scores, ranked = self._scores[model]
        everyone = Rows(self._labels, scores, None)
        chosen = everyone if rows is None else everyone.take(rows)
        return Predictions(chosen._replace(weights=design.weights), ranked, self._n_jobs)

    def count_events(self, rows: Array | None) -> int:
        """Positive rows."""
        return int(np.count_nonzero(self._labels if rows is None else self._labels[rows]))


def evaluate(
    y_true: Column,
    y_score: Column | Mapping[str, Column],
    *,
    metrics: str | Sequence[str] | None = None,
    pos_label: Any = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate a binary model."""
    labels = as_labels(y_true, "y_true", pos_label, options.get("n_jobs"))
    settings = check_options(options, len(labels))
    scores = check_models(
        y_score,
        "y_score",
        lambda column, name: as_scores(column, name, len(labels), settings.n_jobs),
    )
    names = [metrics] if isinstance(metrics, str) else metrics or ("auroc", "average_precision")
    requests = [REGISTRY.request(name) for name in dict.fromkeys(names)]
    return engine.run(BinaryTask(labels, scores, requests, settings.n_jobs), settings)
