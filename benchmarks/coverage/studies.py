"""What is run on each cohort. Every study takes a cohort, the population and further options."""

import functools

import numpy as np

import fastmedeval as fme

RULES = ("youden", "specificity:0.9", "sensitivity:0.9")
MATCHED = "specificity:old"
AT_A_RULE = ["threshold", "sensitivity", "specificity", "ppv", "balanced_accuracy"]


def design(cohort):
    repeats = len(cohort["patient"]) > cohort["patient"][-1] + 1
    return {
        "cluster": cohort["patient"] if repeats else None,
        "sample_weight": cohort.get("weight"),
        "strata": cohort.get("stratum"),
    }


def models(cohort):
    return {name: cohort[name] for name in ("new", "old")}


@functools.cache
def thresholds(population):
    """Each model's, for a specificity of about 0.9."""
    negatives = ~population.columns["y"]
    return {
        name: np.quantile(own[negatives], 0.9) for name, own in models(population.columns).items()
    }


def _binary(metrics, cohort, population, **options):
    options |= design(cohort) | {"metrics": metrics, "threshold": thresholds(population)}
    return fme.evaluate(cohort["y"], models(cohort), baseline="old", **options)


main = functools.partial(
    _binary, ["auroc", "average_precision", "sensitivity", "specificity", "ppv"]
)
formulas = functools.partial(
    _binary, ["npv", "accuracy", "balanced_accuracy", "f1", "mcc", "net_benefit:0.1", "lr_positive"]
)
calibration = functools.partial(
    _binary,
    [
        "brier",
        "scaled_brier",
        "log_loss",
        "observed_expected",
        "calibration_slope",
        "calibration_intercept",
        "ece",
    ],
)
curve = functools.partial(
    _binary,
    [
        "partial_auroc:0.8:1",
        "sensitivity_at_specificity:0.9",
        "specificity_at_sensitivity:0.8",
        "precision_at_recall:0.5",
        "youden",
    ],
)
further = functools.partial(
    _binary,
    [
        "diagnostic_odds_ratio",
        "cohen_kappa",
        "standardised_net_benefit:0.1",
        "discrimination_slope",
        "ece_equal_count",
    ],
)
smooth = functools.partial(_binary, ["ici", "e50", "e90"])


def matched(cohort, population, **options):
    """The old model's decisions stand for a reader's."""
    both = {"new": cohort["new"], "old": cohort["old"] >= thresholds(population)["old"]}
    options |= design(cohort) | {"metrics": ["sensitivity", "ppv"], "threshold": MATCHED}
    return fme.evaluate(cohort["y"], both, baseline="old", **options)


def _pathway(pathway, threshold, cohort, population, **options):
    options |= design(cohort) | {name: cohort[name] for name in ("first", "second", "arbiter")}
    options |= {"pathway": pathway, "threshold": threshold, "unarbitrated": "recall"}
    return fme.evaluate_pathway(cohort["y"], cohort["new"], **options)


second_reader = functools.partial(_pathway, "second_reader", 0.05)
triage = functools.partial(_pathway, "triage", 0.01)
safety_net = functools.partial(_pathway, "safety_net", 0.2)


def gaps(cohort, population, **options):
    options |= design(cohort) | {"by": {"group": cohort["group"]}, "reference": {"group": False}}
    metrics, cut = ["auroc", "sensitivity", "specificity"], thresholds(population)["new"]
    return fme.evaluate(cohort["y"], cohort["new"], metrics=metrics, threshold=cut, **options)


def chosen(cohort, population, **options):
    options |= design(cohort) | {"metrics": AT_A_RULE, "threshold": RULES}
    return fme.evaluate(cohort["y"], cohort["new"], **options)


def survival(cohort, population, **options):
    options |= design(cohort) | {"horizon": 1, "threshold": thresholds(population)}
    return fme.evaluate_survival(
        cohort["time"], cohort["event"], models(cohort), baseline="old", **options
    )


def multilabel(cohort, population, **options):
    options |= design(cohort) | {"metrics": ["auroc", "average_precision"]}
    return fme.evaluate_multilabel(cohort["ys"], models(cohort), baseline="old", **options)


def multiclass(cohort, population, **options):
    metrics = ["accuracy", "balanced_accuracy", "f1", "mcc", "cohen_kappa", "quadratic_kappa"]
    metrics += ["auroc", "brier"] * (cohort["new"].ndim == 2)
    options |= design(cohort) | {
        "metrics": metrics,
        "labels": range(population.columns["truth"].max() + 1),
    }
    return fme.evaluate_multiclass(cohort["truth"], models(cohort), baseline="old", **options)


def agreement(cohort, population, **options):
    ratings = {name: cohort[name] >= 3 for name in ("truth", "new", "old")}
    return fme.evaluate_agreement(ratings, metrics="fleiss_kappa", **design(cohort), **options)


def regression(cohort, population, **options):
    options |= design(cohort)
    return fme.evaluate_regression(cohort["truth"], models(cohort), baseline="old", **options)


def retrieval(cohort, population, **options):
    options |= {"query": cohort["patient"], "k": 5, "baseline": "old"}
    return fme.evaluate_retrieval(cohort["y"], models(cohort), **options)


def segmentation(cohort, population, **options):
    options |= {"metrics": ["dice", "hd95", "median_dice", "median_hd95"], "baseline": "old"}
    masks = {name: list(own) for name, own in models(cohort).items()}
    return fme.evaluate_segmentation(list(cohort["truth"]), masks, **options)


def instances(cohort, population, **options):
    options |= {"metrics": ["pq", "sq", "rq", "lesion_dice"], "instances": "components"}
    masks = {name: list(maps > 0) for name, maps in models(cohort).items()}
    return fme.evaluate_instances(list(cohort["truth"]), masks, baseline="old", **options)


def picai(cohort, population, **options):
    options |= {"metrics": ["picai_score", "lesion_average_precision", "case_auroc"]}
    options |= {"min_iou": 0.1, "matching": "one_to_one", "baseline": "old"}
    maps = {name: list(scores) for name, scores in models(cohort).items()}
    return fme.evaluate_froc(list(cohort["truth"]), maps, **options)


def _table(cohort, name, id_column, place, axes, **columns):
    rows = cohort["table"] == name
    table = {
        id_column: cohort["patient"][rows],
        place: np.column_stack([cohort[a][rows] for a in axes]),
    }
    return table | {ours: cohort[theirs][rows] for ours, theirs in columns.items()}


def froc(cohort, population, **options):
    table = functools.partial(_table, cohort, id_column="case_id", place="center", axes="abc")
    marks = {name: table(name, score="score") for name in ("new", "old")}
    options |= {"cases": np.unique(cohort["patient"]), "ignore": table("ignored", diameter="size")}
    options |= {"metrics": ["cpm", "sensitivity_at:1", "lesion_sensitivity", "false_marks"]}
    return fme.evaluate_froc(table("truth", diameter="size"), marks, baseline="old", **options)


def detection(cohort, population, **options):
    table = functools.partial(
        _table, cohort, id_column="image_id", place="box", axes="abcd", label="label"
    )
    found = {name: table(name, score="score") for name in ("new", "old")}
    options |= {"images": np.unique(cohort["patient"]), "metrics": ["map", "map_50", "mar"]}
    return fme.evaluate_detection(table("truth"), found, baseline="old", **options)
