"""What a metric is: a registry entry that describes it, and a scorer that computes it."""

import copy
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.inference.bootstrap import Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.influence import Influence
from fastmedeval.inference.limits import Bounds, Limits
from fastmedeval.inference.statistic import Statistic
from fastmedeval.inference.support import Support
from fastmedeval.inference.units import PerUnit
from fastmedeval.messages import suggest
from fastmedeval.synonyms import resolve

MANY_UNITS = 1000  # from here on, influence values give the variance that a bootstrap would


class Sampled(Protocol):
    """What any scorer's data have."""

    @property
    def design(self) -> Design:
        """The sampling of the rows that count."""


Better = Literal["higher", "lower", "neither"]


@dataclass(frozen=True)
class Parameter:
    """A number written after a metric's name, as in `partial_auroc:0.9:1`."""

    name: str
    accepts: Callable[[float], bool] = lambda value: 0 <= value <= 1
    requirement: str = "from 0 to 1"
    default: float | None = None


@dataclass(frozen=True)
class Metric[Compute]:
    """A registry entry. Look-up, help, the catalogue and the invariance tests read these."""

    name: str
    title: str
    scorer: type[Scorer[Any, Compute]]
    compute: Compute  # what tells the scorer's metrics apart, such as a formula
    definition: str
    source: str = ""
    better: Better = "higher"
    bounds: Bounds = (0.0, 1.0)
    parameters: tuple[Parameter, ...] = ()
    methods: tuple[str, ...] = ()  # closed-form values of `ci` that apply
    undefined: str = "one class is absent"
    needs_probabilities: bool = False
    chooses_threshold: bool = False
    is_count: bool = False  # it grows with the rows
    titled_with: str = ""  # a title with {} for each argument, if brackets would read badly
    is_share: bool = False  # a proportion, which papers give as a percentage
    is_setting: bool = False  # it describes the study, as a threshold does

    @property
    def has_average(self) -> bool:
        """Whether its average over labels means anything."""
        return not (self.is_count or self.is_setting)

    @property
    def usage(self) -> str:
        """The name with placeholders for its parameters."""
        return self.name + "".join(
            f":{p.name.upper()}" if p.default is None else f"[:{p.name.upper()}]"
            for p in self.parameters
        )


class Point(NamedTuple):
    """A place on a named curve."""

    curve: str
    x: float


@dataclass(frozen=True, eq=False)
class Request:
    """A metric as the user asked for it."""

    metric: Metric[Any]
    name: str
    arguments: tuple[float, ...] = ()
    threshold: Any = None
    label: Any = None
    point: Point | None = None  # for a part of a curve rather than a row of the report
    view: Hashable = None  # what `data.view` takes to give the scorer's data, if not all of it
    parts: tuple[Request, ...] = ()  # the requests that an average is of
    positives: tuple[Request, ...] = ()  # and the weight of each one's positives
    cut: float | None = None  # what is applied in the threshold's place, as to yes/no predictions

    @property
    def title(self) -> str:
        """The metric's title and arguments, unless the user named it."""
        name, *arguments = self.name.split(":")
        if name != self.metric.name:
            return self.name
        if self.metric.titled_with and arguments:
            return self.metric.titled_with.format(*arguments)
        return self.metric.title + (f" ({', '.join(arguments)})" if arguments else "")

    def needs(self) -> tuple[Request, ...]:
        """List the requests that scorers must serve for this one."""
        return self.parts + self.positives or (self,)


