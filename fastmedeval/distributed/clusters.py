"""Bring each patient's rows into one partition, however the patient's id is spelt."""

import zlib
from typing import Any

import numpy as np

from fastmedeval.distributed.partitions import Partition, Partitions
from fastmedeval.inference.design import by_unit
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_column
from fastmedeval.inputs.dask_columns import dask_module
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.ordering import take
from fastmedeval.inputs.spelling import as_number, as_text, loose


def _key(patient: Any) -> float:
    spelling = loose(patient)
    number = as_number(spelling)
    return zlib.crc32(spelling.encode(errors="replace")) if number is None else number + 0.0


def with_keys(part: Partition) -> Partition:
    """Ids as numbers or text, which Dask can move, and a key that their lookalikes share."""
    given = part.columns["id"]
    if getattr(given.dtype, "kind", "O") in "iuf":
        ids = as_column(given, "cluster")
        return part.with_columns({"id": ids, "key": ids.astype(float) + 0.0})
    found = as_categories(given, "cluster", None)
    names = found.names()
    texts = dask_module("pandas").array(list(map(as_text, names)), "string")
    keys = np.fromiter(map(_key, names), float, len(names))
    return part.with_columns({"id": texts.take(found.codes), "key": keys[found.codes]})


def _numbered(part: Partition) -> Partition:
    ids = as_ids(part.columns["id"], "cluster", None)
    order = by_unit(ids.codes)
    columns = {
        name: column for name, column in part.columns.items() if name not in ("id", "key", "row")
    }
    return Partition(
        {name: take(column, order) for name, column in (columns | {"cluster": ids.codes}).items()}
    )


def by_cluster(partitions: Partitions) -> Partitions:
    """Turn the partitions of `with_keys` into ones of whole clusters, each in one piece."""
    return partitions.shuffle(lambda frame: frame.shuffle("key")).map(_numbered)
