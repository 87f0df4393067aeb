"""The commands about raters, readers, time and splits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fastmedeval as fme
from fastmedeval.cli import options
from fastmedeval.cli.options import Analysis, Files, Output, Sampling, column, split, switch
lazy from fastmedeval.cli import arguments
lazy from fastmedeval.cli.arguments import classes_of, with_classes
lazy from fastmedeval.cli.files.cells import Cells
lazy from fastmedeval.cli.files.classes import naming_classes
lazy from fastmedeval.cli.files.join import joint_ids
lazy from fastmedeval.cli.files.panels import Readings, ValuesByModel
lazy from fastmedeval.cli.files.table import InputTable
lazy from fastmedeval.cli.job import NOT_PYTHONS_NONE, Job, one, running
lazy from fastmedeval.cli.models import (
    Models,
    name_selections,
    number_or_rule,
    numbers_or_rules,
    thresholds,
)
lazy from fastmedeval.cli.outcomes import TruthReader

Ratings = Annotated[str, column("One column a rater: a list, or a pattern.", "COLUMNS")]


def agreement(
    *,
    ratings: Ratings,
    labels: Annotated[list[str] | None, Option(help="The classes, if one is none or NA.")] = None,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Measure how well raters agree.

    Example:
      fastmedeval agreement scores.csv --ratings 'rater_*' --cluster patient
    """
    with running(files.paths, output, sampling, analysis) as job:
        names, rename = split(labels), partial(naming_classes, labels=split(labels))
        job.read(files, [ratings], [], prepare=lambda table: table.changed([ratings], rename))
        raters = {cells.name: cells for cells in job.table.given[ratings]}
        classes = classes_of(job, list(raters.values()), names)
        called = job.by_name("ratings", raters, classes.of)
        job.deliver(fme.evaluate_agreement(called, **job.options()))


