"""`fastmedeval.load`: open a result that `to_json` or `--json` saved."""

import copy
import dataclasses
import datetime
import json
import math
import os
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastmedeval.analyses.splits import SplitCheck
from fastmedeval.arrays import Array, Floats
from fastmedeval.catalogue import registry_of
from fastmedeval.engine.metric import Registry
from fastmedeval.engine.options import check_level
from fastmedeval.inference.contrasts import Contrast
from fastmedeval.inference.limits import UNBOUNDED, Limits, NoLimits, Recorded, Wald
from fastmedeval.report import layout
from fastmedeval.report.across import Fairness, Sites
from fastmedeval.report.monitoring import Monitoring
from fastmedeval.report.planning import SampleSize
from fastmedeval.report.ranking import Ranking
from fastmedeval.report.readers import ReaderStudy
from fastmedeval.report.report import DESCRIPTION, Report
from fastmedeval.results.comparisons import BASELINE, Comparisons, Gaps, key_of
from fastmedeval.results.hypotheses import Scale
from fastmedeval.results.rows import (
    EVERYONE_ELSE,
    Alternative,
    Average,
    Best,
    Comparison,
    ConfusionMatrix,
    Curve,
    Difference,
    Estimate,
    Group,
    LabelCount,
    Sample,
    Study,
)
from fastmedeval.results.tables import FORMAT_VERSION

Saved = Report | Monitoring | ReaderStudy | SplitCheck | Sites | Fairness | SampleSize | Ranking
_BY_KEY: dict[str, type[Saved]] = {
    "looks": Monitoring,
    "modalities": ReaderStudy,
    "overlaps": SplitCheck,
    "pooled": Sites,
    "aim": SampleSize,
    "ranks": Ranking,
    "equal_opportunity": Fairness,
}
_NORMAL_METHODS = ("DeLong", "clustered DeLong", "Obuchowski's clustered DeLong")
_AVERAGES = {str(average): average for average in Average}


def _plain(value: Any) -> Any:
    """Restore a name, whose tuples JSON has turned into lists."""
    return tuple(map(_plain, value)) if isinstance(value, list) else value


def _group(stored: Mapping[str, Any]) -> Group | None:
    return None if stored["attribute"] is None else (stored["attribute"], _plain(stored["group"]))


def _number(value: Any) -> float:
    if isinstance(value, str) and value not in ("Infinity", "-Infinity"):
        raise ValueError(f"{value!r} stands where a number should")
    return math.nan if value is None else float(value)


