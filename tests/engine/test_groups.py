import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

import fastmedeval as fme
from tests import naive
from tests.cohorts import cohort

N = 900
Y, S = cohort(N, shape="two decimals")
RNG = np.random.default_rng(0)
PATIENT = RNG.integers(0, 300, N)
SEX, SITE = np.array(["F", "M"])[PATIENT % 2], RNG.choice(["A", "B", "C"], N)
W = RNG.random(N)
METRICS = ["auroc", "average_precision", "sensitivity", "ppv", "f1", "brier", "calibration_slope"]


def evaluate(rows=slice(None), **options):
    return fme.evaluate(Y[rows], S[rows], **{"metrics": METRICS, "threshold": 0.6} | options)


def test_a_group_equals_its_own_evaluation():
    report = evaluate(by={"sex": SEX, "site": SITE}, cluster=PATIENT, sample_weight=W)
    rows = SITE == "B"
    alone = evaluate(rows, cluster=PATIENT[rows], sample_weight=W[rows])
    rest = evaluate(~rows, sample_weight=W[~rows], ci=None)
    for name in METRICS:
        own, expected = report.get(name, group=("site", "B")), alone[name]
        tolerance = 0.01 if name == "average_precision" else 1e-9
        assert (own.value, own.low, own.high) == approx(
            (expected.value, expected.low, expected.high), abs=tolerance
        )
        assert report.difference(name, group=("site", "B")).value == approx(
            own.value - rest[name].value
        )
    sample = report.samples[4]
    assert (sample.group, sample.rows, sample.events) == (("site", "B"), rows.sum(), Y[rows].sum())
    assert sample.units == len(set(PATIENT[rows]))


@pytest.mark.parametrize("design", [{}, {"strata": Y}, {"cluster": PATIENT, "sample_weight": W}])
@pytest.mark.parametrize("threshold", [0.6, "specificity:0.8"])
def test_gaps_have_the_textbook_distribution(design, threshold):
    w = design.get("sample_weight", np.ones(N))

    def statistics(rows):
        y, s, own = Y[rows], S[rows], SITE[rows] == "A"
        cut = threshold
        if isinstance(threshold, str):
            cuts, sensitivity, specificity, _ = naive.operating_points(y, s, w[rows])
            cut = cuts[np.argmax(sensitivity * (specificity >= 0.8 - 1e-12))]
        sides = [
            (
                naive.auroc(y[k], s[k], w[rows][k]),
                np.average(y[k & (s >= cut)], weights=w[rows][k & (s >= cut)]),
            )
            for k in (own, ~own)
        ]
        return np.subtract(*sides)

    expected = naive.bootstrap(statistics, N, 400, design.get("cluster"), design.get("strata"))
    options = {"metrics": ["auroc", "ppv"], "threshold": threshold, "by": {"site": SITE}, **design}
    resampled, closed = (evaluate(ci=ci, **options) for ci in ("percentile", "auto"))
    for name, column, value in zip(
        ("auroc", "ppv"), expected.T, statistics(np.arange(N)), strict=True
    ):
        gap = resampled.difference(name, group=("site", "A"))
        assert gap.value == approx(value)
        assert stats.ks_2samp(gap.replicates, column).pvalue > 1e-4
        error = closed.difference(name, group=("site", "A")).standard_error
        assert error == approx(gap.standard_error, rel=0.15)


def test_patients_in_both_groups_make_the_gap_paired():
    rows, side = np.tile(np.arange(N), 2), np.repeat(["L", "R"], N)
    gap = evaluate(rows, by={"side": side}, cluster=rows, ci="delong").difference(
        "auroc", group=("side", "L")
    )
    assert (gap.value, gap.standard_error) == approx((0, 0), abs=1e-8)


def test_references_and_multiplicity():
    report = evaluate(by={"site": SITE, "sex": SEX}, reference={"site": "A"}, ci="percentile")
    a, b, c = report.groups("auroc", "site")
    gaps = [report.difference("auroc", group=("site", site)) for site in "BC"]
    assert gaps[0].replicates == approx(b.replicates - a.replicates)
    assert [gap.adjusted_pvalue for gap in gaps] == approx(
        multipletests([g.pvalue for g in gaps], method="holm")[1]
    )
    for reference in ("C", ("site", "C")):
        assert (
            report.difference("auroc", group=("site", "B"), reference=reference).value
            == b.value - c.value
        )
    two_groups = report.difference("auroc", group=("sex", "F"))
    assert two_groups.adjusted_pvalue == two_groups.pvalue
    assert len(report.differences) == 4 * len(METRICS)
    with pytest.raises(KeyError, match="is the reference"):
        report.difference("auroc", group=("site", "A"))


def test_models_within_a_group_and_groups_within_a_model():
    models = {"old": S.round(1), "new": S}
    report = fme.evaluate(Y, models, metrics="auroc", baseline="old", by={"sex": SEX})
    value = {(e.model, e.group and e.group[1]): e.value for e in report.estimates}
    group = ("sex", "F")
    assert (
        report.difference("auroc", model="new", group=group).value
        == value["new", "F"] - value["old", "F"]
    )
    assert report.difference("auroc", group=group).value == value["new", "F"] - value["new", "M"]
    assert (
        report.difference("auroc", model="old", group=group).value
        == value["old", "F"] - value["old", "M"]
    )


