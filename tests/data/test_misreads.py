"""Cells that could be misread: each is read as it was meant, or refused by name."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import treewright as tw
from treewright import Note, TreewrightError, read_table
from treewright.data.encoding import encode, encode_row
from treewright.data.files import read_batches
from treewright.data.formats import delimited
from treewright.data.make_table import make_table, table_for, table_from_file

pytestmark = pytest.mark.filterwarnings("error", "ignore::treewright.Note")


@pytest.fixture(params=["short", "long"])
def length(request, monkeypatch):
    """Makes a file of over sixteen lines a long one, which polars splits."""
    if request.param == "long":
        monkeypatch.setattr(delimited, "FIRST_BLOCK", 20)
        monkeypatch.setattr(delimited, "BLOCK", 3000)


def sheet(columns, **options):
    """A workbook with a column for each name: its number format and its values."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options) as book:
        page = book.add_worksheet()
        for place, (name, (form, values)) in enumerate(columns.items()):
            page.write(0, place, name)
            page.write_column(1, place, values, book.add_format({"num_format": form}))
    return content.getvalue()


def lines(header, *columns, delimiter=","):
    return "\n".join([header, *(delimiter.join(map(str, row)) for row in zip(*columns, strict=True))]) + "\n"


def read(cells, name="x"):
    table = make_table({name: cells}, np.arange(len(cells)) % 2)
    return [table.schema.columns[0].decode(value) for value in table.values[:, 0]]


def to_predict(schema, path, **options):
    """The encoded rows, which must be the same whether numbers come as text or as floats."""
    values = encode(schema, read_table(path, schema=schema, **options))
    batches = read_batches(path, schema, schema.names, **options)
    assert_array_equal(np.concatenate([encode(schema, batch) for batch in batches]), values)
    return values


@pytest.mark.parametrize(
    ("form", "shown", "stored"),
    [("0%", ["12%", "150%", "-7%"], [0.12, 1.5, -0.07]), ("0.0%", ["12,3 %", "0,7 %", "100,0 %"], [0.123, 0.007, 1])],
)
def test_percentages_are_the_same_in_a_sheet_and_its_csv_file(write, form, shown, stored):
    paths = (
        write(lines("x;y", shown, "aba", delimiter=";")),
        write(sheet({"x": (form, stored), "y": ("@", "aba")}), "t.xlsx"),
    )
    for table in map(table_from_file, paths):
        for values in (table.values, *(to_predict(table.schema, path) for path in paths)):
            assert values[:, 0].tolist() == stored


def test_a_percentage_that_may_have_lost_its_sign_is_refused():
    assert read(["12%", "0", "0.5"]) == [0.12, 0, 0.5]
    with pytest.raises(TreewrightError, match="row 2: '15' has no percent sign"):
        read(["12%", "15", "20%"])


GERMAN, WHOLE = "a;b;y\n1.234,5;0,5;p\n2;1,5;q\n", "a;b;y\n1;2;p\n3;4;q\n"
ENGLISH, SWISS, QUOTED = "a,b,y\n1.5,2,p\n", "a;b;y\n1.5;2;p\n", 'a,b,y\n"1.234,5","0,5",p\n'


@pytest.mark.parametrize(
    ("fitted_on", "row", "meant"),
    [
        (GERMAN, "1.250,0.5", 1.25),
        (GERMAN, "1.250,7", 1.25),
        (GERMAN, '"1,250",0.5', 1250),
        (GERMAN, '1.250,"0,5"', None),
        (GERMAN, "1.250;7", 1250),
        (GERMAN, "1.250;0.5", None),
        (GERMAN, "1.250\t0.5", 1.25),
        (WHOLE, "1.500;0,5", 1500),
        (WHOLE, "1.500;7", None),
        (ENGLISH, "1.500;0,5", 1500),
        (ENGLISH, "1,500;7", None),
        (ENGLISH, '"1,500",7', 1500),
        (SWISS, "1.500;7", 1.5),
        (SWISS, "1.500;0,5", None),
        (QUOTED, "1.250,7", 1250),
    ],
)
@pytest.mark.usefixtures("length")
def test_the_decimal_mark_comes_from_the_model_and_the_form_of_the_file(write, fitted_on, row, meant):
    schema, delimiter = (
        table_from_file(write(fitted_on, "fit.csv")).schema,
        next(mark for mark in ";\t," if mark in row),
    )
    path = write(f"a{delimiter}b\n" + f"{row}\n" * 30)
    if meant is None:
        with pytest.raises(TreewrightError, match=r"'a', row 1: '1.[25][05]0'.*--decimal"):
            to_predict(schema, path)
    else:
        assert set(to_predict(schema, path)[:, 0]) == {meant}


