"""`fastmedeval.evaluate`."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from fastmedeval.arrays import Column
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions, with_study_options
from fastmedeval.engine.scorers.custom import AnyMetric
from fastmedeval.inputs.columns import several_columns
from fastmedeval.inputs.dask_columns import is_lazy
from fastmedeval.inputs.frames import takes_columns
from fastmedeval.inputs.matrices import as_models
from fastmedeval.inputs.rows import columns_of
from fastmedeval.report.report import Report
from fastmedeval.tasks.binary.aggregation import Aggregation, Combine
from fastmedeval.tasks.binary.many_models import are_many_aurocs, evaluate_many_aurocs
from fastmedeval.tasks.binary.selection import REGISTRY as REGISTRY
from fastmedeval.tasks.binary.task import Thresholds, check_task
lazy from fastmedeval.distributed.evaluate import evaluate_distributed


@with_study_options()
@takes_columns("y_true", "y_score", "aggregate", "model", checks_rows=True)
def evaluate(
    y_true: Column,
    y_score: Column | Mapping[str, Column],
    *,
    metrics: AnyMetric | Iterable[AnyMetric] | Mapping[str, AnyMetric] | None = None,
    threshold: Thresholds | Mapping[str, Thresholds] | None = None,
    curves: bool | str | Iterable[str] = False,
    pos_label: Any = None,
    logits: bool = False,
    aggregate: Column | None = None,
    combine: Combine = "max",
    model: Column | None = None,
    **options: Unpack[StudyOptions],
) -> Report:
    """Evaluate binary predictions, with intervals.

    Parameters
    ----------
    y_true
        Booleans, 0/1, -1/1, or any two labels with `pos_label`.
    y_score
        Scores, higher for the positive class; yes/no predictions; or several models, as a
        mapping of names to either, a data frame or a matrix. Columns may be Dask's.
    metrics
        Names from the catalogue, or functions of `(y_true, y_score)`. The default is the
        standard set that the scores and the threshold allow.
    threshold
        A row is called positive when its score is at least this. Also a rule that chooses
        it, such as "youden", "specificity:0.9" or, to match a reader, "specificity:NAME";
        a list; or a mapping by model. Against a yes/no `baseline`, it matches that by default.
    curves
        Any of "roc", "pr", "calibration", "decision" and "scores", with bands; True for all.
        "smooth_calibration" is among those only beside the metric `ici`, `e50` or `e90`.
    pos_label
        The positive class, where the labels are not booleans, 0/1 or -1/1.
    logits
        The scores are log odds, whose sigmoids are evaluated. Thresholds are probabilities.
    aggregate
        Each row's breast, exam or patient, as one column or several. The rows of each become
        one, which is positive if any of them is. No other option may vary within it.
    combine
        Whether it gets the "max" or the "mean" of their scores.
    model
        In a long table, each row's model. `aggregate` then names the case.

    Returns
    -------
    Report
        The estimates with their intervals, and the differences between models and between groups.

    Examples
    --------
    >>> report = evaluate([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], threshold=3)
    >>> round(report["auroc"].value, 4), report["sensitivity"].value
    (0.8889, 1.0)
    """
    asked = metrics, threshold, curves, pos_label
    if (aggregation := Aggregation.of(aggregate, combine, model)) or logits:
        scores = as_models(y_score)
        return pipeline.run(*check_task(y_true, scores, *asked, options, aggregation, logits))
    if threshold is None and curves is False and are_many_aurocs(y_true, y_score, metrics, options):
        return evaluate_many_aurocs(y_true, y_score, pos_label, options)
    y_score = as_models(y_score)
    given: dict[str, Any] = {"y_true": y_true, "y_score": y_score}
    if (
        any(is_lazy(column) for _, column in columns_of(given))
        and several_columns(options.get("cluster")) is None
    ):
        return evaluate_distributed(y_true, y_score, *asked, options)
    return pipeline.run(*check_task(y_true, y_score, *asked, options))
