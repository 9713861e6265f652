"""The largest and smallest floats go through every explanation, view and export."""

import sys
import warnings

import numpy as np
import pytest

import treewright as tw

LARGEST = sys.float_info.max
EXTREMES = [-LARGEST, LARGEST, -LARGEST / 3, LARGEST / 3, 5e-324, -5e-324, 0.0, 1.0]


def table(spread):
    rng = np.random.default_rng(0)
    X = rng.choice(EXTREMES, (120, 2)) if spread == "extreme" else rng.normal(size=(120, 2))
    return X, (X[:, 0] > 0) * 1 + (X[:, 1] > 0.5) + (X[:, 0] < -1e308)


def use_everything(model, X, y):
    rows = np.array([[first, second] for first in EXTREMES for second in EXTREMES[:2]])
    texts = [tw.to_text(model), tw.to_svg(model), tw.to_dot(model), tw.to_rules(model), tw.importances(model, X, y)]
    for row in rows:
        found = tw.explain(model, row)
        texts.append(found)
        assert found.prediction == model.predict_one(row)
        if found.changes:
            assert model.predict_one(found.row | found.changes) == found.changed_prediction
    texts += [tw.evaluate(model, X, y), tw.drift(model, rows.repeat(2, axis=0)), tw.report(model, X, y)]
    texts.append(tw.difference(model, tw.refit(model, X[::2], y[::2]), X))
    if model.model_.members[0]:
        texts += [tw.shap_values(model, rows), tw.reasons(model, rows), tw.to_sql(model, reasons=1)]
    if model.model_.kind != "forest":
        texts.append(tw.segments(model, X, y))
    texts += [export(model) for export in (tw.to_sql, tw.to_python, tw.to_c, tw.to_javascript)]
    return list(map(str, texts))


@pytest.mark.parametrize("spread", ["extreme", "usual"])
@pytest.mark.parametrize(
    "learner",
    [
        tw.CARTClassifier(pruning=None),
        tw.TreeClassifier(),
        tw.C45Classifier(),
        tw.ObliqueTreeClassifier(),
        tw.RuleClassifier(),
        tw.ForestRegressor(n_estimators=3, bootstrap=False, max_features=1),
        tw.BoostedClassifier(n_estimators=3),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_extreme_cells(learner, spread):
    X, y = table(spread)
    model = learner.fit(X, y)
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        assert all(use_everything(model, X, y))


def test_targets_whose_sum_overflows_are_scored():
    X, y = table("usual")
    found = tw.evaluate(tw.CARTRegressor().fit(X, y), X[::-1], np.where(y > 0, LARGEST, 0))
    assert found.mae == pytest.approx((y > 0).mean() * LARGEST) == found.mean


def test_the_smallest_change_from_an_extreme_value_ends_near_the_threshold():
    tree = tw.CARTClassifier(pruning=None).fit({"x": [60, 66, 67, 70]}, list("aabb"))
    assert tw.explain(tree, {"x": LARGEST}).changes == {"x": 66}
    assert tw.explain(tree, {"x": -LARGEST}).changes == {"x": 67}
