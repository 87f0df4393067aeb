"""The flags that several commands share. A dataclass among a command's parameters is a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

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


def name_paths(texts: Sequence[str]) -> dict[str, Path]:
    """Each model's path, from `[NAME=]PATH`. By default it is named after its file or folder."""
    paths = {}
    for text in texts:
        name, equals, rest = text.partition("=")
        if equals and not Path(text).exists():
            paths[name] = Path(rest)
        else:
            paths[Path(text).resolve().name.partition(".")[0]] = Path(text)
    if len(paths) < len(texts):
        raise ValueError("two models have one name; write them as NAME=PATH")
    return paths


Truth = Annotated[str, column("The true labels.")]
Metrics = Annotated[
    list[str] | None, Option(help="Comma-separated; `fastmedeval metrics` lists them.")
]
Thresholds = Annotated[
    list[str] | None,
    column(
        "Positive from this score up, or a rule such as specificity:0.9. Repeatable.",
        "[MODEL=]VALUE",
    ),
]
PosLabel = Annotated[str | None, Option(help="The positive class, unless 1 or yes.")]
Labels = Annotated[list[str] | None, Option(help="Comma-separated names, in their order.")]
ByPosition = Annotated[
    bool, switch("--by-position", "Pair the columns in the order given, whatever their names.")
]
Averages = Annotated[list[str] | None, Option(help="micro or weighted, besides macro.")]
DateFormat = Annotated[str | None, Option(help="Such as %d/%m/%Y, if ambiguous.")]
Curves = Annotated[
    bool, switch("--curves", "Add curves with bands. Figures of up to 1M rows imply it.")
]
Logits = Annotated[bool, switch("--logits", "The scores are log odds: evaluate their sigmoids.")]
Softmax = Annotated[
    bool | None,
    Option("--logits/--no-logits", help="Take the softmax or not; needed if a score is negative."),
]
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

    file: Annotated[
        Path, Argument(help="CSV, TSV, Parquet or Excel, also zipped; - is standard input.")
    ]
    predictions: Annotated[
        list[str] | None,
        column("Another file, which has the scores. Repeat for models.", "[NAME=]FILE"),
    ] = None
    on: Annotated[str | None, column("The id that joins the files.", "COLUMNS")] = None
    same_order: Annotated[
        bool, switch("--same-order", "Instead of --on: the files list the rows in one order.")
    ] = False
    sheet: Sheet = None
    encoding: Encoding = None
    drop_missing: DropMissing = False

    @property
    def models(self) -> dict[str, Path]:
        """The files of predictions, by name."""
        return name_paths(self.predictions or ())

    @property
    def model_names(self) -> list[str]:
        """What the files call their models. A lone file without a NAME calls them nothing."""
        texts, models = self.predictions or [], self.models
        return [] if len(texts) == 1 and Path(texts[0]) in models.values() else list(models)

    @property
    def paths(self) -> list[Path]:
        """The inputs, which no output may replace."""
        return [self.file, *self.models.values()]


@dataclass(frozen=True)
class Meanings:
    """What other values of a binary truth mean."""

    as_positive: Annotated[
        list[str] | None, column("Count these true values as positive, as in -1.", "VALUES")
    ] = None
    as_negative: Annotated[
        list[str] | None, column("Count these as negative; blank is a missing value.", "VALUES")
    ] = None
    as_unknown: Annotated[
        list[str] | None, column("Leave these out, and count them.", "VALUES")
    ] = None


@dataclass(frozen=True)
class Units:
    """Which rows are combined into one."""

    aggregate: Annotated[
        list[str] | None, column("Combine the rows of each exam, say.", "COLUMNS")
    ] = None
    combine: Annotated[Literal["max", "mean"], Option(help="Of their scores.")] = "max"
    model: Annotated[str | None, column("In a long table: each row's model.")] = None

    @property
    def columns(self) -> list[str]:
        """List the columns that the flags name."""
        return [*(split(self.aggregate) or ()), *filter(None, [self.model])]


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
        """List the columns that the flags name."""
        return list(filter(None, [self.cluster, self.strata, self.sample_weight]))


