"""Reader studies beyond two fully crossed modalities."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from sklearn.metrics import roc_auc_score
from statsmodels.stats.anova import AnovaRM

import fastmedeval as fme
from tests.cli.running import document, refusal

SKILLS = {"unaided": 1.2, "aided": 1.6, "explained": 1.7}


def simulate(rng, n_cases=120, n_readers=6, skills=SKILLS):
    y, shared = np.arange(n_cases) % 2, rng.normal(0, 0.7, n_cases)
    return y, {
        name: pd.DataFrame(
            {
                f"r{i}": shared + rng.normal(y * rng.normal(skill, 0.2), 0.7)
                for i in range(n_readers)
            }
        )
        for name, skill in skills.items()
    }


def in_blocks(ratings):
    """Each half of the readers reads one half of the cases."""
    case, reader = np.indices(next(iter(ratings.values())).shape)
    return {name: panel.where(case // 2 % 2 == reader % 2) for name, panel in ratings.items()}


Y, RATINGS = simulate(np.random.default_rng(17))
SITE = np.arange(120) // 60


@pytest.mark.parametrize("readers", ["random", "fixed"])
def test_the_f_statistic_is_the_published_one(reference, readers):
    data, published = reference("mrmc/vandyke.csv"), reference("mrmc/vandyke_published.json")
    ratings = data.pivot(index="case", columns=["treatment", "reader"], values="rating")
    study = fme.evaluate_readers(
        data.groupby("case").truth.first(), {"1": ratings[1], "2": ratings[2]}, readers=readers
    )
    known = published[f"{readers}_readers_random_cases"]
    assert study.f_test.statistic == approx(known.get("F") or known["chi2"], abs=0.005)
    assert study.f_test.pvalue == approx(study.difference.pvalue)


def test_three_modalities_of_fixed_cases_are_a_repeated_measures_anova():
    study = fme.evaluate_readers(Y, RATINGS, cases="fixed")
    values = [(m, r, roc_auc_score(Y, panel[r])) for m, panel in RATINGS.items() for r in panel]
    table = pd.DataFrame(values, columns=["modality", "reader", "auroc"])
    expected = AnovaRM(table, "auroc", "reader", ["modality"]).fit().anova_table.iloc[0]
    assert list(vars(study.f_test).values()) == approx(expected.tolist())
    assert study.difference is None


def test_each_difference_is_that_of_its_own_pair():
    study = fme.evaluate_readers(Y, RATINGS)
    for name, gap in study.differences.items():
        pair = fme.evaluate_readers(Y, {k: RATINGS[k] for k in ("unaided", name)}).difference
        assert (gap.value, gap.low, gap.pvalue) == approx((pair.value, pair.low, pair.pvalue))
    gaps = study.differences.values()
    assert [gap.adjusted_pvalue for gap in gaps] == approx(fme.holm([gap.pvalue for gap in gaps]))
    alone = fme.evaluate(Y, RATINGS["aided"].r2, metrics="auroc")["auroc"]
    assert study.reader_intervals["aided"]["r2"] == approx((alone.low, alone.high))


def test_the_mean_curve_has_the_mean_area():
    study = fme.evaluate_readers(Y, RATINGS)
    x, y = study.plot("roc", ax=Figure().subplots()).lines[2].get_data()
    assert np.trapezoid(y, x) == approx(study.modalities["aided"].value, abs=0.003)


def test_groups_and_findings_are_studies_of_their_own():
    truths = pd.DataFrame({"mass": Y, "edema": Y & (np.arange(120) % 3 > 0)})
    tables = {
        m: {r: pd.DataFrame({"edema": -p[r], "mass": p[r]}) for r in p} for m, p in RATINGS.items()
    }
    study = fme.evaluate_readers(truths, tables, by={"site": SITE})
    parts = {(part.group, part.label): part for part in study.parts}
    assert len(parts) == 8
    rows = SITE == 1
    alone = fme.evaluate_readers(truths.edema[rows], {m: -p[rows] for m, p in RATINGS.items()})
    assert vars(parts[("site", 1), "edema"].differences["aided"]) == approx(
        vars(alone.differences["aided"])
    )
    means = [parts[None, name].modalities["aided"].value for name in truths]
    assert study.modalities["aided"].value == approx(np.mean(means))
    assert len(study.to_pandas("parts")) == 8 * 5


def test_a_group_of_one_class_is_named_and_left_out(tmp_path):
    study = fme.evaluate_readers(Y, RATINGS, by={"kind": Y * (np.arange(120) < 20)})
    assert [part.group for part in study.parts] == [("kind", 0)]
    assert "Left out for kind = 1" in study.notes[-1]
    study.to_json(tmp_path / "a.json")
    assert fme.load(tmp_path / "a.json").to_html() == study.to_html()


def test_readers_of_different_cases_are_scored_on_their_own():
    ratings = in_blocks(RATINGS)
    study, read = fme.evaluate_readers(Y, ratings, incomplete=True), ratings["aided"].r1.notna()
    assert study.readers["aided"]["r1"] == approx(roc_auc_score(Y[read], ratings["aided"].r1[read]))
    with pytest.raises(ValueError, match="missing"):
        fme.evaluate_readers(Y, ratings)
    ratings["aided"].loc[6:, "r1"] = np.nan
    with pytest.raises(ValueError, match="two cases of each class"):
        fme.evaluate_readers(Y, ratings, incomplete=True)
    with pytest.raises(ValueError, match="could be one of readers"):
        fme.evaluate_readers(
            Y, {"a": RATINGS["aided"][["r0", "r1"]], "b": RATINGS["aided"][["r2", "r3"]]}
        )


def test_the_errors_of_a_split_plot_are_its_true_spread():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        y, ratings = simulate(rng, 80, 4, {"a": 1.2, "b": 1.2})
        study = fme.evaluate_readers(y, in_blocks(ratings), incomplete=True)
        found.append(
            [
                (mean.value, mean.standard_error)
                for mean in (study.modalities["a"], study.difference)
            ]
        )
    values, errors = np.transpose(found)
    # With four readers the method errs high by about 5%, also if they read every case.
    assert np.sqrt(np.mean(errors**2, axis=1)) == approx(values.std(axis=1), rel=0.15)


def test_the_command_takes_groups_and_unread_cases(tmp_path):
    ratings = in_blocks(RATINGS)
    frames = {
        m: p.assign(y=Y, site=SITE).rename_axis("case").reset_index() for m, p in ratings.items()
    }
    long = pd.concat(
        p.melt(["case", "y", "site"], var_name="who").assign(how=m) for m, p in frames.items()
    )
    long.dropna().to_csv(tmp_path / "a.csv", index=False)
    flags = (
        "readers",
        tmp_path / "a.csv",
        *[
            "--truth",
            "y",
            "--rating",
            "value",
            "--reader",
            "who",
            "--case",
            "case",
            "--modality",
            "how",
            "--by",
            "site",
        ],
    )
    found, expected = (
        document(*flags, "--incomplete"),
        fme.evaluate_readers(Y, ratings, incomplete=True, by={"site": SITE}),
    )
    assert found["f_test"] == approx(vars(expected.f_test))
    assert found["parts"][1]["f_test"] == approx(vars(expected.parts[1].f_test))
    assert "--incomplete" in refusal(*flags)
    frames["aided"].to_csv(tmp_path / "b.csv", index=False)
    wide = document(
        "readers", tmp_path / "b.csv", "--truth", "y", "--panel", "p=r*", "--incomplete"
    )
    assert wide["modalities"]["p"]["value"] == approx(expected.modalities["aided"].value)


def test_the_command_takes_several_findings(tmp_path):
    truths = pd.DataFrame({"mass": Y, "edema": Y & (np.arange(120) % 3 > 0)})
    panel, model = RATINGS["aided"], pd.DataFrame({"mass": RATINGS["unaided"].r0, "edema": -SITE})
    tables = {r: pd.DataFrame({"mass": panel[r], "edema": -panel[r]}) for r in panel}
    long = pd.concat(
        pd.DataFrame({"y": truths[k], "value": table[k], "ai": model[k], "who": r, "what": k})
        for r, table in tables.items()
        for k in truths
    )
    long.sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index_label="case")
    flags = "--truth y --rating value --reader who --case case --score ai"
    found = document("readers", tmp_path / "a.csv", *flags.split(), "--finding", "what")
    expected = fme.evaluate_readers(truths, {"readers": tables, "ai": model})
    assert found["f_test"] == approx(vars(expected.f_test))
    assert {part["label"]: part["f_test"]["statistic"] for part in found["parts"]} == approx(
        {part.label: part.f_test.statistic for part in expected.parts}
    )
    assert "--finding" in refusal("readers", tmp_path / "a.csv", *flags.split())
