"""A model as a picture that needs no other program: boxes while they fit a page, and then one row for each node."""

from html import escape
from typing import Any

from treewright._runtime.collector import collector_paused
from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import PathLike, write_text
from treewright.importers.any_model import as_model
from treewright.views.canvas import LINE_HEIGHT, Canvas, text_width, wrap
from treewright.views.entries import Entry
from treewright.views.outline import outline, parents, parts
from treewright.views.palette import LINE, MUTED, TRACK, Palette

_MARGIN = 20
_PAGE_WIDTH, _MOST_BOXES = 1100, 48
_BOX_TEXT, _BOX_PADDING, _BOX_GAP, _LEVEL_GAP = 200, 10, 14, 30
_ROW_TEXT, _INDENT, _ROW_GAP, _ROW_BAR = 460, 16, 5, 90

_BOLD = ' font-weight="bold"'
_FAINT = f' fill="{MUTED}"'
_CENTRED = ' text-anchor="middle"'


class Svg(str):
    """SVG text that a notebook shows as the picture."""

    # In pixels.
    width: float

    def _repr_svg_(self) -> str:
        return str(self)


@collector_paused()
def to_svg(
    model: Any,
    path: PathLike | None = None,
    *,
    max_depth: int | None = None,
    max_leaves: int | None = 500,
    max_trees: int | None = None,
    layout: str = "auto",
    positive: Any = None,
) -> Svg:
    """Draw a model as SVG text, and write it to `path` if that is given.

    Each node shows its class shares. `layout` is "boxes" (top down), "rows" (indented) or "auto", which uses boxes if
    they fit a page. The limits and `positive` work as in `to_text`. Pass `max_leaves=None` to draw every leaf.
    """
    if layout not in ("auto", "boxes", "rows"):
        raise TreewrightError(f"layout must be 'auto', 'boxes' or 'rows', not {layout!r}.")
    shown = outline(as_model(model), max_depth, max_leaves, max_trees, positive)
    palette, canvas, entries = Palette(shown), Canvas(), shown.entries
    boxes = _Boxes(entries) if layout == "boxes" or (layout == "auto" and len(entries) <= _MOST_BOXES) else None
    if boxes and layout == "auto" and (boxes.width > _PAGE_WIDTH or shown.has_rules):
        boxes = None
    drawing = boxes or _Rows(entries)
    width = max(drawing.width, text_width(shown.title, bold=True), text_width(palette.scale), 340)

    canvas.text(_MARGIN, _MARGIN + 12, shown.title, _BOLD)
    top = _legend(canvas, palette, _MARGIN + 22, width) + 14
    bottom = drawing.draw(canvas, palette, _MARGIN + ((width - drawing.width) / 2 if boxes else 0), top) + 8
    for note in shown.footnotes:
        for line in wrap(note, width * 13 / 12):
            bottom += LINE_HEIGHT
            canvas.text(_MARGIN, bottom, line, f'{_FAINT} font-size="12"')
    picture = Svg(canvas.document(shown.title, width + 2 * _MARGIN, bottom + _MARGIN - 4))
    picture.width = width + 2 * _MARGIN
    if path is not None:
        write_text(path, picture)
    return picture


def _legend(canvas: Canvas, palette: Palette, top: float, width: float) -> float:
    if palette.scale:
        canvas.text(_MARGIN, top + 12, palette.scale, _FAINT)
        if not palette.shows_shares:
            return top + LINE_HEIGHT
        top += LINE_HEIGHT
    x = 0.0
    for name, colour in zip(palette.names, palette.colours, strict=True):
        label = wrap(name, width - 30)
        needed = text_width(label[0]) + 32
        if x and x + needed > width + 16:
            x, top = 0.0, top + LINE_HEIGHT
        canvas.box(_MARGIN + x, top + 2, 11, 11, colour, ' rx="2"')
        canvas.text(_MARGIN + x + 16, top + 12, label[0] + "…" * (len(label) > 1), _FAINT)
        x += needed
    return top + LINE_HEIGHT


