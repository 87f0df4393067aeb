"""No row is lost or changed in silence, and ordinary files are read as they are."""

import io
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmedeval.cli.files.join import read_joined
from fastmedeval.cli.files.sources import as_list, open_source
from fastmedeval.cli.files.table import read_columns, read_table
from tests.cli.running import document, refusal, run
from tests.cli.test_files import COLUMNS, CSV, save, workbook

FRAME = pd.read_csv(io.StringIO(CSV), dtype={"id": str})


def column(path, name, **options):
    return read_table(path, [name], **options).given[name][0]


@pytest.fixture
def expected(tmp_path):
    return document("evaluate", save(tmp_path / "clean.csv", CSV), *COLUMNS)["estimates"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "rows",
    [
        '0,1,5" mass|1,2,"odd|1,0,ok|0,3,ok|',
        '0,1,ok|1,2,"odd|1,0,ok|0,3,"odd|',
        '0,1,ok|1,2,"odd|1,0,ok|0,3,5" mass|1,1,ok',
        '0,1,ok|1,2,"odd|1,NA,ok|0,3,5"|1,1,ok|',
        '0,1,ok|1,2,"odd, really|0,3,5"|',
        '0,1,ok|1,"2,odd|0,3",ok|',
        '0,1,5" mass|1,2,"odd',
        '0,1,5" mass|1,2,"odd||',
    ],
)
def test_a_stray_quote_is_an_error(tmp_path, rows, newline):
    path = save(tmp_path / "a.csv", f"y,s,note|{rows}".replace("|", newline))
    with pytest.raises(ValueError, match="line 3 has a quotation mark that is not closed"):
        column(path, "y")


@pytest.mark.parametrize("order", [["y", "s", "note"], ["note", "y", "s"], ["y", "note", "s"]])
@pytest.mark.parametrize(
    "note",
    [
        "two\nlines",
        "Seen:\n1, 2, 3\n\nleft,right,both",
        'a "b"\nc, d',
        "x" * 140_000,
        "x" * 3_000_000,
    ],
    ids=len,
)
def test_long_cells_and_cells_of_several_lines(tmp_path, order, note):
    frame = pd.DataFrame({"y": [0, 1, 1], "s": [1, 2, None], "note": [note, "ok", note]})
    table = read_table(save(tmp_path / "a.csv", frame[order].to_csv(index=False)), order).given
    assert table["note"][0].ids().to_pylist() == [note, "ok", note]
    with pytest.raises(ValueError, match=f"in line {4 + 2 * note.count(chr(10))} of"):
        table["s"][0].numbers()


def test_inches_are_no_quotes(tmp_path):
    path = save(tmp_path / "a.csv", 'y,note\n0,5" mass\n1,ok\n1,2" by 3"\n')
    assert column(path, "note").ids().to_pylist() == ['5" mass', "ok", '2" by 3"']


def test_a_huge_value_is_shortened_in_a_message(tmp_path):
    path = save(tmp_path / "a.csv", CSV.replace("0.25", "x" * 140_000))
    assert len(refusal("evaluate", path, *COLUMNS)) < 400


@pytest.mark.parametrize(
    ("row", "flags"),
    [
        (["#N/A"] * 4, []),
        (["#REF!"] * 4, ["--drop-missing"]),
        ([5, 1, 0.5, "#REF!"], ["--by", "g"]),
        ([5, 1, 0.5, "#N/A"], ["--by", "g"]),
        (["#VALUE!", 1, 0.5, "A"], []),
        ([5, 1, "#DIV/0!", "A"], ["--drop-missing"]),
    ],
)
def test_error_cells_are_errors_with_their_row(tmp_path, row, flags):
    rows = [["id", "y", "p", "g"], [1, 0, 0.1, "#1"], row, [2, 1, 0.7, "A"]]
    book = workbook(tmp_path / "a.xlsx", data=rows)
    assert "row 3 of sheet 'data'" in refusal("evaluate", book, *COLUMNS, *flags)
    text = save(tmp_path / "a.csv", "\n".join(",".join(map(str, own)) for own in rows))
    assert "line 3 of" in refusal("evaluate", text, *COLUMNS, *flags)


