from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.metrics import log_loss

import treewright as tw
from tests.cli.running import figures, refusal, run
from tests.random_models import as_frame, awkward_rows, random_schema, random_tree
from tests.upkeep.tables import drift_notes, loan_tree, loans, notes_of, small_tree
from treewright.upkeep.aims import kept_monotone

LEARNERS = {
    "default": lambda: tw.TreeClassifier(),
    "c45": lambda: tw.C45Classifier(pruning=None, max_depth=3),
    "forest": lambda: tw.ForestClassifier(n_estimators=5, max_depth=4, random_state=0),
    "boosted": lambda: tw.BoostedClassifier(n_estimators=30, max_leaf_nodes=4),
    "rules": lambda: tw.RuleClassifier(),
}


def same_splits(a, b):
    pairs = zip(a.members[0], b.members[0], strict=True)
    return all(np.array_equal(*arrays) for one, other in pairs for arrays in zip(one.splits, other.splits, strict=True))


@pytest.mark.parametrize("name", LEARNERS)
def test_the_splits_stay_and_the_probabilities_follow_the_new_rows(name, tmp_path):
    old = LEARNERS[name]().fit(*loans(3000, odds=2)).model_
    (X, y), (X_test, y_test) = loans(4000, seed=1), loans(4000, seed=2)
    before = old.predict_proba(X_test)
    tw.save(tw.refit(old, X, y), tmp_path / "m.tw")
    new = tw.load(tmp_path / "m.tw")
    after = new.predict_proba(X_test)
    assert same_splits(old, new) and new.n_nodes == old.n_nodes and np.array_equal(old.predict_proba(X_test), before)
    assert after.min() > 0 and after.max() < 1
    assert new.predict_proba(X)[:, 0].mean() == pytest.approx((y == "bad").mean(), rel=0.05)
    assert log_loss(y_test, after) < min(log_loss(y_test, before), log_loss(y_test, np.full(4000, 0.95)))
    assert new.provenance.steps == ("refitted",)


def test_counts_are_those_of_the_new_rows_and_both_tables_are_remembered():
    (X_old, y_old), (X, y) = loans(), loans(2000, seed=1)
    X = X.with_columns(pl.col("income") * 3)
    old = loan_tree(X_old, y_old)
    new = tw.refit(old, X, y)
    np.testing.assert_allclose(tw.segments(new)["rate"], tw.segments(old, X, y)["rate_now"])
    assert drift_notes(old.predict, X) and not drift_notes(new.predict, X)
    assert tw.evaluate(new, X, y).basis == tw.evaluate(new, X_old, y_old).basis == "training rows"


def test_empty_leaves_absent_classes_and_unknown_labels():
    X, y = {"rate": [1, 1, 1], "plan": ["a"] * 3}, ["good", "good", "late"]
    assert [text[:17] for text in notes_of(tw.refit, small_tree(), X, y)] == ["Left out 1 row of", "No row reaches 2 "]
    values = tw.refit(small_tree(), X, y).leaves.values
    assert values[:, 0].min() > 0 and values[:, 0].max() < 0.5


def test_a_regression_gets_plain_means_and_ranges():
    X = np.repeat([[0.0], [1], [2]], 50, axis=0)
    tree = tw.CARTRegressor(pruning=None).fit(X, X[:, 0] ** 3)
    y = 100 * X[:100, 0] + np.tile([-1, 1], 50)
    new = tw.refit(tree, X[:100], y)
    assert new.predict([[0], [1], [2]]) == pytest.approx([0, 100, 50])
    assert "mostly 99 to 101" in tw.to_text(new)


def test_the_scale_of_fractional_weights_changes_nothing():
    X, y = loans(500)
    tree, weights = loan_tree(X, y), np.random.default_rng(0).random(500)
    small, large = (tw.refit(tree, X, y, sample_weight=weights * scale).predict_proba(X) for scale in (1e-3, 10))
    np.testing.assert_allclose(small, large)


def test_advice_stays_and_the_model_behind_it_is_refitted():
    X, y = loans(2000, odds=2)
    advised = tw.advise(loan_tree(*loans()), "IF rate > 25 THEN status = bad")
    new = tw.refit(advised, X, y)
    assert new.rules == advised.rules
    np.testing.assert_allclose(new.fallback.predict_proba(X), tw.refit(advised.fallback, X, y).predict_proba(X))


