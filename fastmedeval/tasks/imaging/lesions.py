"""Which lesions a model's marks hit: by centre distance, box overlap or connected components."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import ndimage

from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.inputs.cases import Case
from fastmedeval.inputs.masks import as_channels, as_label_maps, check_same_grid, check_space
from fastmedeval.inputs.objects import Objects, check_same_axes
from fastmedeval.inputs.precision import precision_of, rounded
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.imaging.boxes import overlaps
from fastmedeval.kernels.imaging.hierarchy import touching_pairs

_ONE_CHANNEL = "Give each case only the channel of the lesions, and only that of their scores"
UNKNOWN_DIAMETER, ASSUMED_DIAMETER = -1.0, 10.0  # LUNA16's convention for ignored findings


class Marked(NamedTuple):
    """What is left after matching."""

    lesion_cases: Codes
    lesion_scores: Floats  # of the best mark that hits it; minus infinity if none does
    false_cases: Codes
    false_scores: Floats
    found: Bools  # whether a lesion's score reaches the threshold
    called: Bools  # the same of a false mark
    n_repeated: int  # marks that are not the best on their lesion
    n_ignored: int

    @classmethod
    def of(
        cls,
        lesion_cases: Codes,
        mark_cases: Codes,
        scores: Floats,
        hits: Array | tuple[Array, Array],
        ignored: Array,
        threshold: float,
    ) -> Marked:
        """`hits` pairs marks with lesions. `ignored` are marks that are not false either."""
        best, false = np.full(len(lesion_cases), -math.inf), np.ones(len(scores), bool)
        np.maximum.at(best, hits[1], scores[hits[0]])
        false[hits[0]] = False
        n_hitting = len(scores) - int(np.count_nonzero(false))
        false[ignored] = False
        n_ignored = len(scores) - int(np.count_nonzero(false)) - n_hitting
        n_repeated = max(n_hitting - int(np.count_nonzero(best > -math.inf)), 0)
        found, called = (best >= threshold) & (best > -math.inf), scores[false] >= threshold
        return cls(
            lesion_cases,
            best,
            mark_cases[false],
            scores[false],
            found,
            called,
            n_repeated,
            n_ignored,
        )

    @classmethod
    def join(cls, by_case: Sequence[Marked]) -> Marked:
        """Number the cases in order."""
        _, lesions, _, false, found, called, repeated, ignored = zip(*by_case, strict=True)
        cases = np.arange(len(by_case), dtype=np.int32)
        return cls(
            cases.repeat(list(map(len, lesions))),
            np.concatenate(lesions),
            cases.repeat(list(map(len, false))),
            np.concatenate(false),
            np.concatenate(found),
            np.concatenate(called),
            sum(repeated),
            sum(ignored),
        )


def _lowest(threshold: float | None, precision: int) -> float:
    """The lowest score that reaches a threshold, in the scores' own precision."""
    return -math.inf if threshold is None else float(rounded(threshold, precision))


@dataclass(frozen=True)
class Criterion:
    """When a mark hits: by box overlap if `min_iou` is given, and else by its centre."""

    cases: Mapping[Any, int]
    min_iou: float | None
    distance: float | None
    threshold: float | None

    def _radii(self, targets: Objects, are_ignored: bool) -> Floats:
        if self.distance is not None:
            return np.full(targets.n_rows, self.distance)
        diameters = targets.numbers("diameter")
        if are_ignored:
            diameters = np.where(diameters == UNKNOWN_DIAMETER, ASSUMED_DIAMETER, diameters)
        targets.reject(diameters <= 0, "diameter", "value{s} of 0 or less")
        return diameters / 2

    def _hits(
        self, marks: Objects, cases: Codes, targets: Objects, are_ignored: bool
    ) -> tuple[Codes, Array]:
        """The targets' cases, and the marks and targets that hit as `[side, pair]`."""
        if self.min_iou is None:
            theirs, ours = targets.centers(), marks.centers()
            radii = self._radii(targets, are_ignored)
            boxes = np.hstack([theirs - radii[:, None], theirs + radii[:, None]])
        else:
            theirs, ours = (boxes := targets.boxes()[0]), marks.boxes()[0]
        check_same_axes(theirs, ours, (targets.argument, marks.argument))
        target_cases = targets.id_codes(self.cases, "cases")
        by_case = group_rows(target_cases, len(self.cases))
        i, j = pairs = touching_pairs(frozen(ours), cases, frozen(boxes), *by_case).T.copy()
        if not len(i):
            return target_cases, pairs
        if self.min_iou is not None:
            return target_cases, pairs[:, _enough(overlaps(ours, theirs, i, j), self.min_iou)]
        gaps = ours.take(i, axis=0) - theirs.take(j, axis=0)
        return target_cases, pairs[:, np.einsum("ij,ij->i", gaps, gaps) < radii[j] ** 2]

    def match(self, lesions: Objects, marks: Objects, ignore: Objects) -> Marked:
        """A mark counts for every lesion that it hits."""
        cases = marks.id_codes(self.cases, "cases")
        scores = marks.numbers("score")
        lesion_cases, hits = self._hits(marks, cases, lesions, False)
        _, (ignored, _) = self._hits(marks, cases, ignore, True)
        threshold = _lowest(self.threshold, marks.precision("score"))
        return Marked.of(lesion_cases, cases, scores, hits, ignored, threshold)


