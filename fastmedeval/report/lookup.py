"""A report's results, and the ways to look one up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, TypedDict, Unpack

from fastmedeval.inputs.spelling import canonical
from fastmedeval.messages import some, suggest
from fastmedeval.report import text
from fastmedeval.report.cases import SHOWN, CaseTable, required
from fastmedeval.report.layout import Section
from fastmedeval.results.comparisons import Comparisons
from fastmedeval.results.hypotheses import Scale
from fastmedeval.results.rows import (
    EVERYONE_ELSE,
    Alternative,
    Average,
    AverageName,
    Best,
    Comparison,
    ConfusionMatrix,
    Curve,
    Difference,
    Estimate,
    Group,
    LabelCount,
    PlotData,
    Result,
    Sample,
    Study,
)
from fastmedeval.signatures import spelt_out
from fastmedeval.synonyms import resolve

_OF_THE_TRUTH = ("prevalence", "observed_risk")


class Which(TypedDict, total=False):
    """The keywords that pick one estimate of a metric.

    model
        A model's name. It may be left out where there is only one to choose.
    label
        A class, finding, structure or horizon. Without it, the macro average.
    threshold
        A threshold or rule, as it was given. It may be left out where there is only one.
    average
        "micro" or "weighted", in place of the macro average.
    """

    model: str | int | None
    label: Any
    threshold: float | str | None
    average: AverageName | None


class WhichPair(Which, total=False):
    """Those, and the keywords that pick a pair of groups.

    group
        An attribute and a value, as in `("sex", "F")`.
    reference
        The group to compare it with. By default, the one that `evaluate` named, or everyone else.
    """

    group: Group | None
    reference: Any


def _narrow[Found: (Estimate, Curve, ConfusionMatrix)](
    found: Sequence[Found], subject: str, **wanted: object
) -> Found:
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


def _is_worth_comparing(estimate: Estimate, between_groups: bool) -> bool:
    """Thresholds are on each model's scale, models share the truth, and groups differ in size."""
    if estimate.metric == "threshold":
        return False
    return not estimate.is_count if between_groups else estimate.metric not in _OF_THE_TRUTH


