"""Estimate an attribute's groups, and what their gaps to each other or to everyone else need.

A gap follows from two estimates and their correlation, so a report can do without the rows.
Only where the groups are too many to pair them all does it keep the rows, and score on demand.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.engine.estimating import Estimates, estimate
from fastmedeval.engine.scoring import Scoring, Subset
from fastmedeval.inference.contrasts import correlation, takes_replicates
from fastmedeval.inference.design import Design
from fastmedeval.inference.influence import Influence, covariances
from fastmedeval.results.comparisons import MAX_LISTED_GROUPS, Gaps, has_listed_complements
from fastmedeval.results.rows import EVERYONE_ELSE, Group


def correlations(first: Estimates, second: Estimates, ci: str | None, may_share: bool) -> Floats:
    """Correlate two subsets' statistics; NaN where that is left to the replicates."""
    pairs = list(zip(first.statistics.values(), second.statistics.values(), strict=True))
    found = np.array([math.nan if takes_replicates(a, b, ci) else 0.0 for a, b in pairs])
    if not (may_share or first.subset.design.is_stratified):
        return found
    places = np.flatnonzero(found == 0).tolist()
    mine, theirs = (
        [influence for i in places if (influence := pairs[i][side].influence)] for side in (0, 1)
    )
    for place, covariance in zip(
        places, covariances(mine, theirs, may_share).tolist(), strict=True
    ):
        if covariance:
            found[place] = correlation(
                covariance, *(statistic.variance for statistic in pairs[place])
            )
    return found


def _without_rows(found: Estimates) -> Estimates:
    """Keep what the gaps of a group need if no other shares its units or its strata."""
    nobody, unmeasured = Design(0, 0), Influence(())
    statistics = {
        key: replace(statistic, design=nobody, influence=statistic.influence and unmeasured)
        for key, statistic in found.statistics.items()
    }
    return found._replace(subset=Subset(found.subset.group, nobody, {}, []), statistics=statistics)


def subsets_of(scoring: Scoring, name: str) -> Iterator[Subset]:
    """Score the groups, the reference first, and then everyone else for each that needs it."""
    attribute, references = scoring.settings.attributes[name], scoring.settings.reference
    members = dict(attribute.members())
    for group in sorted(
        members, key=lambda group: name not in references or group != references[name]
    ):
        yield scoring.subset((name, group), members.pop(group))
    for group in attribute.groups if _has_rest(scoring, name) else ():
        yield scoring.subset(None, attribute.others(group))


def _has_rest(scoring: Scoring, name: str) -> bool:
    groups = scoring.settings.attributes[name].groups
    return name not in scoring.settings.reference and has_listed_complements(len(groups))


def estimate_groups(
    scoring: Scoring, name: str, subsets: Iterator[Subset], gaps: Gaps, same_truth: bool
) -> Iterator[Estimates]:
    """Take an attribute's `subsets_of` from a stream, and add their pairings to the gaps."""
    settings, attribute = scoring.settings, scoring.settings.attributes[name]
    may_share, held = attribute.splits_units(settings.design), list[Estimates]()
    pairs_all = len(attribute.groups) <= MAX_LISTED_GROUPS and attribute.has_all_gaps
    for subset in itertools.islice(subsets, len(attribute.groups)):
        found = estimate(subset, scoring.batchings, settings, settings.baseline, same_truth)
        assert subset.group is not None
        gaps.estimates[subset.group] = list(found.estimates.values())
        for other in held:
            assert other.subset.group is not None
            linked = correlations(found, other, settings.ci, may_share)
            gaps.add(subset.group, other.subset.group[1], linked)
        if pairs_all or (name in settings.reference and not held):
            is_linked = may_share or settings.design.is_stratified
            held.append(found if is_linked else _without_rows(found))
        yield found
        del found, subset  # so that their rows are freed before the next are taken
    while held and _has_rest(scoring, name):
        _add_rest(scoring, held.pop(0), next(subsets), gaps, may_share)


def _add_rest(
    scoring: Scoring, group: Estimates, rest: Subset, gaps: Gaps, may_share: bool
) -> None:
    assert group.subset.group is not None
    others = estimate(rest, scoring.batchings, scoring.settings)
    gaps.everyone_else[group.subset.group] = list(others.estimates.values())
    found = correlations(group, others, scoring.settings.ci, may_share)
    gaps.add(group.subset.group, EVERYONE_ELSE, found)


@dataclass(frozen=True)
class KeptRows:
    """Pairs groups on demand, under the draws of the original evaluation."""

    scoring: Scoring

    def __call__(self, gaps: Gaps, group: Group, reference: object) -> None:
        """Add one group's pairing with everyone else, or all groups' with a reference."""
        scoring, name, settings = self.scoring, group[0], self.scoring.settings
        members = dict(settings.attributes[name].members())
        may_share = settings.attributes[name].splits_units(settings.design)
        if reference is EVERYONE_ELSE:
            others = settings.attributes[name].others(group[1])
            wanted = [(group, members[group[1]]), (None, others)]
        else:
            wanted = [
                ((name, member), members.pop(member))
                for member in dict.fromkeys([reference, *members])
            ]
        with np.errstate(all="ignore"):
            subsets = scoring.resampled(itertools.starmap(scoring.subset, wanted))
            first = estimate(next(subsets), scoring.batchings, settings)
            for subset in subsets:
                if subset.group is None:
                    _add_rest(scoring, first, subset, gaps, may_share)
                else:
                    found = estimate(subset, scoring.batchings, settings)
                    gaps.add(
                        subset.group, reference, correlations(found, first, settings.ci, may_share)
                    )
