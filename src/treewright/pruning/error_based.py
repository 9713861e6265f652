"""C4.5's pruning: a pessimistic estimate of each node's errors, with subtree raising."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import helper, kernel, unsigned
from treewright._runtime.observers import Observer, observer
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.model.leaves import LeafStatistics
from treewright.model.partition import partition, partition_in_two, plan_partition
from treewright.model.splits import SPREAD, Splits, branch_of, breadth_first, take_splits
from treewright.model.tree import Tree
from treewright.pruning.losses import training_loss

# A visit to a node: its place in the tree, its run of rows, the end of the rows in use, and what to do there.
_PLACE, _START, _END, _TOP, _STEP, _FRAME_SIZE = range(6)
_ENTER, _TRY_RAISING, _DECIDE, _TRIAL = range(4)
# A trial of raising: its running estimate, its number, the estimate at which it has lost, and its height on the stack.
_ESTIMATE, _NUMBER, _LIMIT, _HEIGHT = range(4)
# A simpler tree wins if its estimate is within this many errors.
_PREFERENCE = 0.1 + 1e-6
_ROWS_IN_A_CALL = 5_000_000


def normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf(1 - confidence)


@helper
def added_errors(weight: float, errors: float, confidence: float, quantile: float) -> float:
    """What to add to a leaf's errors to reach their upper confidence limit. `quantile` is `normal_quantile`'s."""
    if weight <= 0:
        return 0.0
    counted = max(errors, 1.0)
    added = max(weight - counted, 0.0)
    if counted + 0.5 < weight:
        share, square = (counted + 0.5) / weight, quantile * quantile
        spread = quantile * math.sqrt(share * (1 - share) / weight + square / (4 * weight * weight))
        added = weight * (share + square / (2 * weight) + spread) / (1 + square / weight) - counted
    if errors >= 1:
        return added
    flawless = weight * (1 - confidence ** (1 / weight))
    return flawless + errors * (added - flawless)


def collapse_useless(tree: Tree) -> Tree:
    """Replace by a leaf each subtree that makes no fewer training errors."""
    errors = training_loss(tree)
    as_subtree = tree.sum_up(errors[tree.is_leaf])
    stop = as_subtree >= errors - 1e-3
    if report := observer("judged"):
        report("collapse", tree, errors, as_subtree, stop)
    return tree.collapse(stop)


class _State(NamedTuple):
    """Indexed by place: the node whose split stands there (-1 for a leaf), its rows' counts, its estimated errors."""

    standing: Array
    counts: Array
    estimates: Array
    frames: Array
    runs: Array  # where its rows start and end
    trial: Array
    trial_counts: Array  # the last trial that reached the leaf, then its counts there
    bounds: Array
    shares: Array
    decision: Array  # for a trace, else empty: the last decision's place, node and three estimates


