"""What cells mean at fit."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.shared import FOLDER, INDEX, needs_shared, shared_table
from treewright import Note, TreewrightError
from treewright.data.columns import MAX_CATEGORIES
from treewright.data.describe import describe, summary
from treewright.data.encoding import encode
from treewright.data.make_table import make_table, table_from_file
from treewright.data.targets import MAX_CLASSES


def fitted(X, **options):
    return make_table(X, np.arange(len(next(iter(X.values())))) % 2, **options)


def read(cells, name="x", **options):
    """The column's kind, and its cells as the model sees them."""
    table = fitted({name: cells}, **options)
    column = table.schema.columns[0]
    return column.kind, [column.decode(value) for value in table.values[:, 0]]


def test_missing_words_depend_on_the_column():
    assert read(["1.5", "NA", "n/a", "null", "None", "?", " ", ""]) == ("number", [1.5] + [None] * 7)
    assert read(["US", "NA", "None", "null", " US ", "?", ""]) == (
        "category",
        ["US", "NA", "None", "null", "US", None, None],
    )
    assert read(["TRUE", "false", "NA"]) == ("boolean", [True, False, None])
    assert read(["2026-01-01", "N/A"])[1][1] is None
    assert read([1, "2.5", None, "?"]) == ("number", [1, 2.5, None, None])


def test_a_stray_word_is_refused_by_row():
    with pytest.raises(TreewrightError, match=r"'x', row 4: 'oops' is not a number.*--categorical"):
        read(["1.5", "2", "3", "oops", "5"])
    with pytest.raises(TreewrightError, match=r"row 3: 'unknown'"):
        read(["0.5", "0.7", *["unknown"] * 30, *map(str, range(30))])
    with pytest.raises(TreewrightError, match="'soon' is not a date"):
        read(["2026-01-01", "2026-01-02", "2026-01-03", "soon"])
    with pytest.raises(TreewrightError, match="'04/25/2026' is not a day-first date"):
        read(["25/04/2026", "04/25/2026"] * 3)
    assert read(["1.5", "2", "3", "oops"], categorical_features=["x"]) == ("category", ["1.5", "2", "3", "oops"])
    assert read(["2", "3", "4"] * 50 + ["5more"])[0] == "category"


def test_leading_zeros_mark_codes_unless_they_pad_amounts():
    amounts = [f"{number:05}" for number in range(0, 2100, 70)]
    assert read([f"0{number}" for number in range(1001, 1030)])[0] == "category"
    assert read(amounts, name="zip_code")[0] == "category"
    assert read([*amounts, "70"])[0] == "category"
    with pytest.warns(Note, match="zero-padded"):
        assert read(amounts) == ("number", list(range(0, 2100, 70)))


def test_digits_that_a_user_made_text_are_categories():
    digits = ["1", "2", "3"]
    assert [c.kind for c in fitted({"a": digits, "b": [1.5, 2, 3]}).schema.columns] == ["category", "number"]
    assert [c.kind for c in fitted({"a": digits, "b": ["1.5", "2", "3"]}).schema.columns] == ["number", "number"]
    assert read(["1", "2", "?"])[0] == "number"


def test_other_columns_settle_what_one_leaves_open():
    table = fitted({"start": ["03/04/1970"] * 2, "end": ["25/04/1970"] * 2, "a": ["1.234"] * 2, "b": ["0,5"] * 2})
    assert table.values[0].tolist() == [92, 114, 1234, 0.5]
    with pytest.raises(TreewrightError, match=r"row 1: '03/04/2026'.*--date-format"):
        read(["03/04/2026", "04/05/2026"])
    with pytest.warns(Note, match="thousands"):
        assert read(["1,234", "999"]) == ("number", [1234, 999])


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["$1", "€2"], "mixes"), ([f"{n} kg" for n in range(9)], "'kg'"), (["Yes", "yes", "no"], "'Yes' and 'yes'")],
)
def test_notes_text_that_was_probably_not_meant_so(cells, message):
    with pytest.warns(Note, match=message):
        assert read(cells)[0] == "category"


