"""A user's own metric, scored on each replicate's rows."""

import contextlib
import inspect
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.engine.metric import Metric, Registry, Request, Sampled, Scorer
from fastmedeval.errors import InputError
from fastmedeval.inference.bootstrap import Draws, Resampler
from fastmedeval.inference.design import by_unit
from fastmedeval.inference.limits import UNBOUNDED
from fastmedeval.inputs.ordering import stable_order
from fastmedeval.kernels.resampling.draws import LANES

AnyMetric = str | Callable[..., float]
_ONE_CALL_AT_A_TIME = threading.RLock()  # a user's function need not be thread-safe


class Columns(Sampled, Protocol):
    """What a task's data must offer."""

    def columns(self) -> tuple[Array, Array, Floats | None]:
        """The truth, the predictions and the weights."""


class CustomScorer(Scorer[Columns, Callable[..., float]]):
    """Calls `function(y_true, y_score)`, with `sample_weight=` if the study has weights."""

    @cached_property
    def _as_given(self) -> Array:
        """The rows in the order of the input, on which a function may rely."""
        given, rows = self.data.design.given_cluster, self.data.design.cohort_rows
        if given is None:
            return np.arange(self.data.design.n_rows)
        places = by_unit(given)
        return stable_order((places if rows is None else places[rows]).view(np.uint32))

    def _call(self, request: Request, rows: Array) -> float:
        truth, predictions, weights = self.data.columns()
        keywords = {} if weights is None else {"sample_weight": weights[rows]}
        with _ONE_CALL_AT_A_TIME:
            result = request.metric.compute(truth[rows], predictions[rows], **keywords)
        if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
            raise TypeError(f"the metric {request.name!r} must return one number, not {result!r}")
        return float(result)

    def values(self) -> Floats:
        """An error here is the function's own, and reaches the user."""
        return np.array([self._call(request, self._as_given) for request in self.requests])

    def resampler(self, row_units: Codes) -> Resampler:
        """A replicate on which the function raises a ValueError is undefined."""
        units = row_units[self._as_given]

        def score(draws: Draws) -> Floats:
            scores = np.full((len(self.requests), LANES), math.nan)
            for lane, counts in draws.rows(units):
                rows = np.repeat(self._as_given, counts)
                for index, request in enumerate(self.requests if len(rows) else ()):
                    with contextlib.suppress(ValueError, ArithmeticError):
                        scores[index, lane] = self._call(request, rows)
            return scores

        return score


def custom_metric(name: str, function: Callable[..., float]) -> Metric[Callable[..., float]]:
    """Wrap a function as a metric."""
    undefined = "the function returns NaN or raises an error"
    return Metric(
        name, name, CustomScorer, function, "", "", "neither", UNBOUNDED, undefined=undefined
    )


def _require_weights(request: Request) -> None:
    try:
        inspect.signature(request.metric.compute).bind(None, None, sample_weight=None)
    except TypeError:
        raise ValueError(
            f"the study has weights, so the metric {request.name!r} must take sample_weight="
        ) from None


def name_metrics(metrics: Any) -> dict[str, Any]:
    """A name, a function, or a list or mapping of them, by the name each is reported under."""
    if isinstance(metrics, Mapping):
        named = dict(metrics)
    else:
        named = {}
        for metric in [metrics] if isinstance(metrics, str) or callable(metrics) else metrics:
            name = (
                getattr(metric, "__name__", type(metric).__name__)
                if callable(metric)
                else str(metric)
            )
            if named.setdefault(name, metric) != metric:
                raise ValueError(f"two metrics are named {name!r}; pass metrics={{name: metric}}")
    if not named:
        raise InputError("metrics", "metrics is empty; leave it out for the standard set")
    return named


def request_metrics(metrics: Any, registry: Registry, weighted: bool) -> list[Request]:
    """Look names up and wrap functions."""
    requests: dict[str, Request] = {}
    for name, metric in name_metrics(metrics).items():
        if callable(metric):
            request = Request(custom_metric(name, metric), name)
        else:
            request = registry.request(metric)
            request = request if name == metric else replace(request, name=name)
        if weighted and request.metric.scorer is CustomScorer:
            _require_weights(request)
        if requests.setdefault(request.name, request).metric is not request.metric:
            raise ValueError(
                f"two metrics are named {request.name!r}; pass metrics={{name: metric}}"
            )
    return list(requests.values())


def calls_functions(metrics: Any, registry: Registry) -> bool:
    """Tell whether any of the metrics is a user's function of the rows."""
    requests = [] if metrics is None else request_metrics(metrics, registry, False)
    return any(request.metric.scorer is CustomScorer for request in requests)


def named_requests(metrics: Any, registry: Registry) -> list[Request]:
    """For a task that takes no functions."""
    named = name_metrics(metrics)
    if any(map(callable, named.values())):
        raise ValueError("this task takes metrics by name only")
    return request_metrics(named, registry, False)
