"""Pair each case's truth with every model's prediction, without reading any of them."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Set, Sized, ValuesView
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from fastmedeval.errors import InputError, check_choice
from fastmedeval.inputs.channels import corner_line, is_one_hot
from fastmedeval.inputs.columns import as_array
from fastmedeval.inputs.formats import FAMILIES, SUFFIXES
from fastmedeval.inputs.nifti import is_path
from fastmedeval.inputs.roster import Names, Roster, as_names, index_names, is_row_count
from fastmedeval.inputs.rows import pandas_index
from fastmedeval.inputs.spelling import canonical
from fastmedeval.messages import some

_END = object()
Missing = Literal["error", "miss"]


class Absent:
    """Stands for a prediction that a model did not make."""


class Case(NamedTuple):
    """One case's truth and predictions, as arrays or as paths."""

    name: Any  # its key, its file, or else its position
    truth: Any
    predictions: dict[str | None, Any]
    spacing: tuple[float, ...] | None

    def describe(self, argument: str, model: str | None = None) -> str:
        """How messages name one of its arrays."""
        return argument + ("" if model is None else f"[{model!r}]") + f"[{self.name!r}]"


def _stem(file_name: str) -> str:
    suffix = next((suffix for suffix in SUFFIXES if file_name.lower().endswith(suffix)), "")
    return str(canonical(file_name[: len(file_name) - len(suffix)]))


def list_folder(folder: Path) -> dict[str, Path]:
    """The masks' files in order, by their names without the suffix."""
    files: dict[str, Path] = {}
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    for family in FAMILIES:
        of_family = (path for path in paths if path.name.lower().endswith(family))
        for path in sorted(of_family, key=lambda path: canonical(path.name)):
            if (twin := files.setdefault(_stem(path.name), path)) != path:
                raise ValueError(f"{path} has a twin, {twin.name}; remove one of them")
        if files:
            return files
    raise ValueError(f"{folder} has no .nii or .nii.gz file, nor any of {', '.join(SUFFIXES[2:])}")


def _file_namings(masks: Any) -> list[Names]:
    """What files may be known by: their names without and with the suffix, or their folders."""
    if isinstance(masks, Mapping):
        masks = list(masks.values()) if isinstance(masks, dict) else []  # others may load a mask
    if not (isinstance(masks, list | tuple) or getattr(masks, "ndim", 0) == 1):
        return []
    if not (len(masks) and all(map(is_path, masks))):
        return []
    paths = list(map(Path, masks))
    stems, folders = (
        [_stem(path.name) for path in paths],
        as_names(path.parent.name for path in paths),
    )
    namings = [stems, as_names(path.name for path in paths), as_names(map(str, masks))]
    return namings + [folders] * (len(set(folders)) == len(folders) > 1)


def _with_numbers(namings: list[Names]) -> list[Names]:
    """A file's name can only be text, so the file 7 is the case 7 too. The file 007 is not."""
    whole = (
        naming for naming in namings if all(n.isdecimal() and str(int(n)) == n for n in naming)
    )
    return namings + [list(map(int, naming)) for naming in whole]


def _check_stack(masks: Any, argument: str, spacing: Any, has_channels: bool) -> None:
    """One array is taken for several cases only where it cannot be one mask."""
    is_flat = isinstance(spacing, Sized) and np.shape(np.array(spacing, object))[-1:] == (2,)
    is_stack = masks.ndim > 3 or (masks.ndim == 3 and is_flat)
    remedy = "pass [mask] for one, or list(stack) for several"
    if has_channels or not is_stack:
        raise InputError(argument, f"{argument} must hold one mask a case: {remedy}")
    corner = as_array(corner_line(masks), argument)
    if np.count_nonzero(corner) == 1 and is_one_hot(as_array(masks, argument), 0):
        raise InputError(
            argument, f"{argument} looks like one mask with one-hot classes first; {remedy}"
        )


