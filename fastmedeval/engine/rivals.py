"""Score the models again for a ranking, which needs joint replicates and every pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.engine.estimating import estimate
from fastmedeval.engine.metric import Request
from fastmedeval.engine.options import Settings
from fastmedeval.engine.scoring import Scoring
from fastmedeval.engine.task import Data, Model
from fastmedeval.results.rows import Comparison, Estimate


@dataclass(frozen=True)
class Rivals:
    """A small cohort's rows, and what was asked of each model."""

    data: Mapping[Model, Data]
    requests: Mapping[Model, Sequence[Request]]
    settings: Settings
    same_truth: bool

    def _request(self, found: Estimate) -> Request:
        wanted = found.metric, found.label, found.threshold, None
        asked = self.requests[found.model]
        return next(r for r in asked if (r.name, r.label, r.threshold, r.point) == wanted)

    def __call__(self, by_model: Sequence[Sequence[Estimate]]) -> tuple[Floats, list[Comparison]]:
        """Give `[model, metric, replicate]`, and compare each model with every later one."""
        requests = {found[0].model: list(map(self._request, found)) for found in by_model}
        data = {model: self.data[model] for model in requests}
        settings = replace(self.settings, attributes={}, reference={}, baseline=None, progress=None)
        with np.errstate(all="ignore"):
            drawn = Scoring(data, requests, replace(settings, ci="percentile"))
            found = estimate(next(drawn.resampled([drawn.cohort])), drawn.batchings, drawn.settings)
            replicates = np.array([e.replicates for e in found.estimates.values()])
            scoring = Scoring(data, requests, replace(settings, ci=settings.ci or "auto"))
            subset, models, pairs = (
                next(scoring.resampled([scoring.cohort])),
                list(data),
                list[Comparison](),
            )
            for place, baseline in enumerate(models[1:], 1):
                batchings = {model: scoring.batchings[model] for model in models[: place + 1]}
                part = subset._replace(blocks=[b for b in subset.blocks if b.model in batchings])
                found = estimate(part, batchings, scoring.settings, baseline, self.same_truth)
                pairs += found.comparisons.values()
        return replicates.reshape(len(data), len(by_model[0]), -1), pairs
