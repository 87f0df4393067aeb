"""Lay a report out as a page."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from fastmedeval.report import methods, text
from fastmedeval.report.layout import Block, Figure, Section, Table, notes_section
from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import (
    MAX_BANDS,
    MAX_DRAWN_LABELS,
    MAX_DRAWN_MODELS,
    Difference,
    Estimate,
    Result,
    Sample,
)
lazy from fastmedeval.report.plots import catalogue

_ACROSS = 4  # columns of estimates that fit a printed page
_FOREST_ROWS, _FORESTS = 120, 3
_CAPTIONS = {
    "roc": "ROC curve; the dotted line is chance.",
    "pr": "Precision against recall; the dotted line is the prevalence.",
    "calibration": "Calibration in tenths of the scores; the dotted line is perfect.",
    "decision": "Net benefit of acting at each risk, against acting on all or on none.",
    "scores": "Scores by outcome, each as shares of its own total.",
    "confusion_matrix": "Confusion matrix, shaded by the share of each true class.",
    "bland_altman": "Bland-Altman plot, with the bias and the limits of agreement.",
    "froc": "FROC curve.",
    "box_pr": "The classes' mean precision against recall, at the lowest IoU threshold.",
    "cases": "The spread over cases: median, quartiles and range.",
}
_OF_EACH_LABEL = ("roc", "pr", "calibration")


def _split[Row: Result](rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return parts


def _pivot(
    estimates: Sequence[Estimate],
    corner: str,
    down: Callable[[Estimate], str],
    across: Callable[[Estimate], str],
    caption: str = "",
) -> Iterator[Table]:
    """As many tables as it takes to keep each one narrow."""
    columns = list(_split(estimates, across).items())
    for start in range(0, len(columns), _ACROSS):
        cells = {
            name: {down(e): text.with_interval(e) for e in column}
            for name, column in columns[start : start + _ACROSS]
        }
        rows = list(dict.fromkeys(row for column in cells.values() for row in column))
        filled = {name: [column.get(row, "") for row in rows] for name, column in cells.items()}
        yield Table({corner + " " * (corner in filled): rows} | filled, "" if start else caption)


class _Page:
    """One report's sections."""

    def __init__(self, report: Results) -> None:
        self.report = report
        self.interval = f"{text.percent(report.study.confidence_level)} interval"
        self.titles = {e.metric: e.title for e in report.estimates}
        averaged = {e.metric for e in report.estimates if e.label is not None}
        self.overall = list(filter(report.is_overall, report.estimates))
        self.averaged = averaged & {e.metric for e in self.overall}

    def name(self, result: Result) -> str:
        """A metric with its threshold."""
        at = "" if result.threshold is None else f" at {result.threshold}"
        return self.titles[result.metric] + at + "*" * result.threshold_chosen

    def full_name(self, result: Result) -> str:
        macro = "macro average" if result.metric in self.averaged else None
        return text.joined(self.name(result), macro if result.label is None else result.label)

    def sizes(self, samples: Sequence[Sample]) -> Table:
        return Table(text.sizes(samples, self.report.study))

    def cohort(self) -> Iterator[Block]:
        yield text.cohort(self.report.study, self.report.samples[0])
        if self.report.samples[1:]:
            yield self.sizes(self.report.samples)

    def headline(self) -> Iterator[Block]:
        estimates = [e for e in self.overall if e.group is None]
        if estimates and self.report.study.ci is not None:
            yield f"Each value is followed by its {self.interval}."
        yield from _pivot(estimates, "Metric", self.full_name, lambda e: e.model or "Value")
        if best := self.report.best:
            yield f"Best of {best.n_models:,}: {text.best(best)}"

    def figures(self, kinds: Iterable[str], label: Any = None) -> Iterator[Figure]:
        for kind, model in catalogue.available(self.report, kinds, label):
            whose = text.joined(label, model)
            draw = partial(catalogue.plot, self.report, kind, model=model, label=label)
            yield Figure(draw, f"{whose}: " * bool(whose) + _CAPTIONS[kind])

    def main_figures(self) -> Iterator[Block]:
        yield from self.figures(_CAPTIONS)
        if self.report.curves and self.report.study.ci is not None:
            crowded = len(self.report.study.models) > MAX_BANDS
            yield f"{'Bars' if crowded else 'Bands and bars'} are pointwise {self.interval}s."

    def forests(self, estimates: Sequence[Estimate], **which: Any) -> Iterator[Figure]:
        """Of the first few metrics that have intervals."""
        if len(self.report.study.models) > MAX_DRAWN_MODELS:
            return
        by_metric = _split(estimates, lambda e: e.metric)
        for metric, of_metric in list(by_metric.items())[:_FORESTS]:
            one_each = len({(e.model, e.group, e.label) for e in of_metric}) == len(of_metric)
            if one_each and 1 < len(of_metric) <= _FOREST_ROWS:
                draw = partial(catalogue.plot, self.report, "forest", metric=metric, **which)
                caption = f"{self.titles[metric]} by {which.get('attribute', 'label')}."
                yield Figure(draw, caption, len(of_metric) + len(self.report.study.models))

    def labels(self) -> Iterator[Block]:
        of_labels = [
            e for e in self.report.estimates if e.group is None and not self.report.is_overall(e)
        ]
        yield from self.forests(of_labels)
        yield from _pivot(of_labels, "Label", lambda e: text.joined(e.label, e.model), self.name)

    def label_figures(self) -> Iterator[Block]:
        drawn = dict.fromkeys(
            line.label for line in self.report.plot_data if line.label is not None
        )
        for label in drawn:
            yield from self.figures(_OF_EACH_LABEL, label)
        if len(drawn) == MAX_DRAWN_LABELS:
            yield f"Only the first {MAX_DRAWN_LABELS} labels are drawn."

    def differences(self, rows: Sequence[Difference], caption: str = "") -> Table:
        adjusted = any(d.adjusted_pvalue > d.pvalue for d in rows)
        several = len({d.model for d in rows}) > 1
        columns = {
            "Metric": [self.full_name(d) for d in rows],
            "Model": [d.model or "" for d in rows] * several,
            "Group": ["" if d.group is None else text.group_value(d.group[1]) for d in rows],
            f"Difference ({self.interval})": [text.with_interval(d) for d in rows],
            "Two-sided p": [text.probability(d.pvalue) for d in rows],
            "Holm p": [text.probability(d.adjusted_pvalue) for d in rows] * adjusted,
        }
        return Table(columns, caption)

    def comparisons(self) -> Iterator[Block]:
        if rows := [d for d in self.report.differences if d.group is None]:
            models = dict.fromkeys(d.model for d in rows)
            subject = next(iter(models)) if len(models) == 1 else "Each model"
            yield self.differences(rows, f"{subject} minus {rows[0].versus}")

    def subgroups(self) -> Iterator[Section]:
        def attribute_of(result: Result) -> str | None:
            return result.group and result.group[0]

        def group_name(estimate: Estimate) -> str:
            assert estimate.group is not None
            return text.joined(text.group_value(estimate.group[1]), estimate.model)

        # A label's figures in every group would swamp the page; the long tables have them.
        shown = self.overall or self.report.estimates
        first = shown[0].metric, shown[0].label
        gaps = _split(
            (d for d in self.report.differences if (d.metric, d.label) == first), attribute_of
        )
        for attribute, in_groups in _split(shown, attribute_of).items():
            if attribute is not None:
                blocks: list[Block] = [*self.forests(in_groups, attribute=attribute)]
                blocks += _pivot(in_groups, attribute, group_name, self.full_name)
                for versus, rows in _split(gaps.get(attribute, ()), lambda d: d.versus).items():
                    blocks.append(self.differences(rows, f"In each group, minus {versus}"))
                yield Section(f"Subgroups by {attribute}", blocks)


def report_sections(report: Results) -> Iterator[Section]:
    """The cohort and its warnings first, and the methods last."""
    page = _Page(report)
    yield Section("Cohort", list(page.cohort()))
    yield notes_section(report.notes)
    figures = list(page.main_figures())
    yield Section("Figures", figures if any(isinstance(f, Figure) for f in figures) else [])
    yield Section("Results", list(page.headline()))
    yield Section("Comparisons", list(page.comparisons()))
    yield Section("DeLong's method", methods.delong(report))
    yield Section("By label", list(page.labels()))
    yield Section("Curves by label", list(page.label_figures()))
    yield from page.subgroups()
    if report.cases is not None:
        yield Section("Worst cases", [report.cases.table(with_names=False)])
    yield from report.supplements
    yield Section("Methods", list(methods.paragraphs(report)))