def test_a_neighbouring_row_never_changes_a_number(write):
    schema = table_from_file(write(GERMAN)).schema
    for neighbour in ("1.25", "7", "1.000", "NA"):
        assert to_predict(schema, write(f"a,b\n1.250,1\n{neighbour},1\n"))[0, 0] == 1.25
    assert encode(schema, {"a": ["1.250", "2,5"], "b": ["1.5", "2,5"]}).tolist() == [[1250, 1.5], [2.5, 2.5]]
    with pytest.raises(TreewrightError, match=r"row 1: '1\.250' could hold"):
        encode(schema, {"a": ["1.250", "2.5"], "b": [1, 2]})


def test_a_number_stored_in_a_workbook_has_no_thousands_mark(write):
    path = write(sheet({"a": ("0.000", [1.234, 2.345]), "b": ("@", ["0,5", "1,5"]), "y": ("@", "pq")}), "t.xlsx")
    for values in (table_from_file(path).values, to_predict(table_from_file(write(GERMAN)).schema, path)):
        assert values.tolist() == [[1.234, 0.5], [2.345, 1.5]]


def test_two_digit_years(write):
    births = [dt.date(1950, 6, 1), dt.date(1999, 12, 25), dt.date(2005, 1, 2)]
    assert read(["06/01/50", "12/25/99", "01/02/05"], "birth_date") == births
    assert read(["1-Jun-50", "25-Dec-99", "2-Jan-05"], "DOB") == births
    path = write("hired,y\n06/01/68,a\n12/25/99,b\n")
    for options in ({}, {"date_format": "%m/%d/%y"}):
        with pytest.raises(TreewrightError, match=r"'hired', row 1: '06/01/68' could be in 1968 or 2068.*--first-year"):
            read_table(path, **options)
        assert read_table(path, first_year=1930, **options).item(0, 0) == dt.date(1968, 6, 1)


@pytest.mark.parametrize(("years", "meant"), [((1940, 2005), 1950), ((2025, 2060), 2050), ((1900, 2020), None)])
def test_the_training_dates_give_the_century_at_predict(years, meant):
    schema = make_table({"x": [dt.date(year, 1, 1) for year in years]}, [0, 1]).schema
    if meant is None:
        with pytest.raises(TreewrightError, match="'1 Jun 50' is not a date"):
            encode_row(schema, ["1 Jun 50"])
    else:
        assert schema.columns[0].decode(encode_row(schema, ["1 Jun 50"])[0]) == dt.date(meant, 6, 1)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.arange(190) / 4, ["<5", "ND", "pending", "trace", "lost"]),
        (np.arange(30), [">100", "<0.1", "refused", "don't know", "other", "tbd", "later"]),
        ([dt.date(2026, 1, day) for day in range(1, 29)], ["open", "never", "soon", "tbd", "unknown"]),
    ],
)
@pytest.mark.usefixtures("length")
def test_words_among_numbers_are_refused_until_listed_as_missing(write, values, words):
    cells = [*values, *words * 2]
    path = write(lines("x,y", cells, np.arange(len(cells)) % 2))
    with pytest.raises(TreewrightError, match=f"'x', row .*{min(words)}.*--missing"):
        table_from_file(path)
    table = table_from_file(path, missing=words)
    assert np.isnan(table.values[:, 0]).tolist() == [False] * len(values) + [True] * 2 * len(words)
    assert read_table(path, missing=words)["x"].to_list() == [*values, *[None] * 2 * len(words)]
    assert_array_equal(to_predict(table.schema, path), table.values)
    assert_array_equal(encode(table.schema, pd.read_csv(path)), table.values)


def test_codes_that_are_mostly_numbers_stay_categories():
    codes = [*map(str, range(400, 460)), *(f"V{number}" for number in range(10, 20))] * 2
    with pytest.warns(Note, match="'V10' are not numbers"):
        assert read(codes) == codes


@pytest.mark.parametrize("mark", ["-", ".", "--", "—"])
def test_a_dash_or_a_point_is_missing_among_numbers_and_dates(mark):
    assert read(["1.5", mark, "3"]) == [1.5, None, 3]
    assert read(["2026-01-02", mark]) == [dt.date(2026, 1, 2), None]
    assert read(["+", mark]) == ["+", mark]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
