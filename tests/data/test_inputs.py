"""Every library's table means the same."""

import datetime as dt
import subprocess
import sys
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from treewright import TreewrightError
from treewright.data.encoding import encode, encode_row
from treewright.data.make_table import make_table

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
COLUMNS = {
    "text": ["b", None, "a"],
    "other": ["a", "c", "c"],
    "whole": [3, None, 1],
    "real": [0.5, None, 1e-9],
    "truth": [True, None, False],
    "day": [dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)],
    "moment": [dt.datetime(1970, 1, 1, 0, 0, 1), None, dt.datetime(1970, 1, 1)],
    "zoned": [dt.datetime(1970, 1, 1, 1, 0, 1, tzinfo=dt.timezone(dt.timedelta(hours=1))), None, None],
    "time": [dt.time(0, 0, 2), None, dt.time(0, 1)],
    "span": [dt.timedelta(minutes=1), None, dt.timedelta(0)],
    "money": [Decimal("1.25"), None, Decimal("2.00")],
}
KINDS = "category category number number boolean date datetime datetime time number number"
ENCODED = [
    [1, 0, 3, 0.5, 1, 2, 1e6, 1e6, 2e6, 60, 1.25],
    [NAN, 1, *[NAN] * 9],
    [0, 1, 1, 1e-9, 0, -1, 0, NAN, 6e7, 0, 2],
]


def rows(columns):
    return list(zip(*columns.values(), strict=True))


FORMS = {
    "dict": dict,
    "dicts": lambda columns: [dict(zip(columns, row, strict=True)) for row in rows(columns)],
    "rows": rows,
    "named tuples": lambda columns: list(map(namedtuple("Row", columns)._make, rows(columns))),
    "objects": lambda columns: np.array(rows(columns), dtype=object),
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas own text": lambda columns: pd.DataFrame(columns).astype({"text": "string[python]"}),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow chunks": lambda columns: pa.concat_tables([pa.table(columns)[:1], pa.table(columns)[1:]]),
    "arrow batch": pa.record_batch,
}


@pytest.mark.parametrize("repeats", [1, 400, 4100])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form, repeats):
    X = FORMS[form]({name: cells * repeats for name, cells in COLUMNS.items()})
    table = make_table(X, ["p", "q", "p"] * repeats)
    assert " ".join(column.kind for column in table.schema.columns) == KINDS
    assert [column.categories for column in table.schema.columns[:2]] == [("a", "b"), ("a", "c")]
    assert_array_equal(table.values, ENCODED * repeats)
    assert_array_equal(encode(table.schema, X), table.values)
    assert table.values.flags.f_contiguous


def test_one_row_in_every_form():
    schema, frame = make_table(COLUMNS, [0, 1, 0]).schema, pd.DataFrame(COLUMNS)
    for index, row in enumerate(rows(COLUMNS)):
        named = dict(zip(COLUMNS, row, strict=True))
        texts = {name: None if cell is None else str(cell) for name, cell in named.items()} | {"span": named["span"]}
        forms = [row, list(row), np.array(row, object), named, texts, [named], frame.iloc[index], frame.iloc[[index]]]
        for form in (*forms, list(frame.itertuples())[index], pl.DataFrame(COLUMNS)[index]):
            assert_array_equal(encode_row(schema, form), ENCODED[index])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, lambda X: pd.DataFrame(X, columns=list("abc"))])
def test_floats_are_never_copied(dtype, wrap):
    X = wrap(np.random.default_rng(0).random((100, 3)).astype(dtype))
    table = make_table(X, np.arange(100) % 2)
    assert np.shares_memory(table.values, np.asarray(X))
    assert np.shares_memory(encode(table.schema, X, needed=(1,)), np.asarray(X))


@pytest.mark.parametrize("dtype", ["float32", "Float64", "float64[pyarrow]", "Sparse[float]", "object"])
@pytest.mark.parametrize("other", [None, "float64"])
def test_frames_of_other_floats(dtype, other):
    X = pd.DataFrame({"a": [0.5, NAN], "b": [NAN, 2.0]}).astype({"a": dtype, "b": other or dtype})
    for frame in (X, X[["b", "a"]]):
        assert_array_equal(make_table(frame, [0, 1]).values, frame.astype("Float64").to_numpy(float, na_value=NAN))


