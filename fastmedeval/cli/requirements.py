"""`--require`: bounds that a report must meet."""

import math
import operator
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastmedeval.cli.options import Analysis
from fastmedeval.messages import some
from fastmedeval.report import text
from fastmedeval.report.report import Report
from fastmedeval.results.rows import Result
from fastmedeval.synonyms import resolve

_GRAMMAR = re.compile(
    r"(?:(difference|groups|labels)\.)?(.+?)(?:\.(value|low|high|pvalue))?"
    r"\s*(>=|<=|>|<)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)"
)
_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Verdict(NamedTuple):
    """One requirement on one result. An undefined value meets none."""

    requirement: str
    subject: str
    value: float
    met: bool
    test: str = ""  # for a p-value

    def __str__(self) -> str:
        where = text.joined(self.requirement, self.subject or None)
        return f"{where}: it is {text.number(self.value)}" + f", by a {self.test}" * bool(self.test)


def _subject(row: Result) -> str:
    at = None if row.threshold is None else f"at {row.threshold}"
    return text.joined(row.model, text.group_name(row.group) or None, row.label, at)


class Requirement:
    """A condition, such as `auroc.low>=0.85` or `difference.auroc.low>0`."""

    def __init__(self, wording: str) -> None:
        parts = _GRAMMAR.fullmatch(wording.strip())
        if parts is None or (parts[3] == "pvalue" and parts[1] != "difference"):
            raise ValueError(
                f"write --require as in 'auroc.low>=0.85' or 'difference.auroc.pvalue<0.05', "
                f"in quotes, not {wording!r}"
            )
        self._wording = wording.strip()
        self._scope, self._metric, self._field, self._operator, self._bound = parts.groups()

    def _holds(self, value: float) -> bool:
        return bool(_OPERATORS[self._operator](value, float(self._bound)))

    def _subjects(self, report: Report, models: list[str | None]) -> list[Result]:
        """Find these models' results at every threshold."""
        metric = resolve(self._metric, report.metrics)
        if metric not in report.metrics:
            report.get(metric)  # says what there is instead
        rows = report.differences if self._scope == "difference" else report.estimates
        return [
            row
            for row in rows
            if row.metric == metric
            and (row.group is not None) == (self._scope == "groups")
            and (row.label is not None if self._scope == "labels" else report.is_overall(row))
            and row.model in models
        ]

    def _of_pvalue(self, report: Report, row: Result, analysis: Analysis) -> Verdict:
        """A model that is worse can give a small p-value, or a large one. Neither may pass."""
        which: dict[str, Any] = {"model": row.model, "label": row.label, "threshold": row.threshold}
        sides = {"higher": "greater", "lower": "less"}
        good = sides.get(report.get(row.metric, **which).better, analysis.alternative)
        if good not in sides.values():
            raise ValueError(
                f"--require {self._wording!r} needs --alternative greater or less, "
                f"to say which way {row.metric} is better"
            )
        asked: dict[str, Any] = {"margin": analysis.margin, "alternative": analysis.alternative}
        test = report.difference(row.metric, **which | asked)
        is_worse = (
            test.value < test.null_value if good == "greater" else test.value > test.null_value
        )
        wants_small = self._operator.startswith("<")
        # Only a test that looks for harm gives a worse model a small p-value.
        helped = is_worse and wants_small == (test.alternative != good)
        words = f"{text.hypothesis(test.alternative, test.null_value)} ({test.method})"
        met = self._holds(test.pvalue) and not helped
        return Verdict(
            self._wording,
            _subject(row),
            test.pvalue,
            met,
            words + "; the model is worse" * is_worse,
        )

    def verdicts(self, report: Report, analysis: Analysis) -> Iterator[Verdict]:
        """One for each result that the requirement is about, of every model but the baseline."""
        study = report.study
        models = [model for model in study.models if model != study.baseline] or list(study.models)
        subjects = self._subjects(report, models)
        if not subjects:
            needs = {
                "difference": "needs --baseline, and the metric of both models",
                "groups": "needs --by",
                "labels": "has no labels",
            }
            cause = f"has no overall value of {some(models)}; by label, write labels.{self._metric}"
            raise ValueError(f"--require {self._wording!r} {needs.get(self._scope, cause)}")
        for row in subjects:
            if self._field == "pvalue":
                yield self._of_pvalue(report, row, analysis)
            else:
                value = getattr(row, self._field or "value")
                yield Verdict(self._wording, _subject(row), value, self._holds(value))
        scored = {row.model for row in subjects}
        for model in (model for model in models if model not in scored):
            yield Verdict(self._wording, str(model), math.nan, False)
