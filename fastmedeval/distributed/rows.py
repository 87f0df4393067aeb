"""The columns of the batches so far, each of which was checked when it came."""

from collections.abc import Callable, Collection, Mapping
from enum import Enum
from typing import Any

from fastmedeval.arrays import Array, frozen
from fastmedeval.distributed.pieces import Piece, Place, describe, join, take_apart
from fastmedeval.errors import InputError
from fastmedeval.inputs.columns import (
    KERNEL_FLOATS,
    LARGEST,
    as_numbers,
    check_length,
    find_missing,
    reject_missing,
    some_weights,
)
from fastmedeval.inputs.labels import standard_labels
from fastmedeval.inputs.matrices import as_number_matrix
from fastmedeval.inputs.spelling import canonical
from fastmedeval.inputs.survival import as_status, as_times
from fastmedeval.kernels.columns.rows import count_outside
from fastmedeval.messages import some

Batch = dict[Place, Piece]
_FEW_VALUES = 512  # whose set is made before a kernel has started


def _numbers(values: Array, argument: str) -> None:
    if values.dtype not in KERNEL_FLOATS or count_outside(
        frozen(values.ravel()), -LARGEST, LARGEST
    ):
        (as_numbers if values.ndim == 1 else as_number_matrix)(values, argument, None)


def _weights(values: Array, argument: str) -> None:
    some_weights(values, len(values))


def _present(values: Array, argument: str) -> None:
    if values.dtype.kind not in "biuUS":
        reject_missing(find_missing(values.ravel()).reshape(values.shape), argument)


def _scores_or_classes(values: Array, argument: str) -> None:
    are_classes = values.dtype.kind in "OUST" and isinstance(values[0], str | bytes | Enum)
    (_present if are_classes else _numbers)(values, argument)


def _times(values: Array, argument: str) -> None:
    if argument == "time":
        as_times(values)
    else:
        _present(values, argument)


# By argument. Those that are not here may have missing values.
_CHECKS: dict[str, Callable[[Array, str], object]] = {
    **dict.fromkeys(["y_pred", "risk", "values", "relevance"], _numbers),
    **dict.fromkeys(["y_true", "known", "first", "second", "query"], _present),
    **dict.fromkeys(["cluster", "strata", "aggregate", "model"], _present),
    "y_score": _scores_or_classes,
    "sample_weight": _weights,
    "time": _times,
    "event": lambda values, _: as_status(values, len(values)),
}
_NAMES = {"y_true", "ratings", "by", "cluster", "strata", "aggregate", "model", "query"}
_IN_ORDER = "The truth comes before the predictions"
_OF_CLASSES = ("binary", "multiclass", "multilabel", "pathway")
_TABLES = {  # the arguments that may have several values a row
    "binary": ["y_score"],
    "multiclass": ["y_true", "y_score"],
    "multilabel": ["y_true", "y_score", "known"],
    "survival": ["risk"],
    "agreement": ["ratings"],
    "values": ["values"],
}


def _as_table(piece: Piece, name: str, task: str, may_be_wide: bool) -> Piece:
    """One value a row is a column, as a network's single output is, unless it is a finding's."""
    shape = piece.values.shape
    if shape[1:] == (1,) and not (may_be_wide and task == "multilabel"):
        return piece._replace(values=piece.values[:, 0])
    if len(shape) > 2 or not may_be_wide:
        raise InputError(name, f"{name} cannot have the shape {shape} in this task")
    return piece


def check_batch(task: str, arguments: Mapping[str, Any], n_rows: int | None = None) -> Batch:
    """Copy the arguments' columns, and check all that does not depend on other batches."""
    batch: Batch = {}
    for argument, value in arguments.items():
        check = _CHECKS.get(argument)
        if argument == "y_true" and (task == "regression" or "known" in arguments):
            check = _numbers if task == "regression" else None
        holds_names = argument in _NAMES or (argument, task) == ("y_score", "multiclass")
        for place, piece in take_apart(value, (("key", argument),), holds_names):
            name = describe(place) if len(place) > 1 else argument
            if piece.values.ndim > 1:
                piece = _as_table(piece, name, task, argument in _TABLES.get(task, ()))
            check_length(len(piece.values), name, n_rows)
            if check is not None:
                check(piece.values, name)
            batch[place], n_rows = piece, len(piece.values)
    return batch


