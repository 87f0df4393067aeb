"""The commands that evaluate a table of predictions."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fastmedeval as fme
from fastmedeval.cli import console, options
from fastmedeval.cli.options import (
    Analysis,
    Files,
    Meanings,
    Output,
    Sampling,
    Units,
    column,
    split,
)
lazy from fastmedeval.cli import arguments
lazy from fastmedeval.cli.files.cells import Cells
lazy from fastmedeval.cli.files.sources import InMemory
lazy from fastmedeval.cli.files.table import read_source
lazy from fastmedeval.cli.files.totals import measurements
lazy from fastmedeval.cli.job import Job, running
lazy from fastmedeval.cli.models import Models, number_or_rule, numbers_or_rules, thresholds
lazy from fastmedeval.cli.outcomes import TruthReader
lazy from fastmedeval.inputs.survival import horizons_in
lazy from fastmedeval.simulate import screening_cohort

Scores = Annotated[list[str], column("Higher means more likely positive. Repeat for models.")]
ScoreTables = Annotated[
    list[str], column("A list or a pattern such as 'p_*'. Repeat for models.", "[NAME=]COLUMNS")
]


def _binary(
    job: Job,
    truth: str,
    threshold: list[str] | None,
    pos_label: object,
    curves: bool,
    units: Units,
    logits: bool = False,
) -> fme.Report:
    y_true = job.argument("y_true", job.cells(truth), Cells.labels)
    models: Collection[str] = job.table.predicted
    keywords: dict[str, Any] = {"combine": units.combine, "logits": logits}
    if ids := split(units.aggregate):
        keywords["aggregate"] = job.by_name(
            "aggregate", {name: job.cells(name) for name in ids}, Cells.ids
        )
    if units.model is None:
        scores = job.models("y_score")
    else:
        job.need_one_model()
        scores = job.argument("y_score", next(iter(job.table.predicted.values()))[0], Cells.numbers)
        keywords["model"] = job.argument("model", job.cells(units.model), Cells.ids)
        models = [str(name) for name in keywords["model"].unique().to_pylist()]
    return fme.evaluate(
        y_true,
        scores,
        threshold=thresholds(threshold, models, numbers_or_rules),
        curves=job.wants_bands(curves),
        pos_label=pos_label,
        **keywords | job.options(),
    )


def _by_finding(texts: list[str]) -> Any:
    cuts = list(map(number_or_rule, split(texts) or ()))
    return cuts if cuts[1:] else cuts[0]


def evaluate(
    *,
    truth: options.Truth,
    score: Scores,
    threshold: options.Thresholds = None,
    pos_label: options.PosLabel = None,
    meanings: Meanings,
    curves: options.Curves = False,
    logits: options.Logits = False,
    units: Units,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate binary predictions.

    Examples:
      fastmedeval evaluate scores.csv --truth cancer --score new --cluster patient --html out.html
      fastmedeval evaluate scores.csv --truth cancer --score new --baseline old --by sex
      fastmedeval evaluate scores.csv --truth cancer --score new --require 'auroc.low>=0.85'
    """
    with running(files.paths, output, sampling, analysis) as job:
        models = Models.of_columns(score, None if units.model else analysis.baseline, files)
        outcomes = TruthReader(truth, pos_label, meanings)
        job.read_models(files, [truth, *units.columns], models, prepare=outcomes.of_one)
        job.notes += outcomes.notes
        job.deliver(_binary(job, truth, threshold, outcomes.pos_label, curves, units, logits))


