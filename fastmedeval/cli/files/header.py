"""Match the names that a user typed to a file's header."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from fastmedeval.messages import some, suggest

SEARCHED_RECORDS = 100  # a header may follow a title, but not this far down


class HeaderMatch(NamedTuple):
    """One column of a selection."""

    place: int
    name: str
    stem: str  # what a wildcard stood for, or else the name


def fold(name: str) -> str:
    """A spelling that ignores case, stray spaces and how accents are composed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _named(name: str, header: Sequence[str]) -> list[HeaderMatch]:
    """The columns of this name, spelt exactly so if there is a choice."""
    places = [place for place, found in enumerate(header) if found.strip() == name.strip()]
    places = places or [place for place, found in enumerate(header) if fold(found) == fold(name)]
    return [HeaderMatch(place, name, name) for place in places]


def _fitting(pattern: str, header: Sequence[str]) -> list[HeaderMatch]:
    before, _, after = map(re.escape, pattern.partition("*"))
    fits = (re.fullmatch(f"{before}(.+){after}", found.strip(), re.I | re.S) for found in header)
    return [HeaderMatch(place, fit[0], fit[1]) for place, fit in enumerate(fits) if fit]


def _candidates(selection: str, header: Sequence[str]) -> dict[str, list[HeaderMatch]]:
    if found := _named(selection, header):
        return {selection: found}
    terms = [term.strip() for term in selection.split(",")]
    return {t: _named(t, header) or (_fitting(t, header) if "*" in t else []) for t in terms}


def count_found(selections: Sequence[str], header: Sequence[str]) -> int:
    """How many of the names and patterns a record has, were it the header."""
    return sum(
        bool(candidates) for each in selections for candidates in _candidates(each, header).values()
    )


def places_of(selections: Sequence[str], header: Sequence[str]) -> set[int]:
    """The columns that any of the names and patterns could mean."""
    terms = (found for each in selections for found in _candidates(each, header).values())
    return {match.place for found in terms for match in found}


def select(selection: str, header: Sequence[str]) -> list[HeaderMatch]:
    """The columns of a name, a pattern with one `*`, or a comma-separated list of either."""
    matches: dict[str, HeaderMatch] = {}
    for term, found in _candidates(selection, header).items():
        if not found:
            hint = suggest(term, header)
            raise ValueError(
                f"there is no column {term!r}.{hint} The columns are {some(header, 40)}"
            )
        for match in found:
            if matches.setdefault(match.name, match).place != match.place:
                n_alike = sum(other.name == match.name for other in found)
                raise ValueError(f"{n_alike} columns are named {match.name!r}; rename all but one")
    return list(matches.values())
