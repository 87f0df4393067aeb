"""`fastmedeval.warmup`: run every task on simulated input, in each form that compiles anew."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import fastmedeval as fme
from fastmedeval.errors import UndefinedMetricWarning
from fastmedeval.inference.bootstrap import Progress

Call = Callable[[], object]
_ROWS, _ROWS_TO_TIER = 3000, 400_000
_FLOATS = (np.float64, np.float32)


def _call(function: Callable[..., object], *arguments: Any, **keywords: Any) -> Call:
    return functools.partial(function, *arguments, **keywords)


def _binary(rng: np.random.Generator) -> Iterator[Call]:
    for dtype, n_rows in itertools.product(_FLOATS, (_ROWS, _ROWS_TO_TIER)):
        y, s, w = rng.random(n_rows) < 0.5, rng.random(n_rows).astype(dtype), rng.random(n_rows)
        for weights, scores in itertools.product((None, w), (s, np.sort(s))):
            for function in (fme.metrics.roc_auc_score, fme.metrics.roc_curve):
                yield _call(function, y, scores, sample_weight=weights)
        if n_rows > _ROWS:
            for scores in (s, np.sort(s)):
                yield _call(fme.evaluate, y, scores, ci=None)
            piles = 1 + np.arange(n_rows, dtype=dtype) % 3 + s * np.spacing(s.max()) * 1e4
            for scores in (piles, s.round(1)):
                yield _call(fme.metrics.roc_auc_score, y, scores)
            for weights in (None, w):
                yield _call(fme.metrics.roc_auc_score, y & (w < 0.01), s, sample_weight=weights)
            continue
        for kind in (np.int64, np.int32, np.int8, np.uint8, *_FLOATS):
            for other in (fme.evaluate, fme.metrics.roc_auc_score, fme.metrics.log_loss):
                yield _call(other, y.astype(kind), s)
        ids = rng.integers(0, n_rows // 4, n_rows)
        designs = itertools.product(
            (s, s.round(1)), (None, w, ids % 2 + 1), (None, ids.astype(str))
        )
        study = {"threshold": [0.5, "youden"], "curves": True, "n_resamples": 2}
        for scores, weights, cluster in designs:
            options = {"sample_weight": weights, "cluster": cluster, "by": {"group": ids % 2}}
            yield _call(fme.evaluate, y, scores, **study, **options)
        yield _call(fme.evaluate, y, s, metrics="sensitivity", threshold=np.linspace(0, 1, 30))
        yield _call(fme.evaluate, y, np.tile(s[:, None], 9), metrics="auroc")
        yield _call(fme.evaluate, y, s, cluster=ids << 40, ci="bca", n_resamples=2)
        yield _call(fme.evaluate, y, s, metrics="ici", curves="smooth_calibration", aggregate=ids)
        yield _call(fme.evaluate, y, {"a": s, "b": s > 0.5}, baseline="b", n_resamples=2)
        yield _call(fme.ScoreCounts().update(y, s.round(1)).evaluate, **study)


def _other_tables(rng: np.random.Generator) -> Iterator[Call]:
    y, ids = rng.integers(0, 3, _ROWS), rng.integers(0, _ROWS // 4, _ROWS)
    for dtype, weights in itertools.product(_FLOATS, (None, rng.random(_ROWS))):
        p = rng.dirichlet(np.ones(3), _ROWS).astype(dtype)
        options = {"sample_weight": weights, "n_resamples": 2}
        for ci in ("auto", "bca"):
            yield _call(fme.evaluate_multiclass, y, p, ci=ci, **options)
            yield _call(fme.evaluate_regression, p[:, 0], p[:, 1], ci=ci, **options)
        yield _call(fme.evaluate_multilabel, p > 0.3, p[::-1], **options)
        yield _call(fme.evaluate_retrieval, y, p[:, 0], query=ids, k=2)
        for function in (fme.metrics.confusion_matrix, fme.metrics.r2_score):
            yield _call(function, y, y[::-1], sample_weight=weights)
        yield _call(fme.metrics.r2_score, p[:, 0], p[:, 1], sample_weight=weights)


def _survival(rng: np.random.Generator) -> Iterator[Call]:
    time, event = rng.random(_ROWS), rng.integers(0, 3, _ROWS)
    for dtype, weights in itertools.product(_FLOATS, (None, rng.random(_ROWS))):
        risk, options = (
            rng.random(_ROWS).astype(dtype),
            {"sample_weight": weights, "n_resamples": 2},
        )
        yield _call(fme.evaluate_survival, time, event, risk, horizon=0.5, curves=True, **options)
        yield _call(
            fme.evaluate_survival, time, event > 0, risk, metrics="harrell_c", ci="bca", **options
        )


def _imaging(rng: np.random.Generator) -> Iterator[Call]:
    for dtype in (np.uint8, np.uint16, np.int16, np.int32, np.int64, *_FLOATS):
        truths, predictions = rng.integers(0, 2, (2, 2, 16, 16, 16)).astype(dtype)
        yield _call(fme.evaluate_segmentation, truths, predictions, tolerance=1)
        yield _call(fme.evaluate_segmentation, truths, predictions, labels={"both": [1, 2]})
        yield _call(fme.evaluate_instances, truths, predictions, instances="components", min_iou=0)
        yield _call(
            fme.evaluate_froc,
            truths,
            predictions,
            min_iou=0,
            min_score=1,
            matching="one_to_one",
            n_resamples=2,
        )
    boxes = {"box": [[0, 0, 2, 2]] * 2, "score": [1, 2]}
    images, cases = boxes | {"image_id": [1, 2]}, boxes | {"case_id": [1, 2]}
    yield _call(fme.evaluate_detection, images, images)
    yield _call(fme.evaluate_froc, cases, cases, cases=[1, 2, 3], min_iou=0.1)


def warmup(progress: Progress | None = None) -> None:
    """Compile the kernels for the usual types of input, and store them in the disk cache.

    Call it while building an image, when a service starts, or on a cluster's workers with
    `client.run(fastmedeval.warmup)`.

    Parameters
    ----------
    progress
        Called with the steps done and their total.

    Examples
    --------
    >>> steps = []
    >>> warmup(lambda done, total: steps.append(done / total))
    >>> steps[-1]
    1.0
    """
    rng = np.random.default_rng(0)
    calls = [*_binary(rng), *_other_tables(rng), *_survival(rng), *_imaging(rng)]
    with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
        for done, call in enumerate(calls, 1):
            call()
            if progress is not None:
                progress(done, len(calls))
