"""A float32 means the decimal that it prints as, unless the model was fitted on float32."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
from treewright.data.encoding import encode
from treewright.data.make_table import make_table
from treewright.data.single_precision import as_printed

RNG = np.random.default_rng(0)
TENTHS = RNG.integers(1, 30, (300, 3)) / 10
LABELS = TENTHS.sum(axis=1) + RNG.normal(0, 0.3, 300) > 4.5


def test_the_kernel_agrees_with_printing():
    every_size = RNG.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    short = (RNG.integers(10**7, size=20_000) / 10.0 ** RNG.integers(-5, 12, 20_000)).astype(np.float32)
    for singles in (every_size[~np.isnan(every_size)], short, np.array([0, np.inf, np.nan, 1e-45] * 9, np.float32)):
        assert_array_equal(as_printed(singles), singles.astype(str).astype(float))


@pytest.mark.parametrize("estimator", [tw.C45Classifier(pruning=None), tw.RuleClassifier(), tw.CARTClassifier()])
def test_the_same_rows_as_float32_get_the_same_answers(estimator):
    model, singles = estimator.fit(TENTHS, LABELS).model_, TENTHS.astype(np.float32)
    expected = model.predict_proba(TENTHS)
    for X in (singles, pd.DataFrame(singles).astype({0: "Float32"}), pl.DataFrame(singles, ["x0", "x1", "x2"])):
        assert_array_equal(model.predict_proba(X), expected)
    exported = {}
    exec(tw.to_python(model), exported)
    for form in (np.asarray, list, pd.Series):
        assert [model.predict_one(form(row)) for row in singles] == model.predict(TENTHS).tolist()
    assert [exported["predict"](row) for row in singles] == model.predict(TENTHS).tolist()


@pytest.mark.parametrize("stored_as", [np.float32, np.float64])
def test_a_model_fitted_on_float32_takes_it_in_place(stored_as):
    singles = TENTHS.astype(np.float32)
    assert np.shares_memory(encode(make_table(singles.astype(stored_as), LABELS).schema, singles), singles)
