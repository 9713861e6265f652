"""The kernel that turns waiting nodes into leaves and splits, for a bounded amount of work."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import inline_helper, kernel, unsigned
from treewright.growth.exact.best_split import (
    TOLERANCE,
    choose_column,
)
from treewright.growth.exact.column_draws import next_seed
from treewright.growth.exact.gain_ratio import C45_TOLERANCE
from treewright.growth.exact.keys import gather_keys, int32, rows_beside
from treewright.growth.exact.node_sums import sum_up_classes, sum_up_numbers
from treewright.growth.exact.records import (
    CHARGE,
    COLUMN,
    CONSTANT,
    CUT,
    DEPTH,
    END,
    FIRST,
    FIRST_ITEM,
    FOUND_SIZE,
    GAIN,
    HIGH_ROW,
    KIND,
    LOW_ROW,
    MISSING_BRANCH,
    N_CHILDREN,
    N_ITEMS,
    NEXT_FORCED,
    NODE,
    NODE_KIND,
    NODE_SIZE,
    PENDING_SIZE,
    ROUTE,
    SEARCH_ONLY,
    SEED,
    SQUARED_ERROR,
    START,
    SUBSET_SIZE,
    Data,
    Fragment,
    Policy,
    Scratch,
)
from treewright.growth.exact.sorted_runs import runs_start, sort_runs, split_runs
from treewright.model.partition import partition, partition_in_two, plan_partition
from treewright.model.splits import MULTIWAY, SPREAD, SUBSET, THRESHOLD


@kernel
def grow_nodes(
    data: Data,
    policy: Policy,
    scratch: Scratch,
    fragment: Fragment,
    forced: Array,
    order: Array,
    waiting: Array,
    n_roots: int,
    all_rows: Array,
    all_weights: Array,
    top: int,
    bounds: Array,
    budget: int,
    stage: int,
) -> tuple[int, int, int, int, int, int, int]:
    """Grow from the first `n_roots` waiting nodes: depth first, or one level of them. Rows in use end at `top`.

    Stops early when the budget or some array runs out. `stage` says how much of the first node's work to do, and
    `order` lists the columns to search, twice over. Returns the range of `waiting` that is left, the numbers of
    nodes, leaves and items written, the new top, and the room for rows that was lacking.
    """
    head, tail, n_nodes, n_leaves, n_items = 0, n_roots, n_roots, 0, 0
    n_figures = 3 if policy.criterion == SQUARED_ERROR else len(data.class_weight)
    current = waiting[len(waiting) - PENDING_SIZE :]
    spare_rows, spare_weights, sorted_start, sorted_end = scratch.places, scratch.purities, 0, 0
    while head < (n_roots if policy.by_level else tail) and budget > 0:
        if n_nodes + len(bounds) > len(fragment.gains) or n_items + len(bounds) > len(fragment.items):
            break
        taken = head if policy.by_level else tail - 1
        for field in range(PENDING_SIZE):
            current[field] = waiting[taken * PENDING_SIZE + field]
        node, start, end = current[NODE], current[START], current[END]
        rows, weights = all_rows[start:end], all_weights[start:end]
        if not policy.by_level:
            top = end

        figures = fragment.figures[n_leaves * n_figures : (n_leaves + 1) * n_figures]
        if policy.criterion == SQUARED_ERROR:
            width, size, impurity = sum_up_numbers(data, rows, weights, figures, scratch)
        else:
            width, size, impurity = sum_up_classes(data, rows, weights, figures, scratch)
        column, first_key, runs, slack = -1, -1, scratch.runs[:0], C45_TOLERANCE if policy.gain_ratio else 0.0
        if (
            impurity > slack
            and size * (1 + TOLERANCE) + slack >= policy.min_split
            and current[DEPTH] < policy.max_depth
        ):
            if len(rows) <= policy.most_sorted:
                is_sorted = sorted_start <= start and end <= sorted_end
                if not is_sorted:
                    sorted_start, sorted_end = start, end
                runs = scratch.runs[runs_start(data, scratch, current[DEPTH], start - sorted_start) :]
                if not is_sorted:
                    sort_runs(data, rows, scratch.entries, runs)
            column, first_key = choose_column(
                data, policy, scratch, forced, order, current, rows, weights, width, size, impurity, runs, stage
            )
            budget -= (len(rows) + 16) * policy.n_candidates * (1 + width // 8)
        if stage == SEARCH_ONLY:
            break

        grown = fragment.nodes[node * NODE_SIZE : (node + 1) * NODE_SIZE]
        for field in range(NODE_SIZE):
            grown[field] = 0
        n_branches, base = 0, start
        if column < 0:
            grown[FIRST], fragment.gains[node] = n_leaves, 0.0
            n_leaves += 1
        else:
            branches = scratch.keys[max(first_key, 0) : max(first_key, 0) + len(rows)]
            if first_key < 0:
                gather_keys(data, column, rows, branches)
            n_branches = _assign_branches(data, scratch, column, rows, branches, grown, fragment.items[n_items:])
            if len(runs) and len(rows) > 2:
                child_runs = scratch.runs[runs_start(data, scratch, current[DEPTH] + 1, start - sorted_start) :]
                split_runs(data, branches, scratch.entries, runs, child_runs)
            if n_branches == 2 and grown[MISSING_BRANCH] != SPREAD:
                bounds[0], bounds[1] = partition_in_two(rows, weights, branches, spare_rows, spare_weights), len(rows)
            else:
                shares = scratch.sums[:n_branches]
                n_placed = plan_partition(
                    branches, scratch.amounts if policy.class_weighted else weights, bounds, shares
                )
                if n_placed > len(rows):
                    base = start if end == top else top
                    if base + n_placed > len(all_rows):
                        return head, tail, n_nodes, n_leaves, n_items, top, n_placed
                    top = base + n_placed
                new_rows, new_weights = all_rows[base:], all_weights[base:]
                partition(rows, weights, branches, bounds, shares, spare_rows, spare_weights, new_rows, new_weights)
            grown[FIRST], grown[N_CHILDREN], grown[FIRST_ITEM] = n_nodes, n_branches, n_items
            fragment.gains[node] = scratch.found[column * FOUND_SIZE + GAIN]
            n_items += grown[N_ITEMS]

        head, tail = (head + 1, tail) if policy.by_level else (head, tail - 1)
        for branch in range(n_branches):
            child = waiting[tail * PENDING_SIZE :]
            child[NODE], child[DEPTH], child[SEED] = n_nodes, current[DEPTH] + 1, next_seed(current[SEED], branch + 1)
            child[START], child[END] = base + (bounds[branch - 1] if branch else 0), base + bounds[branch]
            child[CONSTANT], child[NEXT_FORCED], child[CHARGE] = current[CONSTANT], current[NEXT_FORCED], 0
            fragment.reach[n_nodes] = min(fragment.reach[node], fragment.gains[node])
            n_nodes, tail = n_nodes + 1, tail + 1
    return head, tail, n_nodes, n_leaves, n_items, top, 0


@inline_helper
def _assign_branches(
    data: Data, scratch: Scratch, column: int, rows: Array, branches: Array, grown: Array, items: Array
) -> int:
    """Write the column's split into the node, and turn the keys in `branches` into branches. Returns their number."""
    found = scratch.found[column * FOUND_SIZE :]
    kind, route, cut = int(found[KIND]), int(found[ROUTE]), int(found[CUT])
    grown[NODE_KIND], grown[COLUMN], grown[MISSING_BRANCH] = kind, column, route
    if kind == THRESHOLD:
        grown[LOW_ROW], grown[HIGH_ROW] = rows_beside(branches, rows, cut)
        for position in range(len(rows)):
            key = branches[position]
            branches[position] = int32(route) if key == 0 else int32(1 if key > int32(cut) else 0)
    elif kind == SUBSET:
        # The histogram, being all zero, serves as a table of the listed categories.
        listed, size = scratch.histogram, int(found[SUBSET_SIZE])
        for index in range(size):
            items[index] = scratch.subsets[data.first_category[column] + index]
            listed[items[index] + 1] = 1.0
        for position in range(len(rows)):
            key = branches[position]
            branches[position] = route if key == 0 else 1 - int(listed[unsigned(key)])
        for index in range(size):
            listed[items[index] + 1] = 0.0
        grown[N_ITEMS] = size
    else:
        for position in range(len(rows)):
            key = branches[position]
            branches[position] = route if key == 0 else key - 1 if kind == MULTIWAY else 0
    return data.first_category[column + 1] - data.first_category[column] if kind == MULTIWAY else 2
