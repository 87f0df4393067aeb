"""Dates as people spell them. A spelling that fits two orders of day and month is an error."""

import contextlib
import datetime
import re
from collections import defaultdict
from collections.abc import Sequence

TIME = r"(?:T|,? +)\d{1,2}:\d\d.*$"
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", re.I)
_NUMERIC = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_FORMATS = (*_NUMERIC, *_NAMED)
_DOTTED = ("%Y %m %d", "%d %m %Y", "%d %m %y")  # with full stops, the month is never first

Day = datetime.date | None


class AmbiguousDateError(ValueError):
    """`place` is the first text that can be read in two ways."""

    def __init__(self, place: int) -> None:
        super().__init__(place)
        self.place = place


def _parse(text: str, pattern: str) -> Day:
    with contextlib.suppress(ValueError):
        return datetime.datetime.strptime(text, pattern).date()
    return None


def _words(text: str) -> str:
    """The day, month and year in the text's order, with a month's name cut to three letters."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", _ORDINAL.sub("", _WEEKDAY.sub("", text)))
    return " ".join(w[:3] if w.isalpha() else w for w in re.findall(r"\d+|[^\W\d]+", text))


def _shape(text: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d{1,2}", "9", text))


def read_days(texts: Sequence[str], date_format: str | None) -> list[Day]:
    """None where a text is no date. Texts of one shape are read in one order.

    Without a format, the texts must have no `TIME`.
    """
    if date_format is not None:
        return [_parse(t, date_format) or _parse(re.sub(TIME, "", t), date_format) for t in texts]
    places: dict[str, list[int]] = defaultdict(list)
    for place, text in enumerate(texts):
        places[_shape(text)].append(place)
    days: list[Day] = [None] * len(texts)
    for shape, shape_rows in places.items():
        words = [_words(texts[place]) for place in shape_rows]
        formats = _DOTTED if re.fullmatch(r"9+\. ?9\. ?9+\.?", shape) else _FORMATS
        readings = [[_parse(text, pattern) for text in words] for pattern in formats]
        best = min(readings, key=lambda reading: reading.count(None))
        for other in (reading for reading in readings if None not in reading):
            for place, day, rival in zip(shape_rows, best, other, strict=True):
                if day != rival:
                    raise AmbiguousDateError(place)
        for place, day in zip(shape_rows, best, strict=True):
            days[place] = day
    return days
