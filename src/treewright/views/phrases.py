"""The one wording of names, values and conditions. It is exact, and advice reads it back."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from treewright.data.full_width import narrowed_rules
from treewright.data.schema import Column, Kind, Label, Schema
from treewright.model.conditions import Among, Condition, Hyperplane, Interval, value_range, whole_ends
from treewright.model.splits import IS_MISSING
from treewright.model.tree import Tree

# Patterns shared with the parser, so that whatever is printed without quotes is read as one name or value.
LETTER = r"""(?:[^\s,"“”(){}\[\]<>=!*≤≥≠]|!(?!=))"""
_WORD = rf"(?!(?i:if|then|else|and|or|not|in|is|[-+])(?!{LETTER})|['‘#]){LETTER}++"
PHRASE = rf"{_WORD}(?:[ \t\xa0]++{_WORD}| *+\({LETTER}++(?: {LETTER}++)*+\){LETTER}*+)*+"
LITERAL = re.compile(r"[-+]?\.?\d[-+.:\deETZ_ ]*")

_BARE = re.compile(PHRASE)
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_JOINERS = "\u200c\u200d"

_LONGEST_NUMBER = 12
_SINGLE_PRECISION = 2e-7
# LightGBM cuts at 1e-35 in place of 0.
_ABOUT_ZERO = 1e-34


def printable(text: object) -> str:
    """A name or label made safe for one line of a terminal, without quotes."""
    text = str(text)
    return text if text.isprintable() else "".join(map(_escape, text))


def _escape(character: str) -> str:
    if character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs":
        return character
    code = ord(character)
    return _ESCAPES.get(character) or (f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")


def quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


@lru_cache(maxsize=4096, typed=True)
def format_label(label: Label) -> str:
    """A category or class, in quotes only if it would otherwise be misread."""
    if not isinstance(label, str):
        return str(label)
    is_bare = label.isprintable() and "  " not in label and _BARE.fullmatch(label) and narrowed_rules(label) == label
    return label if is_bare else quoted(label)


@lru_cache(maxsize=1 << 16)
def format_name(name: str) -> str:
    """A column's name, in quotes only if it would otherwise be misread."""
    return quoted(name) if LITERAL.fullmatch(name) else format_label(name)


def format_number(number: float) -> str:
    """The shortest text that reads back as this very number."""
    text = repr(float(number) + 0.0)
    return text.replace("e+", "e").replace("e-0", "e-") if "e" in text else text.removesuffix(".0")


def readable_cut(cut: float) -> float:
    """A cut as it is written. Other libraries' lie a rounding error from a short number, which keeps its side."""
    if len(repr(cut)) <= _LONGEST_NUMBER or cut % 0.5 == 0:
        return cut
    short = 0.0 if abs(cut) < _ABOUT_ZERO else float(f"{cut:.6g}")
    if short and not math.isclose(short, cut, rel_tol=_SINGLE_PRECISION):
        short = float(f"{cut:.8g}")
    return short if short <= cut else math.nextafter(short, -math.inf)


def format_value(column: Column, encoded: float) -> str:
    """An encoded value or threshold in the column's own terms."""
    if encoded != encoded:
        return "missing"
    if not column.is_discrete:
        return format_number(encoded)
    value = column.decode(encoded)
    if column.categories:
        return format_label(value)
    if column.kind in (Kind.DATETIME, Kind.TIME):
        return str(value).rstrip("0") if value.microsecond else str(value).removesuffix(":00")
    return str(value)


def describe_test(schema: Schema, condition: Condition, words: bool = False) -> str:
    """What a condition asks of a known value, with no word on missing ones unless it is "x is missing".

    With `words` it is for a person, and not for advice to read back: `colour is neither red nor blue`. An imported
    model's thresholds are then rounded.
    """
    if isinstance(condition, Hyperplane):
        return _describe_hyperplane(schema, condition)
    column = schema.columns[condition.column]
    name = format_name(column.name)
    if isinstance(condition, Among):
        text = _describe_set(column, name, condition, words)
    else:
        if words and schema.imported and not column.is_discrete:
            low, high = map(readable_cut, condition.bounds)
            condition = Interval(condition.column, low, high, condition.missing) if low < high else condition
        text = _describe_interval(column, name, condition)
    return text or (
        f"{name} is missing" if condition.missing else f"{name} has no such value" if words else f"{name} in {{}}"
    )


def describe_condition(schema: Schema, condition: Condition, words: bool = False) -> str:
    """A whole condition: `age <= 30`, `age > 30 or missing`, `age is missing`."""
    text, missing = describe_test(schema, condition, words), condition.missing
    if not missing:
        return text
    if not text.endswith(" is missing"):
        # "Is not red or missing" would say the opposite.
        text += ", or is missing" if words and isinstance(condition, Among) else " or missing"
    return text if missing == 1 else f"{text} ({missing:.0%})"


def describe_term(schema: Schema, condition: Condition, words: bool = False) -> str:
    """A condition as one of several: in brackets if it has an "or"."""
    text = describe_condition(schema, condition, words)
    return (
        f"({text})" if condition.missing and not text.removesuffix(", or is missing").endswith(" is missing") else text
    )


def describe_conditions(schema: Schema, conditions: Iterable[Condition], words: bool = False) -> str:
    """All of a rule's conditions, joined by AND. With none, "always"."""
    terms = tuple(conditions)
    if len(terms) == 1:
        return describe_condition(schema, terms[0], words)
    return " AND ".join(describe_term(schema, condition, words) for condition in terms) or "always"


def describe_branch(tree: Tree, node: int) -> tuple[str, float]:
    """The plain test that leads to a node, and the share of a row with a missing value that also goes there.

    The share is 0 under "is missing" and "is known", whose words say it all.
    """
    condition = tree.condition(node)
    spoken = tree.splits.kind[tree.parent[node]] == IS_MISSING
    return describe_test(tree.schema, condition), 0.0 if spoken else condition.missing


def describe_cut(column: Column, threshold: float) -> tuple[str, str]:
    """`describe_test` of the values up to a threshold and of those above it, for a column that is not discrete."""
    name, (moved, bound) = format_name(column.name), _shorter_side(column, threshold)
    return (f"{name} < {bound}", f"{name} >= {bound}") if moved else (f"{name} <= {bound}", f"{name} > {bound}")


def _describe_set(column: Column, name: str, condition: Among, words: bool) -> str:
    codes, negated, total = condition.codes, condition.negated, len(column.categories)
    is_longer_side = 2 * len(codes) > max(total, 2) or (negated and 2 * len(codes) == total)
    # The category that stands for every unseen value is never listed.
    if total - 1 in codes if column.has_other else is_longer_side:
        codes, negated = frozenset(range(total)) - codes, not negated
    if not codes:
        return f"{name} is known" if negated else ""
    labels = [format_label(column.categories[code]) for code in sorted(codes)]
    if words and (negated or len(labels) > 1):
        *others, last = (quoted(label) if label.endswith(("missing", "known")) else label for label in labels)
        if not others:
            return f"{name} is not {last}"
        # "is not a or b" could be read as "is not a, or is b".
        opening, joint = ("neither ", "nor") if negated else ("", "or")
        return f"{name} is {opening}{', '.join(others)} {joint} {last}"
    if len(labels) == 1:
        return f"{name} {'!=' if negated else '='} {labels[0]}"
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(labels)}}}"


