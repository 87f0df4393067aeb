"""Fast, exact evaluation of medical AI, with intervals that respect patients."""

import importlib
from typing import TYPE_CHECKING

from fastmedeval.tasks import TASKS

if TYPE_CHECKING:  # for editors and type checkers; `_HOMES` has the same names
    from fastmedeval import metrics as metrics
    from fastmedeval.analyses.monitor import monitor as monitor
    from fastmedeval.analyses.raters import evaluate_by_rater as evaluate_by_rater
    from fastmedeval.analyses.readers import evaluate_readers as evaluate_readers
    from fastmedeval.analyses.splits import check_splits as check_splits
    from fastmedeval.compilation import warmup as warmup
    from fastmedeval.distributed.counts import ScoreCounts as ScoreCounts
    from fastmedeval.engine.groups import bands as bands
    from fastmedeval.engine.groups import crossed as crossed
    from fastmedeval.errors import UndefinedMetricWarning as UndefinedMetricWarning
    from fastmedeval.inference.pvalues import holm as holm
    from fastmedeval.loading import load as load
    from fastmedeval.report.report import Report as Report
    from fastmedeval.results.hypotheses import unpaired_difference as unpaired_difference
    from fastmedeval.results.rows import Curve as Curve
    from fastmedeval.results.rows import Difference as Difference
    from fastmedeval.results.rows import Estimate as Estimate
    from fastmedeval.tasks.agreement import evaluate_agreement as evaluate_agreement
    from fastmedeval.tasks.binary.evaluate import evaluate as evaluate
    from fastmedeval.tasks.imaging.detection import evaluate_detection as evaluate_detection
    from fastmedeval.tasks.imaging.froc import evaluate_froc as evaluate_froc
    from fastmedeval.tasks.imaging.segmentation import (
        evaluate_segmentation as evaluate_segmentation,
    )
    from fastmedeval.tasks.multiclass.evaluate import evaluate_multiclass as evaluate_multiclass
    from fastmedeval.tasks.multilabel.evaluate import evaluate_multilabel as evaluate_multilabel
    from fastmedeval.tasks.registration import register_metric as register_metric
    from fastmedeval.tasks.regression.evaluate import evaluate_regression as evaluate_regression
    from fastmedeval.tasks.retrieval import evaluate_retrieval as evaluate_retrieval

__version__ = "0.3.0"

# Imported on first use, so that `--help` and `fastmedeval.metrics` load only what they need.
_HOMES = {
    **{task.function: f"tasks.{task.module}" for task in TASKS},
    **dict.fromkeys(["Curve", "Difference", "Estimate"], "results.rows"),
    **dict.fromkeys(["bands", "crossed"], "engine.groups"),
    "Report": "report.report",
    "ScoreCounts": "distributed.counts",
    "UndefinedMetricWarning": "errors",
    "check_splits": "analyses.splits",
    "evaluate_by_rater": "analyses.raters",
    "evaluate_readers": "analyses.readers",
    "holm": "inference.pvalues",
    "load": "loading",
    "monitor": "analyses.monitor",
    "register_metric": "tasks.registration",
    "unpaired_difference": "results.hypotheses",
    "warmup": "compilation",
}

if not TYPE_CHECKING:  # so that a type checker rejects a misspelt name
    __all__ = sorted([*_HOMES, "metrics"])

    def __getattr__(name: str) -> object:
        if name == "metrics":
            return importlib.import_module(f"{__name__}.metrics")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