@dataclass(frozen=True)
class Analysis:
    """What a report holds."""

    metrics: Metrics = None
    baseline: Annotated[str | None, column("The model to compare the others with.", "MODEL")] = None
    margin: Margin = 0.0
    alternative: Alternative = None
    ratio: Annotated[list[str] | None, column("Divide these by the baseline's.", "METRICS")] = None
    mcnemar: Annotated[
        list[str] | None, column("McNemar's test of these against the baseline.", "METRICS")
    ] = None
    arms: Annotated[
        str | None,
        column("Compare a trial's arms with the control, as in arm=usual.", "COLUMN=CONTROL"),
    ] = None
    plan_width: Annotated[
        float | None, Option(help="The sample size for an interval of the first metric this wide.")
    ] = None
    plan_power: Annotated[
        float | None,
        Option(help="The sample size for this power of its test against the baseline."),
    ] = None
    rank: Annotated[
        list[str] | None,
        column("Rank the models by this, or by their mean rank in these.", "METRICS"),
    ] = None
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
        """Give the edges for each column of `--bands`."""
        edges: dict[str, list[float]] = {}
        for text in self.bands or ():
            name, _, numbers = text.rpartition("=")
            try:
                cuts = [float(number) for number in numbers.split(",")]
            except ValueError:
                name = ""
            if not name:
                raise ValueError(f"write --bands as in age=50,70, not {text!r}")
            if edges.setdefault(name, cuts) != cuts:
                raise ValueError(f"--bands is given twice for {name!r}; list all its edges in one")
        return edges

    @property
    def arm_column(self) -> str | None:
        """The column of `--arms`."""
        if self.arms is not None and "=" not in self.arms:
            raise ValueError(
                f"write --arms with the control arm, as in arm=usual, not {self.arms!r}"
            )
        return self.arms and self.arms.partition("=")[0]

    @property
    def attributes(self) -> list[str]:
        """The columns whose groups are evaluated."""
        named = [
            *(self.by or ()),
            *self.edges,
            self.sites,
            self.fairness,
            self.folds,
            self.arm_column,
        ]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def columns(self) -> list[str]:
        """List the columns that the flags name."""
        return [*self.attributes, *(self.crossed or ())]


@dataclass(frozen=True)
class Selection:
    """Which cases of a folder of masks count."""

    subset: Annotated[bool, switch("--subset", "Evaluate only the cases that --cases lists.")] = (
        False
    )
    missing: Annotated[
        str, Option(help="error, or miss to take a prediction that is lacking as empty.")
    ] = "error"


@dataclass(frozen=True)
class Output:
    """Where the result goes. The table goes to standard output, unless one of these is `-`."""

    html: Annotated[Path | None, _file("--html", "Write one offline page with figures.")] = None
    json: Annotated[Path | None, _file("--json", "Write JSON; - prints it instead.")] = None
    csv: Annotated[Path | None, _file("--csv", "Write the estimates as a long table.")] = None
    differences: Annotated[Path | None, _file("--differences", "Write the differences as CSV.")] = (
        None
    )
    markdown: Annotated[Path | None, _file("--markdown", "Write the page's text.")] = None
    docx: Annotated[Path | None, _file("--docx", "Write the page for Word.")] = None
    latex: Annotated[Path | None, _file("--latex", "Write the page's text for LaTeX.")] = None
    figures: Annotated[Path | None, column("Write each figure into this folder.", "FOLDER")] = None
    figure_format: Annotated[Literal["pdf", "svg", "png"], Option(help="Of --figures.")] = "pdf"
    digits: Annotated[
        int | None,
        Option(help="The page's decimals; by default they follow the intervals.", min=0, max=10),
    ] = None
    title: Annotated[str | None, Option(help="The page's heading.")] = None
    full: Annotated[bool, switch("--full", "Print every result, with its method.")] = False

    @property
    def paths(self) -> dict[str, Path]:
        """Give the path of each format that is to be saved."""
        return {name: path for name, path in vars(self).items() if isinstance(path, Path)}

    @property
    def has_figures(self) -> bool:
        """Whether anything is to be drawn."""
        return any(path is not None for path in (self.html, self.docx, self.figures))
