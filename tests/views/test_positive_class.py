"""Views of a rare class, printed rules that keep their probabilities, and ranges in a regression's leaves."""

import re
from dataclasses import replace

import numpy as np
import pytest

import treewright as tw
from tests.cli.running import run
from tests.upkeep.tables import loan_tree, loans, notes_of, small_tree
from treewright.data.make_table import make_table
from treewright.learners.cart import CART
from treewright.model.leaf_ranges import with_ranges
from treewright.views.captions import rate_text

SMOOTHED = [0.01, 0.99], [0.0533, 0.9467], [0.25, 0.75]


def test_a_rare_class_is_shown_as_rates_and_lifts():
    assert tw.to_text(small_tree()).splitlines()[1:5] == [
        "├─ rate <= 15 *",
        "│  ├─ plan is a or b *         leaf 1 →  0.7% bad  4 of 600 rows, lift 0.13",
        "│  └─ plan is neither a nor b  leaf 2 →  5.3% bad  16 of 300 rows, lift 1.07",
        "└─ rate > 15                   leaf 3 → 30.0% bad  30 of 100 rows, lift 6.00",
    ]
    for view in (tw.to_text, tw.to_svg, tw.to_dot):
        # Once in the footnote; a picture's tooltips give every class.
        assert re.sub("<title>.*?</title>", "", view(small_tree())).count("good") == 1


@pytest.mark.parametrize("view", [tw.to_text, tw.to_svg, tw.to_dot, tw.to_rules])
def test_every_view_takes_the_positive_class(view):
    assert all(words in str(view(small_tree())) for words in ("30.0% bad", "lift 6.00"))
    assert "70.0% good" in str(view(small_tree(), positive="good"))
    with pytest.raises(tw.TreewrightError, match="not among"):
        view(small_tree(), positive="ugly")


def test_the_default_tree_on_a_rare_class_shows_its_own_probabilities():
    X, y = loans()
    tree = tw.TreeClassifier().fit(X, y)
    lines = {int(found[1]): found[2] for found in re.finditer(r"leaf (\d+) +→(.*)", tw.to_text(tree))}
    for leaf, chance in set(zip(tree.apply(X), tree.predict_proba(X)[:, 0], strict=True)):
        assert f"{rate_text(chance)} bad" in lines[leaf]


def test_a_smoothed_probability_comes_before_the_real_rate():
    text = tw.to_text(small_tree(values=SMOOTHED))
    assert "25.0% bad  30 of 100 rows (30.0%), lift 6.00" in text and "5.3% bad  16 of 300 rows, lift" in text
    assert "smoothed" in text and "smoothed" not in tw.to_text(small_tree())


def test_classes_that_are_numbers_are_named_with_the_target():
    X, y = loans(1000)
    assert "% status=1 " in tw.to_text(loan_tree(X, (y == "bad").cast(int)))


def test_one_of_many_classes_can_be_named(tmp_path):
    tw.save(tw.CARTClassifier(pruning=None, max_depth=1).fit({"x": [1, 1, 2, 2]}, list("aabc")), tmp_path / "m.tw")
    for command in ("show", "rules"):
        assert "50.0% c" in run(command, tmp_path / "m.tw", "--positive", "c").out


def test_sixteen_leaves_are_drawn_whole_within_a_page():
    picture = tw.to_svg(tw.CARTClassifier(pruning=None, max_leaf_nodes=16).fit(*loans()))
    assert len(re.findall(r"leaf \d+", picture)) == 16 and picture.width <= 1140


def test_rates_do_not_mislead():
    shares = (0, 1e-7, 0.00042, 0.052, 0.9999, 1)
    assert list(map(rate_text, shares)) == ["0%", "<0.001%", "0.042%", "5.2%", ">99.9%", "100%"]


