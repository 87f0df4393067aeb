"""The softmax of logits as each class's log odds, which keep saturated rows apart."""

import numpy as np

from fastmedeval import parallel
from fastmedeval.arrays import Floats, Scores

_BLOCK_VALUES = 1 << 15


def _log_odds(logits: Floats, out: Floats) -> None:
    """Take `[class, row]`. The sums are relative to the runner-up, so that none underflows."""
    top, second = logits[0], np.full(logits.shape[1], -np.inf)
    for column in logits[1:]:
        top, second = np.maximum(top, column), np.maximum(second, np.minimum(top, column))
    is_top, terms = logits == top, np.exp(np.minimum(logits - second, 0))
    below_top = terms.sum(axis=0) - 1
    others = np.where(is_top, below_top, 1 + np.exp(second - top) * (below_top - terms))
    np.subtract(logits - np.where(is_top, second, top), np.log(others), out=out)


def log_odds(logits: Scores, n_jobs: int | None) -> Floats:
    """Give the log odds of each class against the rest, as `[class, row]`."""
    out, step = np.empty(logits.shape[::-1]), max(_BLOCK_VALUES // logits.shape[1], 256)

    def convert(rows: slice) -> None:
        for start in range(rows.start, rows.stop, step):
            block = slice(start, min(start + step, rows.stop))
            _log_odds(np.ascontiguousarray(logits[block].T, float), out[:, block])

    parallel.run(convert, parallel.chunks(len(logits), 16), n_jobs)
    return out
