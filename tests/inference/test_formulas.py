"""Each formula against a slow one that is written from its definition, or a published value."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats

from fastmedeval.inference import formulas, pooling

Z = stats.norm.ppf(0.975)


def test_student_and_welch():
    assert formulas.student(np.array([-Z, Z]), 7) == approx(stats.t.ppf([0.025, 0.975], 7))
    a, b = np.random.default_rng(0).normal(0, [[1], [3]], (2, 12))
    variances = stats.sem(a) ** 2, stats.sem(b[:7]) ** 2
    expected = stats.ttest_ind(a, b[:7], equal_var=False).df
    assert formulas.welch_degrees(variances, (12, 7)) == approx(expected)


@pytest.mark.parametrize("successes", [0, 1, 9, 20])
def test_wilson(successes):
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson").low
    assert formulas.wilson_lower(successes / 20, 20, Z) == approx(expected, abs=1e-12)


@pytest.mark.parametrize("successes", [1, 7, 19, 20])
def test_a_whole_pseudo_patient_gives_clopper_and_pearson(successes):
    """For a share with its Dirichlet variance, the two bounds are the same Beta quantile."""
    share = successes / 20
    found = formulas.pseudo_patient_lower(share, share * (1 - share) / 21, (20,), 1.0, Z)
    assert found == approx(stats.binomtest(successes, 20).proportion_ci().low)


@pytest.mark.parametrize("weight", [0.25, 0.5, 1])
@pytest.mark.parametrize("sizes", [(15,), (15, 40)])
def test_the_pseudo_patient_matches_dirichlet_weights(weight, sizes):
    rng = np.random.default_rng(0)
    values = rng.beta(3, 1, sizes)
    draws = [rng.dirichlet([1] * size + [weight], 200_000)[:, :-1] for size in sizes]

    def means(weights):
        return ((weights[0] @ values) * weights[1]).sum(1) if sizes[1:] else weights[0] @ values

    plain, spoilt = means([own / own.sum(1, keepdims=True) for own in draws]), means(draws)
    mean, trials = spoilt.mean(), spoilt.mean() * (1 - spoilt.mean()) / spoilt.var() - 1
    expected = stats.beta.ppf(0.025, mean * trials, (1 - mean) * trials)
    found = formulas.pseudo_patient_lower(values.mean(), plain.var(), sizes, weight, Z)
    assert found == approx(expected, abs=0.001)


@given(st.floats(-0.3, 0.3), st.floats(0.005, 0.1), st.floats(-0.05, 0.05), st.integers(3, 500))
def test_the_score_limit_is_the_last_value_that_its_test_accepts(difference, error, slope, count):
    grid = difference + np.linspace(0, 2, 200_001)
    beyond = np.maximum(grid - max(difference, 0), 0)
    t = stats.t.ppf(0.975, count - 1)
    plausible = (grid - difference) ** 2 <= t * t * (error**2 + max(slope, 0) * beyond)
    reach = grid[np.argmin(plausible) - 1]
    if reach >= 1e-4:  # no difference is not rejected, so unseen failures count
        unseen = stats.binomtest(0, count).proportion_ci(method="wilson").high
        reach = max(reach, difference + unseen / 2)
    elif reach > -1e-4:
        return
    found = formulas.score_upper(difference, error**2, slope, count - 1, count, 0.5, Z)
    assert found == approx(reach, abs=2e-5)


@pytest.mark.parametrize(("won", "lost"), [(12, 4), (0, 0), (0, 5), (7, 0), (20, 25)])
@pytest.mark.parametrize("null", [-0.2, -0.03, 0.1])
def test_tango_by_constrained_likelihood(won, lost, null):
    def surprise(of_lost):
        chances = of_lost + null, of_lost, 1 - 2 * of_lost - null
        return -np.dot([won, lost, 60 - won - lost], np.log(chances))

    ends = max(0, -null) + 1e-12, (1 - null) / 2 - 1e-12
    best = optimize.minimize_scalar(surprise, bounds=ends, options={"xatol": 1e-12}).x
    expected = (won - lost - 60 * null) / math.sqrt(60 * (2 * best + null * (1 - null)))
    found = formulas.tango_statistic((won - lost) / 60, (won + lost) / 60, 60, null)
    assert found == approx(expected, abs=1e-5)


@pytest.mark.parametrize(("won", "lost"), [(12, 4), (0, 5), (7, 0), (3, 3)])
@pytest.mark.parametrize("null", [-0.1, 0, 0.05, 0.25])
def test_melding_by_simulation(won, lost, null):
    rng, n, successes = np.random.default_rng(0), 400_000, won + lost + (null > 0)
    discordant = rng.beta(successes, 61 - successes, n)
    of_won = rng.beta(won + 1, lost, n) if lost else 1
    expected = np.mean(discordant * (2 * of_won - 1) >= null)
    assert formulas.melded_tail(won, lost, 60, null) == approx(expected, abs=0.003)


def test_the_ranks_of_a_median_invert_the_sign_test():
    for size in range(1, 120):
        rank = np.count_nonzero(stats.binom.cdf(np.arange(size), size, 0.5) <= 0.025)
        assert formulas.median_rank_share(size, Z) * size == approx(rank), size


def test_a_new_site_by_simulation():
    rng, n = np.random.default_rng(0), 200_000
    values, variances = np.array([0.2, 0.9, 0.5, 1.4, 0.1, 0.7]), np.linspace(0.02, 0.12, 6)
    betweens = np.append(0, np.geomspace(1e-5, 1e3, 5000))
    weights = 1 / (variances + betweens[:, None])
    means = weights @ values / weights.sum(1)
    cochrans = (weights * (values - means[:, None]) ** 2).sum(1)
    drawn = np.searchsorted(-cochrans, -rng.chisquare(5, n)).clip(max=5000)
    new = rng.normal(means[drawn], np.sqrt(betweens + 1 / weights.sum(1))[drawn])
    found = pooling.prediction_interval(values, variances, 0.95)
    assert found == approx(np.quantile(new, [0.025, 0.975]), abs=0.02)
