"""Unification and arithmetic, with a bound on the work that they take."""

import operator
from fractions import Fraction

from treewright._runtime.errors import TreewrightError
from treewright._runtime.threads import checkpoint
from treewright.concepts.relational.terms import Clause, Compound, Literal, Term, Variable, substituted

_DEEPEST_TERM = 150
_MOST_BITS = 4000
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_ADVICE = "Check that the theory's recursion has a case that ends it"


class SearchLimitError(TreewrightError):
    """The search reached its limit on depth or steps, so the goal is neither proved nor refuted."""


class Bindings:
    """The values of variables, in the order in which they were bound, so that the latest can be undone."""

    def __init__(self, max_steps: int) -> None:
        self.values: dict[Variable, Term] = {}
        self.max_steps, self.n_steps = max_steps, 0

    def spend(self, depth: int = 0) -> None:
        """Count a visit to one term."""
        self.n_steps += 1
        if self.n_steps > self.max_steps:
            raise SearchLimitError(
                f"The search stopped after {self.max_steps:,} steps. {_ADVICE}, or raise max_steps (--max-steps)."
            )
        if depth > _DEEPEST_TERM:
            raise SearchLimitError(f"The search made a term nested over {_DEEPEST_TERM} deep. {_ADVICE}.")
        if not self.n_steps % 4096:
            checkpoint()

    def undo_to(self, n_bound: int) -> None:
        while len(self.values) > n_bound:
            self.values.popitem()

    def renamed(self, clause: Clause) -> Clause:
        """The clause with variables of its own."""
        fresh: dict[Variable, Variable] = {}

        def twin(variable: Variable) -> Variable:
            self.spend()
            return fresh.get(variable) or fresh.setdefault(variable, Variable(variable.name))

        head = substituted(clause.head, twin)
        body = (
            Literal(substituted(atom, twin), negated, frozenset(map(twin, local)))
            for atom, negated, local in clause.body
        )
        return Clause(head, tuple(body), clause.line)

    def unify(self, old: Term, new: Term, depth: int = 0) -> bool:
        """Make two terms equal. Of two variables the `old` one stays, so that a rule keeps the outer clause's names."""
        self.spend(depth)
        old, new = self._value(old), self._value(new)
        if old is new:
            return True
        if isinstance(new, Variable):
            return self._bind(new, old)
        if isinstance(old, Variable):
            return self._bind(old, new)
        if not (isinstance(old, Compound) and isinstance(new, Compound)):
            return old == new
        pairs = zip(old.arguments, new.arguments, strict=False)
        alike = old.name == new.name and len(old.arguments) == len(new.arguments)
        return alike and all(self.unify(first, second, depth + 1) for first, second in pairs)

    def resolve(self, term: Term, depth: int = 0) -> Term:
        """With every bound variable replaced by its value."""
        self.spend(depth)
        term = self._value(term)
        return self.resolve_atom(term, depth) if isinstance(term, Compound) else term

    def resolve_atom(self, atom: Compound, depth: int = 0) -> Compound:
        return Compound(atom.name, tuple([self.resolve(part, depth + 1) for part in atom.arguments]), atom.is_operator)

    def _value(self, term: Term) -> Term:
        while isinstance(term, Variable) and term in self.values:
            term = self.values[term]
        return term

    def _bind(self, variable: Variable, value: Term) -> bool:
        if isinstance(value, Compound) and self._occurs(variable, value, 0):
            return False
        self.values[variable] = value
        return True

    def _occurs(self, variable: Variable, term: Term, depth: int) -> bool:
        self.spend(depth)
        term = self._value(term)
        if isinstance(term, Compound):
            return any(self._occurs(variable, part, depth + 1) for part in term.arguments)
        return term is variable


def calculate(term: Term) -> Fraction | None:
    """The value of a term without variables. None if it holds something other than a number, or divides by zero."""
    if not (isinstance(term, Compound) and term.is_operator):
        return term if isinstance(term, Fraction) else None
    left, right = map(calculate, term.arguments)
    if left is None or right is None or (term.name == "/" and not right):
        return None
    value: Fraction = _OPERATIONS[term.name](left, right)
    if value.numerator.bit_length() + value.denominator.bit_length() > _MOST_BITS:
        raise SearchLimitError(f"The search made a number of over a thousand digits. {_ADVICE}.")
    return value
