"""Simulated studies of several sites, readers or ranked models."""

import itertools

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, stdtrit

import fastmedeval as fme

SITES = list(itertools.product((3, 5, 10, 20), (0, 0.25, 0.5), (20, 100)))
RANKS = list(itertools.product((3, 8), (0.25, 1, 3)))
READERS = list(itertools.product((3, 5, 10), (25, 100)))


def sites(n_sites, tau, events, n_studies, seed):
    """The sites' true AUROCs are normal on the logit scale, about 0.85 and by `tau`."""
    rng, centre, found = np.random.default_rng([seed, n_sites, events]), logit(0.85), []
    site = np.repeat(np.arange(n_sites), 5 * events)
    y = np.arange(len(site)) % 5 == 0
    for _ in range(n_studies):
        *true, new = expit(centre + tau * rng.standard_normal(n_sites + 1))
        scores = rng.standard_normal(len(y)) + y * np.sqrt(2) * ndtri(true)[site]
        report = fme.evaluate(y, scores, metrics="auroc", by={"site": site}, n_jobs=1)
        own = report.sites("auroc", "site").pooled
        error = (logit(own.high) - logit(own.value)) / stdtrit(n_sites - 1, 0.975)
        usual = stdtrit(n_sites - 2, 0.975) * np.hypot(own.tau, error)
        found.append(
            (
                own.low <= expit(centre) <= own.high,
                own.prediction_low <= new <= own.prediction_high,
                abs(logit(new) - logit(own.value)) <= usual,
                (logit(own.prediction_high) - logit(own.prediction_low)) / (2 * usual),
            )
        )
    names = "pooled", "new site", "new site, conventional", "width"
    about = {"sites": n_sites, "tau": tau, "events": events}
    return about | dict(zip(names, np.mean(found, axis=0), strict=True))


def readers(n_readers, events, n_studies, seed):
    """Two equally good ways of reading, with variance components after Roe and Metz."""
    rng, y = np.random.default_rng([seed, n_readers, events]), np.arange(2 * events) < events
    shift, of_readers, found = 1.5, 0.03, []
    true = ndtr(shift / np.sqrt(2 + 2 * of_readers))
    for _ in range(n_studies):
        skill, cases = (
            rng.normal(0, spread, (1, *shape)) + rng.normal(0, spread, (2, *shape))
            for spread, shape in ((of_readers**0.5, (n_readers, 1)), (0.3**0.5, (1, len(y))))
        )
        scores = y * (shift + skill) + cases + rng.normal(0, 0.4**0.5, (2, n_readers, len(y)))
        ways = {way: dict(enumerate(own)) for way, own in zip("ab", scores, strict=True)}
        study = fme.evaluate_readers(y, ways, baseline="a")
        own = study.modalities["b"]
        found.append((own.low <= true <= own.high, study.difference.pvalue < 0.05))
    names = "coverage", "size"
    return {"readers": n_readers, "events": events} | dict(
        zip(names, np.mean(found, axis=0), strict=True)
    )


def ranks(n_models, step, n_studies, seed):
    """Models whose true means in 50 cases lie `step` standard errors of a difference apart."""
    rng, held = np.random.default_rng([seed, n_models]), []
    means = -step * np.sqrt(2 / 50) * np.arange(n_models)
    for _ in range(n_studies):
        values = rng.normal(size=50) + rng.normal(means[:, None], 1, (n_models, 50))
        options = {"better": "higher", "metrics": "mean", "n_resamples": 256, "n_jobs": 1}
        report = fme.evaluate_values({str(i): row for i, row in enumerate(values)}, **options)
        rows = sorted(report.ranking("mean"), key=lambda row: int(row.model))
        held.append([(r.low <= i <= r.high, r.high - r.low + 1) for i, r in enumerate(rows, 1)])
    coverage, widths = np.mean(held, axis=0).T
    return {
        "models": n_models,
        "step": step,
        "mean": coverage.mean(),
        "lowest": coverage.min(),
        "width": widths.mean(),
    }
