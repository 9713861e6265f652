"""A format 1 forest holds only seeds. The files here were saved by version 0.1.0, with the counts that it drew."""

import json
from pathlib import Path

import numpy as np
import pytest

import treewright as tw
from treewright.data.make_table import table_for
from treewright.evaluation.out_of_bag import in_bag_counts

FOLDER = Path(__file__).with_name("format_1")
KINDS = ["classes", "numbers", "copies", "counts", "large counts", "fractions", "small fractions"]


def training_rows(kind):
    state = np.random.RandomState(0)
    X = np.column_stack((state.normal(size=(70, 3)).round(3), state.randint(3, size=70)))
    X[::9, 0] = np.nan
    y = X[:, 1] + X[:, 3] if kind == "numbers" else state.choice(list("abc"), 70)
    weights = {
        "counts": state.randint(1, 5, 70),
        "large counts": state.randint(50, 99, 70),
        "fractions": state.randint(2, 9, 70) / 2,
        "small fractions": state.randint(1, 3, 70) / 8,
    }
    if kind == "copies":
        return np.tile(X, (2, 1)), np.tile(y, 2), None
    return X, y, weights.get(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_bootstraps_are_drawn_again(kind):
    forest, (X, y, weights) = tw.load(FOLDER / f"{kind.replace(' ', '-')}.tw"), training_rows(kind)
    counts = in_bag_counts(forest, table_for(forest.schema, X, y, weights))
    expected = np.array(json.loads((FOLDER / "in-bag.json").read_text())[kind])
    # Which of two equal rows was drawn is not defined.
    np.testing.assert_allclose(*(each.reshape(2, -1, 70).sum(axis=1) for each in (counts, expected)), atol=1e-4)
    assert in_bag_counts(forest, table_for(forest.schema, X[::-1], y, weights)) is None
