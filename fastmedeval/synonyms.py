"""The usual other names of metrics."""

import re
from collections.abc import Collection

# What a name may mean. Where a task has several of these, the first is meant.
_MEANINGS = {
    ("sensitivity", "recall_at_k", "mar", "lesion_sensitivity"): "recall",
    ("sensitivity",): "tpr true_positive_rate hit_rate sens",
    ("specificity",): "tnr true_negative_rate spec",
    ("false_positive_rate",): "fpr fall_out",
    ("ppv", "precision", "precision_at_k", "lesion_precision"): "precision",
    ("ppv", "precision"): "ppv positive_predictive_value",
    ("npv",): "negative_predictive_value",
    ("auroc",): "auc roc_auc auc_roc c_statistic",
    ("harrell_c",): "c_index cindex concordance concordance_index harrells_c",
    ("scaled_brier",): "ipa",
    ("integrated_brier",): "ibs",
    ("average_precision", "map"): "ap average_precision auprc aupr pr_auc auc_pr aucpr",
    ("accuracy",): "acc",
    ("f1", "dice"): "dice dsc",
    ("f1", "dice", "rq"): "f1 f_measure",
    ("rq",): "detection_f1 recognition_quality",
    ("pq",): "panoptic_quality",
    ("iou",): "jaccard",
    ("mcc",): "matthews_corrcoef matthews_correlation",
    ("cohen_kappa",): "kappa cohens_kappa",
    ("quadratic_kappa",): "qwk quadratic_weighted_kappa",
    ("brier",): "brier_score_loss",
    ("log_loss",): "logloss cross_entropy nll",
    ("mae",): "mean_absolute_error",
    ("mse",): "mean_squared_error",
    ("rmse",): "root_mean_squared_error",
    ("median_error",): "median_absolute_error",
    ("r2",): "r_squared",
    ("hd",): "hausdorff hausdorff_distance",
    ("nsd",): "surface_dice",
}
_SYNONYMS = {word: names for names, words in _MEANINGS.items() for word in words.split()}


def resolve(text: str, known: Collection[str]) -> str:
    """The known name that a user means, with its parameters; else the text as it is."""
    name, colon, parameters = text.partition(":")
    if text in known or name in known:
        return text
    name = re.sub(r"[ -]", "_", name.strip().lower())
    for word in (name, name.removesuffix("_score")):
        for meaning in (word, *_SYNONYMS.get(word, ())):
            if meaning in known or meaning + colon + parameters in known:
                return meaning + colon + parameters
    return text
