import re

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.shared import FOLDER, INDEX, needs_shared, shared_table

# J48 takes values closer than 1e-5 as equal, which changes its tree on glass.
TABLES = [
    name
    for name, entry in INDEX.items()
    if entry["task"] == "classification" and entry["rows"] <= 10_000 and name != "glass"
]


def j48_leaves(file_name):
    return int(re.search(r"Number of Leaves\s*:\s*(\d+)", (FOLDER / "reference/j48" / file_name).read_text())[1])


@needs_shared
@pytest.mark.parametrize("name", TABLES)
def test_matches_j48(name):
    X, y = shared_table(name)
    as_typed = {"categorical_features": INDEX[name]["categorical"]}
    model = tw.C45Classifier(**as_typed).fit(X, y).model_
    expected = pd.read_csv(FOLDER / f"reference/j48/{name}.proba.csv.gz")
    assert model.n_leaves == j48_leaves(f"{name}.txt")
    np.testing.assert_allclose(model.predict_proba(X), expected, rtol=0, atol=1e-6)
    assert tw.C45Classifier(pruning=None, **as_typed).fit(X, y).model_.n_leaves == j48_leaves(f"{name}.unpruned.txt")
