import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.random_models import drawn_table
from tests.shared import needs_shared, shared_table
from treewright.data.encoding import encode
from treewright.data.make_table import make_table
from treewright.learners.rule_list.coverage import Coverage, all_but_each
from treewright.learners.rule_list.probabilities import smoothed_shares
from treewright.model.conditions import Among, Interval

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def rules_of(X, y, sample_weight=None, **settings):
    return tw.RuleClassifier(**settings).fit(X, y, sample_weight).model_


def lines(model):
    """Without the probabilities and comments."""
    return [line.partition("  #")[0].partition(" [")[0] for line in tw.to_rules(model).lines()]


def two_conjunctions(n_rows=600):
    """(a and b) or (c and d), which a tree must state with one half repeated."""
    X = pd.DataFrame(np.random.default_rng(0).choice(["off", "on"], (n_rows, 6)), columns=list("abcdef"))
    on = X == "on"
    return X, np.where(on.a & on.b | on.c & on.d, "yes", "no")


def test_repeated_subtrees_become_one_rule():
    model = rules_of(*two_conjunctions())
    tested = {frozenset(condition.column for condition in rule.conditions) for rule in model.rules}
    assert tested == {frozenset({0, 1}), frozenset({2, 3}), frozenset()}
    assert lines(model)[-1] == "ELSE y = no"


def test_categories_that_answer_alike_share_a_rule():
    X = pd.DataFrame({"town": list("abcdefgh") * 10})
    assert lines(rules_of(X, X.town.isin(list("bdg")).rename("y")))[0] in (
        "IF town in {b, d, g} THEN y = True",
        "IF town not in {b, d, g} THEN y = False",
    )


def test_a_missing_value_passes_a_test_only_where_the_rows_say_so():
    x = np.tile([1.0, 2.0, 3.0, 4.0, np.nan], 20)
    for missing in (False, True):
        y = np.where(np.isnan(x), missing, x > 2)
        assert (rules_of(x[:, np.newaxis], y).predict(x[:, np.newaxis]) == y).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_row_of_weight_five_is_five_rows_in_any_order(seed):
    rng = np.random.default_rng(seed)
    X, y = drawn_table(rng, n_rows=400)
    weights = rng.choice([0, 1, 2, 5], len(y))
    repeated = rng.permutation(np.repeat(np.arange(len(y)), weights))
    # Without rules to find, the lists would be equal by being empty.
    signs = rng.integers(10, size=len(y))
    X = X.with_columns(sign=signs)
    y = np.where(signs < 3, signs.astype(str), np.array(y, str))
    weighted = rules_of(X, y, weights)
    assert len(weighted.rules) > 2
    assert str(tw.to_rules(weighted)) == str(tw.to_rules(rules_of(X[repeated], y[repeated])))


def test_counts_are_the_real_rows_that_each_rule_answers():
    X, y = drawn_table(np.random.default_rng(5), n_rows=300)
    model = rules_of(X, y, class_weight="balanced")
    matched, y = model.first_match(encode(model.schema, X)), np.array(y)
    for position, rule in enumerate(model.rules):
        assert list(rule.counts) == [np.sum(y[matched == position] == label) for label in model.classes]
        weighted = np.array(rule.counts) / [np.sum(y == label) for label in model.classes]
        # Balanced classes share the rows evenly, and so do the two rows of the prior.
        joined = (weighted * len(y) + 2) / len(weighted)
        assert rule.value == pytest.approx(joined / joined.sum(), abs=1e-3)


@pytest.mark.parametrize("most", [1, 2, 4])
def test_max_rules_counts_the_default(most):
    X, y = np.arange(120.0)[:, np.newaxis], np.repeat(list("abcdef"), [35, 30, 25, 15, 10, 5])
    model = rules_of(X, y, max_rules=most)
    assert len(model.rules) == most
    assert model.rules[-1].conditions == ()
    assert (model.predict(X) == y).sum() >= [35, 45, 0, 80][most - 1]


