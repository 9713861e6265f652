"""A model as indented text."""

from dataclasses import replace
from typing import Any

from treewright._runtime.collector import collector_paused
from treewright.importers.any_model import as_model
from treewright.model.rules import RuleSet
from treewright.views.captions import counted, pad, width
from treewright.views.entries import Entry
from treewright.views.outline import has_outline, outline, parents, parts, title_of
from treewright.views.rules import rules_of
from treewright.views.scorecard import has_scorecard, scorecard

# One long test or class name should not push every other line's answer to the right.
_WIDEST_TEST = 72
_WIDEST_ANSWER = 24


@collector_paused()
def to_text(
    model: Any,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    max_trees: int | None = None,
    positive: Any = None,
) -> str:
    """Show a model as text, with one line for each branch or rule, giving its prediction and its training rows.

    `max_depth` and `max_leaves` limit how much of each tree is shown. For a large forest, only the tops of the first
    three trees are shown unless you set `max_trees`. A small boosted model is shown as a scorecard unless you set a
    limit.

    Each leaf shows the rate and lift of the `positive` class, which with two classes is by default the rarer.
    """
    model = as_model(model)
    if not has_outline(model):
        return str(model)
    if max_depth is None and max_leaves is None and max_trees is None and has_scorecard(model):
        return scorecard(model, positive)
    if isinstance(model, RuleSet):
        code = model.positive_class(positive)
        spoken = None if code is None else model.schema.target.categories[code]
        own = rules_of(replace(model, fallback=None), positive=spoken).lines() if model.rules else []
        text = "\n".join([title_of(model), *own])
        if model.fallback is None:
            return text
        behind = to_text(
            model.fallback, max_depth=max_depth, max_leaves=max_leaves, max_trees=max_trees, positive=spoken
        )
        return f"{text}\n\nRows that meet no rule above:\n{behind}"
    shown = outline(model, max_depth, max_leaves, max_trees, positive)
    root = shown.entries[0]
    title = f"{shown.title}, from {counted(sum(root.counts), 'row')}" if root.counts else shown.title
    blocks = [_lines(part) for part in parts(shown.entries)]
    # The title stands for the root, unless the root is all there is.
    blocks[0][: 0 if root.is_end else 1] = [title]
    return "\n\n".join("\n".join(block) for block in (*blocks, shown.footnotes) if block)


def _lines(entries: list[Entry]) -> list[str]:
    parent_of = parents(entries)
    last_child = {parent: position for position, parent in enumerate(parent_of)}
    tests, indents = [entries[0].test], [""]
    for position, entry in enumerate(entries[1:], 1):
        is_last = last_child[parent_of[position]] == position
        del indents[entry.depth :]
        tests.append(f"{indents[-1]}{'└─' if is_last else '├─'} {entry.test}")
        indents.append(indents[-1] + ("   " if is_last else "│  "))
    ends = [(position, entry) for position, entry in enumerate(entries) if entry.is_end and entry.headline]
    # Measured apart from its indent, since text that is all ASCII is much quicker to measure.
    widths = [3 * entry.depth + width(entry.test) for _, entry in ends]
    test_width = _widest(widths, _WIDEST_TEST)
    answers = {entry.answer for _, entry in ends}
    answer_width = _widest(list(map(width, answers)), _WIDEST_ANSWER)
    padded = {answer: pad(answer, answer_width) for answer in answers}
    rate_width = max((len(entry.rate) for _, entry in ends), default=0)
    digits = len(str(last_leaf := max(entry.leaf for entry in entries)))
    no_leaf = " " * len(f"leaf {last_leaf} ") if last_leaf else ""
    for (position, entry), cells in zip(ends, widths, strict=True):
        gap, leaf = " " * (test_width - cells), f"leaf {entry.leaf:<{digits}} " if entry.leaf else no_leaf
        figures = "  ".join(filter(None, (padded[entry.answer], entry.rate.rjust(rate_width), entry.caption)))
        tests[position] += f"{gap}  {leaf}→ {figures}".rstrip()
    return tests


def _widest(widths: list[int], limit: int) -> int:
    return max((cells for cells in widths if cells <= limit), default=0)
