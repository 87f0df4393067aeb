import os
from pathlib import Path
from unittest import mock

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from pytest import approx

import fastmedeval as fme
from fastmedeval.distributed import evaluate, survey
from fastmedeval.simulate import screening_cohort
from tests.cohorts import assert_same_report, cohort

FRAME = pd.DataFrame(screening_cohort(12_000)).sample(frac=1, random_state=0, ignore_index=True)
FRAME["weight"] = np.random.default_rng(0).integers(0, 4, len(FRAME)) / 2
FRAME["name"] = "P" + FRAME["patient"].astype(str)
DESIGNS = [{}, {"cluster": "name"}, {"sample_weight": "weight"}]
DESIGNS.append({"cluster": "patient", "sample_weight": "weight"})
CLOSED_FORMS = ["auroc", "sensitivity", "ppv", "mcc", "tp", "brier", "log_loss", "ece"]
CLOSED_FORMS += ["calibration_slope", "calibration_intercept", "net_benefit"]


@pytest.fixture(autouse=True)
def _never_gather(monkeypatch):
    monkeypatch.setattr(evaluate, "MAX_GATHERED_ROWS", 0)


@pytest.fixture(params=["gathered positives", "shuffled bands"])
def path(request, monkeypatch):
    if request.param == "shuffled bands":
        monkeypatch.setattr(survey, "MAX_GATHERED_POSITIVES", 10)
        monkeypatch.setattr("fastmedeval.distributed.partitions._SHUFFLED_ROWS", 1500)


def both(scores, design, **options):
    return [
        fme.evaluate(t["cancer"], t[scores], **{k: t[v] for k, v in design.items()}, **options)
        for t in (dd.from_pandas(FRAME, npartitions=5), FRAME)
    ]


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("scores", "baseline"), [("new", None), (["old", "new"], "old")])
def test_closed_forms_are_those_of_the_rows(design, scores, baseline):
    options = {"metrics": CLOSED_FORMS, "threshold": 0.02, "baseline": baseline}
    assert_same_report(*both(scores, design, **options))


def grouped(table, **options):
    by = {"sex": table["sex"], "age": fme.bands(table["age"], [50, 60])}
    by["both"] = fme.crossed(table["sex"], table["weight"] > 0.7)  # it splits patients
    columns = {name: table[column] for name, column in options.pop("design").items()}
    return fme.evaluate(table["cancer"], table[["old", "new"]], by=by, **columns, **options)


@pytest.mark.parametrize(
    "design", [{}, {"strata": "cancer"}, DESIGNS[3], {"cluster": "name", "strata": "sex"}]
)
def test_groups_and_strata_are_those_of_the_rows(design):
    options = {"metrics": CLOSED_FORMS, "threshold": 0.02, "baseline": "old", "design": design}
    found, expected = (grouped(t, **options) for t in (dd.from_pandas(FRAME, 3), FRAME))
    assert_same_report(found, expected)
    tests = (own.mcnemar("sensitivity").pvalue for own in (found, expected))
    assert next(tests) == approx(next(tests))


def test_more_groups_do_not_compute_the_columns_more_often(tmp_path):
    def n_computed(n_groups):
        def noted(scores):
            with (tmp_path / str(n_groups)).open("a") as log:
                log.write("x")
            return scores

        table = dd.from_pandas(FRAME.assign(site=FRAME["patient"] % n_groups), 2)
        scores = table["new"].map_partitions(noted, meta=table["new"])
        fme.evaluate(table["cancer"], scores, metrics="brier", by=table[["site"]])
        return (tmp_path / str(n_groups)).stat().st_size

    assert n_computed(2) == n_computed(6) > 0


