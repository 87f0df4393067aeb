import numpy as np
import pytest
from pytest import approx

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort

Y, MODEL = cohort(90, 0.4, "logits")
PANEL = {
    f"r{i}": np.round(MODEL / 4 + noise)
    for i, noise in enumerate(np.random.default_rng(0).normal(size=(4, 90)))
}


@pytest.mark.parametrize(
    ("readers", "cases"), [("random", "random"), ("fixed", "random"), ("random", "fixed")]
)
def test_van_dyke(reference, readers, cases):
    data, published = reference("mrmc/vandyke.csv"), reference("mrmc/vandyke_published.json")
    ratings = data.pivot(index="case", columns=["treatment", "reader"], values="rating")
    truth = data.groupby("case").truth.first()
    study = fme.evaluate_readers(
        truth, {"1": ratings[1], "2": ratings[2]}, baseline="2", readers=readers, cases=cases
    )
    known = published[f"{readers}_readers_{cases}_cases"]
    for mean, expected in zip(
        [study.difference, *study.modalities.values()],
        [known["diff_1_minus_2"], *known["treatments"]],
        strict=True,
    ):
        found = mean.standard_error, mean.low, mean.high
        assert found == approx([expected[name] for name in ("se", "lower", "upper")], abs=1e-5)
        assert mean.degrees_of_freedom == approx(expected.get("df", np.inf), abs=0.01)
    assert study.difference.pvalue == approx(known["diff_1_minus_2"]["p"], abs=1e-4)
    by_reader = np.transpose([list(own.values()) for own in study.readers.values()])
    assert by_reader == approx(np.array(published["auc_by_reader_then_treatment"]))
    names = {"var": "Var(Error)", "cov1": "COV1", "cov2": "COV2", "cov3": "COV3"}
    assert study.components == approx(
        {n: published["components"][k] for n, k in names.items()}, abs=1e-8
    )


def test_a_model_against_a_panel_matches_a_naive_jackknife():
    def gaps(rows):
        return [
            naive.auroc(Y[rows], MODEL[rows]) - naive.auroc(Y[rows], r[rows])
            for r in PANEL.values()
        ]

    observed = gaps(np.arange(90))
    covariance = 89 * np.cov([gaps(np.arange(90) != i) for i in range(90)], rowvar=False, bias=True)
    variance = np.var(observed, ddof=1) / 4 + covariance[~np.eye(4, dtype=bool)].mean()
    study = fme.evaluate_readers(Y, {"panel": PANEL, "model": MODEL}, margin=0.05)
    assert (study.difference.value, study.difference.standard_error**2) == approx(
        (np.mean(observed), variance)
    )
    assert study.difference.pvalue < 0.01
    assert "difference from panel" in str(study)
    assert study.to_dict()["readers"].keys() == {"panel"}


@pytest.mark.parametrize(
    "options", [{}, {"metric": "sensitivity", "threshold": 0}, {"metric": "average_precision"}]
)
def test_copies_of_a_case_add_nothing(options):
    rows = np.repeat(np.arange(90), 2)
    once = fme.evaluate_readers(Y, {"panel": PANEL}, **options)
    twice = fme.evaluate_readers(
        Y[rows], {"panel": {n: r[rows] for n, r in PANEL.items()}}, cluster=rows, **options
    )
    assert twice.modalities["panel"].standard_error == approx(
        once.modalities["panel"].standard_error, rel=0.06
    )


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        ({"model": MODEL}, {}, "must be a panel"),
        ({"a": PANEL, "b": {**PANEL, "r9": MODEL}}, {}, "every modality, but not 'r9'"),
        ({"a": {**PANEL, "r1": [np.nan] * 90}}, {}, "reader 'r1'.* 90 missing"),
        ({"a": PANEL}, {"readers": "fixed", "cases": "fixed"}, "not both"),
        ({"a": PANEL}, {"ci": "bca"}, "does not apply"),
    ],
)
def test_errors(ratings, options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_readers(Y, ratings, **options)