def _enough(ious: Floats, least: float) -> Bools:
    return (ious >= least * (1 - 1e-12)) & (ious > 0)


def _components(mask: Bools) -> tuple[Array, Array]:
    """The flat places of the voxels that are set, and each one's component from 0."""
    places = np.flatnonzero(mask)
    if not len(places):
        return places, places
    box = tuple(slice(axis.min(), axis.max() + 1) for axis in np.unravel_index(places, mask.shape))
    return places, ndimage.label(mask[box], np.ones((3,) * mask.ndim))[0][mask[box]] - 1


@dataclass(frozen=True)
class Components:
    """Lesions and marks are connected regions, with neighbours across edges and corners too."""

    min_iou: float
    min_score: float | None
    threshold: float | None

    def __call__(self, case: Case) -> tuple[dict[str | None, Marked], bool]:
        """Each model's matches in one case, and whether no header says that 3 axes are space."""
        (truth,) = as_channels(case.truth, case.describe("lesions"), None, None, _ONE_CHANNEL)
        check_space(truth, _ONE_CHANNEL, may_be_thin=True)
        (labels,), reverse = as_label_maps(truth)
        lesions, marked = _components(labels > 0), {}
        for model, source in case.predictions.items():
            (volume,) = as_channels(source, case.describe("marks", model), None, None, _ONE_CHANNEL)
            check_same_grid(truth, volume)
            scores = np.ascontiguousarray(volume.values.T if reverse else volume.values)
            if (
                scores.dtype.kind not in "biuf"
                or not np.isfinite([scores.min(), scores.max()]).all()
            ):
                raise ValueError(f"{volume.name} must hold finite scores")
            if self.min_score is None and (
                scores.min() < 0 or 2 * np.count_nonzero(scores) > scores.size
            ):
                advice = "say where a mark begins with min_score="
                raise ValueError(f"{volume.name} is not 0 in most voxels; {advice}")
            precision = min(precision_of(source), precision_of(scores))  # bfloat16 was widened
            least = _lowest(self.min_score, precision)
            marks = _components(scores > 0 if self.min_score is None else scores >= least)
            values = scores.reshape(-1)[marks[0]].astype(float)
            marked[model] = self._match(lesions, marks, values, _lowest(self.threshold, precision))
        return marked, truth.spacing is None and labels.ndim == 3

    def _match(
        self,
        lesions: tuple[Array, Array],
        marks: tuple[Array, Array],
        values: Floats,
        threshold: float,
    ) -> Marked:
        lesion_sizes, mark_sizes = np.bincount(lesions[1]), np.bincount(marks[1])
        scores = np.full(len(mark_sizes), -math.inf)
        np.maximum.at(scores, marks[1], values)
        _, of_marks, of_lesions = np.intersect1d(marks[0], lesions[0], True, return_indices=True)
        keys = marks[1][of_marks].astype(np.int64) * len(lesion_sizes) + lesions[1][of_lesions]
        pairs, shared = np.unique(keys, return_counts=True)
        i, j = np.divmod(pairs, max(len(lesion_sizes), 1))
        hit = _enough(shared / (mark_sizes[i] + lesion_sizes[j] - shared), self.min_iou)
        cases = (frozen(np.zeros(len(sizes), np.int32)) for sizes in (lesion_sizes, mark_sizes))
        return Marked.of(next(cases), next(cases), scores, (i[hit], j[hit]), i[:0], threshold)