@pytest.mark.parametrize("ids", [range(50), np.arange(50.0), [f"C{n}" for n in range(49)] + ["C0"]])
def test_identifiers_are_left_out(ids):
    X = pd.DataFrame({"a": np.arange(50.0), "Id": ids, "b": 7.0})
    y = np.arange(50) % 2
    with pytest.warns(Note, match="'Id'.*keep_identifiers"):
        table = make_table(X, y)
    assert (table.schema.names, table.schema.positions) == (("a", "b"), (0, 2))
    assert_array_equal(table.values, X[["a", "b"]])
    assert_array_equal(encode(table.schema, X.to_numpy()), table.values)
    assert make_table(X, y, keep_identifiers=True).schema.names == ("a", "Id", "b")
    assert make_table(X[:30:2], y[:30:2]).schema.names == ("a", "Id", "b")
    with pytest.raises(TreewrightError, match="Nothing is left"):
        make_table(X[["Id"]], y)


def test_an_id_of_few_values_is_kept():
    assert fitted({"store_id": np.arange(100) // 10}).schema.names == ("store_id",)


def test_odd_but_valid_cells():
    assert read([np.str_("a"), np.str_("b")])[1] == ["a", "b"]
    assert type(read([np.str_("a"), np.str_("b")])[1][0]) is str
    assert read([dt.datetime.max, dt.datetime(2026, 1, 1, 9)])[1][0] == dt.datetime.max
    assert read([dt.datetime.max, None])[1] == [dt.date.max, None]
    assert read([1, 2, 2**62, 2**63, 2**64])[1] == [1, 2, 2**62, 2**63, 2**64]
    assert read(["word 1 " * 30_000 + str(n) for n in range(5)])[0] == "category"


def test_limits():
    assert len(fitted({"x": [f"c{n}" for n in range(20_000)] * 2}).schema.columns[0].categories) == 20_000
    with pytest.raises(TreewrightError, match="limit is 100,000"):
        fitted({"x": np.arange(MAX_CATEGORIES + 1)}, categorical_features=[0])
    with pytest.raises(TreewrightError, match="limit is 5,000"):
        make_table(np.zeros((MAX_CLASSES + 1, 1)), np.arange(MAX_CLASSES + 1), task="classification")


@pytest.mark.parametrize("choice", [["b"], "b", [1], [-1], [False, True], np.array([1])])
def test_categorical_features(choice):
    table = fitted({"a": [1, 2], "b": [10.0, 9.0]}, categorical_features=choice)
    assert [column.categories for column in table.schema.columns] == [(), (9, 10)]


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(TreewrightError, match="Did you mean 'colour'"):
        fitted({"colour": [1, 2]}, categorical_features=["color"])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a"], ("a", "b")),
        (["2", "10"], ("10", "2")),
        (["TRUE", "FALSE"], ("FALSE", "TRUE")),
        ([" a", "b", "b "], (" a", "b")),
        ([True, False], (False, True)),
        ([True], (True,)),
        (np.array([-1, 1], np.int8), (-1, 1)),
        (np.array([0.0, 1.0]), (0.0, 1.0)),
        (pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True), ("high", "low")),
        (np.array(["2026-01-01"], "M8[D]"), ("2026-01-01",)),
        ([1, "a"], ("1", "a")),
        ([0.5, 1.5, 2], ()),
        (np.arange(28), ()),
    ],
)
def test_task_and_labels(y, classes):
    repeated = pd.concat([pd.Series(y)] * 3)
    target = make_table(np.zeros((len(repeated), 1)), repeated).schema.target
    assert repr(target.categories) == repr(classes)


def test_a_target_that_does_not_suit_its_task():
    X = np.zeros((30, 1))
    with pytest.raises(TreewrightError, match="continuous"):
        make_table(X, np.linspace(0, 1, 30), task="classification")
    with pytest.raises(TreewrightError, match="row 1: 'a' is not a number"):
        make_table(X, ["a", "b"] * 15, task="regression")
    with pytest.raises(TreewrightError, match="row 30: 'inf' is infinite"):
        make_table(X, [*range(29), np.inf])
    with pytest.raises(TreewrightError, match=r"row 30: 'x'.*--task"):
        make_table(X, [*range(29), "x"])