@pytest.mark.usefixtures("length")
def test_a_number_that_stands_for_a_missing_value(tmp_path, name):
    frame = pl.DataFrame(
        {"x": [1.5, -999.0] * 15, "n": [-999, 2] * 15, "t": ["a", "ND"] * 15, "y": ["p", "q", "ND"] * 10}
    )
    path, missing = tmp_path / name, [-999, "ND"]
    {"t.csv": frame.write_csv, "t.parquet": frame.write_parquet, "t.xlsx": frame.write_excel}[name](path)
    assert read_table(path, missing=missing).rows()[1:3] == [(None, 2, None, "q"), (1.5, None, "a", None)]
    table, expected = table_from_file(path, missing=missing), [[1.5, np.nan, 0], [np.nan, 2, np.nan]]
    assert table.schema.target.categories == ("p", "q")
    plain = make_table(read_table(path, missing=missing).drop("y"), frame["y"]).schema
    for values in (table.values, to_predict(table.schema, path), to_predict(plain, path, missing=missing)):
        assert_array_equal(values[:2], expected)
    assert_array_equal(encode(table.schema, frame)[:2], expected)
    assert_array_equal([encode_row(table.schema, row) for row in frame.to_dicts()[:2]], expected)


AMOUNTS, COUNTS = [number * 7 % 23 + 0.5 for number in range(400)], [number % 9 for number in range(400)]
SUMS = f"{sum(AMOUNTS)},{sum(COUNTS)}"
MEANS = f"{np.mean(AMOUNTS):.2f},{np.mean(COUNTS):.2f}"


@pytest.mark.parametrize(
    "footer",
    [
        f",{SUMS}",
        f"Total,{SUMS}\nAverage,{MEANS}",
        f"\nGrand Total:,{SUMS}\nMin,0.5,0\nMax,22.5,8\n",
        f"合计,{sum(AMOUNTS)},",
        "\nSource: the sales ledger",
    ],
)
@pytest.mark.usefixtures("length")
def test_rows_below_the_table_are_left_out(write, footer):
    clean = lines("shop,amount,n", "pq" * 200, AMOUNTS, COUNTS)
    table, path = table_from_file(write(clean, "clean.csv")), write(clean + footer + "\n")
    with pytest.warns(Note, match="Left out the last"):
        assert_array_equal(table_from_file(path).values, table.values)
    assert_array_equal(to_predict(table.schema, path), table.values)


@pytest.mark.parametrize("last", [",22.5,8", ",9000,3", "Average,3.5,1", "Total,3.5,1", "Max,22.5,8", "r,,"])
@pytest.mark.usefixtures("length")
def test_a_last_row_of_data_stays(write, last):
    assert read_table(write(lines("shop,amount,n", "pq" * 200, AMOUNTS, COUNTS) + last)).height == 401


@pytest.mark.parametrize(
    ("labels", "classes", "n_unlabelled"),
    [
        ("No no No Yes", ("No", "Yes"), 0),
        ("churned CHURNED churned Stayed", ("Stayed", "churned"), 0),
        ("left left left. ｌｅｆｔ stays", ("left", "stays"), 0),
        ("Y y N n", ("N", "Y"), 0),
        ("AA Aa aa", ("AA", "Aa", "aa"), 0),
        ("yes no NA", ("no", "yes"), 1),
        ("None mild #N/A null", ("None", "mild"), 2),
    ],
)
def test_labels_in_several_cases_or_missing(labels, classes, n_unlabelled):
    X = np.zeros((len(y := labels.split()), 1))
    with pytest.warns(Note, match="The target|no value"):
        table = make_table(X, y)
    assert (table.schema.target.categories, table.n_unlabelled) == (classes, n_unlabelled)
    assert_array_equal(table_for(table.schema, X, y).target, table.target)


def test_later_labels_are_read_as_at_fit_and_a_region_is_a_class():
    X = np.zeros((3, 1))
    later = table_for(make_table(X, ["No", "Yes", "No"]).schema, X, ["YES", "NA", "no"])
    assert (later.target.tolist(), later.n_unlabelled) == ([1, 0], 1)
    assert make_table(X, ["EU", "NA", "AS"]).schema.target.categories == ("AS", "EU", "NA")


def test_a_time_with_a_zone_is_in_utc():
    assert read(["14:30+05:00", "23:00-0200", "09:30Z"]) == [dt.time(9, 30), dt.time(1), dt.time(9, 30)]
    assert read([dt.time(2, tzinfo=dt.timezone(dt.timedelta(hours=3))), None])[0] == dt.time(23)


