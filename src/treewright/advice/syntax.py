"""What a file of rules holds, as plain data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from treewright._runtime.errors import TreewrightError
from treewright.views.phrases import printable

MAX_NESTING = 50


class RuleError(TreewrightError):
    """A mistake in the text of rules. The message gives its line and column."""

    def __init__(self, problem: str, line: int, column: int | None = None) -> None:
        super().__init__(problem, line, column)
        self.problem, self.line, self.column = problem, line, column

    def __str__(self) -> str:
        return f"Line {self.line}{'' if self.column is None else f', column {self.column}'}: {printable(self.problem)}"


class Word(NamedTuple):
    """A name or value, and where it stands."""

    text: str
    quoted: bool = False
    line: int = 1
    column: int = 1

    def error(self, problem: str) -> RuleError:
        return RuleError(problem, self.line, self.column)


class Term(NamedTuple):
    """sign * factor * (subject - origin)"""

    subject: Word
    factor: Word | None = None
    origin: Word | None = None
    sign: int = 1


class Comparison(NamedTuple):
    left: list[Term]
    operator: str
    right: list[Term]


class Between(NamedTuple):
    """Two comparisons that share their middle."""

    lower: Comparison
    upper: Comparison


class Membership(NamedTuple):
    name: Word
    values: list[Word]
    negated: bool


class Presence(NamedTuple):
    name: Word
    missing: bool


class Mention(NamedTuple):
    """A name alone: a concept, or a column of truth values."""

    name: Word


class OrMissing(NamedTuple):
    test: "Test"


class Not(NamedTuple):
    part: Any


class Junction(NamedTuple):
    """All of the parts, or else any of them."""

    every: bool
    parts: list[Any]


Test: TypeAlias = Comparison | Between | Membership | Presence | Mention | OrMissing
Expression: TypeAlias = Test | Not | Junction


# A value alone, or a label = a value.
Item: TypeAlias = tuple[Word, Word | None]


class Option(NamedTuple):
    name: Word
    items: list[Item]


class Section(NamedTuple):
    """The line AVERAGE or SUM, after which rules are added up and no longer tried in turn."""

    word: Word
    option: Option | None


class Statement(NamedTuple):
    """IF body THEN name = value. A concept has no value, and ELSE has no body."""

    line: int
    body: Expression | None
    name: Word
    value: Word | None
    options: list[Option]
    # What follows += in place of =: a number, or classes with theirs. `value` is then the first word of these.
    added: tuple[Item, ...] = ()


class Declaration(NamedTuple):
    name: Word
    kind: Word
    labels: list[Word]
    options: list[Option]
    is_target: bool


@dataclass
class Document:
    statements: list[Statement] = field(default_factory=list)
    section: Section | None = None
    layout: tuple[list[Word], list[Option]] | None = None
    declarations: list[Declaration] = field(default_factory=list)
    additions: list[tuple[Word, Word]] = field(default_factory=list)


def leaves(expression: Any, line: int = 1) -> list[Any]:
    """The tests in an expression. Refuses nesting too deep for other code to recurse on."""
    found, stack = [], [(expression, 0)]
    while stack:
        node, depth = stack.pop()
        if depth > MAX_NESTING:
            raise RuleError(f"This is nested more than {MAX_NESTING} deep. Name its parts as concepts.", line)
        if isinstance(node, Junction):
            stack += [(part, depth + 1) for part in reversed(node.parts)]
        elif isinstance(node, Not):
            stack.append((node.part, depth + 1))
        elif node is not None:
            found.append(node)
    return found