def test_bands_intersections_and_missing_values():
    age = pd.array(np.resize([49, 50, 69, 70, None], N))
    sex = [None if i % 9 == 0 else value for i, value in enumerate(SEX.tolist())]
    by = {
        "age": fme.bands(age, [50, 70]),
        "sex": sex,
        "both": fme.crossed(sex, fme.bands(age, [70])),
    }
    report = evaluate(by=by, metrics="accuracy")
    rows = {sample.group: sample.rows for sample in report.samples[1:]}
    assert list(rows.items())[:4] == [
        (("age", "<50"), 180),
        (("age", "50 to <70"), 360),
        (("age", ">=70"), 180),
        (("age", None), 180),
    ]
    assert rows["sex", None] == 100
    assert rows["both", ("F", ">=70")] == sum(sex[i] == "F" for i in range(3, N, 5))
    assert sum(size for (name, _), size in rows.items() if name == "both") == N
    assert "both = (missing), >=70" in str(report)
    assert len(report.to_polars()) == len(report.to_pandas()) == len(rows) + 1


def test_a_rare_group_stays_listed():
    y, group = np.arange(20) % 2, ["A"] * 19 + ["B"]
    report = fme.evaluate(
        y, y, metrics="accuracy", by={"g": group}, ci="percentile", n_resamples=5000
    )
    assert report.get("accuracy", group=("g", "B")).n_undefined / 5000 == approx(0.95**20, abs=0.03)
    assert report.samples[2].small


def test_a_group_without_events_is_undefined_and_no_gap():
    site = np.where(~Y & (np.arange(N) < 50), "healthy", SITE)
    with pytest.warns(fme.UndefinedMetricWarning) as caught:
        report = evaluate(by={"site": site}, metrics=None)
    assert len(caught) == 1
    gap = report.difference("sensitivity", group=("site", "healthy"))
    assert np.isnan([gap.value, gap.pvalue]).all()
    opportunity = report.fairness("site").equal_opportunity
    assert opportunity.value < 0.2
    assert opportunity.undefined_groups == ("healthy",)
    assert report.worst_group("auroc", "site").value > 0.7


@pytest.mark.parametrize("w", [None, W])
def test_fairness_matches_fairlearn(w):
    report = evaluate(by={"site": SITE}, metrics=None, sample_weight=w)
    found = report.fairness("site")
    for own, theirs in (
        (found.equal_opportunity, fairlearn.true_positive_rate_difference),
        (found.equalised_odds, fairlearn.equalized_odds_difference),
        (found.demographic_parity, fairlearn.demographic_parity_difference),
    ):
        assert own.value == approx(theirs(Y, S >= 0.6, sensitive_features=SITE, sample_weight=w))
        assert own.low == 0 < own.value < own.high
    frame = fairlearn.MetricFrame(
        metrics=naive.auroc, y_true=Y, y_pred=S, sensitive_features=SITE, sample_params={"w": w}
    )
    assert report.worst_group("auroc", "site").value == approx(frame.group_min())
    assert found.to_dict()["equalised_odds"]["value"] == found.equalised_odds.value


def test_intervals_for_extremes_cover_when_groups_are_alike():
    covered = np.zeros(2)
    for seed in range(100):
        y, s = cohort(1500, shape="logits", seed=seed)
        report = fme.evaluate(
            y,
            s,
            metrics=list(fme.report.across.FAIRNESS_METRICS),
            threshold=-2,
            by={"g": np.arange(1500) % 8},
        )
        worst = report.worst_group("sensitivity", "g")
        covered += (
            worst.low <= stats.norm.cdf(0.4) <= worst.high,
            report.fairness("g").equalised_odds.low == 0,
        )
    assert (covered >= 94).all()


def test_thousands_of_groups():
    y, s = cohort(120_000, 0.5)
    group = np.arange(len(y)) % 2000
    report = fme.evaluate(y, s, metrics="auroc", by={"g": group})
    assert len(report.to_dict()["estimates"]) == 2001
    assert "are not listed" in report.notes[0]
    gap = report.difference("auroc", group=("g", 7))
    sides = [fme.metrics.roc_auc_score(y[rows], s[rows]) for rows in (group == 7, group != 7)]
    assert gap.value == approx(sides[0] - sides[1])
    assert gap.adjusted_pvalue == min(2000 * gap.pvalue, 1)


def test_later_changes_to_the_input_do_not_reach_the_gaps():
    scores = 0.9 * S + np.random.default_rng(1).random(N) / 10  # round ones occur by chance
    y, s, w = Y.copy(), scores.copy(), W.copy()
    expected = fme.evaluate(Y, scores, sample_weight=W, by={"site": SITE}).to_dict()
    report = fme.evaluate(y, s, sample_weight=w, by={"site": SITE})
    y[:], s[:], w[:] = False, 0, 1
    stored = pickle.dumps(report)
    assert pickle.loads(stored).to_dict() == expected
    assert not any(score.tobytes() in stored for score in scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": {"patient": PATIENT}}, "pass it as cluster"),
        ({"by": {"weight": W}}, "use fme.bands"),
        ({"by": SEX}, "by must map names to columns"),
        ({"by": {"sex": SEX[1:]}}, r"by\['sex'\] has length 899"),
        ({"by": {"sex": SEX}, "reference": {"sex": "X"}}, "no reference group 'X'"),
        ({"reference": {"sex": "F"}}, "by has nothing"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**options)


def test_unpaired_delong_between_groups(reference):
    data = reference("asah/asah.csv")
    known = reference("asah/reference.json")["s100b"]["unpaired_female_vs_male"]
    report = fme.evaluate(data.y, data.s100b, by=data[["gender"]], ci="delong")
    assert report.difference("auroc", group=("gender", "Female")).pvalue == approx(known["p"])
