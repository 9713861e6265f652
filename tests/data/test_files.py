import datetime as dt
import gzip
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from treewright import Note, TreewrightError, read_table
from treewright.data.encoding import encode
from treewright.data.files import read_batches
from treewright.data.formats import delimited, parquet
from treewright.data.make_table import make_table, table_from_file

pytestmark = pytest.mark.filterwarnings("error", "ignore::treewright.Note")

CLEAN = "city,pay,day,y\nOslo,1234.5,2026-04-03,a\n城市,2,2026-04-25,b\nNA,,2026-01-02,a\n"
ROWS = [
    ("Oslo", 1234.5, dt.date(2026, 4, 3), "a"),
    ("城市", 2.0, dt.date(2026, 4, 25), "b"),
    ("NA", None, dt.date(2026, 1, 2), "a"),
]
GERMAN = "city;pay;day;y\nOslo;1.234,5;03.04.2026;a\n城市;2;25.04.2026;b\nNA;;02.01.2026;a\n"
AS_SAVED = {
    "semicolons": GERMAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "declared": "sep=|\n" + CLEAN.replace(",", "|"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Pay, by city\n\n" + CLEAN,
    "padded title": "Pay,,,\nMade:,2026,,\n,,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , ").replace("a\n", '"a"\n'),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "empty margin": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "total": CLEAN + "Total,1236.5,,\n",
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace(",,", ",?,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return content.getvalue()


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, form):
    clean, path = table_from_file(write(CLEAN, "clean.csv")), write(AS_SAVED[form])
    frame, table = read_table(path), table_from_file(path)
    assert (frame.columns, frame.rows()) == (["city", "pay", "day", "y"], ROWS)
    assert_array_equal(table.values, clean.values)
    if form != "empty rows":
        assert_array_equal(encode(clean.schema, read_table(path, schema=clean.schema)), clean.values)
    assert_array_equal(encode(table.schema, read_table(path.with_name("clean.csv"), schema=table.schema)), clean.values)


def test_other_formats_read_like_the_clean_file(write, tmp_path, monkeypatch):
    clean = table_from_file(write(CLEAN))
    read_table(write(CLEAN)).write_parquet(tmp_path / "t[1].parquet")
    arff = (
        "% a\n@RELATION r\n@attribute city {Oslo, 城市, NA}\n@attribute 'pay' REAL\n@attribute day date 'dd/MM/yyyy'\n"
        "@attribute y {a,b}\n@data\n'Oslo', 1234.5, 03/04/2026, a % b\n城市,2,25/04/2026,b\n{0 NA, 1 ?, 2 02/01/2026}\n"
    )
    sheets = workbook(Notes=[["Read me"]], Data=[["Title"], [], ["city", "pay", "day", "y"], *ROWS])
    for path in (tmp_path / "t[1].parquet", write(arff, "t.arff"), write(sheets, "t.XLSX")):
        assert read_table(path).rows() == ROWS
        assert_array_equal(table_from_file(path).values, clean.values)
        assert_array_equal(encode(clean.schema, read_table(path, schema=clean.schema)), clean.values)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_table("-").rows() == ROWS


def test_a_workbook_keeps_every_digit_and_every_code(write):
    rows = [(1e-12, "01001", dt.time(3, 4), True), (0.1234567890123, 1001, dt.time(13), False)]
    path = write(workbook(A=[["x"], [1]], B=[["x", "zip", "at", "ok"], *rows]), "t.xlsx")
    assert read_table(path, sheet="B").rows() == [rows[0], (rows[1][0], "1001", *rows[1][2:])]
    assert read_table(path, sheet=1).rows() == [(1,)]
    with pytest.raises(TreewrightError, match="'A', 'B'"):
        read_table(path, sheet="Other")


@pytest.mark.parametrize("header", ["inf,25%,age,y", "0,1,2,3", "2000,2005,2010,y", ",b,,y"])
def test_odd_names_are_still_a_header(write, header):
    assert read_table(write(header + "\n1,2,3,4\n5,6,7,8\n"), header_row=1 if ",," in header else None).height == 2


def test_the_index_of_pandas_is_not_taken_for_the_target(tmp_path):
    frame = pd.DataFrame({"key": ["p", "q", "r"], "x": [1, 2, 3], "y": ["a", "b", "a"]}, index=[5, 3, 9])
    for written in (frame, frame.set_index("key")):
        written.to_parquet(tmp_path / "t.parquet")
        schema = table_from_file(tmp_path / "t.parquet").schema
        assert (schema.names, schema.target.name) == (("key", "x"), "y")


def test_options(write):
    assert read_table(write(CLEAN.encode("gbk")), encoding="gbk").rows() == ROWS
    assert read_table(write(CLEAN.encode("utf-16")), encoding="utf-16").rows() == ROWS
    assert read_table(write("a b\n1  2\n"), delimiter="space").rows() == [(1, 2)]
    assert read_table(write("a;b\n1,234;x\n"), decimal=",").rows() == [(1.234, "x")]
    assert read_table(write("a\n03/04/2026\n"), date_format="month-first").item() == dt.date(2026, 3, 4)
    assert read_table(write("a,b\n20260403,7\n"), date_format="%Y%m%d").rows() == [(dt.date(2026, 4, 3), 7)]
    assert read_table(write("a,b\nc,d\n1,2\n"), header_row=2).columns == ["c", "d"]
    assert read_table(write("1.5,a\n"), header_row=0).to_dicts() == [{"x0": 1.5, "x1": "a"}]
    frame = read_table(write("a,b\n10,1\n9,2\n"), categorical=["a"])
    assert [column.categories for column in make_table(frame, [0, 1]).schema.columns] == [("10", "9"), ()]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.encode("gbk"), "t.csv", "--encoding"),
        (CLEAN.encode("utf-16-le"), "t.csv", "--encoding"),
        ("a,y\n1,p\n".encode("utf-16-be"), "t.csv", "--encoding"),
        ("", "t.csv", "empty"),
        ("a,b\n", "t.csv", "no rows"),
        ("a\n1\n", "t.csv", "besides the target"),
        ("a,a,y\n1,2,3\n", "t.csv", "Two columns are named 'a'"),
        (CLEAN + "Lima,3\n", "t.csv", "Line 5 has 2 cells"),
        (CLEAN + "Lima,3,,b,c\n", "t.csv", "Line 5 has 5 cells"),
        (CLEAN.replace("城市,2,2026-04-25,b", '城市,2,2026-04-25,"b'), "t.csv", "Line 3 opens a quote"),
        ('a,y\n1,"p\n2,q\n3,"p"\n', "t.csv", "Line 2 opens a quote"),
        ("5.1,3.5,a\n4.9,3.0,b\n", "t.csv", "--header-row 0"),
        ("sun,hot,no\nsun,mild,yes\nrain,hot,no\n", "t.csv", "--header-row 0"),
        ("a;y\n1,234;x\n", "t.csv", "--decimal"),
        ("a,y\n03/04/2026,x\n", "t.csv", "--date-format"),
        (gzip.compress(CLEAN.encode())[:-9], "t.csv.gz", "cut short"),
        ("PAR1 no", "t.parquet", "Parquet"),
        ("no", "t.xlsx", "workbook"),
        ("[]", "t.json", "Use CSV"),
        ("@attribute a real\n@attribute y {p}\n@data\nx,p\n", "t.arff", "Line 4: 'x'"),
        ("@attribute a relational\n@data\n", "t.arff", "Line 1"),
    ],
)
def test_a_bad_file_gets_one_line(write, content, name, message):
    path = write(content, name)
    with pytest.raises(TreewrightError, match=message) as raised:
        table_from_file(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert "\n" not in str(raised.value)


def test_a_bad_path_or_option(write, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(TreewrightError, match="Check the path"):
            read_table(path)
    for option in ("encoding", "delimiter", "decimal", "date_format", "sheet", "header_row"):
        with pytest.raises(TreewrightError, match=option.partition("_")[0]):
            read_table(write(CLEAN), **{option: "wrong"})


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ("1 0", (0, 1)),
        ("1.0 0.0", (0.0, 1.0)),
        ("1 1.0 0", (0, 1)),
        ("true false", ("false", "true")),
        ("+1 -1", ("+1", "-1")),
    ],
)
def test_labels_keep_the_spelling_of_the_file(write, cells, classes):
    table = table_from_file(write("x,y\n" + "".join(f"1,{cell}\n" for cell in cells.split() * 3)))
    assert repr(table.schema.target.categories) == repr(classes)