class Results:
    """The part of a `Report` that its text, pages and figures read."""

    def __init__(
        self,
        study: Study,
        samples: Sequence[Sample],
        estimates: Sequence[Estimate],
        comparisons: Comparisons,
        curves: Sequence[Curve],
        plot_data: Sequence[PlotData],
        matrices: Sequence[ConfusionMatrix],
        cases: CaseTable | None,
        best: Best | None,
        notes: Sequence[str],
        label_counts: Sequence[LabelCount] = (),
    ) -> None:
        self.study, self.samples, self.estimates = study, tuple(samples), tuple(estimates)
        self.curves, self.best, self.notes = tuple(curves), best, tuple(notes)
        self.confusion_matrices, self._comparisons = tuple(matrices), comparisons
        self.plot_data, self.cases, self.label_counts = tuple(plot_data), cases, tuple(label_counts)
        self.supplements: tuple[Section, ...] = ()  # further sections of the text and the page
        self.further_tables: dict[str, dict[str, list[Any]]] = {}  # by name, their columns
        self.tests: tuple[Difference, ...] = ()  # of other hypotheses, which those sections show
        # Every model's difference and then every group's, with two-sided p-values.
        listed = list(comparisons.listed(self.estimates))
        self.differences = tuple(
            comparisons.test(comparison, "difference", None, 0.0) for comparison in listed
        )
        # Those that are worth showing, by the estimate that they are of.
        self.model_differences: dict[Estimate, Difference] = {}
        self.gaps: dict[Estimate, Difference] = {}
        for comparison, difference in zip(listed, self.differences, strict=True):
            is_gap = comparisons.of_model(estimate := comparison.estimate) is not comparison
            if _is_worth_comparing(estimate, is_gap):
                (self.gaps if is_gap else self.model_differences)[estimate] = difference
        self._by_metric: dict[object, list[Estimate]] = defaultdict(list)
        for estimate in estimates:
            self._by_metric[estimate.metric, estimate.group].append(estimate)
            self._by_metric[estimate.metric, estimate.group, estimate.model].append(estimate)

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics, in the order in which they were asked for."""
        return tuple(dict.fromkeys(estimate.metric for estimate in self.estimates))

    @property
    def attributes(self) -> list[str]:
        """The names that `by=` gave."""
        return list(dict.fromkeys(sample.group[0] for sample in self.samples if sample.group))

    @property
    def drawn_models(self) -> list[str | None]:
        """The models that have curves. Readers are points on them."""
        return [model for model in self.study.models if model not in (self.study.readers or ())]

    def __getitem__(self, metric: str) -> Estimate:
        return self.get(metric)

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics)

    def get(
        self,
        metric: str,
        *,
        model: str | int | None = None,
        group: Group | None = None,
        label: Any = None,
        threshold: float | str | None = None,
        average: AverageName | None = None,
    ) -> Estimate:
        """Look up one estimate. `model` and `threshold` may be left out where there is only one.

        `group` is an attribute and a value, as in `("sex", "F")`; a missing value is None.
        Without `label`, a metric that has labels gives the macro average, or `average`.

        Returns
        -------
        Estimate
            It has `value`, `low` and `high`. A `KeyError` says what there is instead.
        """
        if average not in (None, "macro"):
            if label is not None or average not in ("micro", "weighted"):
                raise KeyError(
                    'average is "macro", "micro" or "weighted", and goes without a label'
                )
            label = Average[average.upper()]
        model = str(model) if isinstance(model, Integral) else model  # a matrix's column
        group, label = canonical(group), canonical(label)
        metric = metric if (metric, None) in self._by_metric else resolve(metric, self.metrics)
        found = self._by_metric.get((metric, group, model)) or self._by_metric.get((metric, group))
        if not found:
            if metric not in self.metrics:
                hint = suggest(metric, self.metrics)
                raise KeyError(
                    f"no metric {metric!r}.{hint} The report has {some(self.metrics, 40)}"
                )
            groups = some(sample.group for sample in self.samples[1:]) or "no groups"
            raise KeyError(f"no group {group!r}; the report has {groups}")
        estimate = _narrow(found, metric, label=label, model=model, threshold=threshold)
        return self._unless_ambiguous(estimate, metric, model)

    def _unless_ambiguous[Found: (Estimate, Curve, ConfusionMatrix)](
        self, found: Found, subject: str, model: object
    ) -> Found:
        """What just one of several models has must not pass for another's."""
        if model is None and self.study.models[1:]:
            raise KeyError(f"{subject} needs model=; only {found.model!r} has it")
        return found

    def curve(self, name: str, *, model: str | None = None, label: Any = None) -> Curve:
        """One of the curves that `curves=` asked for.

        Returns
        -------
        Curve
            Its points, with their band.
        """
        found = [curve for curve in self.curves if curve.name == name]
        if not found:
            known = some(curve.name for curve in self.curves) or "none; evaluate with curves=True"
            raise KeyError(f"no curve {name!r}; the report has {known}")
        return self._unless_ambiguous(_narrow(found, name, label=label, model=model), name, model)

    def confusion_matrix(self, *, model: str | None = None) -> ConfusionMatrix:
        """Give a multiclass model's confusion matrix.

        Returns
        -------
        ConfusionMatrix
            It has `labels`, `counts` and `normalised(by)`.
        """
        if not self.confusion_matrices:
            raise KeyError("only a multiclass report with a metric such as sensitivity has one")
        return _narrow(self.confusion_matrices, "the confusion matrix", model=model)

    @spelt_out(WhichPair, {"reference": ...})
    def difference(
        self,
        metric: str,
        *,
        alternative: Alternative | None = None,
        margin: float = 0.0,
        **which: Unpack[WhichPair],
    ) -> Difference:
        """A model minus the baseline, or a group minus its reference.

        With `group` alone, the reference is everyone else unless `evaluate` or `reference=`
        here names a group. With `model` and `group`, the models are compared within the
        group unless `reference=` is given.

        The interval is always two-sided; `alternative` ("greater" or "less") makes the
        p-value one-sided. A positive `margin` makes it a test of non-inferiority: that the
        metric is worse by less than the margin.

        Returns
        -------
        Difference
            The difference, with its interval and p-value.
        """
        return self._comparisons.test(
            self._find(metric, **which), "difference", alternative, margin
        )

    @spelt_out(WhichPair, {"reference": ...})
    def ratio(
        self,
        metric: str,
        *,
        alternative: Alternative | None = None,
        margin: float = 0.0,
        **which: Unpack[WhichPair],
    ) -> Difference:
        """Compare as `difference` does, but by division. A `margin` of 0.1 allows 10% worse.

        Returns
        -------
        Difference
            The ratio, with its interval and the p-value against 1.
        """
        return self._comparisons.test(self._find(metric, **which), "ratio", alternative, margin)

    @spelt_out(WhichPair, {"reference": ...})
    def mcnemar(
        self,
        metric: str,
        *,
        alternative: Alternative | None = None,
        exact: bool = True,
        **which: Unpack[WhichPair],
    ) -> Difference:
        """Two models' difference in a share such as sensitivity, by McNemar's test.

        The interval agrees with the p-value. With clusters or weights the test is asymptotic.

        Returns
        -------
        Difference
            The difference, with its interval and p-value.
        """
        scale: Scale = "exact McNemar" if exact else "asymptotic McNemar"
        return self._comparisons.test(self._find(metric, **which), scale, alternative, 0.0)

    def _find(self, metric: str, **which: Any) -> Comparison:
        group, named = which.get("group"), which.get("model") is not None
        others = [model for model in self.study.models if model != self.study.baseline]
        if not named and len(others) == 1:
            which["model"] = others[0]
        estimate = self.get(metric, **{name: v for name, v in which.items() if name != "reference"})
        of_model = self._comparisons.of_model(estimate)
        if group is not None and ("reference" in which or not (named and of_model)):
            reference = which.get("reference", self._comparisons.default_reference(estimate))
            if isinstance(reference, tuple) and len(reference) == 2 and reference[0] == group[0]:
                reference = reference[1]  # written like a group
            return self._comparisons.of_group(estimate, canonical(reference))
        if "reference" in which:
            raise KeyError("reference= needs group=")
        if of_model is None:
            if self.study.baseline is None:
                raise KeyError("nothing to compare with: name a group, or evaluate with baseline=")
            if estimate.model != self.study.baseline:
                raise KeyError(f"the baseline {self.study.baseline!r} has no {estimate.metric}")
            raise KeyError(f"{estimate.model!r} is the baseline; name another model")
        return of_model

    def worst_cases(self, metric: str | None = None, n: int = SHOWN) -> list[dict[str, Any]]:
        """Records of the worst cases of masks, boxes or lesions, by default in the first metric."""
        columns = required(self.cases).worst(metric and resolve(metric, self.metrics), n)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @cached_property
    def _overall_labels(self) -> dict[str, Any]:
        labels = defaultdict(set)
        for estimate in self.estimates:
            labels[estimate.metric].add(estimate.label)
        return {metric: None if len(found) > 1 else found.pop() for metric, found in labels.items()}

    @cached_property
    def averaged_metrics(self) -> set[str]:
        """The metrics whose result without a label is a macro average."""
        return {e.metric for e in self.estimates if e.label is not None and self.averages_labels}

    @property
    def averages_labels(self) -> bool:
        """Whether a metric with labels is their average overall. Classes of size are pooled."""
        return self.study.task != "instances"

    def is_overall(self, result: Result) -> bool:
        """Whether it is what `get` gives without a label, or is at a horizon."""
        return bool(self.study.horizons or result.label == self._overall_labels[result.metric])

    def reference_of(self, attribute: str) -> Any:
        """Give the group that an attribute's others are compared with, or else everyone else."""
        return self._comparisons.gaps.references.get(attribute, EVERYONE_ELSE)

    def versus(self, difference: Difference) -> str:
        """Name what is subtracted. Of two groups, everyone else is the other one."""
        if difference.group is None or difference.versus != str(EVERYONE_ELSE):
            return difference.versus
        attribute, name = difference.group
        others = [group for group in self._comparisons.gaps.groups[attribute] if group != name]
        return difference.versus if others[1:] else text.group_value(others[0])

    def samples_of(self, attribute: str) -> list[Sample]:
        """Give the size of each group of an attribute."""
        samples = [
            sample for sample in self.samples if sample.group and sample.group[0] == attribute
        ]
        if not samples:
            known = some(sample.group[0] for sample in self.samples if sample.group) or "none"
            raise KeyError(f"no attribute {attribute!r}; by= gave {known}")
        return samples

    @spelt_out(Which)
    def groups(self, metric: str, attribute: str, **which: Unpack[Which]) -> list[Estimate]:
        """A metric in each group of an attribute.

        Returns
        -------
        list of Estimate
            One for each group, in their order.
        """
        return [self.get(metric, group=s.group, **which) for s in self.samples_of(attribute)]
