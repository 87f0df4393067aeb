"""The flags that several commands share. A dataclass among a command's parameters is a group."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def column(description: str, metavar: str = "COLUMN") -> Any:
    """A flag that names a column of the file."""
    return Option(help=description, metavar=metavar, show_default=False)


def _file(name: str, description: str) -> Any:
    return Option(name, help=description, metavar="FILE", show_default=False)


def switch(name: str, description: str) -> Any:
    """A flag without a value, and without a --no- form."""
    return Option(name, help=description)


def split(values: list[str] | None) -> list[str] | None:
    """Repeated options and comma-separated lists mean the same."""
    return [word.strip() for value in values for word in value.split(",")] if values else None


def number_or_rule(text: str) -> float | str:
    """A threshold."""
    try:
        return float(text)
    except ValueError:
        return text


Truth = Annotated[str, column("The true labels.")]
Metrics = Annotated[
    list[str] | None, Option(help="Comma-separated; `fastmedeval metrics` lists them.")
]
Thresholds = Annotated[
    list[str] | None,
    Option(help="Positive from this score up, or a rule such as specificity:0.9. Repeatable."),
]
PosLabel = Annotated[str | None, Option(help="The positive class, unless 1 or yes.")]
Labels = Annotated[list[str] | None, Option(help="Comma-separated names, in the columns' order.")]
Averages = Annotated[list[str] | None, Option(help="micro or weighted, besides macro.")]
Curves = Annotated[bool, switch("--curves", "Add curves with bands; --html implies it.")]
Margin = Annotated[float, Option(help="Test that the first metric is worse by less than this.")]
Alternative = Annotated[str | None, Option(help="greater or less, for a one-sided test.")]
Sheet = Annotated[str | None, Option(help="Of a workbook, if several have the columns.")]
Encoding = Annotated[
    str | None, Option(help="Of text that is not UTF-8, such as windows-1251.", metavar="NAME")
]
DropMissing = Annotated[
    bool, switch("--drop-missing", "Leave out rows with a missing value, and count them.")
]


@dataclass(frozen=True)
class Files:
    """Where the rows come from."""

    file: Annotated[Path, Argument(help="CSV, TSV, gzip, Parquet or Excel; - is standard input.")]
    predictions: Annotated[
        Path | None, _file("--predictions", "A second file, which has the scores.")
    ] = None
    on: Annotated[str | None, column("The id that joins the two files.", "COLUMNS")] = None
    sheet: Sheet = None
    encoding: Encoding = None
    drop_missing: DropMissing = False

    @property
    def paths(self) -> list[Path]:
        """The inputs, which no output may replace."""
        return list(filter(None, [self.file, self.predictions]))


@dataclass(frozen=True)
class Sampling:
    """How the rows were sampled, and are resampled."""

    cluster: Annotated[str | None, column("The independent unit, usually the patient.")] = None
    strata: Annotated[str | None, column("Resample within these.")] = None
    sample_weight: Annotated[str | None, column("Sampling weights.")] = None
    n_resamples: Annotated[int, Option(help="Bootstrap replicates.")] = 2000
    confidence_level: Annotated[float, Option(help="Of the two-sided intervals.")] = 0.95
    seed: Annotated[int, Option(help="The same seed gives the same result.")] = 0
    n_jobs: Annotated[int | None, Option(help="Threads; all available by default.")] = None

    @property
    def columns(self) -> list[str]:
        """Those that the flags name."""
        return list(filter(None, [self.cluster, self.strata, self.sample_weight]))


@dataclass(frozen=True)
class Analysis:
    """What a report holds."""

    metrics: Metrics = None
    baseline: Annotated[str | None, column("The model to compare the others with.", "MODEL")] = None
    margin: Margin = 0.0
    alternative: Alternative = None
    best_by: Annotated[
        str | None, column("Pick the best model, and correct for the picking.", "METRIC")
    ] = None
    by: Annotated[list[str] | None, column("Evaluate each group too. Repeatable.")] = None
    bands: Annotated[
        list[str] | None, column("Group a number, as in age=50,70.", "COLUMN=EDGES")
    ] = None
    crossed: Annotated[
        list[str] | None, column("Group by intersections, as in sex,site.", "COLUMNS")
    ] = None
    reference: Annotated[
        list[str] | None, column("Compare with this group, as in sex=M.", "COLUMN=GROUP")
    ] = None
    sites: Annotated[str | None, column("Pool the first metric over these sites.")] = None
    fairness: Annotated[str | None, column("The largest gaps between these groups.")] = None
    folds: Annotated[str | None, column("Average the first metric over these folds.")] = None
    ci: Annotated[
        str, Option(help="auto, percentile, bca, delong, wilson, exact, wald or none.")
    ] = "auto"
    require: Annotated[
        list[str] | None,
        column("End with status 3 unless it holds, as in 'auroc.low>=0.85'. Repeatable.", "BOUND"),
    ] = None

    @property
    def edges(self) -> dict[str, list[float]]:
        """Of each column of `--bands`."""
        edges = {}
        for text in self.bands or ():
            name, _, numbers = text.rpartition("=")
            try:
                edges[name] = [float(number) for number in numbers.split(",")]
            except ValueError:
                name = ""
            if not name:
                raise ValueError(f"write --bands as in age=50,70, not {text!r}")
        return edges

    @property
    def attributes(self) -> list[str]:
        """The columns whose groups are evaluated."""
        named = [*(self.by or ()), *self.edges, self.sites, self.fairness, self.folds]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def columns(self) -> list[str]:
        """Those that the flags name."""
        return [*self.attributes, *(self.crossed or ())]


@dataclass(frozen=True)
class Output:
    """Where the result goes. The table goes to standard output, unless one of these is `-`."""

    html: Annotated[Path | None, _file("--html", "Write one offline page with figures.")] = None
    json: Annotated[Path | None, _file("--json", "Write JSON; - prints it instead.")] = None
    csv: Annotated[Path | None, _file("--csv", "Write the long table.")] = None
    markdown: Annotated[Path | None, _file("--markdown", "Write the page's text.")] = None
    title: Annotated[str | None, Option(help="The page's heading.")] = None

    @property
    def paths(self) -> dict[str, Path]:
        """By format."""
        return {name: path for name, path in vars(self).items() if isinstance(path, Path)}
