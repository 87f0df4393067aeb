"""What has a name is matched by name, and classes have one order."""

import enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import fastmedeval as fme
from fastmedeval.inputs.names import match_names

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")

Y = pd.Series([0, 0, 1, 1], list("abcd"))
S = pd.Series([0.1, 0.2, 0.8, 0.9], list("abcd"))
BACK = S[::-1]
DAYS = pd.Series(["2025-01-01", "2025-03-01"] * 2, list("abcd"))
REORDERED = {
    "scores": lambda: fme.evaluate(Y, BACK),
    "one of the models": lambda: fme.evaluate(Y.to_numpy(), {"a": S, "b": BACK}),
    "a frame of models": lambda: fme.evaluate(Y, pd.DataFrame({"a": BACK, "b": BACK})),
    "a default index": lambda: fme.evaluate(
        Y.reset_index(drop=True), S.reset_index(drop=True)[::-1]
    ),
    "weights": lambda: fme.evaluate(Y, S, sample_weight=BACK),
    "cluster": lambda: fme.evaluate(Y, S, cluster=BACK),
    "strata": lambda: fme.evaluate(Y, S, strata=Y[::-1]),
    "by": lambda: fme.evaluate(Y, S, by={"g": Y[::-1]}),
    "bands": lambda: fme.evaluate(Y, S, by={"g": fme.crossed(Y, fme.bands(BACK, [0.5]))}),
    "multiclass": lambda: fme.evaluate_multiclass(Y, Y[::-1]),
    "multilabel": lambda: fme.evaluate_multilabel({"m": Y}, {"m": BACK}),
    "known": lambda: fme.evaluate_multilabel({"m": Y}, {"m": S}, known={"m": BACK > 0}),
    "regression": lambda: fme.evaluate_regression(S, BACK),
    "retrieval": lambda: fme.evaluate_retrieval(Y, S, query=Y[::-1]),
    "agreement": lambda: fme.evaluate_agreement({"a": Y, "b": Y[::-1]}),
    "by rater": lambda: fme.evaluate_by_rater(dict.fromkeys("abc", Y), BACK),
    "readers": lambda: fme.evaluate_readers(Y, {"panel": {"a": S, "b": BACK}}),
    "monitor": lambda: fme.monitor(Y, S, time=DAYS[::-1], start="2025-02-01"),
    "splits": lambda: fme.check_splits(S, Y[::-1]),
    "batches": lambda: fme.ScoreCounts().update(Y, BACK),
    "counts": lambda: fme.ScoreCounts.from_counts(BACK, Y, 1 - Y),
}


@pytest.mark.parametrize("call", REORDERED.values(), ids=REORDERED)
def test_one_index_in_another_order_is_refused(call):
    with pytest.raises(ValueError, match=r"same index in another order.*reindex.*to_numpy"):
        call()


def test_indexes_that_name_nothing_in_common_go_by_position():
    for index in (range(4), list("wxyz")):
        assert fme.evaluate(Y, S.set_axis(index))["auroc"].value == 1
    held_out = Y.set_axis([7, 2, 9, 0])
    assert fme.evaluate(held_out, S.reset_index(drop=True))["auroc"].value == 1
    with pytest.raises(ValueError, match="share only 3 of 4 labels"):
        fme.evaluate(Y, S.set_axis(list("bcde")))
    assert fme.metrics.roc_auc_score(Y, BACK) == 0  # scikit-learn's rule


@pytest.mark.parametrize(
    ("names", "wanted", "places"),
    [
        (["invasive", "benign", "in_situ"], ["benign", "in situ", "invasive"], [1, 2, 0]),
        (["probInSitu", "probBenign"], ["benign", "in situ"], [1, 0]),
        (["edema_prob", "mass_prob"], ["y_Mass", "y_Edema"], [1, 0]),
        (["p_A", "p_a"], ["a", "A"], [1, 0]),
        (["p_1", "p_-1", "p_0"], [-1, 0, 1.0], [1, 2, 0]),
        (["p10", "p1", "p2"], ["grade 1", "grade 2", "grade 10"], [1, 2, 0]),
        (["p_ER-", "p_ER+"], ["ER+", "ER-"], [1, 0]),
        (["p_250.1", "p_250.01"], [250.01, 250.1], [1, 0]),
        (["p_lymphoma", "p_melanoma", "p_carcinoma"], ["carcinoma", "melanoma"], [2, 1]),
        (["pmass", "pedema"], ["yedema", "ymass"], [1, 0]),
        (["p_e\u0301", "p_o"], ["o", "\xe9"], [1, 0]),
    ],
)
def test_spellings_that_match(names, wanted, places):
    assert match_names(names, wanted).places == dict(enumerate(places))


