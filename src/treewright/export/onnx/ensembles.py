"""Choices as one tree-ensemble operator.

The operator compares doubles, but adds and returns single precision. So each of its trees returns only a whole
number, which is exact, and the scores are then looked up as doubles.
"""

import math

import numpy as np

from treewright.data.schema import Schema
from treewright.export.onnx.graph import ML, Graph
from treewright.export.plan import Choice, Outcome, bounds, passing_codes
from treewright.model.conditions import Among, Condition, Hyperplane

_LEAF, _EQUAL, _UNEQUAL, _AT_MOST, _ABOVE = b"LEAF", b"BRANCH_EQ", b"BRANCH_NEQ", b"BRANCH_LEQ", b"BRANCH_GT"

# The mode, the feature, the value to compare it with, and whether NaN counts as true.
Test = tuple[bytes, int, float, int]


class Features:
    """The encoded matrix, followed by the sums of whichever hyperplanes are asked for."""

    def __init__(self, schema: Schema, matrix: str, places: dict[int, int], width: int) -> None:
        self.schema, self.matrix, self.places, self.width = schema, matrix, places, width
        self.planes: dict[tuple[tuple[int, ...], tuple[float, ...]], int] = {}

    def on(self, matrix: str) -> "Features":
        """The same layout for other rows, or for another operator."""
        return Features(self.schema, matrix, self.places, self.width)

    def place(self, condition: Condition) -> int:
        if isinstance(condition, Hyperplane):
            return self.planes.setdefault((condition.columns, condition.coefficients), self.width + len(self.planes))
        return self.places[condition.column]

    def with_nan(self, graph: Graph) -> str:
        """The matrix with NaN for missing categories too."""
        codes = np.full(self.width, np.nan)
        for index, place in self.places.items():
            codes[place] = len(self.schema.columns[index].categories) or np.nan
        return graph.add("Where", graph.add("Equal", self.matrix, codes), np.nan, self.matrix)

    def with_sums(self, graph: Graph, matrix: str) -> str:
        if not self.planes:
            return matrix
        # Term by term, since a matrix product would add in an order of its own. Short sums go on with zeros.
        padded = graph.add("Pad", self.with_nan(graph), [0, 0, 0, 1])
        places = np.full((max(len(columns) for columns, _ in self.planes), len(self.planes)), self.width)
        factors = np.zeros(places.shape)
        for plane, (columns, coefficients) in enumerate(self.planes):
            places[: len(columns), plane] = [self.places[column] for column in columns]
            factors[: len(columns), plane] = coefficients
        total = ""
        for place, factor in zip(places, factors, strict=True):
            term = graph.add("Mul", graph.add("Gather", padded, place, axis=1), factor)
            total = graph.add("Add", total, term) if total else term
        return graph.add("Concat", matrix, total, axis=1)

    def tests(self, condition: Condition, holds: bool = False) -> list[Test]:
        """Tests of which one is true just where the condition fails or, for categories only, where it `holds`."""
        place, missing = self.place(condition), int((condition.missing > 0) == holds)
        if not isinstance(condition, Hyperplane):
            column = self.schema.columns[condition.column]
            if isinstance(condition, Among) or column.categories:
                size, (codes, negated) = len(column.categories), passing_codes(column, condition)
                if negated == holds:
                    if len(codes) + (not missing) == 1:
                        return [(_UNEQUAL, place, codes[0] if codes else size, 0)]
                    codes = sorted(set(range(size)).difference(codes))
                return [(_EQUAL, place, code, 0) for code in codes + [size] * missing] or [(_EQUAL, place, -1, 0)]
        low, high = bounds(condition)
        if low >= high or (low == -math.inf and high == math.inf):
            return [(_AT_MOST if low >= high else _ABOVE, place, math.inf, missing)]
        ends = ((_AT_MOST, place, low, missing), (_ABOVE, place, high, missing))
        return [test for test in ends if math.isfinite(test[2])]


def add_ensemble(graph: Graph, features: Features, outcomes: list[Outcome]) -> str:
    """A (rows, outcomes) float matrix of the numbers that the choices end in."""
    # ONNX Runtime wants a node's false branch to follow it, and lets nodes share only a true branch.
    tests: list[Test] = []
    if_true: list[int] = []
    leaves: dict[int, int] = {}

    def put(some: list[Test]) -> range:
        tests.extend(some)
        if_true.extend([0] * len(some))
        return range(len(tests) - len(some), len(tests))

    def lead_here(nodes: range) -> None:
        for node in nodes:
            if_true[node] = len(tests)

    def write(outcome: Outcome) -> None:
        if not isinstance(outcome, Choice):
            leaves[put([(_LEAF, 0, 0.0, 0)])[0]] = outcome
            return
        later = []
        for conditions, inner in outcome.branches:
            only = conditions[0]
            if len(conditions) == 1 and isinstance(only, Among) and not only.negated:
                later.append((put(features.tests(only, holds=True)), inner))
                continue
            failures = [test for condition in conditions for test in features.tests(condition)]
            mode, place, value, missing = failures[0]
            if len(failures) == 1 and mode == _ABOVE:
                # An operator whose tests all have one mode runs faster.
                later.append((put([(_AT_MOST, place, value, 1 - missing)]), inner))
                continue
            failing = put(failures)
            write(inner)
            lead_here(failing)
        write(outcome.otherwise)
        for nodes, inner in later:
            lead_here(nodes)
            write(inner)

    roots = []
    for outcome in outcomes:
        roots.append(len(tests))
        write(outcome)
    modes, places, values, tracks = map(list, zip(*tests, strict=True))
    nodes, ends = np.arange(len(tests)), np.array(list(leaves))
    trees = np.searchsorted(roots, nodes, side="right") - 1
    starts, inner = np.array(roots)[trees], ~np.isin(nodes, ends)
    return graph.add(
        "TreeEnsembleRegressor",
        features.with_sums(graph, features.matrix),
        domain=ML,
        n_targets=len(outcomes),
        nodes_treeids=trees.tolist(),
        nodes_nodeids=(nodes - starts).tolist(),
        nodes_modes=modes,
        nodes_featureids=places,
        nodes_values_as_tensor=np.array(values, float),
        nodes_missing_value_tracks_true=tracks,
        nodes_truenodeids=((if_true - starts) * inner).tolist(),
        nodes_falsenodeids=((nodes + 1 - starts) * inner).tolist(),
        target_treeids=trees[ends].tolist(),
        target_nodeids=(ends - starts[ends]).tolist(),
        target_ids=trees[ends].tolist(),
        target_weights_as_tensor=np.array(list(leaves.values()), float),
    )
