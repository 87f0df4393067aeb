"""A report's comparisons: between models from the start, between groups on demand."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from fastmedeval.results.hypotheses import Scale, decide
from fastmedeval.results.rows import (
    EVERYONE_ELSE,
    Alternative,
    Comparison,
    Difference,
    Estimate,
    Group,
)

_BASELINE = ("baseline",)  # no group is named by a tuple of one


class GapSource(Protocol):
    """Computes gaps between groups from the rows."""

    references: Mapping[str, Any]
    listed: frozenset[str]  # the attributes whose gaps the tables hold

    def compute(self, group: Group, reference: Any) -> list[Comparison]:
        """A group's comparisons, and the rest of their families."""


def _key(estimate: Estimate, against: object) -> tuple[object, ...]:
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

    def __init__(self, of_models: Sequence[Comparison], gaps: GapSource | None) -> None:
        self.references: Mapping[str, Any] = {} if gaps is None else gaps.references
        self._gaps, self._listed = gaps, frozenset() if gaps is None else gaps.listed
        self._known: dict[object, Comparison] = {}
        self._decided: dict[object, dict[Comparison, Difference]] = {}
        self._families: dict[object, list[Comparison]] = {}
        self._add(of_models, _BASELINE)

    def _add(self, comparisons: Iterable[Comparison], against: object) -> None:
        families = defaultdict(list)
        for comparison in comparisons:
            families[comparison.family].append(comparison)
        self._families |= families
        self._known |= {_key(c.estimate, against): c for own in families.values() for c in own}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_gaps": None}  # a pickle must not carry the rows

    def of_model(self, estimate: Estimate) -> Comparison | None:
        """Against the baseline."""
        return self._known.get(_key(estimate, _BASELINE))

    def default_reference(self, estimate: Estimate) -> Any:
        """What the estimate's group is compared with unless told otherwise."""
        assert estimate.group is not None
        return self.references.get(estimate.group[0], EVERYONE_ELSE)

    def of_group(self, estimate: Estimate, reference: Any) -> Comparison:
        """Against a reference group or everyone else."""
        assert estimate.group is not None
        if estimate.group[1] == reference:
            raise KeyError(f"{reference!r} is the reference; name another group")
        if _key(estimate, reference) not in self._known:
            if self._gaps is None:
                raise KeyError("this gap needs the rows, which a pickled report does not keep")
            self._add(self._gaps.compute(estimate.group, reference), reference)
        return self._known[_key(estimate, reference)]

    def listed(self, estimates: Sequence[Estimate]) -> Iterator[Comparison]:
        """Those that belong in a table."""
        yield from filter(None, map(self.of_model, estimates))
        for estimate in estimates:
            if estimate.group is not None and estimate.group[0] in self._listed:
                reference = self.default_reference(estimate)
                if estimate.group[1] != reference:
                    yield self.of_group(estimate, reference)

    def test(
        self, comparison: Comparison, scale: Scale, alternative: Alternative | None, margin: float
    ) -> Difference:
        """The result, with its p-value adjusted over the family."""
        key = comparison.family, scale, alternative, margin
        if comparison not in self._decided.get(key, ()):
            family = self._families[comparison.family]
            self._decided[key] = dict(zip(family, decide(family, *key[1:]), strict=True))
        return self._decided[key][comparison]
