"""Every public function at every size, on columns in the forms that users have."""

from functools import partial

import numpy as np
import pytest
import sklearn.metrics as sk
from pytest import approx

import fastmedeval as fme
from benchmarks.inputs import CLASSES, SIZES, matrix, polars, table
from benchmarks.peers import seconds_of, timed
from benchmarks.tables import duration, fill_cell, significant
from benchmarks.timing import Stopwatch, best_time


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def ranking(name, short, y, s, w=None):
    peers = {
        "scors": f"scors.{short}(np.asarray(y), np.asarray(s), sample_weight)",
        "rapidstats": f"rapidstats.metrics.{short}(y, s, sample_weight)",
    }
    return name, (y, s), {"sample_weight": w}, peers


def beside(name, short, y, s):
    return name, (y, s), {}, {"rapidstats": f"rapidstats.metrics.{short}(y, s)"}


def counted(name, y, called):
    return name, (y, called), {}, {"rapidstats": "rapidstats.metrics.confusion_matrix(y, s)"}


def alone(name, *columns, **options):
    return name, columns, options, {}


def called_names(t):
    return t.called.map(dict(enumerate(CLASSES))).astype(t.grade_name.dtype)


AUROC = "roc_auc_score", "roc_auc"
FUNCTIONS = {
    "pandas, int64 labels": lambda t: ranking(*AUROC, t.y, t.new),
    "Polars": lambda t: ranking(*AUROC, polars(t.y), polars(t.new)),
    "weights": lambda t: ranking(*AUROC, t.y, t.new, t.weight.to_numpy()),
    "heavy ties": lambda t: ranking(*AUROC, t.y, t.new.round(1)),
    "lists": lambda t: ranking(*AUROC, t.y.tolist(), t.new.tolist()),
    "text labels": lambda t: alone(AUROC[0], t.diagnosis, t.new),
    "4 classes": lambda t: alone(AUROC[0], t.grade, matrix(t, "p"), multi_class="ovr"),
    "4 findings": lambda t: alone(AUROC[0], matrix(t, "y"), matrix(t, "p")),
    "partial": lambda t: alone(AUROC[0], t.y, t.new, max_fpr=0.1),
    "AP": lambda t: ranking("average_precision_score", "average_precision", t.y, t.new),
    "ROC": lambda t: alone("roc_curve", t.diagnosis, t.new, pos_label="invasive"),
    "PR": lambda t: alone("precision_recall_curve", t.y, t.new, sample_weight=t.weight),
    "Brier": lambda t: beside("brier_score_loss", "brier_loss", t.y, t.new),
    "log loss": lambda t: alone("log_loss", t.grade_name, matrix(t, "p")),
    "matrix": lambda t: counted("confusion_matrix", t.y, t.rater_new),
    "precision": lambda t: counted("precision_score", polars(t.y), polars(t.rater_new)),
    "recall": lambda t: counted("recall_score", t.y > 0, t.rater_new > 0),
    "MCC": lambda t: counted("matthews_corrcoef", t.y, t.rater_new),
    "F1": lambda t: alone("f1_score", t.grade_name, called_names(t), average="macro"),
    "accuracy": lambda t: alone("accuracy_score", t.grade, t.called, sample_weight=t.weight),
    "balanced": lambda t: alone("balanced_accuracy_score", t.grade, t.called),
    "kappa": lambda t: alone("cohen_kappa_score", t.grade, t.called),
    "MAE": lambda t: alone("mean_absolute_error", t.age, t.guess),
    "MSE": lambda t: beside("mean_squared_error", "mean_squared_error", t.age, t.guess),
    "RMSE": lambda t: beside(*["root_mean_squared_error"] * 2, polars(t.age), polars(t.guess)),
    "R2": lambda t: beside("r2_score", "r2", t.age, t.guess),
}
FORMS = {
    "ROC": "text labels",
    "PR": "weights",
    "log loss": "4 classes as text",
    "precision": "Polars",
    "recall": "booleans",
    "F1": "4 classes as text",
    "accuracy": "weights",
    "RMSE": "Polars",
}


