"""Censored outcomes against published values, naive code and numerical derivatives."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pytest import approx
from sklearn.metrics import roc_auc_score

import fastmedeval as fme
from fastmedeval.simulate import follow_up
from tests import naive_survival as naive
from tests.cli.running import document, refusal, run

pytestmark = pytest.mark.filterwarnings("ignore::fastmedeval.UndefinedMetricWarning")
DATA = pd.DataFrame(follow_up(6000))
YEARS, EVENT, RISKS = DATA.years, DATA.event, DATA[["new_1", "new_3", "new_5"]]


def small(rng, n=60, kinds=3):
    """With ties in time and in risk."""
    risk = rng.integers(1, 15, n) / 16
    return np.ceil(rng.exponential(3 / risk)), rng.choice(kinds + 1, n) % kinds, risk


def agrees(estimate, value, error):
    assert estimate.value == approx(value, abs=1e-6), estimate.metric
    assert estimate.standard_error == approx(error, rel=0.02), estimate.metric


def test_gbsg(reference):
    data, known = reference("survival/gbsg.csv"), reference("survival/reference.json")["gbsg"]
    given = data.days, data.event, data[["basic", "with_pgr"]]
    whole = fme.evaluate_survival(*given)
    report = fme.evaluate_survival(*given, horizon=1826, baseline="basic")
    wald = fme.evaluate_survival(*given, horizon=1826, ci="wald")
    for model, values in known["models"].items():
        agrees(whole.get("harrell_c", model=model), *values["harrell_whole_follow_up"].values())
        agrees(report.get("harrell_c", model=model), *values["harrell_to_horizon"].values())
        agrees(report.get("uno_c", model=model), *values["uno_to_horizon"].values())
        agrees(report.get("observed_risk", model=model), *known["observed_risk"].values())
        agrees(wald.get("calibration_slope", model=model), *values["calibration_slope"].values())
        assert report.get("observed_expected", model=model).value == approx(
            values["observed_expected"]
        )
    scores = known["riskRegression"]
    for row in scores["auc"]:
        agrees(report.get("auroc", model=row["model"]), row["AUC"], row["se"])
    for row in scores["brier"][1:]:
        agrees(report.get("brier", model=row["model"]), row["Brier"], row["se"])
        assert report.get("scaled_brier", model=row["model"]).value == approx(row["IPA"])
    (gain,) = scores["auc_difference"]
    agrees(report.difference("auroc"), gain["delta.AUC"], gain["se"])


def test_mgus_with_death_as_a_competing_event(reference):
    data, known = reference("survival/mgus.csv"), reference("survival/reference.json")["mgus"]
    report = fme.evaluate_survival(data.months, data.event, data.risk, horizon=120)
    (auc,), brier = known["riskRegression"]["auc"], known["riskRegression"]["brier"][1]
    agrees(report["observed_risk"], *known["observed_risk"].values())
    agrees(report["auroc"], auc["AUC"], auc["se"])
    agrees(report["brier"], brier["Brier"], brier["se"])
    assert report["scaled_brier"].value == approx(brier["IPA"])
    assert report["observed_expected"].value == approx(known["observed_expected"])
    assert "Aalen-Johansen" in report.notes[0]


def test_two_eyes_a_patient(reference):
    data = reference("survival/retinopathy.csv")
    known = reference("survival/reference.json")["retinopathy"]
    for cluster, unit in ((data.patient, "patient"), (None, "eye")):
        report = fme.evaluate_survival(data.months, data.event, data.score, cluster=cluster)
        agrees(report["harrell_c"], known["harrell"], known[f"se_by_{unit}"])


ROWS = st.tuples(st.integers(0, 6), st.integers(0, 3), st.integers(-20, 20), st.integers(0, 3))


@settings(max_examples=150)
@given(st.lists(ROWS, min_size=1, max_size=40), st.booleans(), st.integers(0, 6))
def test_concordance_is_that_of_all_pairs(rows, is_weighted, horizon):
    time, event, risk, weights = np.array(rows, float).T
    is_weighted, horizon = is_weighted and weights.any(), min(horizon, time.max()) or None
    options = {"horizon": horizon, "sample_weight": weights if is_weighted else None}
    report = fme.evaluate_survival(time, event, risk, ci=None, **options)
    given = time, event, risk, weights if is_weighted else np.ones(len(time)), horizon or np.inf
    assert report["harrell_c"].value == approx(naive.concordance(*given), nan_ok=True)
    assert report["uno_c"].value == approx(naive.concordance(*given, uno=True), nan_ok=True)


def test_concordance_in_a_deep_tree():
    time, event, risk = (DATA[name].to_numpy() for name in ("years", "event", "new_5"))
    event = np.where(np.arange(len(time)) % 3 > 0, 1, event)
    is_pair = (event == 1)[:, None] & (
        (time[:, None] < time) | (event == 2) | (time[:, None] == time) & (event == 0)
    )
    pairs, won = (own.sum(0) + own.sum(1) for own in (is_pair, is_pair & (risk[:, None] > risk)))
    value = won.sum() / pairs.sum()
    error = np.linalg.norm(won - value * pairs) / is_pair.sum()
    found = fme.evaluate_survival(time, event, risk)["harrell_c"]
    assert (found.value, found.standard_error) == approx((value, error), rel=1e-3)


def naive_values(time, event, risk, weights, horizon=5):
    is_case, known = naive.known(time, event, weights, horizon)
    observed, called = naive.aalen_johansen(time, event, weights, horizon), risk >= 0.5
    brier = np.sum(known * (risk - is_case) ** 2) / weights.sum()
    tp, fp = known[called & is_case].sum(), known[called & ~is_case].sum()
    return {
        "harrell_c": naive.concordance(time, event, risk, weights, horizon),
        "uno_c": naive.concordance(time, event, risk, weights, horizon, uno=True),
        "auroc": roc_auc_score(is_case, risk, sample_weight=known),
        "observed_risk": observed,
        "brier": brier,
        "scaled_brier": 1 - brier / observed / (1 - observed),
        "observed_expected": observed / np.average(risk, weights=weights),
        "calibration_slope": naive.slope(time, event, risk, weights, horizon),
        "sensitivity": tp / known[is_case].sum(),
        "specificity": 1 - fp / known[~is_case].sum(),
        "ppv": tp / (tp + fp),
        "net_benefit": (tp - fp) / weights.sum(),
    }


@pytest.mark.parametrize("kinds", [2, 3])
def test_values_and_errors_are_those_of_naive_code(kinds):
    rng = np.random.default_rng(kinds)
    (time, event, risk), patient, weights = (
        small(rng, 60, kinds),
        rng.permutation(60) // 2,
        rng.uniform(1, 3, 60),
    )
    options = {"horizon": 5, "threshold": 0.5, "cluster": patient, "sample_weight": weights}
    report = fme.evaluate_survival(time, event, risk, **options)
    expected = naive_values(time, event, risk, weights)
    nudged = [
        naive_values(time, event, risk, weights * (1 + 1e-6 * (patient == k))) for k in range(30)
    ]
    n_cases = len(set(patient[(event == 1) & (time <= 5)]))
    for name, value in expected.items():
        size = n_cases if name.endswith("_c") else 30
        error = (
            np.linalg.norm([(found[name] - value) / 1e-6 for found in nudged])
            * (size / (size - 1)) ** 0.5
        )
        assert report[name].value == approx(value), name
        if name == "auroc":  # it has an n - 1 for each class
            assert error < report[name].standard_error < error * (n_cases / (n_cases - 1)) ** 0.5
        else:
            assert report[name].standard_error == approx(error, rel=1e-4), name


def test_without_censoring_it_is_the_binary_task():
    time, patient = np.where(EVENT == 1, YEARS, 9), DATA.patient
    options = {
        "threshold": 0.05,
        "cluster": patient,
        "metrics": ["auroc", "brier", "ppv", "net_benefit"],
    }
    report = fme.evaluate_survival(time, EVENT == 1, DATA.new_5, horizon=5, **options)
    for binary in fme.evaluate(time <= 5, DATA.new_5, **options).estimates:
        found = report[binary.metric]
        assert (found.value, found.low, found.high) == approx(
            (binary.value, binary.low, binary.high)
        )
    at_the_end = fme.evaluate_survival(
        np.minimum(time, 5), time <= 5, DATA.new_5, horizon=5, **options
    )
    assert at_the_end["auroc"].high == approx(report["auroc"].high)


def test_each_group_has_its_own_censoring_weights():
    time = np.where(DATA.site == "A", YEARS / 1.5, YEARS)
    options = {"horizon": 5, "cluster": DATA.patient, "by": {"site": DATA.site}}
    report, rows = fme.evaluate_survival(time, EVENT, DATA.new_5, **options), DATA.site == "A"
    alone = fme.evaluate_survival(
        time[rows], EVENT[rows], DATA.new_5[rows], horizon=5, cluster=DATA.patient[rows]
    )
    for expected in alone.estimates:
        found = report.get(expected.metric, group=("site", "A"))
        assert (found.value, found.low) == approx((expected.value, expected.low))
    assert report.sites("auroc", "site").pooled.value == approx(report["auroc"].value, abs=0.03)


def test_groups_that_share_patients_covary():
    twice = pd.concat([DATA.assign(copy=0), DATA.assign(copy=1)], ignore_index=True)
    options = {"horizon": 5, "cluster": twice.patient, "by": {"copy": twice["copy"]}}
    report = fme.evaluate_survival(twice.years, twice.event, twice.new_5, **options)
    for metric in report.metrics:
        gap = report.difference(metric, group=("copy", 0))
        assert gap.standard_error <= 1e-3 * report[metric].standard_error, metric


@pytest.mark.parametrize(
    "design", [{}, {"strata": EVENT[:2000] == 1}, {"cluster": DATA.patient[:2000]}]
)
def test_replicates_vary_as_the_influence_values_say(design):
    given = YEARS[:2000], EVENT[:2000], DATA.new_5[:2000]
    automatic = fme.evaluate_survival(*given, horizon=5, **design)
    resampled = fme.evaluate_survival(*given, horizon=5, ci="bca", n_resamples=400, **design)
    for estimate in automatic.estimates:
        assert resampled[estimate.metric].standard_error == approx(
            estimate.standard_error, rel=0.15
        )


@pytest.mark.parametrize("weights", [None, DATA.old_5])
def test_harrells_lanes_are_the_general_replicates(weights):
    options = {"ci": "percentile", "n_resamples": 70, "sample_weight": weights}
    alone, both = (
        fme.evaluate_survival(YEARS, EVENT == 1, DATA.new_5.round(3), metrics=metrics, **options)
        for metrics in ("harrell_c", ["harrell_c", "uno_c"])
    )
    assert alone["harrell_c"].replicates == approx(both["harrell_c"].replicates)


def test_several_horizons_are_studies_of_their_own():
    report = fme.evaluate_survival(
        YEARS, EVENT, RISKS.iloc[:, ::-1], horizon=[1, 3, 5], threshold=0.02
    )
    for years in (1, 3, 5):
        alone = fme.evaluate_survival(
            YEARS, EVENT, DATA[f"new_{years}"], horizon=years, threshold=0.02
        )
        for expected in alone.estimates:
            found = report.get(expected.metric, label=years)
            assert (found.value, found.high) == approx((expected.value, expected.high))
    briers = [report.get("brier", label=years).value for years in (1, 3, 5)]
    assert report["integrated_brier"].value == approx(np.trapezoid(briers, [1, 3, 5]) / 4)
    for risks in (
        RISKS.to_numpy(),
        {years: DATA[f"new_{years}"] for years in (5, 1, 3)},
        pl.from_pandas(RISKS),
    ):
        again = fme.evaluate_survival(YEARS, EVENT, risks, horizon=[1, 3, 5], threshold=0.02)
        assert again.to_dict() == report.to_dict()
    shared = fme.evaluate_survival(YEARS, EVENT, DATA.new_5, horizon=[1, 5])
    assert "brier" not in shared.metrics
    assert shared.get("auroc", label=1).value == approx(report.get("auroc", label=1).value)


def test_durations_and_dates_are_days():
    days, start = np.ceil(YEARS * 365).astype(int), pd.Series(pd.date_range("2010", periods=6000))
    durations = pd.to_timedelta(days, "D")
    expected = fme.evaluate_survival(days, EVENT, DATA.new_5, horizon=1826).to_dict()["estimates"]
    kinds = [
        durations,
        pl.from_pandas(durations),
        pa.array(durations),
        [datetime.timedelta(n) for n in days],
    ]
    for time in (
        *kinds,
        (start, start + durations),
        (start.dt.date, (start + durations).astype(str)),
    ):
        for horizon in (
            1826,
            datetime.timedelta(1826),
            pd.Timedelta(days=1826),
            np.timedelta64(1826, "D"),
        ):
            report = fme.evaluate_survival(time, EVENT, DATA.new_5, horizon=horizon)
            assert report.to_dict()["estimates"] == expected
    with pytest.raises(ValueError, match="before the start"):
        fme.evaluate_survival((start + durations, start), EVENT, DATA.new_5)
    with pytest.raises(ValueError, match="in another order"):
        fme.evaluate_survival((start, (start + durations)[::-1]), EVENT, DATA.new_5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time": [1, -2, 3, 4]}, "time has 1 negative value.*row 1"),
        ({"time": [1, None, 3, 4]}, "time has 1 missing"),
        ({"time": pd.date_range("2020", periods=4)}, r"time=\(start, end\)"),
        ({"event": [1, 0, -1, 0]}, "event has 1 unknown code.*0 is censored"),
        ({"event": [1, 0, 0.5, 0]}, "unknown code"),
        ({"event": [1, 0, "dead", 0]}, "It is 'dead'"),
        ({"event": [1, 0, np.nan, 0]}, "event has 1 missing"),
        ({"horizon": 5}, "past the last follow-up, which is at 4"),
        ({"horizon": -1}, "positive number"),
        ({"horizon": [2, 2]}, "twice"),
        ({"horizon": datetime.timedelta(2)}, "unknown unit"),
        ({"horizon": None, "metrics": "auroc"}, "auroc needs horizon="),
        ({"risk": [3, 2, 1, 0], "metrics": "brier"}, "outside 0 to 1.*brier needs probabilities"),
        ({"horizon": [2, 3], "metrics": "brier"}, "a column of risks for each horizon"),
        ({"horizon": [2, 3], "risk": np.ones((4, 3))}, "3 columns for 2 horizons"),
        ({"horizon": [2, 3], "risk": RISKS.iloc[:4, :2]}, "do not name the horizons"),
        ({"metrics": "integrated_brier"}, "several horizons"),
        ({"metrics": "ppv"}, "needs a threshold"),
        ({"threshold": "youden"}, "must be numbers"),
        ({"curves": "pr"}, "unknown curve"),
    ],
)
def test_errors(changes, message):
    given = {
        "time": [1, 2, 3, 4],
        "event": [1, 0, 1, 0],
        "risk": [0.9, 0.8, 0.3, 0.5],
        "horizon": 3,
    }
    with pytest.raises(ValueError, match=message):
        fme.evaluate_survival(**given | changes)


def test_notes_tell_when_few_or_no_patients_reach_the_horizon():
    late = np.sort(YEARS)[-15]
    assert any(
        "Fewer than 20" in n
        for n in fme.evaluate_survival(YEARS, EVENT, DATA.new_5, horizon=late).notes
    )
    options = {"horizon": 5, "by": {"short": (YEARS < 4) & (EVENT == 0) | (YEARS < 1)}}
    report = fme.evaluate_survival(YEARS, EVENT, DATA.new_5, **options)
    assert any("where short is True" in note for note in report.notes)
    assert np.isnan(report.get("brier", group=("short", True)).value)


def test_nothing_is_flipped():
    upright, flipped = (
        fme.evaluate_survival(YEARS, EVENT, sign * DATA.new_5, horizon=5) for sign in (1, -1)
    )
    for metric in ("auroc", "harrell_c", "uno_c"):
        assert flipped[metric].value == approx(1 - upright[metric].value)
    assert "Calibration is left out" in flipped.notes[-1]


@settings(max_examples=40)
@given(st.lists(ROWS, min_size=1, max_size=12), st.booleans())
def test_any_small_cohort_gives_a_report(rows, has_horizon):
    time, event, risk, patient = np.array(rows).T
    options = (
        {"horizon": time.max() or None, "threshold": 0.5} if has_horizon and time.max() else {}
    )
    report = fme.evaluate_survival(
        time,
        event,
        (risk + 20) / 40,
        cluster=patient,
        curves=True,
        by={"g": patient % 2},
        **options,
    )
    assert all(not (e.low > e.value + 1e-9 or e.high < e.value - 1e-9) for e in report.estimates)
    assert "The cohort has" in str(report) and "Methods" in report.to_markdown()  # noqa: PT018


def test_curves_and_figures(tmp_path):
    report = fme.evaluate_survival(YEARS, EVENT, DATA.new_5, horizon=5, threshold=0.05, curves=True)
    time, event, risk, ones = (
        YEARS.to_numpy(),
        EVENT.to_numpy(),
        DATA.new_5.to_numpy(),
        np.ones(6000),
    )
    top, calibration = risk >= np.sort(risk)[5399], report.curve("calibration")
    assert calibration.x[-1] == approx(risk[top].mean())
    assert calibration.y[-1] == approx(naive.aalen_johansen(time[top], event[top], ones[top], 5))
    assert report.curve("auroc_over_time").y[-1] == approx(report["auroc"].value)
    roc = report.curve("roc")
    assert np.trapezoid([0, *roc.y, 1], [0, *roc.x, 1]) == approx(report["auroc"].value, abs=0.02)
    assert np.all((roc.low <= roc.y + 1e-12) & (roc.y <= roc.high + 1e-12))
    ax, high = report.plot("incidence", ax=Figure().subplots()), risk >= 0.05
    assert ax.lines[-1].get_ydata()[-1] == approx(
        naive.aalen_johansen(time[high], event[high], ones[high], 5)
    )
    assert [text.get_text() for text in ax.texts[-6:]] == [
        f"{np.sum(time[high] >= t):,}" for t in range(6)
    ]
    names = [name[3:-4] for name in report.to_figures(tmp_path, format="svg")]
    assert names == ["auroc_over_time", "incidence", "roc-5", "calibration-5", "decision-5"]
    report.to_json(tmp_path / "a.json")
    opened = fme.load(tmp_path / "a.json")
    assert (opened.to_dict(), str(opened)) == (report.to_dict(), str(report))
    assert opened.plot("decision", ax=Figure().subplots()).get_ylabel() == "Net benefit"


def test_the_command(tmp_path):
    days = np.ceil(YEARS * 365).astype(int)
    start = pd.Series(pd.date_range("2010", periods=6000))
    table = DATA.assign(
        days=days, seen=start.dt.strftime("%d/%m/%Y"), last=start + pd.to_timedelta(days, "D")
    )
    table.assign(lasted=pd.to_timedelta(days, "D")).to_parquet(tmp_path / "a.parquet")
    table.to_csv(path := tmp_path / "a.csv", index=False)
    expected = fme.evaluate_survival(
        days, EVENT, RISKS.to_numpy(), horizon=[365, 1095, 1825]
    ).to_dict()
    flags = "--event", "event", "--score", "new_*", "--horizon", "365,1095,1825"
    for file, *times in (
        (path, "--time", "days"),
        (path, "--start", "seen", "--time", "last"),
        (tmp_path / "a.parquet", "--time", "lasted"),
    ):
        found = document("survival", file, *times, *flags, "--by-position")
        assert [e["value"] for e in found["estimates"]] == approx(
            [e["value"] for e in expected["estimates"]]
        )
    assert "--by-position" in refusal("survival", path, "--time", "days", *flags)
    flags = (
        "--time years --event event --score new_5 --baseline old_5 --horizon 5 --cluster patient"
    )
    flags += " --margin 0.02 --ratio brier --sites site --plan-width 0.05 --require auroc.low>0.5"
    result = run("survival", path, *flags.split(), "--html", tmp_path / "a.html")
    assert result.exit_code == 0
    assert "non-inferiority" in result.stdout
    table.assign(event=table.event.replace(2, -1)).to_csv(path, index=False)
    assert "column 'event' has" in refusal("survival", path, *flags.split())
