"""Correct the best of several models for having been picked on the same data.

Each replicate picks its best model on the units that it drew and scores that model on the
units that it did not draw (Tsamardinos, Greasidou and Borboudakis 2018).
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastmedeval.arrays import Array, Floats
from fastmedeval.engine.averages import counted_labels, mean_of_labels
from fastmedeval.engine.estimating import estimate
from fastmedeval.engine.metric import Request
from fastmedeval.engine.scoring import Block, Scoring
from fastmedeval.errors import InputError
from fastmedeval.inference.bootstrap import Draws, Plan, Resampler
from fastmedeval.inference.limits import bootstrap_limits
from fastmedeval.kernels.resampling.draws import LANES
from fastmedeval.messages import some
from fastmedeval.results.rows import Best, count_undefined
from fastmedeval.synonyms import resolve


def _overall(requests: Sequence[Request], metric: str) -> Request:
    """The metric's average over the labels or, if there is just one, that label's."""
    names = {request.name for request in requests if request.point is None}
    named = [r for r in requests if r.point is None and r.name == resolve(metric, names)]
    found = [request for request in named if request.label is None] or named
    if len(found) != 1:
        raise InputError(
            "best_by",
            f"best_by={metric!r} must name one of the metrics that every model has, at one "
            f"threshold: {some(sorted(names))}",
        )
    return found[0]


def _resampler(request: Request, blocks: Sequence[Block], plan: Plan) -> Resampler:
    """Score one request, which may be an average over labels."""
    parts = [block.scorer.resampler(plan.units_of(block.scorer.data.design)) for block in blocks]
    if not request.parts:
        return parts[0]
    served = [request for block in blocks for request in block.scorer.requests]
    values = dict(zip(served, np.concatenate([block.values for block in blocks]), strict=True))
    labels = counted_labels(request, values)

    def score(draws: Draws) -> Floats:
        scores = dict(zip(served, np.concatenate([part(draws) for part in parts]), strict=True))
        return np.broadcast_to(mean_of_labels(request, labels, scores), (1, LANES))

    return score


def correct_best(scoring: Scoring, metric: str) -> Best:
    """Pick by a metric, and estimate how well picking by it does on new data."""
    batchings, settings = scoring.batchings, scoring.settings
    if len(batchings) < 2:
        raise InputError("best_by", f"best_by={metric!r} needs several models")
    models = sorted(batchings, key=str)  # so that their order does not settle ties
    requests = [_overall(list(batchings[model].keyed.values()), metric) for model in models]
    entry = requests[0].metric
    chooses = any(request.metric.chooses_threshold for request in requests)
    if entry.better == "neither" or chooses or entry.is_count:
        raise InputError(
            "best_by", f"best_by needs a rate or a loss without a chosen threshold, not {metric}"
        )
    sign = 1 if entry.better == "higher" else -1
    plan = Plan(settings.design, None)  # a cell's count would not say which rows were left out
    chosen = {model: [request] for model, request in zip(models, requests, strict=True)}
    alone = Scoring(scoring.cohort.data, chosen, replace(settings, ci=None))
    found = estimate(alone.cohort, alone.batchings, alone.settings)
    apparent = np.array([result.value for result in found.estimates.values()])
    blocks = [[block for block in alone.cohort.blocks if block.model == model] for model in models]
    resamplers = [_resampler(*side, plan) for side in zip(requests, blocks, strict=True)]

    def pick(values: Floats) -> Array:
        return np.asarray(np.argmax(np.where(np.isnan(values), -math.inf, sign * values), axis=0))

    def score(draws: Draws) -> Floats:
        drawn = np.array([resampler(draws)[0, : draws.n_lanes] for resampler in resamplers])
        picked, scores = pick(drawn), np.full((1, draws.n_lanes), math.nan)
        left_out = Draws((draws.counts == 0).view(np.uint8), draws.n_lanes)
        for model in np.unique(picked):
            lanes = np.flatnonzero((picked == model) & ~np.isnan(drawn[model]))
            scores[0, lanes] = resamplers[model](left_out)[0, lanes]
        return scores

    options = settings.n_resamples, settings.seed, settings.n_jobs, settings.progress
    replicates = plan.replicate([score], *options)[0][0]
    best, n_undefined = int(pick(apparent)), count_undefined(replicates)
    value = float(np.nanmean(replicates)) if n_undefined < len(replicates) else math.nan
    low, high = bootstrap_limits("percentile", value, replicates).interval(
        settings.confidence_level
    )
    return Best(
        requests[0].name,
        models[best],
        len(models),
        float(apparent[best]),
        value,
        low,
        high,
        n_undefined,
    )
