"""Functions with scikit-learn's names, arguments and results."""

from fastmedeval.metrics.ranking import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

__all__ = ["average_precision_score", "precision_recall_curve", "roc_auc_score", "roc_curve"]
