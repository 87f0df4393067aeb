"""Fast, exact evaluation of medical AI, with intervals that respect patients."""

# Lazy, so that `--help` and `fastmedeval.metrics` load only what they need.
lazy from fastmedeval import metrics as metrics
lazy from fastmedeval.analyses.monitor import monitor as monitor
lazy from fastmedeval.analyses.planning import sample_size as sample_size
lazy from fastmedeval.analyses.raters import evaluate_by_rater as evaluate_by_rater
lazy from fastmedeval.analyses.readers import evaluate_readers as evaluate_readers
lazy from fastmedeval.analyses.splits import check_splits as check_splits
lazy from fastmedeval.compilation import warmup as warmup
lazy from fastmedeval.distributed.collector import Collector as Collector
lazy from fastmedeval.distributed.counts import ScoreCounts as ScoreCounts
lazy from fastmedeval.engine.groups import bands as bands
lazy from fastmedeval.engine.groups import crossed as crossed
lazy from fastmedeval.errors import InputError as InputError
lazy from fastmedeval.errors import RowError as RowError
lazy from fastmedeval.errors import UndefinedMetricWarning as UndefinedMetricWarning
lazy from fastmedeval.inference.pvalues import holm as holm
lazy from fastmedeval.loading import load as load
lazy from fastmedeval.report.report import Report as Report
lazy from fastmedeval.results.hypotheses import unpaired_difference as unpaired_difference
lazy from fastmedeval.results.rows import Curve as Curve
lazy from fastmedeval.results.rows import Difference as Difference
lazy from fastmedeval.results.rows import Estimate as Estimate
lazy from fastmedeval.tasks.agreement import evaluate_agreement as evaluate_agreement
lazy from fastmedeval.tasks.binary.evaluate import evaluate as evaluate
lazy from fastmedeval.tasks.imaging.detection import evaluate_detection as evaluate_detection
lazy from fastmedeval.tasks.imaging.froc import evaluate_froc as evaluate_froc
lazy from fastmedeval.tasks.imaging.instances import evaluate_instances as evaluate_instances
lazy from fastmedeval.tasks.imaging.segmentation import (
    evaluate_segmentation as evaluate_segmentation,
)
lazy from fastmedeval.tasks.multiclass.evaluate import evaluate_multiclass as evaluate_multiclass
lazy from fastmedeval.tasks.multilabel.evaluate import evaluate_multilabel as evaluate_multilabel
lazy from fastmedeval.tasks.pathway.evaluate import evaluate_pathway as evaluate_pathway
lazy from fastmedeval.tasks.registration import register_metric as register_metric
lazy from fastmedeval.tasks.regression.evaluate import evaluate_regression as evaluate_regression
lazy from fastmedeval.tasks.retrieval import evaluate_retrieval as evaluate_retrieval
lazy from fastmedeval.tasks.survival.evaluate import evaluate_survival as evaluate_survival
lazy from fastmedeval.tasks.values import evaluate_values as evaluate_values

__version__ = "0.3.0"
__all__ = sorted(name for name in dir() if not name.startswith("_"))
