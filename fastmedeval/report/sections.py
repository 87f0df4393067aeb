"""Lay a report out as a page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from fastmedeval.report import checklists, methods, summary, text
from fastmedeval.report.disclosure import saved_notes
from fastmedeval.report.grids import Grids, split
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Block, Figure, Section, Table, notes_section
from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import (
    MAX_DRAWN_LABELS,
    MAX_DRAWN_MODELS,
    Curve,
    Difference,
    Estimate,
    PlotData,
)
lazy from fastmedeval.report.plots import catalogue

_FOREST_ROWS, _FORESTS = 120, 3
_OF_EACH_LABEL = ("roc", "pr", "calibration")
_OF_EACH_HORIZON = ("roc", "calibration", "decision")


def _among(
    found: Mapping[Estimate, Difference], estimates: Iterable[Estimate]
) -> dict[Estimate, Difference]:
    return {estimate: found[estimate] for estimate in estimates if estimate in found}


def _group_name(estimate: Estimate) -> str:
    assert estimate.group is not None
    return text.group_value(estimate.group[1])


class _Page:
    """One report's sections."""

    def __init__(self, report: Results, style: Journal) -> None:
        self.report, self.grids = report, Grids(report, style)
        self.overall = list(filter(report.is_overall, report.estimates))
        self.of_cohort = [estimate for estimate in self.overall if estimate.group is None]

    def _whose(self, model: str | None) -> str:
        return f", {model}" if self.report.study.models[1:] else ""

    def cohort(self) -> Iterator[Block]:
        report = self.report
        yield Table(
            text.sizes(report.samples, report.study),
            "The cohort" + " and its groups" * bool(report.attributes),
        )
        counts = report.label_counts
        is_partly_known = any(count.rows < report.samples[0].rows for count in counts)
        columns = {
            "Label": [str(count.label) for count in counts],
            "Rows where known": [f"{count.rows:,}" for count in counts] * is_partly_known,
            "Positive rows": [f"{c.events:,} ({c.events / max(c.rows, 1):.1%})" for c in counts],
            "Positive clusters": [text.count(count.event_units) for count in counts],
        }
        yield Table(columns, "Events by label")

    def results(self) -> Iterator[Block]:
        report = self.report
        yield from self.grids.main(self.of_cohort)
        if best := report.best:
            yield f"Best of {best.n_models:,}: {text.best(best)}"
        if report.study.models[2:]:
            found, caption = (
                _among(report.model_differences, self.of_cohort),
                f"Each model minus {report.study.baseline}",
            )
            yield from self.grids.differences(found, "Model", lambda e: str(e.model), caption)

    def figures(self, kinds: Iterable[str], label: Any = None) -> Iterator[Figure]:
        for kind, model in catalogue.available(self.report, kinds, label):
            whose = text.joined(text.label_words(self.report.study, label), model)
            draw = partial(catalogue.plot, self.report, kind, model=model, label=label)
            caption = f"{whose}: " * bool(whose) + catalogue.caption(self.report, kind, label)
            yield Figure(draw, text.joined(kind, label, model), caption)

    def forests(
        self, estimates: Sequence[Estimate], attribute: str | None = None
    ) -> Iterator[Figure]:
        """Draw the first few metrics that are no counts or thresholds."""
        study = self.report.study
        rates = (e for e in estimates if not e.is_count and e.metric != "threshold")
        by_metric = split(rates, lambda e: (e.metric, e.label if attribute else None))
        for (metric, label), drawn in list(by_metric.items())[:_FORESTS]:
            one_each = len({(e.model, e.group, e.label) for e in drawn}) == len(drawn)
            if (
                one_each
                and 1 < len(drawn) <= _FOREST_ROWS
                and len(study.models) <= MAX_DRAWN_MODELS
            ):
                draw = partial(
                    catalogue.plot,
                    self.report,
                    "forest",
                    metric=metric,
                    attribute=attribute,
                    label=label,
                )
                by, has_bars = attribute or "label", any(e.low < e.high for e in drawn)
                bars = f", with {text.percent(study.confidence_level)} intervals" * has_bars
                title = text.joined(drawn[0].title, text.label_words(study, label))
                caption = f"{title} by {by}{bars}; the dotted line is the overall value."
                name = f"{text.joined(metric, label)} by {by}"
                yield Figure(draw, name, caption, len(drawn) + len(study.models))

    def labels(self) -> Iterator[Block]:
        report = self.report
        estimates = [e for e in report.estimates if e.group is None and not report.is_overall(e)]
        yield from self.forests(estimates)
        for model, shown in split(estimates, lambda e: e.model).items():
            caption = f"Results by label{self._whose(model)}"
            yield from self.grids.estimates(shown, "Label", lambda e: str(e.label), caption)
            found, caption = (
                _among(report.model_differences, shown),
                f"{model} minus {report.study.baseline}, by label",
            )
            yield from self.grids.differences(found, "Label", lambda e: str(e.label), caption)

    def label_figures(self) -> Iterator[Block]:
        lines: list[PlotData | Curve] = [*self.report.plot_data, *self.report.curves]
        drawn = list(dict.fromkeys(line.label for line in lines if line.label is not None))
        for label in drawn[:MAX_DRAWN_LABELS]:
            yield from self.figures(
                _OF_EACH_HORIZON if self.report.study.horizons else _OF_EACH_LABEL, label
            )
        if len(drawn) >= MAX_DRAWN_LABELS:
            yield f"Only the first {MAX_DRAWN_LABELS} labels are drawn."

    def subgroups(self, attribute: str) -> Iterator[Block]:
        # A label's results in every group would swamp the page; the long tables have them.
        report, grids = self.report, self.grids
        estimates = [
            e
            for e in self.overall or report.estimates
            if e.group and e.group[0] == attribute and e.metric != "threshold"
        ]
        yield from self.forests(estimates, attribute)
        by_model, groups = split(estimates, lambda e: e.model), report.samples_of(attribute)
        for model, shown in by_model.items():
            yield from grids.estimates(
                shown, attribute, _group_name, f"Results by {attribute}{self._whose(model)}"
            )
        for model, shown in by_model.items():
            caption = f"{model} minus {report.study.baseline}, by {attribute}"
            yield from grids.differences(
                _among(report.model_differences, shown), attribute, _group_name, caption
            )
        gaps = _among(report.gaps, estimates)
        if len(groups) == 2 and gaps:  # the second group's gap would repeat the first's
            first = next(iter(gaps))
            gaps = {
                estimate: gap for estimate, gap in gaps.items() if estimate.group == first.group
            }
            caption = f"Gap by {attribute}: {_group_name(first)} minus {report.versus(gaps[first])}"
            yield from grids.differences(gaps, "Model", lambda e: e.model or "Difference", caption)
            return
        for model, shown in split(gaps, lambda e: e.model).items():
            caption = (
                f"Gaps by {attribute}{self._whose(model)}: each group minus {gaps[shown[0]].versus}"
            )
            yield from grids.differences(_among(gaps, shown), attribute, _group_name, caption)


def report_sections(report: Results, digits: int | None) -> Iterator[Section]:
    """Give the answer and its warnings first, and the methods last."""
    style = Journal(digits)
    page = _Page(report, style)
    yield Section("Summary", [summary.paragraph(report, style)])
    yield notes_section(saved_notes(report, [*report.curves, *report.plot_data]))
    yield Section("Cohort", list(page.cohort()))
    yield Section("Results", [*page.results(), *methods.delong(report, style=style)])
    yield from report.supplements
    yield Section("Figures", list(page.figures(catalogue.OF_THE_COHORT)))
    yield Section("By label", list(page.labels()))
    yield Section(
        f"Curves by {'horizon' if report.study.horizons else 'label'}", list(page.label_figures())
    )
    for attribute in report.attributes:
        yield Section(f"Subgroups by {attribute}", list(page.subgroups(attribute)))
    if report.cases is not None:
        yield Section("Worst cases", [report.cases.table(with_names=False)])
    yield Section("Reporting guidelines", checklists.checklist(report))
    yield Section("Methods", list(methods.blocks(report)))
