"""The commands. They import the statistics only when they run, which keeps `--help` quick."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fastmedeval as fme
from fastmedeval.cli import console
from fastmedeval.io.output import check_destination

app = typer.Typer(
    help="Evaluate medical AI, with intervals that respect patients.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # a rich traceback can print patient data
    rich_markup_mode=None,
)


def _column(description: str, *names: str) -> Any:
    return Option(*names, help=description, metavar="COLUMN", show_default=False)


Json = Annotated[
    Path | None,
    Option("--json", metavar="FILE", help="Also write JSON; - prints it instead of the table."),
]
Resamples = Annotated[int, Option(help="Bootstrap replicates.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(help="Threads; all available by default.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fastmedeval {fme.__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _split(values: list[str] | None) -> list[str] | None:
    """Repeated options and comma-separated lists mean the same."""
    return [word.strip() for value in values for word in value.split(",")] if values else None


def _number_or_rule(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@app.command(
    epilog="Example: fastmedeval evaluate scores.csv --truth cancer --score model --cluster patient"
)
def evaluate(
    file: Annotated[Path, Argument(help="CSV, TSV or Parquet; - reads standard input.")],
    truth: Annotated[str, _column("The true labels.")],
    score: Annotated[list[str], _column("Higher means more likely positive. Repeat for models.")],
    baseline: Annotated[str | None, _column("The score to compare the others with.")] = None,
    cluster: Annotated[str | None, _column("The independent unit, usually the patient.")] = None,
    by: Annotated[list[str] | None, _column("Evaluate each group too. Repeatable.")] = None,
    strata: Annotated[str | None, _column("Resample within these.")] = None,
    sample_weight: Annotated[str | None, _column("Sampling weights.")] = None,
    pos_label: Annotated[str | None, Option(help="The positive class, unless 1 or yes.")] = None,
    metrics: Annotated[
        list[str] | None, Option(help="Comma-separated; `fastmedeval metrics` lists them.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(help="Positive from this score up, or a rule such as specificity:0.9. Repeatable."),
    ] = None,
    curves: Annotated[bool, Option("--curves", help="Add curves with bands to the JSON.")] = False,
    ci: Annotated[
        str, Option(help="auto, percentile, bca, delong, wilson, exact, wald or none.")
    ] = "auto",
    n_resamples: Resamples = 2000,
    confidence_level: Annotated[float, Option(help="Of the two-sided intervals.")] = 0.95,
    seed: Seed = 0,
    n_jobs: Jobs = None,
    json: Json = None,
) -> None:
    """Evaluate binary predictions in a file."""
    from fastmedeval.io.table import read_table

    with console.one_line_errors():
        if json is not None:
            check_destination(json, [file])
    design = {"cluster": cluster, "strata": strata, "sample_weight": sample_weight}
    with console.one_line_errors(f"{file}: "), console.progress_bar() as progress:
        table = read_table(
            file, [truth, *score, *(by or ()), *filter(None, [baseline, *design.values()])]
        )
        models = list(dict.fromkeys([*filter(None, [baseline]), *score]))
        arguments = {"y_true": truth, "y_score": score[0], **design}
        with console.in_terms_of(
            table.place_of, arguments | {f"y_score[{m!r}]": m for m in models}
        ):
            labels = table.labels(truth)
            scores = {model: table.numbers(model) for model in models}
            method: Any = None if ci.lower() == "none" else ci.lower()
            report = fme.evaluate(
                labels,
                scores if baseline or len(models) > 1 else scores[models[0]],
                metrics=_split(metrics),
                threshold=[_number_or_rule(text) for text in threshold] if threshold else None,
                curves=curves,
                pos_label=table.label(pos_label),
                baseline=baseline,
                cluster=cluster and table.ids(cluster),
                by={name: table.groups(name) for name in by or ()},
                strata=strata and table.ids(strata),
                sample_weight=sample_weight and table.numbers(sample_weight),
                ci=method,
                n_resamples=n_resamples,
                confidence_level=confidence_level,
                seed=seed,
                n_jobs=n_jobs,
                progress=progress,
            )
            document = report.to_dict()
    with console.one_line_errors():
        console.show(document, json)


@app.command()
def demo(
    n_resamples: Resamples = 2000, seed: Seed = 0, n_jobs: Jobs = None, json: Json = None
) -> None:
    """Evaluate a simulated cohort of a million images with repeat patients."""
    from fastmedeval.simulate import screening_cohort

    with console.one_line_errors():
        if json is not None:
            check_destination(json)
        typer.echo("Simulated screening cohort; no real patients.", err=str(json) == "-")
        with console.progress_bar() as progress:
            cohort = screening_cohort()
            report = fme.evaluate(
                cohort["cancer"],
                cohort["new"],
                threshold=0.02,
                cluster=cohort["patient"],
                n_resamples=n_resamples,
                seed=seed,
                n_jobs=n_jobs,
                progress=progress,
            )
        console.show(report.to_dict(), json)


@app.command()
def metrics(
    markdown: Annotated[
        bool, Option("--markdown", help="With definitions, as in the docs.")
    ] = False,
) -> None:
    """List the metrics of every task."""
    from fastmedeval.report.text import grid
    from fastmedeval.tasks import agreement, multiclass, regression, retrieval
    from fastmedeval.tasks.binary import selection

    registries = {
        "Binary and multilabel": selection.REGISTRY,
        "Multiclass": multiclass.OWN_METRICS,
        "Regression": regression.REGISTRY,
        "Retrieval": retrieval.REGISTRY,
        "Agreement": agreement.REGISTRY,
    }
    for title, registry in registries.items():
        entries = registry.metrics.values()
        names = grid({"Name": [m.usage for m in entries], title: [m.title for m in entries]})
        print(f"## {title}\n\n{registry.catalogue()}" if markdown else "\n".join(names), end="\n\n")
