"""The object that every task returns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from fastmedeval.messages import optional, some, suggest
from fastmedeval.report import tables, text
from fastmedeval.report.hypotheses import Scale, decide
from fastmedeval.report.results import (
    Alternative,
    Comparison,
    Curve,
    Difference,
    Estimate,
    Group,
    Sample,
    Study,
)

Found = TypeVar("Found", Estimate, Curve)


def _narrow(found: Sequence[Found], subject: str, **wanted: object) -> Found:
    """The one with these fields. A field may be None where there is no choice."""
    for name, value in wanted.items():
        choices = list(dict.fromkeys(getattr(item, name) for item in found))
        if value is not None or len(choices) > 1:
            found = [item for item in found if getattr(item, name) == value]
            if not found:
                raise KeyError(
                    f"{subject} needs {name}= to be one of {some(choices)}, not {value!r}"
                )
    return found[0]


class Report:
    """Estimates with intervals, and the comparisons between them.

    `report["auroc"]` is short for `report.get("auroc")`. A report holds no row-level data.
    """

    def __init__(
        self,
        study: Study,
        samples: Sequence[Sample],
        estimates: Sequence[Estimate],
        comparisons: Sequence[Comparison],
        curves: Sequence[Curve],
        notes: Sequence[str],
    ) -> None:
        self.study, self.samples = study, tuple(samples)
        self.estimates, self.notes = tuple(estimates), tuple(notes)
        self._by_metric: dict[object, list[Estimate]] = defaultdict(list)
        for estimate in estimates:
            self._by_metric[estimate.metric, estimate.group].append(estimate)
        self.curves = tuple(curves)
        self._comparisons = {comparison.estimate: comparison for comparison in comparisons}
        self._families: dict[object, list[Comparison]] = defaultdict(list)
        for comparison in comparisons:
            self._families[comparison.family].append(comparison)
        self._decided: dict[object, dict[Comparison, Difference]] = {}

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics, in the order in which they were asked for."""
        return tuple(dict.fromkeys(estimate.metric for estimate in self.estimates))

    def __getitem__(self, metric: str) -> Estimate:
        return self.get(metric)

    def __contains__(self, metric: object) -> bool:
        return metric in self.metrics

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def __repr__(self) -> str:
        return text.render(self.to_dict())

    def get(
        self,
        metric: str,
        *,
        model: str | None = None,
        group: Group | None = None,
        label: Any = None,
        threshold: float | str | None = None,
    ) -> Estimate:
        """One estimate. `model` and `threshold` may be left out where there is only one."""
        found = self._by_metric.get((metric, group))
        if not found:
            if metric not in self.metrics:
                hint = suggest(metric, self.metrics)
                raise KeyError(
                    f"no metric {metric!r}.{hint} The report has {some(self.metrics, 40)}"
                )
            groups = some(sample.group for sample in self.samples[1:]) or "no groups"
            raise KeyError(f"no group {group!r}; the report has {groups}")
        return _narrow(found, metric, label=label, model=model, threshold=threshold)

    def curve(self, name: str, *, model: str | None = None, label: Any = None) -> Curve:
        """One of the curves that `curves=` asked for."""
        found = [curve for curve in self.curves if curve.name == name]
        if not found:
            known = some(curve.name for curve in self.curves) or "none; evaluate with curves=True"
            raise KeyError(f"no curve {name!r}; the report has {known}")
        return _narrow(found, name, label=label, model=model)

    def difference(
        self,
        metric: str,
        *,
        alternative: Alternative | None = None,
        margin: float = 0.0,
        **which: Any,
    ) -> Difference:
        """A model minus the baseline, or a group minus everyone else or its reference.

        `which` takes the keywords of `get`. The interval is always two-sided; `alternative`
        ("greater" or "less") makes the p-value one-sided. A positive `margin` makes it a
        test of non-inferiority: that the metric is worse by less than the margin.
        """
        return self._test(self._find(metric, **which), "difference", alternative, margin)

    def ratio(
        self,
        metric: str,
        *,
        alternative: Alternative | None = None,
        margin: float = 0.0,
        **which: Any,
    ) -> Difference:
        """As `difference`, but divided. A `margin` of 0.1 allows 10% worse."""
        return self._test(self._find(metric, **which), "ratio", alternative, margin)

    def mcnemar(
        self, metric: str, *, alternative: Alternative | None = None, **which: Any
    ) -> Difference:
        """Two models' `difference` in a share such as sensitivity, with McNemar's p-value."""
        return self._test(self._find(metric, **which), "mcnemar", alternative, 0.0)

    @property
    def differences(self) -> tuple[Difference, ...]:
        """Every difference, with two-sided p-values."""
        return tuple(self._test(c, "difference", None, 0.0) for c in self._comparisons.values())

    def _find(self, metric: str, **which: Any) -> Comparison:
        others = [model for model in self.study.models if model != self.study.baseline]
        if which.get("model") is None and which.get("group") is None and len(others) == 1:
            which["model"] = others[0]
        estimate = self.get(metric, **which)
        comparison = self._comparisons.get(estimate)
        if comparison is None:
            if self.study.baseline is None:
                raise KeyError("nothing to compare with: evaluate several models with baseline=")
            raise KeyError(f"{estimate.model!r} is the baseline; name another model")
        return comparison

    def _test(
        self, comparison: Comparison, scale: Scale, alternative: Alternative | None, margin: float
    ) -> Difference:
        key = comparison.family, scale, alternative, margin
        if key not in self._decided:
            family = self._families[comparison.family]
            self._decided[key] = dict(zip(family, decide(family, *key[1:]), strict=True))
        return self._decided[key][comparison]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the replicates, as strict JSON's types; see docs/reports.md."""
        names = ("samples", "estimates", "differences", "curves")
        return tables.document(
            self.study, {name: getattr(self, name) for name in names}, self.notes
        )

    def to_pandas(self, table: str = "estimates") -> Any:
        """A pandas frame of the "estimates", the "differences" or the "samples"."""
        return optional("pandas", "pandas").DataFrame(self._columns(table))

    def to_polars(self, table: str = "estimates") -> Any:
        """As `to_pandas`, for Polars."""
        return optional("polars", "polars").DataFrame(self._columns(table))

    def _columns(self, table: str) -> dict[str, list[Any]]:
        kinds = {"estimates": Estimate, "differences": Difference, "samples": Sample}
        if table not in kinds:
            raise ValueError(f"table must be one of {some(kinds)}, not {table!r}")
        return tables.columns(kinds[table], getattr(self, table))