def prune_by_errors(
    tree: Tree, table: Table, weights: Array | None = None, confidence: float = 0.25, n_fixed_levels: int = 0
) -> Tree:
    """Prune a classification tree on the rows it was grown on. The first levels' splits are never raised over."""
    splits, n_classes = tree.splits, tree.schema.n_outputs
    weights = table.weights if weights is None else weights
    rows = np.flatnonzero(weights).astype(np.uint32)
    values, labels = table.values, table.target
    if 2 * len(rows) < len(table):
        values, labels, weights = values[rows], labels[rows], weights[rows]
        rows = np.arange(len(rows), dtype=np.uint32)
    spreads = tree.spreads and bool(np.isnan(values.min(initial=0)))
    weights, n_rows, most_branches = weights[rows], len(rows), int(np.diff(splits.first_child).max())
    report = observer("estimated")
    state = _State(
        np.where(tree.is_leaf, -1, np.arange(tree.n_nodes)),
        np.zeros(tree.n_nodes * n_classes),
        np.zeros(tree.n_nodes),
        np.zeros((tree.n_nodes + 3) * _FRAME_SIZE, np.int64),
        np.zeros(2 * tree.n_nodes, np.int64),
        np.zeros(4),
        np.zeros(tree.n_nodes * (1 + n_classes)),
        np.empty(most_branches, np.int64),
        np.empty(most_branches),
        np.full(5 if report else 0, -1.0),
    )
    state.frames[_END] = state.frames[_TOP] = n_rows
    factors = frozen(np.ones(n_classes) if tree.class_weight is None else tree.class_weight)
    problem = splits, frozen(values), frozen(labels, np.uint32), factors, tree.class_weight is not None, spreads
    rule = (
        float(confidence),
        normal_quantile(confidence),
        sum(level.stop - level.start for level in tree.levels[:n_fixed_levels]),
    )
    spare = np.empty(n_rows, np.int32), np.empty(n_rows, np.uint32), np.empty(n_rows)
    height, room = 1, 3 * n_rows if spreads else 0
    while height:
        checkpoint()
        if room > len(rows):
            rows, weights = np.resize(rows, 2 * room), np.resize(weights, 2 * room)
        height, room = _prune(*problem, *rule, state, height, rows, weights, *spare)
        if report and state.decision[0] >= 0:
            _report_decision(state, report)

    n_children = np.diff(splits.first_child)[state.standing] * (state.standing >= 0)
    places = breadth_first(splits.first_child[state.standing], n_children)
    as_leaf = state.standing[places] < 0
    pruned = take_splits(splits, np.where(as_leaf, places, state.standing[places]), as_leaf)
    return replace(tree, splits=pruned, leaves=LeafStatistics(state.counts.reshape(-1, n_classes)[places[as_leaf]]))


def _report_decision(state: _State, report: Observer) -> None:
    place, node, *estimates = state.decision.tolist()
    standing = state.standing[int(place)]
    report(int(node), *estimates, "prune" if standing < 0 else "keep" if standing == node else "raise")
    state.decision[0] = -1


@helper
def _estimate(counts: Array, factors: Array, confidence: float, quantile: float) -> tuple[float, float]:
    """A leaf's estimated errors, and its weight."""
    weight = largest = 0.0
    for label in range(len(factors)):
        weight, largest = weight + counts[label] * factors[label], max(largest, counts[label] * factors[label])
    return weight - largest + added_errors(weight, weight - largest, confidence, quantile), weight


