"""The options that every task takes, declared and checked once."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Final, Literal, TypedDict, get_args

from fastmedeval import parallel
from fastmedeval.arrays import Column
from fastmedeval.engine.groups import Attribute, Grouping, check_attributes
from fastmedeval.errors import InputError, check_choice
from fastmedeval.inference.bootstrap import Progress
from fastmedeval.inference.design import Design, check_design
from fastmedeval.inputs.spelling import canonical
from fastmedeval.messages import some, suggest
from fastmedeval.signatures import spelt_out

Method = Literal["auto", "percentile", "bca", "delong", "wilson", "exact", "wald"]
MAX_RESAMPLES = 1_000_000


class StudyOptions(TypedDict, total=False):
    """The keywords that every `evaluate` function takes.

    data
        A data frame of any library, eager or lazy. A column may then be given by its name.
    sample_weight
        Sampling weights. They stay with their rows and do not add to the sample size.
    cluster
        Each row's independent unit, usually the patient, as one column or several. By default
        every row is one.
    strata
        Resample within these, such as the outcome in a case-control study.
    by
        Attributes to evaluate each group of, as a mapping of names to columns, `bands` or
        `crossed`; with `data`, also the names of columns.
    reference
        For an attribute, the group that the others are compared with; else, everyone else.
    baseline
        The model that the others are compared with.
    best_by
        A metric by which to pick the best model, and correct its value for the picking.
    ci
        "auto", "percentile", "bca", None, or a closed form: "delong", "wilson", "exact" or
        "wald". Metrics that a closed form does not apply to keep their automatic method.
    n_resamples
        The number of bootstrap replicates, where any are needed.
    confidence_level
        The level of the two-sided intervals.
    seed
        A seed gives the same result on any number of threads. None draws one.
    n_jobs
        Threads; by default, as many as the process may use.
    progress
        Called with the replicates done and their total, from any thread.
    """

    data: Any
    sample_weight: Column | None
    cluster: Column | None
    strata: Column | None
    by: Mapping[str, Column | Grouping] | str | Sequence[str] | None
    reference: Mapping[str, Any] | None
    baseline: str | None
    best_by: str | None
    ci: Method | None
    n_resamples: int
    confidence_level: float
    seed: int | None
    n_jobs: int | None
    progress: Progress | None


_DEFAULTS: Final[StudyOptions] = {
    "ci": "auto",
    "n_resamples": 2000,
    "confidence_level": 0.95,
    "seed": 0,
}


def with_study_options[Function: Callable[..., Any]](
    *, without: tuple[str, ...] = ()
) -> Callable[[Function], Function]:
    """Show the options that a function takes in its signature and its docstring."""
    return spelt_out(StudyOptions, _DEFAULTS, without)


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
        raise InputError(argument, f"{argument} must be an integer, not {value!r}")
    if not lowest <= int(value) <= highest:
        raise InputError(
            argument, f"{argument} must be from {lowest:,} to {highest:,}, not {value}"
        )
    return int(value)


def check_level(level: object) -> float:
    """Check a confidence level."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(
            "confidence_level",
            f"confidence_level must be between 0 and 1, such as 0.95, not {level!r}",
        )
    return float(level)


def check_reference(reference: Any, attributes: dict[str, Attribute]) -> dict[str, Any]:
    """Check `reference=` against the groups."""
    if not isinstance(reference, Mapping):
        raise InputError(
            "reference", 'reference must map attributes to groups, as in reference={"sex": "M"}'
        )
    reference = {str(name): group for name, group in reference.items()}  # as `by` names them
    for name, group in reference.items():
        if name not in attributes:
            raise InputError(
                "reference", f"reference names {name!r}, but by has {some(attributes) or 'nothing'}"
            )
        if canonical(group) not in attributes[name].groups:
            raise ValueError(
                f"no reference group {group!r}; {name!r} has {some(attributes[name].groups)}"
            )
    return {name: canonical(group) for name, group in reference.items()}


def check_keywords(options: Mapping[str, object], known: Mapping[str, object]) -> None:
    """Refuse an unknown keyword as Python would, with a hint at the nearest."""
    for name in options.keys() - known:
        raise TypeError(f"unexpected keyword argument {name!r}.{suggest(name, known)}")


def check_options(options: StudyOptions, n_rows: int) -> Settings:
    """Check the keywords and fill in the defaults."""
    check_keywords(options, StudyOptions.__annotations__)
    options = _DEFAULTS | options
    ci = options["ci"]
    check_choice("ci", ci, (*get_args(Method), None))
    seed, n_jobs = options["seed"], options.get("n_jobs")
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
        n_resamples=check_integer("n_resamples", options["n_resamples"], 2, MAX_RESAMPLES),
        confidence_level=check_level(options["confidence_level"]),
        seed=secrets.randbits(53) if seed is None else check_integer("seed", seed, 0, 2**64 - 1),
        n_jobs=n_jobs,
        progress=options.get("progress"),
        design=design,
    )
