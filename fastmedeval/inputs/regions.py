"""What a segmentation is scored by: labels, regions that unite them, and a label to ignore."""

import json
from collections.abc import Iterator, Mapping, Set, ValuesView
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmedeval.errors import InputError
from fastmedeval.inputs.nifti import is_path
from fastmedeval.kernels.imaging.masks import MAX_LABEL
from fastmedeval.messages import some


class Region(NamedTuple):
    """The values that make up a structure, in the truth and in a prediction."""

    true: frozenset[int]
    predicted: frozenset[int]


class Labels(NamedTuple):
    """Each structure has a number, which is its value unless there are `regions`."""

    names: dict[int, Any] | None  # None for all that occur
    regions: dict[int, Region] | None
    ignored: int | None


def _values(given: Any, lowest: int) -> frozenset[int]:
    values = list(given) if isinstance(given, set | frozenset) else np.ravel(given).tolist()
    for value in values or [given]:
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise ValueError(f"a label must be an integer, not {value!r}")
        if not lowest <= int(value) <= MAX_LABEL:
            raise ValueError(f"a label must be from {lowest} to {MAX_LABEL:,}, not {value}")
    return frozenset(values)


def _of_nnunet(dataset: Any) -> tuple[dict[Any, Any], Any]:
    """Read the labels of a dataset.json, of version 1 or 2, and the one to ignore."""
    name = "labels"
    if is_path(dataset):
        try:
            dataset = json.loads(Path(name := dataset).read_bytes())
        except (OSError, ValueError) as error:
            raise ValueError(f"{name} cannot be read as nnU-Net's dataset.json: {error}") from None
    if not (isinstance(dataset, Mapping) and isinstance(labels := dataset.get("labels"), Mapping)):
        raise ValueError(f'{name} has no "labels", as nnU-Net\'s dataset.json does')
    if all(str(value).isdecimal() and isinstance(labels[value], str) for value in labels):
        return {int(value): name for value, name in labels.items() if int(value)}, None
    labels = {name: int(v) if str(v).isdecimal() else v for name, v in labels.items()}
    ignored = labels.pop("ignore", None)
    return {name: values for name, values in labels.items() if values not in (0, [0])}, ignored


def _by_name(labels: Any, lowest: int) -> dict[Any, frozenset[int]]:
    if not isinstance(labels, Mapping):
        labels = sorted(labels) if isinstance(labels, Set | ValuesView | Iterator) else labels
        pairs, n_given = [(value, value) for value in np.ravel(labels).tolist()], None
    elif all(isinstance(name, str) for name in labels):
        pairs, n_given = list(labels.items()), len(labels)
    else:
        pairs, n_given = [(name, value) for value, name in labels.items()], len(labels)
    named = {name: _values(values, lowest) for name, values in pairs}
    if not named or n_given not in (None, len(set(named.values()))):
        raise InputError(
            "labels", "labels must give one or more values, and repeat no name or value"
        )
    return named


def check_labels(labels: Any, predicted: Any, ignored: Any, has_channels: bool) -> Labels:
    """Check `labels`, `predicted_labels` and `ignore_label`. Only a channel can be numbered 0."""
    if is_path(labels) or (
        isinstance(labels, Mapping) and isinstance(labels.get("labels"), Mapping)
    ):
        labels, of_dataset = _of_nnunet(labels)
        ignored = of_dataset if ignored is None else ignored
    if ignored is not None:
        ignored, *others = _values(ignored, 1)
        if others or has_channels:
            raise InputError(
                "ignore_label", "ignore_label is one value of a label map, and not for channels"
            )
    if labels is None:
        if predicted is not None:
            raise InputError(
                "predicted_labels", "predicted_labels needs labels=, with the truth's values"
            )
        return Labels(None, None, ignored)
    true, lowest = _by_name(labels, lowest := int(not has_channels)), lowest
    if any(ignored in values for values in true.values()):
        raise ValueError(f"the label {ignored} is both in labels and the ignore_label")
    if not isinstance(predicted := predicted or {}, Mapping) or predicted.keys() - true.keys():
        raise InputError(
            "predicted_labels", f"predicted_labels must map some of {some(true)} to their values"
        )
    regions = {
        name: Region(values, _values(predicted.get(name, values), lowest))
        for name, values in true.items()
    }
    if all(
        len(region.true) == 1 and region.true == region.predicted for region in regions.values()
    ):
        return Labels({min(values): name for name, values in true.items()}, None, ignored)
    return Labels(dict(enumerate(regions, 1)), dict(enumerate(regions.values(), 1)), ignored)