@pytest.mark.parametrize("n_values", [256, 257])
def test_many_categories_of_objects_stay_apart(n_values):
    cells = [f"v{code:03}" for code in range(n_values)] * 3
    table = make_table(pd.DataFrame({"a": cells}, dtype=object), np.arange(len(cells)) % 2)
    assert table.values[:, 0].tolist() == list(range(n_values)) * 3


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (np.array([["red", "1.5"], ["blue", "?"]]), [[1, 1.5], [0, NAN]]),
        (np.array([[b"red"], [b"blue"]]), [[1], [0]]),
        (np.array([["7"], ["30"]], np.dtypes.StringDType()), [[7], [30]]),
        (np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]]), [[1, NAN], [3, 4]]),
        (np.ma.array([[1.0], [np.inf]], mask=[[0], [1]]), [[1], [NAN]]),
        (np.array([["1970-01-02"], ["NaT"]], "M8[ns]"), [[1], [NAN]]),
        (np.array([(1, "b"), (2, "a")], [("n", "u1"), ("t", "U1")]), [[1, 1], [2, 0]]),
        (np.array([[True], [False]]), [[1], [0]]),
    ],
)
def test_numpy_arrays_of_every_type(X, expected):
    assert_array_equal(make_table(X, [0, 1]).values, expected)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"size": pd.Categorical(["L", None, "S"], ["S", "M", "L"], ordered=True)}),
        pl.DataFrame({"size": ["L", None, "S"]}, schema={"size": pl.Enum(["S", "M", "L"])}),
        pa.table({"size": pa.DictionaryArray.from_arrays([2, None, 0], ["S", "M", "L"], ordered=True)}),
    ],
)
def test_an_ordered_category_keeps_its_order(X):
    table = make_table(X, [0, 1, 0])
    assert (table.schema.columns[0].kind, table.schema.columns[0].categories) == ("ordered", ("S", "M", "L"))
    assert_array_equal(table.values[:, 0], [2, NAN, 0])


def test_declared_categories_are_those_that_occur():
    X = pd.DataFrame({"code": pd.Categorical([30, 7, None], [99, 30, 7]), "bin": pd.cut([1, 9, 9], [0, 5, 10])})
    assert [c.categories for c in make_table(X, [0, 1, 0]).schema.columns] == [(7, 30), ("(0, 5]", "(5, 10]")]


@pytest.mark.parametrize("form", ["dict", "pandas objects", "polars", "arrow"])
def test_large_integers_stay_apart(form):
    X = FORMS[form]({"n": [2**62 + 1, 2**62, None, 2**62 + 2]})
    table = make_table(X, [0, 1, 0, 1])
    assert [table.schema.columns[0].decode(x) for x in table.values[:, 0]] == [2**62 + 1, 2**62, None, 2**62 + 2]
    assert_array_equal(encode(table.schema, {"n": [str(2**62 + 1), 2**62 + 3]}), [[1], [3]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (scipy.sparse.eye_array(2), "Sparse.*toarray"),
        (np.zeros(2), "Reshape"),
        ([1, 2], "Reshape"),
        ("data.csv", "read_table"),
        ([[1, 2], [3]], "Row 2 has 1"),
        ({"a": [1, 2], "b": [1]}, "'a' has 2 and 'b' has 1"),
        ({"a": 1}, "predict_one"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "Two columns are named 'a'"),
        (pd.DataFrame({"a": [[1], [2]]}), "Column 'a'.*not a list"),
        (pl.DataFrame({"a": [{"b": 1}, {"b": 2}]}), "Column 'a'.*not a dict"),
        ({"a": [1.0, 2.0], "b": [1.0, -np.inf]}, "Column 'b', row 2: '-inf' is infinite"),
        (np.array([[1.0], [np.inf]]), "Column 'x0', row 2"),
        (np.zeros((3, 1)), "3 rows but y has 2"),
    ],
)
def test_refuses_what_is_no_table(X, message):
    with pytest.raises(TreewrightError, match=message):
        make_table(X, [0, 1])


def test_arrays_and_short_files_load_no_heavy_library(write):
    script = f"""
import sys, numpy
from treewright.data.make_table import make_table, table_from_file
make_table(numpy.eye(2), [0, 1]), table_from_file({str(write("a,b" + chr(10) + "1,x"))!r})
print(*sorted({{"polars", "pandas", "pyarrow", "numba", "scipy"}} & set(sys.modules)), end="")"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == ""


def test_pandas_reads_alike_without_its_private_method(monkeypatch):
    days = pd.date_range("2026-01-01", periods=2)
    X = pd.DataFrame({"n": [1, 2], "t": ["a", None], "d": days, "z": days.tz_localize("CET"), "l": days - days[0]})
    X = X.assign(o=X["t"].astype(object), c=X["t"].astype("category"), p=days.to_period("D"), i=pd.array([1, None]))
    quick = make_table(X, [0, 1])
    monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays")
    public = make_table(X, [0, 1])
    assert public.schema == quick.schema
    assert_array_equal(public.values, quick.values)
