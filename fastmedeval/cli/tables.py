"""The commands that evaluate a table of predictions."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, echo

import fastmedeval as fme
from fastmedeval.cli import options
from fastmedeval.cli.options import Analysis, Files, Output, Sampling, column, split

if TYPE_CHECKING:
    from fastmedeval.cli.job import Job

Scores = Annotated[list[str], column("Higher means more likely positive. Repeat for models.")]
ScoreTables = Annotated[
    list[str], column("A list or a pattern such as 'p_*'. Repeat for models.", "[NAME=]COLUMNS")
]


def _with_baseline(score: list[str], analysis: Analysis) -> list[str]:
    return list(dict.fromkeys(filter(None, [analysis.baseline, *score])))


def _binary(
    job: "Job", truth: str, threshold: list[str] | None, pos_label: str | None, curves: bool
) -> "fme.Report":
    from fastmedeval.io.cells import Cells, label

    return fme.evaluate(
        job.argument("y_true", job.cells(truth), Cells.labels),
        job.models("y_score"),
        threshold=list(map(options.number_or_rule, threshold)) if threshold else None,
        curves=curves or job.output.html is not None,
        pos_label=None if pos_label is None else label(pos_label),
        **job.options(),
    )


def evaluate(
    *,
    truth: options.Truth,
    score: Scores,
    threshold: options.Thresholds = None,
    pos_label: options.PosLabel = None,
    curves: options.Curves = False,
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
    from fastmedeval.cli.job import running

    with running(files.paths, output, sampling, analysis) as job:
        job.read(files, [truth], _with_baseline(score, analysis))
        job.deliver(_binary(job, truth, threshold, pos_label, curves))


def multiclass(
    *,
    truth: options.Truth,
    score: ScoreTables,
    labels: options.Labels = None,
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
    from fastmedeval.cli import arguments
    from fastmedeval.cli.job import running

    with running(files.paths, output, sampling, analysis) as job:
        models = arguments.name_models(score, analysis.baseline)
        job.read(files, [truth], list(models.values()))
        keywords = arguments.multiclass(job, truth, models, split(labels))
        keywords["average"] = split(average)
        job.deliver(fme.evaluate_multiclass(**keywords, **job.options()))


def multilabel(
    *,
    truth: Annotated[str, column("A list of findings, or a pattern such as 'y_*'.", "COLUMNS")],
    score: ScoreTables,
    labels: options.Labels = None,
    known: Annotated[str | None, column("Where each finding's label is known.", "COLUMNS")] = None,
    threshold: Annotated[
        list[str] | None, Option(help="A number or a rule, or one for each finding, with commas.")
    ] = None,
    pos_label: options.PosLabel = None,
    average: options.Averages = None,
    curves: options.Curves = False,
    files: Files,
    sampling: Sampling,
    analysis: Analysis,
    output: Output,
) -> None:
    """Evaluate several findings at once.

    Example:
      fastmedeval multilabel scores.csv --truth 'y_*' --score 'prob_*' --cluster patient
    """
    from fastmedeval.cli import arguments
    from fastmedeval.cli.job import running
    from fastmedeval.io.cells import label

    with running(files.paths, output, sampling, analysis) as job:
        models = arguments.name_models(score, analysis.baseline)
        job.read(
            files, [truth, *filter(None, [known])], list(models.values()), [truth] * bool(known)
        )
        cuts = list(map(options.number_or_rule, split(threshold) or ()))
        keywords: dict[str, Any] = {
            "threshold": cuts if cuts[1:] else next(iter(cuts), None),
            "pos_label": None if pos_label is None else label(pos_label),
            "average": split(average),
            "curves": curves or output.html is not None,
        }
        keywords |= arguments.multilabel(job, truth, models, split(labels), known)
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
    from fastmedeval.cli.job import running
    from fastmedeval.io.cells import Cells

    with running(files.paths, output, sampling, analysis) as job:
        job.read(files, [truth], _with_baseline(score, analysis))
        y_true = job.argument("y_true", job.cells(truth), Cells.numbers)
        job.deliver(fme.evaluate_regression(y_true, job.models("y_pred"), **job.options()))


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
    from fastmedeval.cli.job import running
    from fastmedeval.io.cells import Cells

    with running(files.paths, output, sampling, analysis) as job:
        job.read(files, [relevance, query], _with_baseline(score, analysis))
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
    from fastmedeval.cli.job import running
    from fastmedeval.io.sources import InMemory
    from fastmedeval.io.table import read_source
    from fastmedeval.simulate import screening_cohort

    title = "Simulated screening cohort; no real patients"
    echo(f"{title}.", err=Path("-") in output.paths.values())
    sampling = replace(sampling, cluster=sampling.cluster or "patient")
    with running([], replace(output, title=output.title or title), sampling, analysis) as job:
        given, predicted = job.wanted(["cancer"]), _with_baseline(["new"], analysis)
        job.table = read_source(InMemory(screening_cohort()), given, predicted, Path("demo"))
        job.deliver(_binary(job, "cancer", ["0.02"], None, False))


COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    evaluate,
    multiclass,
    multilabel,
    regression,
    retrieval,
)