def _describe_interval(column: Column, name: str, condition: Interval) -> str:
    low, high = condition.low, condition.high
    if low >= high:
        return ""
    if column.is_discrete:
        (least, greatest), (first, last) = value_range(column), whole_ends(column, condition)
        if first > last:
            return ""
        has_low, has_high = first > least, last < greatest
    else:
        first, last = math.nextafter(low, math.inf), high
        has_low, has_high = low > -math.inf, high < math.inf
    if not has_low and not has_high:
        return f"{name} is known"
    if first == last:
        return f"{name} = {format_value(column, last)}"
    if has_high:
        moved, bound = _shorter_side(column, high)
        upper = f"{name} {'<' if moved else '<='} {bound}"
        if not has_low:
            return upper
    moved, bound = _shorter_side(column, low)
    if has_high:
        return f"{bound} {'<=' if moved else '<'} {upper}"
    return f"{name} {'>=' if moved else '>'} {bound}"


def _shorter_side(column: Column, threshold: float) -> tuple[bool, str]:
    """A cut lies between a threshold and the next value. Whether the next is the shorter to write, and that text."""
    text = format_value(column, threshold)
    if column.kind in (Kind.DATETIME, Kind.TIME):
        following = format_value(column, math.floor(threshold) + 1)
    elif not column.is_discrete and len(text) > 6:
        following = format_number(math.nextafter(threshold, math.inf))
    else:
        return False, text
    # Two long numbers can differ in length by a digit for no reason that a reader would care about.
    return (True, following) if len(following) + 2 < len(text) and following != "inf" else (False, text)


def _describe_hyperplane(schema: Schema, plane: Hyperplane) -> str:
    terms: list[str] = []
    for index, coefficient in zip(plane.columns, plane.coefficients, strict=True):
        column = schema.columns[index]
        term = format_name(column.name)
        if column.is_discrete:
            term = f"({term} - {format_value(column, 0)})"
        factor = abs(coefficient) if terms else coefficient
        if factor != 1 or column.is_discrete or len(plane.columns) == 1:
            term = f"{format_number(factor)} * {term}"
        terms.append(f"{'-' if coefficient < 0 else '+'} {term}" if terms else term)
    return f"{' '.join(terms)} {'>' if plane.above else '<='} {format_number(plane.threshold)}"
