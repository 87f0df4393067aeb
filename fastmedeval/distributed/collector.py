"""`fastmedeval.Collector`."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, Unpack, cast, get_args

import numpy as np

import fastmedeval
from fastmedeval.distributed import stored
from fastmedeval.distributed.keywords import BatchColumns, TaskName, TaskOptions
from fastmedeval.distributed.pieces import Piece, put_together
from fastmedeval.distributed.rows import (
    Batch,
    GatheredRows,
    check_batch,
    check_classes,
    true_classes,
)
from fastmedeval.engine.options import check_keywords
from fastmedeval.errors import check_choice
from fastmedeval.inputs.batches import is_empty
from fastmedeval.inputs.columns import is_tensor
from fastmedeval.inputs.frames import with_data
from fastmedeval.inputs.rows import together
from fastmedeval.inputs.survival import named_dates
from fastmedeval.messages import some, suggest
from fastmedeval.report.report import Report
from fastmedeval.signatures import spelt_out
lazy from fastmedeval.distributed import cases

_FORMAT_VERSION = 2
_OF_A_RUN = ("n_jobs", "progress")
_OF_IMAGES = ("segmentation", "instances", "detection", "froc")


@functools.cache
def _function(task: str) -> tuple[Callable[..., Report], list[str], dict[str, Any]]:
    """Give a task's function, its positional arguments, and its keywords with their defaults."""
    function = getattr(fastmedeval, "evaluate" if task == "binary" else f"evaluate_{task}")
    parameters = inspect.signature(function).parameters.values()
    keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    return function, [p.name for p in parameters if p.name not in keywords], keywords


def _is_array(column: object) -> bool:
    return type(column) is np.ndarray or is_tensor(column)


