"""A methods paragraph, written from what was run."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fastmedeval.report import journal, sources, text
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Block, Table
from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import Estimate, Result, Study

_CENSORING = (
    "Censoring was taken to be independent of the outcome and of the risks.",
    "Its weights were Kaplan-Meier's, estimated within each subgroup, and their uncertainty is in "
    "the intervals.",
    "An event at the horizon counted as a case, and a censoring at an event's time as after it.",
)


def by_method(named: Iterable[tuple[str, str]]) -> str:
    """A sentence for each method, from pairs of a title and its method."""
    titles = defaultdict(list)
    for title, method in named:
        titles[method].append(title)
    return " ".join(f"{text.listed(named_by)}: {method}." for method, named_by in titles.items())


def sampling(study: Study) -> Iterator[str]:
    """Sentences on the unit, the weights and the bootstrap."""
    row, rows = text.row_nouns(study.task)
    if study.ci is None:
        yield "No intervals were computed."
    elif study.clustered:
        yield f"The unit of analysis was the cluster: its {rows} were not taken as independent."
    else:
        yield f"The unit of analysis was the {row}: all {rows} were taken as independent."
    if study.weighted:
        yield f"The {rows} carried sampling weights."
    if study.n_strata > 1:
        yield f"Sampling was taken to be within {study.n_strata:,} strata."
    if study.n_resamples:
        yield (
            f"The bootstrap drew {'clusters' if study.clustered else rows} with replacement, "
            f"in {study.n_resamples:,} replicates with seed {study.seed}."
        )
    elif study.ci is not None:
        yield "No resampling was needed."


def _thresholds(report: Results) -> Iterator[str]:
    at = [estimate for estimate in report.estimates if estimate.threshold is not None]
    if given := list(
        dict.fromkeys(str(e.threshold) for e in at if not isinstance(e.threshold, str))
    ):
        named = text.listed(given) if len(given) <= 8 else f"{len(given):,} values"
        yield f"A score at or above the threshold ({named}) was called positive."
    if aims := [text.threshold_words(e) for e in at if e.threshold_chosen]:
        yield (
            f"Thresholds were chosen on these data for {text.listed(aims)}, and again in each "
            "bootstrap replicate; a score at or above one was called positive."
        )
    elif any(estimate.threshold_chosen for estimate in report.estimates):
        yield "Results marked * are at thresholds chosen on these data and in each replicate."


def _comparisons(report: Results) -> Iterator[str]:
    if report.model_differences:
        yield f"Models were compared with {report.study.baseline} on the same data, in pairs."
    if (report.model_differences or report.gaps) and report.study.ci is not None:
        yield (
            "Each difference was tested against 0, on both sides and by the method of its "
            "interval. Adjusted p-values follow Holm, over the models or an attribute's groups."
        )
    titles = {estimate.metric: estimate.title for estimate in report.estimates}
    for test in {d.metric: d for d in report.tests if d.alternative != "two-sided"}.values():
        words = text.hypothesis(test.alternative, test.null_value)
        yield f"{titles[test.metric]} also had a {words}."


def _table(report: Results) -> Table:
    """Group the metrics that have the same methods."""
    kinds: dict[str, Iterable[tuple[Estimate, Result]]] = {
        "Estimate": ((estimate, estimate) for estimate in report.estimates),
        "Between models": report.model_differences.items(),
        "Between groups": report.gaps.items(),
    }
    used: dict[str, list[dict[str, None]]] = defaultdict(lambda: [{} for _ in kinds])
    for column, pairs in enumerate(kinds.values()):
        for estimate, result in pairs:
            if not math.isnan(result.low):
                is_recovered = column and result.method.startswith("MOVER on: ")
                used[estimate.title][column][
                    "MOVER on the two intervals" if is_recovered else result.method
                ] = None
    titles = defaultdict(list)
    for title, methods in used.items():
        titles[tuple("; or ".join(names) for names in methods)].append(title)
    columns = {name: [row[i] for row in titles] for i, name in enumerate(kinds)}
    level = text.percent(report.study.confidence_level)
    caption = f"Methods of the two-sided {level} confidence intervals"
    return Table({"Metric": ["; ".join(names) for names in titles.values()]} | columns, caption)


def blocks(report: Results) -> Iterator[Block]:
    """Describe the study and its comparisons, tabulate the methods, and end with the sources."""
    study = report.study
    sentences = [
        f"The analysis used fastmedeval {study.version}.",
        *_CENSORING * (study.task == "survival"),
        *_thresholds(report),
        *sampling(study),
    ]
    if report.curves and study.ci is not None:
        sentences.append("Bands hold point by point, not for a whole curve at once.")
    yield " ".join([*sentences, *_comparisons(report)])
    yield _table(report)
    results = (
        *report.estimates,
        *report.model_differences.values(),
        *report.gaps.values(),
        *report.tests,
    )
    yield from sources.cite(result.method for result in results if not math.isnan(result.low))


def delong(
    report: Results, most_rows: int | None = None, style: Journal | None = None
) -> list[Table]:
    """The cohort's AUROCs and their differences by DeLong's method, which reviewers ask for."""
    rows = [
        (row, row.delong)
        for row in (*report.estimates, *report.differences)
        if row.delong and row.group is None and report.is_overall(row)
    ]
    if most_rows is not None and len(rows) > most_rows:
        return []
    normal = [replace(row, low=ends.low, high=ends.high) for row, ends in rows]
    auroc = next((row for row in normal if isinstance(row, Estimate)), None)
    written = [
        style.parts(r, auroc) if style else (text.value_of(r), text.interval(r)) for r in normal
    ]
    pvalue = journal.pvalue if style else text.probability
    columns = {
        "Model": [row.model or "" for row in normal],
        "Minus": [getattr(row, "versus", "") for row in normal],
        "Value": [value for value, _ in written],
        f"{text.percent(report.study.confidence_level)} interval": [ends for _, ends in written],
        "Two-sided p": [pvalue(ends.pvalue) for _, ends in rows],
    }
    variance = ", with Obuchowski's variance for clusters" * report.study.clustered
    return [Table(columns, f"The AUROC by DeLong's method{variance}")] * bool(rows)
