"""`--require`: bounds that a report must meet."""

import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

from fastmedeval.report import text
from fastmedeval.report.report import Report
from fastmedeval.report.results import Result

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


class Requirement:
    """Such as `auroc.low>=0.85`, `groups.sensitivity>0.8` or `difference.auroc.low>0`."""

    def __init__(self, wording: str) -> None:
        parts = _GRAMMAR.fullmatch(wording.strip())
        if parts is None or (parts[3] == "pvalue" and parts[1] != "difference"):
            raise ValueError(
                f"write --require as in 'auroc.low>=0.85' or 'difference.auroc.pvalue<0.05', "
                f"in quotes, not {wording!r}"
            )
        self._wording = wording.strip()
        self._scope, self._metric, self._field, self._operator, self._bound = parts.groups()

    def _subjects(self, report: Report) -> list[Result]:
        """Every model but the baseline, at every threshold."""
        if self._metric not in report.metrics:
            report.get(self._metric)  # says what there is instead
        rows = report.differences if self._scope == "difference" else report.estimates
        baseline = report.study.baseline if report.study.models[1:] else None
        return [
            row
            for row in rows
            if row.metric == self._metric
            and (row.group is not None) == (self._scope == "groups")
            and (row.label is not None if self._scope == "labels" else report.is_overall(row))
            and (baseline is None or row.model != baseline)
        ]

    def verdicts(self, report: Report) -> Iterator[Verdict]:
        """One for each result that the requirement is about."""
        subjects = self._subjects(report)
        if not subjects:
            needs = {
                "difference": "needs --baseline",
                "groups": "needs --by",
                "labels": "has no labels",
            }
            cause = needs.get(self._scope, f"has values by label only: labels.{self._metric}")
            raise ValueError(f"--require {self._wording!r} {cause}")
        for row in subjects:
            at = None if row.threshold is None else f"at {row.threshold}"
            subject = text.joined(row.model, text.group_name(row.group) or None, row.label, at)
            value = getattr(row, self._field or "value")
            met = bool(_OPERATORS[self._operator](value, float(self._bound)))
            yield Verdict(self._wording, subject, value, met)
