"""Every way of drawing must have the distribution of the textbook bootstrap."""

import numba
import numpy as np
import pytest
from scipy import stats

import fastmedeval as fme
from fastmedeval.inference.bootstrap import Plan
from fastmedeval.inference.design import check_design
from fastmedeval.kernels.resampling.draws import advance, tabulate_poisson
from tests import naive
from tests.cohorts import cohort

SIGNIFICANCE = 1e-4


def draw(n_rows, n_resamples, cells=None, strata=None):
    """Counts as [replicate, row], or as [replicate, cell] if there are cells."""
    plan = Plan(check_design(n_rows, None, None, strata, None), None if cells is None else [cells])
    rows = np.flatnonzero(plan.row_units >= 0)
    owners = rows if cells is None else cells[rows]

    def totals(draws):
        sums = np.zeros((owners.max() + 1, draws.counts.shape[1]))
        np.add.at(sums, owners, draws.counts[plan.row_units[rows]])
        return sums

    return plan.replicate([totals], n_resamples, 1, None)[0].T.astype(int)


def fits(sample, distribution):
    """A chi-square p-value, with each tail pooled until 20 values are expected in it."""
    low, high = distribution.ppf([20 / len(sample), 1 - 20 / len(sample)]).astype(int)
    edges = np.unique(np.linspace(low, high - 1, 40).astype(int))
    expected = np.diff([0, *distribution.cdf(edges), 1]) * len(sample)
    observed = np.bincount(np.searchsorted(edges, sample), minlength=len(expected))
    return stats.chisquare(observed, expected).pvalue


def test_four_rows_have_the_exact_joint_distribution():
    outcomes, observed = np.unique(draw(4, 100_000), axis=0, return_counts=True)
    expected = stats.multinomial(4, [0.25] * 4).pmf(outcomes) * 100_000
    assert len(outcomes) == 35
    assert stats.chisquare(observed, expected).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("n_rows", [20, 300, 5000])
