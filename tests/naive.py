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
    precisions = [w[y & (s >= s[i])].sum() / w[s >= s[i]].sum() for i in rows]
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
    points = []
    for threshold in [np.inf, *np.unique(s)[::-1]]:
        tp, fp, fn, tn = table(y, s >= threshold, w)
        points.append((threshold, tp / (tp + fn), tn / (tn + fp), tp / (tp + fp) if tp + fp else 0))
    return np.array(points).T


def ece(y, p, w=None, n_bins=10):
    y, p, w = _arrays(y, p, w)
    bins = np.array([max(k for k in range(n_bins) if value >= k / n_bins) for value in p])
    return sum(abs(np.sum((w * (y - p))[bins == k])) for k in range(n_bins)) / w.sum()


def box_average_precision(truth, found, iou, image_weights):
    """COCO's, of one class without crowds. An image's id is its place among the weights."""
    (lows, highs), free = np.hsplit(truth["box"], 2), np.ones(len(truth["box"]), bool)
    total, tp, called, points = image_weights[truth["image_id"]].sum(), 0, 0, []
    for row in np.lexsort((found["image_id"], -found["score"])):
        (low, high), image = np.split(found["box"][row], 2), found["image_id"][row]
        shared = np.maximum(np.minimum(high, highs) - np.maximum(low, lows), 0).prod(axis=1)
        ious = shared / ((high - low).prod() + (highs - lows).prod(axis=1) - shared)
        ious *= free & (truth["image_id"] == image)
        if ious.max() >= iou:
            free[np.flatnonzero(ious == ious.max())[-1]] = False
            tp += image_weights[image]
        called += image_weights[image]
        points.append((tp / total, tp / called if called else 0))
    recalls, precisions = np.transpose(points)
    return np.mean(
        [precisions[recalls >= r - 1e-13 * (r == 1)].max(initial=0) for r in np.linspace(0, 1, 101)]
    )
