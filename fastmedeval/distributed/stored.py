"""What the pickles of gathered batches hold: plain values, which no upgrade makes unreadable."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmedeval.arrays import Array


def check_version(state: Mapping[str, Any], latest: int, what: str) -> None:
    """Refuse a pickle of a later format."""
    if state["format_version"] > latest:
        raise ValueError(f"{what} saved by a later fastmedeval; upgrade it")


def packed(array: Array) -> tuple[str, Any]:
    """Give an array's type and its content, without its shape."""
    if array.dtype.kind in "OT":
        return "|O", array.ravel().tolist()
    return array.dtype.str, array.tobytes()


def unpacked(kind: str, content: Any) -> Array:
    """Give the flat array back, in this machine's byte order."""
    if kind == "|O":
        return np.fromiter(content, object, len(content))
    return np.frombuffer(content, kind).astype(kind[1:], copy=False)


def plain(value: Any) -> Any:
    """Tag each array and container within a value, so that `restored` can tell them apart."""
    if isinstance(value, np.ndarray):
        return "array", value.shape, *packed(value)
    if isinstance(value, dict):
        return "dict", {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return "list" if isinstance(value, list) else "tuple", list(map(plain, value))
    return value.item() if isinstance(value, np.number | np.bool_) else value


def restored(value: Any) -> Any:
    """Undo `plain`. A named tuple comes back without its names."""
    match value:
        case ("array", shape, kind, content):
            return unpacked(kind, content).reshape(shape)
        case ("dict", items):
            return {key: restored(item) for key, item in items.items()}
        case ("list" | "tuple" as kind, items):
            return (list if kind == "list" else tuple)(map(restored, items))
    return value
