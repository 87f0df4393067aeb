"""From images to exams: combine the rows of each unit, and split a long table by model."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from fastmedeval.arrays import Array, Bools, Codes, Column, frozen
from fastmedeval.engine.options import Settings
from fastmedeval.engine.task import Model
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inference.design import Design
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import reject
from fastmedeval.inputs.ids import as_ids
from fastmedeval.inputs.ordering import take
from fastmedeval.inputs.precision import DOUBLE
from fastmedeval.kernels.columns.moments import highest_by_code, sum_by_code
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.rows import Rows
from fastmedeval.tasks.binary.scales import Logits

Combine = Literal["max", "mean"]
MAX_MODELS = 1000
_TINY = 5e-324


class Aggregation(NamedTuple):
    """The columns that name each row's unit, how scores combine, and each row's model."""

    ids: Any
    combine: Combine
    model: Column | None

    @classmethod
    def of(cls, aggregate: Any, combine: Combine, model: Column | None) -> Aggregation | None:
        """Check the arguments of `evaluate`."""
        check_choice("combine", combine, get_args(Combine))
        if aggregate is None:
            if model is not None or combine != "max":
                raise InputError(
                    "model", "model= and combine= need aggregate=, which names each row's case"
                )
            return None
        return cls(aggregate, combine, model)


class _Units:
    """Each row's unit, and each unit's first row."""

    def __init__(self, ids: Any, design: Design) -> None:
        units = as_ids(ids, "aggregate", design.n_rows)
        self.codes, self.first_rows, self._n_jobs = units.codes, units.first_rows, design.n_jobs

    def __len__(self) -> int:
        return len(self.first_rows)

    def constant(self, column: Array | None, argument: str) -> Any:
        """Give each unit the value that all its rows must share."""
        if column is None:
            return None
        values = take(column, self.first_rows, self._n_jobs)
        kind = "row{s} unlike the others that aggregate combines them with"
        advice = "Give each unit one value, or aggregate by this column too"
        reject(take(values, self.codes, self._n_jobs) != column, argument, kind, advice)
        return values

    def settings(self, of_rows: Settings) -> Settings:
        """Describe the sampling and the groups of the units."""
        design = of_rows.design
        weights = self.constant(design.weights, "sample_weight")
        cluster = self.constant(design.cluster, "cluster")
        design = replace(design, n_rows=len(self), weights=weights, cluster=cluster)
        if cluster is None:
            stratum, sizes = self.constant(design.stratum, "strata"), design.stratum_sizes
            sizes = None if sizes is None else sum_by_code(stratum, None, len(sizes))
            design = replace(design, n_units=len(self), stratum=stratum, stratum_sizes=sizes)
        attributes = {
            name: replace(attribute, codes=self.constant(attribute.codes, f"by[{name!r}]"))
            for name, attribute in of_rows.attributes.items()
        }
        return replace(of_rows, design=design, attributes=attributes)


def _combined(data: Predictions, codes: Codes, n_codes: int, combine: Combine) -> Predictions:
    """Give a row for each code. Its design and its labels are still to be set."""
    if combine == "max":
        return replace(
            data, rows=data.rows._replace(scores=highest_by_code(codes, data.rows.scores, n_codes))
        )
    if isinstance(data.scale, Logits):  # the mean's log odds, which stay apart near 1
        sides = (data.scale.scores(sign * data.rows.scores) for sign in (1, -1))
        yes, no = (np.log(sum_by_code(codes, frozen(side), n_codes) + _TINY) for side in sides)
        return replace(data, rows=data.rows._replace(scores=yes - no))
    means = sum_by_code(codes, data.risks(data.rows), n_codes) / sum_by_code(codes, None, n_codes)
    return replace(data, rows=data.rows._replace(scores=means), scale=None, given_precision=DOUBLE)


def _by_model(column: Column, units: _Units) -> tuple[list[Model], Codes]:
    """Name the models of a long table, and number the pairs of a model and a unit."""
    models = as_categories(column, "model", len(units.codes))
    if len(models) > MAX_MODELS or len(models) * len(units) > 2**31 - 1:
        raise InputError("model", f"model has {len(models):,} values; the limit is {MAX_MODELS:,}")
    codes = frozen(models.codes * np.int32(len(units)) + units.codes)
    is_lacking = (sum_by_code(codes, None, len(models) * len(units)) == 0).reshape(len(models), -1)
    kind = "row{s} of a case that not every model has scored"
    reject(
        is_lacking.any(axis=0)[units.codes], "model", kind, "Models are compared on the same cases"
    )
    return [str(name) for name in models.names()], codes


def aggregated(
    labels: Bools, models: dict[Model, Predictions], settings: Settings, how: Aggregation
) -> tuple[dict[Model, Predictions], Settings, str]:
    """Give each model's predictions for the units, their settings, and a note for the reader."""
    units = _Units(how.ids, settings.design)
    if how.model is not None and list(models) != [None]:
        raise ValueError("with model=, y_score must be one column")
    names, codes = ([None], units.codes) if how.model is None else _by_model(how.model, units)
    settings, n_codes = units.settings(settings), len(names) * len(units)
    positive = np.zeros(n_codes, bool)
    positive[codes[labels]] = True
    truths = positive.reshape(len(names), -1)
    kind = "row{s} of a case whose truth differs between the models"
    if names[1:]:
        reject((truths != truths[0]).any(axis=0)[units.codes], "y_true", kind)
    truth, design, found = frozen(truths[0]), settings.design, {}
    for model, data in models.items():
        combined = _combined(data, codes, n_codes, how.combine)
        for name, scores in zip(names, combined.rows.scores.reshape(len(names), -1), strict=True):
            rows = Rows(truth, frozen(scores), design.weights)
            found[model if name is None else name] = replace(combined, rows=rows, design=design)
    score = "highest" if how.combine == "max" else "mean"
    note = (
        f"The {len(labels):,} given rows were combined into {len(units):,}"
        + " for each model" * bool(names[1:])
        + f". Each has the {score} score of its rows, and is positive if any of them is."
    )
    return found, settings, note
