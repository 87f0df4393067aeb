"""The short form of a report, for a terminal or a notebook: the answer first, on one screen."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress, repeat

from fastmedeval.report import journal, methods, text
from fastmedeval.report.layout import Block, Section, Table, notes_section
from fastmedeval.report.lookup import Results
from fastmedeval.report.plain import WIDTH
from fastmedeval.results.rows import Difference, Estimate, Result

# What is shown of a report with many metrics, if it has several of these.
_MAIN = {
    *("auroc", "average_precision", "threshold", "sensitivity", "specificity", "ppv", "npv"),
    *("scaled_brier", "observed_expected", "calibration_slope", "harrell_c", "uno_c"),
}
_MOST_METRICS, _MOST_ROWS, _MOST_LABELS, _WORST_CASES = 16, 20, 50, 5

Column = Sequence[Result | None] | list[str]


def _cell(result: Result | None, decimals: int) -> str:
    """Write a value and its interval, with more decimals where fewer would hide the width."""
    if result is None or not math.isfinite(result.high - result.low):
        return text.with_interval(result)
    margin = (result.high - result.low) / 2
    decimals = max(decimals, -math.floor(math.log10(margin))) if margin else decimals
    numbers = result.value, result.low, result.high
    write = text.number if margin > 1 or decimals > 8 else f"{{:z.{decimals}f}}".format
    return "{} ({}, {})".format(*map(write, numbers))


def _cells(column: Column, decimals: int) -> list[str]:
    return [item if isinstance(item, str) else _cell(item, decimals) for item in column]


def _fits(columns: Mapping[str, list[str]]) -> bool:
    widths = [max(map(len, [name, *cells])) for name, cells in columns.items() if any(cells)]
    return sum(widths) + 2 * (len(widths) - 1) <= WIDTH


def _without_empty_rows(
    columns: Mapping[str, list[str]], names: Collection[str], caption: str
) -> Table:
    results = (cells for name, cells in columns.items() if name not in names)
    is_filled = list(map(any, zip(*results, strict=True)))
    kept = is_filled if any(is_filled) else repeat(True)
    return Table({name: list(compress(cells, kept)) for name, cells in columns.items()}, caption)


def _tables(
    names: Mapping[str, list[str]], groups: Sequence[Mapping[str, Column]], caption: str
) -> Iterator[Table]:
    """Set groups of columns beside the rows' names, in as few tables as fit the width."""
    for decimals in (4, 3):
        written = [
            {name: _cells(column, decimals) for name, column in group.items()} for group in groups
        ]
        if _fits(whole := dict(names) | {k: v for group in written for k, v in group.items()}):
            yield Table(whole, caption)
            return
    table = dict(names)
    for group in written:
        if len(table) > len(names) and not _fits(table | group):
            yield _without_empty_rows(table, names, caption)
            table, caption = dict(names), ""
        table |= group
    yield _without_empty_rows(table, names, caption)


def _tested(name: str, rows: Sequence[Difference | None]) -> dict[str, Column]:
    adjusted = any(row.adjusted_pvalue > row.pvalue for row in rows if row)
    pvalues = ["" if row is None else text.probability(row.adjusted_pvalue) for row in rows]
    return {name: rows, "Holm p" if adjusted else "p": pvalues}


def _more(shown: int, total: int, noun: str) -> list[Block]:
    return [f"And {total - shown:,} more {noun}."] * (total > shown)


