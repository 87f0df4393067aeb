"""Estimates as one level of names and numbers, which experiment trackers take."""

import re
from collections.abc import Iterable

from fastmedeval.results.rows import Difference, Result

_UNSAFE = re.compile(r"[^\w .-]|^\.|\.$")  # trackers make files of the names
_SPELT = {">=": "from ", "<": "under "}


def _safe(part: object) -> str:
    text = " ".join(map(str, part)) if isinstance(part, tuple) else str(part)
    for sign, words in _SPELT.items():
        text = text.replace(sign, words)
    return _UNSAFE.sub("_", text)


def _name(result: Result) -> str:
    parts = [result.model, result.metric, result.label]
    parts += [] if result.threshold is None else [f"at {result.threshold}"]
    parts += [] if result.group is None else [f"{result.group[0]} {_safe(result.group[1])}"]
    parts += [f"minus {result.versus}"] if isinstance(result, Difference) else []
    return "/".join(_safe(part) for part in parts if part is not None)


def flatten(results: Iterable[Result], prefix: str, intervals: bool) -> dict[str, float]:
    """Name each value by what it is of. Names that would be equal are numbered."""
    flat: dict[str, float] = {}
    ends = ["", "/low", "/high"] if intervals else [""]
    for result in results:
        name = stem = prefix + _name(result)
        count = 1
        while any(name + end in flat for end in ends):
            name = f"{stem} {(count := count + 1)}"
        values = map(float, (result.value, result.low, result.high))
        flat.update((name + end, value) for end, value in zip(ends, values, strict=False))
    return flat
