"""The best subtree with at most a given number of leaves."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright.model.tree import Tree
from treewright.pruning.losses import margin


def best_subtree(tree: Tree, losses: Array, max_leaves: int) -> Tree:
    """Exact, by dynamic programming; the nested cost-complexity sequence skips sizes."""
    within_reach = tree.levels[:max_leaves][-1].stop
    # least[node][k] is the lowest loss of the node's subtree with k + 1 leaves; taken[child][k] is the child's part.
    least: dict[int, Array] = {}
    taken: dict[int, Array] = {}
    for node in reversed(range(within_reach)):
        children, best = tree.children(node), np.zeros(1)
        if not children or children[0] >= within_reach:
            least[node] = losses[node : node + 1]
            continue
        for child in children:
            best, taken[child] = _combine(best, least.pop(child), max_leaves)
        unreachable = np.full(max(len(children) - 2, 0), np.inf)
        least[node] = np.concatenate(([losses[node]], unreachable, best[len(children) == 1 :]))[:max_leaves]

    stop = np.ones(tree.n_nodes, bool)
    wanted = [(0, int(np.argmax(least[0] <= least[0].min() + margin(losses))))]
    for node, extra in wanted:
        if extra:
            stop[node], extra = False, extra + 1 - len(tree.children(node))
            for child in reversed(tree.children(node)):
                wanted.append((child, int(taken[child][extra])))
                extra -= wanted[-1][1]
    return tree.collapse(stop)


def _combine(first: Array, second: Array, limit: int) -> tuple[Array, Array]:
    """For each k, the least first[i] + second[j] with i + j = k, and that j."""
    size = min(len(first) + len(second) - 1, limit)
    best, taken = np.full(size, np.inf), np.zeros(size, np.int32)
    short, long = (second, first) if len(second) <= len(first) else (first, second)
    for index, loss in enumerate(short[:size].tolist()):
        totals = long[: size - index] + loss
        better = np.flatnonzero(totals < best[index : index + len(totals)])
        best[index + better], taken[index + better] = totals[better], index if short is second else better
    return best, taken