@pytest.mark.parametrize("values", [(None,) * 3, SMOOTHED])
def test_printed_rules_keep_their_probabilities_when_a_threshold_is_moved(values):
    tree, rows = small_tree(values=values), {"rate": [10, 10, 17, 25], "plan": list("aeaa")}
    changed = str(tw.to_rules(tree)).replace("<= 15", "<= 20").replace("> 15", "> 20")
    for behind in (None, tree):
        np.testing.assert_allclose(
            tw.advise(behind, changed).predict_proba(rows), tree.predict_proba(rows)[[0, 1, 0, 3]]
        )


def test_printed_rules_of_three_classes_and_with_costs_keep_their_probabilities():
    X, _ = loans(1000)
    costly = replace(small_tree(), schema=replace(small_tree().schema, costs=((0.0, 9.0), (1.0, 0.0))))
    for model, rows in (
        (loan_tree(X.drop("purpose"), X["purpose"]), X),
        (costly, {"rate": [1, 20], "plan": ["a"] * 2}),
    ):
        again = tw.advise(None, str(tw.to_rules(model)))
        np.testing.assert_allclose(again.predict_proba(rows), model.predict_proba(rows))
        assert again.predict(rows).tolist() == model.predict(rows).tolist()


def test_a_changed_answer_overrules_its_probability_and_says_so():
    text, row = "IF rate > 1 THEN status = bad [probability bad = 0.3]", {"rate": [2], "plan": ["a"]}
    assert "with certainty" in notes_of(tw.advise, small_tree(), text)[0]
    assert tw.advise(small_tree(), text).predict_proba(row).tolist() == [[1, 0]]
    with pytest.raises(tw.TreewrightError, match="Write 5% as"):
        tw.advise(small_tree(), text.replace("0.3", "30"))


def skewed(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (n_rows, 1)).astype(float)
    return X, rng.lognormal(5 + X[:, 0], 1)


def ranged(X, y, weights=None):
    table = make_table(X, y, sample_weight=weights, task="regression")
    return with_ranges(CART(pruning=None, max_depth=3).learn(table), table)


@pytest.mark.parametrize("n_rows", [160, 4000])
def test_ranges_hold_eight_in_ten_new_values_and_are_no_rows_value(n_rows):
    (X_new, y_new), covered = skewed(4000, 99), []
    for seed in range(20):
        X, y = skewed(n_rows, seed)
        tree = ranged(X, y)
        low, high = tw.segments(tree).select("range_low", "range_high").to_numpy()[tree.apply(X_new) - 1].T
        covered.append(((low <= y_new) & (y_new <= high)).mean())
        assert not np.isin(tree.leaves.quantiles, y).any()
    assert 0.8 <= np.mean(covered) <= 0.92


def test_ranges_follow_weights_and_spare_small_leaves():
    y = np.append(np.arange(1000.0), [5000.5] * 3)
    tree = ranged((y > 2000)[:, None] * 1.0, y, np.where((y >= 900) & (y < 1000), 1000, 1))
    assert np.isnan(tree.leaves.quantiles[-1]).all()
    assert "3 rows\n" in tw.to_text(tree) and ", mostly 905 to 990\n" in tw.to_text(tree)


def test_ranges_survive_saving_and_pruning(tmp_path):
    tree = ranged(*skewed(400, 0))
    tw.save(tree, tmp_path / "m.tw")
    assert tw.to_text(tw.load(tmp_path / "m.tw")) == tw.to_text(tree) and "mostly" in tw.to_text(tree)
    stump = tw.prune(tree, max_leaves=1).leaves
    assert stump.quantiles.tolist() == [[tree.leaves.quantiles.min(), tree.leaves.quantiles.max()]]
    assert stump.means == pytest.approx([skewed(400, 0)[1].mean()])


def test_a_pure_tree_gives_plain_answers_and_a_class_without_weight_does_not_count():
    X, learner = {"x": [1, 1, 1, 2, 2, 3]}, tw.CARTClassifier(pruning=None)
    assert "%" not in tw.to_text(learner.fit(X, list("aaabbb")))
    assert "100% b" in tw.to_text(learner, positive="b")
    assert "33.3% b" in tw.to_text(learner.fit(X, list("aababc"), sample_weight=[1, 1, 1, 1, 1, 0]))
