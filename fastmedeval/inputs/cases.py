"""Pair each case's truth with every model's prediction, without reading any of them."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.inputs.masks import is_path
from fastmedeval.messages import some

SUFFIXES = (".nii.gz", ".nii")
_END = object()


class Case(NamedTuple):
    """Arrays or paths."""

    name: Any  # its key, its file, or else its position
    truth: Any
    predictions: dict[str | None, Any]
    spacing: tuple[float, ...] | None

    def describe(self, argument: str, model: str | None = None) -> str:
        """How messages name one of its arrays."""
        return argument + ("" if model is None else f"[{model!r}]") + f"[{self.name!r}]"


def list_folder(folder: Path) -> dict[str, Path]:
    """The NIfTI files in order, by their names without the suffix."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        for suffix in SUFFIXES:
            is_image = path.name.lower().endswith(suffix) and not path.name.startswith(".")
            if is_image and files.setdefault(path.name[: -len(suffix)], path) != path:
                raise ValueError(f"{path} has a twin with another suffix; remove one of them")
    if not files:
        raise ValueError(f"{folder} has no .nii or .nii.gz file")
    return files


def _collection(masks: Any, argument: str, spacing: Any) -> Any:
    if is_path(masks):
        return list_folder(Path(masks)) if Path(masks).is_dir() else [masks]
    n_axes = 1 if str(getattr(masks, "dtype", "")) == "object" else getattr(masks, "ndim", 1)
    is_stack = n_axes > 3 or (
        n_axes == 3 and spacing is not None and np.shape(spacing)[-1:] == (2,)
    )
    if not isinstance(masks, Iterable) or (n_axes > 1 and not is_stack):
        raise ValueError(
            f"{argument} must hold one mask a case: pass [mask] for one, or list(stack) for several"
        )
    return masks


def _spacings(spacing: Any, names: list[Any] | None) -> Iterable[tuple[float, ...] | None]:
    try:
        if isinstance(spacing, Mapping):
            spacing = [spacing[name] for name in names or spacing]
        if spacing is None or np.ndim(spacing[0]) == 0:
            return itertools.repeat(None if spacing is None else tuple(map(float, spacing)))
        return [tuple(map(float, own)) for own in spacing]
    except (TypeError, LookupError, ValueError):
        raise ValueError(
            "spacing must give a length for each axis, once or for each case"
        ) from None


class Cases:
    """Sequences are paired by position; mappings and folders by name."""

    def __init__(
        self, truths: Any, predictions: Any, spacing: Any, arguments: tuple[str, str]
    ) -> None:
        self.arguments, truths = arguments, _collection(truths, arguments[0], spacing)
        self.names = list(truths) if isinstance(truths, Mapping) else None
        self.size = len(truths) if isinstance(truths, Sized) else None
        self._truths = truths if self.names is None else map(truths.__getitem__, self.names)
        is_models = isinstance(predictions, Mapping) and predictions.keys().isdisjoint(
            self.names or ()
        )
        if is_models and not (predictions and all(isinstance(name, str) for name in predictions)):
            raise ValueError(f"{arguments[1]} must map the cases, or model names as text, to masks")
        self.models: list[str | None] = list(predictions) if is_models else [None]
        self._others = {
            self.argument(model): self._aligned(
                _collection(
                    predictions[model] if is_models else predictions, self.argument(model), spacing
                ),
                self.argument(model),
            )
            for model in self.models
        }
        self._spacings = _spacings(spacing, self.names)
        if isinstance(self._spacings, list):
            self._others["spacing"] = self._aligned(self._spacings, "spacing")

    def argument(self, model: str | None) -> str:
        """How messages name a model's masks."""
        return self.arguments[1] + ("" if model is None else f"[{model!r}]")

    def _aligned(self, masks: Any, argument: str) -> Iterable[Any]:
        if not isinstance(masks, Mapping):
            if isinstance(masks, Sized) and self.size not in (None, len(masks)):
                counts = f"{len(masks):,} cases, but {self.arguments[0]} has {self.size:,}"
                raise ValueError(f"{argument} has {counts}")
            return itertools.chain(masks)
        if self.names is None:
            raise ValueError(
                f"{argument} names its cases, so {self.arguments[0]} must name them too"
            )
        if absent := [name for name in self.names if name not in masks]:
            raise ValueError(f"{argument} lacks the cases {some(absent)}")
        if len(masks) > len(self.names):
            known = set(self.names)
            extra = (name for name in masks if name not in known)
            raise ValueError(f"{self.arguments[0]} lacks the cases {some(extra)} of {argument}")
        return map(masks.__getitem__, self.names)

    def __iter__(self) -> Iterator[Case]:
        arguments, spacings = [self.arguments[0], *self._others], iter(self._spacings)
        rows = itertools.zip_longest(self._truths, *self._others.values(), fillvalue=_END)
        for position, row in enumerate(rows):
            for argument, item in zip(arguments, row, strict=True):
                if item is _END:
                    raise ValueError(f"{argument} ends after {position:,} cases, before the others")
            name = str(row[0]) if is_path(row[0]) else position
            predictions = dict(zip(self.models, row[1:], strict=False))
            yield Case(
                self.names[position] if self.names else name, row[0], predictions, next(spacings)
            )
