"""What a metric is: a registry entry that describes it, and a scorer that computes it."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fastmedeval.arrays import Array, Codes, Floats
from fastmedeval.inference.bootstrap import Resampler
from fastmedeval.inference.design import Design
from fastmedeval.inference.evidence import Evidence
from fastmedeval.inference.limits import Bounds, Limits
from fastmedeval.inference.support import Support
from fastmedeval.inference.variance import Deviations
from fastmedeval.messages import suggest
from fastmedeval.synonyms import resolve

MANY_UNITS = 2000  # from here on, influence values give the variance that a bootstrap would


@dataclass(frozen=True)
class Parameter:
    """A number written after a metric's name, as in `partial_auroc:0.9:1`."""

    name: str
    accepts: Callable[[float], bool] = lambda value: 0 <= value <= 1
    requirement: str = "from 0 to 1"
    default: float | None = None


@dataclass(frozen=True)
class Metric:
    """A registry entry. Look-up, help, the catalogue and the invariance tests read these."""

    name: str
    title: str
    scorer: "type[Scorer]"
    compute: Any  # in the form that the scorer expects
    definition: str
    source: str = ""
    better: Literal["higher", "lower", "neither"] = "higher"
    bounds: Bounds = (0.0, 1.0)
    parameters: tuple[Parameter, ...] = ()
    methods: tuple[str, ...] = ()  # closed-form values of `ci` that apply
    undefined: str = "one class is absent"
    needs_probabilities: bool = False
    chooses_threshold: bool = False
    is_count: bool = False  # it grows with the rows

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


@dataclass(frozen=True)
class Request:
    """A metric as the user asked for it."""

    metric: Metric
    name: str
    arguments: tuple[float, ...] = ()
    threshold: Any = None
    label: Any = None
    point: Point | None = None  # for a part of a curve rather than a row of the report
    view: Any = None  # what `data.view` takes to give the scorer's data, if not all of it
    parts: "tuple[Request, ...]" = ()  # the requests that an average is of
    cut: float | None = None  # what is applied in the threshold's place, as to yes/no predictions

    @property
    def title(self) -> str:
        """The metric's title and arguments, unless the user named it."""
        name, *arguments = self.name.split(":")
        if name != self.metric.name:
            return self.name
        return self.metric.title + (f" ({', '.join(arguments)})" if arguments else "")


class Scorer(ABC):
    """Prepares one model's rows once, then scores several requests under any counts."""

    def __init__(self, data: Any, requests: Sequence[Request]) -> None:
        self.data, self.requests = data, requests

    @classmethod
    def batch(cls, request: Request) -> object:
        """Requests share a scorer if this is equal for them."""
        return None

    @property
    def guides_subsets(self) -> bool:
        """Whether subsets' scorers read what the cohort's scorer leaves in `Draws.shared`."""
        return False

    def design(self, index: int) -> Design:
        """The sampling of the rows that a request counts."""
        design: Design = self.data.design
        return design

    def notes(self) -> Iterable[str]:
        """What a reader of the estimates must know."""
        return ()

    @abstractmethod
    def values(self) -> Floats:
        """One estimate per request."""

    @abstractmethod
    def resampler(self, row_units: Codes) -> Resampler:
        """Score replicates in which each row counts as often as its unit; -1 is never."""

    def cells(self) -> list[Array] | None:
        """Codes that are all equal for rows that no request tells apart, in any subset."""
        return None

    def deviations(self, index: int, design: Design) -> Deviations | None:
        """A request's influence values, if it has them."""
        return None

    def variance(self, index: int) -> float | None:
        """The variance that a request's influence values give, if it is known without them."""
        return None

    def support(self, index: int) -> Support | None:
        """The units that a request rests on, if failing ones can move it only so far."""
        return None

    def successes(self, index: int) -> tuple[Array, float] | None:
        """For a share of rows that all models have in common: its successes, and the trials."""
        return None

    def needs_replicates(self, index: int) -> bool:
        """Whether the automatic interval rests on the bootstrap."""
        return True

    def outgrows_replicates(self, index: int) -> bool:
        """Whether the sample is so large that influence values give the bootstrap's variance."""
        return False

    def limits(self, index: int, method: str, evidence: Evidence) -> Limits:
        """Limits by "auto" or by one of the metric's own methods."""
        if (support := self.support(index)) is None:
            return evidence.bootstrap("bca")
        return evidence.pseudo_patient(support, resampled=self.needs_replicates(index))

    def bounds(self, index: int) -> Bounds:
        """The values that a request can take."""
        return self.requests[index].metric.bounds


def keyed(requests: Iterable[Request]) -> dict[object, int]:
    """Each request's position, by a key that is equal for its counterpart in another model.

    Thresholds may differ between models, so those of one metric are paired in their order.
    """
    met: Counter[object] = Counter()
    positions: dict[object, int] = {}
    for position, request in enumerate(requests):
        kind = request.name, request.label, request.point and request.point.curve
        met[kind] += 1
        positions[kind, met[kind]] = position
    return positions


def build_scorers(data: Any, requests: Sequence[Request]) -> list[tuple[Scorer, list[int]]]:
    """As few scorers as can serve the requests, each with the places of its own."""
    batches: dict[tuple[type[Scorer], object, Any, bool], list[int]] = defaultdict(list)
    for place, request in enumerate(requests):
        kind = request.metric.scorer
        batches[kind, kind.batch(request), request.view, request.point is None].append(place)
    return [
        (kind(data if view is None else data.view(view), [requests[i] for i in places]), places)
        for (kind, _, view, _), places in batches.items()
    ]


class Registry:
    """The metrics of one task."""

    def __init__(self, *metrics: Metric, noun: str = "metric") -> None:
        self._noun = noun
        self.metrics = {metric.name: metric for metric in metrics}

    def catalogue(self) -> str:
        """The metrics as a Markdown table."""
        rows = [("Name", "Metric", "Definition", "Better", "Source"), ("---",) * 5]
        rows += [
            (f"`{m.usage}`", m.title, m.definition, m.better, m.source)
            for m in self.metrics.values()
        ]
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


def parse_arguments(text: str, words: list[str], metric: Metric) -> tuple[float, ...]:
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
