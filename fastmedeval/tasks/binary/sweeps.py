"""Sweep rows for a caller that wants only the areas. Unweighted ones seldom need a tally."""

import math

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Array, Floats, Scores
from fastmedeval.kernels.ranking.pairs import IN_CACHE, room_for, split_classes, sweep_split
from fastmedeval.kernels.ranking.presorted import sweep_in_order
from fastmedeval.kernels.ranking.sweep import sweep
from fastmedeval.kernels.ranking.ties import MOST_SCORES, count_by_score
from fastmedeval.tasks.binary.rows import Rows, Swept
from fastmedeval.tasks.binary.tally import SMALL, glimpse, likely_direction, organise, sweep_tiers

FEW_ROWS = 1 << 13  # below which looking for ties costs more than it saves
_COMMON = 0.2  # the share of positives from which a tally of sorted rows is the slower way


def sweep_few(truth: Array, scores: Scores) -> Swept | None:
    """Sweep unweighted rows that fit the cache. None unless all is 0/1 and finite."""
    n_negatives = split_classes(truth, scores, split := np.empty(len(scores), scores.dtype))
    return None if n_negatives < 0 else sweep_split(split, n_negatives, 0, 0, room_for(len(split)))


def _tally_tied(rows: Rows, n_jobs: int | None) -> Array | None:
    """A tally of unweighted rows in which every score is an edge. None unless they are few."""

    def count(chunk: slice) -> tuple[Floats, Floats] | None:
        distinct, counts = np.empty(MOST_SCORES), np.zeros((MOST_SCORES, 2))
        size = count_by_score(rows.labels[chunk], rows.scores[chunk], distinct, counts)
        return None if size < 0 else (distinct[:size], counts[:size])

    parts = parallel.run(count, parallel.chunks(len(rows.scores), 16), n_jobs)
    if None in parts:
        return None
    distinct, counts = map(np.concatenate, zip(*parts, strict=True))
    tally = np.zeros(3 * len(distinct) + 1)
    np.add.at(tally[:-1].reshape(-1, 3)[:, 1:], np.sort(distinct).searchsorted(distinct), counts)
    return tally


def _shortcut(rows: Rows, n_jobs: int | None) -> Swept | None:
    """Sweep unweighted rows that are sorted, have few scores, or are few."""
    labels, scores, _ = rows
    if len(scores) >= SMALL and (direction := likely_direction(scores)):
        if glimpse(labels).mean() < _COMMON:
            return None
        swept = sweep_in_order(labels, scores, direction)
        return None if math.isnan(swept[0]) else swept
    has_ties = len(scores) >= FEW_ROWS and len(set(few := glimpse(scores).tolist())) < len(few)
    if has_ties and (tally := _tally_tied(rows, n_jobs)) is not None:
        return sweep(tally, 0.0, 0.0)
    return sweep_few(labels, scores) if len(scores) < IN_CACHE else None


def sweep_once(rows: Rows, n_jobs: int | None) -> list[Swept]:
    """`sweep_tiers` of `tally_rows`, but for the tallies."""
    if rows.weights is None and (swept := _shortcut(rows, n_jobs)):
        return [swept]
    found = organise(rows, n_jobs, every_score=False, is_kept=False)
    return sweep_tiers(found, n_jobs) if isinstance(found, list) else found.sweep_tiers(n_jobs)
