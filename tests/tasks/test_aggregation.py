"""From images to exams, against pandas."""

import numpy as np
import pandas as pd
import pytest

import fastmedeval as fme
from tests.cli.running import document, refusal

RNG = np.random.default_rng(17)
PATIENT = RNG.integers(0, 300, 2000)
IMAGES = pd.DataFrame(
    {"patient": PATIENT, "side": RNG.choice(["L", "R"], 2000), "y": RNG.random(2000) < 0.05}
)
IMAGES = IMAGES.assign(
    old=RNG.normal(IMAGES.y), new=RNG.normal(2 * IMAGES.y), site=PATIENT % 3, weight=1 + PATIENT % 4
)
LONG = IMAGES.melt(["patient", "side", "y"], ["old", "new"], "model", "score").sample(
    frac=1, random_state=0
)


def figures(report):
    rows = (*report.estimates, *report.differences)
    return {(type(r), r.metric, r.model, r.group): (r.value, r.low, r.high) for r in rows}


def assert_alike(found, expected):
    assert figures(found).keys() == figures(expected).keys()
    for key, values in figures(found).items():
        assert values == pytest.approx(figures(expected)[key], nan_ok=True), key


@pytest.mark.parametrize("combine", ["max", "mean"])
@pytest.mark.parametrize("design", ["cluster", "strata"])
def test_units_are_those_of_a_group_by(combine, design):
    def evaluate(rows, **options):
        options |= {
            design: rows.patient if design == "cluster" else rows.site,
            "by": rows[["side"]],
        }
        options |= {
            "sample_weight": rows.weight,
            "threshold": 1,
            "baseline": "old",
            "n_resamples": 64,
        }
        return fme.evaluate(rows.y, rows[["old", "new"]], **options)

    how = {"y": "max", "old": combine, "new": combine, "site": "first", "weight": "first"}
    expected = evaluate(IMAGES.groupby(["patient", "side"], sort=False).agg(how).reset_index())
    pairs = list(zip(IMAGES.patient, IMAGES.side, strict=True))
    for ids in (IMAGES[["patient", "side"]], [IMAGES.patient, IMAGES.side.to_numpy()], pairs):
        found = evaluate(IMAGES, aggregate=ids, combine=combine)
        assert_alike(found, expected)
        assert found.samples == expected.samples


@pytest.mark.parametrize("option", ["cluster", "strata", "sample_weight", "by"])
def test_an_option_that_varies_within_a_unit_is_refused(option):
    column = 1 + (IMAGES.side == "L")
    with pytest.raises(ValueError, match=f"{option}.* unlike the others"):
        fme.evaluate(
            IMAGES.y,
            IMAGES.new,
            aggregate=IMAGES.patient,
            **{option: {"a": column} if option == "by" else column},
        )


def test_a_long_table_is_the_wide_one():
    options = {"metrics": "auroc", "baseline": "old"}
    wide = fme.evaluate(IMAGES.y, IMAGES[["old", "new"]], aggregate=IMAGES.patient, **options)
    assert_alike(
        fme.evaluate(LONG.y, LONG.score, aggregate=LONG.patient, model=LONG.model, **options), wide
    )
    lacking = LONG[(LONG.patient != 5) | (LONG.model == "old")]
    with pytest.raises(ValueError, match="not every model has scored"):
        fme.evaluate(lacking.y, lacking.score, aggregate=lacking.patient, model=lacking.model)
    with pytest.raises(ValueError, match="truth differs between the models"):
        fme.evaluate(
            LONG.y & (LONG.model == "old"), LONG.score, aggregate=LONG.patient, model=LONG.model
        )
    with pytest.raises(ValueError, match="need aggregate="):
        fme.evaluate(LONG.y, LONG.score, model=LONG.model)
    with pytest.raises(ValueError, match="another order"):
        fme.evaluate(LONG.y, LONG.score, aggregate=LONG.patient.sort_index())


def test_the_command(tmp_path):
    LONG.to_csv(tmp_path / "long.csv", index=False)
    flags = (
        "evaluate",
        tmp_path / "long.csv",
        *["--truth", "y", "--score", "score", "--model", "model"],
    )
    found = document(
        *flags, *["--aggregate", "patient,side", "--baseline", "old", "--metrics", "auroc"]
    )
    wide = fme.evaluate(
        IMAGES.y, IMAGES[["old", "new"]], aggregate=IMAGES[["patient", "side"]], baseline="old"
    )
    assert found["differences"][0]["value"] == pytest.approx(wide.difference("auroc").value)
    assert "column 'side' has" in refusal(*flags, "--aggregate", "patient", "--by", "side")