def perfect(truth, columns):
    """A table of scores, from each column's name and class."""
    return {name: [float(own == k) for own in truth] for name, k in columns.items()}


def accuracy(truth, scores, **options):
    return fme.evaluate_multiclass(truth, scores, metrics="accuracy", **options)["accuracy"].value


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_matched_to_classes_and_the_report_says_how(frame):
    truth = ["benign", "in situ", "invasive"]
    scores = frame(perfect(truth, {"invasive": truth[2], "benign": truth[0], "in_situ": truth[1]}))
    report = fme.evaluate_multiclass(truth, scores, metrics="accuracy")
    assert report["accuracy"].value == 1
    assert "by name: 'benign' for 'benign', 'in_situ' for 'in situ'" in report.notes[0]
    assert accuracy(truth, scores, labels=truth[::-1]) == 1


@pytest.mark.parametrize(
    "header",
    [
        ["p_normal", "p_benign", "p_malignant"],
        ["norm", "ben", "mal"],
        ["prob_normal", "benign_score", "tumour"],
    ],
)
def test_a_partial_match_is_refused_unless_the_stated_order_agrees(header):
    truth = ["normal", "benign", "cancer"]
    scores = pd.DataFrame(np.eye(3), columns=header)
    for labels in (None, sorted(truth)):
        with pytest.raises(ValueError, match=r"only in part.*'cancer'.*by position"):
            accuracy(truth, scores, labels=labels)
    assert accuracy(truth, scores, labels=truth) == 1


@pytest.mark.parametrize("frame", [np.array, pd.DataFrame, pl.DataFrame])
def test_default_headers_are_no_names(frame):
    assert accuracy([2, 1, 0], frame(np.eye(3)), labels=[2, 1, 0]) == 1
    assert accuracy([1, 2, 3], frame(np.eye(3))) == 1


def test_a_column_may_name_a_class_without_rows():
    scores = pd.DataFrame(perfect("bc", {"p_c": "c", "p_a": "a", "p_b": "b"}))
    report = fme.evaluate_multiclass(list("bc"), scores)
    assert (report["accuracy"].value, report.confusion_matrix().labels) == (1, ("a", "b", "c"))


def test_models_whose_unrelated_names_disagree_are_refused():
    first = pd.DataFrame(np.eye(3), columns=list("xyz"))
    with pytest.raises(ValueError, match="different orders"):
        fme.evaluate_multiclass([0, 1, 2], {"a": first, "b": first[list("zyx")]})
    with pytest.raises(ValueError, match="different orders"):
        fme.evaluate_multilabel(np.eye(3), {"a": first, "b": first[list("zyx")]})


def test_findings_thresholds_and_labels_are_matched_by_name():
    truth = {"mass": [0, 0, 1, 1], "edema": [1, 0, 0, 1]}
    scores = {"p_edema": [9, 5, 5, 9], "p_mass": [0, 1, 2, 3]}
    options = {"metrics": "accuracy", "threshold": pd.Series({"edema": 7, "mass": 2})}
    assert fme.evaluate_multilabel(truth, scores, **options)["accuracy"].value == 1
    matrix = np.transpose(list(truth.values()))
    assert (
        fme.evaluate_multilabel(matrix, scores, labels=[*truth], **options)["accuracy"].value == 1
    )
    with pytest.raises(ValueError, match="only in part"):
        fme.evaluate_multilabel(truth, {"p_oedema": scores["p_edema"], "p_mass": scores["p_mass"]})


GRADES = ["none", "mild", "moderate", "severe"]
TRUE, CALLED = np.array([0, 0, 1, 1, 2, 2, 3, 3]), np.array([0, 1, 1, 0, 2, 3, 3, 2])
Grade = enum.Enum("Grade", GRADES)
ORDERED = {
    "pandas": lambda codes: pd.Series(pd.Categorical.from_codes(codes, GRADES, ordered=True)),
    "polars": lambda codes: pl.Series(np.take(GRADES, codes), dtype=pl.Enum(GRADES)),
    "arrow": lambda codes: pa.chunked_array(
        [pa.DictionaryArray.from_arrays(codes, GRADES, ordered=True)]
    ),
    "enum": lambda codes: [Grade[GRADES[code]] for code in codes],
    "numbers as text": lambda codes: [str(code + 8) for code in codes],
}