def numbers(seed, n_rows=2000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + (X[:, 1] > 0) + rng.normal(0, 0.5, n_rows)


def test_sums_of_other_libraries_with_many_classes_and_other_links():
    (X_old, y_old), (X, y), (X_test, y_test) = map(numbers, range(3))
    theirs = GradientBoostingRegressor(n_estimators=30).fit(X_old, y_old)
    assert np.std(tw.refit(theirs, X, -1000 * y).predict(X_test) / -1000 - y_test) < 0.56

    theirs = GradientBoostingClassifier(n_estimators=15).fit(X_old, np.digitize(y_old, [0, 1]))
    labels, truth = 2 - np.digitize(y, [0, 1]), 2 - np.digitize(y_test, [0, 1])
    own = log_loss(2 - truth, theirs.predict_proba(X_test))
    assert log_loss(truth, tw.refit(theirs, X, labels).predict_proba(X_test)) < own + 0.02

    theirs = HistGradientBoostingRegressor(loss="poisson", max_iter=20, max_depth=3).fit(X_old, np.exp(y_old))
    assert tw.refit(theirs, X, 5 * np.exp(y)).predict(X).mean() == pytest.approx(5 * np.exp(y).mean(), rel=0.01)


def test_a_quantile_and_a_monotone_constraint_are_kept():
    (X_old, y_old), (X, y) = map(numbers, range(2))
    upper = tw.BoostedRegressor(n_estimators=30, loss="quantile", quantile=0.9).fit(X_old, y_old)
    assert np.mean(y + 5 <= tw.refit(upper, X, y + 5).predict(X)) == pytest.approx(0.9, abs=0.02)
    rising = tw.BoostedRegressor(n_estimators=10, monotonic_cst={"x0": 1}).fit(X_old, y_old)
    new = tw.refit(rising, X, y - 2 * X[:, 0] ** 2)
    assert (new.predict(X + np.array([0.3, 0, 0])) >= new.predict(X) - 1e-12).all()


@pytest.mark.parametrize("seed", range(10))
def test_any_leaves_can_be_made_monotone_and_then_stay(seed):
    rng = np.random.default_rng(seed)
    X, directions = rng.random((200, 3)), np.array([1, -1, 0])
    tree = tw.CARTRegressor(pruning=None, max_depth=5).fit(X, rng.random(200)).model_
    values = kept_monotone(tree, tree.leaves.values[:, 0], tree.leaves.totals, directions)
    kept = replace(tree, leaves=tree.leaves.with_values(values[:, np.newaxis]))
    assert (kept.predict(X + directions * rng.random((200, 3))) >= kept.predict(X)).all()
    assert np.array_equal(kept_monotone(tree, values, tree.leaves.totals, directions), values)


ROWS = {"rate": [10, 10, 17, 25, None], "plan": list("aeaaa")}


@pytest.mark.parametrize("at", [None, "rate", "rate <= 15 *", "rate > 15", (2, 3), [1, 3]])
def test_a_threshold_is_moved(at):
    edited = tw.edit(small_tree(), at, threshold=20)
    assert edited.apply(ROWS).tolist() == [1, 2, 1, 3, 1]
    assert edited.provenance.steps == ("edited",) and "Use refit" in tw.to_text(edited)
    assert np.array_equal(edited.leaf_answers().dense(), small_tree().leaf_answers().dense())


def test_a_branch_is_closed():
    edited = tw.edit(small_tree(), "plan is a or b", close=True)
    assert tw.segments(edited).select("rule", "rows").rows() == [("rate <= 15", 900), ("rate > 15", 100)]
    assert edited.predict_proba(ROWS)[0, 0] == pytest.approx(20 / 900)


@pytest.mark.parametrize(
    ("at", "split", "expected"),
    [
        ("plan", "plan not in {a, b}", [1, 2, 3, 3, 1]),
        ("plan", "rate is missing", [1, 1, 3, 3, 2]),
        (3, "rate < 25", [1, 2, 3, 4, 1]),
        (None, "rate <= 17 or missing", [1, 2, 1, 3, 1]),
        (None, "rate > 17 or missing", [1, 2, 1, 3, 3]),
        (None, "plan = e", [3, 2, 3, 3, 3]),
    ],
)
def test_a_split_is_replaced_or_added(at, split, expected):
    edited = tw.edit(small_tree(), at, split=split, X=ROWS, y=["good", "bad", "good", "bad", "good"])
    assert edited.apply(ROWS).tolist() == expected
    assert edited.provenance.steps == ("edited", "refitted") and edited.leaves.totals.sum() == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of threshold"),
        ({"at": 4, "close": True}, "from 1 to 3"),
        ({"at": 3, "close": True}, "has no test"),
        ({"at": "rat", "close": True}, "Did you mean 'rate'"),
        ({"at": "plan", "threshold": 1}, "has no threshold"),
        ({"threshold": "nan"}, "needs a number"),
        ({"split": "rate > 1"}, "needs labelled rows"),
        ({"split": "rte > 1", "X": ROWS, "y": ["bad"] * 5}, "'rate'"),
        ({"split": "rate > 1 AND plan = a", "X": ROWS, "y": ["bad"] * 5}, "one test"),
        ({"split": "1 < rate < 3", "X": ROWS, "y": ["bad"] * 5}, "one threshold"),
    ],
)
def test_mistakes_in_an_edit_are_named(options, message):
    with pytest.raises(tw.TreewrightError, match=message):
        tw.edit(small_tree(), **options)


def test_an_edit_that_is_ambiguous_or_cuts_off_a_leaf():
    tree = tw.CARTClassifier(pruning=None).fit({"x": [1, 2, 3, 3]}, list("abcc"))
    with pytest.raises(tw.TreewrightError, match=r"2,3 for x <= 2\.5; 1,2 for x <= 1\.5"):
        tw.edit(tree, "x", threshold=9)
    assert "1 leaf can be reached by no row" in notes_of(tw.edit, tree, (1, 2), threshold=9)[0]


