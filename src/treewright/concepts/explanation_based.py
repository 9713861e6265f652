"""Explanation-based learning: prove that one example meets a goal, and keep only what the proof used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright.advice.interpretation import Formula
from treewright.advice.literals import as_number, code_of
from treewright.advice.rulebook import Decision, Rulebook, read_rules
from treewright.advice.syntax import Junction, Not, Word
from treewright.concepts.proof_text import ProofLine, proof_text
from treewright.concepts.relational.theory import RelationalProof, Theory
from treewright.data.encoding import encode, encode_row
from treewright.data.schema import Schema
from treewright.importers.any_model import as_model
from treewright.model.conditions import Condition, Hyperplane, admits_known, merge, opposites, presence
from treewright.model.rules import Rule
from treewright.views.phrases import describe_condition, describe_conditions, format_name, format_value


class Step(NamedTuple):
    """A claim, and the steps that show it. With none, it is a test of the example's columns."""

    claim: str
    line: int | None = None
    because: tuple["Step", ...] = ()


@dataclass(frozen=True, repr=False)
class Proof:
    """The result of `prove`. Print it for the proof and the rule."""

    goal: str
    root: Step
    schema: Schema
    # Every row that meets these meets the goal.
    conditions: tuple[Condition, ...]

    @property
    def rule(self) -> str:
        """The operational rule, in the syntax of advice."""
        start = f"IF {describe_conditions(self.schema, self.conditions)} THEN" if self.conditions else "ALWAYS"
        return f"{start} {self.goal}"

    def covers(self, X: Any) -> Array:
        """Which rows of a table the rule covers."""
        columns = sorted({column for condition in self.conditions for column in condition.columns})
        return Rule(self.conditions, ()).degree(encode(self.schema, X, columns)) > 0

    def steps(self) -> list[ProofLine]:
        """The proof from the top: each step's depth, claim and line. Each concept is proved only once."""
        found, proved, stack = [], set(), [(0, self.root)]
        while stack:
            depth, step = stack.pop()
            found.append(ProofLine(depth, step.claim, step.line))
            if id(step) not in proved:
                proved.add(id(step))
                stack += [(depth + 1, reason) for reason in reversed(step.because)]
        return found

    def __str__(self) -> str:
        return proof_text(self.steps(), self.rule)

    def __repr__(self) -> str:
        return f"Proof({self.rule!r})"


class _Verdict(NamedTuple):
    """Whether a formula holds for the example, and conditions under which it would come out so for any row."""

    holds: bool
    conditions: tuple[Condition, ...]
    steps: tuple[Step, ...]


def is_relational(theory: object) -> bool:
    """Whether a theory is Horn clauses, and not advice."""
    if not isinstance(theory, str):
        return isinstance(theory, Theory)
    return bool(re.search(":-|：-|：－|←", theory)) and not re.search(r"(?im)^[ \t]*(if|always)\s", theory)


def prove(
    goal: str, theory: str | Theory, example: Mapping[str, Any] | str = "", model: Any = None
) -> Proof | RelationalProof:
    """Prove from a theory that one example meets a goal, and generalise the proof to a rule.

    `theory` is text in the syntax of advice. `goal` is one of its concepts, or an answer such as "decision = deny". The
    rule keeps only the conditions on columns that the proof used. Pass a `model` to supply the columns' types if the
    theory leaves them unclear.

    If the theory is Horn clauses and the example is facts, this calls `Theory.learn`.
    """
    if isinstance(theory, Theory) or is_relational(theory):
        if not isinstance(example, str):
            raise TreewrightError("For a theory of clauses, the example must be facts, such as 'weight(obj1, 5).'")
        return (theory if isinstance(theory, Theory) else Theory(theory)).learn(goal, example)
    if not isinstance(example, Mapping):
        raise TreewrightError("The example must be a dict from column names to values.")
    base = None if model is None else as_model(model).schema
    book = read_rules(theory, base, example=example, padded=True)
    tested = [index for index, name in enumerate(book.schema.names) if name in example]
    row = np.full(len(book.schema.columns), np.nan)
    row[tested] = encode_row(book.schema, example, tested)[tested]
    prover = _Prover(book, row)
    goal = goal.strip()
    verdict = prover.concepts[goal, False] if goal in book.concepts else prover.answer(goal)
    if not verdict.holds:
        why = describe_conditions(book.schema, verdict.conditions)
        raise TreewrightError(f"By this theory the example is not {goal!r}, since {why}. Give one that is.")
    return Proof(verdict.steps[0].claim, verdict.steps[0], book.schema, verdict.conditions)


