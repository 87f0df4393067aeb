"""Numbers as journals print them, as in "60.7% (37/61; 47.2 to 72.7)"."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from fastmedeval.report import text
from fastmedeval.results.rows import Difference, Estimate

_MOST_DIGITS = 10
_USUAL = 3  # decimals, or one of a percentage


def _decimals_for(result: Any, at_least: int) -> int:
    """Show two digits of the interval's half-width, or one where that takes over three decimals."""
    margins = [abs(end - result.value) for end in (result.low, result.high) if math.isfinite(end)]
    if 0 < (margin := sum(margins) / max(len(margins), 1)) < math.inf:
        first = -math.floor(math.log10(margin))
        return max(min(first + 1, max(first, _USUAL)), at_least)
    size = abs(result.value) if math.isfinite(result.value) else 0
    return max(2 - math.floor(math.log10(size)), at_least) if size else _USUAL


def _apart(decimals: int, landmarks: list[tuple[float, float]]) -> int:
    """Add up to three decimals, so that no number is rounded onto a landmark that it misses."""
    misses = [(x, mark) for x, mark in landmarks if abs(x - mark) > 1e-12]
    for more in range(decimals, decimals + 4):
        if all(round(x, more) != mark for x, mark in misses):
            return more
    return decimals


def _write(number: float, decimals: int, in_percent: bool) -> str:
    if math.isnan(number):
        return "undefined"
    if in_percent:
        number, decimals = 100 * number, max(decimals - 2, 0)
    return (
        f"{number:z,.{decimals}f}"
        if decimals <= _MOST_DIGITS and abs(number) < 1e12
        else f"{number:z.3g}"
    )


def threshold(value: float) -> str:
    """Write a threshold with four digits, or with more where it would pass for a whole number."""
    for digits in range(4, 16):
        written = f"{value:.{digits}g}"
        if "e+" not in written and (float(written) == value or not float(written).is_integer()):
            return written
    return f"{value:.4g}"


def pvalue(p: float) -> str:
    """Write a p-value, never rounded onto 0.05."""
    if math.isnan(p):
        return ""
    if not 0.001 <= p <= 0.99:
        return "<0.001" if p < 0.001 else ">0.99"
    return f"{p:.{2 if p >= 0.1 else _apart(3, [(p, 0.05)])}f}"


def p_equals(p: float) -> str:
    """Write a p-value for a sentence."""
    written = pvalue(p)
    return written and f"p{'=' * written[0].isdigit()}{written}"


@dataclass(frozen=True)
class Journal:
    """`digits` is the number of decimals, of which a percentage has two fewer."""

    digits: int | None = None

    def __post_init__(self) -> None:
        digits: object = self.digits
        if digits is not None and not (
            isinstance(digits, Integral) and 0 <= int(digits) <= _MOST_DIGITS
        ):
            raise ValueError(
                f"digits must be a whole number from 0 to {_MOST_DIGITS}, not {digits!r}"
            )

    def _decimals(self, result: Any, like: Estimate | None) -> int:
        if like and like.is_count and float(result.value).is_integer():
            return 0
        if self.digits is not None:
            return self.digits
        landmarks = []
        if isinstance(result, Difference):
            landmarks = [(end, result.null_value) for end in (result.low, result.high)]
        elif isinstance(result, Estimate):
            landmarks = [(result.value, bound) for bound in result.bounds]
        is_narrow = like.bounds[1] - like.bounds[0] <= 2 if like else abs(result.value) < 1
        return _apart(_decimals_for(result, _USUAL * is_narrow), landmarks)

    def parts(self, result: Any, like: Estimate | None = None) -> tuple[str, str]:
        """Write a value and its interval. A difference is written `like` its estimates."""
        numbers, is_estimate = (result.value, result.low, result.high), isinstance(result, Estimate)
        like = result if is_estimate else like
        in_percent, decimals = bool(like and like.is_share), self._decimals(result, like)
        value, low, high = (_write(number, decimals, in_percent) for number in numbers)
        if like and like.metric == "threshold" and not math.isnan(result.value):
            value, low, high = map(threshold, numbers)
        elif in_percent and not math.isnan(result.value):
            value += "%" if is_estimate else " points"
        return value, "" if math.isnan(result.low) else f"{low} to {high}"

    def cell(
        self,
        result: Any,
        like: Estimate | None = None,
        *,
        level: float | None = None,
        then: str = "",
    ) -> str:
        """Write a result with its counts and its interval, which a `level` names."""
        if result is None:
            return ""
        value, interval = self.parts(result, like)
        if interval and level is not None:
            interval = f"{text.percent(level)} CI {interval}"
        counts = "{:,}/{:,}".format(*result.fraction) if getattr(result, "fraction", None) else ""
        details = "; ".join(filter(None, [counts, interval, then]))
        return f"{value} ({details})" if details else value
