"""`fastmedeval.evaluate_froc`."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, get_args

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Point, Registry, Request
from fastmedeval.engine.options import (
    StudyOptions,
    check_integer,
    check_options,
    with_study_options,
)
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.task import Model, Task
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inference.design import Design
from fastmedeval.inputs.cases import Missing
from fastmedeval.inputs.columns import MAX_ROWS, check_number
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.headings import BoxFormat, check_box_format, is_table
from fastmedeval.inputs.masks import TAKEN_FOR_VOLUMES
from fastmedeval.inputs.objects import Objects, model_tables, number_ids
from fastmedeval.inputs.roster import Roster, gathered_with
from fastmedeval.report.cases import CaseTable
from fastmedeval.report.report import Report
from fastmedeval.tasks.imaging import lesion_metrics, picai
from fastmedeval.tasks.imaging.lesion_metrics import BY_CASE, CPM_RATES, FrocScorer, MarkedCases
from fastmedeval.tasks.imaging.lesions import (
    ASSUMED_DIAMETER,
    UNKNOWN_DIAMETER,
    Components,
    Criterion,
    Marked,
    Matching,
    Rules,
)
from fastmedeval.tasks.imaging.streaming import MaskTask, MeasuredCases

REGISTRY = Registry("Lesions", *lesion_metrics.METRICS, *picai.METRICS)
_CURVE_RATES = (2 ** (np.arange(-32, 33) / 8)).tolist()


def _placed(request: Request, threshold: float | None) -> Request:
    """Give a rate its threshold, and each request its view."""
    if request.metric in picai.METRICS or request.metric.scorer is FrocScorer:
        return replace(request, view=BY_CASE) if request.metric.name == "case_auroc" else request
    return replace(request, threshold=threshold, view=request.metric.compute)


def _requests(metrics: Any, rules: Rules, data: MarkedCases) -> list[Request]:
    if metrics is None:
        has_both = 0 < data.count_events() < data.design.n_rows
        of_picai = [
            metric.name for metric in picai.METRICS if has_both or metric.name.startswith("lesion")
        ]
        metrics = of_picai if rules.matching == "one_to_one" else []
        metrics += ["cpm", *(f"sensitivity_at:{rate:g}" for rate in CPM_RATES)]
        metrics += ["lesion_sensitivity", *["case_sensitivity"] * data.design.is_clustered]
        metrics += ["patient_sensitivity", "false_marks"]
        metrics += ["false_marks_normal", "false_marks_abnormal"][bool(data.lesions.all()) :]
    requests = [_placed(request, rules.threshold) for request in named_requests(metrics, REGISTRY)]
    if any(r.metric.scorer is FrocScorer for r in requests):
        height = REGISTRY.metrics["sensitivity_at"]
        requests += [
            Request(height, height.name, (x,), point=Point("froc", x)) for x in _CURVE_RATES
        ]
    return requests


def _case_table(data: dict[Model, MarkedCases], names: Sequence[Any]) -> CaseTable:
    """Count each case's lesions and marks at the threshold."""
    blocks: dict[tuple[Model, Any], dict[str, Array]] = {}
    for model, marked_cases in data.items():
        found, false = marked_cases.found_and_false
        counts = {
            "lesions": marked_cases.lesions,
            "missed": marked_cases.lesions - found,
            "false": false,
        }
        blocks[model, None] = {name: column.astype(int) for name, column in counts.items()}
    return CaseTable(names, blocks, {"missed": "lower", "false": "lower"})


def _check(
    value: Any, argument: str, low: float = -math.inf, high: float = math.inf
) -> float | None:
    return None if value is None else check_number(value, argument, low, high)


def is_lesion_table(lesions: Any) -> bool:
    """Tell a table of lesions from masks."""
    if isinstance(lesions, list | tuple):
        return all(isinstance(row, Mapping) for row in lesions)
    if isinstance(lesions, Mapping):
        return not lesions or is_table(lesions, "case_id")
    return hasattr(lesions, "columns")