def test_noise_gives_the_default_alone():
    model = rules_of(np.zeros((20, 1)), ["a"] * 8 + ["b"] * 12)
    assert lines(model) == ["ALWAYS y = b"]
    assert model.rules[0].value == pytest.approx((0.4, 0.6), abs=0.001)


@pytest.mark.parametrize("weighted", [False, True])
def test_bitsets_match_plain_masks(weighted):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=333), "c": rng.choice(list("abc"), 333)}).mask(rng.random((333, 2)) < 0.2)
    table = make_table(X, rng.integers(2, size=333), sample_weight=rng.random(333) if weighted else None)
    coverage = Coverage(table)
    tests = [Interval(0, high=1), Interval(0, -1, missing=1), Among(1, frozenset({0, 2}))]
    masks = np.array([test.degree(table.values) for test in tests])
    sets = all_but_each(np.array([coverage.passing(test) for test in tests]))
    others = np.array([np.delete(masks, position, axis=0).prod(axis=0) for position in range(3)])
    assert coverage.weigh(sets) == pytest.approx(others @ table.weights)
    assert coverage.weigh(sets[:, [1]], np.array([1])) == pytest.approx(others[:, 64:128] @ table.weights[64:128])
    by_category = [(others[2] * (table.values[:, 1] == code)) @ table.weights for code in range(3)]
    assert coverage.weigh_by_category(sets[2], 1) == pytest.approx(by_category)


@needs_shared
def test_the_weather_rules():
    assert lines(rules_of(*shared_table("weather-nominal"))) == [
        "IF outlook = sunny AND humidity = high THEN play = no",
        "IF outlook = rainy AND windy = True THEN play = no",
        "ELSE play = yes",
    ]


@needs_shared
def test_as_accurate_as_c45_with_under_half_the_rules():
    gaps, ratios = [], []
    for name in ("credit-g", "soybean", "splice", "kr-vs-kp", "sick", "adult"):
        X, y = shared_table(name)
        held_out = np.random.default_rng(0).random(len(X)) < 1 / 3
        tree, rules = (model.fit(X[~held_out], y[~held_out]) for model in (tw.C45Classifier(), tw.RuleClassifier()))
        gaps.append(rules.score(X[held_out], y[held_out]) - tree.score(X[held_out], y[held_out]))
        ratios.append(len(rules.model_.rules) / tree.model_.n_leaves)
    assert np.mean(gaps) > -0.005
    assert np.mean(ratios) < 0.5


def test_a_pure_rule_is_not_certain():
    X = np.arange(40.0)[:, np.newaxis]
    probabilities = tw.RuleClassifier().fit(X, X[:, 0] >= 10).predict_proba([[0], [39]])
    # Two more rows, in the table's proportions of 10.5 to 30.5.
    assert probabilities[:, 1] == pytest.approx([(2 * 30.5 / 41) / 12, (30 + 2 * 30.5 / 41) / 32], abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_smoothing_keeps_each_rules_commonest_class(seed):
    counts = np.random.default_rng(seed).poisson(1.5, (40, 4)).astype(float)
    counts[0, 0] = 10_000
    shares = smoothed_shares(counts)
    assert np.array_equal(counts[np.arange(40), shares.argmax(axis=1)], counts.max(axis=1))
    assert shares.min() > 0 and shares.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("estimator", [tw.RuleClassifier, tw.ClassifierSystem])
def test_a_rare_class_gets_rules_with_its_true_rates(estimator):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 4))
    fitted = estimator().fit(X, rng.random(4000) < np.where(X[:, 0] > 0.7, 0.2, 0.02))
    assert len(fitted.model_.rules) <= 4
    rates = fitted.predict_proba(X)[:, 1]
    assert [rates[X[:, 0] < 0.7].mean(), rates[X[:, 0] > 0.7].mean()] == pytest.approx([0.02, 0.2], abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_of_noise_gets_no_rule(seed):
    rng = np.random.default_rng(seed)
    assert len(rules_of(rng.random((3000, 6)), rng.random(3000) < 0.05).rules) == 1
