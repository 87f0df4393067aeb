import datetime
import gzip
import io

import openpyxl
import pandas as pd
import pytest

from fastmedeval.cli.files import sources
from fastmedeval.cli.files.join import read_joined
from fastmedeval.cli.files.table import read_table
from tests.cli.running import document, refusal, run

ROWS = [["007", True, 0.9], [7, False, 0.25], [8, "no", "0,5"], [9, 1, 0.3]]
CSV = "id,y,p\n007,1,0.9\n7,0,0.25\n8,0,0.5\n9,1,0.3\n"
COLUMNS = ["--truth", "y", "--score", "p", "--cluster", "id", "--metrics", "auroc"]


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_the_text_files_result(tmp_path):
    rows = [["Results"], [], [None, " ID ", "y", "p"], [], *([None, *row] for row in ROWS)]
    rows[6][3] = 0.5
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)
    expected = document("evaluate", save(tmp_path / "a.csv", CSV), *COLUMNS)
    assert expected["samples"][0]["units"] == 4
    assert document("evaluate", path, *COLUMNS) == expected
    piped = run("evaluate", "-", *COLUMNS, input=gzip.compress(path.read_bytes()))
    assert "0.7500" in piped.stdout


def test_sheets_and_places_are_named(tmp_path):
    rows = [["id", "y", "p"], *ROWS]
    path = workbook(tmp_path / "a.xlsx", val=rows, test=rows)
    assert "name one with --sheet" in refusal("evaluate", path, *COLUMNS)
    assert "Did you mean 'test'" in refusal("evaluate", path, *COLUMNS, "--sheet", "tset")
    assert "row 4 of sheet 'test'" in refusal("evaluate", path, *COLUMNS, "--sheet", "Test")


def test_a_merged_cell_belongs_to_each_row(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", data=[["id", "y", "p"], *ROWS]))
    book["data"].merge_cells("A2:A4")
    book.save(tmp_path / "a.xlsx")
    (ids,) = read_table(tmp_path / "a.xlsx", ["id"]).given["id"]
    assert ids.ids().to_pylist() == ["007", "007", "007", "9"]


def test_damaged_files(tmp_path):
    whole = workbook(tmp_path / "a.xlsx", data=ROWS).read_bytes()
    parquet = pd.read_csv(io.StringIO(CSV)).to_parquet()
    for content, cause in (
        (whole[:200], "damaged or cut short"),
        (gzip.compress(CSV.encode())[:30], "damaged or cut short"),
        (parquet[:99], "Parquet magic bytes not found"),
        (b"\xd0\xcf\x11\xe0", "cannot be read as a workbook"),
    ):
        assert cause in refusal("evaluate", save(tmp_path / "cut", content), *COLUMNS)


def test_too_much_text_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 1000)
    path = save(tmp_path / "a.gz", gzip.compress(CSV.encode() * 100))
    assert "save it as Parquet" in refusal("evaluate", path, *COLUMNS)


def test_dropped_rows_are_counted(tmp_path):
    clean = document("evaluate", save(tmp_path / "a.csv", CSV), *COLUMNS)
    path = save(tmp_path / "b.csv", CSV + "10,,0.4\n11,1,NA\n")
    assert "line 6" in refusal("evaluate", path, *COLUMNS)
    found = document("evaluate", path, *COLUMNS, "--drop-missing")
    assert (found["dropped_rows"], found["estimates"]) == (2, clean["estimates"])
    assert "missing value: 2" in found["notes"][0]
    path = save(path, CSV.replace("007,1", "007,").replace("0.3", "x"))
    assert "line 5" in refusal("evaluate", path, *COLUMNS, "--drop-missing")


def joined(tmp_path, second):
    paths = save(tmp_path / "a.csv", "id,y\n007,1\n7,0\n"), save(tmp_path / "b", second)
    return read_joined(paths[0], {"b": paths[1]}, "id", ["y", "site"], ["y"])


def test_a_join_follows_the_ids(tmp_path):
    table = joined(tmp_path, "id;y;site\n7;0,2;B\n007;0,8;A\n")
    assert table.given["y"][0].numbers().tolist() == [1, 0]
    assert table.predicted["y"][0].numbers().tolist() == [0.8, 0.2]
    assert table.given["site"][0].ids().to_pylist() == ["A", "B"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7,1,A\n", r"1 id without a match; the first is in line 2 of .*a\.csv. It is '007'"),
        ("7,1,A\n007,1,A\n8,1,A\n", "1 id without a match; the first is in line 4 of .*b. "),
        ("7,1,A\n007,1,A\n7,1,A\n", "1 repeated id; the first is in line 4"),
    ],
)
def test_a_join_loses_no_row(tmp_path, rows, message):
    with pytest.raises(ValueError, match=message):
        joined(tmp_path, "id,y,site\n" + rows)


def days(tmp_path, *texts, date_format=None):
    path = save(tmp_path / "a.csv", "\n".join(f"1;{text}" for text in ("day", *texts)))
    return read_table(path, ["day"]).given["day"][0].days(date_format).tolist()


@pytest.mark.parametrize(
    "texts",
    [
        ("2024-03-01T23:30:00+02:00", "2024-03-25 08:00"),
        ("01/03/2024", "25/03/2024"),
        ("3/1/2024 8:00 AM", "3/25/2024 1:00 PM"),
        ("1.3.2024", "25.03.24"),
        ("Friday, March 1st, 2024", "25-Mar-24"),
        ("20240301", "2024/3/25"),
    ],
)
def test_dates(tmp_path, texts):
    assert days(tmp_path, *texts) == [datetime.date(2024, 3, 1), datetime.date(2024, 3, 25)]


def test_doubtful_dates_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"two ways; the first is in line 3.*--date-format"):
        days(tmp_path, "01/01/2024", "01/02/2024")
    with pytest.raises(ValueError, match="cannot be read as a date"):
        days(tmp_path, "25/03/2024", "03/26/2024")
    assert days(tmp_path, "01/02/2024 9:00", date_format="%d/%m/%Y") == [datetime.date(2024, 2, 1)]


def test_a_single_utf8_sign_is_not_taken_for_windows_text(tmp_path):
    path = save(tmp_path / "a.csv", "g,y,p\n\u22123.0,1,0.9\n\u22123.0,0,0.2\n")
    report = document("evaluate", path, "--truth", "y", "--score", "p", "--by", "g")
    assert report["samples"][1]["group"] == "\u22123.0"


@pytest.mark.parametrize("cell", ["0.5", " 5e-1 ", '"0.5"', '"0,5"', "", "NA", "nan", "-nan", "x"])
def test_scores_parsed_as_numbers_are_those_of_the_text(tmp_path, cell):
    def outcome(predicts_numbers):
        table = read_table(path, ["id"], ["p"], predicts_numbers=predicts_numbers)
        assert table.given["id"][0].ids().to_pylist() == ["1.10", "1.1"]
        try:
            return table.predicted["p"][0].numbers().tolist()
        except ValueError as error:
            return str(error)

    path = save(tmp_path / "scores.csv", f"id,p\n1.10,1\n1.1,{cell}\n")
    assert outcome(True) == outcome(False)
    assert (outcome(True) == [1, 0.5]) == ("5" in cell)


def test_a_score_that_is_also_a_group_keeps_its_spelling(tmp_path):
    path = save(tmp_path / "scores.csv", "p_a,p_b\n1.10,1\n1.1,2\n")
    table = read_table(path, ["p_a"], ["p_*"], predicts_numbers=True)
    assert [cells.is_text for cells in table.predicted["p_*"]] == [True, False]