def test_the_difference_of_two_trees_is_where_the_threshold_moved():
    moved = tw.edit(small_tree(), threshold=20)
    regions = tw.difference(small_tree(), moved).regions
    assert regions["rule"].to_list() == [
        "15 < rate <= 20 AND plan is a or b",
        "15 < rate <= 20 AND plan is neither a nor b",
    ]
    np.testing.assert_allclose(regions.select("a", "b"), [(0.3, 4 / 600), (0.3, 16 / 300)])
    found = tw.difference(small_tree(), moved, ROWS)
    assert found.regions["rows"].to_list() == [1] and found.disagreement == 0
    assert found.mean_change == pytest.approx((0.3 - 4 / 600) / 5)
    assert (
        "the same answer" in str(tw.difference(moved, moved))
        and "the same answer" in tw.difference(moved, moved, ROWS)._repr_html_()
    )


@pytest.mark.parametrize("seed", range(20))
def test_every_row_on_which_random_trees_differ_is_in_a_region(seed):
    rng = np.random.default_rng(seed)
    schema = random_schema(rng)
    a, b = (random_tree(rng, schema, spread=False) for _ in range(2))
    X = as_frame(schema, awkward_rows(rng, a))
    scores = [(tree.predict_proba(X) if schema.is_classification else tree.predict(X)[:, None]) for tree in (a, b)]
    differs = ~np.isclose(*scores, rtol=1e-9).all(axis=1)
    pairs = set(zip(a.apply(X)[differs], b.apply(X)[differs], strict=True))
    found = tw.difference(a, b, X)
    assert pairs == set(found.regions.select("segment_a", "segment_b").rows())
    assert pairs <= set(tw.difference(a, b).regions.select("segment_a", "segment_b").rows())
    assert found.disagreement == np.mean(a.predict(X) != b.predict(X))
    assert "<script" not in found._repr_html_() and all(line.isprintable() for line in str(found).split("\n"))


def test_trees_of_other_columns_and_categories_are_compared_by_name():
    X, y = loans()
    keep = X["purpose"] != "car"
    a, b = loan_tree(X.filter(keep).drop("income"), y.filter(keep)), loan_tree(X.select(X.columns[::-1]), y)
    found = tw.difference(a, b, X)
    assert found.only_in_b == ["income"] and found.regions["rows"].sum() == len(X)
    assert found.mean_change == pytest.approx(np.abs(a.predict_proba(X) - b.predict_proba(X))[:, 0].mean())


def test_other_models_are_compared_on_rows():
    X, y = loans(2000)
    forest = tw.ForestClassifier(n_estimators=5, max_depth=3, random_state=0).fit(X, y)
    advised = tw.advise(forest, "IF purpose = business THEN status = bad")
    found = tw.difference(forest, advised, X)
    assert all("purpose = business" in rule for rule in found.regions["rule"])
    assert found.regions["rows"].sum() == (X["purpose"] == "business").sum()
    with pytest.raises(tw.TreewrightError, match="without rows"):
        tw.difference(forest, advised)
    with pytest.raises(tw.TreewrightError, match="different questions"):
        tw.difference(forest, tw.CARTRegressor(max_depth=1).fit(X, X["rate"]), X)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree, (X, y) = loan_tree(*loans()), loans(1000, seed=1, odds=1)
    tw.save(tree, "old.tw")
    X.with_columns(y).write_csv("new.csv")
    refitted = figures("refit", "old.tw", "new.csv", "--output", "new.tw")
    np.testing.assert_allclose(tw.load("new.tw").predict_proba(X), tw.refit(tree, X, y).predict_proba(X))
    assert refitted["difference"] == figures("diff", "old.tw", "new.tw", "new.csv")
    assert "What changed" in run("edit", "old.tw", "--at", "1,2", "--close", "--output", "closed.tw").out
    assert tw.load("closed.tw").n_leaves == tree.n_leaves - 1
    assert figures("edit", "old.tw", "new.csv", "--at", 1, "--split", "purpose = car")["steps"] == [
        "edited",
        "refitted",
    ]
    assert "is an input" in refusal("refit", "old.tw", "new.csv", "--output", "old.tw")


def test_the_default_tree_keeps_its_quantile_and_its_constraint():
    (X_old, y_old), (X, y) = map(numbers, range(2))
    upper = tw.TreeRegressor(loss="quantile", quantile=0.9).fit(X_old, y_old)
    assert np.mean(y + 5 <= tw.refit(upper, X, y + 5).predict(X)) == pytest.approx(0.9, abs=0.02)
    rising = tw.TreeClassifier(monotonic_cst={"x0": 1}).fit(X_old, y_old > 0.5)
    new = tw.refit(rising, X, y - 2 * X[:, 0] ** 2 > 0)
    assert (new.predict_proba(X + np.array([0.3, 0, 0]))[:, 1] >= new.predict_proba(X)[:, 1]).all()
