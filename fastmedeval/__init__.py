"""Fast, exact evaluation of medical AI, with intervals that respect patients."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastmedeval import metrics
    from fastmedeval.analyses.monitor import monitor
    from fastmedeval.analyses.raters import evaluate_by_rater
    from fastmedeval.analyses.readers import evaluate_readers
    from fastmedeval.analyses.splits import check_splits
    from fastmedeval.compilation import warmup
    from fastmedeval.distributed.counts import ScoreCounts
    from fastmedeval.engine.groups import bands, crossed
    from fastmedeval.errors import UndefinedMetricWarning
    from fastmedeval.inference.pvalues import holm
    from fastmedeval.report.report import Report
    from fastmedeval.results.hypotheses import unpaired_difference
    from fastmedeval.results.rows import Curve, Difference, Estimate
    from fastmedeval.tasks.agreement import evaluate_agreement
    from fastmedeval.tasks.binary.evaluate import evaluate
    from fastmedeval.tasks.imaging.detection import evaluate_detection
    from fastmedeval.tasks.imaging.froc import evaluate_froc
    from fastmedeval.tasks.imaging.segmentation import evaluate_segmentation
    from fastmedeval.tasks.multiclass.evaluate import evaluate_multiclass
    from fastmedeval.tasks.multilabel.evaluate import evaluate_multilabel
    from fastmedeval.tasks.regression.evaluate import evaluate_regression
    from fastmedeval.tasks.retrieval import evaluate_retrieval

__version__ = "0.3.0"
__all__ = [
    "Curve",
    "Difference",
    "Estimate",
    "Report",
    "ScoreCounts",
    "UndefinedMetricWarning",
    "bands",
    "check_splits",
    "crossed",
    "evaluate",
    "evaluate_agreement",
    "evaluate_by_rater",
    "evaluate_detection",
    "evaluate_froc",
    "evaluate_multiclass",
    "evaluate_multilabel",
    "evaluate_readers",
    "evaluate_regression",
    "evaluate_retrieval",
    "evaluate_segmentation",
    "holm",
    "metrics",
    "monitor",
    "unpaired_difference",
    "warmup",
]

# Imported on first use, so that `--help` and `fastmedeval.metrics` load only what they need.
_HOMES = {
    "Curve": "results.rows",
    "Difference": "results.rows",
    "Estimate": "results.rows",
    "Report": "report.report",
    "ScoreCounts": "distributed.counts",
    "UndefinedMetricWarning": "errors",
    "evaluate": "tasks.binary.evaluate",
    "evaluate_readers": "analyses.readers",
    "bands": "engine.groups",
    "crossed": "engine.groups",
    "check_splits": "analyses.splits",
    "evaluate_agreement": "tasks.agreement",
    "evaluate_by_rater": "analyses.raters",
    "monitor": "analyses.monitor",
    "evaluate_multiclass": "tasks.multiclass.evaluate",
    "evaluate_multilabel": "tasks.multilabel.evaluate",
    "evaluate_regression": "tasks.regression.evaluate",
    "evaluate_retrieval": "tasks.retrieval",
    "evaluate_detection": "tasks.imaging.detection",
    "evaluate_froc": "tasks.imaging.froc",
    "evaluate_segmentation": "tasks.imaging.segmentation",
    "holm": "inference.pvalues",
    "unpaired_difference": "results.hypotheses",
    "warmup": "compilation",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module(f"{__name__}.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
