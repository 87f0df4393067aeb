"""Numbers and names as words."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from fastmedeval.results.rows import Average, Best, Group, Result, Sample, Study

_ROW_NOUNS = {
    "retrieval": ("query", "queries"),
    "pathway": ("exam", "exams"),
    "detection": ("image", "images"),
    **dict.fromkeys(["segmentation", "froc", "instances", "values"], ("case", "cases")),
}


def number(value: float) -> str:
    """Four decimals, or four significant digits where those would hide the value."""
    if math.isnan(value):
        return "undefined"
    value = float(value)
    if abs(value) >= 1000 or (abs(value) > 1 and value.is_integer()):
        return f"{value:,.1f}".removesuffix(".0")
    return f"{value:.4f}" if value == 0 or abs(value) >= 0.001 else f"{value:.3g}"


def value_of(result: Any) -> str:
    """A whole count has no decimals."""
    shown = number(result.value)
    return shown.removesuffix(".0000") if getattr(result, "is_count", False) else shown


def count(number: int | None) -> str:
    """Write a count, or nothing where there is none."""
    return "" if number is None else f"{number:,}"


def percent(share: float) -> str:
    """Write a percentage without trailing zeros."""
    return f"{100 * share:g}%"


def interval(result: Any) -> str:
    """An object's ends; empty where it has none."""
    return "" if math.isnan(result.low) else f"{number(result.low)} to {number(result.high)}"


def with_interval(result: Any) -> str:
    """An object's value, and its interval in brackets; empty for None."""
    if result is None:
        return ""
    return value_of(result) + (f" ({ends})" if (ends := interval(result)) else "")


def probability(value: float) -> str:
    """Write a p-value for a reader."""
    return "" if math.isnan(value) else "<0.0001" if value < 0.0001 else f"{value:.4f}"


def sides(alternative: str | None) -> str:
    """Which way a test looks; empty where there is none."""
    return f"one-sided, {alternative}" if alternative in ("greater", "less") else alternative or ""


def hypothesis(alternative: str, null_value: float) -> str:
    """A test of a difference in words, with its side and its margin."""
    if alternative == "two-sided":
        return "two-sided test of no difference"
    claim = f"that the difference is {alternative} than {null_value + 0:g}"
    if null_value == 0:
        return f"one-sided test {claim}"
    return f"one-sided test of non-inferiority with a margin of {abs(null_value):g}, {claim}"


def threshold_words(result: Result) -> str:
    """Write a given threshold, or what a rule aims at."""
    if not isinstance(result.threshold, str):
        return str(result.threshold)
    rule, _, target = result.threshold.partition(":")
    if rule in ("sensitivity", "specificity", "recall_rate"):
        try:
            return f"a {rule.replace('_', ' ')} of {percent(float(target))}"
        except ValueError:
            return f"the {rule.replace('_', ' ')} of {target}"
    known = {
        "youden": "Youden's index",
        "f1": "the highest F1",
        "cost": f"the least cost with a miss at {target}",
    }
    return known.get(rule, result.threshold)


def is_single_label(label: Any) -> bool:
    """Tell a label from an average over labels."""
    return label is not None and not isinstance(label, Average)


def label_words(study: Study, label: Any) -> Any:
    """Say of a label that is a time what it is."""
    return f"horizon {label:g}" if study.horizons and label is not None else label


def listed(words: Iterable[str]) -> str:
    """Join distinct words with commas and an "and"."""
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def joined(*parts: object) -> str:
    """The parts that are not None."""
    return ", ".join(str(part) for part in parts if part is not None)


def group_value(value: Any) -> str:
    """An intersection's parts are listed."""
    parts = value if isinstance(value, tuple) else [value]
    return ", ".join("(missing)" if part is None else str(part) for part in parts)


def group_name(group: Group | None) -> str:
    """Empty for the cohort."""
    if group is None:
        return ""
    value = group_value(group[1])
    return f"{group[0]} {'' if value.startswith(('<', '>')) else '= '}{value}"


def row_nouns(task: str) -> tuple[str, str]:
    """What a task calls one row and several."""
    return _ROW_NOUNS.get(task, ("row", "rows"))


def sizes(samples: Sequence[Sample], study: Study) -> dict[str, list[str]]:
    """The columns of a table of groups."""
    return {
        "Group": [group_name(sample.group) or "All" for sample in samples],
        row_nouns(study.task)[1].title(): [f"{sample.rows:,}" for sample in samples],
        "Clusters": [f"{sample.units:,}" for sample in samples] * study.clustered,
        "Events" if study.task == "survival" else "Positive": [
            count(sample.events) for sample in samples
        ],
        "Positive clusters": [count(sample.event_units) for sample in samples],
        "Size": ["small" * sample.small for sample in samples],
    }


def cohort(study: Study, sample: Sample) -> str:
    """Describe the cohort's size in a sentence."""
    size = f"{sample.rows:,} {row_nouns(study.task)[sample.rows != 1]}"
    size += f" in {sample.units:,} clusters" * study.clustered
    if sample.events is not None:
        outcome = "with the event" if study.task == "survival" else "positive"
        outcome += f" by time {max(study.horizons):g}" if study.horizons else ""
        size += f", {sample.events:,} {outcome} ({100 * sample.events / sample.rows:.3g}%)"
    size += f" in {sample.event_units:,} clusters" if sample.event_units else ""
    return f"The cohort has {size}."


def best(result: Best) -> str:
    """The best model, before and after the correction."""
    return (
        f"{result.model}, with {result.metric} {number(result.apparent)}; "
        f"corrected for picking it, {with_interval(result)}."
    )
