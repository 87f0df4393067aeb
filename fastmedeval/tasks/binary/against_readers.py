"""A model against readers: thresholds that match a reader, and the cancers that each finds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fastmedeval.arrays import Array, Bools, frozen
from fastmedeval.engine.metric import Request
from fastmedeval.engine.task import Model
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.aggregated import Aggregated
from fastmedeval.messages import some, suggest
from fastmedeval.report import text
from fastmedeval.report.layout import Section, Supplement, Table
from fastmedeval.results.rows import Estimate
from fastmedeval.tasks.binary.chosen import ChosenScorer, matched_model
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.selection import Threshold

_YES, _MOST_ROWS = 1.0, 40
_FOUND_BY = {
    "both": "Both",
    "only_model": "Only the model",
    "only_baseline": "Only the baseline",
    "neither": "Neither",
}


def default_rule(models: Mapping[Model, Predictions], baseline: Model) -> str | None:
    """Against a yes/no baseline, scores are compared at its specificity."""
    if baseline is None or baseline not in models or not models[baseline].is_yes_or_no:
        return None
    if all(data.is_yes_or_no for data in models.values()):
        return None
    rule = f"specificity:{baseline}"
    return rule if matched_model(rule) else f"specificity:{baseline!r}"  # a name such as "0"


def _calls(data: Predictions, cut: float, scores: Array) -> Bools:
    return np.asarray(scores >= data.in_score_terms(np.array([cut]))[0])


def with_matched_tables(
    models: Mapping[Model, Predictions],
    requests: Mapping[Model, Sequence[Request]],
    thresholds: Mapping[Model, list[Threshold]],
) -> dict[Model, Predictions]:
    """Give each model the tables of those that its rules match."""
    found, tables = dict(models), {}
    for model, asked in requests.items():
        rules = dict.fromkeys(r.threshold for r in asked if r.metric.scorer is ChosenScorer)
        for rule, match in ((rule, match) for rule in rules if (match := matched_model(rule))):
            name = match[1] if match[1] in models else match[1].strip("'")
            if name not in models:
                raise ValueError(
                    f"in {rule!r}, {name!r} is neither a number nor a model."
                    f"{suggest(name, models)} The models are {some(models)}"
                )
            if name not in tables:
                reader, cuts = (
                    models[name],
                    [_YES] if models[name].is_yes_or_no else thresholds[name],
                )
                if cuts[1:] or isinstance(cuts[0], str):
                    raise ValueError(
                        f"{rule!r} needs the decisions of {name!r}: give it as yes or no, "
                        "or give it one number as its own threshold"
                    )
                if isinstance(reader.design, Aggregated):
                    raise NeedsRowsError(f"the threshold {rule!r}")
                labels, scores, _ = reader.rows
                cells = 2 * (~_calls(reader, cuts[0], scores)).astype(np.int32) + ~labels
                tables[name] = frozen(cells)
            found[model] = replace(
                found[model], matched={**found[model].matched, rule: tables[name]}
            )
    return found


def _found(data: Predictions, estimate: Estimate) -> Bools | None:
    """Flag the positives that a model finds at an estimate's threshold."""
    cut: float | str | None = _YES if data.is_yes_or_no else estimate.threshold_value
    cut = estimate.threshold if cut is None else cut
    if cut is None or isinstance(cut, str):
        return None
    return _calls(data, cut, data.rows.scores[data.rows.labels])


def detections(
    models: Mapping[Model, Predictions], estimates: Sequence[Estimate], baseline: str
) -> Iterator[Supplement]:
    """Count the positives that each model and the baseline find together, alone, or not at all."""
    sensitivities = [e for e in estimates if (e.metric, e.group) == ("sensitivity", None)]
    theirs = [e for e in sensitivities if e.model == baseline]
    ours = [e for e in sensitivities if e.model != baseline]
    if (
        not theirs
        or len(ours) > _MOST_ROWS
        or (by_baseline := _found(models[baseline], theirs[0])) is None
    ):
        return
    rows = [
        (e.model, e.threshold, *np.bincount(2 * ~found + ~by_baseline, minlength=4).tolist())
        for e in ours
        if (found := _found(models[e.model], e)) is not None
    ]
    if rows:
        columns = dict(
            zip(["model", "threshold", *_FOUND_BY], map(list, zip(*rows, strict=True)), strict=True)
        )
        cells = {
            "Model": columns["model"],
            "Threshold": list(map(str, columns["threshold"]))
            * (len(set(columns["model"])) < len(rows)),
        }
        cells |= {title: list(map(text.count, columns[name])) for name, title in _FOUND_BY.items()}
        footnote = (
            "The counts take no account of the sampling weights."
            * models[baseline].design.is_weighted
        )
        table = Table(cells, f"Positives found by the model and by {baseline}", footnote)
        yield Supplement("detections", columns, Section("Positives found", [table]))
