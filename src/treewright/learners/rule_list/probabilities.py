"""A rule's class probabilities, estimated from the rows that it answers."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright.pruning.shrinkage import short_probabilities

# A rule's own rows are joined by this many more, in the proportions of the whole table.
_PRIOR_ROWS = 2.0
# The commonest class keeps this part of its lead in the counts.
_LEAD_KEPT = 0.1


def smoothed_shares(counts: Array) -> Array:
    """m-estimates from (rules, classes) counts of evidence. None is 0 or 1, and each rule keeps its commonest class."""
    totals = counts.sum(axis=0) + 0.5
    prior = totals / totals.sum()
    leads = counts.max(axis=1, keepdims=True) - counts
    # How much faster the prior feeds each class than the rule's own, which is the likeliest of any that tie.
    catching_up = prior - np.where(leads < 1e-9, prior, 0).max(axis=1, keepdims=True)
    rows_to_overtake = np.divide(leads, catching_up, out=np.full(leads.shape, np.inf), where=catching_up > 0)
    joined = counts + prior * np.minimum(_PRIOR_ROWS, (1 - _LEAD_KEPT) * rows_to_overtake.min(axis=1, keepdims=True))
    return short_probabilities(joined / joined.sum(axis=1, keepdims=True))
