"""A domain theory of Horn clauses, and what is learnt from it and one example."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.advice.syntax import RuleError
from treewright.concepts.proof_text import ProofLine, proof_text
from treewright.concepts.relational.parser import parse_goal, parse_theory
from treewright.concepts.relational.prover import Prover
from treewright.concepts.relational.regression import regress
from treewright.concepts.relational.terms import Clause, Compound, Literal, written, written_literal
from treewright.genetic.checks import check_whole

MAX_DEPTH, MAX_STEPS = 100, 1_000_000
# Negations nest as calls do, and Python's stack must hold them.
_DEEPEST = 120


class FactError(RuleError):
    """A mistake in an example's facts, as against the theory."""

    def __str__(self) -> str:
        return f"In the example, l{super().__str__()[1:]}"


class Theory:
    """An immutable domain theory of Horn clauses in Prolog's notation, with comparisons, arithmetic and `not`.

    `operational` names the predicates that a learnt rule may test, as `name` or `name/arity`. By default they are those
    on the theory's `:- operational ...` line or, without such a line, those that occur in the example's facts.
    `max_depth` limits the nesting of clauses in a proof, and `max_steps` limits the work of a whole search.

    >>> theory = Theory("heavy(X) :- weight(X, W), W > 10.  weight(X, W) :- volume(X, V), W is V * 8.")
    >>> theory.learn("heavy(anvil)", "volume(anvil, 5). colour(anvil, black).").rule
    'heavy(X) :- volume(X, V), V * 8 > 10.'
    """

    def __init__(
        self,
        text: str,
        operational: Iterable[str] | str | None = None,
        *,
        max_depth: int = MAX_DEPTH,
        max_steps: int = MAX_STEPS,
    ) -> None:
        check_whole("max_depth", max_depth, 1, _DEEPEST)
        check_whole("max_steps", max_steps, 1)
        self.text, self.max_depth, self.max_steps = text, max_depth, max_steps
        self._clauses, stated = parse_theory(text)
        given = operational.replace(",", " ").split() if isinstance(operational, str) else operational
        self.operational = stated if given is None else tuple(given)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Theory(n_clauses={len(self._clauses)})"

    def learn(self, goal: str, example: str = "") -> "RelationalProof":
        """Prove a goal, such as "cup(obj1)", from the facts of one example, and generalise the proof to a rule."""
        atom, facts = self._read(goal, example)
        operational = self._operational(atom, facts)
        prover = Prover(self._clauses, facts, self.max_depth, self.max_steps, lambda one: one.predicate in operational)
        proof = next(prover.proofs([Literal(atom)]), None)
        if proof is None:
            raise self._no_proof(atom, facts, operational, prover.obstacle)
        lines = [
            ProofLine(
                depth,
                written_literal(literal._replace(atom=prover.bindings.resolve_atom(literal.atom))),
                clause and clause.line,
            )
            for literal, depth, clause in proof
        ]
        return RelationalProof(lines[0].claim, regress(proof, self.max_steps), tuple(lines), self)

    def holds(self, goal: str, example: str = "") -> bool:
        """Return whether the goal can be proved from the theory and the example's facts."""
        atom, facts = self._read(goal, example)
        return self._holds(atom, facts)

    def answers(self, goal: str, example: str = "") -> list[str]:
        """List every provable instance of a goal with variables, such as "cup(X)"."""
        atom, facts = self._read(goal, example)
        return self._instances(Clause(atom, (Literal(atom),)), facts)

    def with_rule(self, proof: "RelationalProof") -> "Theory":
        """Return this theory with a learnt rule in front, as a macro-operator that proves similar cases in one step."""
        if proof.rule in map(str, self._clauses):
            return self
        return Theory(
            f"{proof.rule}\n{self.text}", self.operational, max_depth=self.max_depth, max_steps=self.max_steps
        )

    def _read(self, goal: str, example: str) -> tuple[Compound, Sequence[Clause]]:
        atom, facts = parse_goal(goal), _facts(example)
        known = dict.fromkeys(clause.head.predicate for clause in (*self._clauses, *facts))
        if atom.predicate not in known and atom.predicate not in self._tested():
            raise TreewrightError(f"The theory has no predicate {atom.predicate}.{suggestion(atom.predicate, known)}")
        return atom, facts

    def _tested(self) -> set[str]:
        atoms = (literal.atom for clause in self._clauses for literal in clause.body)
        return {atom.predicate for atom in atoms if not atom.is_operator}

    def _operational(self, goal: Compound, facts: Sequence[Clause]) -> set[str]:
        if self.operational is None:
            derived = set() if facts else {clause.head.predicate for clause in self._clauses if clause.body}
            return {clause.head.predicate for clause in facts or self._clauses} - derived - {goal.predicate}
        known, chosen = self._tested() | {clause.head.predicate for clause in (*self._clauses, *facts)}, set()
        for name in self.operational:
            named = {predicate for predicate in known if name in (predicate, predicate.rpartition("/")[0])}
            if not named:
                note(f"The operational predicate {name} is not used.{suggestion(name, sorted(known))}")
            chosen |= named
        return chosen

    def _holds(self, goal: Compound, facts: Sequence[Clause]) -> bool:
        return any(True for _ in Prover(self._clauses, facts, self.max_depth, self.max_steps).proofs([Literal(goal)]))

    def _instances(self, rule: Clause, facts: Sequence[Clause]) -> list[str]:
        prover = Prover(self._clauses, facts, self.max_depth, self.max_steps)
        return list(dict.fromkeys(written(prover.bindings.resolve(rule.head)) for _ in prover.proofs(rule.body)))

    def _no_proof(self, goal: Compound, facts: Sequence[Clause], operational: set[str], obstacle: str) -> Exception:
        unusable = {fact.head.predicate for fact in facts} & self._tested() - operational - {goal.predicate}
        if unusable and self._holds(goal, [fact for fact in facts if fact.head != goal]):
            return TreewrightError(
                f"{written(goal)} follows only from facts that are not operational ({', '.join(sorted(unusable))})."
                " Make them operational, or add clauses that define them."
            )
        place = f" The search got furthest where {obstacle} failed." if obstacle else ""
        return TreewrightError(f"The theory does not prove {written(goal)} from this example.{place}")


def _facts(example: str) -> Sequence[Clause]:
    try:
        facts = parse_theory(example).clauses
    except RuleError as error:
        raise FactError(error.problem, error.line, error.column) from None
    for fact in facts:
        if fact.body or fact.occurrences():
            raise FactError(
                "A fact has no conditions and no variables. Names start with a small letter.", fact.line or 1
            )
    return facts


@dataclass(frozen=True, repr=False)
class RelationalProof:
    """The result of `Theory.learn`. Print it for the proof and the rule."""

    goal: str
    clause: Clause
    lines: tuple[ProofLine, ...]
    theory: Theory = field(compare=False)

    @property
    def rule(self) -> str:
        """The learnt rule, as a clause. Wherever its conditions hold, the theory proves its head."""
        return str(self.clause)

    def steps(self) -> list[ProofLine]:
        """The proof from the top: each step's depth, claim and line."""
        return list(self.lines)

    def covers(self, example: str) -> list[str]:
        """What the learnt rule concludes from other facts."""
        return self.theory._instances(self.clause, _facts(example))

    def __str__(self) -> str:
        return proof_text(self.lines, self.rule)

    def __repr__(self) -> str:
        return f"RelationalProof({self.rule!r})"
