"""Which lesions a model's marks hit: by centre distance, box overlap or connected components."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Floats, frozen
from fastmedeval.inputs.cases import Case
from fastmedeval.inputs.masks import as_channels, as_label_maps, check_space, on_grid_of
from fastmedeval.inputs.objects import Objects, check_same_axes
from fastmedeval.inputs.precision import precision_of, rounded
from fastmedeval.kernels.columns.rows import group_rows
from fastmedeval.kernels.imaging.boxes import overlaps
from fastmedeval.kernels.imaging.hierarchy import touching_pairs
from fastmedeval.tasks.imaging.objects import Instances, is_enough, one_to_one

_ONE_CHANNEL = "Give each case only the channel of the lesions, and only that of their scores"
UNKNOWN_DIAMETER, ASSUMED_DIAMETER = -1.0, 10.0  # LUNA16's convention for ignored findings


Matching = Literal["any", "one_to_one"]


class Hits(NamedTuple):
    """The pairs of a mark and a lesion that it hits, and how well, from 0 to 1."""

    marks: Array
    lesions: Array
    fits: Floats


class Marked(NamedTuple):
    """What is left after matching."""

    lesion_cases: Codes
    lesion_scores: Floats  # of the best mark that hits it; minus infinity if none does
    false_cases: Codes
    false_scores: Floats
    found: Bools  # whether a lesion's score reaches the threshold
    called: Bools  # the same of a false mark
    case_scores: Floats  # of each case's highest mark that is not ignored
    n_repeated: int  # marks that are not the best on their lesion
    n_ignored: int
    is_unspaced: bool = False  # a mask has 3 axes, and no header says that they are space

    @classmethod
    def join(cls, by_case: Sequence[Marked]) -> Marked:
        """Number the cases in order."""
        _, lesions, _, false, found, called, top, repeated, ignored, _ = zip(*by_case, strict=True)
        cases = np.arange(len(by_case), dtype=np.int32)
        return cls(
            cases.repeat(list(map(len, lesions))),
            np.concatenate(lesions),
            cases.repeat(list(map(len, false))),
            np.concatenate(false),
            np.concatenate(found),
            np.concatenate(called),
            np.concatenate(top),
            sum(repeated),
            sum(ignored),
        )


@dataclass(frozen=True)
class Rules:
    """Which marks count, and for which of the lesions that they hit."""

    matching: Matching
    max_marks: int | None
    threshold: float | None

    def _allowed(self, cases: Codes, scores: Floats) -> Bools:
        """As in LUNA16, the marks that tie with the first one too many go too."""
        allowed = np.ones(len(scores), bool)
        if self.max_marks is not None and len(scores) > self.max_marks:
            sizes, order = np.bincount(cases), np.lexsort((-scores, cases))
            first_too_many = order.take(np.cumsum(sizes) - sizes + self.max_marks, mode="clip")
            allowed = (
                scores > np.where(sizes > self.max_marks, scores[first_too_many], -np.inf)[cases]
            )
        return allowed

    def apply(
        self,
        cases: tuple[Codes, Codes, int],
        scores: Floats,
        hits: Hits,
        ignored: Array,
        precision: int,
    ) -> Marked:
        """`cases` are the lesions', the marks' and their number. `ignored` marks are not false."""
        (lesion_cases, mark_cases, n_cases), threshold = cases, _lowest(self.threshold, precision)
        allowed = self._allowed(mark_cases, scores)
        hits = Hits._make(column[allowed[hits.marks]] for column in hits)
        paired: Bools | slice = slice(None)
        if self.matching == "one_to_one":  # of equally good fits, the higher mark is taken
            ranks = np.unique(scores[hits.marks], return_inverse=True)[1] / max(len(hits.marks), 1)
            paired = one_to_one(hits.marks, hits.lesions, hits.fits + 1e-9 * ranks)
        best, top = np.full(len(lesion_cases), -math.inf), np.full(n_cases, -math.inf)
        np.maximum.at(best, hits.lesions[paired], scores[hits.marks[paired]])
        false = allowed.copy()
        false[hits.marks] = False
        n_hitting = int(np.count_nonzero(allowed) - np.count_nonzero(false))
        false[ignored] = False
        n_ignored = int(np.count_nonzero(allowed) - np.count_nonzero(false)) - n_hitting
        n_repeated = max(n_hitting - int(np.count_nonzero(best > -math.inf)), 0)
        false_cases, false_scores = mark_cases[false], scores[false]
        np.maximum.at(top, false_cases, false_scores)
        np.maximum.at(top, mark_cases[hits.marks], scores[hits.marks])
        found, called = (best >= threshold) & (best > -math.inf), false_scores >= threshold
        return Marked(
            lesion_cases, best, false_cases, false_scores, found, called, top, n_repeated, n_ignored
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
    rules: Rules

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
    ) -> tuple[Codes, Hits]:
        """The targets' cases, and the marks that hit them."""
        if self.min_iou is None:
            theirs, ours = targets.centers(), marks.centers()
            radii = self._radii(targets, are_ignored)
            boxes = np.hstack([theirs - radii[:, None], theirs + radii[:, None]])
        else:
            theirs, ours = (boxes := targets.boxes()[0]), marks.boxes()[0]
        check_same_axes(theirs, ours, (targets.argument, marks.argument))
        target_cases = targets.id_codes(self.cases, "cases")
        by_case = group_rows(target_cases, len(self.cases))
        i, j = touching_pairs(frozen(ours), cases, frozen(boxes), *by_case).T.copy()
        if not len(i):
            return target_cases, Hits(i, j, np.empty(0))
        if self.min_iou is not None:
            is_hit = is_enough(fits := overlaps(ours, theirs, i, j), self.min_iou)
        else:
            gaps = ours.take(i, axis=0) - theirs.take(j, axis=0)
            squares, reach = np.einsum("ij,ij->i", gaps, gaps), radii[j] ** 2
            is_hit, fits = squares < reach, 1 - squares / np.maximum(reach, 1e-300)
        return target_cases, Hits(i[is_hit], j[is_hit], fits[is_hit])

    def match(self, lesions: Objects, marks: Objects, ignore: Objects) -> Marked:
        """Match the marks of all cases."""
        cases = marks.id_codes(self.cases, "cases")
        scores = marks.numbers("score")
        lesion_cases, hits = self._hits(marks, cases, lesions, False)
        ignored = self._hits(marks, cases, ignore, True)[1].marks
        every = lesion_cases, cases, len(self.cases)
        return self.rules.apply(every, scores, hits, ignored, marks.precision("score"))


