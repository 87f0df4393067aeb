import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmedeval as fme
from fastmedeval.inputs.categories import as_categories
from fastmedeval.inputs.columns import as_array
from fastmedeval.metrics import roc_auc_score
from tests.cohorts import A, Y, cohort

Y40, S40 = cohort(40, shape="few values")
IDS = np.random.default_rng(0).integers(0, 12, 40)


def summary(*args, **options):
    estimate = fme.evaluate(*args, metrics=["auroc"], ci="bca", n_resamples=100, **options)["auroc"]
    return estimate.value, estimate.low, estimate.high


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


class Tensor:
    """The part of PyTorch's interface that the package uses."""

    def __init__(self, array):
        self.array = array

    def detach(self):
        return self

    def is_floating_point(self):
        return False

    def numpy(self, *, force=False):
        """Only `force` reads one that has a gradient or is on another device."""
        assert force
        return self.array


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuple": lambda a: tuple(a.tolist()),
    "read-only": read_only,
    "strided": lambda a: np.repeat(a, 2)[::2],
    "misaligned": misaligned,
    "column": lambda a: a[:, None],
    "float16": lambda a: a.astype(np.float16),
    "long double": lambda a: a.astype(np.longdouble),
    "big-endian": lambda a: a.astype(">f8"),
    "big-endian integers": lambda a: a.astype(">i4"),
    "objects": lambda a: a.astype(object),
    "decimals": lambda a: [Decimal(int(value)) for value in a],
    "masked": np.ma.masked_array,
    "pandas": lambda a: pd.Series(a, index=np.arange(len(a))[::-1]),
    "pandas frame": lambda a: pd.DataFrame({"x": a}),
    "nullable": lambda a: pd.Series(a).convert_dtypes(),
    "categorical": lambda a: pd.Series(a, dtype="category"),
    "polars": pl.Series,
    "polars frame": lambda a: pl.DataFrame({"x": a}),
    "arrow": pa.array,
    "chunked": lambda a: pa.chunked_array([a[:7], a[7:]]),
    "tensor": Tensor,
}


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_give_the_plain_result(wrap):
    weights = IDS % 3 + 1.0
    expected = summary(Y40, S40, sample_weight=weights, cluster=IDS)
    assert summary(wrap(Y40), wrap(S40), sample_weight=wrap(weights), cluster=wrap(IDS)) == expected
    assert roc_auc_score(wrap(Y40), wrap(S40)) == roc_auc_score(Y40, S40)


def test_the_callers_arrays_stay_as_they_were():
    y, s = cohort(300_000, 0.6)
    before = y.copy(), s.copy()
    fme.evaluate(y, s, metrics=["auroc"])
    fme.metrics.roc_curve(y, s)
    assert np.array_equal(y, before[0])
    assert np.array_equal(s, before[1])
    assert y.flags.writeable
    assert s.flags.writeable


