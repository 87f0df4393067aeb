import json
import pickle

import numpy as np
import pytest

import fastmedeval as fme
from fastmedeval.results import tables
from tests.cohorts import A, B, Y


@pytest.fixture(scope="module")
def report():
    models = {"old": B, "new\x1b[2J": A}
    return fme.evaluate(Y, models, metrics=["auroc", "average_precision"], baseline="old")


def test_look_up_names_the_choices(report):
    assert report.get("auroc", model="old").value == pytest.approx(2 / 9)
    with pytest.raises(KeyError, match="model= to be one of 'old'"):
        report["auroc"]
    with pytest.raises(KeyError, match="Did you mean 'auroc'"):
        report["aucroc"]
    with pytest.raises(KeyError, match="is the baseline"):
        report.difference("auroc", model="old")


def test_dict_is_strict_json():
    with pytest.warns(fme.UndefinedMetricWarning):
        document = fme.evaluate([0, 0], [1, 2]).to_dict()
    assert json.loads(json.dumps(document, allow_nan=False)) == document
    assert document["format_version"] == 1
    assert document["estimates"][0]["value"] is None


def test_numpy_scalars_become_plain_and_durations_text():
    scalars = [np.int8(3), np.True_, np.float32(0.5), np.timedelta64(2, "D")]
    assert json.dumps(tables.strict(scalars)) == '[3, true, 0.5, "2 days"]'


@pytest.mark.parametrize("method", ["to_pandas", "to_polars"])
def test_frames(report, method):
    convert = getattr(report, method)
    assert list(convert()["value"]) == [estimate.value for estimate in report.estimates]
    assert list(convert("differences")["pvalue"]) == [gap.pvalue for gap in report.differences]
    assert list(convert("samples")["events"]) == [3]


def test_text_shows_control_characters(report):
    assert "\x1b" not in str(report)
    assert r"new\x1b[2J" in str(report)
    assert "0.8889" in str(report)


def test_pickles(report):
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()
