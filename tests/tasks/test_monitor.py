import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort

N = 12_000
Y, S = cohort(N, 0.2, "logits")
DAYS = np.datetime64("2024-01-01") + (np.arange(N) * 366 // N).astype("timedelta64[D]")
JULY, OCTOBER = datetime.date(2024, 7, 1), datetime.date(2024, 10, 1)
LATE = np.datetime64(OCTOBER) <= DAYS


def monitor(y=Y, s=S, **options):
    return fme.monitor(y, s, **{"time": DAYS, "start": "2024-07-01"} | options)


def between(start, end):
    return (np.datetime64(start) <= DAYS) & (np.datetime64(end) >= DAYS)


@pytest.mark.parametrize(
    ("options", "n_looks", "last_start"),
    [
        ({}, 6, "2024-12-01"),
        ({"window": 3}, 6, "2024-10-01"),
        ({"period": "quarter"}, 2, "2024-10-01"),
        ({"period": "week"}, 27, "2024-12-30"),
        ({"period": "year"}, 1, "2024-07-01"),
    ],
)
def test_windows_match_their_rows(options, n_looks, last_start):
    result = monitor(**options)
    looks = [look for look in result.looks if look.signal == "auroc"]
    assert (len(looks), looks[0].start, str(looks[-1].start)) == (n_looks, JULY, last_start)
    before = between("2024-01-01", "2024-06-30")
    for look in looks[-2:]:
        rows = between(look.start, look.end)
        assert (look.rows, look.value) == (rows.sum(), approx(naive.auroc(Y[rows], S[rows])))
        assert look.reference == approx(naive.auroc(Y[before], S[before]))
    assert not result.alarms


def test_only_a_change_for_the_worse_is_an_alarm():
    worse, better = (monitor(s=S + shift * (Y & LATE), threshold=-2) for shift in (-4, 4))
    assert {(a.signal, a.start.month) for a in worse.alarms} >= {("auroc", 10), ("sensitivity", 10)}
    assert min(alarm.start for alarm in worse.alarms) == OCTOBER
    assert {alarm.signal for alarm in better.alarms} == {"score_drift"}
    assert "ALARM" in str(worse)


@pytest.mark.parametrize(
    ("before", "after"), [(S, S + 1.5), (S, 1.5 * (S + 5) - 5), (1.0 * (S > 4), 1.0 * (S > 0))]
)
def test_drift_needs_no_labels(before, after):
    result = monitor(None, np.where(LATE, after, before))
    assert [alarm.start.month for alarm in result.alarms] == [10, 11, 12]


def test_pending_labels_and_empty_periods_are_shown():
    kept = ~between("2024-08-01", "2024-08-31")
    result = monitor(np.where(LATE, np.nan, Y)[kept], S[kept], time=DAYS[kept])
    table = result.to_pandas().set_index(["signal", "start"])
    assert table.loc["auroc"].value.isna().tolist() == [False, True, False, True, True, True]
    assert table.loc["score_drift"].value.isna().tolist() == [
        False,
        True,
        False,
        False,
        False,
        False,
    ]
    assert table.loc["auroc"].unlabelled.sum() == LATE.sum()
    assert "count for drift only" in result.notes[-1]
    assert (
        json.loads(json.dumps(result.to_dict(), allow_nan=False))["looks"][0]["start"]
        == "2024-07-01"
    )


def test_false_alarms_stay_under_their_rate_with_repeat_patients():
    rows, alarms = np.repeat(np.arange(N // 4), 4), np.zeros(2)
    for seed in range(60):
        y, s = (column[rows] for column in cohort(N // 4, 0.2, seed=seed))
        alarms += [bool(monitor(y, s, horizon=6, cluster=ids).alarms) for ids in (rows, None)]
    assert alarms[0] <= 6
    assert alarms[1] > 30  # the same cohorts, wrongly taken as independent rows


LOCAL = pd.Series(DAYS + np.timedelta64(30, "m")).dt.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(
    "time",
    [
        DAYS.astype(str),
        DAYS.tolist(),
        LOCAL,
        LOCAL.astype(str),
        pl.from_pandas(LOCAL),
        pa.array(LOCAL),
        pl.Series(DAYS),
    ],
)
def test_dates_of_any_type(time):
    assert monitor(None, time=time).to_dict() == monitor(None).to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": ["01/02/2024"] * N}, "cannot be read as a date"),
        ({"time": np.full(N, 2024)}, "cannot be read as a date"),
        ({"time": np.where(LATE, np.datetime64("NaT", "D"), DAYS)}, "missing values"),
        ({"start": "2025-01-01"}, "rows on both sides"),
        ({"period": "fortnight"}, "period must be one of"),
        ({"threshold": "youden"}, "one fixed threshold"),
        ({"ci": "percentile"}, "needs ci='auto'"),
        ({"y": None, "metrics": "auroc"}, "need labels"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        monitor(**options)


def test_other_tasks():
    worse = np.where(LATE, np.random.default_rng(0).permutation(S), S)
    matrix = np.column_stack([-worse, worse, np.zeros(N)])
    for task, truth, scores, signal in (
        ("multiclass", 1 * Y + 2 * (~Y & (np.arange(N) % 9 == 0)), matrix, "auroc"),
        ("multilabel", pd.DataFrame({"a": ~Y, "b": Y}), {"a": -worse, "b": worse}, "auroc"),
        ("regression", S + np.random.default_rng(1).normal(size=N), worse, "mae"),
    ):
        alarms = monitor(
            truth, scores, task=task, logits=False if task == "multiclass" else None
        ).alarms
        assert [(alarm.signal, alarm.start.month) for alarm in alarms] == [
            (signal, m) for m in (10, 11, 12)
        ]
