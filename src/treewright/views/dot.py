"""A model in Graphviz's DOT language, for those who want to lay it out or restyle it themselves."""

from typing import Any

from treewright._runtime.collector import collector_paused
from treewright._runtime.files import PathLike, write_text
from treewright.importers.any_model import as_model
from treewright.views.canvas import wrap
from treewright.views.entries import Entry
from treewright.views.outline import outline, parents
from treewright.views.palette import LINE, Palette, tint

_LINE_WIDTH = 260
# Graphviz reads no single string longer than 16 kB, but joins strings with +.
_LINES_IN_A_STRING = 20
_MOST_ENDS_ABREAST = 16


@collector_paused()
def to_dot(
    model: Any,
    path: PathLike | None = None,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    max_trees: int | None = None,
    positive: Any = None,
) -> str:
    """Draw a model as Graphviz DOT text, and write it to `path` if that is given.

    Each node shows its class shares. The limits and `positive` work as in `to_text`.
    """
    shown = outline(as_model(model), max_depth, max_leaves, max_trees, positive)
    palette, entries = Palette(shown), shown.entries
    sideways = shown.has_rules or sum(entry.is_end for entry in entries) > _MOST_ENDS_ABREAST
    lines = [
        "digraph model {",
        f"  graph [label={_label(shown.title, *shown.footnotes, limit=3 * _LINE_WIDTH)}, labelloc=t,"
        f" rankdir={'LR' if sideways else 'TB'}, ordering=out, fontname=Helvetica];",
        f'  node [shape=box, color="{LINE}", fontname=Helvetica, fontsize=12];',
        f'  edge [color="{LINE}", arrowsize=0.7, fontname=Helvetica, fontsize=12];',
    ]
    for position, (entry, parent) in enumerate(zip(entries, parents(entries), strict=True)):
        leaf, shares = f"leaf {entry.leaf}" if entry.leaf else "", "" if entry.rate else palette.shares(entry)
        words = (leaf, entry.headline if entry.is_end else "", entry.caption, shares)
        label = _label(*words) if any(words) else _label(entry.test) if parent < 0 else '"", shape=point'
        lines.append(f"  {position} [label={label}{_fill(palette, entry)}];")
        if parent >= 0:
            lines.append(f"  {parent} -> {position} [label={_label(entry.test)}];")
    text = "\n".join((*lines, "}\n"))
    if path is not None:
        write_text(path, text)
    return text


def _fill(palette: Palette, entry: Entry) -> str:
    pieces = palette.bar(entry)
    if not palette.shows_shares or len(pieces) < 2:
        colour = tint(pieces[0][0], 0.3) if palette.shows_shares and pieces else palette.fill(entry)
        return f', style=filled, fillcolor="{colour}"'
    # Rounded down, and the last left open, since Graphviz warns of stripes that add up to more than 1.
    stripes = [f"{tint(colour, 0.3)};{int(part * 1000) / 1000}" for colour, part in pieces[:-1] if part >= 1e-3]
    return f', style=striped, fillcolor="{":".join((*stripes, tint(pieces[-1][0], 0.3)))}"'


def _label(*paragraphs: str, limit: float = _LINE_WIDTH) -> str:
    # Graphviz reads entities such as &lt; even in plain labels.
    lines = [
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        for paragraph in paragraphs
        if paragraph
        for line in wrap(paragraph, limit)
    ]
    starts = range(0, len(lines), _LINES_IN_A_STRING)
    return '"' + '\\n" + "'.join("\\n".join(lines[start : start + _LINES_IN_A_STRING]) for start in starts) + '"'
