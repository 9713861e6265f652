"""Tables that other tools get wrong, from the input to the printed, saved and exported model."""

import csv
import io
import sqlite3
import unicodedata
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import treewright as tw
from tests.cli.running import refusal, run
from tests.engines import assert_agrees, exported_answers
from tests.model.test_storage_damage import rewrite

UNPRUNED = ["--learner", "cart", "--pruning", "none", "--no-estimate"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["ID3Classifier", "C45Classifier", "CARTClassifier"])
def unpruned(request):
    return getattr(tw, request.param)(pruning=None, min_samples_leaf=1)


def cart(X, y, **settings):
    return tw.CARTClassifier(pruning=None, **settings).fit(X, y)


def write(path, *rows, **options):
    with open(path, "w", newline="", encoding=options.pop("encoding", "utf-8")) as file:
        csv.writer(file, **options).writerows(rows)
    return path


def fitted_from_file(*rows):
    run("fit", write("train.csv", *rows), *UNPRUNED, "--output", "model.tw")
    return tw.load("model.tw")


def predictions(*rows):
    output = run("predict", "model.tw", write("new.csv", *rows)).out
    return [row["prediction"] for row in csv.DictReader(io.StringIO(output))]


def test_categories_fit_unencoded_and_print_by_name(unpruned):
    X, y = {"colour": ["red", "green", "blue"]}, ["stop", "go", "wait"]
    assert unpruned.fit(X, y).predict(X).tolist() == y
    assert sum(f"= {colour}" in tw.to_text(unpruned) for colour in X["colour"]) >= 2


def test_awkward_categories_stay_text():
    awkward = ["a,b", "Xi'an", 'x"y', "<b>", "=1+1"]
    X, y = {"x": awkward}, awkward[::-1]
    tw.save(tw.ID3Classifier().fit(X, y), "model.tw")
    model = tw.load("model.tw")
    assert model.predict(X).tolist() == y
    assert "<b>" in "".join(ElementTree.fromstring(str(tw.to_svg(model))).itertext())
    tw.report(model, X, y, "report.html")
    with open("report.html", encoding="utf-8") as page:
        assert "&lt;b&gt;" in page.read()
    for engine in ("sqlite", "duckdb", "python"):
        assert_agrees(engine, model, X)
    assert predictions(["x"], *zip(awkward)) == ["'=1+1", *y[1:]]


@pytest.mark.parametrize("x", [[1e-9, 5e-8], [20240103, 20240104], [2**60, 2**60 + 1], [1e300, 1.1e300]])
def test_close_values_split(unpruned, x):
    assert unpruned.fit({"x": x}, ["A", "B"]).predict({"x": x}).tolist() == ["A", "B"]
    fitted_from_file(["x", "y"], *zip(x, "AB", strict=True))
    assert predictions(["x"], *zip(x)) == ["A", "B"]


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_rescaling_never_changes_the_partition(unpruned, scale):
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 2)), rng.integers(0, 2, 200)
    expected = unpruned.fit(X, y).model_.counts
    assert np.array_equal(unpruned.fit(X * [scale, 1], y).model_.counts, expected)


def test_na_and_none_are_categories_among_text():
    model = fitted_from_file(["country", "plan", "y"], ["NA", "None", "a"], ["US", "gold", "b"], ["US", "None", "c"])
    assert [column.categories for column in model.schema.columns] == [("NA", "US"), ("None", "gold")]
    assert predictions(["country", "plan"], ["NA", "None"], ["US", "None"]) == ["a", "c"]


def test_codes_keep_their_leading_zeros():
    model = fitted_from_file(["zip", "y"], ["01001", "a"], ["01001", "a"], ["1001", "b"])
    assert model.schema.columns[0].categories == ("01001", "1001")
    assert predictions(["zip"], ["1001"]) == ["b"]
    assert model.predict(pd.read_csv("new.csv")).tolist() == model.predict(tw.read_table("new.csv")).tolist() == ["b"]


