"""Models that would pass an engine's limit on nesting, expression depth or columns, were they written plainly."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import treewright as tw
from tests.engines import ENGINES, assert_agrees
from tests.random_models import as_frame, awkward_rows, deep_tree, random_forest, random_rule_set, random_schema
from treewright.data.schema import Column, Kind, Schema
from treewright.model.conditions import Among, Hyperplane, Interval
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.rules import Rule, RuleSet
from treewright.model.splits import SPREAD, THRESHOLD

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")
everywhere = pytest.mark.parametrize("engine", ENGINES)

TARGET = Column("y", Kind.CATEGORY, ("a", "b"))


def full_tree(depth, missing=0):
    """Every path is as long as every other, which nests most deeply."""
    level = [Node(counts=[1 + x % 3, 2 * (x % 2)]) for x in range(2**depth)]
    for height in range(depth):
        cuts = range(2**height, 2**depth, 2 ** (height + 1))
        level = [Node(THRESHOLD, 0, cut - 0.5, missing, level[2 * i : 2 * i + 2]) for i, cut in enumerate(cuts)]
    return tree_from_nodes(Schema((Column("x"),), TARGET), level[0])


def whole_numbers(stop):
    return {"x": np.append(np.arange(float(stop)), np.nan)}


@everywhere
@pytest.mark.parametrize("spread", [False, True])
def test_a_tree_1500_deep(engine, spread):
    assert_agrees(engine, deep_tree(1500, spread, zigzag=True), whole_numbers(1501))


@everywhere
def test_a_full_tree(engine):
    assert_agrees(engine, full_tree(10), whole_numbers(1024))


@pytest.mark.parametrize("missing", [0, SPREAD])
def test_sqlite_keeps_room_for_the_query_to_be_wrapped(missing):
    tree = full_tree(12, missing)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data AS SELECT NULL AS x")
        database.execute(f"CREATE VIEW scored AS SELECT * FROM ({tw.to_sql(tree, proba=True)})")
        _, *probabilities = database.execute("SELECT * FROM scored").fetchone()
    assert probabilities == pytest.approx(tree.predict_proba([[np.nan]])[0])


@everywhere
def test_a_forest_of_100_trees(engine):
    rng = np.random.default_rng(0)
    forest = random_forest(rng, random_schema(rng, "classification"), 100, n_splits=4, spread=False)
    assert_agrees(engine, forest, as_frame(forest.schema, awkward_rows(rng, forest)))


@everywhere
def test_more_trees_than_a_table_has_columns(engine):
    stumps = [Node(THRESHOLD, 0, cut, 0, [Node(counts=[1], value=[v]) for v in (cut, 1)]) for cut in range(2100)]
    schema = Schema((Column("x"),), Column("y"))
    assert_agrees(engine, tw.Forest.of([tree_from_nodes(schema, stump) for stump in stumps]), {"x": [0, 999, 3000]})


@everywhere
def test_more_classes_than_a_function_has_arguments(engine):
    schema = Schema((Column("x"),), Column("y", Kind.CATEGORY, tuple(range(200))))
    rules = [Rule((Interval(0, x - 1.5, x + 0.5),), tuple(np.eye(200)[x]), weight=0.5) for x in range(0, 200, 7)]
    assert_agrees(engine, RuleSet(schema, tuple(rules), "sum"), whole_numbers(200))


@everywhere
def test_a_long_hyperplane_is_added_from_the_left(engine):
    size = 1100 if engine == "sqlite" else 250
    schema = Schema(tuple(Column(f"x{index}") for index in range(size)), TARGET)
    plane = Hyperplane(tuple(range(size)), (1.0,) * size, 1e16)
    model = RuleSet(schema, (Rule((plane,), (1.0, 0.0)), Rule((), (0.0, 1.0))))
    # Ones vanish after 1e16, but not before it.
    X = np.ones((2, size))
    X[0, 0] = X[1, -1] = 1e16
    assert model.predict(X).tolist() == ["a", "b"]
    assert_agrees(engine, model, X)


@pytest.mark.parametrize("engine", ["sqlite", "python", "onnx"])
@pytest.mark.parametrize("combine", ["first", "sum"])
def test_more_rules_than_an_expression_may_be_deep(engine, combine):
    rules = [Rule((Interval(0, x - 0.5, x + 0.5),), (x % 3 / 2, 1 - x % 3 / 2)) for x in range(1200)]
    assert_agrees(engine, RuleSet(Schema((Column("x"),), TARGET), tuple(rules), combine), whole_numbers(1202))


@everywhere
def test_advice_upon_advice(engine):
    rng = np.random.default_rng(1)
    model = random_forest(rng, random_schema(rng, "classification"), 2, spread=True)
    for _ in range(25):
        model = RuleSet(model.schema, random_rule_set(rng, model.schema, "first", False, 1).rules[:1], fallback=model)
    assert_agrees(engine, model, as_frame(model.schema, awkward_rows(rng, model)))


@everywhere
def test_long_lists_of_many_categories(engine):
    rng = np.random.default_rng(2)
    column = Column("x", Kind.CATEGORY, tuple(f"c{code:04}" for code in range(3000)))
    sizes = [1500, *rng.integers(1, 40, 120)]
    lists = [frozenset(rng.choice(3000, size).tolist()) for size in sizes]
    rules = [Rule((Among(0, codes, False, float(n == 99)),), (float(n),)) for n, codes in enumerate(lists)]
    model = RuleSet(Schema((column,), Column("y")), tuple(rules))
    assert_agrees(engine, model, {"x": [*column.categories[::5], None]})


def test_onnx_refuses_what_could_overflow_a_runtimes_stack():
    def model(size):
        rule = Rule(tuple(Interval(0, high=bound) for bound in range(size)), (1.0, 0.0))
        return RuleSet(Schema((Column("x"),), TARGET), (rule, Rule((), (0.0, 1.0))))

    assert_agrees("onnx", model(10_000), whole_numbers(2))
    with pytest.raises(tw.TreewrightError, match="over 10,000 tests deep"):
        tw.to_onnx(model(10_001))