def test_the_roles_of_columns(write):
    lines = "".join(f"{row};{'ab'[row % 2]};1,250;z;0,5\n" for row in range(50))
    with pytest.warns(Note, match="Unnamed: 0"):
        table = table_from_file(write(";y;w;skip;x\n" + lines), "y", weight="w", ignore=["skip"])
    assert (table.schema.names, table.schema.target.name, table.weights[0]) == (("x",), "y", 1.25)


def test_rows_to_predict_stay_as_typed_and_none_is_lost(write):
    schema = table_from_file(write("zip,n,y\n01001,1,a\n1001,2,b\n")).schema
    frame = read_table(write("n,zip,note\n,,\n 2,1001,?\n,,\n"), schema=schema)
    assert frame.rows() == [(None, None, None), (" 2", "1001", "?"), (None, None, None)]
    assert encode(schema, frame)[1].tolist() == [1, 2]
    assert read_table(write("n\n1\n\n3\n"), schema=schema).height == 3
    assert [frame.shape for frame in read_batches(write("zip,n\n"), schema)] == [(0, 2)]


def test_options_at_predict_overrule_the_schema(write):
    schema = table_from_file(write("day,n,y\n25/04/1970,0.5,a\n")).schema
    assert encode(schema, read_table(write('day,n\n03/04/1970,"1,234"\n'), schema=schema)).tolist() == [[92, 1234]]
    path = write("day;n\n03/04/1970;1,234\n")
    with pytest.raises(TreewrightError, match="--decimal"):
        read_table(path, schema=schema)
    assert encode(schema, read_table(path, schema=schema, date_format="month-first", decimal=",")).tolist() == [
        [62, 1.234]
    ]


