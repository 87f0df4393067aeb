"""The result of `fastmedeval.evaluate_readers`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmedeval.report import journal, methods, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Block, Figure, Section, Table, notes_section
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.rows import Group, Sample, Study
lazy from fastmedeval.report.plots.curves import mean_curves
lazy from fastmedeval.report.plots.summaries import forest

FALSE_POSITIVE_RATES = np.arange(201) / 200


class _Interval(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ReaderMean:
    """A mean over the readers, or the difference of two. Only a difference has a p-value."""

    value: float
    low: float
    high: float
    standard_error: float
    degrees_of_freedom: float
    pvalue: float
    method: str
    alternative: str | None = None
    null_value: float = math.nan
    adjusted_pvalue: float = math.nan  # by Holm, over the modalities


@dataclass(frozen=True)
class FTest:
    """The test that all modalities are alike. With fixed readers it is a chi-squared test."""

    statistic: float
    numerator_degrees: float
    denominator_degrees: float
    pvalue: float

    def __str__(self) -> str:
        degrees = f"{self.numerator_degrees:g}, {self.denominator_degrees:.4g}"
        return f"F({degrees}) = {self.statistic:.2f}, {journal.p_equals(self.pvalue)}"


@dataclass(frozen=True)
class ReaderPart:
    """The analysis of one group, of one finding, or of one finding in one group."""

    group: Group | None
    label: Any
    rows: int
    modalities: dict[str, ReaderMean]
    differences: dict[str, ReaderMean]
    f_test: FTest | None


@dataclass(frozen=True, repr=False)
class ReaderStudy(Presentable):
    """The result of `evaluate_readers`."""

    metric: str
    method: str
    confidence_level: float
    readers: dict[str, dict[Any, float]]  # by modality, each reader's value
    modalities: dict[str, ReaderMean]
    baseline: str | None
    difference: ReaderMean | None  # of two modalities, the other minus the baseline
    components: dict[str, float]  # error variance and covariances: var, cov1, cov2, cov3
    study: Study
    sample: Sample
    notes: tuple[str, ...] = ()
    differences: dict[str, ReaderMean] = field(default_factory=dict)  # of each from the baseline
    f_test: FTest | None = None
    reader_intervals: dict[str, dict[Any, tuple[float, float]]] = field(default_factory=dict)
    mean_curves: dict[str, tuple[float, ...]] = field(default_factory=dict)  # see `plot`
    parts: tuple[ReaderPart, ...] = ()

    title = "Reader study"

    def _gaps(self, differences: dict[str, ReaderMean]) -> dict[str, ReaderMean]:
        if len(self.modalities) > 2:
            return {f"{name} minus {self.baseline}": gap for name, gap in differences.items()}
        return {f"difference from {self.baseline}": gap for gap in differences.values()}

    def _means(self) -> dict[str, ReaderMean]:
        # A file from before there could be several has only `difference`.
        return self.modalities | self._gaps(
            {"": self.difference} if self.difference else self.differences
        )

    def _of_reader(self, modality: str, reader: Any) -> _Interval:
        ends = self.reader_intervals.get(modality, {}).get(reader, (math.nan, math.nan))
        return _Interval(self.readers[modality][reader], *ends)

    def _tables(self) -> dict[str, tables.Builder]:
        means = self._means()
        of_means = {"modality": list(means)} | tables.columns(ReaderMean, list(means.values()))
        readers = [
            (m, str(r), *self._of_reader(m, r)) for m, panel in self.readers.items() for r in panel
        ]
        names = "modality", "reader", *_Interval._fields
        rows = [
            (part, *item)
            for part in self.parts
            for item in (part.modalities | self._gaps(part.differences)).items()
        ]
        of_parts = tables.columns(ReaderPart, [part for part, _, _ in rows])
        of_parts = {name: of_parts[name] for name in ("attribute", "group", "label", "rows")}
        of_parts |= {"modality": [name for _, name, _ in rows]} | tables.columns(
            ReaderMean, [mean for *_, mean in rows]
        )
        return {
            "means": of_means.copy,
            "readers": dict(zip(names, map(list, zip(*readers, strict=True)), strict=True)).copy,
            "parts": of_parts.copy,
        }

    def plot(self, kind: Literal["forest", "roc"] = "forest", *, ax: Any = None) -> Any:
        """Draw each modality's mean above its readers, or the readers' mean ROC curves.

        Those average the readers' sensitivities at each false positive rate.
        """
        if kind == "roc" and self.mean_curves:
            return mean_curves(
                ax,
                FALSE_POSITIVE_RATES,
                self.mean_curves,
                {
                    name: Journal().cell(mean)
                    for name, mean in self.modalities.items()
                    if self.metric == "auroc"
                },
            )
        if kind != "forest":
            raise KeyError('kind is "forest" or, for one finding in 50 cases or more, "roc"')
        series = {
            name: {"Mean or model": (mean.value, mean.low, mean.high)}
            | {reader: self._of_reader(name, reader) for reader in self.readers.get(name, {})}
            for name, mean in self.modalities.items()
        }
        return forest(ax, series, self.metric)

    def _parts(self, style: Journal) -> Table:
        columns = {
            "Group": [text.group_name(part.group) for part in self.parts],
            "Finding": [text.joined(part.label) for part in self.parts],
            "Cases": [f"{part.rows:,}" for part in self.parts],
        }
        for part in self.parts:
            for name, mean in (part.modalities | self._gaps(part.differences)).items():
                cell = style.cell(mean, then=journal.p_equals(mean.adjusted_pvalue))
                columns.setdefault(f"{name} ", []).append(cell)
        return Table(columns, f"{self.metric} by group and finding")

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """Give the means and their differences, then the groups and findings, and each reader."""
        means, readers, style = self._means(), next(iter(self.readers.values())), Journal(digits)
        size = f"{text.cohort(self.study, self.sample)} There are {len(readers)} readers."
        averaged = " The values are macro averages over the findings." * (
            self.study.task == "multilabel"
        )
        yield Section("Cohort", [size + averaged])
        yield notes_section(self.notes)
        level, has_several = text.percent(self.confidence_level), len(self.modalities) > 2
        results = {
            "Modality": [str(name) for name in means],
            f"{self.metric} ({level} interval)": list(map(style.cell, means.values())),
            "p": [journal.pvalue(mean.pvalue) for mean in means.values()],
            "Holm p": [journal.pvalue(mean.adjusted_pvalue) for mean in means.values()]
            * has_several,
        }
        test = [
            f"p is from a {text.hypothesis(m.alternative, m.null_value)}."
            for m in means.values()
            if m.alternative
        ][:1]
        blocks: list[Block] = [Table(results, "The readers' mean in each modality"), *test]
        if self.f_test and not math.isnan(self.f_test.statistic):
            blocks.append(f"Test that the modalities are alike: {self.f_test}.")
        caption = f"{self.metric} by reader, with {level} intervals."
        blocks.append(
            Figure(
                self.plot, f"{self.metric} by reader", caption, len(readers) * len(self.readers) + 3
            )
        )
        if self.mean_curves:
            caption = "The readers' mean sensitivity at each false positive rate."
            blocks.append(Figure(partial(self.plot, "roc"), "mean roc", caption))
        yield Section("Results", blocks)
        yield Section("Groups and findings", [self._parts(style)] if self.parts else [])
        columns = {
            str(name): [style.cell(self._of_reader(name, r)) for r in readers]
            for name in self.readers
        }
        footnote = "A reader's interval is over cases, by the metric's automatic method."
        table = Table(
            {"Reader ": list(map(str, readers))} | columns,
            "Each reader",
            footnote * bool(self.reader_intervals),
        )
        yield Section("Readers", [table])
        yield Section(
            "Methods", [" ".join([f"{self.method}.", *test, *methods.sampling(self.study)])]
        )