def _restore(kind: Any, value: Any) -> Any:
    """Undo `strict`, guided by a field's type."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind is float:
        return _number(value)
    if kind in (Floats, Array):
        return np.array(list(map(_number, value)) if kind == Floats else value)
    if origin in (typing.Union, types.UnionType):
        kinds = [member for member in inner if member is not type(None)]
        return value if value is None or kinds[1:] else _restore(kinds[0], value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _record(kind, value)
    if origin is tuple and isinstance(value, list):
        return tuple(_restore(inner[0], item) for item in value)
    if origin is dict:  # JSON has turned its keys into text
        return {name: _restore(inner[1], item) for name, item in value.items()}
    if origin is tuple or (kind in (int, str, bool) and not isinstance(value, kind)):
        raise ValueError(f"{value!r:.40} has the wrong type")
    return datetime.date.fromisoformat(value) if kind is datetime.date else _plain(value)


def _record(kind: Any, stored: Mapping[str, Any], **known: Any) -> Any:
    """Build a dataclass from its stored fields, and from what is `known` of the others."""
    values: dict[str, Any] = {}
    for field in dataclasses.fields(kind):
        if field.name == "group":
            values["group"] = _group(stored)
        elif field.name in stored:
            values[field.name] = _restore(field.type, stored[field.name])
        elif (
            field.default is field.default_factory is dataclasses.MISSING
            and field.name not in known
        ):
            if field.repr:
                raise KeyError(field.name)
            values[field.name] = _NOT_STORED.get(field.name)
    if "label" in values:
        values["label"] = _AVERAGES.get(values["label"], values["label"])
    if kind is Sites:
        values["sites"] = {site.sample.group[1]: site for site in values["sites"].values()}
    if kind is Estimate:
        values |= known
        values["title"] = values["title"] or values["metric"]
        values["limits"] = _limits(values)
    return kind(**known | values)


_NOT_STORED = {
    "better": "neither",
    "is_count": False,
    "bounds": UNBOUNDED,
    "n_units": 0,
    "confidence_level": math.nan,
    "ids": (),
}


def _limits(estimate: Mapping[str, Any]) -> Limits:
    known = estimate["method"], estimate["value"], estimate["standard_error"]
    if math.isnan(estimate["low"]) or math.isnan(estimate["confidence_level"]):
        return NoLimits(*known)
    if estimate["method"] in _NORMAL_METHODS:
        return Wald(*known, estimate["bounds"])
    ends, level = (estimate["low"], estimate["high"]), estimate["confidence_level"]
    return Recorded(f"stored limits of: {known[0]}", *known[1:], ends, level, estimate["bounds"])


def _described(task: str, name: str) -> dict[str, Any]:
    """Look up what an earlier file does not say of a metric."""
    try:
        request = (registry_of(task) or Registry(task)).request(name)
    except ValueError:  # a user's own metric
        return {}
    metric = request.metric
    return {name: getattr(metric, name) for name in DESCRIPTION} | {"title": request.title}


class _StoredComparisons(Comparisons):
    """The differences that a file lists. Any other test would need what only the rows give."""

    def __init__(
        self, study: Study, estimates: list[Estimate], stored: Sequence[Difference]
    ) -> None:
        groups: dict[str, dict[str, Any]] = {}
        for attribute, name in filter(None, (estimate.group for estimate in estimates)):
            groups.setdefault(attribute, {})["(missing)" if name is None else str(name)] = name
        references: dict[str, Any] = {}
        super().__init__(
            [], Gaps({k: list(v.values()) for k, v in groups.items()}, references, None)
        )
        by_key = {key_of(estimate, None): estimate for estimate in estimates}
        self._stored: dict[Comparison, Difference] = {}
        for difference in stored:
            estimate, versus = by_key[key_of(difference, None)], difference.versus
            against: object = BASELINE  # the models' differences come first
            is_of_models = versus == study.baseline != estimate.model and not self.of_model(
                estimate
            )
            if estimate.group is not None and not is_of_models:
                against = groups[estimate.group[0]].get(versus, EVERYONE_ELSE)
                references |= {} if against is EVERYONE_ELSE else {estimate.group[0]: against}
            unknown = NoLimits(difference.method, difference.value, difference.standard_error)
            comparison = Comparison(estimate, versus, None, Contrast(unknown, unknown))
            self._known[key_of(estimate, against)], self._stored[comparison] = (
                comparison,
                difference,
            )

    def of_group(self, estimate: Estimate, reference: Any) -> Comparison:
        if key_of(estimate, reference) not in self._known:
            raise KeyError(
                f"the file has no gap of {estimate.group} to {reference}; evaluate again"
            )
        return super().of_group(estimate, reference)

    def listed(self, estimates: Sequence[Estimate]) -> Iterator[Comparison]:
        return iter(self._stored)

    def test(
        self, comparison: Comparison, scale: Scale, alternative: Alternative | None, margin: float
    ) -> Difference:
        if scale != "difference" or alternative not in (None, "two-sided") or margin:
            raise KeyError("a file has only two-sided differences; for other tests, evaluate again")
        return self._stored[comparison]


class StoredReport(Report):
    """A report that was opened from a file."""

    def __init__(self, document: dict[str, Any]) -> None:
        def records(kind: Any, key: str) -> Any:
            return _restore(tuple[kind, ...], document[key])

        study, samples = _record(Study, document["study"]), records(Sample, "samples")
        check_level(study.confidence_level)
        units = {sample.group: sample.units for sample in samples}
        described = {
            name: details | {"bounds": tuple(map(_number, details["bounds"]))}
            for name, details in document.get("metrics", {}).items()
        }
        estimates = []
        for stored in document["estimates"]:
            if "is_share" not in described.get(name := stored["metric"], ()):
                described[name] = (
                    {"is_share": False} | _described(study.task, name) | described.get(name, {})
                )
            known = {"n_units": units[_group(stored)], "confidence_level": study.confidence_level}
            estimates.append(_record(Estimate, stored, **described[name], **known))
        if not estimates or samples[0].group is not None:
            raise ValueError("it has no estimates of a cohort")
        comparisons = _StoredComparisons(study, estimates, records(Difference, "differences"))
        figures = records(Curve, "curves"), (), records(ConfusionMatrix, "confusion_matrices")
        best, notes = _restore(Best | None, document["best"]), records(str, "notes")
        counts = records(LabelCount, "label_counts") if "label_counts" in document else ()
        super().__init__(
            study, samples, estimates, comparisons, *figures, None, best, notes, counts
        )
        self.further_tables = dict(document.get("tables", {}))
        self.supplements = tuple(map(layout.restore, document.get("sections", ())))
        self._document = document

    def to_dict(self) -> dict[str, Any]:
        """Give all that the file held, also what only a command adds."""
        return copy.deepcopy(self._document)


def load(path: str | os.PathLike[str]) -> Saved:
    """Open a result that `to_json` or `--json` saved, in this release or an earlier one.

    Parameters
    ----------
    path
        The file. One that is damaged, or of a later format version, is a `ValueError`.

    Returns
    -------
    Report, or another result
        The kind of object that saved it. A `Report` can be looked up, printed, plotted, exported,
        and compared with another by `unpaired_difference`.

    Examples
    --------
    >>> import tempfile
    >>> import fastmedeval as fme
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = fme.evaluate([0, 0, 1, 1], [1, 3, 2, 4]).to_json(f"{folder}/report.json")
    ...     load(f"{folder}/report.json")["auroc"].value
    0.75
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON, or is cut short: {error}") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int:
        raise ValueError(f"{path} is not a result of fastmedeval: it has no format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade fastmedeval"
        )
    kind = next((kind for key, kind in _BY_KEY.items() if key in document), None)
    try:
        saved: Saved = StoredReport(document) if kind is None else _record(kind, document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    return saved
