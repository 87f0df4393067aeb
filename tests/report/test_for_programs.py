"""What other programs take from a report, or from an error."""

import pickle
import re

import numpy as np
import pytest

import fastmedeval as fme
from tests import cohorts

RNG = np.random.default_rng(0)
Y, P = RNG.integers(0, 2, 200), RNG.random(200)


def test_estimates_convert_and_format_as_their_values():
    report = fme.evaluate(cohorts.Y, {"a": cohorts.A, "b": cohorts.B}, baseline="b")
    estimate, difference = report.get("auroc", model="a"), report.difference("auroc")
    assert float(estimate) == pytest.approx(8 / 9)
    assert f"{estimate:.3f} {estimate:.0%} {difference:+.2f}" == "0.889 89% +0.67"
    assert f"{estimate}" == str(estimate)


def test_scalars_have_safe_names_and_lose_nothing():
    by = {"age": fme.bands(P, [0.5]), "site": RNG.choice(["a/b", "a:b", "../c"], 200)}
    report = fme.evaluate(
        Y,
        {"old": P, "new": 1 - P},
        baseline="old",
        threshold=0.5,
        by=by,
        metrics=["auroc", "sensitivity"],
    )
    flat = report.to_scalars("val/")
    assert len(flat) == 3 * (len(report.estimates) + len(report.differences))
    assert all(re.fullmatch(r"[\w ./-]+", name) and "/.." not in name for name in flat)
    assert {type(value) for value in flat.values()} == {float}
    young = report.get("sensitivity", model="new", group=("age", "<0.5"))
    assert flat["val/new/sensitivity/at 0.5/age under 0.5/low"] == young.low
    assert flat["val/new/auroc/minus old"] == report.difference("auroc").value
    assert list(fme.evaluate(Y, P, metrics="auroc", ci=None).to_scalars()) == ["auroc"]


@pytest.mark.parametrize(
    ("arguments", "options", "argument", "row"),
    [
        (([0, 1, 1], {"new": [1, 2, np.nan]}), {}, "y_score['new']", 2),
        (([0, 1], [1, 2]), {"cluster": [None, 1]}, "cluster", 0),
        (([0, 1], [1, 2, 3]), {}, "y_score", None),
        (([0, 1], [1, 2]), {"ci": "delongs"}, "ci", None),
    ],
)
def test_errors_carry_the_argument_and_the_row(arguments, options, argument, row):
    with pytest.raises(fme.InputError) as caught:
        fme.evaluate(*arguments, **options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.argument, error.row, str(error)) == (argument, row, str(caught.value))
    assert isinstance(error, fme.RowError) == (row is not None)
