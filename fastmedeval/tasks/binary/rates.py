"""The metrics of a 2x2 table. Each formula takes `tp, fp, fn, tn`, then its parameters."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastmedeval.arrays import Floats
from fastmedeval.engine.metric import Metric, Parameter
from fastmedeval.kernels.ranking.tables import FN, FP, TN, TP
from fastmedeval.tasks.binary.table import PREVALENCE_SHARE, Count, Formula, OfTable, Share
from fastmedeval.tasks.binary.thresholds import TableScorer

ALL = (TP, FP, FN, TN)
POSITIVE = Parameter("beta", lambda value: 0 < value < math.inf, "positive")
PREVALENCE = Parameter("prevalence", lambda value: 0 < value < 1, "between 0 and 1")
RISK = Parameter("risk", lambda value: not (value <= 0 or value >= 1), "between 0 and 1", math.nan)


def _balanced_accuracy(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return (tp / (tp + fn) + tn / (tn + fp)) / 2


def _fbeta(tp: Floats, fp: Floats, fn: Floats, tn: Floats, beta: float = 1.0) -> Floats:
    return (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


def _mcc(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (fn + tn)) / np.sqrt((tp + fn) * (fp + tn))


def _lr_positive(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return tp / (tp + fn) / (fp / (fp + tn))


def _lr_negative(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return _lr_positive(fn, tn, tp, fp)


def _odds_ratio(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return tp * tn / (fp * fn)


def _kappa(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def _ppv_at(tp: Floats, fp: Floats, fn: Floats, tn: Floats, prevalence: float) -> Floats:
    found = prevalence * tp / (tp + fn)
    return found / (found + (1 - prevalence) * fp / (fp + tn))


def _npv_at(tp: Floats, fp: Floats, fn: Floats, tn: Floats, prevalence: float) -> Floats:
    return _ppv_at(tn, fn, fp, tp, 1 - prevalence)


def net_benefit(tp: Floats, fp: Floats, fn: Floats, tn: Floats, risk: Floats) -> Floats:
    """True positives less false ones at the odds of the risk, per row."""
    return (tp - fp * risk / (1 - risk)) / (tp + fp + fn + tn)


def _standardised_benefit(tp: Floats, fp: Floats, fn: Floats, tn: Floats, risk: Floats) -> Floats:
    return (tp - fp * risk / (1 - risk)) / (tp + fn)


def _net_benefit_of_all(tp: Floats, fp: Floats, fn: Floats, tn: Floats, risk: Floats) -> Floats:
    return net_benefit(tp + fn, fp + tn, 0 * fn, 0 * tn, risk)


def _interventions_avoided(tp: Floats, fp: Floats, fn: Floats, tn: Floats, risk: Floats) -> Floats:
    return net_benefit(tn, fn, fp, tp, 1 - risk)


def _entry(
    name: str, title: str, compute: OfTable, definition: str, **details: Any
) -> Metric[OfTable]:
    return Metric(name, title, TableScorer, compute, definition, **details)


def _count(name: str, title: str, cell: int, **details: Any) -> Metric[OfTable]:
    definition = "Rows, or their total weight"
    return _entry(
        name,
        title,
        Count(cell),
        definition,
        source="scikit-learn",
        bounds=(0, math.inf),
        is_count=True,
        **details,
    )


_share = partial(_entry, methods=("wilson", "exact"), is_share=True)
_ratio = partial(_entry, bounds=(0, math.inf), undefined="a class or a predicted class is absent")
_benefit = partial(
    _entry,
    source="Vickers and Elkin 2006; dcurves",
    bounds=(-math.inf, 1),
    parameters=(RISK,),
    undefined="nothing has weight",
)
_NO_POSITIVES, _NO_NEGATIVES = "there are no positives", "there are no negatives"
_NO_ROWS = "no row has any weight"

METRICS = (
    _count("tp", "True positives", TP),
    _count("fp", "False positives", FP, better="lower"),
    _count("fn", "False negatives", FN, better="lower"),
    _count("tn", "True negatives", TN),
    _share(
        "sensitivity",
        "Sensitivity",
        Share((TP,), (TP, FN)),
        "TP / (TP + FN)",
        undefined=_NO_POSITIVES,
        source="scikit-learn",
    ),
    _share(
        "specificity",
        "Specificity",
        Share((TN,), (FP, TN)),
        "TN / (TN + FP)",
        undefined=_NO_NEGATIVES,
        source="scikit-learn",
    ),
    _share(
        "false_positive_rate",
        "False positive rate",
        Share((FP,), (FP, TN)),
        "FP / (TN + FP)",
        better="lower",
        undefined=_NO_NEGATIVES,
        source="scikit-learn",
    ),
    _share(
        "ppv",
        "Positive predictive value",
        Share((TP,), (TP, FP)),
        "TP / (TP + FP)",
        undefined="nothing is called positive",
        source="Altman and Bland 1994",
    ),
    _share(
        "npv",
        "Negative predictive value",
        Share((TN,), (FN, TN)),
        "TN / (TN + FN)",
        undefined="nothing is called negative",
        source="Altman and Bland 1994",
    ),
    _share(
        "accuracy",
        "Accuracy",
        Share((TP, TN), ALL),
        "(TP + TN) / N",
        undefined=_NO_ROWS,
        source="scikit-learn",
    ),
    _share(
        "recall_rate",
        "Recall rate",
        Share((TP, FP), ALL),
        "(TP + FP) / N: the share called back in screening, not the sensitivity",
        better="neither",
        undefined=_NO_ROWS,
        source="Screening practice",
    ),
    _share(
        "prevalence",
        "Prevalence",
        PREVALENCE_SHARE,
        "Positives / N",
        better="neither",
        undefined=_NO_ROWS,
        source="A description of the sample",
    ),
    _share(
        "detections_per_1000",
        "Detections per 1,000",
        Share((TP,), ALL, 1000),
        "1,000 TP / N",
        bounds=(0, 1000),
        is_share=False,
        undefined=_NO_ROWS,
        source="Screening practice",
    ),
    _entry(
        "balanced_accuracy",
        "Balanced accuracy",
        Formula(_balanced_accuracy),
        "(sensitivity + specificity) / 2",
        source="Brodersen et al. 2010",
        is_share=True,
    ),
    _entry(
        "f1",
        "F1",
        Formula(_fbeta),
        "2 TP / (2 TP + FP + FN)",
        source="scikit-learn",
        undefined="nothing is positive or called so",
    ),
    _entry(
        "fbeta",
        "F-beta",
        Formula(_fbeta),
        "(1 + b²) TP / ((1 + b²) TP + b² FN + FP)",
        source="scikit-learn",
        parameters=(POSITIVE,),
        undefined="nothing is positive or called so",
    ),
    _ratio(
        "mcc",
        "Matthews correlation",
        Formula(_mcc),
        "The correlation of truth and prediction",
        source="Baldi et al. 2000",
        bounds=(-1, 1),
    ),
    _ratio(
        "lr_positive",
        "Positive likelihood ratio",
        Formula(_lr_positive, "log"),
        "sensitivity / (1 - specificity); infinite without false positives",
        source="scikit-learn",
    ),
    _ratio(
        "lr_negative",
        "Negative likelihood ratio",
        Formula(_lr_negative, "log"),
        "(1 - sensitivity) / specificity",
        better="lower",
        source="scikit-learn",
    ),
    _ratio(
        "diagnostic_odds_ratio",
        "Diagnostic odds ratio",
        Formula(_odds_ratio, "log"),
        "TP x TN / (FP x FN); infinite without false positives or false negatives",
        source="statsmodels",
    ),
    _entry(
        "cohen_kappa",
        "Cohen's kappa",
        Formula(_kappa),
        "The agreement of truth and prediction beyond chance",
        source="scikit-learn",
        bounds=(-1, 1),
        undefined="truth and prediction have one class",
    ),
    _ratio(
        "ppv_at_prevalence",
        "PPV at a prevalence",
        Formula(_ppv_at, "logit"),
        "Bayes' rule on sensitivity, specificity and the stated prevalence",
        parameters=(PREVALENCE,),
        is_share=True,
        bounds=(0, 1),
        source="Altman and Bland 1994",
    ),
    _ratio(
        "npv_at_prevalence",
        "NPV at a prevalence",
        Formula(_npv_at, "logit"),
        "The same for a negative result",
        parameters=(PREVALENCE,),
        is_share=True,
        bounds=(0, 1),
        source="Altman and Bland 1994",
    ),
    _benefit(
        "net_benefit",
        "Net benefit",
        Formula(net_benefit),
        "(TP - FP r / (1 - r)) / N, where the risk r is the threshold unless stated",
    ),
    _benefit(
        "standardised_net_benefit",
        "Standardised net benefit",
        Formula(_standardised_benefit),
        "The net benefit divided by the prevalence",
        source="Follows from the net benefit",
        undefined=_NO_POSITIVES,
    ),
    _benefit(
        "net_benefit_of_treating_all",
        "Net benefit of treating all",
        Formula(_net_benefit_of_all),
        "The net benefit if every row were called positive",
    ),
    _benefit(
        "net_interventions_avoided",
        "Net interventions avoided",
        Formula(_interventions_avoided),
        "(TN - FN (1 - r) / r) / N",
    ),
)
