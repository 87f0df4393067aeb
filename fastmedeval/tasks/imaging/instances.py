"""`fastmedeval.evaluate_instances`."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from fastmedeval.arrays import Column
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.task import Task
from fastmedeval.inference.design import Design
from fastmedeval.inputs.cases import Cases, Missing
from fastmedeval.inputs.columns import check_number
from fastmedeval.report.cases import CaseTable
from fastmedeval.report.report import Report
from fastmedeval.tasks.imaging.instance_matching import (
    FALSE,
    MATCHED,
    MISSED,
    Kind,
    Matcher,
    Outcomes,
)
from fastmedeval.tasks.imaging.instance_metrics import REGISTRY as REGISTRY
from fastmedeval.tasks.imaging.instance_metrics import MatchedCases, Totals, per_case
from fastmedeval.tasks.imaging.streaming import map_cases

_MOST_LIMITS = 20


def _size_names(limits: Sequence[float]) -> list[str]:
    if len(limits) > _MOST_LIMITS or any(a >= b for a, b in itertools.pairwise([0, *limits])):
        raise ValueError(f"size_limits must be up to {_MOST_LIMITS} positive, ascending volumes")
    between = (f"{low:g} to <{high:g}" for low, high in itertools.pairwise(limits))
    return [f"<{limits[0]:g}", *between, f">={limits[-1]:g}"] if limits else []


def _matched_cases(
    outcomes: Sequence[Outcomes], limits: Sequence[float], design: Design
) -> MatchedCases:
    """Add up each case's objects: all of them, and those of each size."""
    kinds, volumes, ious, hd95 = (np.concatenate([case[i] for case in outcomes]) for i in range(4))
    cases = np.arange(len(outcomes)).repeat([len(case.kinds) for case in outcomes])
    columns = kinds == MATCHED, kinds == MISSED, kinds == FALSE, ious, 2 * ious / (1 + ious), hd95
    sizes = np.searchsorted(limits, volumes * (1 + 1e-6), "right")  # headers round their spacing
    counted: dict[Hashable, Any] = {None: 1.0}
    counted |= {name: sizes == size for size, name in enumerate(_size_names(limits))}
    totals = {
        name: Totals(*(np.bincount(cases, c * flags, len(outcomes)) * 1.0 for c in columns))
        for name, flags in counted.items()
    }
    penalty = max(case.penalty for case in outcomes)
    return MatchedCases(totals, penalty, np.arange(len(outcomes)), design)


@with_study_options()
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
    if instances not in (None, *get_args(Kind)):
        raise ValueError(f"instances must be one of {get_args(Kind)}, not {instances!r}")
    limits = [
        check_number(limit, "size_limits")
        for limit in np.ravel([] if size_limits is None else size_limits).tolist()
    ]
    labels, min_iou = [None, *_size_names(limits)], check_number(min_iou, "min_iou", 0, 1)
    penalty = None if penalty is None else check_number(penalty, "penalty", 0)
    masks = Cases(truths, predictions, spacing, ("truths", "predictions"), False, cases, missing)
    options = masks.options(options)
    settings = check_options(options, masks.size) if masks.size else None
    wanted = named_requests(list(REGISTRY.metrics) if metrics is None else metrics, REGISTRY)
    with_distances, n_jobs = (
        any(r.metric.name == "lesion_hd95" for r in wanted),
        options.get("n_jobs"),
    )
    matcher = Matcher(
        instances, min_iou, with_distances, penalty, n_jobs if executor is None else 1
    )
    names, results = map_cases(matcher, masks, executor, n_jobs, options.get("progress"))
    settings = settings or check_options(options, len(results))
    data = {
        model: _matched_cases([result[model] for result in results], limits, settings.design)
        for model in masks.models
    }
    requests = [
        replace(r, label=size, view=(r.metric.name, size)) for r in wanted for size in labels
    ]
    blocks = {
        (model, None): {r.name: per_case(r.metric, rows.totals[None])[0] for r in wanted}
        for model, rows in data.items()
    }
    table = CaseTable(names, blocks, {r.name: r.metric.better for r in wanted})
    task = Task("instances", data, dict.fromkeys(data, requests), masks.notes(), cases=table)
    objects = "connected regions" if instances == "components" else "the masks' values"
    task.notes.append(f"Objects are {objects}, matched one to one from an IoU of {min_iou:g}.")
    if with_distances:
        far = "the image's diagonal" if penalty is None else f"{penalty:g}"
        task.notes.append(f"A missed or a false object has a distance of {far}.")
    if limits:
        task.notes.append("A match or a miss has its true volume, and a false object its own.")
    if not all(outcomes.has_spacing for result in results for outcomes in result.values()):
        task.notes.append("Without a spacing, distances and volumes are in voxels.")
    return pipeline.run(task, settings)