def pathway(
    *,
    truth: options.Truth,
    score: Annotated[str, column("The model's score, or its yes/no call.")],
    first: Annotated[str, column("Whether the first reader recalled.")],
    second: Annotated[str, column("Whether the second did.")],
    arbiter: Annotated[str, column("The verdict, where they disagree.")],
    pathway: Annotated[str, Option(help="second_reader, triage or safety_net.")] = "second_reader",
    threshold: Annotated[float | None, Option(help="The model flags from this score up.")] = None,
    unarbitrated: Annotated[
        str | None,
        Option(help="Where no verdict was recorded: recall, no_recall, readers, best or worst."),
    ] = None,
    low_risk: Annotated[str, Option(help="In triage: one_reader or no_reader.")] = "one_reader",
    pos_label: options.PosLabel = None,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    r"""Compare double reading with a pathway in which a model takes part.

    Example:
      fastmedeval pathway exams.csv --truth cancer --score new --threshold 0.05 \
        --first first --second second --arbiter arbiter --unarbitrated readers
    """
    with running(files.paths, output, sampling, analysis) as job:
        outcomes, models = TruthReader(truth, pos_label), Models.of_columns([score], None, files)
        job.read_models(files, [truth, first, second, arbiter], models, [arbiter], outcomes.of_one)
        job.need_one_model()
        keywords: dict[str, Any] = {
            "first": job.argument("first", job.cells(first), Cells.labels),
            "second": job.argument("second", job.cells(second), Cells.labels),
            "arbiter": job.argument(
                "arbiter", job.cells(arbiter), lambda cells: cells.with_gaps(Cells.labels)
            ),
            "pathway": pathway,
            "threshold": threshold,
            "unarbitrated": unarbitrated,
            "low_risk": low_risk,
            "pos_label": outcomes.pos_label,
        }
        y_true = job.argument("y_true", job.cells(truth), Cells.labels)
        scores = job.argument("y_score", next(iter(job.table.predicted.values()))[0], Cells.numbers)
        job.deliver(fme.evaluate_pathway(y_true, scores, **keywords | job.options()))


def multiclass(
    *,
    truth: Annotated[str, column("The true class, or a 1/0 column for each.", "COLUMNS")],
    score: ScoreTables,
    labels: options.Labels = None,
    by_position: options.ByPosition = False,
    logits: options.Softmax = None,
    average: options.Averages = None,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate a choice among several classes.

    --score names the predicted class, or a column of scores for each class.

    Examples:
      fastmedeval multiclass scores.csv --truth grade --score predicted_grade
      fastmedeval multiclass scores.csv --truth grade --score 'p_*' --cluster patient
    """
    with running(files.paths, output, sampling, analysis) as job:
        models, names = Models.of_tables(score, analysis.baseline, files), split(labels)
        job.read_models(files, [truth], models, prepare=arguments.with_classes(truth, names))
        keywords = arguments.multiclass(job, truth, names, by_position)
        keywords |= {"average": split(average), "logits": logits}
        job.deliver(fme.evaluate_multiclass(**keywords, **job.options()))


def multilabel(
    *,
    truth: Annotated[str, column("A list of findings, or a pattern such as 'y_*'.", "COLUMNS")],
    score: ScoreTables,
    labels: options.Labels = None,
    by_position: options.ByPosition = False,
    known: Annotated[str | None, column("Where each finding's label is known.", "COLUMNS")] = None,
    threshold: Annotated[
        list[str] | None,
        column("A number or a rule, or one for each finding, with commas.", "[MODEL=]VALUES"),
    ] = None,
    pos_label: options.PosLabel = None,
    meanings: Meanings,
    average: options.Averages = None,
    curves: options.Curves = False,
    logits: options.Logits = False,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate several findings at once.

    Example:
      fastmedeval multilabel scores.csv --truth 'y_*' --score 'prob_*' --cluster patient
    """
    with running(files.paths, output, sampling, analysis) as job:
        models = Models.of_tables(score, analysis.baseline, files)
        outcomes, given = TruthReader(truth, pos_label, meanings), [truth, *filter(None, [known])]
        job.read_models(files, given, models, [truth] * bool(known), outcomes.of_findings)
        job.notes += outcomes.notes
        keywords: dict[str, Any] = {
            "threshold": thresholds(threshold, job.table.predicted, _by_finding),
            "pos_label": outcomes.pos_label,
            "average": split(average),
            "logits": logits,
            "curves": job.wants_bands(curves),
        }
        keywords |= arguments.multilabel(job, truth, split(labels), by_position, known)
        job.deliver(fme.evaluate_multilabel(**keywords, **job.options()))


def regression(
    *,
    truth: Annotated[str, column("The true measurements.")],
    score: Annotated[list[str], column("The predicted ones. Repeat for models.")],
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate predicted measurements.

    Example:
      fastmedeval regression scores.csv --truth age --score predicted_age --html out.html
    """
    with running(files.paths, output, sampling, analysis) as job:
        job.read_models(files, [truth], Models.of_columns(score, analysis.baseline, files))
        y_true = job.argument("y_true", job.cells(truth), measurements)
        job.deliver(fme.evaluate_regression(y_true, job.models("y_pred"), **job.options()))


def survival(
    *,
    time: Annotated[str, column("The time to the event or to censoring; with --start, its date.")],
    event: Annotated[str, column("0 if censored, 1 for the event, 2 and up for competing ones.")],
    score: Annotated[
        list[str], column("The risks; with several horizons, a column for each.", "[NAME=]COLUMNS")
    ],
    horizon: Annotated[
        list[str] | None, column("The time by which the risks apply, or several.", "TIMES")
    ] = None,
    start: Annotated[str | None, column("The date on which follow-up began.")] = None,
    date_format: options.DateFormat = None,
    by_position: Annotated[
        bool, options.switch("--by-position", "Pair the columns with the horizons in their order.")
    ] = False,
    threshold: Annotated[
        list[str] | None, column("Positive from this risk up. Repeatable.", "[MODEL=]VALUE")
    ] = None,
    curves: options.Curves = False,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate predicted risks against censored times to an event.

    Examples:
      fastmedeval survival risks.csv --time years --event event --score new_5 --horizon 5
      fastmedeval survival risks.csv --time years --event event --score 'new_*' --horizon 1,3,5
    """
    with running(files.paths, output, sampling, analysis) as job:
        horizons = list(map(number_or_rule, split(horizon) or ()))
        is_named = any("=" in selection for selection in score)
        naming = Models.of_tables if horizons[1:] or is_named else Models.of_columns
        given = [time, event, *filter(None, [start])]
        job.read_models(files, given, naming(score, analysis.baseline, files))

        def risks(argument: str, selected: list[Cells]) -> Any:
            if len(selected) == 1:
                return job.argument(argument, selected[0], Cells.numbers)
            if by_position and len(selected) != len(horizons):
                raise ValueError(f"there are {len(selected)} columns for {len(horizons)} horizons")
            names = horizons if by_position else horizons_in([c.stem for c in selected], horizons)
            return job.by_name(argument, dict(zip(names, selected, strict=True)), Cells.numbers)

        if start is None:
            times = job.argument("time", job.cells(time), Cells.numbers_or_durations)
        else:
            dates = {i: job.cells(name) for i, name in enumerate((start, time))}
            times = tuple(job.by_name("time", dates, lambda c: c.days(date_format)).values())
        keywords: dict[str, Any] = {
            "event": job.argument("event", job.cells(event), Cells.labels),
            "risk": job.each_predicted("risk", risks),
            "threshold": thresholds(threshold, job.table.predicted, numbers_or_rules),
            "curves": job.wants_bands(curves),
        }
        job.deliver(fme.evaluate_survival(times, horizon=horizons, **keywords | job.options()))


def retrieval(
    *,
    relevance: Annotated[str, column("0 for an irrelevant item, else its grade.")],
    score: Annotated[list[str], column("Higher ranks first. Repeat for models.")],
    query: Annotated[str, column("The query that each item answers.")],
    k: Annotated[int | None, Option(help="The depth of precision, recall and nDCG.")] = None,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate rankings.

    Example:
      fastmedeval retrieval scores.csv --relevance cancer --score new --query site --k 10
    """
    with running(files.paths, output, sampling, analysis) as job:
        job.read_models(
            files, [relevance, query], Models.of_columns(score, analysis.baseline, files)
        )
        grades = job.argument("relevance", job.cells(relevance), Cells.numbers)
        queries = job.argument("query", job.cells(query), Cells.ids)
        scores = job.models("y_score")
        job.deliver(fme.evaluate_retrieval(grades, scores, query=queries, k=k, **job.options()))


def demo(sampling: Sampling, analysis: Analysis, output: Output) -> None:
    """Evaluate a simulated cohort of a million images.

    The model is new, at a threshold of 0.02, and the unit is the patient. The other columns
    are old, sex, age and site.

    Example:
      fastmedeval demo --baseline old --by sex --html demo.html
    """
    title = "Simulated screening cohort; no real patients"
    if Path("-") in output.paths.values():
        print(f"{title}.", file=sys.stderr)
    else:
        console.say(f"{title}.\n")
    sampling = replace(sampling, cluster=sampling.cluster or "patient")
    with running([], replace(output, title=output.title or title), sampling, analysis) as job:
        given, models = job.wanted(["cancer"]), Models.of_columns(["new"], analysis.baseline)
        job.table = read_source(
            InMemory(screening_cohort()), given, models.selections, Path("demo")
        )
        job.name_models(models)
        job.deliver(_binary(job, "cancer", ["0.02"], None, False, Units()))


COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    evaluate,
    pathway,
    multiclass,
    multilabel,
    regression,
    survival,
    retrieval,
)
