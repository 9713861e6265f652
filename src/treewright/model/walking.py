"""The prediction kernel. Many (row, tree) pairs step down together without branches, and finished ones drop out."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import inline_helper, kernel, unsigned
from treewright.model.base import TIE_TOLERANCE
from treewright.model.packing import HIGHEST_KEY, LOWEST_KEY, MISSING_CODE, PAYLOAD, SLOW_TEST, Packed, key_of
from treewright.model.splits import branch_of

# Walkers in flight. With few rows, several trees are walked at once to keep the number up.
LANES = 1024


@kernel
def walk(
    packed: Packed, values: Array, bits: Array, skipped: Array, scores: Array, winners: Array, scratch: Array
) -> None:
    """Fill `scores`, flat, for at most LANES rows, and `winners` if it has room. `bits` is `values` seen as integers.

    If `skipped` has room, a tree gives no vote to the rows flagged in its part of it, and a row with no vote scores 0.
    """
    n_rows, n_trees, n_numbers = len(values), len(packed.roots), packed.n_numbers
    n_outputs, stride = len(scores) // n_rows, len(packed.columns) + n_numbers + 1
    n_lanes = min(LANES, n_rows * n_trees)
    nodes, walkers, ends = scratch[:n_lanes], scratch[n_lanes : 2 * n_lanes], scratch[2 * n_lanes : 3 * n_lanes]
    started, keys = scratch[3 * n_lanes : 4 * n_lanes], scratch[4 * n_lanes :]
    for row in range(n_rows):
        own = keys[row * stride :]
        own[0] = 0
        for index in range(n_numbers):
            column = unsigned(packed.columns[index])
            key, known = key_of(bits[row, column]), values[row, column] == values[row, column]
            own[2 * index], own[2 * index + 1] = key if known else LOWEST_KEY, key if known else HIGHEST_KEY
        for index in range(n_numbers, len(packed.columns)):
            x = values[row, unsigned(packed.columns[index])]
            own[unsigned(n_numbers + 1 + index)] = int(x if x == x else MISSING_CODE)
    for index in range(len(scores)):
        scores[index] = 0.0

    total, group = 0.0, n_lanes // n_rows
    for first in range(0, n_trees, group):
        n_started = 0
        for tree in range(first, min(first + group, n_trees)):
            for row in range(n_rows):
                lane = unsigned(n_started)
                nodes[lane], walkers[lane], started[lane] = (
                    packed.roots[tree],
                    n_started << 32 | row * stride,
                    tree << 32 | row,
                )
                n_started += len(skipped) == 0 or not skipped[unsigned(tree * n_rows + row)]
            total += packed.scales[tree]
        n_walking = n_started
        while n_walking:
            if n_numbers == len(packed.columns):
                _descend(packed.tests, packed.links, keys, nodes, walkers, ends, n_walking, -1)
            else:
                _descend(packed.tests, packed.links, keys, nodes, walkers, ends, n_walking, 2 * n_numbers + 1)
            n_walking = 0
            for lane in range(n_started if len(packed.slow.kind) else 0):
                node, row = ends[lane], started[lane] & PAYLOAD
                if packed.tests[2 * node] >= SLOW_TEST:
                    while packed.links[4 * node + 3] == node and packed.tests[2 * node] >= SLOW_TEST:
                        node = (packed.tests[2 * node] & PAYLOAD) + max(branch_of(packed.slow, node, values, row), 0)
                    nodes[n_walking], walkers[n_walking] = node, lane << 32 | row * stride
                    n_walking += 1
        if n_outputs == 2:
            _add_votes(packed, started, ends, n_started, scores, 2)
        else:
            _add_votes(packed, started, ends, n_started, scores, n_outputs)

    for row in range(n_rows):
        if len(skipped):
            total = 0.0
            for tree in range(n_trees):
                total += packed.scales[tree] * (not skipped[unsigned(tree * n_rows + row)])
        own_scores, best = scores[row * n_outputs : (row + 1) * n_outputs], 0.0
        for output in range(n_outputs):
            own_scores[output] /= total if total > 0 else 1.0
            best = max(best, own_scores[output])
        if len(winners):
            winner = 0
            for output in range(n_outputs - 1, -1, -1):
                winner = output if own_scores[unsigned(output)] >= best - TIE_TOLERANCE else winner
            winners[row] = winner


@inline_helper
def _step(tests: Array, links: Array, keys: Array, node: int, offset: int, first_mask_slot: int) -> int:
    test, slot = tests[unsigned(2 * node)], links[unsigned(4 * node + 2)]
    key = keys[unsigned(offset + slot)]
    right = 1 if key > test else 0
    if first_mask_slot >= 0:
        right ^= (right ^ test >> (key & 63)) & (slot >= first_mask_slot)
    return links[unsigned(4 * node + 3)] + right


@inline_helper
def _descend(
    tests: Array,
    links: Array,
    keys: Array,
    nodes: Array,
    walkers: Array,
    ends: Array,
    n_walking: int,
    first_mask_slot: int,
) -> None:
    """Take every walker to a node that is its own child, and note that node in `ends`."""
    while n_walking:
        n_left = 0
        for lane in range(n_walking):
            walker = walkers[lane]
            passed = _step(tests, links, keys, nodes[lane], walker & PAYLOAD, first_mask_slot)
            node = _step(tests, links, keys, passed, walker & PAYLOAD, first_mask_slot)
            ends[unsigned(walker >> 32)], nodes[unsigned(n_left)], walkers[unsigned(n_left)] = node, node, walker
            n_left += links[unsigned(4 * node + 3)] != node
        n_walking = n_left


@inline_helper
def _add_votes(packed: Packed, started: Array, ends: Array, n_started: int, scores: Array, n_outputs: int) -> None:
    for lane in range(n_started):
        answer = packed.tests[unsigned(2 * ends[lane])] & PAYLOAD
        scale, at = packed.scales[unsigned(started[lane] >> 32)], (started[lane] & PAYLOAD) * n_outputs
        if n_outputs > 2 and answer < n_outputs:
            scores[unsigned(at + answer)] += scale
        else:
            for output in range(n_outputs):
                scores[unsigned(at + output)] += scale * packed.answers[unsigned(answer * n_outputs + output)]
