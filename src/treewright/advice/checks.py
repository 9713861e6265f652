"""What is wrong with a list of rules: those that are redundant, those that conflict, and the rows that none covers."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright.advice.interpretation import ALWAYS
from treewright.advice.regions import MISSING, Index, Region, Space, bits, lowest
from treewright.advice.rulebook import Rulebook, read_rules
from treewright.advice.search import Search, TooHardError, example_row
from treewright.data.make_table import make_table
from treewright.importers.any_model import as_model
from treewright.model.conditions import Hyperplane, merge
from treewright.model.rules import winner
from treewright.views.captions import counted, rate_text
from treewright.views.phrases import describe_conditions, format_name, format_value

MAX_CHECKED = 25_000
# Steps of search for one question, and for a whole file.
MAX_STEPS = 50_000
MAX_TOTAL_STEPS = 2_000_000


@dataclass(frozen=True)
class Finding:
    """One fault, the lines of the rules involved, and a row that shows it."""

    lines: tuple[int, ...]
    message: str
    # A value for every column that the rules test.
    example: dict[str, Any] | None = None
    # For a gap: its conditions, as a rule would have them.
    conditions: str | None = None


@dataclass
class Findings:
    """The result of `check_rules`. Print it. It is true if anything was found."""

    n_rules: int
    # Rules that can all be removed together without changing any answer.
    redundant: list[Finding] = field(default_factory=list)
    # Other rules that earlier ones leave only rows with a missing value.
    starved: list[Finding] = field(default_factory=list)
    # The first pairs of rules that answer one row differently, and the number of all such pairs.
    conflicts: list[Finding] = field(default_factory=list)
    n_conflicts: int = 0
    # The first regions that no rule covers, and whether there are more.
    gaps: list[Finding] = field(default_factory=list)
    more_gaps: bool = False
    unused: list[Finding] = field(default_factory=list)
    # Questions on which the search stopped at its limit.
    unsettled: list[Finding] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.redundant or self.starved or self.conflicts or self.gaps or self.unused or self.unsettled)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def text(self, limit: int | None = 10) -> str:
        """A summary, and the first `limit` findings of each kind."""
        gaps = "over " * self.more_gaps + counted(len(self.gaps), "gap")
        lines = [
            f"{counted(self.n_rules, 'rule')}: {len(self.redundant):,} redundant,"
            f" {counted(self.n_conflicts, 'conflict')}, {gaps}."
        ]
        for heading, findings, total in (
            ("Redundant", self.redundant, len(self.redundant)),
            ("Redundant unless a value is missing", self.starved, len(self.starved)),
            ("Conflicts", self.conflicts, self.n_conflicts),
            ("Gaps", self.gaps, len(self.gaps)),
            ("Unused", self.unused, len(self.unused)),
            ("Not settled", self.unsettled, len(self.unsettled)),
        ):
            if shown := findings[:limit]:
                lines += ["", heading, *(f"  {finding.message}" for finding in shown)]
                lines += [f"  ... and {total - len(shown):,} more"] * (total > len(shown))
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text()


def check_rules(rules: str, model: Any = None, *, X: Any = None, y: Any = None, limit: int | None = 100) -> Findings:
    """Find redundant rules, conflicts and gaps over every possible row, and give an example row for each.

    The columns are taken from `model`, or from `X` and `y`, or else inferred from the rules. At most `limit` conflicts
    and `limit` gaps are listed.
    """
    if (X is None) != (y is None):
        raise TreewrightError("The columns of a table need both X and y. Pass both, or neither.")
    seen = None if X is None else make_table(X, y, keep_identifiers=True).schema
    base = seen if model is None else as_model(model).schema
    return check(read_rules(rules, base, seen, padded=True), limit)


def check(book: Rulebook, limit: int | None = 100) -> Findings:
    """`check_rules` for rules that have been read. Summed rules are meant to overlap, and count as an ELSE."""
    findings = Findings(len(book.listed) + len(book.summed))
    findings.unused = [
        Finding((line,), f"Line {line} defines {format_name(name)}, which no rule uses.")
        for name, line in book.unused.items()
    ]
    checker = Checker(book)
    if checker.is_partition:
        findings.redundant = [checker.impossible(rule) for rule, boxes in enumerate(checker.boxes) if not boxes]
        return findings
    if not book.summed:
        try:
            findings.gaps += islice(checker.gaps(), None if limit is None else limit + 1)
        except TooHardError:
            findings.unsettled.append(Finding((), f"The search for gaps stopped at {MAX_STEPS:,} steps. Add an ELSE."))
        findings.more_gaps = limit is not None and len(findings.gaps) > limit
        findings.gaps = findings.gaps[:limit]
    checker.find_conflicts(findings, limit)
    checker.find_redundant(findings)
    return findings


class Checker:
    def __init__(self, book: Rulebook) -> None:
        self.book, self.schema = book, book.schema
        clauses = book.clauses[: len(book.listed)]
        self.owner = [rule for rule, found in enumerate(clauses) for _ in found]
        self.space = Space(book.schema, [clause for found in clauses for clause in found])
        self.columns = sorted({column for axis in self.space.axes for column in axis.sample.columns})
        self.has_sums = any(isinstance(axis.sample, Hyperplane) for axis in self.space.axes)
        # Each rule's boxes. A tree's rules have neither overlap nor gap, which is seen without any search.
        self.boxes: list[list[int]] = [[] for _ in clauses]
        for number, box in enumerate(self.space.boxes):
            self.boxes[self.owner[number]] += [number] * all(box.values())
        self.is_partition = self.space.is_even()
        if self.is_partition:
            return
        if len(self.owner) > MAX_CHECKED:
            raise TreewrightError(
                f"These unfold to {len(self.owner):,} plain rules, and at most {MAX_CHECKED:,} can be checked."
                " Check them in parts."
            )
        self.index = Index(self.space)
        self.search = Search(self.index, MAX_TOTAL_STEPS)
        self.own = [sum(1 << number for number in boxes) for boxes in self.boxes]
        self.alike: dict[tuple[float, ...], int] = {}
        for decision, own in zip(book.listed, self.own, strict=True):
            self.alike[decision.value] = self.alike.get(decision.value, 0) | own

    def _line(self, box: int) -> int:
        return self.book.listed[self.owner[box]].line

    def _answer(self, rule: int) -> str:
        value = self.book.listed[rule].value
        if not self.schema.is_classification:
            return format_value(self.schema.target, value[0])
        code = winner(self.schema, value)
        return format_value(self.schema.target, code) + ("" if value[code] == 1 else f" ({rate_text(value[code])})")

    def _example(self, region: Region) -> tuple[dict[str, Any], str] | None:
        """A row of a region, and the values of it that matter as text."""
        row = example_row(self.space, region)
        if row is None:
            return None
        columns, words = self.schema.columns, []
        for index in sorted({column for axis in region for column in self.space.axes[axis].sample.columns}):
            value = "is missing" if row[index] != row[index] else f"= {format_value(columns[index], row[index])}"
            words.append(f"{format_name(columns[index].name)} {value}")
        example = {columns[index].name: columns[index].decode(row[index]) for index in self.columns}
        return example, f" Example: {', '.join(words)}." if words else ""

    # Gaps

    def is_complete(self) -> bool:
        return self._covered([{}], self.index.every, 0)

    def gaps(self) -> Iterator[Finding]:
        """The gaps among complete rows or, where there are none, one among rows with a missing value."""
        found: list[Region] = []
        for region in self.search.uncovered(self.space.known, self.index.every, 0, MAX_STEPS):
            if not any(all(not region[axis] & ~mask for axis, mask in gap.items()) for gap in found):
                gap = self._widened(region, complete=True)
                if finding := self._gap(
                    gap, {axis: mask for axis, mask in self.space.known.items() if axis not in gap}
                ):
                    found.append(gap)
                    yield finding
        for region in () if found else self.search.uncovered({}, self.index.every, 0, MAX_STEPS):
            if finding := self._gap(self._widened(region, complete=False), {}):
                yield replace(finding, message=f"Only rows with missing values are left. {finding.message}")
                return

    def _widened(self, region: Region, complete: bool) -> Region:
        """A gap without the bounds that it does not need."""
        free = self.space.known if complete else {number: axis.whole for number, axis in enumerate(self.space.axes)}
        region = {**free, **region}
        for axis in reversed(free):
            if region[axis] != free[axis] and not self.index.meeting({**region, axis: free[axis]}):
                region[axis] = free[axis]
        return {axis: mask for axis, mask in region.items() if mask != free[axis]}

    def _gap(self, gap: Region, elsewhere: Region) -> Finding | None:
        if self.has_sums and example_row(self.space, gap | elsewhere) is None:
            return None
        if (example := self._example(gap)) is None:
            return None
        conditions = " AND ".join(self._bounds(axis, mask, len(gap) > 1) for axis, mask in gap.items())
        return Finding((), f"No rule covers {conditions or 'any row'}.{example[1]}", example[0], conditions)

    def _bounds(self, number: int, mask: int, among_others: bool) -> str:
        axis = self.space.axes[number]
        if isinstance(axis.sample, Hyperplane) and mask & MISSING:
            options = [f"{format_name(self.schema.names[column])} is missing" for column in axis.sample.columns]
            mask &= ~MISSING
        else:
            options = []
        for conjunction in axis.conditions(mask) if mask else ():
            options.insert(0, describe_conditions(self.schema, merge(conjunction)))
        text = " OR ".join(options)
        return f"({text})" if among_others and (len(options) > 1 or text.endswith(" or missing")) else text

    # Conflicts

    def find_conflicts(self, findings: Findings, limit: int | None) -> None:
        boxes = self.space.boxes
        # An ELSE is meant to differ from the rules before it.
        defaults = sum(own for own, one in zip(self.own, self.book.listed, strict=True) if one.formula is ALWAYS)
        simple = len(self.owner) == len(set(self.owner)) and not self.has_sums
        for rule, decision in enumerate(self.book.listed):
            if not self.own[rule] & ~defaults:
                continue
            disagreeing = ((1 << self.boxes[rule][0]) - 1) & ~self.alike[decision.value] & ~defaults
            met = {box: self.index.meeting(boxes[box], disagreeing) for box in self.boxes[rule]}
            if simple and limit is not None and len(findings.conflicts) >= limit:
                findings.n_conflicts += sum(found.bit_count() for found in met.values())
                continue
            settled: set[int] = set()
            for box, other in ((box, other) for box, found in met.items() for other in bits(found)):
                if self.owner[other] in settled:
                    continue
                if limit is None or len(findings.conflicts) < limit:
                    if (finding := self._conflict(other, box)) is None:
                        continue
                    findings.conflicts.append(finding)
                settled.add(self.owner[other])
            findings.n_conflicts += len(settled)

    def _conflict(self, first: int, second: int) -> Finding | None:
        one, other = self.space.boxes[first], self.space.boxes[second]
        example = self._example({axis: one.get(axis, -1) & other.get(axis, -1) for axis in one | other})
        if example is None:
            return None
        lines, answers = (
            (self._line(first), self._line(second)),
            [self._answer(self.owner[at]) for at in (first, second)],
        )
        message = f"Line {lines[0]} says {answers[0]} and line {lines[1]} says {answers[1]}; the first wins."
        return Finding(lines, message + example[1], example[0])

    # Redundancy

    def find_redundant(self, findings: Findings) -> None:
        """From the last rule to the first, each judged without those already found."""
        kept = self.index.every
        with progress("Checking rules", len(self.boxes)) as advance:
            for rule in reversed(range(len(self.boxes))):
                try:
                    if self._examine(rule, kept & ~self.own[rule], findings):
                        kept &= ~self.own[rule]
                except TooHardError:
                    line = self.book.listed[rule].line
                    limits = f"{MAX_STEPS:,} steps a rule and {MAX_TOTAL_STEPS:,} a file"
                    message = f"Line {line} may be redundant: the search stops at {limits}."
                    findings.unsettled.append(Finding((line,), message))
                advance()
        for found in (findings.redundant, findings.starved, findings.unsettled):
            found.reverse()

    def impossible(self, rule: int) -> Finding:
        line = self.book.listed[rule].line
        return Finding((line,), f"Line {line} can never be met: its conditions contradict each other.")

    def _examine(self, rule: int, others: int, findings: Findings) -> bool:
        """Record what is wrong with a rule, and return whether it can be removed."""
        if not self.boxes[rule]:
            findings.redundant.append(self.impossible(rule))
            return True
        decision, regions = self.book.listed[rule], [self.space.boxes[box] for box in self.boxes[rule]]
        earlier = others & ((1 << self.boxes[rule][0]) - 1)
        good = earlier | others & self.alike[decision.value]
        known = self.space.known
        complete = [known | {axis: mask & ~MISSING for axis, mask in region.items()} for region in regions]
        complete = [region for region in complete if all(region.values())]
        if self._covered(regions, good, others & ~good):
            if self._covered(regions, earlier, 0):
                fault, covering = "never decides: {} all of its rows", earlier
            else:
                fault, covering = "changes nothing: {} its rows alike", good
            return self._record(findings.redundant, rule, fault, covering, regions)
        # An ELSE, or a rule that speaks of missing values, is there for just those rows.
        deliberate = any(mask & MISSING for region in regions for mask in region.values()) or not all(regions)
        if not deliberate and self._covered(complete, earlier, 0):
            fault = "decides only where a value is missing: {} its other rows"
            self._record(findings.starved, rule, fault, earlier, complete)
        return False

    def _record(self, findings: list[Finding], rule: int, fault: str, covering: int, regions: list[Region]) -> bool:
        if (example := self._example(self.space.boxes[self.boxes[rule][0]])) is None:
            return False
        for region in regions:
            for axis, tested in enumerate(self.index.tested):
                covering &= ~(self.index.relation(axis, region[axis])[1] if axis in region else tested)
        lines = (self.book.listed[rule].line, *([self._line(lowest(covering))] if covering else []))
        by = f"line {lines[1]} answers" if covering else "other rules answer"
        findings.append(Finding(lines, f"Line {lines[0]} {fault.format(by)}.{example[1]}", example[0]))
        return True

    def _covered(self, regions: Iterable[Region], good: int, bad: int) -> bool:
        return all(next(self.search.uncovered(region, good, bad, MAX_STEPS), None) is None for region in regions)