LATE_SURPRISES = ["7", "0.5", "NA", " 3 ", "007", "oops", "1,234", "inf", str(2**60), '"a\nb"', "5'10\"", '"x;y"', ""]


@pytest.mark.parametrize("late", LATE_SURPRISES)
@pytest.mark.parametrize(("mark", "in_fractions"), [(".", False), (".", True), (",", False), (",", True)])
def test_a_long_file_reads_as_it_would_in_one_block(write, monkeypatch, late, mark, in_fractions):
    rows = [f"{row};{row}{mark}25;{'pq'[row % 2]};{row % 3}{mark}0" for row in range(1000, 2500)]
    rows[1200] = f"1;{late};p;1{mark}0" if in_fractions else f"{late};1{mark}5;{late};1{mark}0"
    rows[700:700] = [";;;", ""]
    path = write("a;b;c;y\r\n" + "\r\n".join(rows) + "\r\nTotal;9999999;;\r\n")

    def outcome():
        try:
            table = table_from_file(path, keep_identifiers=True)
        except TreewrightError as error:
            return str(error)
        return repr(table.schema), table.values.tobytes(), table.target.tolist(), read_table(path).rows()

    expected = outcome()
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 1000)
    monkeypatch.setattr(delimited, "BLOCK", 6000)
    assert outcome() == expected


