"""Work through cases of masks, with only a few in memory at a time."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Collection
from concurrent.futures import Executor, Future
from typing import Any, ClassVar, NamedTuple

from fastmedeval import parallel
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, check_options
from fastmedeval.engine.task import Model, Task
from fastmedeval.inference.bootstrap import Progress
from fastmedeval.inference.design import Design
from fastmedeval.inputs.cases import Case, Cases, Missing
from fastmedeval.inputs.nifti import is_path
from fastmedeval.report.report import Report

_CASES_AT_ONCE = 4
_ARRAYS_IN_FLIGHT, _PATHS_IN_FLIGHT = 16, 1024  # at an executor


class MeasuredCases[Result](NamedTuple):
    """What is left of some cases once their masks are let go."""

    names: list[Any]
    by_model: dict[Model, list[Result]]
    absent: list[tuple[str, int]]  # an argument, and the predictions that a batch of it lacks

    @property
    def notes(self) -> list[str]:
        """Count the predictions that are taken as empty."""
        totals: Counter[str] = Counter()
        for argument, n_absent in self.absent:
            totals[argument] += n_absent
        return [
            f"{argument} lacks {n:,} of {len(self.names):,} cases; "
            "each counts as an empty prediction."
            for argument, n in totals.items()
        ]


class MaskTask[Result](ABC):
    """A task on masks. It is made from the keywords of its function that are not the study's."""

    result: ClassVar[type[Any]]  # a named tuple, of one model in one case
    arguments = "truths", "predictions"
    has_channels = False
    measurer: Callable[[Case], dict[Model, Result]]
    measures: Collection[str] = ()  # what is measured only if a metric needs it

    @abstractmethod
    def task(self, cases: MeasuredCases[Result], design: Design) -> Task[Any]:
        """Hand the measurements to the engine."""

    def pair(
        self, truths: Any, predictions: Any, spacing: Any, cases: Any, missing: Missing
    ) -> Cases:
        """Pair the masks, without reading any."""
        return Cases(
            truths, predictions, spacing, self.arguments, self.has_channels, cases, missing
        )

    def measure(
        self, masks: Cases, executor: Executor | None, options: StudyOptions
    ) -> MeasuredCases[Result]:
        """Measure every case."""
        running = executor, options.get("n_jobs"), options.get("progress")
        names, results = _map_cases(self.measurer, masks, *running)
        by_model = {model: [result[model] for result in results] for model in masks.models}
        return MeasuredCases(names, by_model, list(masks.n_absent.items()))

    def evaluate(self, masks: Cases, executor: Executor | None, options: StudyOptions) -> Report:
        """Check the options, first if the number of cases is known, and evaluate."""
        options = masks.options(options)
        settings = check_options(options, masks.size) if masks.size else None
        cases = self.measure(masks, executor, options)
        settings = settings or check_options(options, len(cases.names))
        return pipeline.run(self.task(cases, settings.design), settings)


def _map_cases[Result](
    measure: Callable[[Case], Result],
    cases: Cases,
    executor: Executor | None,
    n_jobs: int | None,
    progress: Progress | None,
) -> tuple[list[object], list[Result]]:
    """The cases' names and results, in order."""
    names: list[object] = []
    results: dict[int, Result] = {}
    pending, lock = iter(cases), threading.Lock()

    def take() -> tuple[int, Case] | None:
        with lock:
            case = next(pending, None)
            names.extend([] if case is None else [case.name])
            return None if case is None else (len(names) - 1, case)

    def keep(position: int, result: Result) -> None:
        with lock:
            results[position] = result
            if progress is not None:
                progress(len(results), cases.size or len(names))

    def work(_: int) -> None:
        for position, case in iter(take, None):
            parallel.stop_if_abandoned()
            keep(position, measure(case))

    if executor is None:
        n_threads = min(parallel.thread_count(n_jobs), _CASES_AT_ONCE, cases.size or _CASES_AT_ONCE)
        parallel.run(work, range(n_threads), n_threads)
    else:
        futures: deque[Future[Result]] = deque()
        try:
            for _, case in iter(take, None):
                futures.append(executor.submit(measure, case))
                on_disk = all(
                    map(is_path, itertools.chain([case.truth], case.predictions.values()))
                )
                while len(futures) >= (_PATHS_IN_FLIGHT if on_disk else _ARRAYS_IN_FLIGHT):
                    keep(len(results), futures.popleft().result())
            while futures:
                keep(len(results), futures.popleft().result())
        finally:
            for future in futures:
                future.cancel()
    if not names:
        raise ValueError(f"{cases.arguments[0]} is empty")
    return names, [results[position] for position in range(len(names))]