def _all(verdicts: list[_Verdict], holds: bool) -> _Verdict:
    conditions = tuple(dict.fromkeys(merge(one for verdict in verdicts for one in verdict.conditions)))
    return _Verdict(holds, conditions, tuple(step for verdict in verdicts for step in verdict.steps))


def _weakest(verdicts: list[_Verdict]) -> _Verdict:
    return min(verdicts, key=lambda verdict: len(verdict.conditions))


class _Prover:
    def __init__(self, book: Rulebook, row: Array) -> None:
        self.book, self.schema, self.row = book, book.schema, row[np.newaxis]
        self.concepts: dict[tuple[str, bool], _Verdict] = {}
        for name, definitions in book.concepts.items():
            for negated in (False, True):
                parts = [self.verdict(formula, negated) for _, formula in definitions]
                verdict = self._joined(parts, every=negated)
                line = next((line for (line, _), part in zip(definitions, parts, strict=True) if part is verdict), None)
                claim = f"NOT {format_name(name)}" if negated else format_name(name)
                step = Step(
                    claim if verdict.holds else f"{claim} does not hold", line or definitions[0][0], verdict.steps
                )
                self.concepts[name, negated] = verdict._replace(steps=(step,))

    def verdict(self, formula: Formula, negated: bool) -> _Verdict:
        if isinstance(formula, Word):
            return self.concepts[formula.text, negated]
        if isinstance(formula, Not):
            return self.verdict(formula.part, not negated)
        if isinstance(formula, Junction):
            return self._joined([self.verdict(part, negated) for part in formula.parts], formula.every != negated)
        return self._joined([self._test(one) for one in (opposites(formula) if negated else [formula])], every=False)

    def _joined(self, parts: list[_Verdict], every: bool) -> _Verdict:
        # One part that fails settles an AND, and one that holds settles an OR.
        settling = [part for part in parts if part.holds != every]
        return _weakest(settling) if settling else _all(parts, every)

    def _test(self, condition: Condition) -> _Verdict:
        holds = bool(condition.degree(self.row)[0])
        if not holds:
            sides = [replace(side, missing=1 - condition.missing) for side in opposites(condition)]
            if not sides:
                sides = [presence(condition.columns[0], nominal=False, missing=True)]
            condition = next(side for side in sides if side.degree(self.row)[0])
        is_moot = not isinstance(condition, Hyperplane) and condition.missing
        if is_moot and not any(admits_known(self.schema, side) for side in opposites(condition)):
            return _Verdict(holds, (), ())
        return _Verdict(holds, (condition,), (Step(describe_condition(self.schema, condition)),))

    def answer(self, goal: str) -> _Verdict:
        """That the list of decisions gives an answer: one rule holds, and no earlier rule with another answer does."""
        target, listed = self.schema.target, self.book.listed
        name, _, label = goal.partition("=")
        word = Word((label if name.strip() == target.name else goal).strip().strip('"'))
        wanted = code_of(target, word) if target.categories else as_number(word.text)
        if wanted is None or not listed:
            known = [*self.book.concepts, *(f"{target.name} = {one}" for one in target.categories)]
            raise TreewrightError(f"The theory has no concept or answer {goal!r}.{suggestion(goal, known)}")

        def agrees(decision: Decision) -> bool:
            return decision.value[int(wanted)] == 1 if target.categories else decision.value[0] == wanted

        claim = f"{format_name(target.name)} = {format_value(target, wanted)}"
        passed: list[_Verdict] = []
        failed: list[_Verdict] = []
        for decision in listed:
            verdict = self.verdict(decision.formula, False)
            if verdict.holds and agrees(decision):
                verdict = _all([verdict, *passed], True)
                return verdict._replace(steps=(Step(claim, decision.line, verdict.steps),))
            if verdict.holds:
                return _all([verdict, *failed], False)
            step = Step("an earlier rule does not apply", decision.line, verdict.steps)
            (failed if agrees(decision) else passed).append(verdict._replace(steps=(step,)))
        return _all(failed, False)
