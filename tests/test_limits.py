"""Input past a stated limit is refused before it takes memory."""

import tracemalloc

import numpy as np
import pytest

import fastmedeval as fme
from tests.cohorts import A, Y

ENDLESS = np.broadcast_to(np.float32(1), 2**31)
MANY = np.arange(100_000)
PAST_A_LIMIT = {
    "rows": lambda: fme.evaluate(ENDLESS, ENDLESS),
    "rows of a function": lambda: fme.metrics.roc_auc_score(ENDLESS, ENDLESS),
    "rows of a regression": lambda: fme.evaluate_regression(ENDLESS, ENDLESS),
    "rows of classes": lambda: fme.evaluate_multiclass(ENDLESS, ENDLESS),
    "rows of a confusion matrix": lambda: fme.metrics.confusion_matrix(ENDLESS, ENDLESS),
    "rows of findings": lambda: fme.evaluate_multilabel(*[np.broadcast_to(1, (2**31, 2))] * 2),
    "rows of a batch": lambda: fme.ScoreCounts().update(ENDLESS, ENDLESS),
    "replicates": lambda: fme.evaluate(Y, A, n_resamples=1_000_001),
    "stored replicates": lambda: fme.evaluate(Y, np.c_[(A,) * 200], n_resamples=1_000_000),
    "models": lambda: fme.evaluate(Y, np.broadcast_to(A[:, None], (6, 10**9))),
    "thresholds": lambda: fme.evaluate(Y, A, threshold=MANY),
    "classes": lambda: fme.evaluate_multiclass(MANY, MANY),
    "findings": lambda: fme.evaluate_multilabel(*[np.broadcast_to(1, (6, 10**9))] * 2),
    "groups": lambda: fme.evaluate(MANY % 2, MANY, by={"id": MANY // 5}),
    "voxels": lambda: fme.evaluate_segmentation(*[[np.broadcast_to(True, (2048,) * 3)]] * 2),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_refusal_takes_little_memory(name):
    for _ in range(2):  # the first round may compile
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=r"limit|must (be from|hold 1 to)"):
                PAST_A_LIMIT[name]()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 50_000_000