def test_a_row_of_totals_is_no_measurement(tmp_path):
    rows = "".join(f"P{n},{n},{n + 1}\n" for n in range(1, 8))
    path = save(tmp_path / "a.csv", f"id,y,p\n{rows}Total,28,35\n")
    assert "line 9" in refusal("regression", path, "--truth", "y", "--score", "p")


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


R_TABLE = (
    '"id" "y" "p" "a note"\n"1" "007" 1 0.9 "5\\" mass"\n"2" "7" 0 0.25 NA\n'
    '"3" "8" 0 0.5 "a, b"\n"4" "9" 1 0.3 ""\n'
)
ORDINARY = {
    "write.table": R_TABLE,
    "write.table without quotes": FRAME.to_csv(sep=" ", index_label=False),
    "write.table without row names": FRAME.to_csv(sep=" ", index=False),
    "write.table with tabs": FRAME.to_csv(sep="\t", index_label=False),
    "write.table with commas": FRAME.set_axis(list("abcd")).to_csv(index_label=False, quoting=2),
    "header with trailing commas": CSV.replace("p\n", "p,,\n"),
    "rows with trailing commas": CSV.replace("\n", ",\n").replace("p,", "p"),
    "title that names the columns": "id y p\n" + CSV,
    "zip": zipped(**{"out/a.csv": CSV, "__MACOSX/out/._a.csv": "x"}),
    "zipped Parquet": zipped(a=FRAME.to_parquet()),
}


@pytest.mark.parametrize("content", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_files(tmp_path, expected, content):
    assert document("evaluate", save(tmp_path / "a", content), *COLUMNS)["estimates"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace(".", ","), "line 2 has 4 fields, but the header has 3"),
        (zipped(a=CSV, b=CSV), "an archive of 2 files"),
    ],
    ids=["decimal commas are no row names", "archive"],
)
def test_doubtful_files(tmp_path, content, message):
    assert message in refusal("evaluate", save(tmp_path / "a", content), *COLUMNS)


def test_a_folder_of_parts(tmp_path, expected):
    folder = tmp_path / "parts"
    FRAME.to_parquet(folder, partition_cols=["id"])
    save(folder / "_SUCCESS", "")
    assert document("evaluate", folder, *COLUMNS)["estimates"] == expected
    assert column(folder, "id").ids().to_pylist() == ["007", "7", "8", "9"]
    part = next(folder.glob("id=8/*"))
    assert "is the input" in refusal("evaluate", folder, *COLUMNS, "--json", part)
    pq.write_table(pa.table({"y": [0, 1], "p": [0.5, None]}), part)
    assert "row 2 of id=8" in refusal("evaluate", folder, *COLUMNS)
    save(part, "cut short")
    assert "Parquet" in refusal("evaluate", folder, *COLUMNS)


def test_parts_follow_their_numbers(tmp_path):
    for number in range(12):
        pq.write_table(pa.table({"n": [number]}), tmp_path / f"part.{number}.parquet")
    assert column(tmp_path, "n").numbers().tolist() == list(range(12))


UUIDS = [uuid.UUID(int=n << 120).bytes for n in (9, 10, 200, 201)]


@pytest.mark.parametrize(
    "ids",
    [
        pa.array(UUIDS, pa.uuid()),
        pa.array(UUIDS, pa.binary(16)),
        pa.array([b"\t", b"\n", b" ", b"NA"]),
        pa.array([b"007", b"7", b"8", b"9"]).dictionary_encode(),
    ],
    ids=["uuid", "fixed", "bytes", "text"],
)
def test_binary_ids(tmp_path, expected, ids):
    pq.write_table(pa.table({"id": ids, "y": FRAME.y, "p": FRAME.p}), path := tmp_path / "a")
    assert document("evaluate", path, *COLUMNS)["estimates"] == expected
    assert run("check-splits", path, "--ids", "id", "--split", "y").exit_code == 0