def _collection(masks: Any, argument: str, spacing: Any, has_channels: bool) -> Any:
    if is_path(masks):
        return list_folder(Path(masks)) if Path(masks).is_dir() else [masks]
    if not isinstance(masks, Iterable) or hasattr(masks, "columns"):
        raise InputError(
            argument, f"{argument} must hold one mask a case, in a list, a mapping or a folder"
        )
    if getattr(masks, "ndim", 1) > 1 and str(getattr(masks, "dtype", "")) != "object":
        _check_stack(masks, argument, spacing, has_channels)
    if isinstance(masks, Iterator | ValuesView | set | frozenset):  # such as a `glob`
        rest = iter(masks)
        first = list(itertools.islice(rest, 1))
        if first and is_path(first[0]):
            return [*first, *rest]
        return itertools.chain(iter(first), rest) if rest is masks else masks
    return masks


def _namings(masks: Any) -> list[Names]:
    """Every way in which some masks name their cases."""
    names = as_names(masks) if isinstance(masks, Mapping) else index_names(masks)
    return [*filter(None, [names]), *_with_numbers(_file_namings(masks))]


class _Chosen(Mapping[Any, Any]):
    """Some of a mapping's cases, which may load a mask only when it is asked for."""

    def __init__(self, masks: Mapping[Any, Any], keys: list[Any]) -> None:
        self._masks, self._keys = masks, keys

    def __getitem__(self, key: Any) -> Any:
        return self._masks[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def _only(truths: Any, cases: Any, argument: str) -> tuple[Any, list[Names]]:
    """Keep the named cases in their order, and give their namings."""
    cases = sorted(cases, key=str) if isinstance(cases, Set) else cases
    wanted, namings = as_names(np.ravel(np.asarray(cases, object)).tolist()), _namings(truths)
    if not wanted or len(set(wanted)) < len(wanted):
        raise InputError("cases", "cases must name one or more cases, each once")
    if not namings:
        raise InputError(
            "cases", f"cases names the cases, so {argument} must too: by a mapping or by files"
        )
    naming = max(namings, key=lambda naming: len(set(naming).intersection(wanted)))
    known = {name: place for place, name in enumerate(naming)}
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(argument, f"{argument} lacks the cases {some(unknown)}")
    places, items = [known[name] for name in wanted], list(truths)
    chosen: Any = [items[place] for place in places]
    if isinstance(truths, Mapping):
        chosen = _Chosen(truths, chosen)
    elif pandas_index(truths) is not None:
        chosen = truths.iloc[places]
    return chosen, [[naming[place] for place in places] for naming in namings]


class Cases:
    """Mappings, folders, paths and pandas columns are paired by name, and the rest by position."""

    def __init__(
        self,
        truths: Any,
        predictions: Any,
        spacing: Any,
        arguments: tuple[str, str],
        has_channels: bool = False,
        cases: Any = None,
        missing: Missing = "error",
    ) -> None:
        check_choice("missing", missing, get_args(Missing))
        self.arguments, self._missing, self._is_subset = arguments, missing, cases is not None
        truths = _collection(truths, arguments[0], spacing, has_channels)
        truths, namings = (
            (truths, _namings(truths)) if cases is None else _only(truths, cases, arguments[0])
        )
        self.names = as_names(truths) if isinstance(truths, Mapping) else index_names(truths)
        self.size = len(truths) if isinstance(truths, Sized) else None
        self._truths = map(truths.__getitem__, truths) if isinstance(truths, Mapping) else truths
        listing = None if pandas_index(truths) is None else truths
        self._namings = namings
        self.n_absent: dict[str, int] = {}  # by argument: the predictions that are taken as empty
        self._roster = Roster(arguments[0], namings, listing, is_subset=self._is_subset)
        is_models = isinstance(predictions, Mapping) and set(as_names(predictions)).isdisjoint(
            itertools.chain(self.names or (), *(naming for naming in namings if naming[1:]))
        )
        if is_models and not (predictions and all(isinstance(name, str) for name in predictions)):
            raise ValueError(f"{arguments[1]} must map the cases, or model names as text, to masks")
        self.models: list[str | None] = list(predictions) if is_models else [None]
        self._others: dict[str, Any] = {}
        for model in self.models:
            argument, masks = self.argument(model), predictions[model] if is_models else predictions
            if is_models and self.names and self.names[1:] and _is_one_mask(masks):
                self._roster.keys_in_order(predictions, arguments[1])  # cases that match none
            masks = _collection(masks, argument, spacing, has_channels)
            self._others[argument] = self._sized(self._aligned(masks, argument), argument)
        self._spacings = self._each_spacing(spacing)

    def argument(self, model: str | None) -> str:
        """How messages name a model's masks."""
        return self.arguments[1] + ("" if model is None else f"[{model!r}]")

    def options[Options: Mapping[str, Any]](self, options: Options) -> Options:
        """The options, with a value for each case in the cases' order."""
        return self._roster.options(options, self._others)

    def _sized(self, values: Any, argument: str) -> Any:
        if isinstance(values, Sized) and self.size not in (None, len(values)):
            counts = f"{len(values):,} cases, but {self.arguments[0]} has {self.size:,}"
            raise InputError(argument, f"{argument} has {counts}")
        return values

    def _completed(self, masks: Any, argument: str) -> Iterable[Any] | None:
        """Fill in the cases that some named masks lack. Other names stay an error."""
        for theirs, ours in itertools.product(_namings(masks), self._namings):
            shared = set(theirs) & set(ours)
            is_fine = len(shared) == len(theirs) or (
                self._is_subset and len(set(theirs)) == len(theirs)
            )
            if is_fine and 0 < len(shared) < len(ours):
                self.n_absent[argument] = len(ours) - len(shared)
                items = dict(zip(theirs, masks, strict=True))
                read = masks.__getitem__ if isinstance(masks, Mapping) else lambda mask: mask
                return (read(items[name]) if name in items else Absent for name in ours)
        return None

    def _aligned(self, masks: Any, argument: str) -> Iterable[Any]:
        if self._missing == "miss" and (completed := self._completed(masks, argument)):
            return completed
        if isinstance(masks, Mapping):
            return map(masks.__getitem__, self._roster.keys_in_order(masks, argument))
        namings, names = _file_namings(masks), index_names(masks)
        if names and self._roster.shares_index(masks):
            return masks  # type: ignore[no-any-return]
        is_keyed = names and not is_row_count(masks.index) and self._roster.find(names)
        for naming in () if is_keyed else _with_numbers(namings):
            if (
                len(set(naming)) == len(naming)
                and (places := self._roster.find(naming)) is not None
            ):
                paths = list(masks)
                return [paths[place] for place in places]
        aligned: Iterable[Any] = self._roster.aligned(argument, masks)
        for naming in namings if aligned is masks else ():
            if problem := self._roster.mismatch(naming, argument, in_place_is_fine=True):
                raise ValueError(
                    f"{problem}. Give both the same files, or pass dict(enumerate(paths)) for "
                    "both to pair them by position"
                )
        return aligned

    def _each_spacing(self, spacing: Any) -> Iterable[tuple[float, ...] | None]:
        if spacing is None:
            return itertools.repeat(None)
        is_pandas = pandas_index(spacing) is not None
        if isinstance(spacing, Mapping) or (
            is_pandas and len(spacing) and _is_nested(spacing.to_numpy())
        ):
            spacing = self._others["spacing"] = self._roster.aligned("spacing", spacing)
        try:
            lengths = spacing.to_numpy() if hasattr(spacing, "to_numpy") else spacing
            if not _is_nested(lengths):
                return itertools.repeat(tuple(map(float, lengths)))
            spacings = [tuple(map(float, length)) for length in lengths]
        except TypeError, LookupError, ValueError:
            raise InputError(
                "spacing", "spacing must give a length for each axis, once or for each case"
            ) from None
        self._others.setdefault("spacing", spacings)
        return self._sized(spacings, "spacing")  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Case]:
        arguments, spacings = [self.arguments[0], *self._others], iter(self._spacings)
        others = (
            self._spacings if n == "spacing" else column for n, column in self._others.items()
        )
        for position, row in enumerate(
            itertools.zip_longest(self._truths, *others, fillvalue=_END)
        ):
            for argument, item in zip(arguments, row, strict=True):
                if item is _END:
                    raise InputError(
                        argument, f"{argument} ends after {position:,} cases, before the others"
                    )
            name = str(row[0]) if is_path(row[0]) else position
            predictions = dict(zip(self.models, row[1:], strict=False))
            yield Case(
                self.names[position] if self.names else name, row[0], predictions, next(spacings)
            )


def _is_nested(lengths: Any) -> bool:
    return np.ndim(lengths[0]) > 0


def _is_one_mask(masks: Any) -> bool:
    return Path(masks).is_file() if is_path(masks) else getattr(masks, "ndim", 0) == 2
