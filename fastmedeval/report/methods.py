"""A methods paragraph, written from what was run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from fastmedeval.report import sources, text
from fastmedeval.report.layout import Table
from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import Result, Study


def _listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def by_method(named: Iterable[tuple[str, str]]) -> str:
    """A sentence for each method, from pairs of a title and its method."""
    titles = defaultdict(list)
    for title, method in named:
        titles[method].append(title)
    return " ".join(f"{_listed(named_by)}: {method}." for method, named_by in titles.items())


def _of_intervals(named: Iterable[tuple[str, Result]]) -> str:
    return by_method((title, result.method) for title, result in named if result.low == result.low)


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
    cuts = list(dict.fromkeys(e.threshold for e in report.estimates if e.threshold is not None))
    if cuts:
        named = _listed(map(str, cuts)) if len(cuts) <= 8 else f"{len(cuts):,} values"
        yield f"A score at or above the threshold ({named}) was called positive."
    if any(e.threshold_chosen for e in report.estimates):
        yield "Thresholds marked * were chosen on these data, and again in each replicate."


def _comparisons(report: Results) -> Iterator[str]:
    titles = {e.metric: e.title for e in report.estimates}
    if methods := _of_intervals((titles[d.metric], d) for d in report.differences):
        if report.study.baseline is not None:
            yield f"Models were compared with {report.study.baseline} on the same data, in pairs."
        yield (
            "Each difference was tested against 0, on both sides and by the method of its "
            "interval; adjusted p-values follow Holm, over the models or over an attribute's "
            f"groups. Those methods were as follows. {methods}"
        )
    for test in {d.metric: d for d in report.tests}.values():
        words = text.hypothesis(test.alternative, test.null_value)
        yield f"{titles[test.metric]} also had a {words}."


def paragraphs(report: Results) -> Iterator[str]:
    """The study and its intervals, the comparisons if there are any, and the sources."""
    study = report.study
    sentences = [
        f"The analysis used fastmedeval {study.version}.",
        text.cohort(study, report.samples[0]),
        *_thresholds(report),
        *sampling(study),
    ]
    if methods := _of_intervals((e.title, e) for e in report.estimates):
        level = text.percent(study.confidence_level)
        sentences.append(f"Two-sided {level} confidence intervals were as follows. {methods}")
    if report.curves and study.ci is not None:
        sentences.append("Bands hold point by point, not for a whole curve at once.")
    yield " ".join(sentences)
    if comparisons := " ".join(_comparisons(report)):
        yield comparisons
    results = (*report.estimates, *report.differences, *report.tests)
    if cited := " ".join(
        sources.cite(result.method for result in results if result.low == result.low)
    ):
        yield cited


def delong(report: Results, most_rows: int | None = None) -> list[Table]:
    """The cohort's AUROCs and their differences by DeLong's method, which reviewers ask for."""
    rows = [
        (row, row.delong)
        for row in (*report.estimates, *report.differences)
        if row.delong and row.group is None and report.is_overall(row)
    ]
    if most_rows is not None and len(rows) > most_rows:
        return []
    columns = {
        "Model": [row.model or "" for row, _ in rows],
        "Minus": [getattr(row, "versus", "") for row, _ in rows],
        "Value": [text.value_of(row) for row, _ in rows],
        f"{text.percent(report.study.confidence_level)} interval": [
            text.interval(conventional) for _, conventional in rows
        ],
        "Two-sided p": [text.probability(conventional.pvalue) for _, conventional in rows],
    }
    variance = ", with Obuchowski's variance for clusters" * report.study.clustered
    return [Table(columns, f"The AUROC by DeLong's method{variance}")] * bool(rows)
