"""The lines of a rule file."""

import math
from collections.abc import Iterable
from functools import lru_cache

from treewright.data.schema import Column, Kind, Schema
from treewright.importers.columns import named_categories
from treewright.model.rules import Rule, winner
from treewright.views.phrases import (
    LITERAL,
    describe_condition,
    describe_term,
    describe_test,
    format_label,
    format_name,
    format_number,
    quoted,
)

_LARGEST_DENOMINATOR = 10**6


class RuleWriter:
    """Words rules. Those from one tree share their conditions, so each is worded once."""

    def __init__(self, schema: Schema, missing: bool = True, positive: int = -1) -> None:
        self.schema, self.missing, self.positive = schema, missing, positive
        self.terms: dict[int, str] = {}
        self.tests: dict[int, str] = {}

    def conditions(self, rule: Rule) -> str:
        """The IF part. Shares of a missing value would swamp it, so they are left to the end of the line."""
        plain = not self.missing or _is_shared(rule)
        if len(rule.conditions) == 1 and not plain:
            return describe_condition(self.schema, rule.conditions[0])
        known, describe = (self.tests, describe_test) if plain else (self.terms, describe_term)
        for condition in rule.conditions:
            if id(condition) not in known:
                known[id(condition)] = describe(self.schema, condition)
        return " AND ".join([known[id(condition)] for condition in rule.conditions])

    def line(self, rule: Rule, summed: bool, otherwise: bool, is_term: bool = False) -> str:
        """A whole rule. `otherwise` words one that has no conditions as ELSE."""
        start = f"IF {self.conditions(rule)} THEN" if rule.conditions else "ELSE" if otherwise else "ALWAYS"
        outcome = f"+= {self._term(rule)}" if is_term else f"= {self._answer(rule, summed)}"
        line = f"{start} {format_name(self.schema.target.name)} {outcome}"
        if not summed:
            return line
        if self.missing and _is_shared(rule):
            line += f" [missing {', '.join([format_share(condition.missing) for condition in rule.conditions])}]"
        return line if rule.weight == 1 else f"{line} [weight {format_share(rule.weight)}]"

    def _answer(self, rule: Rule, summed: bool) -> str:
        labels = self.schema.target.categories
        if not labels:
            return format_number(rule.value[0])
        answer = format_label(labels[winner(self.schema, rule.value)])
        votes = [(label, share) for label, share in zip(labels, rule.value, strict=True) if share]
        if not votes or (len(votes) == 1 and votes[0][1] == 1):
            return answer
        if not summed and len(labels) == 2:
            label, chance = format_label(labels[self.positive]), format_share(rule.value[self.positive])
            return f"{answer} [probability {label} = {chance}]"
        return f"{answer} [shares {', '.join(f'{format_label(k)} = {format_share(v)}' for k, v in votes)}]"

    def _term(self, rule: Rule) -> str:
        labels = self.schema.target.categories
        if not labels:
            return format_number(rule.value[0])
        added = [(label, value) for label, value in zip(labels, rule.value, strict=True) if value] or [(labels[-1], 0)]
        return f"{{{', '.join(f'{format_label(label)} = {format_number(value)}' for label, value in added)}}}"


def _is_shared(rule: Rule) -> bool:
    return any(0 < condition.missing < 1 for condition in rule.conditions)


@lru_cache(maxsize=1 << 16)
def format_share(share: float) -> str:
    """A share as the fraction that it is to within rounding, such as 5/14, where that is the shorter."""
    text = format_number(share)
    if len(text) <= 6 or not 1 / _LARGEST_DENOMINATOR < share < 1:
        return text
    rest, (top, bottom), (last_top, last_bottom) = share, (0, 1), (1, 0)
    while rest and bottom < _LARGEST_DENOMINATOR:
        whole, rest = divmod(1 / rest, 1)
        top, last_top, bottom, last_bottom = int(whole) * top + last_top, top, int(whole) * bottom + last_bottom, bottom
        if math.isclose(top / bottom, share, rel_tol=1e-15):
            return min(text, f"{top}/{bottom}", key=len)
    return text


def declarations(schema: Schema, used: Iterable[int]) -> list[str]:
    """What a reader must know of the columns to use the rules without their model."""
    listed = ", ".join(map(format_name, schema.input_names))
    lines = [f"COLUMNS {{{listed}}}" + ("" if schema.named else " [match position]")]
    columns = (schema.columns[index] for index in used)
    lines += [f"COLUMN {_declare(column)}" for column in columns if column != Column(column.name)]
    costs = ", ".join(format_number(cost) for row in schema.costs for cost in row)
    return [*lines, f"TARGET {_declare(schema.target)}" + (f" [costs {costs}]" if costs else "")]


def _declare(column: Column) -> str:
    text = f"{format_name(column.name)} is {column.kind}"
    if column.categories and column.kind is not Kind.BOOLEAN:
        # Without quotes, the text 01001 would come back as the number 1001.
        labels = named_categories(column)
        misread = all(isinstance(label, str) and looks_typed(label) for label in labels)
        text += f" {{{', '.join(quoted(str(k)) if misread else format_label(k) for k in labels)}}}"
    text += " [unseen other]" if column.has_other else ""
    text += f" [offset {column.offset}]" if column.offset else ""
    text += f" [decimal {quoted(column.decimal)}]" if column.decimal != "." else ""
    text += f" [missing {', '.join(map(quoted, column.missing))}]" if column.missing else ""
    return text + (f" [format {quoted(column.date_format)}]" if column.date_format else "")


def looks_typed(text: str) -> bool:
    """Whether a label without quotes might be taken for a number or a truth value."""
    return bool(LITERAL.fullmatch(text)) or text.casefold() in ("true", "false")