def test_order_of_appearance_changes_nothing():
    rows = [["sun", "go"], ["rain", "stay"], ["fog", "stay"]]
    assert str(fitted_from_file(["sky", "y"], *rows[::-1])) == str(fitted_from_file(["sky", "y"], *rows))
    assert predictions(["sky"], ["rain"], ["sun"]) == ["stay", "go"]


def test_wide_characters_line_up():
    text = str(fitted_from_file(["城市", "结果"], ["北京", "是"], ["乌鲁木齐", "否"], ["Oslo", "?!"]))
    before_arrows = [line.partition("→")[0] for line in text.splitlines() if "→" in line]
    widths = [sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line) for line in before_arrows]
    assert widths == widths[:1] * 3
    assert "--encoding" in refusal("fit", write("gbk.csv", ["城市", "结果"], ["北京", "是"], encoding="gbk"))


def test_columns_match_by_name(unpruned):
    X, y = pd.DataFrame({"a": [0, 0, 1, 1, 1], "b": [5, 6, 5, 6, 6]}), list("pqrss")
    assert unpruned.fit(X, y).predict(X[["b", "a"]].assign(note="x")).tolist() == y
    tw.save(unpruned, "model.tw")
    assert predictions(["b", "a", "note"], [6, 0, "x"], [5, 1, "x"]) == ["q", "r"]


@pytest.mark.parametrize("y", ["AAAAB", "BAAAA"])
def test_a_first_missing_value_takes_the_heavier_branch(y):
    X = {"x": [1, 2, 3, 4, 5]}
    tree = cart(X, list(y))
    assert tree.predict_proba({"x": [None]}).tolist() == [[1, 0]]
    assert "missing" in str(tw.explain(tree, {"x": None}))
    spreading = tw.C45Classifier(pruning=None, min_samples_leaf=1).fit(X, list(y))
    assert spreading.model_.n_leaves == 2
    assert spreading.predict_proba({"x": [None]})[0] == pytest.approx([0.8, 0.2])


@pytest.mark.parametrize("column", [[1, 2, 3, 4], ["p", "p", "q", "q"]])
def test_the_first_of_identical_columns_wins(unpruned, column):
    for seed in range(5):
        unpruned.set_params(random_state=seed).fit({"z": column, "a": column}, list("AABB"))
        assert unpruned.model_.used_columns == (0,)


def test_a_weight_is_that_many_rows(unpruned):
    unpruned.set_params(min_samples_leaf=2)
    repeated = tw.to_text(unpruned.fit({"x": [1] * 5 + [2] * 5}, list("AAAAABBBBB")))
    unpruned.fit({"x": [1, 1.1, 2]}, list("ACB"), sample_weight=[5, 0, 5])
    assert (tw.to_text(unpruned), unpruned.model_.n_leaves) == (repeated, 2)


def test_views_show_real_counts_beside_a_weighted_decision():
    tree = cart({"x": [0] * 10 + [1] * 90}, ["no"] * 9 + ["yes"] + ["no"] * 90, class_weight="balanced")
    assert tree.predict_one([0]) == "yes"
    assert "no: 9, yes: 1" in next(line for line in tw.to_text(tree).splitlines() if "→ yes" in line)


def test_a_split_on_missing_says_so():
    text = tw.to_text(cart({"x": [1, 2, None, None]}, list("AABB")))
    assert "x is missing" in text
    assert "inf" not in text


def test_the_printed_threshold_is_the_threshold():
    tree = cart({"x": [1.8, 2.0]}, ["A", "B"])
    assert "x <= 1.9 " in tw.to_text(tree)
    X = {"x": [np.nextafter(1.9, 0), 1.9, np.nextafter(1.9, 2)]}
    assert tree.predict(X).tolist() == ["A", "A", "B"]
    for engine in ("sqlite", "duckdb", "python"):
        assert_agrees(engine, tree.model_, X)


