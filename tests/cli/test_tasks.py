"""Each command gives what its function gives."""

import contextlib
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import fastmedeval as fme
from fastmedeval.cli import studies, tables
from fastmedeval.simulate import double_reading, follow_up
from tests.cli.running import of, refusal, run

BINARY = "evaluate scores.csv --truth cancer --score new"


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 240
    cancer, grade = rng.integers(0, 2, n), rng.choice(["Low", "Mid", "High"], n)

    def risk():
        return (1 / (1 + np.exp(-rng.normal(1.5 * cancer - 0.7)))).round(6)

    age = rng.integers(30, 90, n)
    columns = {
        "patient": np.arange(n) // 2,
        "cancer": cancer,
        "sex": rng.choice(["F", "M"], n),
        "site": np.arange(n) // 60,
        "age": age,
        "predicted_age": age + rng.integers(-5, 6, n),
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n), "D"),
        "grade": grade,
        "predicted_grade": np.where(rng.random(n) < 0.7, grade, "Mid"),
        "y_mass": cancer,
        "y_edema": rng.integers(0, 2, n),
    }
    risks = ["old", "new", "prob_edema", "prob_mass", "reader_1", "reader_2", "reader_3"]
    columns |= {name: risk() for name in [*risks, "p_mid", "p_low", "p_high"]}
    return pd.DataFrame(columns | {f"rater_{i}": (risk() > 0.5) * 1 for i in range(3)})


@pytest.fixture(scope="module")
def originals(frame, tmp_path_factory):
    with contextlib.chdir(root := tmp_path_factory.mktemp("originals")):
        frame.to_csv("scores.csv", index=False)
        pd.DataFrame(double_reading(2000)).to_csv("exams.csv", index=False)
        pd.DataFrame(follow_up(1000)).to_csv("risks.csv", index=False)
        frame[:100].to_csv("train.csv", index=False)
        frame[100:].to_csv("test.csv", index=False)
        cases = frame.assign(case=frame.index)
        long = cases.melt(
            ["case", "cancer", "new"], ["reader_1", "reader_2", "reader_3"], "reader", "rating"
        )
        long.to_csv("long.csv", index=False)
    return root


@pytest.fixture(autouse=True)
def _files(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path, dirs_exist_ok=True))