class Collector:
    """Gathers the batches of any task, as in a validation loop, and evaluates them together.

    Any batching gives the report of the task's function on all the rows. Masks are measured as
    they come and not kept. Several threads may update one object, and it can be pickled.

    `task` is "binary" for `evaluate`, or the NAME of an `evaluate_NAME`, such as "multiclass".
    Reader studies and `evaluate_by_rater` have none.
    The options are that function's keywords. Those that say how to measure masks belong here.

    Examples
    --------
    >>> collector = Collector("binary", metrics="auroc")
    >>> collector.update([0, 0, 1], [1, 2, 3], cluster=["a", "a", "b"])
    Collector('binary', 3 rows)
    >>> _ = collector.update([0, 1, 1], [4, 5, 6], cluster=["c", "b", "d"])
    >>> round(collector.evaluate()["auroc"].value, 4)
    0.8889
    """

    __module__ = "fastmedeval"  # the name that pickles keep

    def __init__(self, task: TaskName = "binary", **options: Unpack[TaskOptions]) -> None:
        check_choice("task", task, get_args(TaskName))
        self.task, self._lock = task, threading.Lock()
        self._options = self._checked(options)
        self._images = (
            cases.Images(task, _function(task)[2] | self._options) if task in _OF_IMAGES else None
        )
        self._batch_keywords = BatchColumns.__annotations__.keys() & _function(task)[2].keys()
        self.reset()

    def _checked(self, options: Mapping[str, Any]) -> dict[str, Any]:
        check_keywords(options, _function(self.task)[2])
        for name in (options.keys() & BatchColumns.__annotations__) - {"spacing"}:
            raise TypeError(f"{name} comes with each batch, so pass it to update")
        # An iterator would be used up by the first evaluation.
        return {name: list(v) if isinstance(v, Iterator) else v for name, v in options.items()}

    @property
    def n_rows(self) -> int:
        """The rows, cases or images so far."""
        return self._rows.n_rows

    def reset(self) -> Self:
        """Forget the batches, keep the task and its options, and return this object."""
        with self._lock:
            self._rows, self._items = GatheredRows(), cast("cases.Items", {})
            self._named_cases: set[Any] = set()  # so that a batch need not pass over all names
        return self

    @spelt_out(BatchColumns)
    def update(self, *batch: Any, **columns: Unpack[BatchColumns]) -> Self:
        """Add a batch, and return this object. A batch that is refused changes nothing.

        Parameters
        ----------
        *batch
            The positional arguments of the task's function, the truth first. Tensors may be on
            any device and have gradients. The first axis of a tensor of masks is the batch.
        """
        names = _function(self.task)[1]
        if len(batch) != len(names):
            raise TypeError(f"update takes {' and '.join(names)}, but got {len(batch)} of them")
        given = dict(zip(names, batch, strict=True))
        for name, column in columns.items():
            if name not in self._batch_keywords:
                hint = suggest(name, self._batch_keywords) or " Options go to Collector(...)."
                raise TypeError(f"unexpected keyword argument {name!r}.{hint}")
            if column is not None:
                given[name] = column
        if (data := given.pop("data", None)) is not None:
            given = with_data(given, data)
        if self._images is not None:
            per_case, n_cases, items = self._images.take(given)
            return self._add(check_batch(self.task, per_case, n_cases), n_cases, items)
        if not all(map(_is_array, given.values())):
            given = together(**{n: named_dates(c) if n == "time" else c for n, c in given.items()})
        if is_empty(given[names[0]]) and is_empty(*map(given.get, names)):
            return self
        checked = check_batch(self.task, given)
        return self._add(checked, len(next(iter(checked.values())).values), {})

    def _add(self, batch: Batch, n_rows: int, items: cases.Items) -> Self:
        classes = true_classes(self.task, batch)
        with self._lock:
            if not n_rows and not items:
                return self
            self._rows.check(batch)
            if not classes <= self._rows.classes:
                labels = self._options.get("labels")
                check_classes(self.task, classes | self._rows.classes, batch, labels)
            if self._images is not None:
                self._images.extend(self._items, self._named_cases, items)
            self._rows.add(batch, n_rows, classes)
        return self

    def _contents(self) -> tuple[Batch, int, cases.Items]:
        with self._lock:
            items = {key: list(found) for key, found in self._items.items()}
            return self._rows.joined(), self.n_rows, items

    def merge(self, other: Collector) -> Self:
        """Add the batches of another, which stays as it is, and return this object."""
        if not isinstance(other, Collector):
            raise TypeError(f"only a Collector can be merged, not {type(other).__name__}")
        if other.task != self.task:
            raise ValueError(f"the two are of different tasks, {self.task!r} and {other.task!r}")
        ours, theirs = (
            stored.plain(_function(self.task)[2] | c._options)[1] for c in (self, other)
        )
        if differing := [
            name for name in ours if ours[name] != theirs[name] and name not in _OF_A_RUN
        ]:
            raise ValueError(f"the two were made with different {some(differing)}")
        return self._add(*other._contents())

    def evaluate(self, **options: Unpack[TaskOptions]) -> Report:
        """Evaluate the batches so far, which are kept.

        Parameters
        ----------
        **options
            Keywords of the task's function, in addition to those of the collector.

        Returns
        -------
        Report
            What that function gives of the same rows.
        """
        function = _function(self.task)[0]
        asked = self._options | self._checked(options)
        batch, n_rows, items = self._contents()
        if not (n_rows or items):
            raise ValueError("there are no rows yet; call update first")
        asked |= put_together(batch)
        if self._images is None:
            return function(**asked)
        return self._images.evaluate(function, items, asked)

    def __repr__(self) -> str:
        unit = "rows" if self._images is None else "cases"
        return f"Collector({self.task!r}, {self.n_rows:,} {unit})"

    def __getstate__(self) -> dict[str, Any]:
        batch, n_rows, items = self._contents()
        state = {"options": self._options, "columns": batch, "items": items}
        counted = {"format_version": _FORMAT_VERSION, "task": self.task, "n_rows": n_rows}
        return counted | {name: stored.plain(value) for name, value in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored.check_version(state, _FORMAT_VERSION, "this collector was")
        Collector.__init__(self, state["task"], **stored.restored(state["options"]))
        batch = {place: Piece(*parts) for place, parts in stored.restored(state["columns"]).items()}
        items = stored.restored(state["items"])
        if items and state["format_version"] == 1:
            items = cases.from_format_1(items)
        self._add(batch, state["n_rows"], items)
