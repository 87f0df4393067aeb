"""A file of labels and files of predictions, paired by an id or by their order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmedeval.arrays import Array, Column
from fastmedeval.cli.files.cells import Cells, composed
from fastmedeval.cli.files.header import count_found, fold
from fastmedeval.cli.files.sources import Source, open_source
from fastmedeval.cli.files.table import InputTable, Selected, about, read_columns, take
from fastmedeval.inputs.ids import as_ids, check_spellings

_WHOLE = r"^(-?\d+)\.0+$"


def _together(texts: Sequence[Column]) -> Column:
    return pc.binary_join_element_wise(*texts, pa.scalar("\0", pa.large_string()))


def _text(part: Cells) -> Column:
    """Ids that no float and no spreadsheet has rounded."""
    part.reject(part.missing, "missing id{s}")
    text, argument = part.as_text().ids(), f"column {part.name!r}"
    if pa.types.is_floating(part.ids().type):
        as_ids(np.asarray(part.ids()), argument, None)
    check_spellings(text.filter(pc.match_substring(text, "+")).unique().to_pylist(), argument)
    return text


def joint_ids(parts: Sequence[Cells]) -> Column:
    """One text a row, whatever types the columns have."""
    return _together(list(map(_text, parts)))


def _one_spelling(text: Column) -> Column:
    return composed(pc.replace_substring_regex(text, _WHOLE, r"\1"))


def _places(ids: Column, among: Column) -> Array:
    return np.asarray(pc.index_in(ids, among.combine_chunks()).fill_null(-1))


def _match(first: Sequence[Cells], second: Sequence[Cells], paths: tuple[Path, Path]) -> Array:
    """Find each row of the first file in the second. 101.0 is 101, but 007 is not 7."""
    if [fold(cells.name) for cells in first] != [fold(cells.name) for cells in second]:
        raise ValueError(f"--on names other columns in {paths[0]} than in {paths[1]}; list them")
    texts = list(map(_text, first)), list(map(_text, second))
    ids = list(map(_together, texts))
    if ((rows := _places(*ids)) < 0).any():  # respelling is slow, and seldom needed
        ids = [_together(list(map(_one_spelling, text))) for text in texts]
        rows = _places(*ids)
    for side_ids, parts in zip(ids, (first, second), strict=True):
        repeated = _places(side_ids, side_ids) != np.arange(len(side_ids))
        advice = "--on needs the columns that tell every row apart"
        parts[0].reject(repeated, "repeated id{s}", advice, quote=True)
    first[0].reject(rows < 0, "id{s} without a match", f"It is not in {paths[1]}", quote=True)
    unused = np.bincount(rows, minlength=len(ids[1])) == 0
    second[0].reject(unused, "id{s} without a match", f"It is not in {paths[0]}", quote=True)
    return rows


def _paired(
    selected: Selected, other: Selected, on: str | None, paths: tuple[Path, Path]
) -> Selected:
    """The `other` file's columns, in the order of the first file's rows."""
    if on is not None:
        return take(other, _match(selected[on], other[on], paths))
    counts = [len(next(iter(columns.values()))[0].values) for columns in (selected, other)]
    if counts[0] != counts[1]:
        raise ValueError(
            f"{paths[0]} has {counts[0]:,} rows, but {paths[1]} has {counts[1]:,}, "
            "so they cannot be in the same order; join them by an id with --on"
        )
    return other


def read_joined(
    path: Path,
    models: Mapping[str, Path],
    on: str | None,
    given: Sequence[str],
    predicted: Sequence[str],
    sheet: str | None = None,
    encoding: str | None = None,
) -> InputTable:
    """Predictions from each model's file; other columns from the first file that has them.

    Without `on`, the files' rows are in the same order.
    """
    ids = list(filter(None, [on]))

    def opened(file: Path, wanted: Sequence[str]) -> Source:
        with about(file):
            return open_source(file, [*ids, *wanted], sheet, encoding)

    first = opened(path, given)
    others = {model: opened(file, predicted) for model, file in models.items()}

    def holders(name: str) -> list[str]:
        return [model for model, source in others.items() if count_found([name], source.header)]

    lenders = {
        name: holders(name)[0]
        for name in given
        if holders(name) and not count_found([name], first.header)
    }
    found = read_columns(first, [*ids, *(n for n in given if n not in lenders)] or given, path)
    scores: Selected = {name: [] for name in predicted}
    for model, source in others.items():
        borrowed = [name for name, lender in lenders.items() if lender == model]
        # A column that no file has, or a file that has none, is asked for to get its error.
        held = [name for name in predicted if model in (holders(name) or models)] or predicted
        if not (borrowed or held):
            raise ValueError(f"no column is taken from {models[model]}, as other files have all")
        wanted = [*ids, *borrowed, *held]
        other = _paired(
            found, read_columns(source, wanted, models[model]), on, (path, models[model])
        )
        found |= {name: other[name] for name in borrowed}
        for name in held:
            scores[name] += [replace(cells, model=model) for cells in other[name]]
    return InputTable({name: found[name] for name in given}, scores)
