"""The object that every task returns."""

from collections.abc import Iterator
from typing import Any

from fastmedeval.messages import some
from fastmedeval.report import across, brief, sections, terminal
from fastmedeval.report.layout import Section
from fastmedeval.report.lookup import Results
from fastmedeval.report.presentable import Presentable
from fastmedeval.results import tables
from fastmedeval.results.rows import (
    EVERYONE_ELSE,
    Difference,
    Estimate,
    Sample,
)
from fastmedeval.synonyms import resolve
lazy from fastmedeval.report.plots.catalogue import plot

_TITLES = {
    "binary": "Binary classification",
    "agreement": "Agreement between raters",
    "froc": "Lesion detection",
}


class Report(Results, Presentable):
    """Estimates with intervals, and the comparisons between them.

    `report["auroc"]` is short for `report.get("auroc")`. Wherever a method takes `**which`,
    those are the keywords of `get`.

    >>> import fastmedeval as fme
    >>> models = {"old": [6, 5, 2, 4, 3, 1], "new": [1, 2, 4, 3, 5, 6]}
    >>> report = fme.evaluate([0, 0, 0, 1, 1, 1], models, baseline="old")
    >>> round(report.get("auroc", model="new").value, 3), round(report.difference("auroc").value, 3)
    (0.889, 0.667)
    """

    def _full_text(self) -> str:
        return terminal.render(self)

    def brief(self, how_to_see_all: str = "to_text()") -> Iterator[Section]:
        """Give the main results, which fit a screen."""
        return brief.sections(self, how_to_see_all)

    def worst_group(self, metric: str, attribute: str, **which: Any) -> Estimate:
        """The worst group that has a value, with an interval for the worst true value."""
        return across.worst(self.groups(metric, attribute, **which))

    def fairness(self, attribute: str, **which: Any) -> across.Fairness:
        """Equal opportunity, equalised odds and demographic parity between the groups."""
        if not set(across.FAIRNESS_METRICS) <= set(self.metrics):
            raise KeyError(
                f"fairness needs a threshold and the metrics {some(across.FAIRNESS_METRICS)}"
            )
        return across.fairness(
            {m: self.groups(m, attribute, **which) for m in across.FAIRNESS_METRICS}
        )

    def cross_validated(self, metric: str, attribute: str, **which: Any) -> Estimate:
        """The mean over folds of out-of-fold predictions, where the attribute is the fold."""
        why = "their models were trained on patients that they are tested on"
        across.require_separate(self.samples_of(attribute), self.samples[0], why)
        return across.mean_of_folds(self.groups(metric, attribute, **which))

    def sites(self, metric: str, attribute: str, **which: Any) -> across.Sites:
        """A metric at each site, and pooled by random effects.

        The attribute's reference group is the internal site: it is not pooled, and the
        others get their change from it. Prevalence and mean score are shown if evaluated.
        """
        internal = self._comparisons.gaps.references.get(attribute, EVERYONE_ELSE)
        shared = {name: value for name, value in which.items() if name != "threshold"}
        metric = resolve(metric, self.metrics)
        shown = {metric: which}
        for name in ("prevalence", "mean_score"):
            if name in self.metrics:
                shown.setdefault(name, shared)
        sites = {}
        for sample in self.samples_of(attribute):
            assert sample.group is not None
            estimates = {
                m: self.get(m, group=sample.group, **keywords) for m, keywords in shown.items()
            }
            changes = {
                m: self.difference(m, group=sample.group, reference=internal, **keywords)
                for m, keywords in shown.items()
                if internal not in (EVERYONE_ELSE, sample.group[1])
            }
            sites[sample.group[1]] = across.Site(sample, estimates, changes)
        return across.pool_sites(metric, sites, [name for name in sites if name != internal])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the replicates, as strict JSON's types; see docs/reports.md."""
        names = (
            "study",
            "samples",
            "estimates",
            "differences",
            "curves",
            "confusion_matrices",
            "best",
            "notes",
        )
        described = ("title", "better", "is_count", "bounds")
        metrics = {e.metric: {name: getattr(e, name) for name in described} for e in self.estimates}
        return tables.stored({name: getattr(self, name) for name in names} | {"metrics": metrics})

    def _tables(self) -> dict[str, tables.Builder]:
        return {
            "estimates": lambda: tables.columns(Estimate, self.estimates),
            "differences": lambda: tables.columns(Difference, self.differences),
            "samples": lambda: tables.columns(Sample, self.samples),
            **({} if self.cases is None else {"cases": self.cases.columns}),
        }

    @property
    def title(self) -> str:
        """Names the task."""
        return _TITLES.get(self.study.task, f"{self.study.task.title()} evaluation")

    def sections(self) -> Iterator[Section]:
        """The content of a page."""
        return sections.report_sections(self)

    def plot(
        self,
        kind: str = "roc",
        *,
        ax: Any = None,
        model: str | None = None,
        label: Any = None,
        threshold: float | str | None = None,
        metric: str | None = None,
        attribute: str | None = None,
    ) -> Any:
        """Draw on Matplotlib axes, new ones by default, and return them.

        `kind` is "roc", "pr", "calibration", "decision", "scores", "confusion_matrix",
        "bland_altman", "froc", "box_pr", "cases" or "forest".
        Curves have bands if `curves=` asked for them. A forest
        shows a `metric` in the groups of an `attribute`; else by label, or in all groups.

        >>> import fastmedeval as fme
        >>> from matplotlib.figure import Figure
        >>> report = fme.evaluate([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], curves=True)
        >>> report.plot("roc", ax=Figure().subplots()).get_ylabel()
        'Sensitivity'
        """
        metric = metric and resolve(metric, self.metrics)
        return plot(
            self, kind, ax, metric, attribute, model=model, label=label, threshold=threshold
        )
