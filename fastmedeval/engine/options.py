"""The options that every task takes, declared and checked once."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, get_args

from fastmedeval import parallel
from fastmedeval.arrays import Column
from fastmedeval.engine.groups import Attribute, Grouping, check_attributes
from fastmedeval.inference.bootstrap import Progress
from fastmedeval.inference.design import Design, check_design
from fastmedeval.inputs.spelling import canonical
from fastmedeval.messages import some, suggest

Method = Literal["auto", "percentile", "bca", "delong", "wilson", "exact", "wald"]
MAX_RESAMPLES = 1_000_000


class StudyOptions(TypedDict, total=False):
    """Keywords of every `evaluate` function; `fastmedeval.evaluate` explains them."""

    sample_weight: Column | None
    cluster: Column | None
    strata: Column | None
    by: Mapping[str, Column | Grouping] | None
    reference: Mapping[str, Any] | None
    baseline: str | None
    best_by: str | None
    ci: Method | None
    n_resamples: int
    confidence_level: float
    seed: int | None
    n_jobs: int | None
    progress: Progress | None


@dataclass(frozen=True)
class Settings:
    """The options of a study, once they are checked."""

    design: Design
    attributes: dict[str, Attribute]
    reference: dict[str, Any]
    baseline: str | None
    best_by: str | None
    ci: Method | None
    n_resamples: int
    confidence_level: float
    seed: int
    n_jobs: int | None
    progress: Progress | None


def check_integer(argument: str, value: object, lowest: int, highest: int) -> int:
    """A whole number in a closed range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{argument} must be an integer, not {value!r}")
    if not lowest <= int(value) <= highest:
        raise ValueError(f"{argument} must be from {lowest:,} to {highest:,}, not {value}")
    return int(value)


def check_level(level: object) -> float:
    """Check a confidence level."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"confidence_level must be between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


def check_reference(reference: Any, attributes: dict[str, Attribute]) -> dict[str, Any]:
    """Check `reference=` against the groups."""
    if not isinstance(reference, Mapping):
        raise ValueError('reference must map attributes to groups, as in reference={"sex": "M"}')
    for name, group in reference.items():
        if name not in attributes:
            raise ValueError(
                f"reference names {name!r}, but by has {some(attributes) or 'nothing'}"
            )
        if canonical(group) not in attributes[name].groups:
            raise ValueError(
                f"no reference group {group!r}; {name!r} has {some(attributes[name].groups)}"
            )
    return {name: canonical(group) for name, group in reference.items()}


def check_options(options: StudyOptions, n_rows: int) -> Settings:
    """Check the keywords and fill in the defaults."""
    known = StudyOptions.__annotations__
    for name in options.keys() - known:
        raise TypeError(f"unexpected keyword argument {name!r}.{suggest(name, known)}")
    ci = options.get("ci", "auto")
    if ci is not None and ci not in get_args(Method):
        choices = get_args(Method)
        raise ValueError(f"ci must be one of {choices} or None, not {ci!r}.{suggest(ci, choices)}")
    seed, n_jobs = options.get("seed", 0), options.get("n_jobs")
    parallel.thread_count(n_jobs)
    columns = options.get("sample_weight"), options.get("cluster"), options.get("strata")
    design = check_design(n_rows, *columns, n_jobs)
    attributes = check_attributes(options.get("by"), design)
    return Settings(
        attributes=attributes,
        reference=check_reference(options.get("reference") or {}, attributes),
        best_by=options.get("best_by"),
        baseline=options.get("baseline"),
        ci=ci,
        n_resamples=check_integer(
            "n_resamples", options.get("n_resamples", 2000), 2, MAX_RESAMPLES
        ),
        confidence_level=check_level(options.get("confidence_level", 0.95)),
        seed=secrets.randbits(53) if seed is None else check_integer("seed", seed, 0, 2**64 - 1),
        n_jobs=n_jobs,
        progress=options.get("progress"),
        design=design,
    )