def by_rater(
    *,
    ratings: Ratings,
    score: Annotated[str, column("Higher means more likely positive.")],
    ties: Annotated[str | None, Option(help="positive, negative or exclude.")] = None,
    threshold: options.Thresholds = None,
    pos_label: options.PosLabel = None,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate a model against each rater's labels.

    Example:
      fastmedeval by-rater scores.csv --ratings 'rater_*' --score new
    """
    with running(files.paths, output, sampling, analysis) as job:
        outcomes, models = TruthReader(ratings, pos_label), Models.of_columns([score], None, files)
        job.read_models(files, [ratings], models, prepare=outcomes.of_one)
        job.need_one_model()
        raters = {cells.name: cells for cells in job.table.given[ratings]}
        keywords: dict[str, Any] = {
            "ratings": job.by_name("ratings", raters, Cells.labels),
            "y_score": job.models("y_score"),
            "ties": ties,
            "threshold": thresholds(threshold, job.table.predicted, numbers_or_rules),
            "pos_label": outcomes.pos_label,
        }
        job.deliver(fme.evaluate_by_rater(**keywords, **job.options()))


def _keep_a_row_a_case(job: Job, readings: Readings) -> None:
    """Leave the job its columns of the design and the groups, with one row a case."""
    given = {
        name: [readings.of_cases(job.cells(name), job.cells(name).ids())]
        for name in job.sampling.columns
    }
    for name in job.analysis.columns:  # --crossed names several
        given[name] = [
            readings.of_cases(cells, cells.groups().cast("string").fill_null(""))
            for cells in job.table.given[name]
        ]
    job.table = replace(job.table, given=given)


def _one_threshold(texts: list[str]) -> float | str:
    if texts[1:]:
        raise ValueError("--threshold is given twice; give each side its own, as in NAME=0.5")
    return number_or_rule(texts[0])


def readers(
    *,
    truth: options.Truth,
    panel: Annotated[
        list[str] | None, column("One column a reader. Repeat for a modality.", "[NAME=]COLUMNS")
    ] = None,
    rating: Annotated[str | None, column("Instead, for a file with one row a reading.")] = None,
    reader: Annotated[str | None, column("With --rating: who read.")] = None,
    case: Annotated[str | None, column("With --rating: what was read.", "COLUMNS")] = None,
    modality: Annotated[str | None, column("With --rating: how it was read.")] = None,
    finding: Annotated[str | None, column("With --rating: what it is of, if several.")] = None,
    score: Annotated[str | None, column("A model, to compare with the panel.")] = None,
    baseline: Annotated[str | None, Option(help="A modality; the first by default.")] = None,
    metric: Annotated[str, Option(help="Of each reader.")] = "auroc",
    threshold: Annotated[
        list[str] | None, column("If the metric needs one. Repeat for each side.", "[NAME=]VALUE")
    ] = None,
    readers: Annotated[str, Option(help="random or fixed.")] = "random",
    cases: Annotated[str, Option(help="random or fixed.")] = "random",
    incomplete: Annotated[
        bool, switch("--incomplete", "Not every reader read every case.")
    ] = False,
    by: Annotated[list[str] | None, column("Analyse each group too. Repeatable.")] = None,
    margin: options.Margin = 0.0,
    alternative: options.Alternative = None,
    pos_label: options.PosLabel = None,
    files: Files,
    sampling: Sampling,
    output: Output,
) -> None:
    """Analyse a multi-reader study.

    Examples:
      fastmedeval readers scores.csv --truth cancer --panel 'radiologists=reader_*' --score new
      fastmedeval readers long.csv --truth cancer --rating rating --reader reader --case case
    """
    with running(files.paths, output, sampling, Analysis(by=by)) as job:
        panels, outcomes = name_selections(panel or []), TruthReader(truth, pos_label)
        models = Models.of_columns(list(filter(None, [score])), None, files)
        readings = None
        if rating and reader and case and not panels:
            aids = list(filter(None, [modality]))

            def prepare(table: InputTable) -> InputTable:
                unaided = ("none", "None", "NONE")
                return outcomes.of_one(table).changed(aids, lambda cells: cells.keeping(unaided))

            given = [truth, case, reader, *aids, *filter(None, [finding])]
            job.read(files, given, [rating, *models.selections], prepare=prepare)
            how, what = (job.cells(name) if name else None for name in (modality, finding))
            readings = Readings(job.table.given[case], job.cells(reader), how, what, incomplete)
            ratings = readings.panels(one(job.table.predicted, rating).finite_numbers())
        elif panels and not (rating or reader or case or modality or finding):
            spared = list(panels.values()) * incomplete
            job.read(
                files, [truth, *panels.values()], models.selections, spared, prepare=outcomes.of_one
            )
            ratings = {
                name: {
                    cells.name: cells.with_gaps(Cells.finite_numbers)
                    if incomplete
                    else cells.finite_numbers()
                    for cells in job.table.given[selection]
                }
                for name, selection in panels.items()
            }
        else:
            raise ValueError("give either --panel, or --rating with --reader and --case")

        def arranged(cells: Cells, values: Any) -> Any:
            return values if readings is None else readings.of_findings(cells, values)

        job.name_models(models)
        for name, (cells,) in job.table.predicted.items():
            if name in ratings:
                raise ValueError(f"a panel and the model are both named {name!r}; rename one")
            ratings[name] = arranged(cells, cells.finite_numbers())
        y_true = arranged(job.cells(truth), job.argument("y_true", job.cells(truth), Cells.labels))
        if readings is not None:
            _keep_a_row_a_case(job, readings)
        keywords: dict[str, Any] = {
            "y_true": y_true,
            "ratings": ratings,
            "threshold": thresholds(threshold, ratings, _one_threshold),
            "pos_label": outcomes.pos_label,
            "readers": readers,
            "cases": cases,
            "alternative": alternative,
        }
        keywords |= job.design() | {
            "baseline": baseline,
            "incomplete": incomplete,
            "by": job.options()["by"],
        }
        job.deliver(fme.evaluate_readers(metric=metric, margin=margin, **keywords))


def values(
    *,
    value: Annotated[list[str], column("One number a case. Repeat for models.", "COLUMNS")],
    model: Annotated[
        str | None, column("Instead, with a row for each model and case: whose.")
    ] = None,
    case: Annotated[str | None, column("With --model: of which case.", "COLUMNS")] = None,
    better: Annotated[str, Option(help="higher or lower; a ranking needs it.")] = "neither",
    bounds: Annotated[
        str, Option(help="The lowest and the highest value, as in 0,1.")
    ] = "-inf,inf",
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Summarise, compare and rank values that were computed elsewhere.

    Examples:
      fastmedeval values scores.csv --value old,new --better higher --bounds 0,1 --rank mean
      fastmedeval values long.csv --value rating --model reader --case case --better higher
    """
    if (model is None) != (case is None):
        raise ValueError("--model and --case go together")
    with running(files.paths, output, sampling, analysis) as job:
        models = Models.of_columns(value, None if model else analysis.baseline, files)
        job.read_models(files, list(filter(None, [model, case])), models)
        if model and case:
            job.need_one_model()
            results = ValuesByModel(job.table.given[case], job.cells(model), None, None, False)
            ((cells,),) = job.table.predicted.values()
            (columns,) = results.panels(cells.finite_numbers()).values()
            _keep_a_row_a_case(job, results)
        else:
            columns = job.models("values")
        keywords: dict[str, Any] = {
            "better": better,
            "bounds": list(map(number_or_rule, bounds.split(","))),
        }
        job.deliver(fme.evaluate_values(columns, **keywords | job.options()))


def _monitored(
    job: Job, task: str, truth: str | None, labels: list[str] | None, by_position: bool
) -> dict[str, Any]:
    """The truth, in which labels that have not arrived are missing, and the scores."""
    if task == "multiclass":
        return arguments.multiclass(job, truth, labels, by_position, Cells.with_gaps)
    if task == "multilabel":
        return arguments.multilabel(job, truth, labels, by_position, gaps=Cells.with_gaps)
    read = Cells.numbers if task == "regression" else Cells.labels
    y_true = truth and job.argument("y_true", job.cells(truth), lambda cells: cells.with_gaps(read))
    return {"y_true": y_true, "y_score": job.models("y_score")}


def monitor(
    *,
    score: Annotated[str, column("The deployed model's scores.", "COLUMNS")],
    time: Annotated[str, column("Each row's date.")],
    start: Annotated[str, Option(help="The first day to monitor, as in 2024-07-01.")],
    truth: Annotated[str | None, column("Labels; empty until they arrive.", "COLUMNS")] = None,
    task: Annotated[str, Option(help="binary, multiclass, multilabel or regression.")] = "binary",
    period: Annotated[str, Option(help="day, week, month, quarter or year.")] = "month",
    window: Annotated[int, Option(help="Periods in each look.")] = 1,
    metrics: options.Metrics = None,
    threshold: Annotated[float | None, Option(help="Positive from this score up.")] = None,
    false_alarm_rate: Annotated[float, Option(help="Of any alarm within the horizon.")] = 0.05,
    horizon: Annotated[int, Option(help="Periods.")] = 12,
    pos_label: options.PosLabel = None,
    labels: options.Labels = None,
    by_position: options.ByPosition = False,
    logits: options.Softmax = None,
    date_format: options.DateFormat = None,
    fail_on_alarm: Annotated[bool, switch("--fail-on-alarm", "End with status 3 on one.")] = False,
    files: Files,
    sampling: Sampling,
    output: Output,
) -> None:
    """Watch a deployed model over time.

    Example:
      fastmedeval monitor scores.csv --truth cancer --score new --time date --start 2024-07-01
    """
    with running(files.paths, output, sampling) as job:
        late, outcomes = list(filter(None, [truth])), TruthReader(truth or "", pos_label)
        prepare: Callable[[InputTable], InputTable] | None = (
            outcomes.of_one if truth and task in ("binary", "multilabel") else None
        )
        if task == "multiclass":
            prepare = with_classes(truth, split(labels))
        models = Models({score: score}, None, files, task not in ("multiclass", "multilabel"))
        job.read_models(files, [time, *late], models, late, prepare)
        job.need_one_model()
        keywords: dict[str, Any] = _monitored(job, task, truth, split(labels), by_position) | {
            "time": job.argument("time", job.cells(time), lambda cells: cells.days(date_format)),
            "task": task,
            "period": period,
            "logits": logits,
            "metrics": split(metrics),
            "pos_label": outcomes.pos_label,
        }
        result = fme.monitor(
            start=start,
            window=window,
            threshold=threshold,
            false_alarm_rate=false_alarm_rate,
            horizon=horizon,
            **keywords | job.design(),
        )
        alarms = [f"alarm on {look.signal}, {look.start} to {look.end}" for look in result.alarms]
        job.deliver(result, alarms * fail_on_alarm)


def check_splits(
    *,
    files: Annotated[list[Path], Argument(help="One file a set, or one file with --split.")],
    ids: Annotated[str, Option("--ids", "--id", help="The patient.", metavar="COLUMN")],
    split: Annotated[str | None, column("The set that each row is in.")] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    drop_missing: options.DropMissing = False,
    output: Output,
) -> None:
    """Find patients in several sets; status 3 if any.

    Examples:
      fastmedeval check-splits scores.csv --ids patient --split site
      fastmedeval check-splits train.csv test.csv --ids patient
    """
    with running(files, output) as job:
        if (split is None) == (len(files) == 1):
            raise ValueError("give either several files, or one file with --split")
        if len({file.resolve() for file in files}) < len(files):
            raise ValueError("one file is given twice")

        def prepare(table: InputTable) -> InputTable:
            return table.changed(
                [split] if split else [], lambda cells: cells.keeping(NOT_PYTHONS_NONE)
            )

        sets, n_dropped = {}, 0
        for file in files:
            one_set = Files(file, sheet=sheet, encoding=encoding, drop_missing=drop_missing)
            job.read(one_set, [ids, split or ids], [], prepare=prepare)
            sets[str(file)] = joint_ids([job.cells(ids)])
            n_dropped += job.table.n_dropped
        job.table = replace(job.table, n_dropped=n_dropped)
        if split is None:
            result = fme.check_splits(sets)
        else:
            result = fme.check_splits(sets[str(files[0])], job.cells(split).ids())
        job.deliver(result, ["patients are shared between sets"] * (not result.ok))


COMMANDS: tuple[Callable[..., None], ...] = (
    readers,
    values,
    agreement,
    by_rater,
    monitor,
    check_splits,
)
