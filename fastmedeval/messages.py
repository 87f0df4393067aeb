"""Small pieces of messages."""

import difflib
import importlib
import unicodedata
from collections.abc import Iterable
from types import ModuleType


def suggest(word: object, choices: Iterable[object]) -> str:
    """A hint at the nearest choice, ready to append to a message."""
    spellings = {str(choice).lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def some(items: Iterable[object], most: int = 12) -> str:
    """The first few distinct items."""
    distinct = list(dict.fromkeys(map(repr, items)))
    return ", ".join(distinct[:most]) + (", ..." if distinct[most:] else "")


def printable(text: object) -> str:
    """Text that cannot move the cursor or colour a terminal."""
    if (text := str(text)).isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in ("Cc", "Cf", "Cs")
        else character
        for character in text
    )


def optional(module: str, install: str) -> ModuleType:
    """Import a package that the base install lacks, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this needs {module}: pip install {install}") from error
