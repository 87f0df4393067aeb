"""The patients that a bounded statistic rests on, which say how much the sample can have missed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fastmedeval.inference.design import Design
from fastmedeval.inference.limits import Bounds
from fastmedeval.inference.units import count_and_size

# The package's three constants. benchmarks/coverage checks them.
PSEUDO_PATIENT = 0.5  # the weight of the worst-case patient
LIGHT_PSEUDO_PATIENT = 0.25  # for the AUROC and boxes, where a patient is seldom all or nothing
STAKE_OF_A_RANKING = 0.5  # the share of its range that it loses as all its patients fail


@dataclass(frozen=True)
class Support:
    """The units in a statistic's denominator, such as the patients with cancer."""

    count: float
    size: float  # their effective number
    span: Bounds = (0.0, 1.0)  # the statistic if all of them failed, and if none did
    weight: float = PSEUDO_PATIENT
    stake: float = 1.0  # the share of the span that failures are taken to cost
    other_size: float = math.inf  # of the second sample, for a statistic of pairs
    binomial: bool = False  # a share of independent trials, which are the same for every model
    is_biased: bool = False  # upward, because it takes the best of many thresholds
    rarity: float = 0.0  # further weight for the lower limit, as rare classes flatter a mean
    is_delong: bool = False  # whether the variance is that of an AUROC's placement values

    @classmethod
    def of_all_rows(cls, design: Design, span: Bounds) -> Support:
        """Describe a mean over the rows."""
        return cls(*count_and_size(design), span)

    @classmethod
    def of_two_samples(cls, counts: Sequence[float], sizes: Sequence[float]) -> Support:
        """Describe P(X > Y). The smaller sample's uneven units show in the variance already."""
        (count, size), (_, other_size) = sorted(zip(counts, sizes, strict=True))
        weight, stake = LIGHT_PSEUDO_PATIENT, STAKE_OF_A_RANKING
        return cls(count, size, (0.0, 1.0), weight, stake, other_size, is_delong=True)

    @classmethod
    def of_mean(
        cls,
        parts: Sequence[Support],
        shares: Sequence[float],
        most: tuple[float, float],
        effect: float = 1.0,
    ) -> Support:
        """Describe a weighted mean of statistics, with at `most` this count and size.

        `effect` is the mean's variance over what it would be if the parts were independent.
        """
        pairs = list(zip(shares, parts, strict=True))
        count = 1 / sum(share * share / max(part.count, 1e-9) for share, part in pairs)
        size = 1 / sum(share * share / max(part.size, 1e-9) for share, part in pairs)
        low, high = (sum(share * part.span[end] for share, part in pairs) for end in (0, 1))
        return replace(
            parts[0],
            count=min(count / effect, most[0]),
            size=min(size / effect, most[1]),
            span=(low, high),
            binomial=False,
        )

    @property
    def has_two_samples(self) -> bool:
        """Whether the statistic is one of pairs, as the AUROC is."""
        return math.isfinite(self.other_size)

    @property
    def sizes(self) -> tuple[float, ...]:
        """The size of each sample that gets a pseudo-patient."""
        return (self.count, self.other_size) if self.has_two_samples else (self.size,)

    @property
    def width(self) -> float:
        """The length of the span."""
        return self.span[1] - self.span[0]