def kappa(truth, called, **options):
    name = "quadratic_kappa"
    return fme.evaluate_multiclass(truth, called, metrics=name, **options)[name].value


@pytest.mark.parametrize("graded", ORDERED.values(), ids=ORDERED)
def test_a_declared_or_numeric_order_is_followed(graded):
    assert kappa(graded(TRUE), graded(CALLED)) == approx(0.8)
    assert kappa(graded(TRUE), np.eye(4)[CALLED]) == approx(0.8)
    groups = fme.evaluate(TRUE % 2, CALLED, metrics="prevalence", by={"g": graded(TRUE[::-1])})
    order = graded(np.arange(4))
    order = order.to_pylist() if isinstance(order, pa.ChunkedArray) else list(order)
    assert [s.group[1] for s in groups.samples[1:]] == order
    assert (
        list(fme.evaluate_multiclass(graded(TRUE), graded(TRUE)).confusion_matrix().labels) == order
    )


def test_text_has_no_order_until_one_is_stated():
    truth, called = np.take(GRADES, TRUE), np.take(GRADES, CALLED)
    named = pd.DataFrame(np.eye(4)[CALLED], columns=GRADES)
    for given in ((truth, called), (pd.Categorical(truth), called), (truth, named)):
        with pytest.raises(ValueError, match="needs the order of the classes"):
            kappa(*given)
        assert kappa(*given, labels=GRADES) == approx(0.8)
    with pytest.raises(ValueError, match="in that order or sorted"):
        accuracy(pd.Categorical(truth, GRADES), np.eye(4)[CALLED])


@pytest.mark.parametrize("grades", [[0, 1, 3, 10], [0, 0.5, 1, 3], ["1", "2", "5", "10"]])
def test_numeric_grades_keep_their_distances(grades):
    truth, called = np.take(grades, TRUE), np.take(grades, CALLED)
    a, b = truth.astype(float), called.astype(float)
    expected = 1 - np.mean((a - b) ** 2) / np.mean((a[:, None] - b) ** 2)
    assert kappa(truth, called) == approx(expected)
    assert kappa(truth, called, labels=grades[::-1]) == approx(expected)


def test_scores_are_not_taken_for_classes():
    for given in ((TRUE, CALLED / 4), (TRUE / 4, CALLED)):
        with pytest.raises(ValueError, match="continuous"):
            accuracy(*given)


def test_a_class_spelt_in_two_ways_is_refused():
    with pytest.raises(ValueError, match="spelt in two ways"):
        accuracy(["Benign", "x", "y"], ["benign", "x", "y"])
    with pytest.raises(ValueError, match="spelt in two ways"):
        fme.evaluate_agreement({"a": ["no", "yes"], "b": ["no", "Yes"]})
    with pytest.raises(ValueError, match="in two ways"):
        fme.evaluate(["yes", "Yes"], [1, 2], pos_label="yes")
    assert accuracy(["\xe9", "x"], ["e\u0301", "x"]) == 1


def test_one_hot_truth():
    truth = pd.DataFrame(np.eye(4)[TRUE], columns=GRADES)
    scores = pd.DataFrame(np.eye(4)[CALLED], columns=GRADES).add_prefix("p_")
    expected = fme.evaluate_multiclass(np.take(GRADES, TRUE), scores).to_csv()
    assert fme.evaluate_multiclass(truth, scores.iloc[:, ::-1]).to_csv() == expected
    assert accuracy(truth, scores.to_numpy()) == accuracy(truth.to_numpy(), CALLED) == 0.5
    with pytest.raises(ValueError, match="without exactly one 1"):
        accuracy(truth.assign(none=1), scores)


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array])
def test_a_column_of_lists_is_a_matrix(column):
    rows = np.eye(4)[CALLED].tolist()
    expected = fme.evaluate_multiclass(TRUE, rows).to_dict()
    assert fme.evaluate_multiclass(TRUE, column(rows)).to_dict() == expected
    with pytest.raises(ValueError, match="missing value"):
        accuracy(TRUE, column([None, *rows[1:]]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_monitoring_takes_a_table_of_class_scores(frame):
    rng = np.random.default_rng(0)
    truth, scores = rng.choice(list("abc"), 300), rng.dirichlet(np.ones(3), 300)
    days = np.datetime64("2025-01-01") + np.arange(300) // 5
    options = {"time": days, "start": "2025-02-01", "task": "multiclass"}
    table = frame({f"p_{'abc'[k]}": scores[:, k] for k in (2, 0, 1)})
    looks = (fme.monitor(truth, own, **options).looks for own in (table, scores))
    assert next(looks) == next(looks)
