"""Simulated inputs that tests and benchmarks share."""

import numpy as np
from pytest import approx
from scipy.special import expit

# The six-row example: `A` has an AUROC of 8/9 and `B` one of 2/9.
Y, A, B = np.array([0, 0, 0, 1, 1, 1]), np.array([1, 2, 4, 3, 5, 6]), np.array([6, 5, 2, 4, 3, 1])

SHAPES = {
    "probabilities": lambda z: expit(z - 3),
    "logits": lambda z: 4 * z - 6,
    "saturated": lambda z: expit(25 * (z - 1)).astype(np.float32).astype(float),
    "clipped": lambda z: np.clip(z / 2, 0, 1),
    "few values": lambda z: np.round(2 * z),
    "two decimals": lambda z: np.round(expit(z), 2),
    "outliers": lambda z: np.where(np.arange(len(z)) % 1009 == 0, z * 1e30, z),
    "large offset": lambda z: z + 1e6,
    "near one value": lambda z: np.where(np.arange(len(z)) == np.argmax(z), 1e30, 0.5 + 1e-10 * z),
    "two piles": lambda z: np.where(z > 0.7, 0.7, 0.3) + 1e-10 * z,
    "sentinels": lambda z: np.where(np.arange(len(z)) % 20 == 0, -999, 1e4 + 1e-3 * z),
    "likelihoods": lambda z: np.exp(30 * z - 400),
    "log-probabilities": lambda z: -np.logaddexp(0, -3 * z),
}


def cohort(n, prevalence=0.3, shape="probabilities", dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < prevalence
    return y, SHAPES[shape](rng.standard_normal(n) + 1.4 * y).astype(dtype)


def assert_same_report(found, expected, rel=1e-7):
    """Equal but for the order in which floats were added."""

    def walk(own, theirs, place):
        if isinstance(theirs, dict | list):
            assert len(own) == len(theirs), place
            for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
                walk(own[key], theirs[key], [*place, key])
        elif isinstance(theirs, float):
            assert own == approx(theirs, rel=rel, abs=1e-9), place
        else:
            assert own == theirs, place

    walk(found.to_dict(), expected.to_dict(), [])