def test_parquet_keeps_nulls_and_precision(tmp_path):
    scores = {kind: np.array([0.1, 0, 0.3], kind) for kind in ("float16", "float32")}
    gaps = {"text": ["0.1", None, "0.3"], "number": [0.1, None, 0.3]}
    encoded = {name: pa.array(own).dictionary_encode() for name, own in gaps.items()}
    pq.write_table(pa.table(scores | encoded), path := tmp_path / "a")
    for name in scores:
        assert column(path, name).numbers().dtype == name
    for name in gaps:
        with pytest.raises(ValueError, match="1 missing value; the first is in row 2"):
            column(path, name).numbers()


def test_dates_are_no_numbers(tmp_path):
    FRAME.assign(y=pd.date_range("2024-01-01", periods=4)).to_parquet(path := tmp_path / "a")
    assert "'y' must be numeric" in refusal("regression", path, "--truth", "y", "--score", "p")


def join(tmp_path, first, second):
    paths = tmp_path / "a", tmp_path / "b"
    for path, ids in zip(paths, (first, second), strict=True):
        pq.write_table(pa.table({"id": ids, "n": range(len(ids))}), path)
    table = read_joined(paths[0], {"b": paths[1]}, "id", [], ["n"])
    return table.predicted["n"][0].numbers().tolist()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["101", "102"], ["102.0", "101.00"]),
        ([101, 123456789012], [123456789012.0, 101.0]),
        (["101.0", "7"], [7, 101]),
        (["Z\u00fc", "a"], ["a", "Zu\u0308"]),
        ([str(uuid.UUID(bytes=own)) for own in UUIDS[:2]], pa.array(UUIDS[1::-1], pa.uuid())),
    ],
)
def test_a_join_knows_an_id_by_its_value(tmp_path, first, second):
    assert join(tmp_path, first, second) == [1, 0]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (["007"], [7], "without a match"),
        (["1.10"], ["1.1"], "without a match"),
        (["101", "101.0"], ["101", "102"], "repeated id"),
        (["1.23457E+12"], ["1.23457E+12"], "spreadsheet has rounded"),
        ([2**24 + 2], np.float32([2**24 + 2]), "cannot hold every digit"),
    ],
)
def test_a_join_refuses_doubtful_ids(tmp_path, first, second, message):
    with pytest.raises(ValueError, match=message):
        join(tmp_path, first, second)


def test_encodings_are_named(tmp_path):
    city = "\u041c\u043e\u0441\u043a\u0432\u0430"
    text = f"y,p,g\n1,0.9,{city}\n0,0.2,{city}\n"
    command = "evaluate", tmp_path / "a.csv", "--truth", "y", "--score", "p", "--by", "g"
    save(command[1], text.encode("cp1251"))
    assert "Windows-1252; if letters look wrong" in document(*command)["notes"][0]
    found = document(*command, "--encoding", "windows-1251")
    assert found["samples"][1]["group"] == city
    assert found["notes"][0].endswith("a.csv was read as windows-1251.")
    assert "not text in utf-8" in refusal(*command, "--encoding", "utf-8")
    assert "no encoding of text" in refusal(*command, "--encoding", "zip")
    save(command[1], text.encode("utf-16"))
    assert "read as UTF-16" in document(*command)["notes"][0]
    assert "UTF-16" in run("check-splits", command[1], "--ids", "p", "--split", "y").stdout
    save(command[1], text.encode("utf-8-sig"))
    assert "was read as" not in str(document(*command)["notes"])


def test_a_list_without_a_header(tmp_path):
    for content in ("1.3.6\n1.3.7\n", "case\n1.3.6\n1.3.7\n"):
        path = Path(save(tmp_path / "a.csv", content))
        (cases,) = read_columns(as_list(open_source(path, ["case"]), "case"), ["case"], path)[
            "case"
        ]
        assert cases.ids().to_pylist() == ["1.3.6", "1.3.7"]
        assert bool(cases.notes) != content.startswith("case")
