"""Horn clauses in Prolog's notation. Text is parsed into plain data, and never evaluated."""

import json
import unicodedata
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from treewright._runtime.errors import TreewrightError
from treewright.advice.syntax import MAX_NESTING, RuleError
from treewright.concepts.relational.terms import NAME, Clause, Compound, Literal, Term, Variable, is_variable_name
from treewright.data.full_width import narrowed

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|“[^”\n]*”|‘[^’\n]*’"""
_COMMENT = r"[%#][^\n]*"
_GRAMMAR = rf"""
theory: (clause | directive)*
goal: atom "."?
clause: atom (_IF literal ("," literal)*)? "."
directive: _IF "operational" (predicates | "(" predicates ")") "."
predicates: predicate ("," predicate)*
predicate: (NAME | QUOTED) ("/" NUMBER)?
literal: [NOT] (atom | test) | NOT "(" (atom | test) ")"
test: sum (COMPARE | IS) sum
?sum: product | sum (PLUS | MINUS) product -> operation
?product: factor | product (TIMES | SLASH) factor -> operation
?factor: atom | NUMBER -> number | MINUS factor -> negative | "(" sum ")"
atom: (NAME | QUOTED) ("(" sum ("," sum)* ")")?

_IF: ":-" | "←"
NOT.2: /not\b|\\\+/
IS.2: /is\b/
COMPARE: /=:=|=\\=|=<|<=|>=|\\=|!=|[<>=≤≥≠]/
PLUS: "+"
MINUS: "-"
TIMES: "*"
SLASH: "/"
NAME: /{NAME}/
NUMBER: /[0-9]{{1,400}}(\.[0-9]{{1,400}})?([eE][-+]?[0-9]{{1,3}})?(?![0-9])/
QUOTED: /{_QUOTED}/
%ignore /[\s\ufeff]+/
%ignore /{_COMMENT}/
"""
_SAME_OPERATOR = {"<=": "=<", "≤": "=<", "≥": ">=", "!=": "\\=", "≠": "\\="}
_EXPECTED = {"NAME": "a name", "_IF": ":-", "COMMA": "a comma", "RPAR": ")", "DOT": "a full stop"}
_MOST_DIGITS = 100
_FULL_WIDTH = "[、。≦≧\uff01-\uff5e]"


class Parsed(NamedTuple):
    clauses: tuple[Clause, ...]
    # Names, each with or without /arity. None if the text does not state them.
    operational: tuple[str, ...] | None


def parse_theory(text: str) -> Parsed:
    """Clauses, or a RuleError that gives the line and column."""
    clauses, operational = [], []
    for statement in _parse(text, "theory").children:
        if statement.data == "clause":
            clauses.append(_ClauseReader().clause(statement))
        else:
            for predicate in statement.children[0].children:
                name, *arity = predicate.children
                operational.append("/".join([_unquoted(name), *arity]))
    return Parsed(tuple(clauses), tuple(operational) or None)


def parse_goal(text: str) -> Compound:
    try:
        return _ClauseReader().atom(_parse(text, "goal").children[0])
    except RuleError as error:
        raise TreewrightError(f"The goal is not one relation, such as cup(obj1). {error.problem}") from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=["theory", "goal"])


def _parse(text: str, start: str) -> Any:
    if not isinstance(text, str):
        raise TreewrightError(f"Clauses must be text, not a {type(text).__name__}. For a file, pass what it holds.")
    # macOS writes an accent as a character of its own, which is no letter.
    text = unicodedata.normalize("NFC", text)
    try:
        return _parser().parse(narrowed(text, _FULL_WIDTH, _COMMENT), start=start)
    except UnexpectedInput as error:
        mistake = _worded(error, text)
    # Raised out here it holds no parser, and so can be pickled.
    raise mistake


def _worded(error: Any, text: str) -> RuleError:
    expected = getattr(error, "accepts", None) or getattr(error, "allowed", None) or ()
    wanted = " or ".join(name for terminal, name in _EXPECTED.items() if terminal in expected) or "something else"
    token = getattr(error, "token", None)
    if token is not None and token.type == "$END":
        return RuleError(f"The text ends too soon. Expected {wanted}.", token.end_line or 1, token.end_column or 1)
    rest = text[error.pos_in_stream :][:30].partition("\n")[0]
    remedy = {";": " For alternatives, write a clause for each.", "[": " There are no lists.", "!": " There is no cut."}
    return RuleError(f"Expected {wanted}, not {rest!r}.{remedy.get(rest[:1], '')}", error.line, error.column)


def _error(node: Any, problem: str) -> RuleError:
    while isinstance(node, Tree):
        node = next(child for child in node.children if child is not None)
    return RuleError(problem, node.line, node.column)


def _unquoted(token: Token) -> str:
    if token.type != "QUOTED" or token[0] != '"':
        return token[1:-1] if token.type == "QUOTED" else str(token)
    try:
        return json.loads(token, strict=False)
    except ValueError:
        raise _error(token, "This quotation has a backslash that escapes nothing. Write two.") from None


def _number(token: Token) -> Fraction:
    number = Fraction(token)
    if max(number.numerator, number.denominator) > 10**_MOST_DIGITS:
        raise _error(token, f"This number has over {_MOST_DIGITS} digits.")
    return number


class _ClauseReader:
    """Reads one clause, within which a name is always the same variable."""

    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}

    def clause(self, node: Any) -> Clause:
        head, *body = node.children
        clause = Clause(self.atom(head), tuple(map(self._literal, body)), head.children[0].line)
        if not any(literal.negated for literal in clause.body):
            return clause
        everywhere = clause.occurrences()
        literals = []
        for literal in clause.body:
            here = Clause(literal.atom).occurrences() if literal.negated else {}
            literals.append(literal._replace(local=frozenset(each for each in here if here[each] == everywhere[each])))
        return clause._replace(body=tuple(literals))

    def atom(self, node: Any, depth: int = 0) -> Compound:
        name, *arguments = node.children
        if name.type == "NAME" and is_variable_name(name):
            raise _error(name, f"{str(name)!r} is a variable. A relation's name starts with a small letter.")
        return Compound(_unquoted(name), tuple(self._term(argument, depth + 1, False) for argument in arguments))

    def _literal(self, node: Any) -> Literal:
        negation, inner = node.children
        if inner.data == "atom":
            return Literal(self.atom(inner), negation is not None)
        left, sign, right = inner.children
        operator = _SAME_OPERATOR.get(str(sign), str(sign))
        sides = self._term(left, 1, True), self._term(right, 1, True)
        calculated = [isinstance(side, Compound) and side.is_operator for side in sides]
        if operator == "\\=" and any(calculated):
            operator = "=\\="
        elif operator in ("=", "is") and calculated[0]:
            operator, sides = ("=:=", sides) if calculated[1] else ("is", sides[::-1])
        elif operator == "=" and calculated[1]:
            operator = "is"
        if operator not in ("=", "\\="):
            for side, part in zip((left, right), sides, strict=True):
                _check_numeric(part, side)
        return Literal(Compound(operator, sides, True), negation is not None)

    def _term(self, node: Any, depth: int, may_calculate: bool) -> Term:
        if depth > MAX_NESTING:
            raise _error(node, f"This is nested more than {MAX_NESTING} deep.")
        parts = node.children
        if node.data == "number":
            return _number(parts[0])
        if node.data == "negative" and parts[1].data == "number":
            return -_number(parts[1].children[0])
        if node.data == "atom":
            if len(parts) > 1:
                return self.atom(node, depth)
            name = str(parts[0])
            if parts[0].type == "QUOTED" or not is_variable_name(name):
                return _unquoted(parts[0])
            return Variable(name) if name == "_" else self.variables.setdefault(name, Variable(name))
        if not may_calculate:
            raise _error(node, "An argument cannot be a calculation. Give it a name first, as in W is V * D.")
        if node.data == "negative":
            return Compound("-", (Fraction(0), self._term(parts[1], depth + 1, True)), True)
        return Compound(str(parts[1]), tuple(self._term(part, depth + 1, True) for part in parts[::2]), True)


def _check_numeric(term: Term, node: Any) -> None:
    if isinstance(term, Compound) and term.is_operator:
        for argument in term.arguments:
            _check_numeric(argument, node)
    elif isinstance(term, str | Compound):
        name = term if isinstance(term, str) else term.name
        raise _error(node, f"{name!r} is not a number. A variable starts with a capital, and there is only + - * /.")
