"""`fastmedeval.check_splits`: find patients who appear in more than one set."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np

from fastmedeval.arrays import Column
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.rows import gathered, together
from fastmedeval.inputs.spelling import as_text, canonical
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.report.layout import Section, Table, notes_section
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables

MAX_SPLITS = 100


@dataclass(frozen=True)
class Overlap:
    """The patients that two sets share. The ids are left out of text and JSON."""

    splits: tuple[Any, Any]
    n_patients: int
    n_rows: tuple[int, int]  # of those patients, in each set
    n_lookalikes: int  # further ids that differ only in leading zeros
    ids: tuple[Any, ...] = field(repr=False)


@dataclass(frozen=True, repr=False)
class SplitCheck(Presentable):
    """The result of `check_splits`. It is true if no patient is shared."""

    n_patients: dict[Any, int]
    overlaps: tuple[Overlap, ...]  # only the pairs with something to report
    notes: tuple[str, ...] = ()

    title = "Patients shared between sets"

    @property
    def ok(self) -> bool:
        """Whether no patient is in two sets."""
        return not any(overlap.n_patients for overlap in self.overlaps)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Give the result in the types of strict JSON."""
        return {**tables.stored(self), "ok": self.ok}

    def _tables(self) -> dict[str, tables.Builder]:
        return {"overlaps": lambda: tables.columns(Overlap, self.overlaps)}

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """The verdict and the counts, without any id."""
        verdict = "No patient is shared." if self.ok else "Patients are shared between sets."
        if self.ok and self.overlaps:
            verdict = "No id is shared, but some differ only in leading zeros; check those."
        columns = {
            "Sets": [" and ".join(map(str, overlap.splits)) for overlap in self.overlaps],
            "Patients": [f"{overlap.n_patients:,}" for overlap in self.overlaps],
            "Their rows": [
                " and ".join(f"{n:,}" for n in overlap.n_rows) for overlap in self.overlaps
            ],
            "Lookalike ids": [
                f"{overlap.n_lookalikes:,}" * bool(overlap.n_lookalikes)
                for overlap in self.overlaps
            ],
        }
        yield Section("Result", [verdict, Table(columns)] if self.overlaps else [verdict])
        yield notes_section(self.notes)


def _decoded(ids: list[Any]) -> list[Any]:
    """Bytes, as HDF5 and older Parquet files hold text, as that text."""
    if bytes not in set(map(type, ids)):
        return ids
    return [canonical(as_text(patient)) if type(patient) is bytes else patient for patient in ids]


def _rows_by_id(ids: Column, argument: str) -> dict[Any, int]:
    patients = as_ids(ids, argument, None)
    return dict(zip(_decoded(patients.names()), np.bincount(patients.codes).tolist(), strict=True))


def _split_by_column(ids: Column, split: Column) -> dict[Any, dict[Any, int]]:
    patients = as_ids(ids, "ids", None)
    sets = as_categories(split, "split", len(patients.codes))
    _check_count(len(sets))
    names, (rows, starts) = patients.names(), group_rows(sets.codes, len(sets))
    found = {}
    for name, member_codes in zip(
        sets.names(), np.split(patients.codes[rows], starts[1:-1]), strict=True
    ):
        counts = np.bincount(member_codes)
        present = np.flatnonzero(counts)
        ids = map(names.__getitem__, present.tolist())
        found[name] = dict(zip(ids, counts[present].tolist(), strict=True))
    return found


def _check_count(n_splits: int) -> None:
    if not 2 <= n_splits <= MAX_SPLITS:
        raise ValueError(f"there must be 2 to {MAX_SPLITS} sets to compare, not {n_splits:,}")


def _kind(kind: type) -> str:
    if issubclass(kind, Number):
        return "numbers"
    return "text" if issubclass(kind, str) else kind.__name__


def _unpadded(patient: object) -> str:
    return str(patient).lstrip("0")


def check_splits(ids: Mapping[Any, Column] | Column, split: Column | None = None) -> SplitCheck:
    """Find patients shared between sets.

    Parameters
    ----------
    ids
        A mapping of the sets' names to their patient ids, or one column of ids.
    split
        With one column of ids, each row's set.

    Returns
    -------
    SplitCheck
        It is true if no patient is shared, and its `overlaps` list those that are.

    Examples
    --------
    >>> check = check_splits({"train": [1, 1, 2, 3], "test": [3, 3, 4]})
    >>> check.ok, check.overlaps[0].ids
    (False, (3,))
    """
    if isinstance(ids, Mapping) == (split is not None):
        raise ValueError(
            "pass either a mapping of set names to ids, or a column of ids and one of sets"
        )
    if isinstance(ids, Mapping):
        _check_count(len(ids))
        sets = {
            name: _rows_by_id(column, f"ids[{name!r}]")
            for name, column in gathered({"ids": ids})["ids"].items()
        }
    else:
        sets = _split_by_column(**together(ids=ids, split=split))
    kinds = {name: set(map(_kind, set(map(type, members)))) for name, members in sets.items()}
    all_numbers = all(found == {"numbers"} for found in kinds.values())
    unpadded = {
        name: set() if all_numbers else set(map(_unpadded, members))
        for name, members in sets.items()
    }

    overlaps = []
    for a, b in itertools.combinations(sets, 2):
        if not kinds[a] & kinds[b]:
            raise ValueError(
                f"the ids of {a!r} are {' and '.join(kinds[a])} but those of {b!r} are "
                f"{' and '.join(kinds[b])}, so none could match; convert them to one type"
            )
        shared = tuple(filter(sets[b].__contains__, sets[a]))
        lookalikes = len((unpadded[a] & unpadded[b]).difference(map(_unpadded, shared)))
        if shared or lookalikes:
            rows = sum(map(sets[a].__getitem__, shared)), sum(map(sets[b].__getitem__, shared))
            overlaps.append(Overlap((a, b), len(shared), rows, lookalikes, shared))
    if not all_numbers:
        as_ids(list(dict.fromkeys(itertools.chain(*sets.values()))), "the union of the sets", None)
    return SplitCheck({name: len(members) for name, members in sets.items()}, tuple(overlaps))
