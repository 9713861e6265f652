import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import treewright as tw
from tests.cli.running import figures, refusal, run
from tests.random_models import as_frame, awkward_rows, random_forest, random_schema, random_tree
from tests.upkeep.tables import loan_tree, loans, small_tree
from treewright.data.encoding import encode
from treewright.model.splits import SPREAD
from treewright.views.outline import outline


def leaves_from_left_to_right(tree, node=0):
    return (
        [node] if tree.is_leaf[node] else [x for c in tree.children(node) for x in leaves_from_left_to_right(tree, c)]
    )


@pytest.mark.parametrize("seed", range(25))
def test_apply_equals_a_plain_walk_and_every_view_prints_its_numbers(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, random_schema(rng))
    X, order = as_frame(tree.schema, awkward_rows(rng, tree)), leaves_from_left_to_right(tree)

    def walk(row, node=0):
        while not tree.is_leaf[node]:
            children, branch = tree.children(node), tree.branch(node, row)
            node = (
                max(children, key=lambda child: round(tree.share[child], 9)) if branch == SPREAD else children[branch]
            )
        return order.index(node) + 1

    assert tree.apply(X).tolist() == list(map(walk, encode(tree.schema, X)))
    numbers = list(range(1, tree.n_leaves + 1))
    assert [(entry.index, entry.leaf) for entry in outline(tree).entries if entry.is_end] == list(
        zip(order, numbers, strict=True)
    )
    for view in (tw.to_text, tw.to_dot, tw.to_svg, lambda tree: tw.to_svg(tree, layout="rows")):
        assert list(map(int, re.findall(r"leaf (\d+)", view(tree)))) == numbers
    rules = tw.to_rules(tree)
    assert list(map(int, re.findall(r"# leaf (\d+)", str(rules)))) == [rule["rule"] for rule in rules.records()]
    assert tw.segments(tree)["segment"].to_list() == numbers


def test_a_shared_row_takes_the_heaviest_branch():
    assert small_tree(SPREAD).apply({"rate": [None, None, 20], "plan": [None, "e", None]}).tolist() == [1, 2, 3]


def test_estimators_forests_and_rule_lists_have_apply():
    X, y = loans(600)
    forest = tw.ForestClassifier(n_estimators=3, max_depth=3, random_state=0).fit(X, y)
    assert forest.apply(X).T.tolist() == [tree.apply(X).tolist() for tree in forest.model_.trees]
    advised = tw.advise(small_tree(), "IF rate > 30 THEN status = bad\nIF rate > 20 THEN status = good")
    assert advised.apply({"rate": [35, 25, 1], "plan": ["a"] * 3}).tolist() == [1, 2, 3]
    with pytest.raises(tw.TreewrightError, match="no leaves"):
        tw.CaseClassifier().fit(X, y).apply(X)
    with pytest.raises(tw.TreewrightError, match="forest of 3 trees"):
        tw.segments(forest)


def test_the_figures_of_a_small_tree():
    frame = tw.segments(small_tree())
    assert frame.select("segment", "rule", "rows").rows() == [
        (1, "rate <= 15 AND plan is a or b", 600),
        (2, "rate <= 15 AND plan is neither a nor b", 300),
        (3, "rate > 15", 100),
    ]
    np.testing.assert_allclose(frame.select("rate", "lift").row(2), (0.3, 6))
    wilson = stats.binomtest(30, 100).proportion_ci(method="wilson")
    np.testing.assert_allclose(frame.select("low", "high").row(2), wilson, atol=1e-4)
    assert tw.segments(small_tree(), positive="good")["rate"][2] == pytest.approx(0.7)


def test_smoothed_probabilities_stand_beside_real_rates():
    frame = tw.segments(small_tree(values=([0.01, 0.99], [0.05, 0.95], [0.25, 0.75])))
    np.testing.assert_allclose(frame.select("rate", "probability").row(2), (0.3, 0.25))


def test_then_beside_now():
    tree, (X, y) = loan_tree(*loans()), loans(3000, seed=1, odds=1)
    frame, leaves = tw.segments(tree, X, y), tree.apply(X)
    rates = [(y.to_numpy()[leaves == leaf] == "bad").mean() for leaf in frame["segment"]]
    np.testing.assert_allclose(frame["rate_now"], rates)
    np.testing.assert_allclose(frame["lift_now"], np.array(rates) / (y == "bad").mean())
    assert frame["rows_now"].to_list() == np.bincount(leaves)[1:].tolist()
    assert tw.segments(tree, X).columns[-2:] == ["rows_now", "share_now"]
    assert tw.segments(tree, X[:1], y[:1])["rate_now"].null_count() == tree.n_leaves - 1


