"""How ID3, C4.5 and CART chose each split."""

from itertools import islice

import numpy as np

from treewright._runtime.arrays import Array
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.replay import Candidate, NodeSearch, Replay
from treewright.model.splits import MULTIWAY, THRESHOLD
from treewright.model.tree import Tree
from treewright.pruning.losses import training_loss
from treewright.tracing.nodes import answer_of, path_of, place_of, split_of
from treewright.tracing.steps import Bounds, Line, Step, omission
from treewright.views.captions import amount, class_names, count, counted

# Each column of each node is searched alone, so a very wide table gets fewer nodes than the limit.
_SEARCHES_FOR_A_STEP = 300
_MOST_CLASSES_NAMED = 6
# Gains that agree to this many digits are listed in the order of their columns, as ties are settled.
_TIED_DIGITS = 9


class GrowthSteps:
    """The nodes of a grown tree, level by level."""

    def __init__(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int, tree: Tree) -> None:
        self.replay, self.growth, self.tree = Replay(ranked, growth, weights, seed), growth, tree
        self.measure = "gini" if growth.criterion == "gini" else "entropy"
        self.impurities = training_loss(tree, self.measure)
        if not tree.schema.is_classification:
            self.measure = "variance"

    def steps(self, bounds: Bounds) -> tuple[list[Step], list[str]]:
        affordable = max(1, bounds.limit * _SEARCHES_FOR_A_STEP // max(len(self.tree.schema.columns), 1))
        searches = islice(self.replay.searches(self.tree), min(bounds.limit, affordable))
        steps = [self._step(search, bounds.max_lines) for search in searches]
        return steps, omission(len(steps), self.tree.n_nodes, "nodes", "those nearest the root")

    def _step(self, search: NodeSearch, max_lines: int) -> Step:
        tree, node = self.tree, search.node
        rows, weight = float(tree.counts_at(np.array([node])).sum()), float(tree.weight[node])
        impurity = float(self.impurities[node]) / (weight or 1)
        winner = None if tree.is_leaf[node] else search.winner
        best = sorted(search.candidates, key=lambda each: (each.column != winner, -_merit(each, weight)))
        shown = sorted(best[:max_lines], key=lambda each: each.column)
        lines = [self._line(search, each, weight, impurity, best[0] if winner is not None else None) for each in shown]
        figures = {
            "node": node + 1,
            "path": path_of(tree, node),
            "rows": rows,
            self.measure: impurity,
            "winner": None if winner is None else tree.schema.names[winner],
        }
        title = f"Node {node + 1}, {place_of(tree, node)}: {counted(rows, 'row')}"
        if rows:
            shown_impurity = amount(impurity) if self.measure == "variance" else f"{impurity:.3f}"
            title += f"{self._classes(node)}, {self.measure.replace('gini', 'Gini')} {shown_impurity}"
        left_out = {"candidates": len(best) - len(shown)} if len(best) > len(shown) else {}
        return Step("node", title, figures, {"candidates": lines}, self._outcome(search, rows, impurity), left_out)

    def _line(
        self, search: NodeSearch, candidate: Candidate, weight: float, impurity: float, winner: Candidate | None
    ) -> Line:
        line: Line = {"column": self.tree.schema.names[candidate.column], "split": None, "threshold": None}
        gain = None if candidate.gain is None else max(candidate.gain / weight, 0.0)
        if gain is not None:
            stump = self.replay.stump(search.rows, candidate.column)
            kind = stump.splits.kind[0]
            line["split"] = counted(stump.n_leaves, "branch", "branches") if kind == MULTIWAY else split_of(stump, 0)
            line["threshold"] = float(stump.splits.threshold[0]) if kind == THRESHOLD else None
        if self.measure != "entropy":
            line[self.measure] = None if gain is None else max(impurity - gain, 0.0)
        line["fall" if self.measure == "variance" else "gain"] = gain
        if self.growth.criterion == "gain_ratio":
            charged, information = candidate.charged_gain, candidate.split_information
            line["charged_gain"] = None if charged is None or line["threshold"] is None else charged / weight
            line["split_information"] = None if information is None else information / weight
            line["gain_ratio"] = _ratio(candidate)
        return line | {"chosen": candidate is winner, "remark": self._remark(candidate, winner)}

    def _remark(self, candidate: Candidate, winner: Candidate | None) -> str:
        if candidate is winner:
            return "chosen"
        if candidate.gain is None:
            return "no split is possible"
        if candidate.charged_gain is not None and candidate.charged_gain < 0:
            return "does not pay for its cuts"
        ratio, winning_ratio = _ratio(candidate), winner and _ratio(winner)
        if ratio and winning_ratio and ratio > winning_ratio + 1e-6:
            return "gain too low" if self.growth.min_gain else "gain below average"
        return ""

    def _classes(self, node: int) -> str:
        if not self.tree.schema.is_classification:
            return ""
        pairs = zip(self.tree.counts_at(np.array([node]))[0].tolist(), class_names(self.tree.schema), strict=True)
        present = [f"{count(rows)} {name}" for rows, name in pairs if rows]
        return f" ({', '.join(present) if len(present) <= _MOST_CLASSES_NAMED else f'{len(present):,} classes'})"

    def _outcome(self, search: NodeSearch, rows: float, impurity: float) -> str:
        tree, node = self.tree, search.node
        if not tree.is_leaf[node]:
            first, last = tree.children(node)[0] + 1, tree.children(node)[-1] + 1
            children = f"nodes {first} {'and' if last == first + 1 else 'to'} {last}"
            return f"Split on {split_of(tree, node)}{', as first_splits asks' * search.forced}, into {children}."
        if not rows:
            reason = "it is empty, and answers as its parent"
        elif search.winner is not None:
            reason = "max_leaf_nodes allows no more leaves"
        elif search.candidates:
            reason = "no split qualifies"
        elif impurity < 1e-9 * (self.measure != "variance") or impurity == 0:
            reason = "its rows all agree"
        elif len(path_of(tree, node)) == self.growth.max_depth:
            reason = "it is at max_depth"
        else:
            reason = "it has too few rows to split" if tree.schema.columns else "there is no column to split on"
        return f"Leaf → {answer_of(tree, node)}: {reason}."


def _ratio(candidate: Candidate) -> float | None:
    charged, information = candidate.charged_gain, candidate.split_information
    return max(charged, 0.0) / information if charged is not None and information and charged > -1e-9 else None


def _merit(candidate: Candidate, weight: float) -> float:
    if candidate.gain is None:
        return -1.0
    merit = candidate.gain / weight if candidate.charged_gain is None else _ratio(candidate) or 0.0
    return float(f"{merit:.{_TIED_DIGITS}g}")
