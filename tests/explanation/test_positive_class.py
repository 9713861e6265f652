import numpy as np
import pandas as pd
import pytest

import treewright as tw
from treewright.data.schema import Column, Kind, Schema
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.splits import THRESHOLD

SCHEMA = Schema((Column("rate"), Column("age")), Column("status", Kind.CATEGORY, ("bad", "good")))
TREE = tree_from_nodes(SCHEMA, Node(THRESHOLD, 0, 15.5, 0, [Node(counts=[18, 782]), Node(counts=[32, 168])]))


def test_a_tree_with_one_answer_is_explained_by_its_rates():
    reason = tw.explain(TREE, {"rate": 20})
    assert (reason.prediction, reason.positive, reason.sufficient) == ("good", "bad", ["rate > 15.5"])
    assert TREE.predict_proba([reason.changes])[0, 0] == reason.changed_probability == pytest.approx(18 / 800)
    text = str(reason)
    assert "The probability of bad is 16.0%, against 5.0% on average." in text
    assert "alone give a probability of bad above the average" in text and "Every row" not in text
    assert "gives a probability at or below the average (2.2%):\n  rate from 20 to 15" in text
    assert "gives a probability above the average (16.0%):\n  rate from 3 to 16" in str(tw.explain(TREE, {"rate": 3}))


def test_a_forest_speaks_of_the_rare_class_unless_another_is_named():
    forest = tw.Forest.of([TREE, TREE])
    reason = tw.explain(forest, {"rate": 20})
    assert reason.positive_contributions == pytest.approx({"rate": 0.11}) and reason.positive_baseline == pytest.approx(
        0.05
    )
    assert reason.contributions == pytest.approx({"rate": -0.11})
    assert "adds to the probability of bad" in str(reason) and "+11.0%  rate is 20" in str(reason)
    assert "-11.0%  rate is 20" in str(tw.explain(forest, {"rate": 20}, positive="good"))
    with pytest.raises(tw.TreewrightError, match="not among"):
        tw.explain(forest, {"rate": 20}, positive="late")


def test_a_tree_with_one_answer_has_importances():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": rng.uniform(0, 19.4, 5000), "age": rng.uniform(20, 70, 5000)})
    y = np.where(rng.random(5000) < TREE.predict_proba(X)[:, 0], "bad", "good")
    found = tw.importances(TREE, X, y)
    assert found["rate"] > 5 * found.deviation["rate"] > 0 == found["age"]
    assert "probability of bad" in str(found) and "impurity" not in str(found)


def test_one_of_many_classes_can_be_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 2)), columns=["first", "second"])
    y = np.where(X["first"] > 0.9, "rare", np.where(X["second"] > 0.5, "high", "low"))
    forest = tw.Forest.of([tw.CARTClassifier().fit(X, y).model_])
    for rows in ((), (X, y)):
        assert next(iter(tw.importances(forest, *rows))) == "second"
        assert next(iter(tw.importances(forest, *rows, positive="rare"))) == "first"
    reason = tw.explain(forest, {"first": 0.5, "second": 0.9}, positive="rare")
    total = reason.positive_baseline + sum(reason.positive_contributions.values())
    assert total == pytest.approx(reason.probabilities["rare"], abs=1e-9) and "probability of rare:" in str(reason)
