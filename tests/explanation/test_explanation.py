import datetime
import itertools
import json
import math
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.random_models import awkward_rows, deep_tree, random_forest, random_model, random_schema, random_tree
from treewright.data.encoding import encode_row
from treewright.data.schema import Column, Kind, Schema
from treewright.explanation.counterfactual import smallest_change
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.splits import HYPERPLANE, MULTIWAY, SPREAD, THRESHOLD

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")

SCHEMA = Schema(
    (Column("age"), Column("plan", Kind.CATEGORY, ("basic", "gold")), Column("since", Kind.DATE)),
    Column("stays", Kind.CATEGORY, ("no", "yes")),
)


def churn_tree(missing=1):
    plans = Node(MULTIWAY, 1, missing=missing, children=[Node(counts=[9, 1]), Node(counts=[0, 30])])
    return tree_from_nodes(SCHEMA, Node(THRESHOLD, 0, 30.5, missing, [Node(counts=[10, 0]), plans]))


def test_a_path_in_plain_words():
    assert str(tw.explain(churn_tree(), {"age": 25, "plan": "gold"})) == (
        "stays = no (probability 100%)\n"
        "The probability of no is 100%, against 38.0% on average.\n\n"
        "The path:\n"
        "  age <= 30.5  it is 25\n"
        "  → no, 100% no  (in training: 10 of 10 rows, lift 2.63)\n\n"
        "These conditions alone give this answer:\n"
        "  age <= 30.5\n\n"
        "The smallest change that gives another answer (yes):\n"
        "  age from 25 to 31"
    )


def test_missing_and_unseen_values_are_told_apart_without_a_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        reason = tw.explain(churn_tree(), {"age": None, "plan": "platinum"})
    assert reason.prediction == "yes" and reason.unseen == {"plan": "platinum"}
    assert "it is missing, and missing values go this way" in str(reason)
    assert "it is platinum (unseen in training), which goes the way of missing values" in str(reason)


def test_a_shared_row_shows_its_leaves():
    reason = tw.explain(churn_tree(SPREAD), {"age": None, "plan": "basic"})
    assert [(source.test, source.share) for source in reason.sources] == [
        ("age > 30.5 AND plan = basic", 0.8),
        ("age <= 30.5", 0.2),
    ]
    assert "shared among these leaves, since age is missing" in str(reason)


def test_a_tie_is_named():
    reason = tw.explain(tree_from_nodes(SCHEMA, Node(counts=[2, 2])), {})
    assert "tied with yes" in str(reason) and "Every row gets this answer." in str(reason)


def test_rows_come_in_any_form():
    frame = pd.DataFrame({"age": [41.0], "plan": ["basic"], "since": [datetime.date(2020, 1, 1)]})
    rows = frame, frame.iloc[0], list(frame.iloc[0]), frame.iloc[0].to_dict()
    assert len({str(tw.explain(churn_tree(), row)) for row in rows}) == 1


def test_dates_change_by_days():
    tree = tree_from_nodes(SCHEMA, Node(THRESHOLD, 2, 18262, 0, [Node(counts=[1, 0]), Node(counts=[0, 1])]))
    assert tw.explain(tree, {"since": datetime.date(2019, 5, 1)}).changes == {"since": datetime.date(2020, 1, 2)}


def test_a_hyperplane_is_crossed_by_the_shorter_move():
    schema = Schema((Column("a"), Column("b")), SCHEMA.target)
    leaves = [Node(counts=[1, 0]), Node(counts=[0, 1])]
    tree = tree_from_nodes(schema, Node(HYPERPLANE, 0, 10.0, 0, leaves, items=[0, 1], coefficients=[1.0, 4.0]))
    ((name, value),) = tw.explain(tree, {"a": 2.0, "b": 1.0}).changes.items()
    assert 0 < value - {"a": 6.0, "b": 2.0}[name] <= 0.11