def test_groups_keep_their_order_and_may_miss_partitions():
    rows = np.arange(len(FRAME))
    grade = pd.Categorical.from_codes(rows % 4 - 1, ["mild", "severe", "fatal"], ordered=True)
    frame = FRAME.assign(grade=grade, site=rows // 300)
    found, expected = (
        fme.evaluate(t["cancer"], t["new"], metrics="brier", by=t[["grade", "site"]])
        for t in (dd.from_pandas(frame, 3), frame)
    )
    assert_same_report(found, expected)
    gaps = (own.difference("brier", group=("site", 7)).low for own in (found, expected))
    assert next(gaps) == approx(next(gaps))
    table = dd.from_pandas(frame, 3)
    by = {"early": table["site"] < 9}
    drawn = fme.evaluate(table["cancer"], table["new"], by=by, n_resamples=64)
    assert len(drawn.get("average_precision", group=("early", True)).replicates) == 64


@pytest.mark.parametrize("design", [{"strata": "cancer"}, {"cluster": "name", "strata": "sex"}])
def test_partitions_draw_groups_within_strata(design):
    options = {"metrics": ["prevalence", "specificity", "auroc"], "threshold": "sensitivity:0.5"}
    options |= {"ci": "percentile", "n_resamples": 640, "design": design}
    found, expected = (grouped(t, **options) for t in (dd.from_pandas(FRAME, 3), FRAME))
    for own, theirs in zip(
        found.estimates + found.differences, expected.estimates + expected.differences, strict=True
    ):
        assert own.value == approx(theirs.value, rel=1e-9)
        assert own.standard_error == approx(theirs.standard_error, rel=0.25, abs=1e-12)


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("design", DESIGNS[:2])
def test_average_precision_of_many_events(design, monkeypatch):
    monkeypatch.setattr("fastmedeval.tasks.binary.ranking.MANY_UNITS", 1)
    assert_same_report(*both(["old", "new"], design, metrics="average_precision", baseline="old"))


@pytest.mark.parametrize(
    "shape", ["probabilities", "clipped", "few values", "saturated", "outliers"]
)
@pytest.mark.parametrize(
    "options",
    [{"threshold": 0.3, "curves": True}, {"threshold": ["youden", 0.5]}],
)
def test_independent_rows_get_the_same_replicates(shape, options):
    y, s = cohort(3000, 0.1, shape, np.float32)
    lazy = da.from_array(y, chunks=((1, 0, 1999, 1000),)), da.from_array(s, chunks=700)
    options = options | {"n_resamples": 100}
    assert_same_report(fme.evaluate(*lazy, **options), fme.evaluate(y, s, **options))


@pytest.mark.parametrize("shape", ["logits", "clipped", "two decimals"])
def test_bands_keep_ties_together(shape, monkeypatch):
    monkeypatch.setattr(survey, "MAX_GATHERED_POSITIVES", 10)
    y, s = cohort(50_000, 0.5, shape)
    lazy = (da.from_array(own, chunks=7000) for own in (y, s))
    assert_same_report(fme.evaluate(*lazy), fme.evaluate(y, s))


@pytest.mark.parametrize("design", DESIGNS)
def test_partitions_draw_the_same_distribution(design):
    options = {"metrics": ["auroc", "average_precision", "ppv"], "threshold": 0.02}
    found, expected = both(["old", "new"], design, baseline="old", ci="percentile", **options)
    for own, theirs in zip(
        found.estimates + found.differences, expected.estimates + expected.differences, strict=True
    ):
        assert own.value == approx(theirs.value, rel=1e-9)
        assert own.standard_error == approx(theirs.standard_error, rel=0.1)
        assert (own.low, own.high) == approx(
            (theirs.low, theirs.high), abs=theirs.standard_error / 3
        )


def test_columns_in_memory_and_filtered_frames_line_up():
    table = dd.from_pandas(FRAME, npartitions=4)
    table, rows = table[table["age"] > 50], FRAME[FRAME["age"] > 50]
    found = fme.evaluate(
        table["cancer"], table["new"].values, cluster=rows["name"], metrics="auroc"
    )
    expected = fme.evaluate(rows["cancer"], rows["new"], cluster=rows["name"], metrics="auroc")
    assert_same_report(found, expected)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"metrics": "brier", "ci": "bca"}, "a bootstrap of the calibration metrics"),
    ],
)
def test_what_needs_the_rows_gathers_only_a_few(options, reason, monkeypatch):
    with pytest.raises(
        ValueError, match=f"{reason} needs all rows in memory, and there are 12,000"
    ):
        both("new", {}, **options)
    monkeypatch.setattr(evaluate, "MAX_GATHERED_ROWS", 12_000)
    found, expected = both("new", {}, **options)
    assert found.estimates[0].low == expected.estimates[0].low
    assert any("gathered" in note for note in found.notes)


@pytest.mark.parametrize(
    ("y", "s", "message"),
    [
        ([0, 1, 0, 1], [1, 2, 3, np.nan], "y_score has 1 missing .* row 1 of partition 1"),
        ([0, 1, -1, 1], [1, 2, 3, 4], "it has -1, 0"),
        ([0, 1, 0, 1], [1, 2, 3], "y_score has length 3"),
        ([[0, 1], [0, 1]], [1, 2, 3, 4], "y_true must hold one value per row"),
    ],
)
def test_bad_input_is_named(y, s, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate(da.from_array(np.array(y), chunks=2), da.from_array(np.array(s), chunks=2))


def test_ids_from_dask_beside_rows_in_memory():
    ids = dd.from_pandas(FRAME, npartitions=3)["name"]
    report = fme.evaluate(FRAME["cancer"], FRAME["new"], metrics="auroc", cluster=ids)
    assert report.samples[0].units == FRAME["name"].nunique()


def die_once(flag, passed):
    """Kill this worker as a crash would, unless one has died already."""
    try:
        Path(flag).touch(exist_ok=False)
    except FileExistsError:
        return passed
    os._exit(1)


@pytest.fixture(scope="module")
def client():
    # Without an address of its own, the scheduler's HTTP server takes port 8787 on every interface.
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    options |= {"host": "127.0.0.1", "silence_logs": 50}
    with mock.patch.dict(os.environ), Client(n_workers=2, threads_per_worker=1, **options) as own:
        yield own


@pytest.mark.parametrize("design", DESIGNS[:2])
def test_a_killed_worker_changes_nothing(client, design, tmp_path):
    def evaluate_on_cluster(progress):
        table = dd.from_pandas(FRAME, npartitions=6)
        scores = table["new"].map_partitions(
            lambda own: die_once(tmp_path / "a", own), meta=table["new"]
        )
        columns = {name: table[column] for name, column in design.items()}
        return fme.evaluate(table["cancer"], scores, n_resamples=192, progress=progress, **columns)

    def kill_midway(done, total):
        client.submit(die_once, tmp_path / "b", 0, pure=False).result(timeout=120)

    disturbed = evaluate_on_cluster(kill_midway)
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b"}
    assert disturbed.to_dict() == evaluate_on_cluster(None).to_dict()
    columns = {name: FRAME[column] for name, column in design.items()}
    in_memory = fme.evaluate(FRAME["cancer"], FRAME["new"], metrics="auroc", **columns)
    assert disturbed["auroc"].low == approx(in_memory["auroc"].low)


def test_segmentation_on_the_clusters_executor(client):
    truths = list(np.random.default_rng(0).random((6, 12, 12, 12)) < 0.3)
    predictions = [np.roll(mask, 1, axis=0) for mask in truths]
    found = fme.evaluate_segmentation(truths, predictions, executor=client.get_executor())
    assert found.to_dict() == fme.evaluate_segmentation(truths, predictions).to_dict()
