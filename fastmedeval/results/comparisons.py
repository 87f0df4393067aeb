"""A report's comparisons, between models and between groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.inference.contrasts import compare_groups
from fastmedeval.messages import some
from fastmedeval.results.hypotheses import Scale, decide
from fastmedeval.results.rows import (
    EVERYONE_ELSE,
    Alternative,
    Comparison,
    Difference,
    Estimate,
    Group,
    Result,
)

MAX_LISTED_GROUPS = 32
BASELINE = ("baseline",)  # no group is named by a tuple of one


def has_listed_complements(n_groups: int) -> bool:
    """Tell whether everyone else is evaluated for each group. Of two, it is the other group."""
    return 2 < n_groups <= MAX_LISTED_GROUPS


@dataclass(eq=False)
class Gaps:
    """What the gaps between groups follow from. Each list has the same order of estimates."""

    groups: Mapping[str, Sequence[Any]]  # by attribute
    references: Mapping[str, Any]
    ci: str | None
    estimates: dict[Group, list[Estimate]] = field(default_factory=dict)
    everyone_else: dict[Group, list[Estimate]] = field(default_factory=dict)
    correlations: dict[tuple[Group, object], Floats] = field(default_factory=dict)
    from_rows: Callable[[Gaps, Group, object], None] | None = None  # adds what is lacking

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"from_rows": None}  # a pickle must not carry the rows

    def add(self, group: Group, reference: object, correlations: Floats) -> None:
        """Note how a group's estimates correlate with another's, or with everyone else's."""
        self.correlations[group, reference] = correlations
        self.correlations[(group[0], reference), group[1]] = correlations

    def is_listed(self, attribute: str) -> bool:
        """Tell whether the tables hold an attribute's gaps."""
        n_groups = len(self.groups[attribute])
        return n_groups > 1 and (attribute in self.references or n_groups <= MAX_LISTED_GROUPS)

    def compare(self, group: Group, reference: Any) -> Iterator[Comparison]:
        """Give this group's comparisons, and those of the groups that they are adjusted with."""
        attribute, names = group[0], self.groups[group[0]]
        if len(names) == 1:
            raise KeyError(f"{attribute!r} has only one group, so there is nobody to compare with")
        if reference is not EVERYONE_ELSE and reference not in names:
            raise KeyError(f"no reference group {reference!r}; {attribute!r} has {some(names)}")
        is_alone = reference is EVERYONE_ELSE and not has_listed_complements(len(names))
        family = group if is_alone else attribute, reference
        n_tests = len(names) if is_alone and len(names) > 2 else 1  # two gaps are one test
        versus, other = "(missing)" if reference is None else str(reference), reference
        if reference is EVERYONE_ELSE and len(names) == 2:
            other = names[names[0] == group[1]]
        for member in [group] if is_alone else [(attribute, n) for n in names if n != reference]:
            if (member, other) not in self.correlations:
                if self.from_rows is None:
                    raise KeyError("this gap needs the rows, which a pickled report does not keep")
                self.from_rows(self, member, other)
            theirs = (
                self.everyone_else[member]
                if other is EVERYONE_ELSE
                else self.estimates[attribute, other]
            )
            rows = self.estimates[member], theirs, self.correlations[member, other].tolist()
            for place, (a, b, correlation) in enumerate(zip(*rows, strict=True)):
                sides = (a.limits, b.limits), (a.replicates, b.replicates)
                contrast = compare_groups(
                    *sides, self.ci, correlation, a.bounds, (a.n_units, b.n_units)
                )
                yield Comparison(a, versus, (family, place), contrast, n_tests)


def key_of(estimate: Result, against: object) -> tuple[object, ...]:
    """Identify a comparison by its subject and by what that is compared with."""
    return (
        estimate.metric,
        estimate.model,
        estimate.group,
        estimate.label,
        estimate.threshold,
        against,
    )


class Comparisons:
    """Finds a comparison, and tests it together with its family."""

    def __init__(self, of_models: Sequence[Comparison], gaps: Gaps) -> None:
        self.gaps = gaps
        # Scores some estimates of each model again, where the report keeps its rows.
        self.rivals: (
            Callable[[Sequence[Sequence[Estimate]]], tuple[Floats, list[Comparison]]] | None
        ) = None
        self._known: dict[object, Comparison] = {}
        self._decided: dict[object, dict[Comparison, Difference]] = {}
        self._families: dict[object, list[Comparison]] = {}
        self._add(of_models, BASELINE)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"rivals": None}  # a pickle must not carry the rows

    def _add(self, comparisons: Iterable[Comparison], against: object) -> None:
        families = defaultdict(list)
        with np.errstate(all="ignore"):
            for comparison in comparisons:
                families[comparison.family].append(comparison)
        self._families |= families
        self._known |= {
            key_of(c.estimate, against): c for family in families.values() for c in family
        }

    def of_model(self, estimate: Estimate) -> Comparison | None:
        """Find the comparison with the baseline."""
        return self._known.get(key_of(estimate, BASELINE))

    def default_reference(self, estimate: Estimate) -> Any:
        """Name what the estimate's group is compared with unless told otherwise."""
        assert estimate.group is not None
        return self.gaps.references.get(estimate.group[0], EVERYONE_ELSE)

    def of_group(self, estimate: Estimate, reference: Any) -> Comparison:
        """Find the comparison with a reference group or with everyone else."""
        assert estimate.group is not None
        if estimate.group[1] == reference:
            raise KeyError(f"{reference!r} is the reference; name another group")
        if key_of(estimate, reference) not in self._known:
            self._add(self.gaps.compare(estimate.group, reference), reference)
        return self._known[key_of(estimate, reference)]

    def listed(self, estimates: Sequence[Estimate]) -> Iterator[Comparison]:
        """Give the comparisons that belong in a table."""
        yield from filter(None, map(self.of_model, estimates))
        for estimate in estimates:
            if estimate.group is not None and self.gaps.is_listed(estimate.group[0]):
                reference = self.default_reference(estimate)
                if estimate.group[1] != reference:
                    yield self.of_group(estimate, reference)

    def test(
        self, comparison: Comparison, scale: Scale, alternative: Alternative | None, margin: float
    ) -> Difference:
        """Give the result, with its p-value adjusted over the family."""
        key = comparison.family, scale, alternative, margin
        if comparison not in self._decided.get(key, ()):
            family = self._families[comparison.family]
            self._decided[key] = dict(zip(family, decide(family, *key[1:]), strict=True))
        return self._decided[key][comparison]
