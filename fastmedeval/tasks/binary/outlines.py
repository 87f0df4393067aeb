"""Curves without bands, so cheap that a report can be drawn without keeping its rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Floats
from fastmedeval.engine.metric import Request
from fastmedeval.engine.task import Model
from fastmedeval.kernels.ranking.sweep import outline
from fastmedeval.results.rows import MAX_DRAWN_LABELS, MAX_DRAWN_MODELS, Outline
from fastmedeval.tasks.binary import bands
from fastmedeval.tasks.binary.chosen import ChosenScorer
from fastmedeval.tasks.binary.operating import CurveScorer
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.ranking import AreaScorer
from fastmedeval.tasks.binary.rates import net_benefit

Line = tuple[str, Floats, Floats]


def _ranking(data: Predictions) -> Iterator[Line]:
    totals = [(0.0, 0.0), *(own[2:] for own in data.swept)]
    pieces = parallel.run(
        lambda i: outline(data.bands[-1 - i].tally, *totals[i], *totals[-1]),
        range(len(data.bands)),
        data.n_jobs,
    )
    tp, fp = np.concatenate(pieces).T
    if tp[-1] > 0 and fp[-1] > 0:
        yield "roc", fp / fp[-1], tp / tp[-1]
        found = tp > 0
        yield "pr", tp[found] / tp[-1], tp[found] / (tp + fp)[found]


def _class_weights(data: Predictions, cuts: Floats) -> Floats:
    """`[class, bin]`, with the negatives first."""
    distinct, places = np.unique(data.in_score_terms(cuts), return_index=True)
    weights = np.zeros((len(cuts) + 1, 2))
    weights[np.append(places, len(cuts))] = data.sum_by_cuts(distinct)[0]
    return weights.T


def _scores(data: Predictions) -> Iterator[Line]:
    edges = bands.score_edges(data)
    names = "negative_scores", "positive_scores"
    for name, weights in zip(names, _class_weights(data, edges[1:-1]), strict=True):
        yield name, edges[:-1] / 2 + edges[1:] / 2, weights / weights.sum()


def _probabilities(data: Predictions) -> Iterator[Line]:
    _, means, observed = bands.calibration_bins(data)
    yield "calibration", means[~np.isnan(means)], observed[~np.isnan(means)]
    below = np.cumsum(_class_weights(data, bands.RISKS), axis=1)
    (tn, fn), (negatives, positives) = below[:, :-1], below[:, -1]
    yield "decision", bands.RISKS, net_benefit(positives - fn, negatives - tn, fn, tn, bands.RISKS)
    yield "treat_all", bands.RISKS, net_benefit(positives, negatives, 0, 0, bands.RISKS)


def _kinds(
    requests: Sequence[Request], standard: bool
) -> list[Callable[[Predictions], Iterator[Line]]]:
    """Only the `standard` set pays for further passes over the rows."""
    scorers = {request.metric.scorer for request in requests}
    ranks = any(issubclass(own, AreaScorer | CurveScorer | ChosenScorer) for own in scorers)
    calibrates = standard and any(r.metric.needs_probabilities for r in requests)
    wanted = {_ranking: ranks, _scores: standard, _probabilities: calibrates}
    return [kind for kind, is_wanted in wanted.items() if is_wanted]


def outlines(
    models: Mapping[Model, Mapping[Any, Predictions]],
    requests: Mapping[Model, Sequence[Request]],
    standard: bool,
) -> Iterator[Outline]:
    """Each model's and label's, of the kinds that its metrics have to do with."""
    for model, by_label in models.items() if len(requests) <= MAX_DRAWN_MODELS else ():
        kinds = _kinds(requests[model], standard)
        for label, data in list(by_label.items())[:MAX_DRAWN_LABELS]:
            yield from (
                Outline(name, model, label, x, y) for kind in kinds for name, x, y in kind(data)
            )
