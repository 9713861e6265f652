"""ID5R is batch ID3, however the rows arrive."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.random_models import drawn_table
from tests.shared import needs_shared, shared_table
from treewright.data.make_table import make_table
from treewright.learners.id3 import ID3
from treewright.learners.incremental import IncrementalTree
from treewright.learners.updating import update_file
from treewright.model.splits import IS_MISSING, SUBSET

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def tie_prone_table(rng, n_rows):
    """Few values, copied columns, rare categories and classes, missing values, and labels that partly follow."""
    columns = {}
    for index in range(rng.integers(1, 6)):
        size = rng.choice([2, 3, 5, 40])
        codes = np.minimum(rng.geometric(rng.choice([1 / size, 0.6]), n_rows), size) * rng.choice([-1, 1])
        if index and rng.random() < 0.2:
            columns[f"c{index}"] = columns[f"c{index - 1}"]
            continue
        cells = pd.Series([f"v{code}" for code in codes] if rng.random() < 0.55 else codes * 0.3)
        columns[f"c{index}"] = cells.mask(rng.random(n_rows) < rng.choice([0, 0, 0.03, 0.3]))
    X, n_classes = pd.DataFrame(columns), rng.integers(2, 5)
    causes = X.sample(min(rng.integers(1, 3), X.shape[1]), axis=1, random_state=rng)
    groups = causes.groupby(list(causes), dropna=False).ngroup().to_numpy()
    labels = rng.integers(n_classes, size=n_rows)[groups]
    labels = np.where(rng.random(n_rows) < rng.choice([0, 0.05, 0.5]), rng.integers(n_classes + 1, size=n_rows), labels)
    return X, pd.Series([f"k{label}" for label in labels], name="kind")


def same_tree(first, second):
    arrays = zip((*first.splits, first.leaves.counts), (*second.splits, second.leaves.counts), strict=True)
    return all(np.array_equal(*pair) for pair in arrays)


def check_every_step(seed, n_rows=90):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4, n_rows) if rng.random() < 0.3 else None
    table = make_table(*tie_prone_table(rng, n_rows), sample_weight=weights)
    max_depth, end = rng.choice([None, None, None, 1, 2]), 1
    follower = IncrementalTree(max_depth=max_depth).follower(table.take(slice(end)))
    while end < n_rows:
        end += rng.choice([1, 1, 1, 2, 7])
        so_far = table.take(slice(end))
        follower.update(so_far)
        assert same_tree(follower.model, ID3(max_depth=max_depth).learn(so_far)), (seed, end)


@pytest.mark.parametrize("seed", range(60))
def test_the_tree_is_id3s_after_every_step(seed):
    check_every_step(seed)


def check_long_stream(seed):
    """Long enough for tables of counts, fresh starts and full arrays. Asking for paths lets most nodes lag."""
    rng, n_rows = np.random.default_rng(seed), 900
    weights = [None, rng.integers(1, 4, n_rows), rng.random(n_rows) + 1][seed % 3]
    X, y = tie_prone_table(rng, n_rows)
    if seed % 2:
        X["fine"] = (rng.normal(size=n_rows) + 3 * (y == y[0])).round(2).mask(rng.random(n_rows) < seed % 4 // 2 / 50)
    table = make_table(X, y, sample_weight=weights)
    follower = IncrementalTree().follower(table.take(slice(1)))
    for end in range(2, n_rows):
        follower.update(so_far := table.take(slice(end)))
        counts = np.array(follower.class_counts(table.values[end], {}))
        if end % 30 < 2:
            batch = ID3().learn(so_far)
            assert counts / counts.sum() == pytest.approx(batch.scores(table.values[[end]])[0]), (seed, end)
            tree = follower.model
            assert all(map(np.array_equal, tree.splits, batch.splits)), (seed, end)
            assert np.allclose(tree.leaves.counts, batch.leaves.counts)


@pytest.mark.parametrize("seed", range(12))
def test_a_long_stream_has_id3s_answers_and_tree(seed, monkeypatch):
    monkeypatch.setattr("treewright.learners.incremental.id5r.tree._WORK_IN_A_CALL", 300)
    monkeypatch.setattr("treewright.learners.incremental.id5r.allocation._SPARE_FIGURES", 0)
    check_long_stream(seed)


def check_answers(rows, labels, **settings):
    """Answer and then learn each row, never asking for the model."""
    estimator = tw.IncrementalTreeClassifier(**settings).partial_fit(rows[:1], labels[:1])
    for end in range(1, len(rows)):
        batch = tw.ID3Classifier(**settings).fit(rows[:end], labels[:end])
        assert estimator.predict_one(rows[end]) == batch.predict_one(rows[end]), end
        assert estimator.predict_proba([rows[end]]) == pytest.approx(batch.predict_proba([rows[end]])), end
        estimator.partial_fit([rows[end]], [labels[end]])
    batch = tw.ID3Classifier(**settings).fit(rows, labels)
    assert estimator.model_.schema == batch.model_.schema
    assert same_tree(estimator.model_, batch.model_)


@pytest.mark.parametrize("seed", range(10))
def test_each_answer_in_a_stream_is_id3s(seed):
    X, y = tie_prone_table(np.random.default_rng(seed), 70)
    X["colour"] = ["red", "blue"] * 35
    check_answers(X.to_numpy().tolist() if seed % 3 == 2 else X.to_dict("records"), list(y))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("town", [f"t{index * 7 % 55}" for index in range(90)]),
        ("town", ["b", "a", " a", "é", "e\u0301", "1", "1.0", "c ", "c", "yes", "0"] * 4),
        ("zone", [index * 7 % 23 for index in range(60)]),
        ("id", [*range(50), 3, 60, 4, 61]),
        ("customer_id", [f"c{index * index % 31}" for index in range(60)]),
        ("X", [*range(1, 50), 70, 50, 51]),
        ("remark", [f"text {index}" for index in range(45)] + ["text 1"] * 10),
    ],
)
def test_answers_follow_a_column_that_keeps_bringing_new_values(name, cells):
    rng = np.random.default_rng(0)
    rows = [{name: cell, "colour": rng.choice(["red", "blue", None])} for cell in cells]
    settings = {"categorical_features": ["zone"]} if name == "zone" else {}
    check_answers(rows, rng.choice(["a", "b"], len(rows)).tolist(), **settings)


def wide_rows(seed, n_rows=1000):
    """A column passes the number of categories above which ID3 splits small nodes into two sets."""
    rng = np.random.default_rng(seed)
    towns = [None if rng.random() < seed % 2 / 10 else f"t{code}" for code in rng.zipf(1.2, n_rows) * 7919 % 1009]
    rows = [{"colour": rng.choice(list("rgbyk")), "town": town, "shop": f"s{rng.integers(300)}"} for town in towns]
    return rows, ["abcd"[rng.integers(2 + seed % 3)] if row["colour"] in "rg" else row["colour"] for row in rows]


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_follows_id3_where_categories_are_too_many_for_a_branch_each(seed):
    rows, labels = wide_rows(seed)
    weights = [0.25, 0.5] * 500 if seed == 3 else [1.0] * 1000
    estimator = tw.IncrementalTreeClassifier().fit(rows[:500], labels[:500], weights[:500])
    for end in range(500, len(rows)):
        found = [estimator.predict_proba([row]) for row in rows[end : end + (1 if end % 50 else 40)]]
        if end % 50 == 0:
            batch = tw.ID3Classifier().fit(rows[:end], labels[:end], weights[:end])
            assert np.vstack(found) == pytest.approx(batch.predict_proba(rows[end : end + 40])), end
        estimator.partial_fit(rows[end], labels[end], sample_weight=weights[end])
    assert SUBSET in estimator.model_.splits.kind
    assert tw.to_text(estimator) == tw.to_text(tw.ID3Classifier().fit(rows, labels, weights))


def test_id4_splits_too_many_categories_into_two_sets():
    rows, labels = wide_rows(1)
    table = make_table(rows, labels).take(slice(60))
    tree = IncrementalTree(algorithm="id4").follower(table).model
    assert SUBSET in tree.splits.kind
    assert list(zip(*tree.splits[:3], strict=True)) == naive_id4(table)


def test_a_new_word_needs_neither_inference_nor_the_builder(monkeypatch):
    estimator = tw.IncrementalTreeClassifier().fit({"colour": ["red", "blue"] * 50}, ["a", "b"] * 50)
    monkeypatch.setattr("treewright.learners.incremental.rows.make_table", None)
    monkeypatch.setattr("treewright.learners.incremental.grow", None)
    for index in range(30):
        row, label = {"colour": f"shade {index}"}, "ab"[index % 2]
        assert estimator.partial_fit(row, label).predict_one(row) == label


def stream(rng, X, y, path=None, weights=None, sizes=(1, 1, 1, 2, 5, 20), **settings):
    """Learn in random batches, now and then looking at the tree, or going through a file or a pickle."""
    estimator, start = tw.IncrementalTreeClassifier(**settings), 0
    while start < len(y):
        part = slice(start, start + rng.choice(sizes))
        estimator.partial_fit(X[part], y[part], sample_weight=None if weights is None else weights[part])
        start, chance = part.stop, rng.random()
        if chance < 0.1 and path:
            tw.save(estimator, path)
            estimator = tw.IncrementalTreeClassifier.load(path)
        elif chance < 0.13:
            estimator = pickle.loads(pickle.dumps(estimator))
        elif chance < 0.7:
            assert estimator.model_.n_nodes
    return estimator


@pytest.mark.parametrize("seed", range(25))
def test_any_order_and_batching_prints_as_id3_also_across_files(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, y = tie_prone_table(rng, 100)
    weights = [None, rng.integers(1, 4, 100), rng.choice([0.25, 0.5], 100)][seed % 3]
    order = rng.permutation(100)
    shuffled = None if weights is None else weights[order]
    learnt = stream(rng, X.iloc[order], y.iloc[order], tmp_path / "state.tw", shuffled)
    assert tw.to_text(learnt) == tw.to_text(tw.ID3Classifier().fit(X, y, weights))


@pytest.mark.parametrize("seed", range(8))
def test_every_kind_of_column_prints_as_id3(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, y = drawn_table(rng, n_rows=70)
    learnt, batch = stream(rng, X, y, tmp_path / "state.tw"), tw.ID3Classifier().fit(X, y)
    assert learnt.model_.schema == batch.model_.schema
    assert tw.to_text(learnt) == tw.to_text(batch)


@needs_shared
@pytest.mark.parametrize("name", ["car", "vote", "labor", "iris", "breast-cancer", "anneal"])
def test_real_tables_in_their_own_order(name, tmp_path):
    X, y = shared_table(name)
    learnt = stream(np.random.default_rng(0), X, y, tmp_path / "state.tw", sizes=(1, 1, 3, len(y) // 10))
    assert tw.to_text(learnt) == tw.to_text(tw.ID3Classifier().fit(X, y))


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "4"] * 16 + ["5more"] * 12,
        ["1001", "1002"] * 25 + ["01001"] * 10,
        ["NA", *map(str, np.arange(59) % 7 / 2)],
        ["true", "false"] * 25 + ["maybe"] * 10,
        [None] * 50 + ["a", "b"] * 5,
        [None] * 50 + [1.5, 2.5] * 5,
        [f"name {index}" for index in range(60)],
        [f"name {index % 45}" for index in range(60)],
        [1, 2] * 25 + [2**60 + 1, 2**60 + 2] * 5,
        [*pd.date_range("2026-01-01", periods=50), *pd.date_range("2026-01-01 09:30", periods=10)],
    ],
)
def test_a_column_is_read_as_in_one_batch_whatever_came_first(cells):
    rows = [{"cell": cell, "size": index % 4 / 2} for index, cell in enumerate(cells)]
    labels = ["ab"[index % 3 % 2] for index in range(60)]
    estimator = tw.IncrementalTreeClassifier()
    for row, label in zip(rows, labels, strict=True):
        estimator.partial_fit(row, label).predict_one(row)
    batch = tw.ID3Classifier().fit(rows, labels)
    assert estimator.model_.schema == batch.model_.schema
    assert tw.to_text(estimator) == tw.to_text(batch)


def test_an_index_column_is_left_out_once_it_shows_itself():
    estimator = tw.IncrementalTreeClassifier()
    for index in range(60):
        estimator.partial_fit({"id": index, "colour": "rg"[index % 2]}, "early" if index < 30 else "late")
        assert estimator.model_.schema.names == (("id", "colour") if index < 4 else ("colour",))
    estimator.partial_fit({"colour": "r"}, "late")
    assert estimator.model_.counts[0].tolist() == [30, 31]
    assert estimator.partial_fit({"id": 7, "colour": "r"}, "late").model_.schema.names == ("colour",)


def test_a_tree_is_kept_without_the_builder(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abc"), (2300, 4)), columns=list("pqrs")).assign(copy=lambda frame: frame["p"])
    y = np.where(X["p"] == "a", X["q"], np.where(X["p"] == "b", X["r"] + "!", "c"))
    estimator = tw.IncrementalTreeClassifier().fit(X[:2000], y[:2000])
    monkeypatch.setattr("treewright.learners.incremental.grow", None)
    for row, label in zip(X[2000:].to_dict("records"), y[2000:], strict=True):
        assert estimator.partial_fit(row, label).model_.predict_one(row) == label


def test_an_earlier_model_does_not_change():
    estimator = tw.IncrementalTreeClassifier().fit([[0], [1]] * 30, ["a", "b"] * 30)
    earlier, text = estimator.model_, tw.to_text(estimator)
    assert tw.to_text(estimator.partial_fit([[1]], ["b"])) != text
    assert tw.to_text(earlier) == text


def test_contradictory_rows_share_a_leaf():
    estimator = tw.IncrementalTreeClassifier()
    for label in "abb":
        estimator.partial_fit({"colour": "red"}, label)
    assert estimator.predict_proba([{"colour": "red"}]).tolist() == [[1 / 3, 2 / 3]]


def test_announced_classes_have_columns_from_the_start():
    estimator = tw.IncrementalTreeClassifier().partial_fit([[0.5]], [2], classes=np.array([1, 2, 3]))
    assert estimator.classes_.tolist() == [1, 2, 3]
    assert estimator.predict_proba([[0.5]]).tolist() == [[0, 1, 0]]
    assert estimator.partial_fit([[1.5]], [7]).classes_.tolist() == [1, 2, 3, 7]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([{"colour": "teal"}], ["c"], "needs the column 'size'"),
        ([{"colour": "teal", "size": 1.0, "shape": "round"}], ["c"], "'shape' was not in the earlier rows"),
        ([{"colour": "teal", "size": 1.0}, {"colour": "teal", "size": "big"}], ["c", "c"], "'size', row 2: 'big'"),
        ([{"colour": "teal", "size": np.inf}], ["c"], "infinite"),
        ([{"colour": 2.5, "size": 1.0}], ["c"], "'colour'.* is not text"),
        ([{"colour": "teal", "size": 1.0}], [4], "'y'.* is not text"),
        ([{"colour": "teal", "size": 1.0}], ["c", "c"], "1 rows but y has 2"),
        ([["teal", 1.0, 2.0]], ["c"], "3 features"),
    ],
)
def test_refused_rows_leave_the_state_as_it_was(X, y, message, tmp_path):
    estimator = tw.IncrementalTreeClassifier().fit({"colour": ["red", "blue"], "size": [1.5, 2.5]}, ["a", "b"])
    tw.save(estimator, tmp_path / "before.tw")
    with pytest.raises(tw.TreewrightError, match=message):
        estimator.partial_fit(X, y)
    tw.save(estimator, tmp_path / "after.tw")
    assert (tmp_path / "before.tw").read_bytes() == (tmp_path / "after.tw").read_bytes()
    assert estimator.partial_fit({"size": 9, "colour": "pink"}, "d").classes_.tolist() == ["a", "b", "d"]


def test_rows_without_a_label_or_weight_are_absent():
    estimator = tw.IncrementalTreeClassifier().fit([["red"], ["blue"]], ["a", "b"])
    text = tw.to_text(estimator)
    with pytest.warns(tw.Note, match="Left out 1 row"):
        estimator.partial_fit([["teal"], ["pink"]], [None, "c"], sample_weight=[1, 0])
    estimator.partial_fit([["teal"]], ["c"], sample_weight=[0]).partial_fit(np.empty((0, 1)), [])
    assert tw.to_text(estimator) == text


def test_na_among_numbered_classes_is_no_class():
    X, y = [[index / 2] for index in range(50)], ["NA", "1", "2", "1", "NA"] * 10
    estimator = stream(np.random.default_rng(0), X, y, sizes=[1])
    assert tw.to_text(estimator) == tw.to_text(tw.ID3Classifier().fit(X, y))


def test_an_interrupted_update_is_made_again(monkeypatch):
    X, y = tie_prone_table(np.random.default_rng(3), 100)
    estimator = tw.IncrementalTreeClassifier().fit(X, y).partial_fit(X[:5], y[:5])

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("treewright.learners.incremental.id5r.tree.order_nodes", interrupt)
        estimator.predict(X)
    assert tw.to_text(estimator) == tw.to_text(tw.ID3Classifier().fit(pd.concat((X, X[:5])), pd.concat((y, y[:5]))))


def test_only_the_estimators_file_holds_the_rows(tmp_path):
    estimator = tw.IncrementalTreeClassifier(algorithm="id4", max_depth=3).fit([[0], [1]], ["a", "b"])
    tw.save(estimator, tmp_path / "state.tw")
    tw.save(estimator.model_, tmp_path / "tree.tw")
    assert type(tw.load(tmp_path / "state.tw")) is tw.Tree
    assert tw.IncrementalTreeClassifier.load(tmp_path / "state.tw").get_params() == estimator.get_params()
    with pytest.raises(tw.TreewrightError, match="no learning state"):
        tw.IncrementalTreeClassifier.load(tmp_path / "tree.tw")
    with pytest.raises(tw.TreewrightError, match="not saved from a CaseClassifier"):
        tw.CaseClassifier.load(tmp_path / "state.tw")


def naive_id4(table):
    """One row at a time, as the algorithm is described. Returns (column, threshold, children) for each node."""

    def fresh():
        return {"rows": [], "review": 2, "stump": None, "children": []}

    def question(stump):
        return (stump.splits.kind[0], stump.splits.column[0]) if stump else (0, 0)

    root = fresh()
    for row in range(len(table)):
        node = root
        while True:
            node["rows"].append(row)
            if len(node["rows"]) == node["review"]:
                node["review"] += max(1, node["review"] // 10)
                stump = ID3(max_depth=1).learn(table.take(np.array(node["rows"])))
                earlier, node["stump"] = node["stump"], stump
                if question(stump) != question(earlier):
                    node["children"] = [fresh() for _ in stump.children(0)]
                    break
                stump = earlier
            else:
                stump = node["stump"]
            if not node["children"]:
                break
            degrees = [stump.condition(child).degree(table.values[[row]])[0] for child in stump.children(0)]
            node = node["children"][np.argmax(degrees)]
    nodes = [root]
    for node in nodes:
        nodes += node["children"]
    return [(*question(node["stump"]), node["stump"].splits.threshold[0] if node["stump"] else 0) for node in nodes]


@pytest.mark.parametrize("seed", range(10))
def test_id4_is_its_row_by_row_twin_in_any_batching(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, y = tie_prone_table(rng, 90)
    tree = tw.IncrementalTreeClassifier(algorithm="id4").fit(X, y).model_
    assert list(zip(*tree.splits[:3], strict=True)) == naive_id4(make_table(X, y))
    assert tree.counts[0].tolist() == y.value_counts().sort_index().tolist()
    assert tw.to_text(stream(rng, X, y, tmp_path / "state.tw", algorithm="id4")) == tw.to_text(tree)


@pytest.mark.parametrize("kind", [tw.IncrementalTreeClassifier, tw.CaseClassifier])
def test_saving_over_anothers_update_is_refused(kind, tmp_path):
    path = tmp_path / "state.tw"
    tw.save(kind().fit({"colour": ["red", "blue"]}, ["a", "b"]), path)
    first, second = kind.load(path), kind.load(path)
    for colour in ("teal", "pink"):
        tw.save(first.partial_fit({"colour": colour}, "c"), path)
    with pytest.raises(tw.TreewrightError, match="changed"):
        tw.save(second.partial_fit({"colour": "grey"}, "d"), path)
    assert kind.load(path).classes_.tolist() == ["a", "b", "c"]
    tw.save(second.fit({"colour": ["red", "blue"]}, ["p", "q"]), path)
    assert kind.load(path).classes_.tolist() == ["p", "q"]


def test_an_update_does_not_replace_a_model_that_was_saved_meanwhile(tmp_path, monkeypatch):
    path, data = tmp_path / "state.tw", tmp_path / "more.csv"
    data.write_text("colour,y\nteal,c\n")
    tw.save(tw.IncrementalTreeClassifier().fit({"colour": ["red", "blue"]}, ["a", "b"]), path)

    def read_while_another_saves(*arguments, **options):
        tw.save(tw.ID3Classifier().fit({"colour": ["red", "blue"]}, ["p", "q"]), path)
        return tw.read_table(*arguments, **options)

    monkeypatch.setattr("treewright.learners.updating.read_table", read_while_another_saves)
    with pytest.raises(tw.TreewrightError, match="changed"):
        update_file(path, data)
    assert tw.load(path).classes.tolist() == ["p", "q"]


@pytest.mark.parametrize("later", [[{"size": -999.0}], np.array([[-999.0], [-999.0]])])
def test_a_number_that_stands_for_missing_does_so_in_later_rows(later, tmp_path):
    table = make_table({"size": [1.5, None, 2.5]}, list("aba"))
    schema = replace(table.schema, columns=(replace(table.schema.columns[0], missing=("-999",)),))
    tw.save(IncrementalTree().state(replace(table, schema=schema)), tmp_path / "state.tw")
    tree = tw.IncrementalTreeClassifier.load(tmp_path / "state.tw").partial_fit(later, ["b"] * len(later)).model_
    assert tree.splits.kind[0] == IS_MISSING
    assert tree.n_leaves == 2
    assert tree.predict_one({"size": -5000.0}) == "a"