TEXT = [f"p{i:03}" for i in IDS]
ID_TYPES = {
    "text": TEXT,
    "fixed text": np.array(TEXT),
    "bytes": np.array(TEXT, "S"),
    "variable text": np.array(TEXT, np.dtypes.StringDType()),
    "pandas text": pd.Series(TEXT),
    "pandas categories": pd.Categorical(TEXT, categories=["unused", *sorted(set(TEXT))]),
    "polars text": pl.Series(TEXT),
    "polars categories": pl.Series(TEXT, dtype=pl.Categorical),
    "arrow text": pa.chunked_array([TEXT[:9], TEXT[9:]]),
    "arrow dictionary": pa.array(TEXT).dictionary_encode(),
    "sparse": IDS * 10**17 - 5,
    "unsigned": np.uint64(2**64 - 1) - IDS.astype(np.uint64),
    "huge": [2**70 + int(i) for i in IDS],
    "uuid": [uuid.UUID(int=int(i)) for i in IDS],
    "dates": IDS.astype("datetime64[D]"),
    "python dates": [datetime.date(2020, 1, 1 + i) for i in IDS],
    "tuples": [(i // 3, str(i % 3)) for i in IDS],
    "numbers and text": [int(i) if i % 2 else str(i) for i in IDS],
    "007 is not 7": [f"{i // 2:0{2 + i % 2}}" for i in IDS],
}


@pytest.mark.parametrize("ids", ID_TYPES.values(), ids=ID_TYPES)
def test_the_type_of_an_id_changes_nothing(ids):
    assert summary(Y40, S40, cluster=ids) == summary(Y40, S40, cluster=IDS)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("classes", "pos_label"), [((-1, 1), None), (("no", "yes"), "yes"), ((2, 1), 1), ((1, 0), 0)]
)
def test_labels(classes, pos_label, wrap):
    assert summary(wrap([classes[y] for y in Y]), A, pos_label=pos_label) == summary(Y, A)


GAPPED = ["a", "a", None, "b", "b", "c"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_score": [1, np.nan, 3, 4, np.inf, 6]}, r"y_score has 2 missing .* row 1"),
        ({"y_score": [1, 2, None, 4, 5, 6]}, r"y_score has 1 missing value; .* row 2"),
        ({"y_score": pd.array([1, 2, None, 4, 5, 6])}, r"y_score has 1 missing .* row 2"),
        ({"y_score": pl.Series([1, 2, None, 4, 5, 6])}, r"y_score has 1 missing .* row 2"),
        ({"y_score": np.ma.masked_equal(A, 4)}, r"y_score has 1 missing .* row 2"),
        ({"y_score": [1, 2, "3", 4, 5, 6]}, r"1 non-numeric value; .* row 2. It is '3'"),
        ({"y_score": A * 1j}, "must be numeric"),
        ({"y_score": {"new": A[:5]}}, r"y_score\['new'\] has length 5, but the truth has 6"),
        ({"y_score": np.ones((6, 2))}, r"two unnamed columns, as from predict_proba"),
        ({"y_true": [], "y_score": []}, "y_true is empty"),
        ({"y_true": [0, 1, 0, 2, 1, 0]}, "3 classes: 0, 1, 2; .* row 3"),
        ({"y_true": [0, 1, -1, 0, 1, 0]}, "3 classes"),
        ({"y_true": [0, 1, np.nan, 0, 1, 0]}, "y_true has 1 missing value; .* row 2"),
        ({"y_true": pd.array([True, False, None] * 2)}, "y_true has 2 missing values"),
        ({"y_true": ["a", "b", float("nan")] * 2}, "y_true has 2 missing values"),
        ({"y_true": Y + 1}, "labels 1, 2 and pos_label is not specified"),
        ({"y_true": list("aaabbb"), "pos_label": "B"}, "pos_label='B' is not a valid label"),
        ({"sample_weight": [1, 1, 1, -1, 1, 1]}, "1 negative weight; .* row 3"),
        ({"sample_weight": [0] * 6}, "every sample_weight is zero"),
        ({"sample_weight": [1e200] * 6}, "Rescale"),
        ({"cluster": [1, 2]}, "cluster has length 2"),
        *(
            ({"cluster": wrap(GAPPED)}, "cluster has 1 missing value; .* row 2")
            for wrap in (list, pd.Series, pl.Series, pa.array)
        ),
        ({"cluster": [1, 1, 2, 2, 3, 3], "strata": Y}, "another stratum .* row 3"),
        ({"strata": range(6)}, "pass them as cluster"),
        ({"metrics": ["aurok"]}, "unknown metric 'aurok'. Did you mean 'auroc'"),
        ({"metrics": ["average_precision"], "ci": "delong"}, "does not apply"),
        ({"ci": "BCa"}, "Did you mean 'bca'"),
        ({"n_resamples": 10**9}, "n_resamples must be from 2 to 1,000,000"),
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"seed": -1}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"baseline": "old"}, "not among the models"),
    ],
)
def test_errors_name_the_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate(**{"y_true": Y, "y_score": A, **changes})


def test_a_misspelt_keyword():
    with pytest.raises(TypeError, match="Did you mean 'cluster'"):
        fme.evaluate(Y, A, clusters=Y)


TEXTS = st.lists(st.text("a\0é", max_size=9) | st.just("x" * 100), min_size=1, max_size=9)


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda v: np.array(v, object),
        lambda v: pd.Series(v, index=np.arange(len(v))[::-1], dtype="string[pyarrow]"),
        pl.Series,
        lambda v: pa.array(["skipped", *v])[1:],
        lambda v: pa.chunked_array([v[:5], v[5:]]),
    ],
)
@given(texts=TEXTS)
def test_long_columns_of_text_are_numbered_as_a_dict_would(form, texts):
    values, distinct = texts * (1000 // len(texts) + 1), list(dict.fromkeys(texts))
    found = as_categories(form(values), "ids", None)
    assert found.names() == distinct
    assert found.codes.tolist() == list(map(distinct.index, values))


@pytest.mark.parametrize(
    "values",
    [[0, 1, 255], [0, 256], [1, -1], [1, 0.5], [0.5, 2], [0.5, None], [0, "a"], [0.5, "1"]],
)
def test_lists_keep_their_values(values):
    assert as_array(values, "values").tolist() == values
