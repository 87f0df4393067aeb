"""`fastmedeval.evaluate_instances`."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from fastmedeval.arrays import Column
from fastmedeval.engine.options import StudyOptions, with_study_options
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.task import Task
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inference.design import Design
from fastmedeval.inputs.cases import Missing
from fastmedeval.inputs.columns import check_number
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.report.cases import CaseTable
from fastmedeval.report.report import Report
from fastmedeval.tasks.imaging.instance_matching import (
    FALSE,
    MATCHED,
    MISSED,
    InstanceMatcher,
    Kind,
    MatchedObjects,
)
from fastmedeval.tasks.imaging.instance_metrics import REGISTRY as REGISTRY
from fastmedeval.tasks.imaging.instance_metrics import CaseTotals, MatchedCases, per_case
from fastmedeval.tasks.imaging.streaming import MaskTask, MeasuredCases

_MOST_LIMITS = 20


def _size_names(limits: Sequence[float]) -> list[str]:
    if len(limits) > _MOST_LIMITS or any(a >= b for a, b in itertools.pairwise([0, *limits])):
        raise InputError(
            "size_limits", f"size_limits must be up to {_MOST_LIMITS} positive, ascending volumes"
        )
    between = (f"{low:g} to <{high:g}" for low, high in itertools.pairwise(limits))
    return [f"<{limits[0]:g}", *between, f">={limits[-1]:g}"] if limits else []


def _matched_cases(
    outcomes: Sequence[MatchedObjects], limits: Sequence[float], design: Design
) -> MatchedCases:
    """Add up each case's objects: all of them, and those of each size."""
    kinds, volumes, ious, hd95 = (np.concatenate([case[i] for case in outcomes]) for i in range(4))
    cases = np.arange(len(outcomes)).repeat([len(case.kinds) for case in outcomes])
    columns = kinds == MATCHED, kinds == MISSED, kinds == FALSE, ious, 2 * ious / (1 + ious), hd95
    sizes = np.searchsorted(limits, volumes * (1 + 1e-6), "right")  # headers round their spacing
    counted: dict[Hashable, Any] = {None: 1.0}
    counted |= {name: sizes == size for size, name in enumerate(_size_names(limits))}
    totals = {
        name: CaseTotals(*(np.bincount(cases, c * flags, len(outcomes)) * 1.0 for c in columns))
        for name, flags in counted.items()
    }
    penalty = max(case.penalty for case in outcomes)
    return MatchedCases(totals, penalty, np.arange(len(outcomes)), design)


class InstanceSegmentation(MaskTask[MatchedObjects]):
    """Objects that are matched one to one."""

    result = MatchedObjects
    measurer: InstanceMatcher

    def __init__(
        self,
        instances: Kind | None,
        min_iou: float,
        size_limits: Any,
        penalty: float | None,
        metrics: Any,
        n_jobs: int | None,
    ) -> None:
        check_choice("instances", instances, (*get_args(Kind), None))
        limits = np.ravel([] if size_limits is None else size_limits).tolist()
        self._limits = [check_number(limit, "size_limits") for limit in limits]
        self._sizes = [None, *_size_names(self._limits)]
        self._wanted = named_requests(
            list(REGISTRY.metrics) if metrics is None else metrics, REGISTRY
        )
        self.measures = {r.metric.name for r in self._wanted} & {"lesion_hd95"}
        min_iou = check_number(min_iou, "min_iou", 0, 1)
        penalty = None if penalty is None else check_number(penalty, "penalty", 0)
        self.measurer = InstanceMatcher(instances, min_iou, bool(self.measures), penalty, n_jobs)

    def _notes(self, cases: MeasuredCases[MatchedObjects]) -> Iterator[str]:
        matcher = self.measurer
        objects = "connected regions" if matcher.kind == "components" else "the masks' values"
        yield from cases.notes
        yield f"Objects are {objects}, matched one to one from an IoU of {matcher.min_iou:g}."
        if matcher.with_distances:
            far = "the image's diagonal" if matcher.penalty is None else f"{matcher.penalty:g}"
            yield f"A missed or a false object has a distance of {far}."
        if self._limits:
            yield "A match or a miss has its true volume, and a false object its own."
        if not all(case.has_spacing for case in itertools.chain(*cases.by_model.values())):
            yield "Without a spacing, distances and volumes are in voxels."

    def task(self, cases: MeasuredCases[MatchedObjects], design: Design) -> Task[MatchedCases]:
        """Ask for each metric of all objects, and of each size."""
        wanted = self._wanted
        data = {
            m: _matched_cases(found, self._limits, design) for m, found in cases.by_model.items()
        }
        requests = [
            replace(r, label=size, view=(r.metric.name, size))
            for r in wanted
            for size in self._sizes
        ]
        blocks = {
            (model, None): {r.name: per_case(r.metric, rows.totals[None])[0] for r in wanted}
            for model, rows in data.items()
        }
        table = CaseTable(cases.names, blocks, {r.name: r.metric.better for r in wanted})
        notes = list(self._notes(cases))
        return Task("instances", data, dict.fromkeys(data, requests), notes, cases=table)


@with_study_options()
@takes_columns("truths", "predictions", checks_rows=True)
def evaluate_instances(
    truths: Any,
    predictions: Any,
    *,
    instances: Kind | None = None,
    min_iou: float = 0.5,
    spacing: Any = None,
    size_limits: Sequence[float] | None = None,
    penalty: float | None = None,
    cases: Column | None = None,
    missing: Missing = "error",
    metrics: str | Iterable[str] | Mapping[str, str] | None = None,
    executor: Executor | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Match the objects of masks one to one, and score them. The other options are per case.

    Parameters
    ----------
    truths, predictions, spacing, cases, missing, executor
        As in `evaluate_segmentation`.
    instances
        "labels" if each value is an object, however the two sides number them; "components" if
        each connected region is. The default is "labels", but refuses a mask that looks binary.
    min_iou
        The overlap from which two objects can be matched; 0 accepts any.
    size_limits
        Volumes that part the objects by size, each class of which is a `label` of the results.
    penalty
        The distance of a missed or a false object; by default, the image's diagonal.
    metrics
        Names from the catalogue. The default is all of the task's.

    Returns
    -------
    Report
        The metrics, and `worst_cases`.

    Examples
    --------
    >>> truth, predicted = np.array([[[1, 1, 0, 2, 2]] * 2, [[7, 7, 0, 0, 0]] * 2])
    >>> report = evaluate_instances([truth], [predicted])
    >>> round(report["pq"].value, 3), report["lesion_dice"].value
    (0.667, 0.5)
    """
    n_jobs = options.get("n_jobs") if executor is None else 1
    task = InstanceSegmentation(instances, min_iou, size_limits, penalty, metrics, n_jobs)
    return task.evaluate(task.pair(truths, predictions, spacing, cases, missing), executor, options)
