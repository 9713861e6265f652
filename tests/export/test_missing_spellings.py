"""What a model was told to read as missing is missing in its exports too."""

import pytest

import treewright as tw
from tests.engines import assert_agrees
from treewright.data.make_table import table_from_file
from treewright.learners.cart import CART


@pytest.mark.parametrize("engine", ["python", "javascript", "sqlite", "duckdb"])
def test_a_number_that_stands_for_a_missing_value(engine, tmp_path):
    (path := tmp_path / "t.csv").write_text("x,y\n" + "1.5,a\n2.5,b\n-999,b\n" * 5)
    model = CART(pruning=None).learn(table_from_file(path, missing=["-999", "ND"]))
    X = {"x": [1.5, 2.5, -999.0, -998.0]}
    assert model.predict(X).tolist() == ["a", "b", "b", "a"]
    assert_agrees(engine, model, X)
    assert "'ND'" in tw.to_sql(model)
