"""The commands for masks, boxes and lesions."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastmedeval as fme
from fastmedeval.cli.options import Analysis, Encoding, Output, Sampling, column, split
from fastmedeval.inputs.headings import check_box_format
lazy from fastmedeval.cli import scans

Models = Annotated[list[str], Argument(help="One a model, each as PATH or NAME=PATH.")]
CaseFile = Annotated[
    Path | None,
    Option("--cases", "--images", metavar="FILE", help="Every case's id, patient and groups."),
]
PerCase = Annotated[
    Path | None, Option(metavar="FILE", help="Write each case's results, with its name, as CSV.")
]
Box = Annotated[str | None, column("Four or six, such as xmin,ymin,xmax,ymax.", "COLUMNS")]
BoxFormat = Annotated[
    str | None,
    Option(help="xyxy: two corners. xywh: corner and size. cxcywh: centre and size."),
]
Score = Annotated[str | None, column("Higher means more confident.")]
_OF_THE_TRUTH = "crowd", "area", "target"  # columns that have no flag


def _numbers(values: list[str] | None, flag: str) -> list[float] | None:
    try:
        return [float(word) for word in split(values) or ()] or None
    except ValueError:
        raise ValueError(f"{flag} takes numbers, not {','.join(values or ())!r}") from None


def segmentation(
    *,
    truths: Annotated[Path, Argument(help="A folder of NIfTI files, or one file.")],
    predictions: Models,
    labels: Annotated[
        list[str] | None, Option(help="Values, or names as in 1=liver,2=spleen; all by default.")
    ] = None,
    tolerance: Annotated[float | None, Option(help="Of the surface Dice, in mm.")] = None,
    penalty: Annotated[
        float | None, Option(help="The distance of a miss; the image's diagonal by default.")
    ] = None,
    channel_axis: Annotated[
        int | None, Option(help="The axis with a channel for each label, such as 3 or -1.")
    ] = None,
    cases: CaseFile = None,
    id: Annotated[str | None, column("In --cases, the file's name without its suffix.")] = None,
    encoding: Encoding = None,
    per_case: PerCase = None,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate label maps, paired by their files' names.

    Examples:
      fastmedeval segmentation truth/ new/ --tolerance 2 --html out.html
      fastmedeval segmentation truth/ old/ new/ --baseline old --cases cases.csv --cluster patient
    """
    with scans.running(
        [truths, cases], predictions, output, per_case, encoding, sampling, analysis
    ) as job:
        pairs = [word.partition("=") for word in split(labels) or ()]
        if not all(value.isdecimal() for value, _, _ in pairs):
            raise ValueError("write --labels as in 1,2 or 1=liver,2=spleen")
        names = {int(value): name or int(value) for value, _, name in pairs}
        keywords: dict[str, Any] = {
            "labels": names or None,
            "tolerance": tolerance,
            "penalty": penalty,
            "channel_axis": channel_axis,
        }
        true, predicted = job.masks(truths, job.case_ids(cases, "case_id", id))
        job.deliver(fme.evaluate_segmentation(true, predicted, **keywords, **job.options()))


def detection(
    *,
    truth: Annotated[Path, Argument(help="A COCO file, or a table of boxes.")],
    detections: Models,
    cases: CaseFile = None,
    id: Annotated[str | None, column("The image, in every table.")] = None,
    label: Annotated[str | None, column("The class, if there are several.")] = None,
    box: Box = None,
    box_format: BoxFormat = None,
    score: Score = None,
    iou_thresholds: Annotated[list[str] | None, Option(help="COCO's ten by default.")] = None,
    max_detections: Annotated[int, Option(help="For each image and class.")] = 100,
    size_limits: Annotated[list[str] | None, Option(help="Of small and medium objects.")] = None,
    encoding: Encoding = None,
    per_case: PerCase = None,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate boxes by COCO's rules. Columns with usual names need no flag.

    Examples:
      fastmedeval detection instances.json results.json --html out.html
      fastmedeval detection boxes.csv found.csv --images images.csv --cluster patient
    """
    with scans.running(
        [truth, cases], detections, output, per_case, encoding, sampling, analysis
    ) as job:
        form = check_box_format(box_format)
        columns = {"image_id": id, "box": box, "label": label}
        keywords: dict[str, Any] = {
            "truth": job.boxes("truth", truth, columns | dict.fromkeys(_OF_THE_TRUTH), form),
            "detections": job.each_model(
                "detections",
                lambda name, path: job.boxes(name, path, columns | {"score": score}, form),
            ),
            "images": job.case_ids(cases, "image_id", id),
            "box_format": form,
            "iou_thresholds": _numbers(iou_thresholds, "--iou-thresholds"),
            "size_limits": _numbers(size_limits, "--size-limits"),
        }
        job.deliver(
            fme.evaluate_detection(max_detections=max_detections, **keywords, **job.options())
        )


def froc(
    *,
    lesions: Annotated[Path, Argument(help="A table, or a folder of NIfTI masks.")],
    marks: Models,
    cases: CaseFile = None,
    ignore: Annotated[Path | None, Option(metavar="FILE", help="Findings to ignore.")] = None,
    id: Annotated[str | None, column("The case, in every table.")] = None,
    center: Annotated[str | None, column("Two or three, such as x,y,z.", "COLUMNS")] = None,
    diameter: Annotated[str | None, column("Of a lesion.")] = None,
    box: Box = None,
    box_format: BoxFormat = None,
    score: Score = None,
    distance: Annotated[float | None, Option(help="A hit is nearer; else the radius.")] = None,
    min_iou: Annotated[float | None, Option(help="For boxes and masks; 0 accepts any.")] = None,
    min_score: Annotated[float | None, Option(help="Where a mark begins in a map.")] = None,
    threshold: Annotated[float | None, Option(help="For the counts of hits and marks.")] = None,
    encoding: Encoding = None,
    per_case: PerCase = None,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate marks on lesions: FROC and CPM. Columns with usual names need no flag.

    Examples:
      fastmedeval froc lesions.csv marks.csv --cases cases.csv --html out.html
      fastmedeval froc truth/ new/ --min-iou 0.1
    """
    with scans.running(
        [lesions, cases, ignore], marks, output, per_case, encoding, sampling, analysis
    ) as job:
        ids, form = job.case_ids(cases, "case_id", id), check_box_format(box_format)
        keywords: dict[str, Any] = {
            "distance": distance,
            "min_iou": min_iou,
            "min_score": min_score,
            "box_format": form,
        }
        if scans.holds_masks(lesions):
            (true, marked), keywords["ignore"] = job.masks(lesions, ids), ignore
        else:
            place = {"case_id": id} | ({"center": center} if min_iou is None else {"box": box})
            place["label"] = None
            sized = place | ({"diameter": diameter} if min_iou is distance is None else {})
            true = job.objects("lesions", lesions, sized | {"crowd": None, "target": None}, form)
            marked = job.each_model(
                "marks", lambda name, path: job.objects(name, path, place | {"score": score}, form)
            )
            keywords["cases"] = ids
            keywords["ignore"] = ignore and job.objects("ignore", ignore, sized, form)
        keywords |= job.options()
        job.deliver(fme.evaluate_froc(true, marked, threshold=threshold, **keywords))


COMMANDS: tuple[Callable[..., None], ...] = (segmentation, detection, froc)
