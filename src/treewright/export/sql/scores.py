"""A plan's scores and answer as SQL expressions."""

from treewright.export.plan import NO_ANSWER, Blend, Choice, Lookup, Outcome, Plan, Term, Total
from treewright.export.sql.conditions import Conditions, chain
from treewright.export.sql.query import indent
from treewright.model.base import TIE_TOLERANCE, decide

# SQLite's parser has a stack of 100 before version 3.46, of which a nested CASE takes six.
_MAX_NESTING = 8
# Groups of terms that a row skips if it cannot reach them. Deeper ones are multiplied by 0, which nests less.
_SKIPPING_LEVELS = 2
_WORKING_COLUMNS = 400
_SHORT_LOOKUP = 24


class Scores:
    def __init__(self, conditions: Conditions) -> None:
        self.conditions, self.query, self.dialect = conditions, conditions.query, conditions.dialect
        self.n_outputs = conditions.schema.n_outputs
        self.labels = list(map(conditions.literal, conditions.schema.target.categories))
        self.zero = self.dialect.number(0.0)

    def answer(self, plan: Plan, answered: str | None = None) -> str:
        """The label or number. Rows for which the column `answered` is not NULL need none."""
        if not self.labels:
            return self.scores(plan, answered)[0]
        if not isinstance(plan, Lookup):
            return self.winner([self.query.define("score", score) for score in self.scores(plan, answered)])
        answer = self._case(plan.outcome, [self.labels[label] for label in decide(plan.values).tolist()])[0]
        if plan.rest is None:
            return answer
        answer = self.query.define("answer", answer)
        return f"COALESCE({answer}, {self.answer(plan.rest, answer)})"

    def winner(self, scores: list[str]) -> str:
        """The first label whose score, a working column, is within the tolerance of the best."""
        if len(scores) == 1:
            return self.labels[0]
        best, greatest = scores[1], f"{self.dialect.greatest}("
        if len(scores) > 2:
            best = self.query.define("best", f"{greatest}{chain(scores, ', ', greatest)})")
        floor = f"{best} - {self.dialect.number(TIE_TOLERANCE)}"
        cases = (
            f"WHEN {score} >= {floor} THEN {label}" for score, label in zip(scores[:-1], self.labels, strict=False)
        )
        return _block([*cases, f"ELSE {self.labels[-1]}"])

    def scores(self, plan: Plan, answered: str | None = None) -> list[str]:
        if isinstance(plan, Total):
            return self._total(plan)
        if isinstance(plan, Blend):
            sums = [sum_ or self.zero for sum_ in self._blend(plan.terms)]
            return [f"CASE WHEN {answered} IS NULL THEN\n  {indent(sum_)}\nEND" if answered else sum_ for sum_ in sums]
        if self.n_outputs == 1:
            chosen = self._case(plan.outcome, list(map(self.dialect.number, plan.values[:, 0].tolist())))[0]
            if plan.rest is None:
                return [chosen]
            chosen = self.query.define("value", chosen)
            return [f"COALESCE({chosen}, {self.query.define('rest', self.scores(plan.rest, chosen)[0])})"]
        # The tests are written once, and each class looks its score up.
        chosen = self.query.define("leaf", self._case(plan.outcome, list(map(str, range(len(plan.values)))))[0])
        found = [self._look_up(chosen, values) for values in plan.values.T.tolist()]
        if plan.rest is None:
            return found
        rest = [self.query.define("rest", score) for score in self.scores(plan.rest, chosen)]
        return [f"CASE WHEN {chosen} IS NULL THEN {a} ELSE {b} END" for a, b in zip(rest, found, strict=True)]

    def _total(self, plan: Total) -> list[str]:
        """Members are added in batches, whose working columns then make room for the next."""
        room = min(_WORKING_COLUMNS, (self.dialect.max_columns - len(self.query.inputs)) // 2 - self.n_outputs)
        parts: list[list[str]] = []
        start = self.query.n_working
        for member in plan.members:
            if parts and self.query.n_working - start >= room:
                parts = [[self.query.define("total", total) for total in self._add(parts)]]
                self.query.start_afresh()
                start = self.query.n_working
            parts.append(self.scores(member))
            if self.n_outputs == 1:
                parts[-1] = [self.query.define("tree", parts[-1][0])]
        return self._add(parts)

    def _add(self, parts: list[list[str]]) -> list[str]:
        columns = ([part for part in column if part != self.zero] for column in zip(*parts, strict=True))
        return [chain(column, "\n+ ") or self.zero for column in columns]

    def _case(self, outcome: Outcome, results: list[str]) -> tuple[str, int]:
        """The expression, and how deeply it nests."""
        if not isinstance(outcome, Choice):
            return "NULL" if outcome == NO_ANSWER else results[outcome], 0
        lines, nesting = [], 0
        for conditions, inner in [*outcome.branches, ((), outcome.otherwise)]:
            result, depth = self._case(inner, results)
            if depth == _MAX_NESTING:
                result, depth = self.query.define("branch", result), 0
            nesting = max(nesting, depth)
            lines.append(f"WHEN {self.conditions.holds(conditions)} THEN {result}" if conditions else f"ELSE {result}")
        return _block(lines), nesting + 1

    def _look_up(self, row: str, values: list[float]) -> str:
        entries = [(index, f"WHEN {index} THEN {self.dialect.number(v)}") for index, v in enumerate(values) if v]
        # Engines try each WHEN in turn, so a long list is cut into pages.
        size = max(_SHORT_LOOKUP, int(len(entries) ** 0.5))
        pages = [entries[start : start + size] for start in range(0, len(entries), size)]
        cases = [f"CASE {row} {' '.join(entry for _, entry in page)} ELSE {self.zero} END" for page in pages]
        if len(pages) <= 1:
            return cases[0] if cases else self.zero
        turns = [f"WHEN {row} <= {page[-1][0]} THEN {case}" for page, case in zip(pages, cases, strict=True)]
        return _block([*turns, f"ELSE {self.zero}"])

    def _blend(self, terms: list[Term], level: int = 0) -> list[str]:
        """For each output, the sum of the terms; empty where it is always 0."""
        sums: list[list[str]] = [[] for _ in range(self.n_outputs)]
        for term in terms:
            degrees = [self.conditions.degree(condition) for condition in term.conditions]
            opening, closing = chain(degrees, " * ") + " * " if degrees else "", ""
            if term.terms:
                parts = [part and f"(\n  {indent(part)}\n)" for part in self._blend(term.terms, level + 1)]
                if level < _SKIPPING_LEVELS and any(inner.terms for inner in term.terms):
                    opening, closing = (
                        f"CASE WHEN {self.conditions.holds(term.conditions)}\nTHEN {opening}",
                        " ELSE 0 END",
                    )
            else:
                parts = [self.dialect.number(score) if score else "" for score in term.scores]
            for sum_, part in zip(sums, parts, strict=True):
                if part:
                    sum_.append(opening + part + closing)
        return [chain(sum_, "\n+ ") for sum_ in sums]


def _block(lines: list[str]) -> str:
    return "CASE\n  " + indent("\n".join(lines)) + "\nEND"
