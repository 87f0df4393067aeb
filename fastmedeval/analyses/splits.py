"""`fastmedeval.check_splits`: find patients who appear in more than one set."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Column
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.ordering import take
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


class _Members(NamedTuple):
    """A set's patients, as places in the list of every set's ids, and the rows of each."""

    patients: Array
    n_rows: Array


_Sets = tuple[list[Any], dict[Any, _Members]]


def _from_columns(columns: Mapping[Any, Column]) -> _Sets:
    _check_count(len(columns))
    columns = gathered({"ids": columns})["ids"]
    found = {name: as_ids(column, f"ids[{name!r}]", None) for name, column in columns.items()}
    names = {name: _decoded(patients.names()) for name, patients in found.items()}
    _check_kinds(names)
    everyone = as_ids(list(itertools.chain(*names.values())), "the union of the sets", None)
    places = np.split(everyone.codes, np.cumsum(list(map(len, names.values())))[:-1])
    n_rows = (np.bincount(patients.codes) for patients in found.values())
    return everyone.names(), dict(
        zip(found, map(_Members, places, n_rows, strict=True), strict=True)
    )


def _from_split(ids: Column, split: Column) -> _Sets:
    patients = as_ids(ids, "ids", None)
    sets = as_categories(split, "split", len(patients.codes))
    _check_count(len(sets))
    rows, starts = group_rows(sets.codes, len(sets))
    everyone, members = _decoded(patients.names()), {}
    parts = np.split(take(patients.codes, rows), starts[1:-1])
    for name, codes in zip(sets.names(), parts, strict=True):
        members[name] = _Members(*np.unique_counts(codes))
    if len(set(map(type, everyone))) > 1:
        _check_kinds({name: [everyone[i] for i in own.patients] for name, own in members.items()})
    return everyone, members


def _check_count(n_splits: int) -> None:
    if not 2 <= n_splits <= MAX_SPLITS:
        raise ValueError(f"there must be 2 to {MAX_SPLITS} sets to compare, not {n_splits:,}")


def _kind(kind: type) -> str:
    if issubclass(kind, Number):
        return "numbers"
    return "text" if issubclass(kind, str) else kind.__name__


def _check_kinds(sets: dict[Any, list[Any]]) -> None:
    kinds = {name: set(map(_kind, set(map(type, ids)))) for name, ids in sets.items()}
    for a, b in itertools.combinations(sets, 2):
        if not kinds[a] & kinds[b]:
            raise ValueError(
                f"the ids of {a!r} are {' and '.join(kinds[a])} but those of {b!r} are "
                f"{' and '.join(kinds[b])}, so none could match; convert them to one type"
            )


def _unpadded(ids: list[Any]) -> Array | None:
    """Number the ids without their leading zeros; None if that makes no two of them one."""
    if not any(issubclass(kind, str) for kind in set(map(type, ids))):
        return None
    texts = list(map(str, ids))
    if len(set(map(len, texts))) == 1:
        return None
    spellings = as_categories([text.lstrip("0") for text in texts], "ids", None)
    return spellings.codes if len(spellings) < len(ids) else None


def _overlaps(ids: list[Any], sets: dict[Any, _Members]) -> Iterator[Overlap]:
    spellings, rows_in_first = _unpadded(ids), np.zeros(len(ids), np.int64)
    for place, (a, first) in enumerate(sets.items()):
        rows_in_first[first.patients] = first.n_rows
        for b, second in itertools.islice(sets.items(), place + 1, None):
            is_shared = rows_in_first[second.patients] > 0
            shared, n_lookalikes = second.patients[is_shared], 0
            if spellings is not None:
                alike = np.intersect1d(spellings[first.patients], spellings[second.patients])
                n_lookalikes = len(alike) - len(np.unique(spellings[shared]))
            if len(shared) or n_lookalikes:
                n_rows = int(rows_in_first[shared].sum()), int(second.n_rows[is_shared].sum())
                in_order = first.patients[np.isin(first.patients, shared, kind="table")]
                names = tuple(map(ids.__getitem__, in_order.tolist()))
                yield Overlap((a, b), len(shared), n_rows, n_lookalikes, names)
        rows_in_first[first.patients] = 0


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
    everyone, sets = (
        _from_columns(ids)
        if isinstance(ids, Mapping)
        else _from_split(**together(ids=ids, split=split))
    )
    sizes = {name: len(members.patients) for name, members in sets.items()}
    return SplitCheck(sizes, tuple(_overlaps(everyone, sets)))
