"""A few sentences that give a report's main results."""

import math
from collections.abc import Iterator, Sequence

from fastmedeval.report import journal, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import Estimate

_MOST_ATTRIBUTES = 3
# What papers on tasks other than classification state beside the first metric.
_COMPANIONS: tuple[str, ...] = (
    "hd95",
    "lesion_sensitivity",
    "false_marks",
    "map_50",
    "rmse",
    "bias",
)
_COMPANIONS += ("detections_per_1000", "reads_per_exam", "uno_c")
_COMPANIONS += ("lesion_dice", "lesion_hd95", "lesion_average_precision", "case_auroc")


class _Summary:
    """It follows the first metric, and the best model at it other than the baseline."""

    def __init__(self, report: Results, style: Journal) -> None:
        self.report, self.style, self.level = report, style, report.study.confidence_level
        self.overall = [e for e in report.estimates if e.group is None and report.is_overall(e)]
        if report.study.horizons:
            self.overall = [e for e in self.overall if e.label in (self.overall[0].label, None)]
        self.first: dict[str | None, Estimate] = {}
        for estimate in self.overall:
            if estimate.metric == self.overall[0].metric:
                self.first.setdefault(estimate.model, estimate)
        rivals = [e for e in self.first.values() if e.model != report.study.baseline]
        rivals = [e for e in rivals if e.model in report.drawn_models] or rivals
        ranked = self._ranked(rivals) or rivals or list(self.first.values())
        self.lead = ranked[-(ranked[0].better != "lower")] if ranked else None

    @staticmethod
    def _ranked(estimates: Sequence[Estimate]) -> list[Estimate]:
        return sorted((e for e in estimates if not math.isnan(e.value)), key=lambda e: e.value)

    def _cell(self, estimate: Estimate) -> str:
        return self.style.cell(estimate, level=self.level)

    def _range(self, estimates: Sequence[Estimate], names: dict[Estimate, str]) -> str:
        ends = [f"{self.style.parts(e)[0]} for {names[e]}" for e in (estimates[0], estimates[-1])]
        return "ranged from {} to {}".format(*ends)

    def _of_lead(self, lead: Estimate) -> str:
        return f" of {lead.model}" if self.first.keys() - {lead.model} else ""

    def main(self, lead: Estimate) -> Iterator[str]:
        averaged = len({e.label for e in self.report.estimates if e.metric == lead.metric}) - 1
        title = lead.title + ", averaged over the labels," * (
            averaged > 0 and lead.label is None and self.report.averages_labels
        )
        title += f" at {text.threshold_words(lead)}" * (lead.threshold is not None)
        if self.report.study.horizons and lead.label is not None:
            title += f" at {text.label_words(self.report.study, lead.label)}"
        others = [e for e in self.first.values() if e is not lead]
        if len(others) > 1:
            ranked = self._ranked(list(self.first.values())) or others
            names = {e: str(e.model) for e in ranked}
            yield f"Over {len(self.first):,} models, {title} {self._range(ranked, names)}."
            yield f"For {lead.model} it was {self._cell(lead)}."
        elif others:
            sides = (f"{self._cell(e)} for {e.model}" for e in (lead, *others))
            yield f"{title} was {' and '.join(sides)}."
        else:
            yield f"{title} was {self._cell(lead)}."
        if change := self.report.model_differences.get(lead):
            test = journal.p_equals(change.adjusted_pvalue)
            test += " by Holm" * (change.adjusted_pvalue > change.pvalue)
            cell = self.style.cell(change, lead, level=self.level, then=test)
            yield f"The difference, {lead.model} minus {change.versus}, was {cell}."

    def companions(self, lead: Estimate) -> Iterator[str]:
        for estimate in self.overall:
            is_other = estimate.metric != lead.metric and estimate.model == lead.model
            is_whole = estimate.label is None or self.report.study.horizons
            if is_other and is_whole and estimate.metric in _COMPANIONS:
                sentence = f"{estimate.title}{self._of_lead(lead)} was {self._cell(estimate)}"
                if change := self.report.model_differences.get(estimate):
                    sentence += (
                        f", a difference of {self.style.cell(change, estimate, level=self.level)}"
                    )
                yield f"{sentence}."

    def operating_point(self, lead: Estimate) -> Iterator[str]:
        pair = [
            [
                e
                for e in self.overall
                if (e.metric, e.model) == (name, lead.model) and e.threshold is not None
            ]
            for name in ("sensitivity", "specificity")
        ]
        if all(len(found) == 1 for found in pair):
            (sensitivity,), (specificity,) = pair
            where, value = text.threshold_words(sensitivity), sensitivity.threshold_value
            if value is not None:
                where = f"a threshold of {journal.threshold(value)}, chosen for {where}"
            elif sensitivity.threshold_chosen:
                where = f"thresholds chosen for {where}"
            elif not isinstance(sensitivity.threshold, str):
                where = f"a threshold of {where}"
            chosen = " on these data" * sensitivity.threshold_chosen
            yield (
                f"At {where}{chosen}, the sensitivity{self._of_lead(lead)} was "
                f"{self._cell(sensitivity)} and the specificity {self._cell(specificity)}."
            )

    def calibration(self, lead: Estimate) -> Iterator[str]:
        found = {e.metric: e for e in self.overall if e.model == lead.model}
        if (slope := found.get("calibration_slope")) and (ratio := found.get("observed_expected")):
            yield (
                f"The calibration slope{self._of_lead(lead)} was {self._cell(slope)}, "
                f"and the ratio of observed to expected events {self._cell(ratio)}."
            )

    def spread(self, lead: Estimate) -> Iterator[str]:
        alike = [
            e for e in self.report.estimates if (e.metric, e.model) == (lead.metric, lead.model)
        ]
        labels = {
            e: f"label {e.label}" if str(e.label).isdecimal() else str(e.label)
            for e in alike
            if e.group is None and text.is_single_label(e.label)
        }
        if self.report.study.horizons:
            labels = {e: f"{e.label:g}" for e in labels}
        noun = "horizon" if self.report.study.horizons else "label"
        kinds = {noun: labels} if len(set(labels.values())) == len(labels) else {}
        for attribute in self.report.attributes[:_MOST_ATTRIBUTES]:
            kinds[attribute] = {
                e: text.group_value(e.group[1])
                for e in alike
                if e.group
                and (e.group[0], e.label, e.threshold) == (attribute, lead.label, lead.threshold)
            }
        for kind, names in kinds.items():
            if len(ranked := self._ranked(list(names))) > 1:
                yield f"By {kind}, {lead.title}{self._of_lead(lead)} {self._range(ranked, names)}."


def paragraph(report: Results, style: Journal) -> str:
    """Give the cohort, the first metric and its difference, the operating point and the spread."""
    summary, sentences = _Summary(report, style), [text.cohort(report.study, report.samples[0])]
    if lead := summary.lead:
        sentences += [*summary.main(lead), *summary.companions(lead)]
        sentences += [
            *summary.operating_point(lead),
            *summary.calibration(lead),
            *summary.spread(lead),
        ]
    return " ".join(sentences)
