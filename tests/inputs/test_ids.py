"""An id is its value, and two spellings of one are never two patients."""

import uuid
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmedeval as fme
from fastmedeval.inputs.ids import as_ids, check_spellings
from fastmedeval.inputs.spelling import canonical

CONTAINERS = {
    "list": list,
    "numpy": np.array,
    "pandas": pd.Series,
    "pandas objects": lambda ids: pd.Series(ids, dtype=object),
    "pandas categories": lambda ids: pd.Series(ids, dtype="category"),
    "polars": pl.Series,
    "polars categories": lambda ids: pl.Series(ids, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow dictionary": lambda ids: pa.array(ids).dictionary_encode(),
    "dask": lambda ids: dd.from_pandas(pd.Series(ids), npartitions=2),
}
MANY = [f"Q{i:05}" for i in range(1500)]  # enough for the kernel to screen them


def n_units(ids, lazy=False):
    y = np.arange(len(ids)) % 2
    scores = da.from_array(y * 1.0, len(y) // 2) if lazy else y
    return fme.evaluate(y, scores, metrics="auroc", cluster=ids).samples[0].units


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("others", [MANY[:2], MANY], ids=["few", "many"])
def test_spellings_in_any_container(wrap, others):
    assert n_units(wrap(["Jos\xe9", *others, "Jose\u0301"])) == len(others) + 1
    assert n_units(wrap(["007", *others, "7"])) == len(others) + 2
    for pair in (("101", "101.0"), ("p1", "P1"), ("p1", "p1 "), ("\tp1", "p1"), ("\xe9", "\xc9")):
        with pytest.raises(ValueError, match="ids that may be one"):
            n_units(wrap([pair[0], *others, pair[1]]))
        with pytest.raises(ValueError, match="ids that may be one"):
            fme.check_splits({"train": wrap([pair[0], *others]), "test": wrap([pair[1]])})
    with pytest.raises(ValueError, match="a spreadsheet has rounded"):
        n_units(wrap([*others, "1.23457E+12"]))


@given(st.lists(st.text("aAbB01.+E e\u0301\xe9\xa0\t", min_size=1, max_size=10), max_size=6))
def test_the_screen_misses_nothing_that_a_look_at_each_id_finds(ids):
    ids = [*ids, *(own.swapcase() for own in ids[:1]), *(own + ".0" for own in ids[2:3])]
    distinct = set(map(canonical, ids))
    try:
        check_spellings(distinct, "ids")
    except ValueError:
        with pytest.raises(ValueError, match="ids has ids"):
            as_ids(MANY + ids, "ids", None)
    else:
        assert len(as_ids(MANY + ids, "ids", None)) == len(MANY) + len(distinct)


def test_ids_on_dask_are_compared_across_partitions():
    assert n_units(["Jos\xe9", "a", "b", "Jose\u0301"], lazy=True) == 3
    assert n_units(np.array([b"a\xff", b"b", b"b", b"a\xff"]), lazy=True) == 2
    assert n_units([uuid.UUID(int=i) for i in (1, 2, 2, 1)], lazy=True) == 2
    for ids in (["p1", "a", "b", "P1"], ["101", "a", "b", "101.0"]):
        with pytest.raises(ValueError, match="ids that may be one"):
            n_units(ids, lazy=True)


@pytest.mark.parametrize(
    "same",
    [
        [1.0, 2.0, 3.0],
        np.uint8([1, 2, 3]),
        [Decimal(1), np.float32(2), np.int16(3)],
        [np.array(1), np.array(2), np.array(3)],
        list(pa.array([1, 2, 3])),
    ],
)
def test_a_number_is_the_same_id_in_any_type(same):
    assert fme.check_splits({"a": [1, 2, 3], "b": same}).overlaps[0].n_patients == 3


def test_uuids_and_bytes_are_their_text():
    ids = [uuid.UUID(int=i) for i in (1, 2, 2, 1)]
    stored = pa.chunked_array([pa.array([own.bytes for own in ids], pa.uuid())])
    assert n_units(stored) == 2
    for other in (ids, stored, np.array(ids, "S")):
        assert fme.check_splits({"a": list(map(str, ids)), "b": other}).overlaps[0].n_patients == 2


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([101, "101"], "may be one"),
        ([1.23457e12, 1.23458e12], "a spreadsheet has rounded"),
        (np.float32([20000001, 20000002]), "cannot hold every digit"),
        (pd.Series([2.0**60, 1]), "cannot hold every digit"),
    ],
)
def test_ids_in_doubt_are_refused(ids, message):
    with pytest.raises(ValueError, match=message):
        n_units(ids)
    with pytest.raises(ValueError, match=message):
        fme.check_splits({"a": ids, "b": ids})


def test_leading_zeros_are_pointed_out():
    check = fme.check_splits({"a": ["007"], "b": ["7"]})
    assert check.ok
    assert "differ only in leading zeros" in str(check)
    assert "No patient is shared" not in str(check)


def test_groups_that_look_alike_are_pointed_out():
    by = {"sex": ["F", "F", "f ", "f ", "\xe9", "e\u0301"]}
    report = fme.evaluate([0, 1] * 3, range(6), metrics="auroc", by=by)
    assert "The groups 'F', 'f ' of 'sex' look alike, but are evaluated apart." in report.notes
    assert report.get("auroc", group=("sex", "e\u0301")).value == 1