@kernel
def _prune(
    splits: Splits,
    values: Array,
    labels: Array,
    factors: Array,
    class_weighted: bool,
    spreads: bool,
    confidence: float,
    quantile: float,
    n_fixed: int,
    state: _State,
    height: int,
    all_rows: Array,
    all_weights: Array,
    all_branches: Array,
    spare_rows: Array,
    spare_weights: Array,
) -> tuple[int, int]:
    """Work through the stack of visits for a while. Returns its height, and the room for rows that it needs."""
    standing, counts, estimates, frames, runs, trial, trial_counts, bounds, shares, decision = state
    n_classes, budget = len(factors), _ROWS_IN_A_CALL + 0
    while height and budget > 0:
        frame = frames[(height - 1) * _FRAME_SIZE :]
        place, start, end, top, step = frame[_PLACE], frame[_START], frame[_END], frame[_TOP], frame[_STEP]
        node, rows, weights = standing[place], all_rows[start:end], all_weights[start:end]
        own = counts[place * n_classes :]
        budget -= len(rows) + 8
        if step == _ENTER:
            runs[2 * place], runs[2 * place + 1] = start, end
        if node < 0:
            tally = trial_counts[place * (1 + n_classes) + 1 :] if step == _TRIAL else own
            if step != _TRIAL or trial_counts[place * (1 + n_classes)] != trial[_NUMBER]:
                trial_counts[place * (1 + n_classes)] = trial[_NUMBER] if step == _TRIAL else 0.0
                for label in range(n_classes):
                    tally[label] = own[label] if step == _TRIAL and not spreads else 0.0
            before = _estimate(tally, factors, confidence, quantile)[0] if step == _TRIAL else 0.0
            for position in range(len(rows)):
                tally[labels[rows[position]]] += weights[position]
            estimate = _estimate(tally, factors, confidence, quantile)[0]
            if step == _TRIAL:
                trial[_ESTIMATE] += estimate - before
            else:
                estimates[place] = estimate
            # More rows can only raise the estimate, so a trial that has lost stops here.
            height = int(trial[_HEIGHT]) if step == _TRIAL and trial[_ESTIMATE] > trial[_LIMIT] else height - 1
            continue

        first, n_branches = splits.first_child[node] + 0, splits.first_child[node + 1] - splits.first_child[node]
        if step == _TRY_RAISING or step == _DECIDE:  # noqa: SIM109
            as_it_stands, heaviest, most = 0.0, first, -1.0
            for label in range(n_classes):
                own[label] = 0.0
            for child in range(first, first + n_branches):
                as_it_stands += estimates[child]
                weight = 0.0
                for label in range(n_classes):
                    own[label] += counts[child * n_classes + label]
                    weight += counts[child * n_classes + label] * factors[label]
                if weight >= most - 1e-6:
                    heaviest, most = child, weight
            as_leaf = _estimate(own, factors, confidence, quantile)[0]
            if step == _TRY_RAISING and standing[heaviest] >= 0 and place >= n_fixed:
                # The subtree's own rows would end where they are, unless the others change how rows are spread.
                own_start, own_end = (end, end) if spreads else (runs[2 * heaviest], runs[2 * heaviest + 1])
                frame[_STEP], trial[_ESTIMATE] = _DECIDE, 0.0 if spreads else estimates[heaviest]
                trial[_NUMBER] += 1
                trial[_LIMIT], trial[_HEIGHT] = math.inf if len(decision) else as_it_stands + _PREFERENCE, height
                if start < own_start:
                    height = _push(frames, height, heaviest, start, own_start, top, _TRIAL)
                if own_end < end:
                    height = _push(frames, height, heaviest, own_end, end, top, _TRIAL)
                continue
            raised = trial[_ESTIMATE] if step == _DECIDE else math.inf
            if len(decision):
                decision[0], decision[1], budget = place, node, 0
                decision[2], decision[3], decision[4] = as_leaf, as_it_stands, raised
            if as_leaf <= min(as_it_stands, raised) + _PREFERENCE:
                standing[place], estimates[place], height = -1, as_leaf, height - 1
            elif raised <= as_it_stands + _PREFERENCE:
                standing[place], frame[_STEP] = standing[heaviest], _ENTER
            else:
                estimates[place], height = as_it_stands, height - 1
            continue

        branches, any_spread, base = all_branches[: len(rows)], False, start
        for position in range(len(rows)):
            branches[position] = branch_of(splits, node, values, rows[position])
        for position in range(len(rows)):
            any_spread |= branches[position] == SPREAD
        if n_branches == 2 and not any_spread:
            bounds[0], bounds[1] = partition_in_two(rows, weights, branches, spare_rows, spare_weights), len(rows)
        else:
            for position in range(len(rows) if class_weighted else 0):
                spare_weights[position] = weights[position] * factors[labels[rows[position]]]
            parts = shares[:n_branches]
            n_dealt = plan_partition(branches, spare_weights if class_weighted else weights, bounds, parts)
            # Reordering a run does its owner no harm, but spread rows need a run of their own.
            if any_spread:
                base, top = top, top + n_dealt
                if top > len(all_rows):
                    return height, top
            partition(
                rows, weights, branches, bounds, parts, spare_rows, spare_weights, all_rows[base:], all_weights[base:]
            )
        if step == _TRIAL:
            height -= 1
        else:
            frame[_STEP] = _TRY_RAISING
        for branch in range(n_branches):
            begin = base + (bounds[unsigned(branch - 1)] if branch else 0)
            if step == _ENTER or begin < base + bounds[branch]:
                height = _push(frames, height, first + branch, begin, base + bounds[branch], top, step)
    return height, 0


@helper
def _push(frames: Array, height: int, place: int, start: int, end: int, top: int, step: int) -> int:
    frame = frames[height * _FRAME_SIZE :]
    frame[_PLACE], frame[_START], frame[_END], frame[_TOP], frame[_STEP] = place, start, end, top, step
    return height + 1
