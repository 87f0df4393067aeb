"""`fastmedeval.evaluate_survival`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack, cast

import numpy as np

from fastmedeval.arrays import Column, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import Settings, StudyOptions, check_options, with_study_options
from fastmedeval.engine.task import Model, Task, argument_of, check_models, of_model
from fastmedeval.inputs import survival
from fastmedeval.inputs.columns import all_within
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.matrices import as_models
from fastmedeval.inputs.precision import precision_of, rounded
from fastmedeval.inputs.rows import PER_ROW_OPTIONS, together
from fastmedeval.messages import some
from fastmedeval.report.report import Report
from fastmedeval.results.rows import MAX_DRAWN_MODELS, PlotData
from fastmedeval.tasks.binary.predictions import Predictions
from fastmedeval.tasks.binary.selection import check_thresholds
from fastmedeval.tasks.survival import selection
from fastmedeval.tasks.survival.cohort import Cohort, View
from fastmedeval.tasks.survival.curves import lines
from fastmedeval.tasks.survival.follow_up import EVENT, FollowUp
from fastmedeval.tasks.survival.metrics import REGISTRY as REGISTRY
from fastmedeval.tasks.survival.slope import MARGIN, SlopeScorer
from fastmedeval.tasks.survival.timeline import Timeline, lay_out

_FEW_AT_RISK = 20


@dataclass(eq=False)
class SurvivalTask(Task[Cohort]):
    """Only the standard set pays for the lines of the figures."""

    timeline: Timeline | None = None
    thresholds: Mapping[Model, Sequence[float]] = field(default_factory=dict)

    def plot_data(self, cohort: Mapping[Model, Cohort]) -> Iterator[PlotData]:
        """Give each model's."""
        if self.timeline is not None and len(cohort) <= MAX_DRAWN_MODELS:
            for model, data in cohort.items():
                yield from lines(model, data, self.timeline, self.thresholds[model])


def _few_left(follow_up: FollowUp, horizon: float, stop: int, settings: Settings) -> Iterator[str]:
    design, is_left = settings.design, follow_up.slots >= stop

    def is_few(rows: Any) -> bool:
        rows = np.flatnonzero(is_left) if rows is None else rows[is_left[rows]]
        if design.cluster is None or len(np.unique(design.cluster[rows[:4096]])) >= _FEW_AT_RISK:
            return len(rows) < _FEW_AT_RISK
        return len(np.unique(design.cluster[rows])) < _FEW_AT_RISK

    caution = f"Fewer than {_FEW_AT_RISK} patients are followed past the horizon {horizon:g}"
    advice = "Results there rest on those few, so read them with caution."
    if is_few(None):
        yield f"{caution}. {advice}"
        return
    for name, attribute in settings.attributes.items():
        if groups := [group for group, rows in attribute.members() if is_few(rows)]:
            yield f"{caution} where {name} is {some(groups)}. {advice}"


def _notes(
    task: SurvivalTask, in_days: bool, is_standard: bool, settings: Settings
) -> Iterator[str]:
    first = next(iter(task.data.values()))
    if in_days:
        yield "Times and horizons are in days."
    if first.follow_up.has_competing:
        yield (
            "Those with a competing event count as controls from then on, and observed risks are "
            "Aalen-Johansen's."
        )
    for horizon, view in first.horizons.items():
        yield from _few_left(first.follow_up, horizon, view.stop, settings) if horizon else ()
    for model, data in task.data.items():
        whose = of_model(model)
        if is_standard and task.horizons and not data.has_probabilities:
            yield f"Calibration{whose} is left out: it needs risks from 0 to 1 for each horizon."
        has_slope = any(request.metric.scorer is SlopeScorer for request in task.requests[model])
        if has_slope and not all(all_within(p.rows.scores, MARGIN, 1 - MARGIN) for p in data.risks):
            yield f"Risks{whose} at 0 or 1 count as {MARGIN:g} from there in the slope."
        if data.has_probabilities and data.risks[1:]:
            means = [
                data.risks[view.column].rows.scores.mean()
                for view in sorted(data.horizons.values())
            ]
            if any(later < earlier for earlier, later in itertools.pairwise(means)):
                yield f"The mean risk{whose} falls with time. Each must be of the event by then."


