"""The object that every task returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

from fastmedeval.messages import some
from fastmedeval.report import across, brief, layout, planning, sections, summary, terminal
from fastmedeval.report.disclosure import savable, saved_notes
from fastmedeval.report.journal import Journal
from fastmedeval.report.layout import Section
from fastmedeval.report.lookup import Results, Which, WhichPair
from fastmedeval.report.planning import Aim, SampleSize
from fastmedeval.report.presentable import Presentable
from fastmedeval.report.ranking import Ranking, rank
from fastmedeval.results import tables
from fastmedeval.results.flat import flatten
from fastmedeval.results.rows import (
    EVERYONE_ELSE,
    Alternative,
    AverageName,
    Difference,
    Estimate,
    LabelCount,
    Sample,
)
from fastmedeval.signatures import spelt_out
from fastmedeval.synonyms import resolve
lazy from fastmedeval.report.plots.catalogue import plot

DESCRIPTION = ("title", "better", "is_count", "is_share", "bounds")  # of a metric, as it is stored
_TITLES = {
    "binary": "Binary classification",
    "agreement": "Agreement between raters",
    "froc": "Lesion detection",
    "pathway": "Reading pathway",
    "survival": "Risk over time",
    "instances": "Instance segmentation",
    "values": "Values by case",
}


class Report(Results, Presentable):
    """Estimates with intervals, and the comparisons between them.

    `report["auroc"]` is short for `report.get("auroc")`.

    Examples
    --------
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

    @spelt_out(Which)
    def worst_group(self, metric: str, attribute: str, **which: Unpack[Which]) -> Estimate:
        """The worst group that has a value, with an interval for the worst true value.

        Returns
        -------
        Estimate
            Its `group` names the worst.
        """
        return across.worst(self.groups(metric, attribute, **which))

    @spelt_out(Which)
    def fairness(self, attribute: str, **which: Unpack[Which]) -> across.Fairness:
        """Equal opportunity, equalised odds and demographic parity between the groups.

        Returns
        -------
        Fairness
            The largest gap between groups by each criterion, with its interval.
        """
        if not set(across.FAIRNESS_METRICS) <= set(self.metrics):
            raise KeyError(
                f"fairness needs a threshold and the metrics {some(across.FAIRNESS_METRICS)}"
            )
        return across.fairness(
            {m: self.groups(m, attribute, **which) for m in across.FAIRNESS_METRICS}
        )

    @spelt_out(Which)
    def cross_validated(self, metric: str, attribute: str, **which: Unpack[Which]) -> Estimate:
        """The mean over folds of out-of-fold predictions, where the attribute is the fold.

        Returns
        -------
        Estimate
            The folds' mean.
        """
        why = "their models were trained on patients that they are tested on"
        across.require_separate(self.samples_of(attribute), self.samples[0], why)
        return across.mean_of_folds(self.groups(metric, attribute, **which))

    @spelt_out(Which)
    def sites(self, metric: str, attribute: str, **which: Unpack[Which]) -> across.Sites:
        """A metric at each site, and pooled by random effects.

        The attribute's reference group is the internal site: it is not pooled, and the
        others get their change from it. Prevalence and mean score are shown if evaluated.

        Returns
        -------
        Sites
            Its `sites` has each site, and its `pooled` their mean and the range for a new site.
        """
        internal = self.reference_of(attribute)
        shared = {name: value for name, value in which.items() if name != "threshold"}
        metric = resolve(metric, self.metrics)
        shown: dict[str, Mapping[str, Any]] = {metric: which}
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

    def ranking(
        self,
        metric: str | Sequence[str],
        *,
        label: Any = None,
        threshold: float | str | None = None,
        average: AverageName | None = None,
    ) -> Ranking:
        """Order the models by a metric, or by the mean of their ranks in several.

        `label`, `threshold` and `average` pick the estimates, as in `get`.

        Returns
        -------
        Ranking
            A row for each model from the best down, with its `rank`, that rank's `low` and
            `high`, and `share_first`. Its `pairs` are all tests of two models, adjusted together.
        """
        which = {"label": label, "threshold": threshold, "average": average}
        return rank(
            self, self._comparisons, [metric] if isinstance(metric, str) else list(metric), which
        )

    @spelt_out(WhichPair, {"reference": ...})
    def sample_size(
        self,
        metric: str,
        *,
        width: float | None = None,
        power: float | None = None,
        margin: float = 0.0,
        alternative: Alternative | None = None,
        effect: float | None = None,
        **which: Unpack[WhichPair],
    ) -> SampleSize:
        """Take this report as a pilot, and say how large a study of the same design must be.

        Parameters
        ----------
        metric
            Any metric of the report that has an interval.
        width
            The wanted width of its interval, from end to end.
        power
            Instead, the wanted chance that the interval of its `difference` shows superiority
            or, with a margin, non-inferiority.
        margin, alternative
            As in `difference`.
        effect
            The true difference to assume. The default is the pilot's, which is often too hopeful.

        Returns
        -------
        SampleSize
            It has `units`, the patients, with their `rows` and the `events` to expect.
        """
        aim = Aim(width, power, margin, self.study.confidence_level)
        if power is None:
            if effect is not None or alternative is not None:
                raise ValueError("effect= and alternative= go with power=, not with width=")
            keywords: dict[str, Any] = dict(which)
            return planning.for_width(self, self.get(metric, **keywords), aim)
        return planning.for_power(self, self._find(metric, **which), aim, alternative, effect)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the replicates, as strict JSON's types; see docs/reports.md."""
        content = {
            "study": self.study,
            "samples": self.samples,
            "label_counts": self.label_counts,
            "estimates": self.estimates,
            "differences": self.differences,
            "curves": savable(self, self.curves),
            "confusion_matrices": self.confusion_matrices,
            "best": self.best,
            "notes": saved_notes(self, self.curves),
            "metrics": {
                estimate.metric: {name: getattr(estimate, name) for name in DESCRIPTION}
                for estimate in self.estimates
            },
        }
        if self.further_tables:
            content["tables"] = self.further_tables
        if self.supplements:
            content["sections"] = list(map(layout.record, self.supplements))
        return tables.stored(content)

    def to_scalars(self, prefix: str = "", *, intervals: bool = True) -> dict[str, float]:
        """Every estimate and difference under a name of its own, for an experiment tracker.

        A name is `prefix` and then, as far as they apply, the model, metric, label, threshold,
        group and comparison, parted by slashes. Characters that trackers refuse become "_".

        Returns
        -------
        dict
            Plain floats. With `intervals`, NAME/low and NAME/high stand beside each NAME.

        Examples
        --------
        >>> import fastmedeval as fme
        >>> list(fme.evaluate([0, 1, 0, 1], [1, 2, 3, 4], metrics="auroc").to_scalars("val/"))
        ['val/auroc', 'val/auroc/low', 'val/auroc/high']
        """
        results = *self.estimates, *self.model_differences.values(), *self.gaps.values()
        return flatten(results, prefix, intervals and self.study.ci is not None)

    def _tables(self) -> dict[str, tables.Builder]:
        return {
            "estimates": lambda: tables.columns(Estimate, self.estimates),
            "differences": lambda: tables.columns(Difference, self.differences),
            "samples": lambda: tables.columns(Sample, self.samples),
            "labels": lambda: tables.columns(LabelCount, self.label_counts),
            **{name: columns.copy for name, columns in self.further_tables.items()},
            **({} if self.cases is None else {"cases": self.cases.columns}),
        }

    @property
    def title(self) -> str:
        """Names the task."""
        return _TITLES.get(self.study.task, f"{self.study.task.title()} evaluation")

    def sections(self, digits: int | None = None) -> Iterator[Section]:
        """Give the content of a page."""
        return sections.report_sections(self, digits)

    def summary(self, *, digits: int | None = None) -> str:
        """Write the main results as a paragraph, which also opens the page.

        Returns
        -------
        str
            A few sentences on the cohort, the first metric, the operating point and the groups.

        Examples
        --------
        >>> import fastmedeval as fme
        >>> fme.evaluate([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], ci=None).summary(digits=2)
        'The cohort has 6 rows, 3 positive (50%). AUROC was 0.89.'
        """
        return summary.paragraph(self, Journal(digits))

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
        "bland_altman", "froc", "box_pr", "workload", "incidence", "auroc_over_time", "cases" or
        "forest".
        Curves have bands if `curves=` asked for them. A forest
        shows a `metric` in the groups of an `attribute`; else by label, or in all groups.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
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
