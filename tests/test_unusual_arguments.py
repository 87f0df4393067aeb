"""Arguments in less usual forms give the result of the usual one, or a clear error."""

import json

import numpy as np
import pandas as pd
import pytest

import fastmedeval as fme
from tests.cli.running import document, run
from tests.cohorts import A, B, Y, cohort

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
MASK = np.arange(36).reshape(6, 6) % 3


def test_the_micro_average_keeps_the_scores_precision():
    truth, scores = dict.fromkeys("ab", (1, 0)), dict.fromkeys("ab", np.float16([0.1, 0]))
    asked = {"threshold": 0.1, "metrics": "sensitivity", "average": "micro"}
    report = fme.evaluate_multilabel(truth, scores, **asked)
    assert report.get("sensitivity", average="micro").value == 1


@pytest.mark.parametrize("form", [set, frozenset, iter, lambda x: dict.fromkeys(x).keys()])
def test_labels_of_masks_in_any_collection(form):
    found, expected = (
        fme.evaluate_segmentation([MASK], [MASK.T], labels=labels).to_dict()
        for labels in (form([1, 2]), [1, 2])
    )
    assert found == expected


def test_cases_in_a_set():
    masks = dict.fromkeys("abc", MASK)
    assert fme.evaluate_segmentation(masks, masks, cases={"c", "a"}).samples[0].rows == 2


def test_a_mapping_of_columns_in_other_spellings():
    lesions = {"seriesuid": ["a"], "centre": [[0, 0]], "diameter": [4]}
    marks = {"seriesuid": ["a"], "centre": [[1, 0]], "probability": [0.5]}
    assert fme.evaluate_froc(lesions, marks, cases=["a", "b"])["cpm"].value == 1


def test_a_horizon_without_axes():
    found, expected = (
        fme.evaluate_survival(A, Y, B / 10, horizon=horizon).to_dict()
        for horizon in (np.array(4.0), 4)
    )
    assert found == expected


def test_groups_of_nearly_equal_risks_stay_apart():
    rng = np.random.default_rng(0)
    risk = np.linspace(1000, 1004, 100)
    report = fme.evaluate_survival(rng.random(100), rng.random(100) < 0.5, risk, horizon=0.5)
    assert len(report.plot("incidence").get_legend().get_texts()) == 4


def test_numpy_scalars_are_saved_as_numbers(tmp_path):
    days = np.datetime64("2024-01-01") + np.arange(600) % 120
    options = {"false_alarm_rate": np.float64(0.05), "horizon": np.int64(12)}
    watch = fme.monitor(*cohort(600), time=days, start="2024-03-01", **options)
    saved = watch.to_json(tmp_path / "watch.json")
    assert '"False"' not in saved
    assert fme.load(tmp_path / "watch.json").to_dict() == json.loads(saved)


def test_an_attribute_named_by_a_number_has_a_reference():
    report = fme.evaluate(Y, A, by={0: list("MFMFMF")}, reference={0: "M"}, metrics="auroc")
    assert report.difference("auroc", group=("0", "F")).versus == "M"


def test_one_threshold_cannot_serve_two_scales_of_findings():
    def table(column):
        return pd.DataFrame({"a": column, "b": column})

    ratings = {"panel": {"r1": table(A), "r2": table(B)}, "ai": table(A / 10)}
    with pytest.raises(ValueError, match="cannot serve both"):
        fme.evaluate_readers(table(Y), ratings, metric="sensitivity", threshold=0.5)


def test_a_reader_study_has_the_limit_on_replicates():
    panels = {side: dict.fromkeys(map(str, range(150)), A) for side in "ab"}
    with pytest.raises(ValueError, match="exceed the limit"):
        fme.evaluate_readers(Y, panels, metric="average_precision", n_resamples=1_000_000)


def test_what_does_not_apply_is_refused():
    with pytest.raises(ValueError, match="go with power="):
        fme.evaluate(*cohort(200)).sample_size("auroc", width=0.05, effect=0.02)
    with pytest.raises(fme.InputError, match="bounds must be"):
        fme.register_metric("unbounded", lambda tp, fp, fn, tn: tp, bounds=(0, None))


def test_pooled_objects_are_not_called_an_average():
    report = fme.evaluate_instances([MASK > 1], [MASK > 1], instances="components", size_limits=[9])
    assert "macro average" not in report.to_text()


def test_crossed_groups_of_a_long_table(tmp_path):
    case = np.tile(np.arange(8), 2)
    columns = {"case": case, "reader": np.repeat(["a", "b"], 8), "rating": np.arange(16) % 5}
    pd.DataFrame(columns | {"sex": case % 2, "site": case // 4}).to_csv(tmp_path / "a.csv")
    flags = "--value rating --model reader --case case --better higher --crossed sex,site"
    assert len(document("values", tmp_path / "a.csv", *flags.split())["samples"]) == 5


def test_named_risks_at_one_horizon(tmp_path):
    pd.DataFrame({"t": A, "e": Y, "p": A / 10, "q": B / 10}).to_csv(tmp_path / "a.csv")
    flags = "--time t --event e --score old=p --score new=q --horizon 4"
    assert document("survival", tmp_path / "a.csv", *flags.split())["study"]["models"] == [
        "old",
        "new",
    ]


def test_digits_reach_the_tables_that_flags_add(tmp_path):
    columns = {"y": [*Y, *Y], "old": [*B, *B], "new": [*A, *A], "fold": [0] * 6 + [1] * 6}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv")
    flags = "--truth y --score new --baseline old --metrics auroc --margin 0.05 --folds fold"
    page = run("evaluate", tmp_path / "a.csv", *flags.split(), "--digits", 2, "--markdown", "-")
    assert "0.67 " in page.stdout.partition("Test against")[2]
    assert "0.89 " in page.stdout.partition("Mean over the folds")[2]


def test_digits_reach_the_range_at_a_new_site(tmp_path):
    y, score = cohort(900, 0.3)
    pd.DataFrame({"y": y, "p": score, "site": np.arange(900) % 6}).to_csv(tmp_path / "a.csv")
    flags = "--truth y --score p --metrics auroc --sites site --digits 5 --markdown -"
    page = run("evaluate", tmp_path / "a.csv", *flags.split()).stdout
    pooled = fme.evaluate(y, score, by={"site": np.arange(900) % 6}).sites("auroc", "site").pooled
    assert f"at a new site {pooled.prediction_low:.5f} to {pooled.prediction_high:.5f}" in page
