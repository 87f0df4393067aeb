"""Slow and obvious answers for censored outcomes. Every function takes weights."""

import numpy as np
from scipy.optimize import brentq


def uncensored(time, event, weights, until, inclusive=False):
    """Kaplan-Meier's chance to be uncensored just before a time, or just after."""
    chance = 1.0
    for when in np.unique(time[(event == 0) & ((time <= until) if inclusive else (time < until))]):
        censored = weights[(time == when) & (event == 0)].sum()
        chance *= 1 - censored / (censored + weights[time > when].sum()) if censored else 1
    return chance


def before_own(time, event, weights):
    return np.array([uncensored(time, event, weights, when) for when in time])


def concordance(time, event, risk, weights, horizon=np.inf, uno=False):
    chances = before_own(time, event, weights) if uno else np.ones(len(time))
    concordant = comparable = np.float64(0)
    for i in np.flatnonzero((event == 1) & (time <= horizon) & (weights > 0)):
        for j in np.flatnonzero(weights):
            if time[j] > time[i] or (time[j] == time[i] and event[j] != 1) or event[j] > 1:
                weight = weights[i] * weights[j] / chances[i] / max(chances[i], chances[j])
                concordant += weight * ((risk[i] > risk[j]) + (risk[i] == risk[j]) / 2)
                comparable += weight
    return concordant / comparable if comparable else np.nan


def known(time, event, weights, horizon):
    """Who is a case by the horizon, and each row's weight once censoring is made up for."""
    had_any, chances = (event > 0) & (time <= horizon), before_own(time, event, weights)
    chances[time > horizon] = uncensored(time, event, weights, horizon, inclusive=True)
    counted = (had_any | (time > horizon)) & (weights > 0)
    return had_any & (event == 1), np.where(counted, weights / np.where(counted, chances, 1), 0)


def aalen_johansen(time, event, weights, horizon):
    event_free, incidence = 1.0, 0.0
    for when in np.unique(time[(event > 0) & (time <= horizon) & (weights > 0)]):
        at_risk = weights[time >= when].sum()
        incidence += event_free * weights[(time == when) & (event == 1)].sum() / at_risk
        event_free *= 1 - weights[(time == when) & (event > 0)].sum() / at_risk
    return incidence


def slope(time, event, risk, weights, horizon):
    """Fine and Gray's regression with Efron's rule, which is Cox's without competing events."""
    x, chances = np.log(-np.log(1 - risk)), before_own(time, event, weights)

    def score(beta):
        total = 0.0
        for when in np.unique(time[(event == 1) & (time <= horizon)]):
            tied = (time == when) & (event == 1)
            shares = np.where(time >= when, 1, (event > 1) * chances[tied][0] / chances)
            total += np.sum(weights[tied] * x[tied])
            for gone in range(tied.sum()):
                hazards = weights * np.exp(beta * x) * (shares - tied * gone / tied.sum())
                total -= weights[tied].mean() * np.average(x, weights=hazards)
        return total

    return brentq(score, -10, 10, xtol=1e-13)