@pytest.mark.parametrize("from_1904", [False, True])
def test_times_and_durations_in_a_workbook_and_its_csv_file(write, from_1904):
    columns = {"at": ("h:mm", [0.5, 0.25]), "took": ("[h]:mm", [1.5, 0.25]), "day": ("yyyy-mm-dd", [45000, 45001])}
    path = write(sheet(columns | {"y": ("@", "pq")}, date_1904=from_1904), "t.xlsx")
    day = dt.date(2027, 3, 16) if from_1904 else dt.date(2023, 3, 15)
    assert read_table(path).row(0) == (dt.time(12), dt.timedelta(hours=36), day, "p")
    table, text = table_from_file(path), write(f"at,took,day,y\n12:00,36:00,{day},p\n6:00,6:00,{day},q\n")
    assert table.values[:, 1].tolist() == [36 * 3600, 6 * 3600]
    from_frame = make_table(read_table(path).drop("y"), [0, 1])
    for schema in (table.schema, table_from_file(text).schema, from_frame.schema):
        for each in (path, text):
            assert_array_equal(to_predict(schema, each)[:, :2], table.values[:, :2])


def test_durations_that_may_be_hours_or_minutes_are_refused():
    with pytest.raises(TreewrightError, match="'59:30' could be hours or minutes"):
        read(["59:30", "1:02:10"])


@pytest.mark.parametrize(
    "text",
    [
        "2024-04",
        "Apr-2024",
        "April 2024",
        "04/2024",
        "2024M04",
        "2024年4月",
        "2024Q2",
        "Q2 2024",
        "2024-Q2",
        "2024-W14",
    ],
)
def test_a_month_quarter_or_week_is_its_first_day(text):
    assert read([text, None]) == [dt.date(2024, 4, 1), None]


def test_seasons_and_codes_are_no_months():
    for cells in ([f"{year}-{year + 1 - 2000:02}" for year in range(2000, 2015)], ["1234-05", "5678-11"]):
        assert read(cells) == cells


@pytest.mark.parametrize("frequency", ["M", "Q", "Y", "W", "W-WED", "D", "h"])
def test_periods_are_dates_in_a_frame_and_in_its_files(tmp_path, frequency):
    frame = pd.DataFrame({"x": [*pd.period_range("1969-06-05", periods=3, freq=frequency), None], "y": list("abab")})
    expected = make_table(frame[["x"]].assign(x=frame["x"].dt.start_time), frame["y"]).values
    frame.to_parquet(path := tmp_path / "t.parquet")
    table = make_table(frame[["x"]], frame["y"])
    assert_array_equal(table.values, expected)
    assert_array_equal(table_from_file(path).values, expected)
    assert_array_equal(to_predict(table.schema, path), expected)
    for X in (frame, pa.table(frame), read_table(path)):
        assert_array_equal(encode(table.schema, X), expected)
    assert_array_equal(encode_row(table.schema, {"x": frame["x"][0]}), expected[0])


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%d-%m-%Y %H:%M"])
@pytest.mark.usefixtures("length")
def test_a_sorted_file_shows_the_order_of_day_and_month_late(write, form):
    days = [dt.date(2026, 1, day) for day in range(1, 15) for _ in range(100)]
    path = write(lines("day,y", [day.strftime(form) for day in days], "ab" * 700))
    table = make_table({"day": days}, list("ab" * 700))
    assert_array_equal(table_from_file(path).values, table.values)
    assert_array_equal(to_predict(table.schema, path), table.values)
    with pytest.raises(TreewrightError, match=r"row 101.*--date-format"):
        to_predict(table.schema, write(lines("day", [day.strftime(form) for day in days[:1200]])))


@pytest.mark.parametrize(
    ("name", "n_rows"),
    [
        *((name, 50) for name in ("X", "X.1", "...1", "row.names", "level_0", "__null_dask_index__", "_c0")),
        *((name, 17) for name in ("编号", "Id", "No.", "Unnamed: 0", "...1")),
    ],
)
def test_a_row_counter_is_left_out(name, n_rows):
    X = pd.DataFrame({name: np.arange(1.0, n_rows + 1), "a": np.arange(n_rows) % 3.0})
    for frame in (X, X.astype(int)[::-1]):
        with pytest.warns(Note, match="keep_identifiers"):
            assert make_table(frame, np.arange(n_rows) % 2).schema.names == ("a",)


@pytest.mark.parametrize(("name", "values"), [("X", np.arange(50) * 2), ("X", range(12)), ("number", range(12))])
def test_a_column_that_is_no_counter_stays(name, values):
    assert make_table({name: values, "a": values}, np.arange(len(values)) % 2).schema.names == (name, "a")


