"""The scorers that cells cannot serve. Each sums what its own kind finds in the partitions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.distributed.cells import PerRow, SpreadDesign
from fastmedeval.engine.metric import Scorer
from fastmedeval.engine.scorers.sums import SumsScorer
from fastmedeval.errors import NeedsRowsError
from fastmedeval.inference.bootstrap import Resampler
from fastmedeval.lazy import cached_property
from fastmedeval.tasks.binary.calibration import BinnedScorer, MeanScorer
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.ranking import AreaScorer
from fastmedeval.tasks.binary.recalibration import Line, RecalibrationScorer, newton


@dataclass(frozen=True, kw_only=True)
class CellPredictions(Predictions):
    """One row for each cell."""

    spread: SpreadDesign
    areas: tuple[float, float] | None  # where the cells are too coarse to give them


class _OverPartitions(Scorer):
    """Its data are `CellPredictions`, and `local` is the scorer of one partition."""

    local: type[Scorer]

    def _job(self, ask: Callable[[Any], Any]) -> Callable[[Any], Any]:
        local, requests, model = self.local, self.requests, self.data.spread.model
        precision = self.data.precision
        return lambda part: ask(local(part.predictions(model, precision), requests))

    def _sum(self, ask: Callable[[Any], Any]) -> Array:
        return self.design(0).cohort.partitions.sum(self._job(ask))

    def design(self, index: int) -> SpreadDesign:
        spread: SpreadDesign = self.data.spread
        return spread

    def resampler(self, row_units: Codes) -> Resampler:
        raise NeedsRowsError(f"a bootstrap of {self.requests[0].name}")


class _Sums(_OverPartitions, SumsScorer):
    @cached_property
    def totals(self) -> Floats:
        return self._sum(lambda own: own.totals)

    def influence(self, slopes: Floats) -> Any:
        return PerRow(self._job(lambda own: own.influence(slopes)))


class _Means(_Sums, MeanScorer):
    local = MeanScorer


class _Binned(_Sums, BinnedScorer):
    local = BinnedScorer

    def bin_variances(self, slopes: Floats) -> Floats:
        return self._sum(lambda own: own.bin_variances(slopes))


class _Recalibration(_OverPartitions, RecalibrationScorer):
    local = RecalibrationScorer

    @cached_property
    def fits(self) -> dict[bool, Line]:
        """The cells' fit is close, and exists if the rows' does, because they hold the extremes."""
        fit = partial(newton, self.derivatives, self._reach)
        starts = RecalibrationScorer(self.data, self.requests).fits
        return {
            with_slope: start if math.isnan(start[0]) else fit(start, with_slope)
            for with_slope, start in starts.items()
        }

    def derivatives(self, a: float, b: float) -> Floats:
        return self._sum(lambda own: own.derivatives(a, b))

    def residuals(self, fit: Line, factors: Line) -> Any:
        return PerRow(self._job(lambda own: own.residuals(fit, factors)))


class _BandedAreas(_OverPartitions, AreaScorer):
    data: CellPredictions

    @cached_property
    def _areas(self) -> tuple[float, float]:
        assert self.data.areas is not None
        return self.data.areas

    def influence(self, area: int) -> Callable[[float, float], Any]:
        column = f"influence {self.data.spread.model} {area}"
        return lambda positives, negatives: PerRow(
            lambda part: part.get(column) * np.where(part.get("label"), positives, negatives)
        )


CALIBRATION: dict[type[Scorer], type[Scorer]] = {
    own.local: own for own in (_Means, _Binned, _Recalibration)
}
BANDED = CALIBRATION | {AreaScorer: _BandedAreas}
