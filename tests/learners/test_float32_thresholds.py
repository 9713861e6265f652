"""A threshold that is a float32 value of the table holds that value, also when it is read from its text."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treewright as tw
from tests.data.test_single_precision import LABELS, TENTHS


@pytest.mark.parametrize("estimator", [tw.C45Classifier(pruning=None), tw.RuleClassifier()])
def test_rows_fitted_as_float32_get_the_same_answers_as_float64(estimator):
    estimator.fit(singles := TENTHS.astype(np.float32), LABELS)
    assert_array_equal(estimator.predict_proba(TENTHS), estimator.predict_proba(singles))
