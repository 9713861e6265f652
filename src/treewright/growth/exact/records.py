"""The arrays that the growth kernels share, and what their entries mean.

Glossary:
    rank    a value's position among its column's distinct values, from 1; a category's code plus 1; 0 is missing
    sums    what a criterion needs about some rows: the weight of each class present in the node, or for a regression
            (weight, sum of residuals above the node's mean, sum of those below); each is one row of `Scratch.sums`
    width   the length of such a row
    bin     a run of ranks that a histogram counts together
    edge    one row of a cumulative histogram: the sums up to the end of a bin. The first, `base`, has the missing rows
    cut     a split at an edge, named by the highest rank on its left
    purity  minus the impurity of some rows times their weight, up to a constant; a split's gain is the rise in purity
"""

from typing import NamedTuple

from treewright._runtime.arrays import Array

# Criteria.
GINI, ENTROPY, SQUARED_ERROR = range(3)

# Rows of `Scratch.sums`. UNIT undoes the class weights. Two cumulative histograms follow.
ZERO, TOTAL, MISSING, TOTAL_AND_MISSING, UNIT, SPARE, FIRST_EDGE = range(7)

# Each column's record in `Scratch.found`.
GAIN, KIND, CUT, ROUTE, LEFT_WEIGHT, RIGHT_WEIGHT, N_CUTS, SUBSET_SIZE, BRANCH_TERMS, FOUND_SIZE = range(10)

# A node waiting to be split. CONSTANT has a bit for each of the first columns known not to vary in it.
# CHARGE is taken from the gain of the last column, which is a hyperplane's in an oblique tree.
NODE, START, END, DEPTH, SEED, CONSTANT, NEXT_FORCED, CHARGE, PENDING_SIZE = range(9)

# What a call does with its first node: all the work, the search of some columns, or the rest after such searches.
WHOLE_NODE, SEARCH_ONLY, AFTER_SEARCH = range(3)

# A grown node. LOW_ROW and HIGH_ROW are the rows on either side of a threshold; FIRST is a child or a leaf's number.
NODE_KIND, COLUMN, MISSING_BRANCH, FIRST, N_CHILDREN, LOW_ROW, HIGH_ROW, FIRST_ITEM, N_ITEMS, NODE_SIZE = range(10)


class Data(NamedTuple):
    """A table as the kernels read it."""

    ranks: Array  # column after column
    byte_ranks: Array  # the same in 8 or in 16 bits, if they fit and many trees will read them; else empty
    short_ranks: Array
    n_rows: int
    n_ranks: Array
    first_category: Array  # running count of categories; a column with none is split by threshold
    labels: Array
    numbers: Array  # a regression's target
    class_weight: Array


class Policy(NamedTuple):
    """`Growth`, resolved for one table."""

    criterion: int
    gain_ratio: bool
    multiway: bool
    fractional: bool
    exact: bool
    class_weighted: bool
    by_level: bool
    draws_columns: bool
    traced: bool  # the figures of columns that lose are wanted too
    most_sorted: int  # the rows of the largest node that keeps `sorted_runs`
    max_depth: int
    n_candidates: int
    min_leaf: float
    min_leaf_weight: float
    min_split: float
    min_gain: float
    cut_cost: float
    many_categories: float
    total_weight: float
    scale: float
    directions: Array


class Scratch(NamedTuple):
    """One thread's working memory, so that nothing is allocated for a node."""

    slots: Array  # for each of the node's rows, the entry of the sums that it adds to
    amounts: Array  # and how much it adds
    keys: Array  # its rank in the column being searched, and in the best so far; later its branch
    places: Array  # where in the histogram it counts
    entries: Array  # (key, position) pairs to sort, then as much spare room
    purities: Array  # of the sorted rows from each on
    histogram: Array  # all zero between uses
    sums: Array
    cuts: Array  # the cut that each row of `sums` stands for
    marks: Array  # one small integer for each bin, class or category
    found: Array
    subsets: Array  # each column's best set of categories, from its `first_category`
    ceilings: Array  # the most that each column can gain
    deferred: Array  # columns to search only if those with the highest ceiling fall short of it
    runs: Array
    seen: Array  # a flag for each rank, all zero between uses
    logs: Array
    n_edges: int


class Context(NamedTuple):
    """What the search knows about the node and column being searched."""

    criterion: int
    width: int
    tolerance: float
    min_leaf: float  # asked of a side's real weight
    min_weight: float  # asked of its weight in the sums
    class_weighted: bool
    fractional: bool
    multiway: bool
    every_value: bool  # no two values may share a bin
    resolution: int  # the node's size, for choosing how finely to count
    record: int  # where the column's entry in `found` starts
    direction: int  # 1 if the right side's answer may not be the lower, -1 if not the higher


class Fragment(NamedTuple):
    """The nodes that one call grows."""

    nodes: Array
    gains: Array
    reach: Array  # the least gain on the way to the node
    figures: Array  # for each leaf, its class counts, or (weight, mean, variance)
    items: Array