class _Brief:
    """A row of the main table is a metric and its place among that metric's thresholds."""

    def __init__(self, report: Results) -> None:
        self.report, self.models = report, report.study.models
        self.found: dict[tuple[object, ...], Estimate] = {}
        met: Counter[object] = Counter()
        for e in report.estimates:
            met[place := (e.metric, e.model, e.group, e.label)] += 1
            self.found[*place, met[place]] = e
        overall = (key for key, e in self.found.items() if not e.group and report.is_overall(e))
        self.rows = list(dict.fromkeys((key[0], key[3], key[4]) for key in overall))
        if len(self.rows) > _MOST_METRICS and len(_MAIN.intersection(report.metrics)) > 3:
            self.rows = [row for row in self.rows if row[0] in _MAIN]
        self.n_rows = len(self.rows)
        self.rows = self.rows[: _MOST_ROWS * (2 if report.study.horizons else 1)]

    def get(self, row: tuple[object, ...], model: object, group: object = None) -> Estimate | None:
        return self.found.get((row[0], model, group, *row[1:]))

    def name(self, row: tuple[object, ...]) -> str:
        study = self.report.study
        has_several = len(study.horizons or ()) > 1
        return text.joined(row[0], text.label_words(study, row[1]) if has_several else None)

    def differences(self, estimates: Sequence[Estimate | None]) -> list[Difference | None]:
        """Find the models' differences in the cohort, or else the groups' gaps."""
        report = self.report
        return [
            None if e is None else (report.gaps if e.group else report.model_differences).get(e)
            for e in estimates
        ]

    def cohort(self) -> str:
        study = self.report.study
        level = f"Intervals are {text.percent(study.confidence_level)}." * (study.ci is not None)
        unit = next(methods.sampling(study))
        return " ".join(filter(None, [text.cohort(study, self.report.samples[0]), unit, level]))

    def _thresholds(self, row: tuple[object, ...]) -> str:
        found = filter(None, (self.get(row, model) for model in self.models[:_MOST_ROWS]))
        cuts = (
            f"{e.threshold if e.threshold_value is None else journal.threshold(e.threshold_value)}"
            + "*" * e.threshold_chosen
            for e in found
            if e.threshold is not None and e.model not in (self.report.study.readers or ())
        )
        return " / ".join(dict.fromkeys(cuts))

    def main(self) -> Iterator[Block]:
        if not self.rows:
            return
        cuts, baseline = list(map(self._thresholds, self.rows)), self.report.study.baseline
        distinct = set(filter(None, cuts))
        averaged = self.report.averaged_metrics
        is_macro = any(metric in averaged and label is None for metric, label, _ in self.rows)
        captions = [f"Threshold: {cut}." for cut in distinct if len(distinct) == 1]
        rules = (
            text.threshold_words(e) for e in self.found.values() if e.threshold_value is not None
        )
        captions += [f"Chosen for {text.listed(aims)}." for aims in [list(rules)] if aims]
        horizons = self.report.study.horizons or ()
        captions += [f"Horizon: {time:g}." for time in horizons if len(horizons) == 1]
        caption = " ".join(captions + ["Metrics with labels are macro averages."] * is_macro)
        names = list(map(self.name, self.rows))
        if self.models[2:]:
            yield from self._by_model(names, cuts, caption)
            return
        columns = {m: [self.get(row, m) for row in self.rows] for m in self.models}
        groups: list[Mapping[str, Column]] = [
            {f"{m or 'Value'} ": column} for m, column in columns.items()
        ]
        for model in (model for model in self.models if baseline not in (None, model)):
            groups.append(_tested(f"Minus {baseline}", self.differences(columns[model])))
        leading = {"Metric": names, "Threshold": cuts * (len(distinct) > 1)}
        yield from _tables(leading, groups, caption)
        yield from _more(len(self.rows), self.n_rows, "results")

    def _by_model(self, names: list[str], cuts: list[str], caption: str) -> Iterator[Block]:
        models, baseline = self.models[:_MOST_ROWS], self.report.study.baseline
        columns = [[self.get(row, model) for model in models] for row in self.rows]
        titles = (
            f"{n} at {cut}" if names.count(n) > 1 else n for n, cut in zip(names, cuts, strict=True)
        )
        groups: list[Mapping[str, Column]] = [{t: c} for t, c in zip(titles, columns, strict=True)]
        if baseline is not None:
            groups.insert(1, _tested(f"Minus {baseline}", self.differences(columns[0])))
        tables = _tables({"Model": list(map(str, models))}, groups, caption)
        yield from list(tables)[: max(2 * _MOST_ROWS // (len(models) + 3), 1)]
        yield from _more(len(models), len(self.models), "models")

    def labels(self) -> Iterator[Block]:
        """Tabulate as many of the first metrics as fit."""
        report, labels = self.report, defaultdict(list)
        for e in report.estimates:
            if e.group is None and not report.is_overall(e):
                labels[e.metric].append(e.label)
        shown = list(dict.fromkeys(label for of_metric in labels.values() for label in of_metric))
        if shown:
            groups: list[Mapping[str, Column]] = [
                {
                    text.joined(metric, model): [
                        self.get((metric, k, 1), model) for k in shown[:_MOST_LABELS]
                    ]
                }
                for metric in labels
                for model in self.models[:_MOST_ROWS]
            ]
            yield next(_tables({"Label": list(map(str, shown[:_MOST_LABELS]))}, groups, ""))
            yield from _more(_MOST_LABELS, len(shown), "labels")

    def attribute(self, name: str) -> Iterator[Block]:
        """Tabulate the first metric in each group, for the models other than the baseline."""
        study, every = self.report.study, self.report.samples_of(name)
        samples, row = every[:_MOST_ROWS], next(iter(self.rows), None)
        models = [model for model in self.models if model != study.baseline] or self.models
        groups: list[Mapping[str, Column]] = []
        for model in models[:2] if row else ():
            assert row is not None
            estimates = [self.get(row, model, sample.group) for sample in samples]
            gaps = self.differences(estimates)
            if len(every) == 2 and all(gaps):  # the second would repeat the first
                gaps[1] = None
            versus = next((self.report.versus(gap) for gap in gaps if gap), "")
            cut = estimates[0] and estimates[0].threshold
            metric = self.name(row) + f" at {cut}" * (cut is not None)
            whose = text.joined(metric, model if self.models[1:] else None)
            groups.append({whose: estimates} | _tested(f"Minus {versus}", gaps))
        sizes = text.sizes(samples, study)
        sizes["Group"] = [
            f"{a} ({b})" if b else a for a, b in zip(sizes["Group"], sizes.pop("Size"), strict=True)
        ]
        del sizes["Clusters"], sizes["Positive clusters"]
        for group in groups or [{}]:
            yield from _tables(sizes, [{k: v} for k, v in group.items()], "")
        yield from _more(len(samples), len(every), "groups")


def sections(report: Results, how_to_see_all: str) -> Iterator[Section]:
    """Give the cohort, the main metrics, the labels and groups, and then the warnings."""
    brief = _Brief(report)
    best = [
        f"Best of {winner.n_models:,}: {text.best(winner)}"
        for winner in filter(None, [report.best])
    ]
    yield Section(
        "Results", [brief.cohort(), *brief.main(), *best, *methods.delong(report, _MOST_ROWS)]
    )
    yield Section("By label", list(brief.labels()))
    for name in report.attributes:
        yield Section(f"By {name}", list(brief.attribute(name)))
    if report.cases is not None and len(report.cases.names) > 1:
        yield Section("Worst cases", [report.cases.table(with_names=True, n_cases=_WORST_CASES)])
    yield from report.supplements
    yield notes_section(report.notes)
    yield Section("More", [f"{how_to_see_all} has every result, with its method."])