@with_study_options()
@takes_columns("time", "event", "risk", checks_rows=True)
def evaluate_survival(
    time: Column | tuple[Column, Column],
    event: Column,
    risk: Any,
    *,
    horizon: Any = None,
    threshold: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None,
    metrics: str | Iterable[str] | Mapping[str, str] | None = None,
    curves: bool | str | Iterable[str] = False,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate predicted risks against times to an event, some of which are censored.

    Parameters
    ----------
    time
        The time to the event or to the end of follow-up: numbers, durations, or a pair of
        columns with the dates of its start and its end.
    event
        0 if the time is censored, 1 for the event, and 2 and up for competing events.
    risk
        Higher means more risk, and calibration needs the chance of the event by the horizon.
        For several horizons, a column for each: `{horizon: column}`, a data frame whose columns'
        names hold the horizons, or a matrix in their order. For several models, a mapping of
        their names to such.
    horizon
        One time or several, in the unit of `time`, which is days for durations and dates.
        Without one there is only concordance, over all of the follow-up.
    threshold
        A number or several, from which a risk is called positive; or a mapping by model.
    metrics
        Names from the catalogue. The default is all that the arguments allow of the usual ones.
    curves
        True, or some of "roc", "calibration", "decision" and "auroc_over_time", for their bands.

    Returns
    -------
    Report
        Each estimate's `label` is its horizon.

    Examples
    --------
    >>> report = evaluate_survival([1, 2, 3, 4], [1, 0, 1, 0], [0.9, 0.8, 0.3, 0.5])
    >>> report["harrell_c"].value
    0.75
    """
    per_row = {name: column for name, column in options.items() if name in PER_ROW_OPTIONS}
    columns = together(time=survival.named_dates(time), event=event, risk=risk, **per_row)
    time, event, risk = (columns.pop(name) for name in ("time", "event", "risk"))
    times, in_days = survival.as_times(time)
    status, horizons = survival.as_status(event, len(times)), survival.as_horizons(horizon, in_days)
    settings = check_options(cast(StudyOptions, options | columns), len(times))
    # A horizon has the times' precision, so that a float32 0.1 is not past the horizon 0.1.
    in_time_terms = rounded(horizons, precision_of(times)).tolist()
    follow_up, timeline = lay_out(
        frozen(times.astype(float, copy=False)), status, in_time_terms, settings.design
    )
    labels: Sequence[float | None] = horizons
    stops = dict(zip(labels or [None], timeline.stops.values(), strict=True))
    had_event = frozen(status == EVENT)

    def check(columns: Any, argument: str) -> Cohort:
        named = survival.columns_by_horizon(columns, argument, horizons, in_days)
        risks = tuple(
            Predictions.of(had_event, c, name, settings.design) for name, c in named.items()
        )
        views = {h: View(stop, i % len(risks)) for i, (h, stop) in enumerate(stops.items())}
        return Cohort(follow_up, settings.design, risks, views)

    if isinstance(risk, Mapping) and not any(isinstance(name, str) for name in risk):
        models: dict[Model, Cohort] = {None: check(risk, "risk")}
    else:
        models = check_models(risk if horizons[1:] else as_models(risk), "risk", check)
    cuts = check_thresholds(threshold, {m: data.risks[0] for m, data in models.items()}, False)
    if rules := [cut for of_model in cuts.values() for cut in of_model if isinstance(cut, str)]:
        raise ValueError(f"thresholds of censored outcomes must be numbers, not {some(rules)}")
    thresholds = cast(dict[Model, list[float]], cuts)
    metrics = metrics if metrics is None or isinstance(metrics, str | Mapping) else list(metrics)
    curves = curves if isinstance(curves, bool | str) else list(curves or ())
    requests = {
        model: list(
            selection.metric_requests(data, argument_of("risk", model), metrics, thresholds[model])
        )
        for model, data in models.items()
    }
    task = SurvivalTask("survival", models, requests, horizons=horizons, thresholds=thresholds)
    task.timeline = timeline if metrics is None or curves else None
    task.notes += _notes(task, in_days, metrics is None, settings)
    if status.min() == EVENT < status.max():
        task.notes.append("No row is censored. If 1 means censored and 2 the event, subtract 1.")
    for model, data in models.items():
        requests[model] += selection.curve_requests(
            data, argument_of("risk", model), curves, timeline
        )
    return pipeline.run(task, settings)