def true_classes(task: str, batch: Batch) -> set[Any]:
    """Give the values of a truth that has a limited number of classes."""
    found: set[Any] = set()
    for place, (values, _, _) in batch.items() if task in _OF_CLASSES else ():
        if place[0][1] == "known":  # an unknown label may be anything
            return set()
        if place[0][1] != "y_true":
            continue
        if task != "multiclass" or values.ndim == len(place) == 1:
            found |= _distinct(values.ravel())
        elif standard_labels(values.ravel(), "y_true") is None:
            raise InputError("y_true", f"y_true is a table, so it must be one-hot. {_IN_ORDER}")
    return found


def _distinct(values: Array) -> set[Any]:
    if len(values) <= _FEW_VALUES or (flags := standard_labels(values, "y_true")) is None:
        return set(values.tolist())
    return {values.item(flags.argmin()), values.item(flags.argmax())}


def _conflict(piece: Piece, first: Piece, may_be_missing: bool) -> str | None:
    if piece.values.shape[1:] != first.values.shape[1:]:
        return f"the shape {piece.values.shape}, but an earlier batch has {first.values.shape}"
    if piece.categories != first.categories:
        return "other ordered categories than in an earlier batch"
    if piece.values.dtype is first.values.dtype and not first.values.dtype.hasobject:
        return None
    are_text = isinstance(piece.values.item(0), str), isinstance(first.values.item(0), str)
    if are_text[0] != are_text[1] and not may_be_missing:
        return "text in one batch, and not in another"
    return None


class GatheredRows:
    """Nothing is changed before all checks have passed."""

    def __init__(self) -> None:
        self.pieces: dict[Place, list[Piece]] = {}
        self.classes: set[Any] = set()
        self.n_rows = 0

    def check(self, batch: Batch) -> None:
        """Raise unless a batch has the columns of those before it."""
        if not self.n_rows:
            return
        if batch.keys() != self.pieces.keys():
            name = describe(next(iter(batch.keys() ^ self.pieces.keys())))
            raise InputError(
                name, f"{name} must be given, in the same form, in all batches or none"
            )
        for place, piece in batch.items():
            if conflict := _conflict(piece, self.pieces[place][0], place[0][1] not in _CHECKS):
                raise InputError(describe(place), f"{describe(place)} has {conflict}")

    def add(self, batch: Batch, n_rows: int, classes: set[Any]) -> None:
        """Keep a batch that was checked."""
        for place, piece in batch.items():
            self.pieces.setdefault(place, []).append(piece)
        self.n_rows += n_rows
        self.classes |= classes

    def joined(self) -> Batch:
        """Give all the rows as one batch, which from then on stands for the pieces."""
        batch = {place: join(pieces) for place, pieces in self.pieces.items()}
        self.pieces = {place: [piece] for place, piece in batch.items()}
        return batch


def check_classes(
    task: str, classes: set[Any], batch: Batch, labels: Collection[Any] | None
) -> None:
    """Raise if the truths so far have more classes than the task can."""
    most = 2 + (task == "multilabel" and classes <= {-1, 0, 1})
    if task == "multiclass":
        scores = [piece.values for place, piece in batch.items() if place[0][1] == "y_score"]
        most = min((values.shape[1] for values in scores if values.ndim == 2), default=len(classes))
        if labels is not None and (unknown := classes.difference(map(canonical, labels))):
            raise InputError("y_true", f"y_true has {some(unknown)}, but labels has {some(labels)}")
    if len(classes) > most:
        listed = some(sorted(classes, key=repr), most + 2)
        listed += f". {_IN_ORDER}" * any(isinstance(c, float) and c % 1 > 0 for c in classes)
        raise InputError(
            "y_true", f"y_true may have {most} classes, but with this batch it has {listed}"
        )
