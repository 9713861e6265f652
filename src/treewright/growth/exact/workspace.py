"""The working memory of one call of the growth kernel."""

import numpy as np

from treewright.growth.exact.criteria import LOGS
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.records import FIRST_EDGE, FOUND_SIZE, Policy, Scratch
from treewright.growth.exact.search import MOST_BINS
from treewright.growth.exact.sorting import DIGITS


def make_scratch(ranked: Ranked, policy: Policy, n_figures: int, n_rows: int) -> Scratch:
    """For nodes of up to `n_rows` rows."""
    data, n_columns = ranked.data, len(ranked.data.n_ranks)
    n_edges = max(MOST_BINS, ranked.most_categories) + 4
    n_sums = FIRST_EDGE + 2 * n_edges + 1
    return Scratch(
        slots=np.empty(n_rows, np.uint32),
        amounts=np.empty(n_rows),
        keys=np.empty(2 * n_rows, np.int32),
        places=np.empty(n_rows, np.uint32),
        entries=np.empty(2 * n_rows + DIGITS, np.int64),
        purities=np.empty(n_rows),
        histogram=np.zeros(n_edges * n_figures),
        sums=np.empty(n_sums * n_figures),
        cuts=np.empty(n_sums + n_figures, np.int64),
        marks=np.empty(n_edges + n_figures, np.int32),
        found=np.empty(n_columns * FOUND_SIZE),
        subsets=np.empty(data.first_category[-1], np.int32),
        ceilings=np.empty(n_columns),
        deferred=np.empty(n_columns, np.int64),
        runs=np.empty(2 * min(policy.most_sorted, n_rows) * n_columns, np.int64),
        seen=np.zeros(data.n_rows + 1 if policy.gain_ratio else 0, np.uint8),
        logs=LOGS,
        n_edges=n_edges,
    )
