"""The object that every task returns."""

import math
from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from fastmedeval.inference.pvalues import holm, pvalue
from fastmedeval.messages import optional, some, suggest
from fastmedeval.report import tables, text
from fastmedeval.report.results import (
    Alternative,
    Comparison,
    Difference,
    Estimate,
    Group,
    Sample,
    Study,
)

Scale = Literal["difference", "ratio"]


def _family(comparison: Comparison) -> tuple[object, ...]:
    """Comparisons that answer one question: all models, or all groups of an attribute."""
    e = comparison.estimate
    scope = e.group if comparison.kind == "model" else (e.model, e.group and e.group[0])
    return comparison.kind, scope, e.metric, e.label, e.threshold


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
        notes: Sequence[str],
    ) -> None:
        self.study, self.samples = study, tuple(samples)
        self.estimates, self.notes = tuple(estimates), tuple(notes)
        self._by_metric: dict[object, list[Estimate]] = defaultdict(list)
        for estimate in estimates:
            self._by_metric[estimate.metric, estimate.group].append(estimate)
        self._comparisons = {(c.estimate, c.kind): c for c in comparisons}
        self._families: dict[object, list[Comparison]] = defaultdict(list)
        for comparison in comparisons:
            self._families[_family(comparison)].append(comparison)
        self._pvalues: dict[object, dict[Comparison, tuple[float, float]]] = {}

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics, in the order in which they were asked for."""
        return tuple(dict.fromkeys(estimate.metric for estimate in self.estimates))

    def __getitem__(self, metric: str) -> Estimate:
        return self.get(metric)

    def __contains__(self, metric: object) -> bool:
        return metric in self.metrics

    def __iter__(self) -> Any:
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
        for name, wanted in (("label", label), ("model", model), ("threshold", threshold)):
            choices = list(dict.fromkeys(getattr(estimate, name) for estimate in found))
            if wanted is None and len(choices) == 1:
                continue
            found = [estimate for estimate in found if getattr(estimate, name) == wanted]
            if not found:
                raise KeyError(
                    f"{metric} needs {name}= to be one of {some(choices)}, not {wanted!r}"
                )
        return found[0]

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

    @property
    def differences(self) -> tuple[Difference, ...]:
        """Every difference, with two-sided p-values."""
        return tuple(self._test(c, "difference", None, 0.0) for c in self._comparisons.values())

    def _find(self, metric: str, **which: Any) -> Comparison:
        others = [model for model in self.study.models if model != self.study.baseline]
        if which.get("model") is None and which.get("group") is None and len(others) == 1:
            which["model"] = others[0]
        estimate = self.get(metric, **which)
        comparison = self._comparisons.get((estimate, "model"))
        if comparison is None:
            if self.study.baseline is None:
                raise KeyError("nothing to compare with: evaluate several models with baseline=")
            raise KeyError(f"{estimate.model!r} is the baseline; name another model")
        return comparison

    def _test(
        self, comparison: Comparison, scale: Scale, alternative: Alternative | None, margin: float
    ) -> Difference:
        estimate = comparison.estimate
        alternative, null = _hypothesis(estimate, scale, alternative, margin)
        key = _family(comparison), scale, alternative, null
        if key not in self._pvalues:
            family = self._families[key[0]]
            raw = [pvalue(getattr(c.contrast, scale).tails(null), alternative) for c in family]
            self._pvalues[key] = dict(
                zip(family, zip(raw, holm(raw).tolist(), strict=True), strict=True)
            )
        limits = getattr(comparison.contrast, scale)
        replicates = getattr(limits, "replicates", None)
        if scale == "difference":
            replicates = comparison.contrast.replicates
        low, high = limits.interval(self.study.confidence_level)
        p, adjusted = self._pvalues[key][comparison]
        return Difference(
            metric=estimate.metric,
            model=estimate.model,
            group=estimate.group,
            label=estimate.label,
            threshold=estimate.threshold,
            value=limits.value,
            low=low,
            high=high,
            standard_error=limits.standard_error,
            method=limits.method,
            n_undefined=0 if replicates is None else int(np.count_nonzero(np.isnan(replicates))),
            replicates=replicates,
            versus=comparison.versus,
            pvalue=p,
            adjusted_pvalue=adjusted,
            alternative=alternative,
            null_value=null,
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything but the replicates, as strict JSON's types; see docs/reports.md."""
        return tables.document(
            self.study, self.samples, self.estimates, self.differences, self.notes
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


def _hypothesis(
    estimate: Estimate, scale: Scale, alternative: Alternative | None, margin: float
) -> tuple[Alternative, float]:
    """The alternative, and the value under the null hypothesis."""
    if alternative is not None and alternative not in get_args(Alternative):
        raise ValueError(f"alternative must be one of {get_args(Alternative)}, not {alternative!r}")
    if not (isinstance(margin, Real) and 0 <= margin < math.inf):
        raise ValueError(f"margin is how much worse is acceptable, so 0 or more, not {margin!r}")
    equal = 0.0 if scale == "difference" else 1.0
    if margin == 0:
        return alternative or "two-sided", equal
    sides: dict[str, Alternative] = {"higher": "greater", "lower": "less"}
    alternative = alternative or sides.get(estimate.better)
    if alternative is None or alternative == "two-sided":
        raise ValueError(f'a margin on {estimate.metric} needs alternative="greater" or "less"')
    return alternative, equal - margin if alternative == "greater" else equal + margin
