"""Messages in terms of the flags that a command has."""

import itertools
import re
from collections.abc import Collection

lazy from fastmedeval.inputs.names import BY_POSITION

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_KEYWORD = r"(?<![\w/\\.-])(?P<name>[a-z][a-z_]*)(?:(?P<equals>=(?:True\b)?)|(?![\w/\\[-]|\.\w))"
_FLAG = re.compile(r"(?<![\w/\\.-])--[a-z][a-z-]*")
_ARGUMENTS = {"y_true": "truth", "y_score": "score", "y_pred": "score"}
_PHRASES = {
    "fme.bands": "--bands",
    "pass y_true=None": "leave out --truth",
    "logits=False": "--no-logits",
}
_BY_POSITION = "To pair them in the order of --labels or of the truth's columns, add --by-position"
_LONGEST_QUOTE = 200


def _without_foreign_advice(message: str, flags: Collection[str]) -> str:
    """The cause, which comes first, and those other clauses whose flags the command has."""
    masked = re.sub(_QUOTED, lambda quoted: "_" * len(quoted[0]), message)
    cuts = [0, *(stop.start() for stop in re.finditer(r"[.;] ", masked)), len(message)]
    return "".join(
        message[start:end]
        for start, end in itertools.pairwise(cuts)
        if not start or all(flag in flags for flag in _FLAG.findall(masked[start:end]))
    )


def for_command(message: str, flags: Collection[str], typed: Collection[str]) -> str:
    """Python's keywords become flags. What is quoted, or was `typed` by the user, stays."""

    def reworded(match: re.Match[str]) -> str:
        if (name := match["name"]) is None:
            quote = match[0]
            return quote if len(quote) < _LONGEST_QUOTE else f"{quote[:40]}...{quote[-1]}"
        flag = "--" + _ARGUMENTS.get(name, name).replace("_", "-")
        if flag not in flags or not (match["equals"] or ("_" in name and name not in typed)):
            return match[0]
        has_value = match["equals"] == "=" and message[match.end() :][:1] not in ",;. "
        return flag + " " * has_value

    for phrase, wording in (_PHRASES | {BY_POSITION: _BY_POSITION}).items():
        message = message.replace(phrase, wording)
    return _without_foreign_advice(re.sub(f"{_QUOTED}|{_KEYWORD}", reworded, message), flags)
