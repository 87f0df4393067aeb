"""The commands for masks, boxes and lesions."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastmedeval as fme
from fastmedeval.cli.options import Analysis, Encoding, Output, Sampling, Selection, column, split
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
Truths = Annotated[Path, Argument(help="A folder of masks, or one file.")]
FileId = Annotated[str | None, column("In --cases, the file's name without its suffix.")]
Penalty = Annotated[
    float | None, Option(help="The distance of a miss; the image's diagonal by default.")
]
Spacing = Annotated[list[str] | None, Option(help="A voxel's lengths, for files without them.")]
_OF_THE_TRUTH = "crowd", "area", "target"  # columns that have no flag


def _numbers(values: list[str] | None, flag: str) -> list[float] | None:
    try:
        return [float(word) for word in split(values) or ()] or None
    except ValueError:
        raise ValueError(f"{flag} takes numbers, not {','.join(values or ())!r}") from None


def _regions(words: list[str] | None, flag: str) -> dict[Any, Any] | None:
    """Read `VALUES[=NAME]`, in which a plus unites values."""
    regions = {}
    for word in split(words) or ():
        values, _, name = word.partition("=")
        if not all(map(str.isdecimal, values.split("+"))):
            raise ValueError(f"write {flag} as in 1,2 or 1=liver,2=spleen or 1+2=whole")
        regions[tuple(map(int, values.split("+")))] = _value_or_name(name or values)
    return regions or None


def _value_or_name(name: str) -> int | str:
    """A label without a name goes by its value."""
    return int(name) if name.isdecimal() else name


def segmentation(
    *,
    truths: Truths,
    predictions: Models,
    labels: Annotated[
        list[str] | None,
        Option(
            help="As in 1=liver,2=spleen or 1+2=whole, or nnU-Net's dataset.json; all by default."
        ),
    ] = None,
    predicted_labels: Annotated[
        list[str] | None, Option(help="Where the predictions have other values, as in 5=liver.")
    ] = None,
    ignore_label: Annotated[
        int | None, Option(help="The truth's voxels that do not count.")
    ] = None,
    tolerance: Annotated[float | None, Option(help="Of the surface Dice, in mm.")] = None,
    penalty: Penalty = None,
    spacing: Spacing = None,
    channel_axis: Annotated[
        int | None, Option(help="The axis with a channel for each label, such as 3 or -1.")
    ] = None,
    cases: CaseFile = None,
    id: FileId = None,
    selection: Selection,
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
      fastmedeval segmentation truth/ old/ new/ --rank dice,hd95
    """
    dataset = (
        Path(labels[0])
        if labels and not labels[1:] and labels[0].lower().endswith(".json")
        else None
    )
    with scans.running(
        [truths, cases, dataset], predictions, output, per_case, encoding, sampling, analysis
    ) as job:
        others = _regions(predicted_labels, "--predicted-labels")
        true, predicted, keywords = job.masks(truths, job.case_ids(cases, "case_id", id), selection)
        keywords |= {
            "labels": dataset or _regions(labels, "--labels"),
            "predicted_labels": others and {name: values for values, name in others.items()},
            "ignore_label": ignore_label,
            "tolerance": tolerance,
            "penalty": penalty,
            "spacing": _numbers(spacing, "--spacing"),
            "channel_axis": channel_axis,
        }
        job.deliver(fme.evaluate_segmentation(true, predicted, **keywords, **job.options()))


def instances(
    *,
    truths: Truths,
    predictions: Models,
    instances: Annotated[
        str | None, Option(help="labels if each value is an object; components if each region is.")
    ] = None,
    min_iou: Annotated[float, Option(help="The overlap from which two can match.")] = 0.5,
    size_limits: Annotated[list[str] | None, Option(help="Volumes that part the objects.")] = None,
    penalty: Penalty = None,
    spacing: Spacing = None,
    cases: CaseFile = None,
    id: FileId = None,
    selection: Selection,
    encoding: Encoding = None,
    per_case: PerCase = None,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate the objects in masks one by one: panoptic quality and lesion-wise Dice.

    Example:
      fastmedeval instances truth/ new/ --instances components --size-limits 100,1000
    """
    with scans.running(
        [truths, cases], predictions, output, per_case, encoding, sampling, analysis
    ) as job:
        true, predicted, keywords = job.masks(truths, job.case_ids(cases, "case_id", id), selection)
        keywords |= {
            "instances": instances,
            "min_iou": min_iou,
            "size_limits": _numbers(size_limits, "--size-limits"),
            "penalty": penalty,
            "spacing": _numbers(spacing, "--spacing"),
        }
        job.deliver(fme.evaluate_instances(true, predicted, **keywords, **job.options()))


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
            "detections": job.each_path(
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
    lesions: Annotated[Path, Argument(help="A table, or a folder of masks.")],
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
    matching: Annotated[str, Option(help="any, or one_to_one as in PI-CAI.")] = "any",
    max_marks: Annotated[int | None, Option(help="Of each case; LUNA16 allows 100.")] = None,
    threshold: Annotated[float | None, Option(help="For the counts of hits and marks.")] = None,
    selection: Selection,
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
            "matching": matching,
            "max_marks": max_marks,
            "missing": selection.missing,
            "box_format": form,
        }
        if scans.holds_masks(lesions):
            true, marked, of_masks = job.masks(lesions, ids, selection)
            keywords |= of_masks | {"ignore": ignore}
        elif selection.subset:
            raise ValueError("--subset does not apply to these tables")
        else:
            place = {"case_id": id} | ({"center": center} if min_iou is None else {"box": box})
            place["label"] = None
            sized = place | ({"diameter": diameter} if min_iou is distance is None else {})
            true = job.objects("lesions", lesions, sized | {"crowd": None, "target": None}, form)
            marked = job.each_path(
                "marks", lambda name, path: job.objects(name, path, place | {"score": score}, form)
            )
            keywords["cases"] = ids
            keywords["ignore"] = ignore and job.objects("ignore", ignore, sized, form)
        keywords |= job.options()
        job.deliver(fme.evaluate_froc(true, marked, threshold=threshold, **keywords))


COMMANDS: tuple[Callable[..., None], ...] = (segmentation, instances, detection, froc)
