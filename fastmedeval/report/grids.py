"""A page's tables of results: metrics against models, labels or groups."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from fastmedeval.report import journal, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Table
from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import Difference, Estimate

_ACROSS = 4  # columns of estimates that fit a printed page
_WIDEST_CELL = 22  # characters; a longer one wraps
_PAGE_WIDTH = _ACROSS * (_WIDEST_CELL + 3)
_CHOSEN = "* At a threshold that was chosen on these data."

Cells = Sequence[tuple[str, str, str]]  # a row's name, a column's name, and the content


def split[Key, Item](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group some items, in their order."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return parts


def _pivot(cells: Cells, corner: str, caption: str, footnote: str) -> Iterator[Table]:
    """Make as many tables as it takes to keep each one narrow."""
    parts: list[dict[str, dict[str, str]]] = []
    width = math.inf
    for name, column in split(cells, lambda cell: cell[1]).items():
        longest = max(*map(len, [*name.split(), ""]), *(len(content) for *_, content in column))
        if (width := width + (needed := min(longest, _WIDEST_CELL) + 3)) > _PAGE_WIDTH:
            parts.append({})
            width = needed
        parts[-1][name] = {row: content for row, _, content in column}
    for part in parts:
        rows = list(dict.fromkeys(row for column in part.values() for row in column))
        filled = {name: [column.get(row, "") for row in rows] for name, column in part.items()}
        leading = {corner + " " * (corner in filled): rows}
        yield Table(leading | filled, caption * (part is parts[0]), footnote * (part is parts[-1]))


def _either_way(cells: Cells, noun: str, caption: str, footnote: str) -> Iterator[Table]:
    """The metrics go down, unless the columns would then be too many for a page's width."""
    if len({column for _, column, _ in cells}) <= _ACROSS:
        return _pivot(cells, "Metric", caption, footnote)
    return _pivot(
        [(column, row, content) for row, column, content in cells], noun, caption, footnote
    )