@pytest.mark.parametrize("seed", range(60))
def test_every_model_is_explained_as_it_predicts(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    for row in awkward_rows(rng, model, 6):
        reason = tw.explain(model, row)
        assert reason.prediction == model.predict_one(row)
        assert all(line.isprintable() for line in str(reason).split("\n"))
        json.dumps(reason.to_dict(), default=str)
        if reason.baseline is not None:
            assert reason.baseline + sum(reason.contributions.values()) == pytest.approx(reason.score, abs=1e-9)
        if reason.kind == "tree":
            assert sum(source.share for source in reason.sources) == pytest.approx(1)
        if reason.against_average and reason.changes:
            probabilities = reason.probabilities[reason.positive], reason.changed_probability
            assert min(probabilities) - 1e-9 <= reason.average_probability < max(probabilities)
        elif reason.changes:
            assert model.predict_one(row | reason.changes) == reason.changed_prediction != reason.prediction


def representatives(tree, index):
    """One encoded value from each range that the tree tells apart, and a missing one."""
    column = tree.schema.columns[index]
    if column.categories:
        return [*range(len(column.categories)), math.nan]
    cuts = tree.splits.threshold[(tree.splits.kind == THRESHOLD) & (tree.splits.column == index)].tolist() or [1.0]
    return [*cuts, max(cuts) + max(1, abs(max(cuts)) * 1e-9), math.nan]


@pytest.mark.parametrize("seed", range(60))
def test_no_change_of_fewer_columns_flips_the_answer(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, random_schema(rng, "classification"), 5, spread=False, hyperplanes=False)
    used = list(tree.used_columns)
    grid = np.zeros((math.prod(len(representatives(tree, index)) for index in used), len(tree.schema.columns)))
    grid[:, used] = list(itertools.product(*(representatives(tree, index) for index in used)))
    answers = tree.answers(grid)
    for position in rng.integers(len(grid), size=5):
        row, changes = grid[position], smallest_change(tree, grid[position])
        n_changed = ((grid != row) & ~(np.isnan(grid) & np.isnan(row))).sum(axis=1)[answers != answers[position]]
        assert len(changes or ()) == min(n_changed, default=0)


@pytest.mark.parametrize("seed", range(30))
def test_a_shared_row_flips_by_one_column_whenever_a_known_value_can(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, random_schema(rng, "classification"), 8, spread=True, hyperplanes=False)
    for row in awkward_rows(rng, tree, 4, missing=0.4):
        values = encode_row(tree.schema, row)
        tries = [
            np.where(np.arange(len(values)) == index, value, values)
            for index in tree.used_columns
            for value in representatives(tree, index)[:-1]
        ]
        if (tree.answers(np.array(tries)) != tree.answer_one(values)).any():
            assert len(smallest_change(tree, values)) == 1


def test_contributions_of_a_known_forest():
    forest = tw.Forest.of([churn_tree(), tree_from_nodes(SCHEMA, Node(counts=[1, 1]))])
    reason = tw.explain(forest, {"age": 40, "plan": "gold"}, positive="yes")
    assert reason.baseline == pytest.approx((31 / 50 + 0.5) / 2)
    # The first tree expects 31/50 with nothing known, 31/40 given the age, 4/5 given the plan, and 1 given both.
    age, plan = (31 / 40 - 31 / 50 + 1 - 4 / 5) / 2, (4 / 5 - 31 / 50 + 1 - 31 / 40) / 2
    assert reason.contributions == pytest.approx({"plan": plan / 2, "age": age / 2})
    assert "+10.1%  plan is gold" in str(reason) and "75.0%  total" in str(reason)


def test_a_forest_names_its_missing_values():
    rng = np.random.default_rng(0)
    forest = random_forest(rng, random_schema(rng, hostile=False), 3, n_splits=3)
    text = str(tw.explain(forest, dict.fromkeys(forest.schema.names)))
    assert all(f"{forest.schema.names[index]} is missing" in text for index in forest.used_columns)


def test_advice_answers_first_and_then_the_tree():
    advised = tw.advise(churn_tree(), "IF age > 90 THEN stays = no")
    by_rule, by_tree = (tw.explain(advised, {"age": age, "plan": "gold"}) for age in (95, 40))
    assert (by_rule.kind, by_rule.prediction, [step.test for step in by_rule.path]) == ("rule", "no", ["age > 90"])
    assert (by_tree.kind, by_tree.prediction, by_tree.changes) == ("tree", "yes", {})
    assert "meets no rule" in str(by_tree)


def test_cases_show_precedents():
    cases = tw.CaseClassifier(n_neighbors=1).fit(pd.DataFrame({"a": [1.0, 9.0], "b": ["x", "y"]}), ["low", "high"])
    reason = tw.explain(cases, {"a": 2.0, "b": "x"})
    assert reason.prediction == "low" and reason.sources[0][:3] == ("a is 1", 1.0, "low")


def test_a_very_deep_path():
    reason = tw.explain(deep_tree(1500), {"x": 1499})
    assert len(reason.path) == 1500 and reason.changed_prediction == "even"


LARGEST = sys.float_info.max
EXTREMES = [-LARGEST, -1.797e308, -1e308, -1.0, 0.0, 5e-324, 1e300, 1.797e308, LARGEST]


@pytest.mark.parametrize("learner", [tw.CARTClassifier, tw.C45Classifier, tw.CARTRegressor])
@pytest.mark.parametrize("seed", range(8))
def test_the_largest_numbers_are_explained(learner, seed):
    rng = np.random.default_rng(seed)
    known = np.sort(rng.choice(EXTREMES, rng.integers(2, 6), replace=False))
    fitted = learner().fit(np.repeat(known, 20)[:, np.newaxis], np.repeat(np.arange(len(known)) % 2, 20))
    for value in [*EXTREMES, math.inf, -math.inf, math.nan]:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            reason = tw.explain(fitted, [value])
            assert str(reason) and str(tw.explain(tw.Forest.of([fitted.model_]), [value]))
            assert str(tw.shap_values(fitted, [[value]])) and tw.reasons(fitted, [[value]]).height == 1
        assert fitted.predict_one(reason.changes) == reason.changed_prediction != reason.prediction