def test_the_training_rows_give_the_training_figures_where_rows_are_shared():
    X, y = loans(800, odds=3)
    X = X.with_columns(pl.when(pl.int_range(800) % 7 > 0).then("rate"))
    frame = tw.segments(tw.C45Classifier(max_depth=2).fit(X, y), X, y)
    np.testing.assert_allclose(frame.select("rows", "rate"), frame.select("rows_now", "rate_now"))
    assert any("or missing" in rule for rule in frame["rule"])


def test_a_regression_has_means_with_students_interval():
    X, _ = loans(300)
    y = (X["rate"] * 10 + np.random.default_rng(0).normal(0, 5, 300)).alias("cost")
    tree = tw.CARTRegressor(pruning=None, max_depth=1).fit(X, y)
    first, own = tw.segments(tree, X, y).row(0, named=True), y.to_numpy()[tree.apply(X) == 1]
    expected = own.mean(), *stats.t.interval(0.95, len(own) - 1, own.mean(), stats.sem(own)), own.mean() / y.mean()
    for when in ("", "_now"):
        np.testing.assert_allclose([first[name + when] for name in ("mean", "low", "high", "lift")], expected, 1e-5)


def test_the_scale_of_weights_does_not_change_an_interval():
    X, y = loans(1000)
    small, large = (
        tw.segments(tw.CARTClassifier(pruning=None, max_depth=1).fit(X, y, np.full(1000, weight)))["low"]
        for weight in (1, 1000)
    )
    np.testing.assert_allclose(small, large)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree, (X, y) = loan_tree(*loans()), loans(500, seed=1)
    tw.save(tree, "m.tw")
    X.write_csv("bare.csv")
    X.with_columns(y).write_csv("new.csv")
    assert pl.read_csv(run("predict", "m.tw", "bare.csv", "--segment").out.encode())["segment"].to_list() == list(
        tree.apply(X)
    )
    assert figures("segments", "m.tw", "new.csv")["segments"] == tw.segments(tree, X, y).to_dicts()
    assert "rate now" in run("segments", "m.tw", "new.csv").out
    assert "share now" in (bare := run("segments", "m.tw", "bare.csv").out) and "rate now" not in bare
    run("segments", "m.tw", "--positive", "good", "--output", "s.csv")
    assert pl.read_csv(Path("s.csv"))["rate"].min() > 0.5
    assert "not among" in refusal("segments", "m.tw", "--positive", "bda")
    tw.save(tw.ForestClassifier(n_estimators=2, max_depth=2).fit(X, y), "f.tw")
    assert run("predict", "f.tw", "bare.csv", "--segment").out.startswith("prediction,segment_1,segment_2\n")


@pytest.mark.parametrize(("seed", "n_trees"), list(enumerate([1, 2, 5, 16, 17, 35])))
def test_a_forest_numbers_rows_as_its_trees_do_in_a_batch_of_any_size(seed, n_trees):
    rng = np.random.default_rng(seed)
    forest = random_forest(rng, random_schema(rng), n_trees)
    rows = encode(forest.schema, as_frame(forest.schema, awkward_rows(rng, forest)))
    for values in (rows[:0], rows[:1], rows, np.resize(rows, (12_000, rows.shape[1]))):
        expected = np.column_stack([tree.segments_of(values) for tree in forest.trees])
        assert np.array_equal(forest.segments_of(values), expected)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_intervals_count_a_customers_rows_as_one_draw_if_they_agree(task):
    rng, owner = np.random.default_rng(0), np.arange(4000) // 10
    X = pl.DataFrame({"customer_id": [f"C{n}" for n in owner], "x": (owner % 2) + rng.random(4000) / 2})
    learner = tw.CARTClassifier if task == "classification" else tw.CARTRegressor
    tree = learner(pruning=None, max_depth=1).fit(X, owner % 2)

    def width(X, y):
        frame = tw.segments(tree, X, y)
        return (frame["high_now"] - frame["low_now"]).to_numpy()

    agreeing, unrelated = rng.integers(2, size=400)[owner], rng.integers(2, size=4000)
    assert width(X, agreeing) == pytest.approx(width(X[::10].drop("customer_id"), agreeing[::10]), rel=0.03)
    assert width(X, unrelated) == pytest.approx(width(X.drop("customer_id"), unrelated), rel=0.15)
    assert tw.segments(tree)["low"].is_null().all()