def test_rows_without_weight_or_target_leave_only_their_class():
    X = {"x": ["a", "gone", "b", "lost"], "n": ["1.5", "oops", "2", "inf"]}
    with pytest.warns(Note, match="1 row with no value"):
        table = make_table(X, ["p", "r", "q", None], sample_weight=[2, 0, 1, 1])
    assert (table.schema.columns[0].categories, table.schema.target.categories) == (("a", "b"), ("p", "q", "r"))
    assert (table.values.tolist(), table.weights.tolist(), table.n_unlabelled) == ([[0, 1.5], [1, 2]], [2, 1], 1)
    with pytest.raises(TreewrightError, match="row 4: 'inf'"):
        make_table(X, list("prqq"), sample_weight=[2, 0, 1, 1])


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1, np.inf], [1, "x"]])
def test_a_bad_weight_is_named(weights):
    with pytest.raises(TreewrightError, match="'sample_weight', row 2"):
        fitted({"x": [1, 2]}, sample_weight=weights)


def test_class_weights():
    X = {"x": [1, 2, 3]}
    assert_allclose(fitted(X, class_weight="balanced", sample_weight=[1, 1, 2]).class_weight, [2 / 3, 2])
    assert fitted(X, class_weight={"1": 5}).class_weight.tolist() == [1, 5]
    assert fitted(X, class_weight={0: 2, 1: 5, 2: 9}).class_weight.tolist() == [2, 5]
    for wrong in ({7: 2}, {0: -1}, {0: 0, 1: 0}, "even"):
        with pytest.raises(TreewrightError, match="weight"):
            fitted(X, class_weight=wrong)


def test_the_order_of_rows_changes_nothing():
    rng = np.random.default_rng(0)
    cells = [["b", "a ", "a", None], [True, 1, 0.0, 2], ["é", "e\u0301", "?", "z"], ["1,5", "1.000", "NA", "7"]]
    X, y = np.array(cells * 5, object).reshape(5, 4, 4).transpose(0, 2, 1).reshape(20, 4), np.array([*"pq ", "p "] * 5)
    with warnings.catch_warnings(action="ignore", category=Note):
        first = make_table(X, y)
        for order in (rng.permutation(20) for _ in range(20)):
            again = make_table(X[order], y[order])
            assert repr(again.schema) == repr(first.schema)
    assert [len(column.categories) for column in first.schema.columns] == [2, 0, 2, 0]


def test_describes_the_table():
    table = make_table({"a": [1, None, 3], "b": ["x", "y", "x"]}, pd.Series(["p", "q", "p"], name="class"))
    assert describe(table)["classes"] == {"p": 2, "q": 1}
    assert summary(table) == [
        "Read 3 rows and 2 columns: 1 number, 1 category; 1 missing cell.",
        "Target 'class': classification, 2 classes ('p' 2, 'q' 1).",
    ]


@needs_shared
@pytest.mark.filterwarnings("ignore::treewright.Note", "ignore:The 'float_precision'")
@pytest.mark.parametrize("name", [name for name, entry in INDEX.items() if entry["rows"] < 5000])
def test_public_tables_read_alike_through_every_front(name):
    entry = INDEX[name]
    path, (X, y) = FOLDER / "data" / entry["file"], shared_table(name)
    typed = make_table(X, y, task=entry["task"])
    nominal = [column.name for column in typed.schema.columns if column.is_nominal]
    assert nominal == [column for column in entry["categorical"] if X[column].notna().any()]
    filed = table_from_file(path)
    assert filed.schema.is_classification == (entry["task"] == "classification" or name == "wine-quality")
    assert_array_equal(encode(filed.schema, X), filed.values)
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    assert_array_equal(make_table(frame.iloc[:, :-1], frame.iloc[:, -1]).values, filed.values)
    assert_array_equal(encode(typed.schema, frame), typed.values)
