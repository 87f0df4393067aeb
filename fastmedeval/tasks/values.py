"""`fastmedeval.evaluate_values`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack, get_args

import numpy as np

from fastmedeval.arrays import Codes, Floats
from fastmedeval.engine import pipeline
from fastmedeval.engine.metric import Better, Metric, Registry
from fastmedeval.engine.options import StudyOptions, check_options, with_study_options
from fastmedeval.engine.scorers.custom import named_requests
from fastmedeval.engine.scorers.means import MeasurementScorer, Values, ValuesScorer
from fastmedeval.engine.scorers.order_statistics import MedianScorer
from fastmedeval.engine.task import Data, Task, argument_of, check_models
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inference.design import Design
from fastmedeval.inference.limits import UNBOUNDED, Bounds
from fastmedeval.inference.ranks import shared_ranks
from fastmedeval.inputs.columns import as_numbers, reject
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.matrices import as_models
from fastmedeval.inputs.roster import Roster, as_names, index_names
from fastmedeval.inputs.rows import gathered, pandas_index
from fastmedeval.report.report import Report

_AS_GIVEN: dict[str, Any] = {
    "source": "NumPy",
    "better": "neither",
    "undefined": "no case has any weight",
}
REGISTRY = Registry(
    "Values",
    Metric("mean", "Mean", MeasurementScorer, "value", "The values' mean", **_AS_GIVEN),
    Metric("median", "Median", MedianScorer, "value", "Their median", **_AS_GIVEN),
    Metric(
        "mean_rank",
        "Mean rank",
        ValuesScorer,
        "rank",
        "The mean over the cases of the model's rank in each; equal values share the better rank",
        "SciPy",
        better="lower",
        undefined=_AS_GIVEN["undefined"],
    ),
)


@dataclass(frozen=True)
class CaseValues(Data):
    """One model's value in each case, and perhaps its rank there. A view is either."""

    columns: dict[str, Floats]
    design: Design

    def subset(self, rows: Codes, design: Design) -> CaseValues:
        """Take some of the cases."""
        return CaseValues({name: column[rows] for name, column in self.columns.items()}, design)

    def view(self, key: str) -> Values:
        """Take one column."""
        return Values(self.columns[key], self.design)


def check_bounds(bounds: Any) -> Bounds:
    """Give the lowest and the highest value of a metric as floats."""
    ends = list(bounds) if isinstance(bounds, Iterable) else []
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise InputError(
            "bounds", f"bounds must be the lowest and the highest value, not {bounds!r}"
        )
    return float(ends[0]), float(ends[1])


@with_study_options()
@takes_columns("values", checks_rows=True)
def evaluate_values(
    values: Any,
    *,
    better: Better = "neither",
    bounds: tuple[float, float] = UNBOUNDED,
    metrics: str | Iterable[str] | Mapping[str, str] | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Summarise and compare one number a case that was computed elsewhere, such as a Dice score.

    Parameters
    ----------
    values
        A column, a data frame with one for each model, or a mapping of model names to columns.
        Those that are mappings or are indexed by the cases' names are matched by name.
    better
        "higher" or "lower". A ranking needs it.
    bounds
        The lowest and the highest possible value. With both, a mean's interval allows for a
        failure that the cases happen not to show.
    metrics
        Names from the catalogue. The default is the mean and the median.

    Returns
    -------
    Report
        Its `ranking` orders the models.

    Examples
    --------
    >>> report = evaluate_values({"a": [0.7, 0.9], "b": [0.8, 1.0]}, better="higher", bounds=(0, 1))
    >>> [row.model for row in report.ranking("mean")]
    ['b', 'a']
    """
    check_choice("better", better, get_args(Better))
    (low, high), values = check_bounds(bounds), gathered({"": values})[""]
    given = check_models(as_models(values), "values", lambda column, _: column)
    first_model, first = next(iter(given.items()))
    names = as_names(first) if isinstance(first, Mapping) else index_names(first)
    listing = None if pandas_index(first) is None else first
    roster = Roster(argument_of("values", first_model), [names] if names else [], listing)
    aligned = {
        argument_of("values", m): roster.aligned(argument_of("values", m), given[m]) for m in given
    }
    options, columns = roster.options(options, aligned), list[Floats]()
    for argument, column in aligned.items():
        numbers = as_numbers(column, argument, len(columns[0]) if columns else None).astype(float)
        reject((numbers < low) | (numbers > high), argument, "value{s} outside the bounds")
        columns.append(numbers)
    settings, requests = check_options(options, len(columns[0])), []
    by_view = {"value": columns}
    for request in named_requests(["mean", "median"] if metrics is None else metrics, REGISTRY):
        metric = replace(request.metric, better=better, bounds=(low, high))
        if metric.compute == "rank":
            if better == "neither" or not columns[1:]:
                raise ValueError(f"{request.name} needs several models, and better= to be given")
            by_view["rank"] = list(shared_ranks(np.array(columns), better) * 1.0)
            metric = replace(request.metric, bounds=(1, len(columns)))
        requests.append(replace(request, metric=metric, view=metric.compute))
    data = {
        model: CaseValues({view: found[i] for view, found in by_view.items()}, settings.design)
        for i, model in enumerate(given)
    }
    return pipeline.run(Task("values", data, dict.fromkeys(data, requests)), settings)
