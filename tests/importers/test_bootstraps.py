import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import treewright as tw
from treewright.data.make_table import table_for
from treewright.importers.bootstraps import loses_a_class, redrawn_counts


def rare_class_forest(n_trees, class_weight):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = (X[:, 0] + rng.normal(size=1000) > 2.5).astype(int)
    return RandomForestClassifier(n_trees, class_weight=class_weight, random_state=0).fit(X, y), X, y


@pytest.mark.parametrize(
    ("n_trees", "class_weight", "expected"),
    [(30, "balanced", True), (30, {0: 1, 1: 40}, None), (30, "balanced_subsample", False), (4, None, False)],
)
def test_class_weights_can_leave_a_rare_class_without_votes(n_trees, class_weight, expected):
    source, X, y = rare_class_forest(n_trees, class_weight)
    forest = tw.import_model(source)
    table = table_for(forest.schema, X, y, None, forest.used_columns)
    counts = redrawn_counts(forest, table)
    assert (None if counts is None else loses_a_class(table, (counts == 0).any(axis=0))) is expected