def _check_unused(lesions: Objects, marks: Objects) -> Iterator[str]:
    """FROC knows neither crowds nor classes. Refuse them where they would change the hits."""
    if "crowd" in lesions:
        advice = "FROC has no crowds; move these rows to ignore="
        lesions.reject(lesions.numbers("crowd") != 0, "crowd", "crowd{s}", advice)
    columns = [
        (table, name) for table in (lesions, marks) for name in table.candidates("label")[:1]
    ]
    if (
        columns[1:]
        and len({label for table, name in columns for label in table.labels(name)[1]}) > 1
    ):
        raise InputError(
            lesions.argument,
            f"{lesions.argument} and {marks.argument} have classes in {columns[0][1]!r}, but any "
            "mark can hit any lesion; evaluate one class at a time, or drop the column",
        )
    if len(columns) == 1:
        yield f"The column {columns[0][1]!r} of {columns[0][0].argument} is not used."


def _rule(distance: float | None, min_iou: float | None) -> str:
    if min_iou is not None:
        return f"their IoU is at least {min_iou:g}" if min_iou else "they overlap"
    return "it is within the radius" if distance is None else f"it is nearer than {distance:g}"


def _notes(marked: dict[Model, Marked], rule: str, rules: Rules) -> Iterator[str]:
    n_lesions = len(next(iter(marked.values())).lesion_cases)
    yield f"There are {n_lesions:,} lesions. A mark hits one if {rule}."
    if rules.matching == "one_to_one":
        yield "Marks and lesions are paired one to one, by how well they fit."
    if rules.max_marks is not None:
        yield f"At most the {rules.max_marks:,} highest marks of a case count."
    for model, marks in marked.items():
        if marks.n_repeated or marks.n_ignored:
            yield (
                f"Marks{'' if model is None else f' of {model}'} that are neither hits nor false: "
                f"{marks.n_repeated:,} more on a lesion, "
                f"and {marks.n_ignored:,} on ignored findings."
            )
    if rules.threshold is None:
        yield "Without a threshold, the counts of hits and false marks take marks of any score."


def _rules(matching: Matching, max_marks: int | None, threshold: float | None) -> Rules:
    check_choice("matching", matching, get_args(Matching))
    most = None if max_marks is None else check_integer("max_marks", max_marks, 1, MAX_ROWS)
    return Rules(matching, most, _check(threshold, "threshold"))


def _task(
    marked: dict[Model, Marked],
    names: list[Any],
    metrics: Any,
    rules: Rules,
    design: Design,
    notes: list[str],
) -> Task[MarkedCases]:
    data = {model: MarkedCases(marks, design) for model, marks in marked.items()}
    requests = _requests(metrics, rules, next(iter(data.values())))
    return Task("froc", data, dict.fromkeys(data, requests), notes, _case_table(data, names))


class MarkedMasks(MaskTask[Marked]):
    """Masks of lesions, and maps of scores."""

    result, arguments = Marked, ("lesions", "marks")
    measurer: Components

    def __init__(
        self,
        min_iou: float | None,
        min_score: float | None,
        matching: Matching,
        max_marks: int | None,
        threshold: float | None,
        metrics: Any,
    ) -> None:
        if (min_iou := _check(min_iou, "min_iou", 0, 1)) is None:
            raise ValueError("masks need min_iou=, the overlap that is a hit; 0 accepts any")
        rules, self._metrics = _rules(matching, max_marks, threshold), metrics
        self.measurer = Components(min_iou, _check(min_score, "min_score"), rules)

    def task(self, cases: MeasuredCases[Marked], design: Design) -> Task[MarkedCases]:
        """Pool the cases' marks."""
        marked = {model: Marked.join(by_case) for model, by_case in cases.by_model.items()}
        rules, by_case = self.measurer.rules, next(iter(cases.by_model.values()))
        notes = [*_notes(marked, _rule(None, self.measurer.min_iou), rules), *cases.notes]
        notes += [TAKEN_FOR_VOLUMES] * any(case.is_unspaced for case in by_case)
        return _task(marked, cases.names, self._metrics, rules, design, notes)


