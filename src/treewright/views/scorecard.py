"""A small sum of trees as a scorecard: blocks of lines, of which a row meets one in each, with points to add up."""

import math
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Schema
from treewright.model.base import Model
from treewright.model.conditions import Among, Condition, Interval, admits_known, merge
from treewright.model.links import Link
from treewright.model.splits import HYPERPLANE
from treewright.model.tree import Tree
from treewright.views.captions import class_names, counted, listed, percent, width
from treewright.views.outline import COST_NOTE, MARK, mark_note, title_of
from treewright.views.phrases import describe_test, format_name
from treewright.views.rules import leaf_conditions
from treewright.views.terms import meaning_of_sum

_MOST_LEAVES, _MOST_CLASSES = 300, 6
_SIGNIFICANT_DIGITS = 4
_LOG_ODDS_SHOWN = (-4, -2, -1, 0, 1, 2)


class Line(NamedTuple):
    conditions: tuple[Condition, ...]
    points: Array  # for each output


class Block(NamedTuple):
    columns: tuple[int, ...]
    lines: list[Line]
    # How far its trees move a training row, on average.
    effect: float


def has_scorecard(model: Model) -> bool:
    """Whether the model is a sum that is small enough to add up by hand."""
    trees = model.members[0]
    return (
        model.kind == "forest"
        and model.adds_terms
        and model.schema.n_outputs <= _MOST_CLASSES
        and sum(tree.n_leaves for tree in trees) <= _MOST_LEAVES
        and not any(tree.spreads or (tree.splits.kind == HYPERPLANE).any() for tree in trees)
    )


def blocks_of(model: Model) -> list[Block]:
    """Those on one column first, and then by effect. Trees on the same columns are joined where that saves lines."""
    blocks: list[Block] = []
    for tree, weight in zip(*model.members, strict=True):
        new = _block(tree, weight)
        for place, old in enumerate(blocks):
            if old.columns == new.columns and len(lines := _joined(model.schema, old, new)) <= len(
                old.lines + new.lines
            ):
                blocks[place] = Block(old.columns, lines, old.effect + new.effect)
                break
        else:
            blocks.append(new)
    return sorted(blocks, key=lambda block: (len(block.columns) > 1, -block.effect))


def _block(tree: Tree, weight: float) -> Block:
    points, shares = weight * tree.value[tree.is_leaf], tree.leaves.totals / (tree.leaves.totals.sum() or 1)
    lines = [Line(conditions, points[leaf]) for leaf, conditions in leaf_conditions(tree)]
    return Block(tree.used_columns, lines, float(shares @ np.abs(points - shares @ points).sum(axis=1)))


def _joined(schema: Schema, first: Block, second: Block) -> list[Line]:
    pairs = (Line(merge(a.conditions + b.conditions), a.points + b.points) for a in first.lines for b in second.lines)
    return [line for line in pairs if all(each.missing or admits_known(schema, each) for each in line.conditions)]


def scorecard(model: Model, positive: Any = None) -> str:
    """With two classes, the points add up to the log-odds of the `positive` one."""
    schema, blocks = model.schema, blocks_of(model)
    base = np.zeros(schema.n_outputs) if model.base is None else model.base
    base = base + sum(block.lines[0].points for block in blocks if not block.columns)
    blocks = [block for block in blocks if block.columns]
    output = model.positive_class(positive) if schema.n_outputs == 2 else None
    # Of two raw scores only the difference matters.
    shown = np.eye(schema.n_outputs) if output is None else np.array([[-1.0], [1.0]]) * (1 if output else -1)
    cells = iter(_cells(schema, np.array([base, *(line.points for block in blocks for line in block.lines)]) @ shown))

    rows = model.members[0][0].leaves.totals.sum()
    text = [title_of(model) + (f", from {counted(rows, 'row')}" if rows else ""), ""]
    if schema.n_outputs > 2:
        text.append(next(cells))
    text.append(f"{next(cells)}  base score")
    for block in blocks:
        text += ["", listed([format_name(schema.names[column]) for column in block.columns])]
        worded = [(line, f"{next(cells)}  {_conditions(schema, line)}") for line in block.lines]
        if len(block.columns) == 1:
            worded.sort(key=lambda pair: _place(schema, pair[0].conditions[0]))
        text += [words for _, words in worded]
    notes = [
        "Start from the base score, and from each block add the one line that the row meets.",
        _meaning(model, output),
    ]
    notes += [mark_note(schema)] * bool(blocks) + [COST_NOTE] * bool(schema.costs)
    return "\n".join([*text, "", *notes])


def _cells(schema: Schema, points: Array) -> list[str]:
    """Aligned points for each line, the base first. With many classes, their names come before."""
    terms = points[1:] if points[1:].any() else points
    most = max(_SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(np.abs(terms).max() or 1)), 0)
    decimals = next(
        (n for n in range(most) if np.allclose(terms.round(n), terms, rtol=1e-9, atol=0.1 ** (most + 6))), most
    )
    table = [[f"{value:+z,.{decimals}f}" for value in row] for row in points.tolist()]
    table = [class_names(schema), *table] if schema.n_outputs > 2 else table
    widths = [max(map(width, column)) + 2 for column in zip(*table, strict=True)]
    return ["".join(" " * (size - width(cell)) + cell for cell, size in zip(row, widths, strict=True)) for row in table]


def _conditions(schema: Schema, line: Line) -> str:
    tests = [(describe_test(schema, each), each.missing and admits_known(schema, each)) for each in line.conditions]
    return " AND ".join(test + (MARK if takes_missing else "") for test, takes_missing in tests)


def _place(schema: Schema, condition: Condition) -> tuple[bool, float]:
    """Ranges in rising order, and missing values last."""
    assert isinstance(condition, Interval | Among)
    return not admits_known(schema, condition), condition.low if isinstance(condition, Interval) else 0.0


def _meaning(model: Model, output: int | None) -> str:
    if output is None or model.link is not Link.LOGIT:
        return meaning_of_sum(model.schema, model.link)
    scale = ", ".join(f"{odds} is {percent(1 / (1 + math.exp(-odds)))}" for odds in _LOG_ODDS_SHOWN)
    name = f"{format_name(model.schema.target.name)} = {class_names(model.schema)[output]}"
    return f"The sum is the log-odds of {name}: {scale}."
