"""Tell a cell of several lines from a stray quotation mark, which swallows the rows after it."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence

from fastmedeval.cli.files.missing import WORDS


def spanning_records(
    lines: Iterable[str], separator: str
) -> Iterator[tuple[int, list[str], list[str]]]:
    """The first line's number, the lines and the fields of each record that has several lines."""
    # The extra line makes a quote that is open at the end span lines too.
    parsed, raw = itertools.tee(itertools.chain(lines, ["\n"]))
    reader, done = csv.reader(parsed, delimiter=separator), 0
    for fields in reader:
        raw_lines = list(itertools.islice(raw, reader.line_num - done))
        if raw_lines[1:]:
            yield done + 1, raw_lines, fields
        done = reader.line_num


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _resembles(fields: Sequence[str], record: Sequence[str]) -> bool:
    """Whether a line has a record's shape. Prose has spaces after commas, and lacks its numbers."""
    return len(fields) == len(record) and all(
        (field.startswith(" ") <= model.startswith(" "))
        and (
            "\n" in model
            or "\r" in model
            or _has_digit(field) >= _has_digit(model)
            or field.strip().lower() in WORDS
        )
        for field, model in zip(fields, record, strict=True)
    )


def _alone(line: str, separator: str) -> list[str]:
    """A line's fields, if a quote that it leaves open were an ordinary character."""
    *closed, last = next(csv.reader([line], delimiter=separator)) or [""]
    return [*closed, *(last.split(separator) if last.endswith(("\n", "\r")) else [last])]


def check_quotes(lines: Iterable[str], separator: str, header_line: int) -> None:
    """Raise if a quote is never closed, or if the lines within one are records themselves."""
    advice = "remove it, or quote the whole cell and double the marks within it"
    for start, raw_lines, record in spanning_records(lines, separator):
        if start <= header_line:
            continue
        try:
            list(csv.reader(raw_lines, delimiter=separator, strict=True))
        except csv.Error:
            raise ValueError(
                f"line {start} has a quotation mark that is not closed; {advice}"
            ) from None
        first, *others = (_alone(line, separator) for line in raw_lines)
        if sum(_resembles(fields, record) for fields in (first[: len(record)], *others)) > 1:
            raise ValueError(
                f"line {start} has a quotation mark that is not closed until line "
                f"{start + len(others)}, so it swallows whole rows; {advice}. "
                "If that is one cell, remove its line breaks"
            )
