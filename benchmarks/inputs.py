"""One simulated table for every interface, and the forms in which users hold its columns."""

import functools

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

SIZES = (100, 10_000, 1_000_000, 10_000_000)
SEED = 31
CLASSES = np.array(["benign", "in situ", "invasive", "normal"], object)


@functools.cache
def table(n):
    """A tenth of the rows are positive, and a patient has four."""
    rng = np.random.default_rng(SEED)
    y, patient, grade = (rng.permutation(n) % k for k in (10, n // 4, 4))
    y, age = y == 0, rng.normal(60, 10, n)
    chances = np.exp(rng.normal(size=(4, n)) + 2 * (grade == np.arange(4)[:, None]))
    uuids = np.frombuffer(rng.bytes(n // 4 * 16).hex().encode(), "S32").astype(str)
    columns = {
        "y": y * 1,
        "diagnosis": CLASSES[2 * y],
        "grade": grade,
        "grade_name": CLASSES[grade],
        "called": chances.argmax(axis=0),
        "age": age,
        "guess": rng.normal(age, 4),
        "weight": rng.exponential(size=n),
        "patient": patient,
        "uuid": uuids.astype(object)[patient],
        "site": CLASSES[patient % 4],
        "date": np.datetime64("2024-01-01") + rng.integers(0, 365, n),
    }
    for name in ("old", "new", "third"):
        columns[name] = expit(rng.normal(1.5 * y - 3))
        columns[f"rater_{name}"] = (y ^ (rng.random(n) < 0.05)) * 1
    for k, own in enumerate(chances / chances.sum(axis=0)):
        columns[f"p_{k}"], columns[f"y_{k}"] = own, (grade == k) * 1
    return pd.DataFrame(columns)


def polars(series):
    return pl.from_pandas(series)


def matrix(frame, prefix):
    return frame.filter(regex=f"^{prefix}_")