@pytest.mark.parametrize("seed", range(60))
def test_reading_numbers_and_reading_ahead_change_nothing(write, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    rows = [[f"{row}.25", "pq"[row % 2], f"{row}.5" if seed % 2 else str(row)] for row in range(400)]
    cells = [
        "",
        "NA",
        " 3",
        "3 ",
        '"4.5"',
        "007",
        "1e3",
        "-0",
        "1.000",
        str(2**60 + 1),
        "oops",
        '"' + "a,b\n" * 500 + '"',
        "1,2",
    ]
    for row in rng.integers(110, 400, 2):
        rows[row][rng.integers(3)] = rng.choice(cells)
    rows[rng.integers(110, 400)] = [[], [""] * 3, ["1.5", "p"], rows[0], rows[0], rows[0]][seed % 6]
    path = write(["\n", "\n", "\n", "\r\n", "\r"][seed % 5].join(["a,b,c", *map(",".join, rows)]))
    schema = make_table({"a": [1, 2], "b": ["p", "q"], "c": [1, 2]}, [0, 1]).schema

    def outcome(read):
        try:
            return read().tobytes()
        except TreewrightError as error:
            return str(error)

    readers = [
        lambda: table_from_file(path, "b").values,
        lambda: np.concatenate([encode(schema, frame) for frame in read_batches(path, schema, ["a", "c"])]),
    ]
    expected = list(map(outcome, readers))
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 100)
    monkeypatch.setattr(delimited, "BLOCK", 700)
    assert list(map(outcome, readers)) == expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_cells_of_many_lines_cross_blocks_and_blocks_stay_small(write, monkeypatch, end):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 100)
    monkeypatch.setattr(delimited, "BLOCK", 500)
    rows = [(str(row), f"a,b{end}" * (row % 30) + "c") for row in range(300)]
    text = f"n,text{end}" + "".join(f'{n},"{cell}"{end}' for n, cell in rows)
    schema = make_table({"n": [1, 2]}, [0, 1]).schema
    batches = list(read_batches(write(text), schema))
    assert pl.concat(batches).rows() == rows
    assert max(map(len, batches)) < 30
    with pytest.raises(TreewrightError, match=f"Line {text.count(end) + 1} opens a quote"):
        read_table(write(text + f'1,"a{end}' + f"2,b{end}" * 300))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_later_blocks_come_as_floats_where_asked(write, monkeypatch, end):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 100)
    schema = make_table({"a": [1, 2], "b": [1, 2]}, [0, 1]).schema
    *_, last = read_batches(write(f"a,b{end}" + f"1.50,007{end}" * 400), schema, ["a"])
    assert last.row(-1) == (1.5, "007")


@pytest.mark.parametrize(
    ("ending", "settings"), [("", {}), (",", {}), (",1", {"target": "y"}), (",1", {"weight": "w"})]
)
def test_the_classes_of_a_long_file_keep_their_spelling(write, monkeypatch, ending, settings):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 100)
    path = write(f"a,y{ending.replace('1', 'w')}\n" + f"0,+1{ending}\n1,-1{ending}\n" * 200)
    assert table_from_file(path, **settings).schema.target.categories == ("+1", "-1")


def test_an_endless_line_is_refused_unread(write, monkeypatch):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 100)
    monkeypatch.setattr(delimited, "LONGEST_LINE", 1000)
    with pytest.raises(TreewrightError, match="over 1,000 characters"):
        read_table(write("a,b\n1," + "x" * 5000))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_batches_cover_the_file_and_know_their_rows(tmp_path, monkeypatch, name):
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 1000)
    monkeypatch.setattr(delimited, "BLOCK", 3000)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1000)
    frame = pl.DataFrame({"x": [*map(str, range(3000)), "oops"], "note": "a"})
    (frame.write_csv if name == "t.csv" else frame.write_parquet)(tmp_path / name)
    schema = make_table({"x": [1, 2]}, [0, 1]).schema
    *batches, last = read_batches(tmp_path / name, schema)
    assert len(batches) > 3
    assert pl.concat([*batches, last]).equals(frame)
    values = np.concatenate([encode(schema, batch) for batch in batches])
    assert values[:, 0].tolist() == list(range(len(values)))
    with pytest.raises(TreewrightError, match="row 3001: 'oops'"):
        encode(schema, last)