def test_rows_are_binomial_far_into_the_tail(n_rows):
    counts = draw(n_rows, 10_000_000 // n_rows if n_rows > 20 else 50_000)
    assert (counts.sum(axis=1) == n_rows).all()
    assert fits(counts.ravel(), stats.binom(n_rows, 1 / n_rows)) > SIGNIFICANCE
    assert fits(counts[:, ::2].sum(axis=1), stats.binom(n_rows, 0.5)) > SIGNIFICANCE


@pytest.mark.parametrize(
    "sizes", [[1, 2, 3, 30, 64, 65, 200, *[1] * 100], [1, 5, 40, 900, 32_768, 32_769, 200_000]]
)
def test_cells_are_multinomial(sizes):
    n_rows = sum(sizes)
    counts = draw(n_rows, 40_000, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
    assert (counts.sum(axis=1) == n_rows).all()
    for cell, size in enumerate(sizes[:7]):
        assert fits(counts[:, cell], stats.binom(n_rows, size / n_rows)) > SIGNIFICANCE
    shares = np.array(sizes[:7]) / n_rows
    covariance = n_rows * (np.diag(shares) - np.outer(shares, shares))
    scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    np.testing.assert_allclose(np.cov(counts[:, :7].T) / scale, covariance / scale, atol=0.04)


@pytest.mark.parametrize("collapsed", [False, True])
def test_strata_keep_their_sizes(collapsed):
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], [1, 6, 100, 900]))
    cells = (2 * strata + np.arange(len(strata)) % 2).astype(np.int32)
    counts = draw(len(strata), 10_000, cells if collapsed else None, strata)
    owners = np.arange(8) if collapsed else cells
    for stratum in range(4):
        size = np.sum(strata == stratum)
        assert (counts[:, owners // 2 == stratum].sum(axis=1) == size).all()
    expected = stats.binom(100, np.sum(cells == 4) / 100)
    assert fits(counts[:, owners == 4].sum(axis=1), expected) > SIGNIFICANCE


def test_replicates_and_seeds_are_independent():
    counts = draw(2000, 256)
    correlations = np.corrcoef(counts)[np.triu_indices(256, 1)]
    assert np.abs(correlations).max() < 5.5 / np.sqrt(2000)
    y, s = cohort(500)
    first, second = (fme.evaluate(y, s, ci="bca", seed=seed)["auroc"].replicates for seed in (0, 1))
    for shift in (0, 1, 64):
        assert abs(np.corrcoef(np.roll(first, -shift), second)[0, 1]) < 0.1


@pytest.mark.parametrize("mean", [0.0, 0.2, 1.0, 63.0, 32_000.0])
def test_poisson_tables_reach_the_tails(mean):
    table = tabulate_poisson(np.array([mean]))
    counts = np.arange(len(table.cuts)) - table.entries[0, 0]
    at_once = (table.cuts + 2.0**15 + 1) / 2**16
    at_once[: table.entries[0, 2]] = 0
    mixture = at_once + (1 - at_once[-1]) * table.left_over
    np.testing.assert_allclose(mixture, stats.poisson(mean).cdf(counts), rtol=0, atol=1e-10)
    assert (np.diff(table.left_over) >= 0).all()
    assert stats.poisson(mean).sf(counts[-1]) < 1e-18


def test_the_rarest_counts_are_drawn_as_often_as_they_should_be():
    plan = Plan(check_design(100_000, None, None, None, None), None)

    def n_rare(draws):
        return (draws.counts >= 7).sum(axis=0, keepdims=True)

    found = int(plan.replicate([n_rare], 640, 1, None)[0].sum())
    chance = stats.binom(100_000, 1e-5).sf(6)
    assert stats.binomtest(found, 64_000_000, chance).pvalue > SIGNIFICANCE


def test_the_generators_are_numpys_sfc64():
    theirs = [np.random.SFC64(seed) for seed in range(16)]
    generators = np.column_stack([own.state["state"]["state"] for own in theirs])
    step, words = numba.njit(lambda state, out: advance(state, out)), np.empty((5, 16), np.uint64)
    for row in words:
        step(generators, row)
    np.testing.assert_array_equal(words.T, [own.random_raw(5) for own in theirs])


N = 120
RNG = np.random.default_rng(5)
PATIENTS = RNG.integers(0, 35, N)
DESIGNS = {
    "cells": {},
    "cells with a few weights": {"sample_weight": RNG.choice([0.5, 3.0], N)},
    "weighted rows": {"sample_weight": RNG.exponential(size=N)},
    "stratified cells": {"strata": RNG.integers(0, 3, N)},
    "stratified weighted rows": {"strata": np.arange(N) % 7, "sample_weight": RNG.random(N)},
    "clusters": {"cluster": PATIENTS},
    "everything": {"cluster": PATIENTS, "strata": PATIENTS % 3, "sample_weight": RNG.random(N)},
}


@pytest.mark.parametrize("shape", ["probabilities", "few values"])
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_replicates_match_a_naive_bootstrap(design, shape):
    y, s = cohort(N, 0.2, shape)
    other = cohort(N, 0.2, shape, seed=1)[1] + s
    w = design.get("sample_weight", np.ones(N))

    def statistics(rows):
        area = naive.auroc(y[rows], s[rows], w[rows])
        gap = naive.auroc(y[rows], other[rows], w[rows]) - area
        return area, naive.average_precision(y[rows], s[rows], w[rows]), gap

    expected = naive.bootstrap(statistics, N, 1500, design.get("cluster"), design.get("strata"))
    options = {"metrics": ["auroc", "average_precision"], "ci": "percentile", **design}
    alone = fme.evaluate(y, s, n_resamples=20_000, **options)
    paired = fme.evaluate(y, {"a": s, "b": other}, baseline="a", n_resamples=20_000, **options)
    found = alone["auroc"], alone["average_precision"], paired.difference("auroc")
    for result, column in zip(found, expected.T, strict=True):
        assert stats.ks_2samp(result.replicates, column).pvalue > SIGNIFICANCE