@pytest.mark.parametrize("labels", [[f'"{row}"' for row in range(1, 31)], [f"car {row}" for row in range(30)]])
@pytest.mark.usefixtures("length")
def test_a_header_with_no_cell_for_the_row_names(write, labels):
    path = write(lines('"mpg","kind"', labels, np.arange(30) / 2, "ab" * 15))
    table = table_from_file(path)
    assert (table.schema.names, table.schema.target.name) == (("mpg",), "kind")
    assert to_predict(table.schema, path)[:, 0].tolist() == (np.arange(30) / 2).tolist()


def test_a_folder_of_parquet_files(tmp_path):
    frame = pl.DataFrame({"x": range(12), "region": ["north/east"] * 6 + ["south"] * 6, "y": list("ab" * 6)})
    (parts := tmp_path / "parts.parquet").mkdir()
    (parts / "_SUCCESS").touch()
    for row in range(12):
        frame[row].write_parquet(parts / f"part.{row}.parquet")
    frame.to_pandas().to_parquet(tmp_path / "hive", partition_cols=["region"])
    for folder in (parts, tmp_path / "hive"):
        table = table_from_file(folder)
        assert read_table(folder).select(frame.columns).equals(frame)
        assert table.schema.target.name == "y"
        assert_array_equal(to_predict(table.schema, folder), table.values)
    frame.drop("x").write_parquet(parts / "other.parquet")
    with pytest.raises(TreewrightError, match="different columns"):
        read_table(parts)


@pytest.mark.parametrize(
    ("form", "cell", "meant"),
    [
        ("MM-dd", "02-29", dt.date(1972, 2, 29)),
        ("dd/MM/yyyy HH:mm:ss.S", "03/04/2026 10:20:30.5", dt.datetime(2026, 4, 3, 10, 20, 30, 500_000)),
        ("yyyy-MM-dd HH:mmXXX", "2026-04-03 10:20+02:00", dt.datetime(2026, 4, 3, 8, 20)),
        ("yyyy ww", "2026 14", None),
    ],
)
def test_arff_dates(write, form, cell, meant):
    path = write(f"@attribute day date '{form}'\n@data\n'{cell}'\n", "t.arff")
    if meant is None:
        with pytest.raises(TreewrightError, match="'day' has 'ww'"):
            read_table(path)
    else:
        assert read_table(path).item() == meant


def test_pandas_rows_in_another_order_are_refused():
    X, y = pd.DataFrame({"x": [3, 1, 2]}, list("abc")), pd.Series([0, 1, 1], list("abc"))
    model = tw.CARTClassifier().fit(X, y)
    for call in (tw.CARTClassifier().fit, lambda *rows: tw.evaluate(model, *rows)):
        with pytest.raises(TreewrightError, match=r"index.*y\.loc\[X\.index\]"):
            call(X.sort_values("x"), y)
    with pytest.raises(TreewrightError, match="sample_weight have the same index"):
        make_table(X, y, sample_weight=(y + 1)[::-1])
    assert make_table(X, y.reset_index(drop=True)).target.tolist() == [0, 1, 1]


@pytest.mark.parametrize("units", [",kg,-", "[text],[m/s],(1)x"])
@pytest.mark.usefixtures("length")
def test_a_row_of_units_and_empty_rows_at_the_end_are_no_data(write, units):
    clean = lines("shop,amount,n", "pq" * 200, AMOUNTS, COUNTS)
    table = table_from_file(write(clean, "clean.csv"))
    path = write(clean.replace("\n", f"\n{units}\n", 1) + ",,\n" * 3)
    assert_array_equal(table_from_file(path).values, table.values)
    assert_array_equal(to_predict(table.schema, path), table.values)


def test_text_in_a_workbook_may_have_a_thousands_point(write):
    path = write(sheet({"a": ("@", ["1.564", "2.674"]), "b": ("@", ["0,5", "1,5"]), "y": ("@", "pq")}), "t.xlsx")
    for values in (table_from_file(path).values, to_predict(table_from_file(write(ENGLISH)).schema, path)):
        assert values.tolist() == [[1564, 0.5], [2674, 1.5]]


def test_serial_dates_are_named(write):
    path = write("day,y\n45639,a\n45000.5,b\n")
    with pytest.warns(Note, match="'day'.*serial"):
        table_from_file(path)
    with pytest.raises(TreewrightError, match=r"'45639'.*serial"):
        to_predict(make_table({"day": ["2026-01-02"]}, [0]).schema, path)
