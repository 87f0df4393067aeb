"""Curves without bands, so cheap that a report can be drawn without keeping its rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Floats
from fastmedeval.engine.metric import Request
from fastmedeval.engine.task import Model
from fastmedeval.kernels.ranking.sweep import outline
from fastmedeval.results.rows import MAX_DRAWN_LABELS, MAX_DRAWN_MODELS, PlotData
from fastmedeval.tasks.binary import curve_points
from fastmedeval.tasks.binary.chosen import ChosenScorer
from fastmedeval.tasks.binary.operating import CurveScorer
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.ranking import AreaScorer
from fastmedeval.tasks.binary.rates import net_benefit

Line = tuple[str, Floats, Floats]


def ranking_lines(data: Predictions) -> Iterator[Line]:
    """Give the ROC and the precision-recall curve, thinned."""
    totals = [(0.0, 0.0), *(sweep[2:] for sweep in data.swept)]
    pieces = parallel.run(
        lambda i: outline(data.tiers[-1 - i].tally, *totals[i], *totals[-1]),
        range(len(data.tiers)),
        data.n_jobs,
    )
    tp, fp = np.concatenate(pieces).T
    if tp[-1] > 0 and fp[-1] > 0:
        yield "roc", fp / fp[-1], tp / tp[-1]
        found = tp > 0
        yield "pr", tp[found] / tp[-1], tp[found] / (tp + fp)[found]


def _class_weights(data: Predictions, *cuts: Floats) -> Iterator[Floats]:
    """Give `[class, bin]` for each list of cuts, with the negatives first, from one pass."""
    in_score_terms = list(map(data.in_score_terms, cuts))
    distinct = np.unique(np.concatenate(in_score_terms))
    sums = data.sum_by_cuts(distinct)[0]
    for terms in in_score_terms:
        weights = np.zeros((len(terms) + 1, 2))
        np.add.at(weights, np.append(0, terms.searchsorted(distinct, "right")), sums)
        yield weights.T


def _scores(data: Predictions, with_risks: bool = False) -> Iterator[Line]:
    edges, risks = curve_points.score_edges(data), curve_points.RISKS
    by_score, *by_risk = _class_weights(data, edges[1:-1], *[risks] * with_risks)
    for name, weights in zip(("negative_scores", "positive_scores"), by_score, strict=True):
        yield name, edges[:-1] / 2 + edges[1:] / 2, weights / weights.sum()
    for weights in by_risk:
        _, means, observed = curve_points.calibration_bins(data)
        yield "calibration", means[~np.isnan(means)], observed[~np.isnan(means)]
        yield from _benefits(weights)


def _benefits(by_risk: Floats) -> Iterator[Line]:
    below, risks = np.cumsum(by_risk, axis=1), curve_points.RISKS
    (tn, fn), (negatives, positives) = below[:, :-1], below[:, -1]
    yield "decision", risks, net_benefit(positives - fn, negatives - tn, fn, tn, risks)
    yield "treat_all", risks, net_benefit(positives, negatives, 0 * fn, 0 * tn, risks)


def decision_lines(data: Predictions) -> Iterator[Line]:
    """Give the net benefit of the model, and of treating all."""
    return _benefits(*_class_weights(data, curve_points.RISKS))


def _kinds(
    requests: Sequence[Request], standard: bool
) -> list[Callable[[Predictions], Iterator[Line]]]:
    """Only the `standard` set pays for further passes over the rows."""
    scorers = {request.metric.scorer for request in requests}
    ranks = any(issubclass(scorer, AreaScorer | CurveScorer | ChosenScorer) for scorer in scorers)
    calibrates = any(r.metric.needs_probabilities for r in requests)
    return [*[ranking_lines] * ranks, *[partial(_scores, with_risks=calibrates)] * standard]


def plot_data(
    models: Mapping[Model, Mapping[Any, Predictions]],
    requests: Mapping[Model, Sequence[Request]],
    standard: bool,
) -> Iterator[PlotData]:
    """Each model's and label's, of the kinds that its metrics have to do with."""
    for model, by_label in models.items() if len(models) <= MAX_DRAWN_MODELS else ():
        kinds = _kinds(requests[model], standard)
        for label, data in list(by_label.items())[:MAX_DRAWN_LABELS]:
            yield from (
                PlotData(name, model, label, x, y) for kind in kinds for name, x, y in kind(data)
            )
