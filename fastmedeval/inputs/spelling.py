"""When two values are the same, and when they only look alike."""

import math
import re
import unicodedata
import uuid
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+", re.ASCII)


def canonical(value: Any) -> Any:
    """A value without its container, and text with its accents composed.

    A tensor of one number is that number, and a UUID is its text.
    """
    if isinstance(value, np.generic):
        plain = value if value.dtype.kind in "mM" else value.item()  # a long double stays one
        return plain if isinstance(plain, np.generic) else canonical(plain)
    if isinstance(value, str):
        return value if value.isascii() else unicodedata.normalize("NFC", value)
    if type(value) is tuple:
        return tuple(map(canonical, value))
    if isinstance(value, uuid.UUID):
        return str(value)
    if hasattr(value, "as_py"):  # an Arrow scalar
        return canonical(value.as_py())
    if hasattr(value, "item") and hasattr(value, "shape"):
        return canonical(value.item()) if math.prod(value.shape) == 1 else value.tolist()
    return value


def as_number(value: object) -> float | None:
    """The number that a value is or spells, if any."""
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value.strip()) else None
    return float(value) if isinstance(value, Real) else None


def as_text(value: object) -> str:
    """Bytes as the text that they hold, and anything else as it prints."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def loose(value: object) -> str:
    """A spelling that ignores the type, case, spaces around it and a whole number's `.0`."""
    if type(value) is tuple:
        return "\0".join(map(loose, value))
    text = as_text(value)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    text = text.strip().casefold()
    return whole[1] if "." in text and (whole := _WHOLE_WITH_POINT.fullmatch(text)) else text


def lookalikes(distinct: Iterable[Any], spell: Callable[[Any], str] = loose) -> list[list[Any]]:
    """The sets of different values that share a spelling."""
    alike: dict[str, list[Any]] = {}
    for value in distinct:
        alike.setdefault(spell(value), []).append(value)
    return [values for values in alike.values() if values[1:]]
