"""Match the names that a user typed to a file's header."""

import unicodedata
from collections.abc import Sequence

from fastmedeval.messages import some, suggest


def fold(name: str) -> str:
    """A spelling that ignores case, stray spaces and how accents are composed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(name: str, header: Sequence[str]) -> int:
    """The place of the one column with this name, spelt exactly so if there is a choice."""
    places = [place for place, found in enumerate(header) if found.strip() == name.strip()]
    places = places or [place for place, found in enumerate(header) if fold(found) == fold(name)]
    if not places:
        hint = suggest(name, header)
        raise ValueError(f"there is no column {name!r}.{hint} The columns are {some(header, 40)}")
    if len(places) > 1:
        raise ValueError(f"{len(places)} columns are named {name!r}; rename all but one")
    return places[0]
