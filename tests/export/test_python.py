import ast
import csv
import datetime as dt
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.random_models import as_frame, awkward_rows, deep_tree, random_forest, random_schema
from treewright.data.schema import Column, Kind, Schema
from treewright.data.values import ABSENT_WORDS, BLANKS
from treewright.model.conditions import Among, Hyperplane, Interval
from treewright.model.rules import Rule, RuleSet

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def module_of(model):
    module = {}
    exec(tw.to_python(model), module)
    return module


def forest_and_rows(seed):
    rng = np.random.default_rng(seed)
    forest = random_forest(rng, random_schema(rng, "classification"), 6, n_splits=12)
    return forest, awkward_rows(rng, forest)


def test_a_small_tree_reads_as_ifs():
    assert "    if x['x'] <= 0.5:\n        return (1.0, 0.0)  # 'even'\n" in tw.to_python(deep_tree(2))


def test_the_module_runs_with_nothing_installed(tmp_path):
    forest, rows = forest_and_rows(0)
    source = tw.to_python(forest)
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert list(map(ast.unparse, imports)) == ["import datetime"]
    script = tmp_path / "model.py"
    script.write_text(f"{source}\nnan = float('nan')\nprint(ascii([predict(row) for row in {rows!r}]))", "utf-8")
    printed = subprocess.run([sys.executable, "-I", "-S", script], capture_output=True, text=True, check=True).stdout
    assert ast.literal_eval(printed) == forest.predict(rows).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_rows_may_come_from_a_csv_reader_from_pandas_or_as_sequences(seed):
    forest, rows = forest_and_rows(seed)
    predict_proba, expected = module_of(forest)["predict_proba"], forest.predict_proba(rows)
    text = io.StringIO()
    csv.writer(text).writerows([forest.schema.names, *(row.values() for row in rows)])
    frame = as_frame(forest.schema, rows).to_pandas(use_pyarrow_extension_array=True)
    for given in (
        csv.DictReader(io.StringIO(text.getvalue())),
        (row for _, row in frame.iterrows()),
        (list(row.values()) for row in rows),
    ):
        np.testing.assert_allclose([predict_proba(row) for row in given], expected, atol=1e-12)


ABSENT = [*BLANKS, *ABSENT_WORDS, " NA ", None, np.nan, pd.NA, pd.NaT, np.float32("nan")]
TOKYO = dt.timezone(dt.timedelta(hours=9))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (Column("x"), [1, 1.5, " 1 ", "1e3", np.float32(1.5), np.int8(1), True, np.inf]),
        (Column("x", decimal=","), ["0,5", "1,5", 1.5]),
        (Column("x", offset=2**60), [2**60 + 1, 2**60 + 2, str(2**60 + 2), 2.0**60, "1e19", -np.inf]),
        (Column("x", Kind.CATEGORY, ("01001", "2", "None", "é")), [1001, "1001", 2, 2.0, "2.0", " é", "e\u0301"]),
        (Column("x", Kind.CATEGORY, (0.1, 2.0)), [0.1, np.float32(0.1), "2", 2, "two"]),
        (Column("x", Kind.BOOLEAN, (False, True)), [True, 0, 1.0, "TRUE", "false", np.True_, 2]),
        (Column("x", Kind.DATE), ["1970-01-02", pd.Timestamp("1970-01-02 23:00"), np.datetime64("1970-01-03")]),
        (Column("x", Kind.DATE, date_format="%Y-%d-%m"), ["1970-02-01", "1970-03-01", dt.date(1970, 1, 2)]),
        (Column("x", Kind.DATETIME), [dt.datetime(1970, 1, 1, 9, 0, 0, tick, TOKYO) for tick in (1, 2)]),
        (Column("x", Kind.TIME), ["00:00", dt.time(0, 0, 0, 2)]),
    ],
)
def test_cells_are_read_as_predict_reads_them(column, cells):
    tests = [Among(0, frozenset({code})) for code in range(len(column.categories))]
    tests = tests or [Interval(0, high=1), Interval(0)]
    rules = [*(Rule((test,), (float(number),)) for number, test in enumerate(tests)), Rule((), (-1.0,))]
    model = RuleSet(Schema((column,), Column("y")), tuple(rules))
    predict, rows = module_of(model)["predict"], [{"x": cell} for cell in cells + ABSENT]
    assert list(map(predict, rows)) == list(map(model.predict_one, rows))


def test_a_hyperplane_reads_an_ordered_category_by_its_position():
    schema = Schema((Column("size", Kind.ORDERED, ("small", "large")), Column("x")), Column("y"))
    model = RuleSet(schema, (Rule((Hyperplane((0, 1), (1.0, 1.0), 0.5),), (1.0,)), Rule((), (2.0,))))
    assert [module_of(model)["predict"]([size, 0]) for size in ("small", "large", "huge")] == [1, 2, 2]


def test_a_row_that_cannot_be_read_is_an_error():
    predict = module_of(deep_tree(2))["predict"]
    with pytest.raises(KeyError, match="x"):
        predict({"X": 1})
    with pytest.raises(ValueError, match="five"):
        predict({"x": "five"})