@pytest.mark.parametrize("case", FUNCTIONS)
@pytest.mark.parametrize("n", SIZES[:-1])
def test_functions(n, case):
    name, columns, options, peers = FUNCTIONS[case](table(n))
    ours, familiar = (
        Stopwatch(partial(getattr(m, name), *columns, **options)) for m in (fme.metrics, sk)
    )
    others = timed(peers, y=columns[0], s=columns[1], **options) if peers else {}
    times = seconds_of(others)
    results = (r if isinstance(r, tuple) else [r] for r in (ours(), familiar()))
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-12)
    times["scikit-learn"] = best_time(familiar)
    own = best_time(ours)
    peer, theirs = min(times.items(), key=lambda item: item[1])
    form = case if name == AUROC[0] else FORMS.get(case)
    cell = f"{duration(own)}, **{significant(theirs / own)}x** {peer}"
    fill_cell("functions", f"`{name}`" + f", {form}" * bool(form), f"{n:,}", cell)


def binary(t, **options):
    return partial(fme.evaluate, t.y, t.new, **options)


def in_batches(t, start, **columns):
    """Rows in batches of 10,000, for something that `start()` makes."""
    y, s = t.y.to_numpy(), t.new.to_numpy()

    def call():
        gathering = start()
        for first in range(0, len(t), 10_000):
            rows = slice(first, first + 10_000)
            gathering.update(y[rows], s[rows], **{k: c.iloc[rows] for k, c in columns.items()})
        return gathering.evaluate()

    return call


def many_labels(t):
    """The same number of cells, as 50 findings."""
    y, s = (own.to_numpy().reshape(-1, 50) for own in (t.y, t.new))
    return partial(fme.evaluate_multilabel, y | np.eye(*y.shape, dtype=int), s)


def marks(t):
    case = np.arange(len(t)) // 50
    found = {"case_id": case, "center": t[["age", "guess"]].to_numpy(), "score": t.new}
    true = {name: np.asarray(own)[::25] for name, own in found.items()}
    lesions = true | {"diameter": 5 + true["score"]}
    return partial(fme.evaluate_froc, lesions, found, cases=case[::50])


