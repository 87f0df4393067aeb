"""Slow, obvious answers that share no code with the package."""

import numpy as np


def _arrays(y, s, w):
    y = np.asarray(y, bool)
    return y, np.asarray(s, float), np.ones(len(y)) if w is None else np.asarray(w, float)


def wins(positives, negatives):
    return (positives[:, None] > negatives) + 0.5 * (positives[:, None] == negatives)


def auroc(y, s, w=None):
    y, s, w = _arrays(y, s, w)
    pairs = np.outer(w[y], w[~y])
    return (wins(s[y], s[~y]) * pairs).sum() / pairs.sum() if pairs.sum() else np.nan


def average_precision(y, s, w=None):
    y, s, w = _arrays(y, s, w)
    rows = np.flatnonzero(y & (w > 0))
    called = s >= s[rows, None]
    precisions = called @ (w * y) / (called @ w)
    return np.average(precisions, weights=w[rows]) if len(rows) else np.nan


def delong_variance(y, s):
    y, s, _ = _arrays(y, s, None)
    table = wins(s[y], s[~y])
    return table.mean(1).var(ddof=1) / y.sum() + table.mean(0).var(ddof=1) / (~y).sum()


def bootstrap(statistic, n_rows, n_resamples, cluster=None, strata=None, seed=0):
    """Draw units with replacement within strata; `statistic` takes the drawn rows."""
    rng = np.random.default_rng(seed)
    cluster = np.arange(n_rows) if cluster is None else np.asarray(cluster)
    strata = np.zeros(n_rows) if strata is None else np.asarray(strata)
    members = {unit: np.flatnonzero(cluster == unit) for unit in np.unique(cluster)}
    pools = [np.unique(cluster[strata == stratum]) for stratum in np.unique(strata)]
    replicates = []
    for _ in range(n_resamples):
        units = np.concatenate([rng.choice(pool, len(pool)) for pool in pools])
        replicates.append(statistic(np.concatenate([members[unit] for unit in units])))
    return np.array(replicates)


def table(y, called, w=None):
    y, _, w = _arrays(y, called, w)
    return [w[(y == truth) & (called == call)].sum() for call in (1, 0) for truth in (1, 0)]


def operating_points(y, s, w=None):
    """Sensitivity, specificity and precision at every threshold, from the highest down."""
    y, s, w = _arrays(y, s, w)
    cuts = np.append(np.inf, np.unique(s)[::-1])
    # Not a matrix product, whose rounding can differ between equal rows and so break ties.
    tp, fp = (((s[own] >= cuts[:, None]) * w[own]).sum(axis=1) for own in (y, ~y))
    return np.array([cuts, tp / tp[-1], (fp[-1] - fp) / fp[-1], tp / np.maximum(tp + fp, 1e-99)])


def ece(y, p, w=None, n_bins=10):
    y, p, w = _arrays(y, p, w)
    bins = np.array([max(k for k in range(n_bins) if value >= k / n_bins) for value in p])
    return sum(abs(np.sum((w * (y - p))[bins == k])) for k in range(n_bins)) / w.sum()


def box_average_precision(truth, found, iou, image_weights):
    """COCO's, of one class without crowds. An image's id is its place in a row of weights."""
    (lows, highs), free = np.hsplit(truth["box"], 2), np.ones(len(truth["box"]), bool)
    order, is_hit = np.lexsort((found["image_id"], -found["score"])), []
    for row in order:
        (low, high), image = np.split(found["box"][row], 2), found["image_id"][row]
        shared = np.maximum(np.minimum(high, highs) - np.maximum(low, lows), 0).prod(axis=1)
        ious = shared / ((high - low).prod() + (highs - lows).prod(axis=1) - shared)
        ious *= free & (truth["image_id"] == image)
        is_hit.append(ious.max() >= iou)
        if is_hit[-1]:
            free[np.flatnonzero(ious == ious.max())[-1]] = False
    called = image_weights[..., found["image_id"][order]]
    tp = np.cumsum(called * is_hit, axis=-1)
    recalls = tp / image_weights[..., truth["image_id"]].sum(axis=-1, keepdims=True)
    precisions = tp / np.maximum(called.cumsum(axis=-1), 1e-99)
    steps = [*np.linspace(0, 1, 101)[:-1], 1 - 1e-13]
    return np.mean([(precisions * (recalls >= r)).max(axis=-1) for r in steps], axis=0)