class Grids:
    """Names each metric once, and writes the tables of one report."""

    def __init__(self, report: Results, style: Journal) -> None:
        self._report, self._style = report, style
        # Models and labels may have thresholds of their own, which are paired in their order.
        met: Counter[object] = Counter()
        self._rows: dict[Estimate, tuple[str, int]] = {}
        for e in report.estimates:
            met[subject := (e.metric, e.model, e.group, e.label)] += 1
            self._rows[e] = e.metric, met[subject]
        self._labelled = report.averaged_metrics
        self._all_labelled = self._labelled == set(report.metrics)
        self._has_several = any(n > 1 for n in met.values())
        self._cuts = {
            row: dict.fromkeys(map(self._cut, alike))
            for row, alike in split(report.estimates, self._rows.__getitem__).items()
        }

    @staticmethod
    def _cut(estimate: Estimate) -> str:
        if estimate.threshold is None:
            return ""
        return text.threshold_words(estimate)

    def name(self, estimate: Estimate, label: object = None) -> str:
        """Name a metric, and its threshold if there are several to tell apart."""
        name, row = estimate.title, self._rows[estimate]
        if self._has_several and (cuts := list(filter(None, self._cuts[row]))):
            name += f" at {' / '.join(cuts)}" if len(cuts) <= 3 else f" at threshold no. {row[1]}"
        is_chosen = estimate.threshold_chosen and estimate.metric != "threshold"
        return text.joined(name, label) + "*" * is_chosen

    def full_name(self, estimate: Estimate) -> str:
        """Add the label, or say that it is an average over labels unless every metric is."""
        is_macro = estimate.metric in self._labelled and not self._all_labelled
        if len(self._report.study.horizons or ()) == 1:
            return self.name(estimate)  # the footnote has it
        label = text.label_words(self._report.study, estimate.label)
        return self.name(estimate, "macro average" if label is None and is_macro else label)

    def _thresholds(self, estimates: Sequence[Estimate]) -> Iterator[tuple[Estimate, str, str]]:
        """State each threshold's value, unless a metric does."""
        stated = {(e.model, e.label, e.threshold) for e in estimates if e.metric == "threshold"}
        for e in estimates:
            if (
                (e.model, e.label, e.threshold) in stated
                or e.threshold is None
                or e.model in (self._report.study.readers or ())
            ):
                continue
            if (value := e.threshold_value) is not None:
                yield e, f"Threshold for {self._cut(e)}", journal.threshold(value)
            elif not (self._has_several or isinstance(e.threshold, str)):
                yield e, "Threshold", self._cut(e)
            stated.add((e.model, e.label, e.threshold))

    def _footnote(self, estimates: Sequence[Estimate], of_differences: bool = False) -> str:
        level = f"the {text.percent(self._report.study.confidence_level)} confidence interval"
        counts = not of_differences and any(e.fraction for e in estimates)
        inside = ["the counts"] * counts + [level] * any(e.low < e.high for e in estimates)
        sentences = [f"In brackets: {' and '.join(inside)}."] * bool(inside)
        if self._all_labelled and any(e.label is None for e in estimates):
            sentences.insert(0, "Each value is the macro average over the labels.")
        if len(horizons := self._report.study.horizons or ()) == 1:
            sentences.insert(0, f"The horizon is {horizons[0]:g}.")
        if self._report.study.task in ("segmentation", "instances"):
            sentences.append("Distances and volumes are in the units of the voxel spacing.")
        aims = [self._cut(e) for e in estimates if e.threshold_chosen and e.threshold is not None]
        if aims:
            sentences.append(f"{_CHOSEN.removesuffix('.')}, for {text.listed(aims)}.")
        elif any(e.threshold_chosen for e in estimates):
            sentences.append(_CHOSEN)
        return " ".join(sentences)

    def _test_footnote(self, found: Mapping[Estimate, Difference]) -> str:
        points = ["Points are percentage points."] * any(e.is_share for e in found)
        tested = [d for d in found.values() if d.pvalue == d.pvalue]
        adjusted = ", and adjusted by Holm" * any(d.adjusted_pvalue > d.pvalue for d in tested)
        return " ".join([*points, *[f"In this table, p is two-sided{adjusted}."] * bool(tested)])

    def main(self, estimates: Sequence[Estimate]) -> Iterator[Table]:
        """Set the models side by side, and for two their difference."""
        report, cell = self._report, self._style.cell
        cells = [
            (name, e.model or "Value", value) for e, name, value in self._thresholds(estimates)
        ]
        at = next((i for i, e in enumerate(estimates) if e.threshold is not None), 0)
        results = [(self.full_name(e), e.model or "Value", cell(e)) for e in estimates]
        cells, footnote = results[:at] + cells + results[at:], self._footnote(estimates)
        if len(report.study.models) == 2:
            found = {
                e: report.model_differences[e] for e in estimates if e in report.model_differences
            }
            cells += [(self.full_name(e), "Difference ", cell(d, e)) for e, d in found.items()]
            cells += [(self.full_name(e), "p ", journal.pvalue(d.pvalue)) for e, d in found.items()]
            for estimate, difference in list(found.items())[:1]:
                footnote += f" Differences are {estimate.model} minus {difference.versus}."
                footnote += f" {self._test_footnote(found)}"
        yield from _either_way(cells, "Model", "Results in the whole cohort", footnote.strip())

    def estimates(
        self,
        estimates: Sequence[Estimate],
        noun: str,
        across: Callable[[Estimate], str],
        caption: str,
    ) -> Iterator[Table]:
        """Tabulate the metrics by label or by group."""
        name = self.full_name if any(e.group for e in estimates) else self.name
        cuts = () if any(e.group for e in estimates) else self._thresholds(estimates)
        cells = [(name(e), across(e), self._style.cell(e)) for e in estimates]
        cells += [(row, across(e), value) for e, row, value in cuts]
        return _either_way(cells, noun, caption, self._footnote(estimates))

    def differences(
        self,
        found: Mapping[Estimate, Difference],
        noun: str,
        across: Callable[[Estimate], str],
        caption: str,
    ) -> Iterator[Table]:
        """Tabulate differences in the same way, each with its p-value."""
        name = self.name if noun == "Label" else self.full_name
        cells = [
            (name(e), across(e), self._style.cell(d, e, then=journal.p_equals(d.adjusted_pvalue)))
            for e, d in found.items()
        ]
        footnote = (
            f"{self._footnote(list(found), of_differences=True)} {self._test_footnote(found)}"
        )
        return _either_way(cells, noun, caption, footnote.strip())
