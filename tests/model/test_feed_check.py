import numpy as np

from treewright.model.feed_check import RowSample


def test_the_sample_is_independent_of_rows_that_were_drawn_with_seed_0():
    sample = RowSample(1)
    sample.add(np.random.default_rng(0).random((20_000, 1)))
    assert abs(sample.values.mean() - 0.5) < 0.03
