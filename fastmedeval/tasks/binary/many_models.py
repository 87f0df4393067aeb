"""The AUROCs of a matrix of many models on few rows, where the engine's steps would dominate.

The engine evaluates the first model. The others have the same rows, so they differ from it only
in their value and its variance, and their limits are computed together.
"""

from dataclasses import replace

import numpy as np

from fastmedeval.arrays import Column, frozen
from fastmedeval.engine import pipeline
from fastmedeval.engine.options import StudyOptions
from fastmedeval.inference.influence import unbiasing
from fastmedeval.inference.limits import normal_quantile
from fastmedeval.inference.score_limits import PseudoPatient
from fastmedeval.inputs.columns import KERNEL_FLOATS
from fastmedeval.inputs.dask_columns import is_lazy
from fastmedeval.inputs.matrices import MAX_COLUMNS, as_models
from fastmedeval.kernels.ranking.models import aurocs_of_models
from fastmedeval.report.report import Report
from fastmedeval.results.comparisons import Comparisons, Gaps
from fastmedeval.results.rows import MAX_DRAWN_MODELS, DeLong, Estimate
from fastmedeval.tasks.binary.tally import SMALL
from fastmedeval.tasks.binary.task import check_task

_HARMLESS_OPTIONS = {"confidence_level", "n_jobs", "n_resamples", "seed", "progress"}


def are_many_aurocs(
    y_true: Column, y_score: Column, metrics: object, options: StudyOptions
) -> bool:
    """Tell whether just the AUROC is wanted of a finite matrix, of independent rows."""
    return (
        type(y_score) is np.ndarray
        and y_score.ndim == 2
        and y_score.dtype in KERNEL_FLOATS
        and len(y_score) < SMALL
        and MAX_DRAWN_MODELS < y_score.shape[1] <= MAX_COLUMNS
        and not is_lazy(y_true)
        and isinstance(metrics, str | list)
        and metrics in ("auroc", ["auroc"])
        and _HARMLESS_OPTIONS.issuperset(options)
        and bool(np.isfinite(y_score).all())
    )


def evaluate_many_aurocs(
    y_true: Column, matrix: Column, pos_label: object, options: StudyOptions
) -> Report:
    """Give the report that `evaluate` would."""
    names, asked = (
        list(map(str, range(matrix.shape[1]))),
        ("auroc", None, False, pos_label, options),
    )
    task, settings = check_task(y_true, {names[0]: matrix[:, 0]}, *asked)
    labels = task.data[names[0]].rows.labels
    if isinstance(pos_label, str) or not 1 < np.count_nonzero(labels) < len(labels) - 1:
        return pipeline.run(*check_task(y_true, as_models(matrix), *asked))
    first = pipeline.run(task, settings)
    (known,), (sample,), limits = first.estimates, first.samples, first.estimates[0].limits
    assert isinstance(limits, PseudoPatient)
    scores, n_positives = np.ascontiguousarray(matrix.T), np.count_nonzero(labels)
    values, *squares = aurocs_of_models(np.sort(scores.compress(labels, 1)), labels, frozen(scores))
    variances = squares[0] * unbiasing(int(n_positives))
    variances += squares[1] * unbiasing(int(len(labels) - n_positives))
    errors, z = np.sqrt(variances), normal_quantile(known.confidence_level)
    together = replace(limits, value=values, variance=variances)
    normal = np.clip([values - z * errors, values + z * errors], 0, 1)
    columns = np.array([values, errors, variances, together.bound(-z), together.bound(z), *normal])
    estimates = []
    for name, (value, error, variance, low, high, *ends) in zip(
        names, columns.T.tolist(), strict=True
    ):
        estimate = object.__new__(Estimate)  # a tenth of the time that `replace` takes
        model_limits = PseudoPatient(
            limits.method, value, error, variance, limits.support, limits.bounds, 0
        )
        vars(estimate).update(vars(known), model=name, value=value, low=low, high=high)
        vars(estimate).update(standard_error=error, limits=model_limits, delong=DeLong(*ends))
        estimates.append(estimate)
    study, nothing = (
        replace(first.study, models=tuple(names)),
        Comparisons([], Gaps({}, {}, "auto")),
    )
    return Report(study, [sample], estimates, nothing, [], [], [], None, None, first.notes)