class Scorer[ScorerData: Sampled, Compute](ABC):
    """Prepares one model's rows once, then scores several requests under any counts."""

    fits_on_cohort = False  # whether groups share something that is fitted on the whole cohort

    def __init__(
        self, data: ScorerData, requests: Sequence[Request], cohort: Self | None = None
    ) -> None:
        self.data, self.requests, self._cohort_scorer = data, requests, cohort
        self.computes: list[Compute] = [request.metric.compute for request in requests]

    @property
    def cohort(self) -> Self:
        """The scorer of the same requests on the whole cohort, which may be this one."""
        return self._cohort_scorer or self

    def snapshot(self) -> Self:
        """Copy the scorer for a closure that it will hold, as a cycle would keep the rows alive."""
        return copy.copy(self)

    @classmethod
    def batch(cls, request: Request) -> Hashable:
        """Give a key that is equal for requests that can share a scorer."""
        return None

    @abstractmethod
    def values(self) -> Floats:
        """Give one estimate per request."""

    @abstractmethod
    def resampler(self, row_units: Codes) -> Resampler:
        """Score replicates in which each row counts as often as its unit; -1 is never."""

    def refitter(self, row_units: Codes) -> Resampler:
        """Fit again on each replicate of the cohort. Resamplers get it as `Draws.fitted`."""
        raise NotImplementedError

    def cells(self) -> list[Array] | None:
        """Give codes that are all equal for rows that no request tells apart, in any subset."""
        return None

    def influence(self, index: int) -> Influence | None:
        """Write down a request's influence values, if it has them."""
        return None

    def auxiliary(self) -> Iterable[PerUnit]:
        """List further numbers per unit that the limits will need, to be measured in one pass."""
        return ()

    def support(self, index: int) -> Support | None:
        """Describe the units that a request rests on, if failing ones can move it only so far."""
        return None

    def successes(self, index: int) -> tuple[PerUnit, float] | None:
        """For a share of rows that all models have in common, give its successes and its trials."""
        return None

    def fraction(self, index: int) -> tuple[float, float] | None:
        """Give the weights above and below the line, if a request is such a share."""
        return None

    def threshold_value(self) -> float | None:
        """Give the threshold that the requests' rule chose, if they have one."""
        return None

    def needs_replicates(self, index: int) -> bool:
        """Tell whether the automatic interval rests on the bootstrap."""
        return True

    def outgrows_replicates(self, index: int) -> bool:
        """Tell whether the sample is so large that influence values give the same variance."""
        return False

    def limits(self, index: int, method: str, statistic: Statistic) -> Limits:
        """Give limits by "auto" or by one of the metric's own methods."""
        support = self.support(index)
        return statistic.pseudo_patient(support) if support else statistic.bootstrap("bca")

    def bounds(self, index: int) -> Bounds:
        """Give the range of values that a request can take."""
        return self.requests[index].metric.bounds


AnyScorer = Scorer[Any, Any]  # as the engine sees one


def keyed(requests: Iterable[Request]) -> dict[object, Request]:
    """Give each request a key that is equal for its counterpart in another model.

    Thresholds may differ between models, so those of one metric are paired in their order.
    """
    met: Counter[object] = Counter()
    by_key: dict[object, Request] = {}
    for request in requests:
        kind = request.name, request.label, request.point and request.point.curve
        met[kind] += 1
        by_key[kind, met[kind]] = request
    return by_key


class Registry:
    """The metrics of one task."""

    def __init__(
        self,
        title: str,
        *metrics: Metric[Any],
        borrowed: Iterable[Metric[Any]] = (),
        noun: str = "metric",
    ) -> None:
        """`borrowed` metrics can be asked for too, but are in another task's catalogue."""
        self.title, self._noun, self.listed = title, noun, metrics
        self.metrics = {metric.name: metric for metric in (*borrowed, *metrics)}

    def catalogue(self) -> str:
        """Write the metrics as a Markdown table."""
        rows = [("Name", "Metric", "Definition", "Better", "Source"), ("---",) * 5]
        rows += [(f"`{m.usage}`", m.title, m.definition, m.better, m.source) for m in self.listed]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def request(self, text: object) -> Request:
        """Parse `name` or `name:number:number`."""
        text = resolve(str(text), self.metrics)
        name, *words = text.split(":")
        metric = self.metrics.get(name)
        if metric is None:
            known = ", ".join(metric.usage for metric in self.metrics.values())
            raise ValueError(
                f"unknown {self._noun} {text!r}.{suggest(name, self.metrics)} Known: {known}"
            )
        return Request(metric, text, parse_arguments(text, words, metric))


def parse_arguments(text: str, words: list[str], metric: Metric[Any]) -> tuple[float, ...]:
    """Check the numbers after a name and fill in the defaults."""
    try:
        given = [float(word) for word in words]
        if any(map(math.isnan, given)):
            raise ValueError
    except ValueError:
        raise ValueError(f"{text!r} must be written as {metric.usage}, with numbers") from None
    defaults = [p.default for p in metric.parameters[len(given) :] if p.default is not None]
    arguments = (*given, *defaults)
    if len(arguments) != len(metric.parameters):
        raise ValueError(f"{text!r} must be written as {metric.usage}")
    for parameter, argument in zip(metric.parameters, arguments, strict=True):
        if not parameter.accepts(argument):
            raise ValueError(f"in {text!r}, {parameter.name} must be {parameter.requirement}")
    if [p.name for p in metric.parameters] == ["low", "high"] and arguments[0] >= arguments[1]:
        raise ValueError(f"in {text!r}, low must be less than high")
    return arguments
