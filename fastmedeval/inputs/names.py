"""Pair a table's columns with classes or findings, by name wherever they have one."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastmedeval.errors import InputError
from fastmedeval.inputs.spelling import canonical
from fastmedeval.messages import some

BY_POSITION = "To pair the columns by position, pass them as a matrix, such as frame.to_numpy()"
_WORD = re.compile(
    r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?"  # a number; a hyphen after a word is no minus
    r"|[^\W\d_]+?(?:(?<=[a-z])(?=[A-Z])|(?![^\W\d_]))"  # letters, up to a hump of camelCase
    r"|[+<>=]"
)
_DEFAULT_HEADERS = (("", 0), ("column_", 0), ("column_", 1), ("f", 0), ("V", 1))
_SHORTEST_ABBREVIATION = 3
_MOST_LISTED = 50


class Match(NamedTuple):
    """What two lists of names have in common."""

    places: dict[int, int]  # for each wanted name that was found, the place of its column
    stems: Sequence[Any]  # the columns' names, without the prefix or suffix that was ignored


def _words(name: object) -> list[re.Match[str]]:
    return list(_WORD.finditer(unicodedata.normalize("NFKC", str(name))))


def _span(words: Sequence[re.Match[str]]) -> str:
    return words[0].string[words[0].start() : words[-1].end()] if words else ""


def _plain(word: str) -> str:
    """1.0 and 01 are 1."""
    whole = re.fullmatch(r"(-?\d{1,18})(\.0+)?", word)
    return str(int(whole[1])) if whole else word


def _n_shared(parts: Sequence[Sequence[Any]]) -> int:
    """The length of what all of them start with."""
    same = (len(set(place)) == 1 for place in zip(*parts, strict=False))
    return sum(itertools.takewhile(bool, same))


def _spellings(names: Sequence[Any]) -> Iterator[tuple[Sequence[Any], Sequence[Any]]]:
    """Keys to compare the names by, the strictest first, each with the stems behind them."""
    yield list(map(canonical, names)), names
    yield list(map(str, names)), names
    words = list(map(_words, names))
    texts = [[_plain(word[0]) for word in name_words] for name_words in words]
    folded = [[word.casefold() for word in text] for text in texts]
    most = min(map(len, words)) - 1 if names[1:] else 0
    ends = _n_shared(folded), _n_shared([name_words[::-1] for name_words in folded])
    for start, end in itertools.product(*(range(max(min(n, most), 0) + 1) for n in ends)):
        kept = slice(start, -end or None)
        stems = [_span(word[kept]) for word in words]
        for spelt in (texts, folded):
            yield (
                ["".join(name_words[kept]) for name_words in spelt],
                stems if start or end else names,
            )
    joined = ["".join(name_words) for name_words in folded]
    if not any(character.isdigit() for text in joined for character in text):
        start, end = _n_shared(joined), _n_shared([text[::-1] for text in joined])
        yield (stems := [text[start : -end or None] for text in joined]), stems


def match_names(names: Sequence[Any], wanted: Sequence[Any]) -> Match:
    """The most of `wanted` that one way of spelling finds among `names`.

    Case, separators, and a prefix or suffix that all of one list share may be ignored.
    """
    best = Match({}, names)
    for keys, stems in _spellings(names):
        columns = {key: place for place, key in enumerate(keys) if key != ""}
        for spelling, _ in _spellings(wanted) if len(set(keys)) == len(keys) else ():
            places = {i: columns[key] for i, key in enumerate(spelling) if key in columns}
            if len(set(places.values())) == len(places) > len(best.places):
                best = Match(places, stems)
                if len(places) == len(wanted):
                    return best
    return best


def matches_all(names: Sequence[Any], wanted: Sequence[Any]) -> bool:
    """Whether every wanted name has its column."""
    return len(match_names(names, wanted).places) == len(wanted)


def _resemblances(names: Sequence[Any], wanted: Sequence[Any]) -> dict[int, set[int]]:
    """Find the columns that share a word with a wanted name, whole or abbreviated."""

    def telling_words(listed: Sequence[Any]) -> list[set[str]]:
        words = [{_plain(word[0]).casefold() for word in _words(name)} for name in listed]
        common = set.intersection(*words) if listed[1:] else set()
        return [each - common for each in words]

    def abbreviations(word: str) -> set[str]:
        ends = range(_SHORTEST_ABBREVIATION, len(word) * word.isalpha())
        return {word, *(word[:end] for end in ends)}

    whole: dict[str, set[int]] = {}
    begun: dict[str, set[int]] = {}
    for place, words in enumerate(telling_words(names)):
        for word in words:
            whole.setdefault(word, set()).add(place)
            for start in abbreviations(word):
                begun.setdefault(start, set()).add(place)
    found = (
        {p for w in words for p in begun.get(w, ())}
        | {p for w in words for start in abbreviations(w) for p in whole.get(start, ())}
        for words in telling_words(wanted)
    )
    return {i: places for i, places in enumerate(found) if places}


def is_default_header(names: Sequence[Any]) -> bool:
    """Whether a library numbered the columns because nobody named them."""
    return any(
        all(str(name) == f"{prefix}{first + place}" for place, name in enumerate(names))
        for prefix, first in _DEFAULT_HEADERS
    )


class Pairing:
    """Puts the columns of each table in the order of `wanted`, and notes what it did."""

    def __init__(self, wanted: Sequence[Any], noun: str, *, stated: bool = False) -> None:
        """`stated` says that the user gave `wanted` as the order of the columns."""
        self._wanted, self._noun, self._stated = wanted, noun, stated
        self._unrelated: dict[str, Sequence[Any]] = {}
        self.notes: list[str] = []

    def places(self, names: Sequence[Any] | None, n_columns: int, argument: str) -> list[int]:
        """The column of each wanted name. A match of only some names is an error."""
        wanted, in_order = self._wanted, list(range(n_columns))
        found = {} if names is None else match_names(names, wanted).places
        if n_columns != len(wanted):
            listed = f" ({some(names)})" if names else ""
            raise InputError(
                argument,
                f"{argument} has {n_columns} columns{listed}, but y_true has {len(wanted)} "
                f"{self._noun}: {some(wanted)}",
            )
        if names is None:
            return in_order
        if len(found) == n_columns:
            places = [found[i] for i in in_order]
            self._note(argument, "name", [names[place] for place in places])
            return places
        if not is_default_header(names):
            self._check_position(names, found, argument)
            self._note(argument, "position", names)
        return in_order

    def _check_position(self, names: Sequence[Any], found: dict[int, int], argument: str) -> None:
        related = _resemblances(names, self._wanted) | {i: {place} for i, place in found.items()}
        if related and not (self._stated and all(i in places for i, places in related.items())):
            lacking = (name for i, name in enumerate(self._wanted) if i not in found)
            spare = (name for place, name in enumerate(names) if place not in found.values())
            raise InputError(
                argument,
                f"{argument} matches the {self._noun} only in part: no column is named for "
                f"{some(lacking)}, and nothing for {some(spare)}. Rename them alike. {BY_POSITION}",
            )
        for other, theirs in self._unrelated.items():
            if any(i != place for i, place in match_names(names, theirs).places.items()):
                raise ValueError(
                    f"{other} and {argument} have their columns in different orders, and these do "
                    f"not name the {self._noun} {some(self._wanted)}. Rename them alike, or give "
                    f"both one order. {BY_POSITION}"
                )
        self._unrelated = self._unrelated or {argument: names}

    def _note(self, argument: str, how: str, names: Sequence[Any]) -> None:
        pairs = list(zip(names, self._wanted, strict=True))
        if any(str(name) != str(partner) for name, partner in pairs):
            listed = ", ".join(
                f"{name!r} for {partner!r}" for name, partner in pairs[:_MOST_LISTED]
            )
            more = ", ..." * bool(pairs[_MOST_LISTED:])
            self.notes.append(f"The columns of {argument} were taken by {how}: {listed}{more}.")