EXAMPLES = [
    example
    for command in (*tables.COMMANDS, *studies.COMMANDS)
    for example in re.findall(r"fastmedeval (?!demo)((?:.*\\\n)*.*)", command.__doc__)
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_in_the_help_run(example, tmp_path):
    page = [] if "--html" in example else ["--html", "o.html"]
    result = run(
        *shlex.split(example.replace("\\\n", "")), "--csv", "o.csv", "--markdown", "o.md", *page
    )
    unmet = "--require 'auroc.low>=0.85'" in example  # the true AUROC is only 0.856
    assert result.exit_code == (3 if unmet else 0)
    assert "NO" in result.stdout or not unmet
    assert (tmp_path / "o.md").read_text(encoding="utf-8").startswith("# ")
    assert len(pd.read_csv("o.csv").columns) > 2
    assert example.splitlines()[0] in run(example.split()[0], "--help").stdout


def test_subgroups(frame):
    flags = "--by site --reference site=2 --bands age=50,70 --crossed sex,age --metrics auroc"
    age = fme.bands(frame.age, [50, 70])
    by = {"site": frame.site.astype(str), "age": age, "sex,age": fme.crossed(frame.sex, age)}
    report = fme.evaluate(frame.cancer, frame.new, metrics="auroc", by=by, reference={"site": "2"})
    assert of(f"{BINARY} {flags}") == report.to_dict()
    frame.to_parquet("scores.parquet")
    typed = of(f"{BINARY} {flags}".replace(".csv", ".parquet"))
    assert [row["value"] for row in typed["differences"]] == [d.value for d in report.differences]


def test_sites_fairness_folds_and_margins(frame):
    flags = "--baseline old --threshold 0.5 --sites site --fairness sex --folds site --margin 0.05"
    found = of(f"{BINARY} {flags}")
    models, by = {"old": frame.old, "new": frame.new}, frame[["site", "sex"]]
    report = fme.evaluate(frame.cancer, models, baseline="old", threshold=0.5, by=by)
    pooled, gap = found["sites"][1]["pooled"], found["fairness"][1]["equal_opportunity"]
    assert pooled["low"] == report.sites("auroc", "site", model="new").pooled.low
    assert gap["high"] == report.fairness("sex", model="new").equal_opportunity.high
    assert found["folds"][0]["low"] == report.cross_validated("auroc", "site", model="old").low
    assert found["tests"][0]["pvalue"] == report.difference("auroc", margin=0.05).pvalue


def test_multiclass(frame):
    scores = frame[["p_mid", "p_low", "p_high"]]
    expected = fme.evaluate_multiclass(frame.grade, scores).to_dict()
    assert of("multiclass scores.csv --truth grade --score p_*") == expected
    listed = "multiclass scores.csv --truth grade --score p_mid,p_low,p_high"
    assert of(listed) == expected
    ordered = fme.evaluate_multiclass(frame.grade, scores, labels=["Low", "Mid", "High"])
    assert of(f"{listed} --labels low,mid,high") == ordered.to_dict()
    frame.assign(predicted_grade=frame.predicted_grade.str.upper()).to_csv("scores.csv")
    called = fme.evaluate_multiclass(frame.grade, frame.predicted_grade)
    assert of("multiclass scores.csv --truth grade --score predicted_grade") == called.to_dict()


def test_classes_that_look_like_yes_and_no_stay_apart():
    pd.DataFrame({"y": list("NFVaA") * 2, "p": list("NFVaAFNVaA")}).to_csv("beats.csv")
    found = of("multiclass beats.csv --truth y --score p --metrics accuracy")
    assert found["estimates"][0]["value"] == 0.8


def test_multilabel_matches_columns_by_name(frame):
    truth = {"mass": frame.y_mass, "edema": frame.y_edema}
    expected = fme.evaluate_multilabel(truth, frame[["prob_mass", "prob_edema"]])
    assert of("multilabel scores.csv --truth y_* --score prob_*") == expected.to_dict()
    partial = "multilabel scores.csv --truth y_* --score new,prob_mass"
    assert "--by-position" in refusal(*partial.split())


def test_regression_retrieval_and_raters(frame):
    raters = frame.filter(like="rater_")
    expected = {
        "regression scores.csv --truth age --score predicted_age": fme.evaluate_regression(
            frame.age, frame.predicted_age
        ),
        "retrieval scores.csv --relevance cancer --score new --query site --k 5": (
            fme.evaluate_retrieval(frame.cancer, frame.new, query=frame.site, k=5)
        ),
        "agreement scores.csv --ratings rater_*": fme.evaluate_agreement(raters),
        "by-rater scores.csv --ratings rater_* --score new": fme.evaluate_by_rater(
            raters, frame.new
        ),
    }
    for command, report in expected.items():
        assert of(command) == report.to_dict()


def test_readers_wide_and_long(frame):
    ratings = {"readers": frame.filter(like="reader_"), "new": frame.new}
    expected = fme.evaluate_readers(frame.cancer, ratings).to_dict()
    assert of("readers scores.csv --truth cancer --panel readers=reader_* --score new") == expected
    long = "readers long.csv --truth cancer --rating rating --reader reader --case case --score new"
    assert of(long) == expected
    pd.read_csv("long.csv")[:-1].to_csv("long.csv")
    assert "not every reader has read" in refusal(*long.split())


def test_monitor_with_late_labels_and_an_alarm(frame):
    late = frame.assign(cancer=frame.cancer.where(frame.index < 220))
    late.loc[182:, "new"] /= 10
    late.assign(date=late.date.dt.strftime("%d/%m/%Y")).to_csv("scores.csv")
    command = "monitor scores.csv --truth cancer --score new --time date --start 2024-07-01"
    expected = fme.monitor(late.cancer, late.new, time=late.date, start="2024-07-01")
    assert of(command) == expected.to_dict()
    assert run(*command.split(), "--fail-on-alarm").exit_code == 3


def test_a_leak_fails_the_split_check():
    assert run("check-splits", "train.csv", "test.csv", "--ids", "patient").exit_code == 0
    result = run("check-splits", "scores.csv", "--ids", "patient", "--split", "sex")
    assert (result.exit_code, "Patients are shared" in result.stdout) == (3, True)


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--require auroc.low>=0.6", 0),
        ("--require auroc.low>=0.6 --require brier.high<0.01", 3),
        ("--require auroc.low>0 --ci none", 3),
        ("--require groups.auroc>0.99 --by sex", 3),
        ("--require difference.auroc.low>-0.5 --baseline old", 0),
        ("--require precision_at_recall:0.9.low>0.1 --metrics precision_at_recall:0.9", 0),
        ("--require groups.auroc>0.5", 1),
        ("--require aucroc>0.5", 1),
        ("--require auroc.low", 1),
    ],
)
def test_requirements(flags, status, tmp_path):
    assert run(*f"{BINARY} {flags} --json out.json".split()).exit_code == status
    assert (tmp_path / "out.json").exists() == (status != 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--metrics ppv", "such as --threshold 0.5"),
        ("--json a --csv a", "same destination"),
        ("--bands age", "as in age=50,70"),
        ("--by patient", "use --bands"),
        ("--fairness sex", "needs a threshold"),
        ("--predictions test.csv", "go together"),
        ("--predictions test.csv --on patient --html test.csv", "is the input"),
    ],
)
def test_messages_speak_of_flags(flags, message):
    assert message in refusal(*f"{BINARY} {flags}".split())


def test_logits(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    logits, path = rng.normal(2 * np.eye(3)[y]), tmp_path / "logits.csv"
    table = pd.DataFrame(logits, columns=["p_0", "p_1", "p_2"])
    table.assign(grade=y, worst=1 * (y == 2)).to_csv(path, index=False)
    of_classes = "multiclass", path, "--truth", "grade", "--score", "p_*"
    assert "with --logits or --no-logits" in refusal(*of_classes)
    binary = "evaluate", path, "--truth", "worst", "--score", "p_2"
    for command, expected in (
        (of_classes, fme.evaluate_multiclass(y, logits, logits=True)),
        (binary, fme.evaluate(y == 2, logits[:, 2], logits=True)),
    ):
        run(*command, "--logits", "--json", tmp_path / "report.json")
        assert fme.load(tmp_path / "report.json")["brier"].value == pytest.approx(
            expected["brier"].value
        )
