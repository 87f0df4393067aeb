"""`fastmedeval.ScoreCounts`."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Column, Scores, frozen
from fastmedeval.distributed.stored import check_version, packed, unpacked
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric, calls_functions, name_metrics
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.inference.design import Design
from fastmedeval.inputs.batches import batch_labels, batch_scores, check_one_negative, is_empty
from fastmedeval.inputs.columns import as_numbers, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.labels import negative_notes
from fastmedeval.inputs.ordering import sort, stable_order
from fastmedeval.inputs.precision import DOUBLE, precision_of
from fastmedeval.inputs.rows import PER_ROW_OPTIONS, together
from fastmedeval.kernels.ranking.runs import merge_runs
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.scales import BY_SIGMOID, Logits
from fastmedeval.tasks.binary.selection import REGISTRY
from fastmedeval.tasks.binary.task import BinaryTask, Thresholds

MAX_COUNT = 2**53  # a float64 holds every whole number up to here
MAX_ROWS_FOR_FUNCTIONS = 100_000_000
_FORMAT_VERSION = 1
_LEAST_PENDING = 1 << 16
_LIGHTLY_TIED = 4  # rows a score, below which the rows themselves are as cheap as their counts

Runs = tuple[Scores, Array]


def _merged(first: Runs, second: Runs) -> Runs:
    dtype, size = np.result_type(first[0], second[0]), len(first[0]) + len(second[0])
    values, counts = np.empty(size, dtype), np.empty(size, np.int64)
    sides = (
        (frozen(values.astype(dtype, copy=False)), frozen(times))
        for values, times in (first, second)
    )
    size = merge_runs(next(sides), next(sides), values, counts)
    for array in (values, counts):
        array.resize(size, refcheck=False)
    return values, counts


_NO_RUNS: Runs = np.empty(0, np.float32), np.empty(0, np.int64)


def _as_counts(values: Column, argument: str, n_rows: int) -> Array:
    numbers = as_numbers(values, argument, n_rows)
    reject((numbers < 0) | (numbers % 1 > 0), argument, "negative or fractional count{s}")
    reject(numbers >= MAX_COUNT, argument, f"count{{s}} past the limit of {MAX_COUNT - 1:,}")
    return numbers.astype(np.int64)


class ScoreCounts:
    """The exact number of positives and of negatives at each score, gathered batch by batch.

    Any batching and any order of merging gives the result of `evaluate` on all the rows.
    Memory follows the distinct scores. Several threads may update one object.
    Every row is its own unit: for patients with several rows, use `Collector`.

    Examples
    --------
    >>> counts = ScoreCounts().update([0, 0, 1], [1, 2, 3])
    >>> counts.merge(ScoreCounts().update([0, 1, 1], [4, 5, 6]))
    ScoreCounts(6 rows, 3 positive)
    >>> round(counts.evaluate()["auroc"].value, 4)
    0.8889
    """

    __module__ = "fastmedeval"  # the name that pickles keep

    def __init__(self, *, pos_label: Any = None) -> None:
        self.pos_label, self._negative_labels = pos_label, set[Any]()
        self.n_rows = self.n_positive = 0
        self._precision = 0  # the highest of any batch
        self._runs = [_NO_RUNS, _NO_RUNS]  # of the negatives, then the positives
        self._pending: list[tuple[Array, Scores]] = []
        self._pending_runs: list[list[Runs]] = []
        self._n_pending, self._lock = 0, threading.Lock()

    @classmethod
    @takes_columns("scores", "positives", "negatives")
    def from_counts(cls, scores: Column, positives: Column, negatives: Column) -> Self:
        """Take the number of each class at each score. Scores may repeat, in any order."""
        values, new = batch_scores(scores, "scores", None), cls()
        order, runs = stable_order(values), []
        for name, column in (("negatives", negatives), ("positives", positives)):
            counts = _as_counts(column, name, len(values))
            _check_total(counts.sum(dtype=float))
            kept = order[counts[order] > 0]
            runs.append((values[kept], counts[kept]))
        new._add_runs(runs, set(), precision_of(scores))
        return new

    def to_counts(self) -> tuple[Scores, Array, Array]:
        """The distinct scores in ascending order, with the positives and negatives at each."""
        negatives, positives = self._settled()
        scores, totals = _merged(negatives, positives)
        found = _merged((negatives[0], 0 * negatives[1]), positives)[1]
        return scores, found, totals - found

    def update(self, y_true: Column, y_score: Column) -> Self:
        """Add a batch, and return this object. A batch that is refused changes nothing."""
        if type(y_true) is not np.ndarray or type(y_score) is not np.ndarray:
            y_true, y_score = together(y_true=y_true, y_score=y_score).values()
        if is_empty(y_true, y_score):
            return self
        labels, others = batch_labels(y_true, self.pos_label)
        scores = batch_scores(y_score, "y_score", len(labels))
        with self._lock:
            self._admit(len(labels), int(np.count_nonzero(labels)), others, precision_of(y_score))
            self._pending.append((labels.copy(), scores.copy()))
            self._wait_with(len(labels))
        return self

    def merge(self, other: ScoreCounts) -> Self:
        """Add the rows of another, which stays as it is, and return this object."""
        if not isinstance(other, ScoreCounts):
            raise TypeError(f"only a ScoreCounts can be merged, not {type(other).__name__}")
        named = {
            1 if counts.pos_label is None else counts.pos_label
            for counts in (self, other)
            if counts._has_labels()
        }
        if len(named) > 1:
            raise ValueError(f"the two have different positive labels: {some(named)}")
        self._add_runs(other._settled(), other._negative_labels, other._precision)
        self.pos_label = other.pos_label if self.pos_label is None else self.pos_label
        return self

    def _has_labels(self) -> bool:
        return self.pos_label is not None or bool(self._negative_labels)

    def _add_runs(self, runs: list[Runs], negative_labels: set[Any], precision: int) -> None:
        negatives, positives = (int(counts.sum()) for _, counts in runs)
        with self._lock:
            self._admit(negatives + positives, positives, negative_labels, precision)
            self._pending_runs.append(runs)
            self._wait_with(sum(len(values) for values, _ in runs))

    def _admit(
        self, n_rows: int, n_positive: int, negative_labels: set[Any], precision: int
    ) -> None:
        check_one_negative(self._negative_labels | negative_labels, self.pos_label)
        _check_total(self.n_rows + n_rows)
        self._negative_labels = self._negative_labels | negative_labels
        self._precision = max(self._precision, precision * bool(n_rows))
        self.n_rows, self.n_positive = self.n_rows + n_rows, self.n_positive + n_positive

    def _wait_with(self, size: int) -> None:
        """Merge once twice as much waits as is stored, so that each row bears a constant share."""
        self._n_pending += size + 32  # the arrays' own overhead
        (negatives, _), (positives, _) = self._runs
        if self._n_pending >= max(2 * (len(negatives) + len(positives)), _LEAST_PENDING):
            self._settle()

    def _settle(self) -> None:
        waiting = list(self._pending_runs)
        if self._pending:
            labels, scores = map(np.concatenate, zip(*self._pending, strict=True))
            by_class = sort(scores[~labels]), sort(scores[labels])
            waiting.append([(scores, np.ones(len(scores), np.int64)) for scores in by_class])
        while waiting[1:]:
            waiting = [*waiting[2:], list(map(_merged, *waiting[:2], strict=False))]
        runs = list(map(_merged, self._runs, waiting[0], strict=False)) if waiting else self._runs
        self._runs, self._pending, self._pending_runs, self._n_pending = runs, [], [], 0

    def _settled(self) -> list[Runs]:
        with self._lock:
            self._settle()
            return self._runs

    @with_study_options(without=(*PER_ROW_OPTIONS, "data", "reference", "baseline", "best_by"))
    def evaluate(
        self,
        *,
        metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
        threshold: Thresholds | None = None,
        curves: bool | str | Iterable[str] = False,
        logits: bool = False,
        **options: Unpack[StudyOptions],
    ) -> Report:
        """Evaluate the rows so far, each of which is its own unit.

        Parameters
        ----------
        metrics, threshold, curves, logits
            As in `fastmedeval.evaluate`.

        Returns
        -------
        Report
            What `fastmedeval.evaluate` gives of the same rows.
        """
        for name in (name for name in PER_ROW_OPTIONS if options.get(name) is not None):
            raise ValueError(f"{name} needs the rows, which ScoreCounts does not keep")
        runs = self._settled()
        by_class, counts = zip(*runs, strict=True)
        n_rows = sum(int(times.sum()) for times in counts)
        if not n_rows:
            raise ValueError("there are no rows yet; call update first")
        named = None if metrics is None else name_metrics(metrics)
        needs_rows = calls_functions(named, REGISTRY)
        if needs_rows and n_rows > MAX_ROWS_FOR_FUNCTIONS:
            raise ValueError(
                f"a function as a metric is limited to {MAX_ROWS_FOR_FUNCTIONS:,} rows"
            )
        if needs_rows or n_rows <= _LIGHTLY_TIED * sum(map(len, by_class)):
            by_class = tuple(values.repeat(times) for values, times in runs)
            design = Design(n_rows, n_rows, n_jobs=options.get("n_jobs"))
        else:
            design = Aggregated.of(np.concatenate(counts), options.get("n_jobs"))
        scores = np.concatenate(by_class)
        labels = np.zeros(len(scores), bool)
        labels[len(by_class[0]) :] = True
        settings = replace(check_options(options, n_rows), design=design)
        rows = Rows(frozen(labels), frozen(scores), design.weights)
        data = Predictions(rows, Logits() if logits else None, design, self._precision)
        with parallel.using(settings.n_jobs):
            task = BinaryTask({None: data}, settings, named, threshold, curves, self.pos_label)
            task.notes += negative_notes({"y_true": self._negative_labels}) + [BY_SIGMOID] * logits
            return pipeline.run(task, settings)

    def __repr__(self) -> str:
        return f"ScoreCounts({self.n_rows:,} rows, {self.n_positive:,} positive)"

    def __getstate__(self) -> dict[str, Any]:
        """Plain values, which no release of NumPy can make unreadable."""
        runs = self._settled()
        return {
            "format_version": _FORMAT_VERSION,
            "pos_label": self.pos_label,
            "negative_labels": list(self._negative_labels),
            "precision": self._precision,
            "runs": [list(map(packed, run)) for run in runs],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _FORMAT_VERSION, "these counts were")
        ScoreCounts.__init__(self, pos_label=state["pos_label"])
        self._add_runs(
            [(unpacked(*values), unpacked(*counts)) for values, counts in state["runs"]],
            set(state["negative_labels"]),
            state.get("precision", DOUBLE),
        )


def _check_total(n_rows: float) -> None:
    if n_rows >= MAX_COUNT:
        raise ValueError(f"that makes {n_rows:,.0f} rows; the limit is {MAX_COUNT - 1:,}")
