"""Draw a cell's cohorts, and hold each interval and test against the population's truth."""

import functools
import warnings
import zlib

import numpy as np
import pandas as pd
from scipy.special import ndtri

import fastmedeval as fme
from benchmarks.coverage import studies
from benchmarks.coverage.cells import HELD_OUT, POPULATIONS, REAL

Z = ndtri(0.975)
N_RESAMPLES = 256
_WITHOUT_EVENTS = ("regression", "retrieval", "segmentation")


@functools.lru_cache(maxsize=2)
def population_of(name, design):
    population = POPULATIONS[name]()
    changed = {"exchangeable": population.exchangeable, "weights": population.weighted}
    return changed[design]() if design in changed else population


def draw_cohort(cell, rng):
    population = population_of(cell.population, cell.design)
    if cell.study in _WITHOUT_EVENTS:
        return population.draw(rng, cell.size)
    draw = population.draw_case_control if cell.design == "case-control" else population.draw_events
    return draw(rng, cell.size)


def _results(report):
    """The new model's overall results, by their kind and metric."""
    found = {}
    for kind, rows in (("estimate", report.estimates), ("difference", report.differences)):
        for row in rows:
            is_gap = kind == "difference" and row.group is not None
            if row.model != "old" and report.is_overall(row) and (is_gap or row.group is None):
                rule = f" at {row.threshold}" * isinstance(row.threshold, str)
                found["gap" if is_gap else kind, row.metric + rule] = row
    return found


@functools.lru_cache(maxsize=1)
def _rates(population):
    """The true sensitivity, specificity and so on at any threshold."""
    y, scores = population.columns["y"], population.columns["new"]
    positives, negatives = np.sort(scores[y]), np.sort(scores[~y])

    def at(threshold):
        tp, fp = (len(own) - own.searchsorted(threshold) for own in (positives, negatives))
        found, cleared = tp / len(positives), 1 - fp / len(negatives)
        values = found, cleared, tp / max(tp + fp, 1), (found + cleared) / 2
        return dict(zip(studies.AT_A_RULE[1:], values, strict=True))

    return at


def _truth_of_chosen(results, population):
    """What each chosen threshold really achieves."""
    return {
        ("estimate", f"{metric} at {rule}"): value
        for rule in studies.RULES
        for metric, value in _rates(population)(
            results["estimate", f"threshold at {rule}"].value
        ).items()
    }


def _truth_of_matched(results, whole, population):
    """The PPV that the chosen threshold achieves. The sensitivity is held to the population's."""
    name = f"ppv at {studies.MATCHED}"
    achieved = _rates(population)(results["estimate", name].threshold_value)["ppv"]
    of_reader = whole["estimate", name].value - whole["difference", name].value
    return {("estimate", name): achieved, ("difference", name): achieved - of_reader}


def _conventional_z(key, row, cohort, population):
    """Clustered McNemar's for paired shares; else from the standard error, as DeLong's is."""
    is_paired_share = key in (("difference", "sensitivity"), ("difference", "specificity"))
    if not (is_paired_share and row.versus == "old" and "time" not in cohort):
        return row.value / row.standard_error if row.standard_error > 0 else 0.0
    new, old = (cohort[name] >= cut for name, cut in studies.thresholds(population).items())
    counted = (cohort["y"] == (key[1] == "sensitivity")) * cohort.get("weight", 1)
    net = np.bincount(cohort["patient"], counted * (new * 1 - old))
    return net.sum() / np.sqrt(net @ net) if net.any() else 0.0


def _summary(rows):
    value, truth, low, high, error, pvalue, z = np.array(rows).T
    slack = 1e-9 * (1 + abs(truth))
    return {
        "cohorts": len(value),
        "truth": truth.mean(),
        "bias": np.mean(value - truth),
        "coverage": np.mean((low <= truth + slack) & (truth - slack <= high)),
        "conventional coverage": np.mean(abs(value - truth) <= Z * error + slack),
        "too high": np.mean(low > truth + slack),
        "conventional too high": np.mean(value - Z * error > truth + slack),
        "width": np.mean(high - low),
        "conventional width": 2 * Z * np.nanmean(error),
        "spread": 2 * Z * max(np.std(value), np.std(value - truth)),
        "rejected": np.mean(pvalue < 0.05),
        "conventional rejected": np.mean(abs(z) > Z),
    }


def measure(cell, n_cohorts, seed):
    """A record for each result of the cell. A cohort in which one is undefined is left out."""
    warnings.simplefilter("ignore")
    population, study = population_of(cell.population, cell.design), getattr(studies, cell.study)
    whole = _results(study(population.columns, population, ci=None, n_jobs=1))
    truth = {key: row.value for key, row in whole.items()}
    rng, rows = np.random.default_rng([seed, zlib.crc32(repr(cell).encode())]), {}
    for number in range(n_cohorts if cell.size < 500 else n_cohorts // 4):
        cohort = draw_cohort(cell, rng)
        results = _results(
            study(cohort, population, seed=number, n_resamples=N_RESAMPLES, n_jobs=1)
        )
        if cell.study == "chosen":
            truth |= _truth_of_chosen(results, population)
        if cell.study == "matched" and results["estimate", f"ppv at {studies.MATCHED}"].value > 0:
            truth |= _truth_of_matched(results, whole, population)
        for key, row in results.items():
            if np.isfinite(row.value) and not np.isnan(row.low):
                is_test = isinstance(row, fme.Difference)
                test = (
                    (row.pvalue, _conventional_z(key, row, cohort, population))
                    if is_test
                    else (np.nan,) * 2
                )
                own = row.value, truth[key], row.low, row.high, row.standard_error, *test
                rows.setdefault(key, []).append(own)
    about = cell._asdict() | {
        "real": cell.population in REAL,
        "held out": cell.population in HELD_OUT,
    }
    return pd.DataFrame(
        about
        | {
            "kind": kind,
            "metric": metric,
            "bounded": np.isfinite(whole["estimate", metric].bounds).all(),
        }
        | _summary(own)
        for (kind, metric), own in rows.items()
    )
