"""The result of `fastmedeval.evaluate_readers`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastmedeval.report import methods, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Figure, Section, Table, notes_section
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.rows import Sample, Study
lazy from fastmedeval.report.plots.summaries import forest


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


@dataclass(frozen=True, repr=False)
class ReaderStudy(Presentable):
    """The result of `evaluate_readers`."""

    metric: str
    method: str
    confidence_level: float
    readers: dict[str, dict[Any, float]]  # by modality, each reader's value
    modalities: dict[str, ReaderMean]
    baseline: str | None
    difference: ReaderMean | None  # the other modality minus the baseline
    components: dict[str, float]  # error variance and covariances: var, cov1, cov2, cov3
    study: Study
    sample: Sample
    notes: tuple[str, ...] = ()

    title = "Reader study"

    def _means(self) -> dict[str, ReaderMean]:
        gap = {f"difference from {self.baseline}": self.difference} if self.difference else {}
        return self.modalities | gap

    def _tables(self) -> dict[str, tables.Builder]:
        means = self._means()
        columns = {"modality": list(means)} | tables.columns(ReaderMean, list(means.values()))
        return {"means": lambda: columns}

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each modality's mean above its readers, and return the axes."""
        series = {
            name: {"Mean or model": (mean.value, mean.low, mean.high)}
            | {r: (value, math.nan, math.nan) for r, value in self.readers.get(name, {}).items()}
            for name, mean in self.modalities.items()
        }
        return forest(ax, series, self.metric)

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """The means and their difference, then each reader."""
        means, readers = self._means(), next(iter(self.readers.values()))
        size = f"{text.cohort(self.study, self.sample)} There are {len(readers)} readers."
        yield Section("Cohort", [size])
        yield notes_section(self.notes)
        level = text.percent(self.confidence_level)
        results = {
            "Modality": [str(name) for name in means],
            f"{self.metric} ({level} interval)": [Journal(digits).cell(m) for m in means.values()],
            "p": [text.probability(mean.pvalue) for mean in means.values()],
        }
        figure = Figure(
            self.plot, f"{self.metric} by reader", f"{self.metric} by reader.", len(readers) + 3
        )
        test = []
        if (gap := self.difference) and gap.alternative:
            test = [f"p is from a {text.hypothesis(gap.alternative, gap.null_value)}."]
        yield Section("Results", [Table(results), *test, figure])
        columns = {
            str(name): list(map(text.number, by_reader.values()))
            for name, by_reader in self.readers.items()
        }
        yield Section("Readers", [Table({"Reader ": list(map(str, readers))} | columns)])
        yield Section(
            "Methods", [" ".join([f"{self.method}.", *test, *methods.sampling(self.study)])]
        )