def _leaf_name(entry: Entry) -> str:
    return f"leaf {entry.leaf}" if entry.leaf else ""


def _small_print(entry: Entry) -> list[str]:
    """A box's last lines. The lift stands with the leaf's number, so that boxes stay narrow."""
    if not entry.leaf:
        return entry.captions
    rows, found, lift = entry.evidence.partition(" lift ") if entry.rate else (entry.evidence, "", "")
    last = f"{_leaf_name(entry)}, lift {lift}" if found else _leaf_name(entry)
    return [rows.rstrip(",;"), last] if rows else [last]


class _Boxes:
    """Top down, with subtrees pushed together until their outlines nearly touch."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries, self.parents = entries, parents(entries)
        self.tests = [wrap(entry.test, _BOX_TEXT) for entry in entries]
        self.answers = [wrap(entry.headline, _BOX_TEXT) if entry.is_end and entry.headline else [] for entry in entries]
        self.evidence = [[line for part in _small_print(entry) for line in wrap(part, _BOX_TEXT)] for entry in entries]
        self.widths = [
            2 * _BOX_PADDING + max(80, *map(text_width, test + evidence), *(text_width(line, True) for line in answer))
            for test, answer, evidence in zip(self.tests, self.answers, self.evidence, strict=True)
        ]
        self.centres, self.width = self._place()

    def _place(self) -> tuple[list[float], float]:
        children: list[list[int]] = [[] for _ in self.entries]
        for position, parent in enumerate(self.parents[1:], 1):
            children[parent].append(position)
        centres = [0.0] * len(self.entries)
        # The left and right edge of a subtree at each level, from its root's centre.
        edges: dict[int, list[tuple[float, float]]] = {}
        for position in reversed(range(len(self.entries))):
            joined: list[tuple[float, float]] = []
            for child in children[position]:
                own = edges.pop(child)
                gaps = (right + _BOX_GAP - left for (_, right), (left, _) in zip(joined, own, strict=False))
                shift = centres[child] = max(gaps, default=0.0)
                joined[: len(own)] = [
                    (joined[level][0] if level < len(joined) else left + shift, right + shift)
                    for level, (left, right) in enumerate(own)
                ]
            middle = centres[children[position][-1]] / 2 if joined else 0.0
            for child in children[position]:
                centres[child] -= middle
            half = self.widths[position] / 2
            edges[position] = [(-half, half), *((left - middle, right - middle) for left, right in joined)]
        centres[0] = -min(left for left, _ in edges[0])
        for position, parent in enumerate(self.parents[1:], 1):
            centres[position] += centres[parent]
        return centres, centres[0] + max(right for _, right in edges[0])

    def draw(self, canvas: Canvas, palette: Palette, left: float, top: float) -> float:
        heights = [
            (len(test) + len(answer) + len(evidence)) * LINE_HEIGHT + (28 if entry.has_bar else 14)
            for entry, test, answer, evidence in zip(self.entries, self.tests, self.answers, self.evidence, strict=True)
        ]
        tallest: dict[int, int] = {}
        for entry, height in zip(self.entries, heights, strict=True):
            tallest[entry.depth] = max(height, tallest.get(entry.depth, 0))
        tops = [top]
        for height in tallest.values():
            tops.append(tops[-1] + height + _LEVEL_GAP)
        for position, (entry, parent) in enumerate(zip(self.entries, self.parents, strict=True)):
            x, y = left + self.centres[position], tops[entry.depth]
            if parent >= 0:
                start = f"{left + self.centres[parent]:.0f} {tops[entry.depth - 1] + heights[parent]:.0f}"
                route = f"M{start}V{y - _LEVEL_GAP / 2:.0f}H{x:.0f}V{y:.0f}"
                canvas.add(f'<path d="{route}" fill="none" stroke="{LINE}" stroke-width="1.5"/>')
            self._draw_box(canvas, palette, position, x, y, heights[position])
        return tops[-1] - _LEVEL_GAP + 4

    def _draw_box(self, canvas: Canvas, palette: Palette, position: int, x: float, y: float, height: float) -> None:
        entry, width = self.entries[position], self.widths[position]
        fill, stroke = (palette.fill(entry), palette.colour(entry)) if entry.is_end else ("#fff", LINE)
        canvas.add(f"<g><title>{escape(palette.shares(entry) or entry.answer, quote=False)}</title>")
        fill, dashes = ("#fff", ' stroke-dasharray="5 3"') if entry.n_folded else (fill, "")
        canvas.box(x - width / 2, y, width, height, fill, f' rx="7" stroke="{stroke}"{dashes}')
        y += 3
        for lines, style in ((self.tests[position], ""), (self.answers[position], _BOLD)):
            for line in lines:
                y += LINE_HEIGHT
                canvas.text(x, y, line, _CENTRED + style)
        if entry.has_bar:
            canvas.bar(x - width / 2 + _BOX_PADDING, y + 8, width - 2 * _BOX_PADDING, 7, palette.bar(entry))
            y += 14
        for line in self.evidence[position]:
            y += LINE_HEIGHT
            canvas.text(x, y, line, f'{_CENTRED}{_FAINT} font-size="12"')
        canvas.add("</g>")


class _Rows:
    """Indented like `to_text`, so that the picture grows downwards and its text keeps its size."""

    def __init__(self, entries: list[Entry]) -> None:
        self.parts = [(part, [wrap(entry.test, _ROW_TEXT) for entry in part]) for part in parts(entries)]
        self.ends = [
            [entry.depth * _INDENT + max(map(text_width, lines)) for entry, lines in zip(*part, strict=True)]
            for part in self.parts
        ]
        shown = [entry for part, _ in self.parts for entry in part]
        answers = {entry.headline for entry in shown if entry.is_end}
        self.leaf_x = max(map(max, self.ends)) + 36
        last_leaf = _leaf_name(max(shown, key=lambda entry: entry.leaf))
        self.bar_x = self.leaf_x + (text_width(last_leaf) + 8 if last_leaf else 0)
        self.answer_x = self.bar_x + _ROW_BAR + 12
        self.evidence_x = self.answer_x + max((text_width(answer, True) for answer in answers), default=0) + 14
        self.width = self.evidence_x + max(map(text_width, {entry.caption for entry in shown}))

    def draw(self, canvas: Canvas, palette: Palette, left: float, top: float) -> float:
        guides, leaders = [], []
        for (part, tests), ends in zip(self.parts, self.ends, strict=True):
            # For each depth, how far down its guide has been drawn.
            reached: list[float] = []
            for entry, lines, end in zip(part, tests, ends, strict=True):
                x, y = left + entry.depth * _INDENT, top + 13
                del reached[entry.depth :]
                if reached:
                    guides.append(f"M{x - _INDENT + 5:.0f} {reached[-1]:.0f}V{y - 4:.0f}h8")
                    reached[-1] = y - 4
                for number, line in enumerate(lines):
                    canvas.text(x, y + number * LINE_HEIGHT, line)
                top += len(lines) * LINE_HEIGHT + _ROW_GAP
                reached.append(top - _ROW_GAP + 1)
                if entry.has_bar:
                    height = 11 if entry.is_end else 5
                    canvas.bar(left + self.bar_x, y - 4 - height // 2, _ROW_BAR, height, palette.bar(entry))
                if entry.is_end:
                    leaders.append(f"M{left + end + 8:.0f} {y - 4:.0f}H{left + self.leaf_x - 8:.0f}")
                    canvas.text(left + self.answer_x, y, entry.headline, _BOLD)
                if entry.leaf:
                    canvas.text(left + self.leaf_x, y, _leaf_name(entry), _FAINT)
                if entry.caption:
                    canvas.text(left + self.evidence_x, y, entry.caption, _FAINT)
            top += LINE_HEIGHT
        canvas.add(f'<path d="{"".join(guides)}" fill="none" stroke="{LINE}"/>')
        canvas.add(f'<path d="{"".join(leaders)}" fill="none" stroke="{TRACK}"/>')
        return top - LINE_HEIGHT