@with_study_options()
@takes_columns("lesions", "marks", "cases", checks_rows=True)
def evaluate_froc(
    lesions: Any,
    marks: Any,
    *,
    cases: Column | None = None,
    ignore: Any = None,
    box_format: BoxFormat | None = None,
    distance: float | None = None,
    min_iou: float | None = None,
    min_score: float | None = None,
    matching: Matching = "any",
    max_marks: int | None = None,
    threshold: float | None = None,
    missing: Missing = "error",
    metrics: str | Iterable[str] | Mapping[str, str] | None = None,
    executor: Executor | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate marks on lesions by their FROC curve. The other options are per case.

    Parameters
    ----------
    lesions, marks
        Tables of `case_id, center, diameter` and `case_id, center, score`; or the same with
        `box`; or masks and maps of scores, given as to `evaluate_segmentation`. `marks` may
        also map model names to such.
    cases
        With tables, every case's id, whether or not it has lesions or marks. Options that are
        keyed or indexed by the cases' ids or names are matched by them. With masks, the names of
        those to evaluate; by default, all.
    ignore
        A table like `lesions`. A mark that hits only these is not false.
    box_format
        What a table's `box` holds, as in `evaluate_detection`.
    distance
        A mark hits if it is nearer than this, in place of the lesion's radius.
    min_iou
        For boxes and masks, the overlap that is a hit; 0 accepts any.
    min_score
        In a map of scores, marks are the connected voxels that reach this; by default, above 0.
    matching
        "any": a mark counts for every lesion that it hits. "one_to_one": for one, as in PI-CAI,
        whose scores then head the standard set.
    max_marks
        Only so many of each case's highest marks count; LUNA16 allows 100.
    missing
        With masks, "miss" takes a named case that a model lacks as one without marks.
    threshold
        The score from which a mark counts, for the metrics that are not read off the curve.
    metrics
        Names from the catalogue. The default is the task's standard set.
    executor
        Measures the cases in place of this process's threads.

    Returns
    -------
    Report
        The metrics, the curve as `report.curve("froc")`, and `worst_cases`.

    Examples
    --------
    >>> lesions = {"case_id": ["a", "b"], "center": [[0, 0], [0, 0]], "diameter": [8, 8]}
    >>> marks = {"case_id": ["a", "c"], "center": [[1, 2], [5, 5]], "score": [0.9, 0.4]}
    >>> evaluate_froc(lesions, marks, cases=["a", "b", "c"], metrics="cpm")["cpm"].value
    0.5
    """
    distance, min_iou = _check(distance, "distance", 0), _check(min_iou, "min_iou", 0, 1)
    are_tables, box_format = is_lesion_table(lesions), check_box_format(box_format)
    unused: dict[str, Any] = (
        {"box_format": box_format} if min_iou is None else {"distance": distance}
    )
    if are_tables:
        unused |= {"min_score": min_score, "executor": executor}
        unused["missing"] = None if missing == "error" else missing
    else:
        of_masks = MarkedMasks(min_iou, min_score, matching, max_marks, threshold, metrics)
        unused |= {"ignore": ignore, "box_format": box_format}
    for name in (name for name, value in unused.items() if value is not None):
        raise ValueError(f"{name} does not apply to {'these tables' if are_tables else 'masks'}")
    if not are_tables:
        masks = of_masks.pair(lesions, marks, None, cases, missing)
        return of_masks.evaluate(masks, executor, options)
    rules = _rules(matching, max_marks, threshold)
    if cases is None:
        raise ValueError("pass every case's id as cases=; those without lesions or marks count too")
    read = partial(Objects, id_column="case_id", box_format=box_format, by_center=min_iou is None)
    table, ignored = read(lesions, "lesions"), read({} if ignore is None else ignore, "ignore")
    cases, options = gathered_with(cases, options)
    criterion = Criterion(number_ids(cases, "cases"), min_iou, distance, rules)
    names, marked, notes = list(criterion.cases), {}, list[str]()
    options = Roster("cases", [names], cases).options(options)
    for model, source, argument in model_tables(marks, "marks", "case_id"):
        model_marks = read(source, argument)
        marked[model] = criterion.match(table, model_marks, ignored)
        notes += [
            *_check_unused(table, model_marks),
            *table.notes(),
            *model_marks.notes(),
            *ignored.notes(),
        ]
    if distance is None and min_iou is None and UNKNOWN_DIAMETER in ignored.numbers("diameter"):
        notes.append(
            f"As in LUNA16, ignored findings of diameter -1 have one of {ASSUMED_DIAMETER:g}."
        )
    settings = check_options(options, len(names))
    notes = [*_notes(marked, _rule(distance, min_iou), rules), *notes]
    return pipeline.run(_task(marked, names, metrics, rules, settings.design, notes), settings)