@dataclass(frozen=True)
class Components:
    """Lesions and marks are connected regions, with neighbours across edges and corners too."""

    min_iou: float
    min_score: float | None
    rules: Rules

    def __call__(self, case: Case) -> dict[str | None, Marked]:
        """Give each model's matches in one case."""
        (truth,) = as_channels(case.truth, case.describe("lesions"), None, None, _ONE_CHANNEL)
        check_space(truth, _ONE_CHANNEL, may_be_thin=True)
        (labels,), reverse = as_label_maps(truth)
        lesions, marked = Instances.of(labels, are_components=True), {}
        for model, source in case.predictions.items():
            name = case.describe("marks", model)
            (volume,) = on_grid_of([truth], source, name, None, None, _ONE_CHANNEL)
            scores = np.ascontiguousarray(volume.values.T if reverse else volume.values)
            precision = min(precision_of(source), precision_of(scores))  # bfloat16 was widened
            marks, highest = self._marks(scores, precision, volume.name)
            i, j, ious = marks.overlaps(lesions)
            hits = Hits._make(column[is_enough(ious, self.min_iou)] for column in (i, j, ious))
            cases = np.zeros(len(lesions.sizes), np.int32), np.zeros(len(highest), np.int32), 1
            marked[model] = self.rules.apply(cases, highest, hits, i[:0], precision)
        is_unspaced = truth.spacing is None and labels.ndim == 3
        return {model: marks._replace(is_unspaced=is_unspaced) for model, marks in marked.items()}

    def _marks(self, scores: Array, precision: int, name: str) -> tuple[Instances, Floats]:
        """Find the marks and their scores. Without `min_score`, one pass over the voxels does."""
        if scores.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold finite scores")
        is_set = (
            scores != 0 if self.min_score is None else scores >= _lowest(self.min_score, precision)
        )
        marks = Instances.of(is_set.view(np.uint8), are_components=True)
        values = marks.values_in(scores)
        checked = values if self.min_score is None else scores
        if not np.isfinite([lowest := checked.min(initial=0), checked.max(initial=0)]).all():
            raise ValueError(f"{name} must hold finite scores")
        if self.min_score is None and (lowest < 0 or 2 * len(values) > scores.size):
            raise ValueError(
                f"{name} is not 0 in most voxels; say where a mark begins with min_score="
            )
        return marks, marks.highest(values)
