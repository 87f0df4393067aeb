"""Work through cases with only a few in memory at a time."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future

from fastmedeval import parallel
from fastmedeval.inference.bootstrap import Progress
from fastmedeval.inputs.cases import Case, Cases
from fastmedeval.inputs.nifti import is_path

_CASES_AT_ONCE = 4
_ARRAYS_IN_FLIGHT, _PATHS_IN_FLIGHT = 16, 1024  # at an executor


def map_cases[Result](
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
