"""Columns by name, from frames of any library, and patients named by several columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmedeval as fme

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")

RNG, N = np.random.default_rng(0), 240
C = {
    "cancer": RNG.random(N) < 0.4,
    "old": RNG.random(N),
    "new": RNG.random(N),
    "site": RNG.choice(["north", "south"], N),
    "patient": RNG.integers(0, 40, N),
    "age": RNG.integers(40, 80, N),
    "grade": RNG.choice(["new", "old"], N),
    "risk_50": RNG.random(N),
    "risk_60": RNG.random(N),
    "start": np.datetime64("2020-01-01", "us") + np.arange(N) * np.timedelta64(1, "D"),
}
C["end"] = C["start"] + C["age"] * np.timedelta64(1, "D")
WHO = [f"{site} {patient}" for site, patient in zip(C["site"], C["patient"], strict=True)]
FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy polars": lambda columns: pl.DataFrame(columns).lazy(),
    "arrow": pa.table,
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), npartitions=3),
}


def same(ours, expected):
    assert ours.to_dict() == expected.to_dict()


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_names_give_the_report_of_the_columns(frame):
    data, models = frame(C), {"old": C["old"], "new": C["new"]}
    by = {"s": "site", "both": fme.crossed("site", fme.bands("age", [60]))}
    groups = {"s": C["site"], "both": fme.crossed(C["site"], fme.bands(C["age"], [60]))}
    same(
        fme.evaluate("cancer", ["old", "new"], cluster=["site", "patient"], by=by, data=data),
        fme.evaluate(C["cancer"], models, cluster=WHO, by=groups),
    )
    same(
        fme.evaluate("cancer", "new", aggregate=["site", "patient"], by="site", data=data),
        fme.evaluate(C["cancer"], C["new"], aggregate=WHO, by={"site": C["site"]}),
    )
    table = pd.DataFrame(models)
    same(
        fme.evaluate_multiclass("grade", ["old", "new"], by=["site"], data=data),
        fme.evaluate_multiclass(C["grade"], table, by={"site": C["site"]}),
    )
    same(
        fme.evaluate_regression("age", ["old", "new"], sample_weight="risk_50", data=data),
        fme.evaluate_regression(C["age"], models, sample_weight=C["risk_50"]),
    )
    same(
        fme.evaluate_retrieval("cancer", {"a": "old"}, query="patient", data=data),
        fme.evaluate_retrieval(C["cancer"], {"a": C["old"]}, query=C["patient"]),
    )
    risks = {50: C["risk_50"], 60: C["risk_60"]}
    same(
        fme.evaluate_survival(
            ("start", "end"), "cancer", ["risk_60", "risk_50"], horizon=[50, 60], data=data
        ),
        fme.evaluate_survival((C["start"], C["end"]), C["cancer"], risks, horizon=[50, 60]),
    )
    masks = list(C["cancer"][:, None, None] * np.eye(2, dtype=int))
    same(
        fme.evaluate_segmentation(masks, masks, cluster=["site", "patient"], data=data),
        fme.evaluate_segmentation(masks, masks, cluster=WHO),
    )
    same(fme.evaluate_values(["old", "new"], data=data), fme.evaluate_values(models))


def test_a_lazy_frame_is_asked_once_for_only_the_named_columns():
    runs = []
    data = (
        pl.DataFrame(C)
        .lazy()
        .with_columns(
            seen=pl.col("new").map_batches(lambda s: runs.append("seen") or s, pl.Float64),
            unused=pl.col("old").map_batches(lambda s: runs.append("unused") or s, pl.Float64),
        )
    )
    fme.evaluate("cancer", {"a": "seen", "b": "seen"}, cluster="patient", data=data)
    assert runs == ["seen"]


def test_columns_and_names_can_be_mixed():
    ours = fme.evaluate("cancer", C["new"], cluster=WHO, data=pd.DataFrame(C))
    same(ours, fme.evaluate(C["cancer"], C["new"], cluster=WHO))


def test_a_cluster_of_several_columns():
    expected, frame = fme.evaluate(C["cancer"], C["new"], cluster=WHO), pd.DataFrame(C)
    columns = [C["site"], C["patient"]]
    for cluster in (columns, frame[["site", "patient"]], list(zip(*columns, strict=True))):
        same(fme.evaluate(C["cancer"], C["new"], cluster=cluster), expected)
    with pytest.raises(ValueError, match="another order"):
        fme.evaluate(frame["cancer"], frame["new"], cluster=[frame["site"], frame["patient"][::-1]])


def test_mistakes_name_their_cause():
    with pytest.raises(fme.InputError, match="Did you mean 'patient'") as caught:
        fme.evaluate("cancer", "new", cluster="Patient", data=C)
    assert (caught.value.argument, caught.value.row) == ("cluster", None)
    with pytest.raises(fme.InputError, match="data frame, not list"):
        fme.evaluate("cancer", "new", data=[1])
    with pytest.raises(fme.InputError, match="data="):
        fme.evaluate("cancer", "new")
