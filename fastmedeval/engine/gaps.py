"""Each group's gap to a reference group or to everyone else.

Everyone else is nearly the whole cohort, once for every group. Working that out only when
it is asked for keeps an evaluation's cost in proportion to its rows.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval.engine.fitting import Fitter, Subset
from fastmedeval.messages import some
from fastmedeval.results.rows import EVERYONE_ELSE, Comparison, Group

MAX_LISTED_GROUPS = 32


class Gaps:
    """Refits groups on demand, under the draws of the original evaluation."""

    def __init__(self, fitter: Fitter, subsets: Sequence[Subset]) -> None:
        self._fitter = fitter
        self._groups: dict[str, dict[Any, Subset]] = {}
        for subset in subsets:
            if subset.group is not None:
                self._groups.setdefault(subset.group[0], {})[subset.group[1]] = subset
        self.references: Mapping[str, Any] = fitter.settings.reference
        self.listed = frozenset(
            attribute
            for attribute, groups in self._groups.items()
            if len(groups) > 1
            and (attribute in self.references or len(groups) <= MAX_LISTED_GROUPS)
        )

    def compute(self, group: Group, reference: Any) -> list[Comparison]:
        """This group's comparisons, and those of the groups that they are adjusted with."""
        attribute, name = group
        groups = self._groups[attribute]
        if len(groups) == 1:
            raise KeyError(f"{attribute!r} has only one group, so there is nobody to compare with")
        if reference is not EVERYONE_ELSE and reference not in groups:
            raise KeyError(f"no reference group {reference!r}; {attribute!r} has {some(groups)}")
        with np.errstate(all="ignore"):
            if reference is not EVERYONE_ELSE:
                others = [own for key, own in groups.items() if key != reference]
                return self._against(others, groups[reference], reference, (attribute, reference))
            if len(groups) == 2:  # two gaps, but one test
                first, second = groups.values()
                own, other = (first, second) if groups[name] is first else (second, first)
                return self._against([own], other, reference, group)
            if len(groups) > MAX_LISTED_GROUPS:
                return self._against_the_rest(groups[name], group, n_tests=len(groups))
            return [c for own in groups.values() for c in self._against_the_rest(own, attribute)]

    def _against_the_rest(
        self, subset: Subset, family: object, n_tests: int = 1
    ) -> list[Comparison]:
        design = self._fitter.settings.design
        outside = np.ones(design.n_rows, bool)
        outside[subset.rows] = False
        rows = np.flatnonzero(outside)
        rest = Subset(None, rows, design.subset(rows))
        return self._against([subset], rest, EVERYONE_ELSE, family, n_tests)

    def _against(
        self, subsets: list[Subset], other: Subset, reference: Any, family: object, n_tests: int = 1
    ) -> list[Comparison]:
        task, fit_one = self._fitter.task, self._fitter.fit([other, *subsets])
        versus = "(missing)" if reference is None else str(reference)
        comparisons = []
        for model in task.models:
            for position in (i for i, r in enumerate(task.requests(model)) if r.point is None):
                against = fit_one(model, other, position)
                own_family = "groups", reference is EVERYONE_ELSE, family, model, position
                for subset in subsets:
                    fit = fit_one(model, subset, position)
                    contrast = fit.compare(against)
                    comparisons.append(
                        Comparison(fit.estimate, versus, own_family, contrast, n_tests)
                    )
        return comparisons
