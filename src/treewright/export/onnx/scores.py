"""A plan's scores as a (rows, outputs) tensor of doubles."""

from functools import reduce
from itertools import pairwise

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.export.onnx.ensembles import Features, add_ensemble
from treewright.export.onnx.graph import Graph
from treewright.export.plan import NO_ANSWER, Blend, Choice, Lookup, Plan, Term

# Working numbers for each row in one operator, which bounds the memory of a batch.
_WIDTH = 256
# Runtimes load a tree by recursion, so a long list of branches is cut into pieces of about this many.
_CONDITIONS = 400
_NEXT_PIECE = NO_ANSWER - 1
_EXACT_IN_FLOAT = 2**24


def add_scores(graph: Graph, features: Features, plan: Plan) -> str:
    if isinstance(plan, Blend):
        return _blend(graph, features, plan.terms)
    if isinstance(plan, Lookup):
        return _lookup(graph, features, plan)
    plain = [m for m in plan.members if isinstance(m, Lookup) and m.rest is None and not _is_long(m)]
    chosen, size = set(map(id, plain)), max(1, _WIDTH // features.schema.n_outputs)
    parts = [add_scores(graph, features, member) for member in plan.members if id(member) not in chosen]
    parts += [_together(graph, features, plain[start : start + size]) for start in range(0, len(plain), size)]
    return _sum(graph, parts)


def _sum(graph: Graph, parts: list[str]) -> str:
    return reduce(lambda total, part: graph.add("Add", total, part), parts)


def _is_long(plan: Lookup) -> bool:
    return isinstance(plan.outcome, Choice) and sum(len(tests) for tests, _ in plan.outcome.branches) > _CONDITIONS


def _rows(graph: Graph, features: Features, plans: list[Lookup]) -> str:
    if max(len(plan.values) for plan in plans) > _EXACT_IN_FLOAT:
        raise TreewrightError(f"ONNX cannot tell more than {_EXACT_IN_FLOAT:,} leaves apart. Prune the tree.")
    return graph.cast(add_ensemble(graph, features.on(features.matrix), [plan.outcome for plan in plans]), np.int64)


def _together(graph: Graph, features: Features, plans: list[Lookup]) -> str:
    starts = np.cumsum([0, *(len(plan.values) for plan in plans[:-1])])
    rows = graph.add("Add", _rows(graph, features, plans), starts)
    scores = graph.add("Gather", np.concatenate([plan.values for plan in plans]), rows)
    return graph.add("ReduceSum", scores, [1], keepdims=0)


def _lookup(graph: Graph, features: Features, plan: Lookup) -> str:
    pieces, outcome = [], plan.outcome
    if isinstance(outcome, Choice):
        numbers = np.cumsum([len(tests) for tests, _ in outcome.branches]) // _CONDITIONS
        starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist()]
        pieces = [Choice(outcome.branches[start:end], _NEXT_PIECE) for start, end in pairwise(starts)]
        outcome = Choice(outcome.branches[starts[-1] :], outcome.otherwise)
    row = _rows(graph, features, [Lookup(outcome, plan.values)])
    for piece in reversed(pieces):
        earlier = _rows(graph, features, [Lookup(piece, plan.values)])
        row = graph.add("Where", graph.add("Equal", earlier, _NEXT_PIECE), row, earlier)
    row = graph.add("Squeeze", row, [1])
    # NO_ANSWER is a valid index, from the end; those rows are then overwritten.
    scores = graph.add("Gather", plan.values, row)
    if plan.rest is None:
        return scores
    left = graph.add("Transpose", graph.add("NonZero", graph.add("Equal", row, NO_ANSWER)))
    rest = add_scores(graph, features.on(graph.add("GatherND", features.matrix, left)), plan.rest)
    return graph.add("ScatterND", scores, left, rest)


def _blend(graph: Graph, features: Features, terms: list[Term]) -> str:
    parts, nothing = [], [0.0] * features.schema.n_outputs
    levels: list[tuple[list[tuple[int, Term]], str]] = [([(0, term) for term in terms], "")]
    for level, above in levels:
        for start in range(0, len(level), _WIDTH):
            parents, some = zip(*level[start : start + _WIDTH], strict=True)
            degrees = _degrees(graph, features.on(features.matrix), some)
            if above:
                degrees = graph.add("Mul", degrees, graph.add("Gather", above, parents, axis=1))
            parts.append(graph.add("MatMul", degrees, [term.scores or nothing for term in some]))
            levels.append(([(place, inner) for place, term in enumerate(some) for inner in term.terms], degrees))
    return _sum(graph, parts)


def _degrees(graph: Graph, features: Features, terms: tuple[Term, ...]) -> str:
    """Whether each term's known values pass, times the shares of its missing ones."""
    choices = [Choice([(term.conditions, 1)], 0) if term.conditions else 1 for term in terms]
    passes = graph.cast(add_ensemble(graph, features, choices), np.float64)
    logarithms = np.zeros((features.width + len(features.planes), len(terms)))
    for position, term in enumerate(terms):
        for condition in term.conditions:
            if condition.missing:
                logarithms[features.place(condition), position] += np.log(condition.missing)
    if not logarithms.any():
        return passes
    missing = graph.cast(graph.add("IsNaN", features.with_sums(graph, features.with_nan(graph))), np.float64)
    return graph.add("Mul", passes, graph.add("Exp", graph.add("MatMul", missing, logarithms)))
