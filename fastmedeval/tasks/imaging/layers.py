"""A case's masks as *layers*: pairs of label maps, in each of which no two structures overlap."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from fastmedeval.arrays import Array, frozen
from fastmedeval.inputs.channels import check_background
from fastmedeval.inputs.masks import Volume, as_label_maps
from fastmedeval.inputs.regions import Labels, Region
from fastmedeval.kernels.imaging.masks import MAX_LABEL, relabel
from fastmedeval.tasks.imaging.surfaces import Outline

# The two maps, the structure that each value stands for, and whether the axes are reversed.
Layer = tuple[list[Outline], Mapping[int, int] | None, bool]


def _disjoint_sets(regions: Mapping[int, Region]) -> list[dict[int, Region]]:
    """Put each region in the first set that has none of its values."""
    sets: list[dict[int, Region]] = []
    for number, region in regions.items():
        for others in (*sets, None):
            if others is None:
                sets.append({number: region})
            elif not any(
                o.true & region.true or o.predicted & region.predicted for o in others.values()
            ):
                others[number] = region
                break
    return sets


def _relabelled(labels: Array, values: Mapping[int, frozenset[int]]) -> Array:
    table = np.zeros(MAX_LABEL + 1, np.uint8 if max(values) < 256 else np.uint16)
    for number, of_region in values.items():
        table[list(of_region)] = number
    out = np.zeros(labels.shape, table.dtype)
    relabel(labels.reshape(-1), table, out.reshape(-1))
    return frozen(out)


def _united(channels: list[Volume], wanted: frozenset[int], reverse: bool) -> Array:
    if max(wanted) >= len(channels):
        raise ValueError(f"{channels[0].name} has only the channels 0 to {len(channels) - 1}")
    first, *others = maps = as_label_maps(*(channels[k] for k in wanted), reverse=reverse)[0]
    if (highest := max(labels.max() for labels in maps)) > 1:
        problem = f"{channels[0].name} holds {highest}, but a channel holds 0 and 1"
        raise ValueError(f"{problem}; check that channel_axis= names the classes")
    return frozen(np.bitwise_or.reduce(maps)) if others else first


class Layers:
    """One truth's side of every layer. It `keeps` those if several models will need them."""

    def __init__(self, truth: list[Volume], labels: Labels, *, keeps: bool) -> None:
        self._truth, self._labels, self._keeps = truth, labels, keeps
        self._known: dict[int, Outline] = {}
        (self._map,), self._reverse = as_label_maps(truth[0])
        self._is_counted = None
        if labels.ignored is not None:
            self._is_counted = self._map != labels.ignored
            self._map = frozen(self._map * self._is_counted)
        if labels.names is None and truth[1:]:
            check_background(as_label_maps(*truth)[0], truth[0].name)

    def _true(self, layer: int, make: Callable[[], Array]) -> Outline:
        outline = self._known.get(layer) or Outline(make())
        return self._known.setdefault(layer, outline) if self._keeps else outline

    def against(self, predicted: list[Volume]) -> Iterator[Layer]:
        """Pair the truth with one model's label map or channels."""
        if len(self._truth) == len(predicted) == 1:
            return self._of_labels(predicted[0])
        return self._of_channels(predicted)

    def _of_labels(self, predicted: Volume) -> Iterator[Layer]:
        names, regions, ignored = self._labels
        if 0 in (names or ()) or any(0 in r.true | r.predicted for r in (regions or {}).values()):
            raise ValueError(f"{self._truth[0].name} has one channel, in which 0 is the background")
        (labels,), _ = as_label_maps(predicted, reverse=self._reverse)
        if self._is_counted is not None:
            labels = labels * self._is_counted
            labels = frozen(labels if regions else labels * (labels != ignored))
        if regions is None:
            maps = [self._true(0, lambda: self._map), Outline(labels)]
            yield maps, names and dict(zip(names, names, strict=True)), self._reverse
        for layer, members in enumerate(_disjoint_sets(regions or {})):
            true, theirs = (
                {number: region[side] for number, region in members.items()} for side in (0, 1)
            )
            maps = [
                self._true(layer, partial(_relabelled, self._map, true)),
                Outline(_relabelled(labels, theirs)),
            ]
            yield maps, None, self._reverse

    def _of_channels(self, predicted: list[Volume]) -> Iterator[Layer]:
        """Channel k is the label k. Each structure is a layer, so they may overlap."""
        truth, (names, regions, _) = self._truth, self._labels
        if len(truth) != len(predicted) and (regions is None or len(predicted) == 1):
            counts = f"{len(predicted)} channels, but {truth[0].name} has {len(truth)}"
            raise ValueError(f"{predicted[0].name} has {counts}; give both a channel a label")
        alone = {
            k: Region(frozenset([k]), frozenset([k])) for k in sorted(names or range(1, len(truth)))
        }
        for number, region in (regions or alone).items():
            true = self._true(number, partial(_united, truth, region.true, self._reverse))
            theirs = Outline(_united(predicted, region.predicted, self._reverse))
            yield [true, theirs], {1: number}, self._reverse
