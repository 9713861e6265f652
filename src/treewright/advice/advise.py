"""An expert's rules put ahead of a learnt model."""

from dataclasses import replace
from typing import Any

from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.advice.checks import Checker
from treewright.advice.regions import Space
from treewright.advice.rulebook import Rulebook, read_rules
from treewright.advice.search import TooHardError
from treewright.advice.syntax import RuleError
from treewright.advice.widening import joined, widened, widened_rules
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.cases import one_answer
from treewright.model.conditions import Among
from treewright.model.rules import RuleSet
from treewright.views.phrases import format_name
from treewright.views.rules import Rules


def advise(model: Any, rules: "str | Rules") -> RuleSet:
    """Put hand-written rules ahead of a model, and return the two as one model.

    The first rule that a row meets answers it, and `model` answers the other rows. `rules` is text in the syntax that
    `to_rules` prints. With `model=None`, the rules must answer every row.
    """
    model = None if model is None else one_answer(as_model(model), None)
    book = read_rules(str(rules) if isinstance(rules, Rules) else rules, model and model.schema)
    for name, line in book.unused.items():
        hint = suggestion(name, [*book.schema.target.categories, *book.concepts.keys() - book.unused.keys()])
        note(f"Line {line} defines the concept {name!r}, which no rule uses.{hint}")
    result = advised(model, book)
    for decision, clauses in zip(book.listed, book.clauses, strict=False):
        if not clauses:
            note(f"Line {decision.line} can never be met: its conditions contradict each other.")
    return result


def advised(model: Model | None, book: Rulebook) -> RuleSet:
    """`advise` for rules that have been read."""
    result = _combined(model, book)
    return result if model is None else replace(result, provenance=model.provenance.after("advised"))


def _combined(model: Model | None, book: Rulebook) -> RuleSet:
    if not book.listed and not book.summed:
        example = f"IF {format_name(next(reversed(book.concepts)))} THEN {format_name(book.schema.target.name)} = ..."
        raise TreewrightError(f"These rules define concepts but decide nothing. Add one like: {example}")
    _refuse_guessed_categories(book)
    schema = book.schema if model is None else joined(book.schema, model.schema)
    listed, summed = book.rules(), book.rules(summed=True)
    fallback: Model | None = None
    if summed:
        _refuse_uneven_average(book)
        fallback = widened_rules(RuleSet(book.schema, summed, "sum", link=book.link), schema)
        if not listed:
            return fallback
    elif (default := next((at for at, rule in enumerate(listed) if not rule.conditions), None)) is not None:
        if default + 1 < len(listed):
            line = next(one.line for one, found in zip(book.listed, book.clauses, strict=True) if () in found)
            note(f"Line {line} answers every row, so the rules below it are left out. To use them, move them above it.")
        listed = listed[: default + 1]
    elif model is not None:
        fallback = widened(model, schema)
    else:
        _refuse_gaps(book)
    return RuleSet(schema, widened_rules(RuleSet(book.schema, listed), schema).rules, fallback=fallback)


def _refuse_guessed_categories(book: Rulebook) -> None:
    """An unseen category counts as missing, so "not red" means nothing until the other colours are known."""
    for decision, clauses in zip(book.listed + book.summed, book.clauses, strict=True) if book.open_ended else ():
        for condition in (condition for clause in clauses for condition in clause if isinstance(condition, Among)):
            name = book.schema.names[condition.column]
            if name in book.open_ended and (condition.negated or condition.missing):
                raise RuleError(
                    f"This depends on the values of {name!r} that no rule names. List them all:"
                    f" COLUMN {format_name(name)} is category {{...}}",
                    decision.line,
                )


def _refuse_uneven_average(book: Rulebook) -> None:
    rules = book.rules(summed=True)
    assert book.section is not None
    if book.section.text.upper() == "SUM":
        return
    if not Space(book.schema, [rule.conditions for rule in rules]).is_even([rule.weight for rule in rules]):
        raise book.section.error(
            "The rules below no longer give every row one whole vote. Leave their conditions as printed, and put"
            " your own above this line; or print a tree's rules with --no-missing (missing=False), and edit those."
        )


def _refuse_gaps(book: Rulebook) -> None:
    remedy = f"With no model to answer such rows, end with: ELSE {format_name(book.schema.target.name)} = ..."
    checker = Checker(book)
    try:
        if checker.is_partition or checker.is_complete():
            return
        gap = next(checker.gaps(), None)
    except TooHardError:
        gap = None
    raise TreewrightError(f"{gap.message if gap else 'The rules may not cover every row.'} {remedy}")
