"""Bytes as UTF-8, which Arrow reads."""

import codecs

import charset_normalizer

_USUAL = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "cp1252": "Windows-1252",
}
_ENOUGH_ASCII = 1 << 20  # the rest could tell nothing more
_ADVICE = "name its encoding with --encoding"


def _likeliest(content: bytes) -> str:
    fits = charset_normalizer.from_bytes(content, cp_isolation=list(_USUAL), threshold=10)
    # Other text is almost never valid UTF-8, however much likelier its letters look.
    best = max(fits, key=lambda f: f.encoding == "utf_8" and b"\0" not in content, default=None)
    if best is None:
        raise ValueError(
            "it is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet, nor a workbook; "
            f"if it is other text, {_ADVICE}"
        )
    return best.encoding


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text, and a note if it was not UTF-8 already."""
    used = encoding or _likeliest(content[:_ENOUGH_ASCII] if content.isascii() else content)
    try:
        text = content if used == "utf_8" and not encoding else content.decode(used).encode()
    except LookupError:
        raise ValueError(f"{used!r} is no encoding of text; {_ADVICE}") from None
    except UnicodeError as error:
        raise ValueError(f"it is not text in {used} ({error}); {_ADVICE}") from None
    doubt = f"; if letters look wrong, {_ADVICE}" * (encoding is None and used == "cp1252")
    notes = [f"was read as {encoding or _USUAL[used]}{doubt}"] * (text != content)
    return text.removeprefix(codecs.BOM_UTF8), notes