def boxes(t):
    corner = t[["age", "guess"]].to_numpy()
    found = {"image_id": np.arange(len(t)) // 50, "label": t.grade, "score": t.new}
    found["box"] = np.hstack([corner, corner + 20])
    return partial(
        fme.evaluate_detection, {k: np.asarray(v)[::10] for k, v in found.items()}, found
    )


def masks(t):
    """A voxel for each row, in 4 cases of noise."""
    pair = (list(own.to_numpy().reshape(4, 5, -1)) for own in (t.y, t.rater_new))
    return partial(fme.evaluate_segmentation, *pair, tolerance=1)


def pathway(t):
    readers = {"first": t.rater_old, "second": t.rater_new, "arbiter": t.rater_third}
    options = {"unarbitrated": "readers", "threshold": 0.1}
    return partial(fme.evaluate_pathway, t.y, t.new, **readers, **options)


def objects(t):
    """A voxel for each row, in 4 cases of squares of 25 voxels."""
    corners = (own.to_numpy()[: len(t) // 25].reshape(4, 1, -1) for own in (t.y, t.rater_new))
    pair = (list(own.repeat(5, axis=1).repeat(5, axis=2)) for own in corners)
    return partial(fme.evaluate_instances, *pair, instances="components")


AREAS = ["auroc", "average_precision"]
STUDIES = {
    "`evaluate`": lambda t: binary(t, threshold=0.1),
    "`evaluate`, text labels": lambda t: partial(
        fme.evaluate, t.diagnosis, t.new, pos_label="invasive", threshold=0.1
    ),
    "`evaluate`, patients": lambda t: binary(t, threshold=0.1, cluster=t.patient),
    "AUROC, UUIDs in pandas": lambda t: binary(t, metrics="auroc", cluster=t.uuid),
    "AUROC, UUIDs in Polars": lambda t: binary(t, metrics="auroc", cluster=polars(t.uuid)),
    "AUROC, UUIDs in a list": lambda t: binary(t, metrics="auroc", cluster=t.uuid.tolist()),
    "AUROC and AP, BCa": lambda t: binary(t, metrics=AREAS, ci="bca"),
    "The same, weights": lambda t: binary(t, metrics=AREAS, ci="bca", sample_weight=t.weight),
    "The same, strata": lambda t: binary(t, metrics=AREAS, ci="bca", strata=t.diagnosis),
    "The same, heavy ties": lambda t: partial(
        fme.evaluate, t.y, t.new.round(1), metrics=AREAS, ci="bca"
    ),
    "The same, one giant cluster": lambda t: binary(
        t, metrics=AREAS, ci="bca", cluster=t.patient.where(t.patient % 2 > 0, 0)
    ),
    "`evaluate`, curves": lambda t: binary(t, curves=True),
    "`evaluate`, 2 models, 4 sites": lambda t: partial(
        fme.evaluate, t.y, t[["old", "new"]], baseline="old", by={"site": t.site}
    ),
    "`ScoreCounts`": lambda t: in_batches(t, fme.ScoreCounts),
    "`Collector`, patients": lambda t: in_batches(t, fme.Collector, cluster=t.patient),
    "`evaluate`, images to exams": lambda t: binary(t, aggregate=t.patient),
    "`evaluate_pathway`": pathway,
    "`evaluate_survival`": lambda t: partial(
        fme.evaluate_survival, t.weight, t.y, t.new, horizon=1.0
    ),
    "`evaluate_values`": lambda t: partial(fme.evaluate_values, t[["old", "new"]], bounds=(0, 1)),
    "`evaluate_multiclass`": lambda t: partial(fme.evaluate_multiclass, t.grade, matrix(t, "p")),
    "`evaluate_multilabel`, 50 findings": many_labels,
    "`evaluate_regression`": lambda t: partial(fme.evaluate_regression, t.age, t.guess),
    "`evaluate_retrieval`": lambda t: partial(
        fme.evaluate_retrieval, t.y, t.new, query=t.patient // 12, k=10
    ),
    "`evaluate_agreement`": lambda t: partial(fme.evaluate_agreement, matrix(t, "rater")),
    "`evaluate_by_rater`": lambda t: partial(
        fme.evaluate_by_rater, matrix(t, "rater"), t.new, metrics="auroc"
    ),
    "`evaluate_readers`": lambda t: partial(
        fme.evaluate_readers, t.y, {"panel": t[["old", "new", "third"]]}
    ),
    "`monitor`": lambda t: partial(fme.monitor, t.y, t.new, time=t.date, start="2024-07-01"),
    "`check_splits`": lambda t: partial(fme.check_splits, t.uuid, t.site),
    "`evaluate_froc`": marks,
    "`evaluate_detection`": boxes,
    "`evaluate_segmentation`": masks,
    "`evaluate_instances`": objects,
}


# On the largest table these take too long, or another row stands for them.
UP_TO_A_MILLION = {case for case in STUDIES if case.startswith("The same")}
UP_TO_A_MILLION |= {"`evaluate`, curves", "`evaluate`, 2 models, 4 sites", "`evaluate_detection`"}


@pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("n", "case"),
    [(n, case) for n in SIZES for case in STUDIES if n < SIZES[-1] or case not in UP_TO_A_MILLION],
)
def test_studies(n, case):
    t = table(n)
    if case == next(iter(STUDIES)):
        yardstick = Stopwatch(partial(sk.roc_auc_score, t.y, t.new))
        assert binary(t, ci=None)()["auroc"].value == approx(yardstick())
        reading = best_time(t[["y", "new", "patient"]].copy)
        fill_cell("studies", "Copying three columns", f"{n:,}", duration(reading))
        fill_cell("studies", "One scikit-learn AUROC", f"{n:,}", duration(best_time(yardstick)))
    fill_cell("studies", case, f"{n:,}", duration(best_time(STUDIES[case](t))))