def test_thresholds_print_short():
    text = tw.to_text(cart({"x": [0.001, 0.002, 0.003]}, list("ABC")))
    assert "x <= 0.0015 " in text
    assert "x <= 0.0025 " in text


def test_exports_give_the_weighted_answer_for_a_missing_value():
    model = tw.C45Classifier().fit({"a": ["x"] * 10 + ["y"] * 12}, ["p"] * 10 + ["q"] * 9 + ["p"] * 3).model_
    assert model.predict_proba({"a": [None]})[0] == pytest.approx([13 / 22, 9 / 22])
    assert list(exported_answers("python", model, {"a": [None]})[0]) == ["p"]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data AS SELECT NULL AS a")
        assert database.execute(tw.to_sql(model, "sqlite")).fetchall() == [("p",)]


def test_a_very_deep_tree_needs_no_recursion():
    X, y = {"x": list(range(1500))}, [0, 1] * 750
    tw.save(cart(X, y), "model.tw")
    model = tw.load("model.tw")
    assert model.predict(X).tolist() == y
    assert model.depth > 1000
    assert tw.to_text(model).count("1 of 1 row") == 1500
    for engine in ("sqlite", "python"):
        assert_agrees(engine, model, {"x": X["x"][::7]})


def test_a_null_in_an_arrow_dictionary_stays_missing(unpruned):
    X = pa.table({"x": pa.array(["b", None, "a"]).dictionary_encode()})
    assert cart(X, list("pqr")).predict(X).tolist() == list("pqr")
    unpruned.fit({"x": ["a", "b", "b"]}, list("pqq"))
    assert unpruned.predict(X).tolist() == ["q", "q", "p"]


def test_a_damaged_model_is_refused_at_load(tmp_path):
    tree, path = cart({"x": [1, 2]}, ["A", "B"]), tmp_path / "model.tw"
    tw.save(tree, path)
    path.write_bytes(path.read_bytes()[:-40])
    assert "model.tw" in refusal("show", path)
    tw.save(tree, path)
    # A file holds no child indices; a branch beyond the last is what would send a kernel out of range.
    rewrite(path, missing=np.array([7], np.int32))
    with pytest.raises(tw.TreewrightError, match=r"model\.tw"):
        tw.load(path)


def test_an_id_sorted_by_class_is_left_out():
    run("example", "iris")
    iris = pd.read_csv("iris.csv")
    iris.insert(0, "Id", range(1, 151))
    iris.to_csv("numbered.csv", index=False)
    result = run("fit", "numbered.csv", *UNPRUNED, "--output", "model.tw")
    assert "'Id'" in result.out + result.err
    assert "Id" not in tw.load("model.tw").schema.names


def test_a_model_from_either_front_serves_the_other():
    header = ["grade", "member", "joined", "pay", "y"]
    rows = [
        [grade, member, joined, pay, f"{grade}{member}{joined}{pay}"]
        for grade in ("1", "2", "")
        for member in ("TRUE", "FALSE")
        for joined in ("03/04/2026", "25/03/2026")
        for pay in ("1,125", "2,5")
    ]
    y = [row[-1] for row in rows]
    write("train.csv", header, *rows, delimiter=";")
    run("fit", "train.csv", *UNPRUNED, "--categorical", "grade", "--output", "model.tw")
    model = tw.load("model.tw")
    text = pd.read_csv("train.csv", sep=";")
    typed = pd.read_csv("train.csv", sep=";", decimal=",", parse_dates=["joined"], dayfirst=True)
    assert "joined <= 2026-03-" in str(model)
    assert model.predict(text).tolist() == model.predict(typed).tolist() == y
    assert predictions(header, rows[0]) == y[:1]
    for frame in (text, typed):
        tw.save(cart(frame.drop(columns="y"), y, categorical_features=["grade"]), "model.tw")
        assert predictions(header, *rows) == y
