"""An explanation in plain words."""

from typing import Any

import numpy as np

from treewright.data.cells import encode_value
from treewright.explanation.cases import adaptation_lines
from treewright.explanation.findings import Findings, Step
from treewright.model.base import TIE_TOLERANCE
from treewright.views.captions import amount, class_names, counted, listed, pad, percent, rate_text, width
from treewright.views.phrases import format_label, format_name, format_value
from treewright.views.terms import meaning_of_sum, raw_score_name

_MOST_SOURCES = 8
_MOST_CONTRIBUTIONS = 12
_WIDEST_COLUMN = 60
_DIGITS = 6


def narrate(explanation: Findings) -> str:
    paragraphs = [[_headline(explanation), *_positive_class(explanation)]]
    if explanation.kind != "rule" and explanation.rules_passed_over:
        rules = counted(explanation.rules_passed_over, "rule")
        paragraphs.append([f"The row meets no rule ({rules} tried), so the model behind the rules answers."])
    body = {"tree": _tree, "forest": _forest, "rule": _rule, "rules": _sum, "cases": _cases}[explanation.kind]
    paragraphs += [body(explanation), *_alternatives(explanation), *([narrate(each)] for each in explanation.others)]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _table(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [
        max((cells for cells in map(width, column) if cells <= _WIDEST_COLUMN), default=0)
        for column in zip(*rows, strict=True)
    ]
    return ["  " + "  ".join(map(pad, row, widths)).rstrip() for row in rows]


def _answer(explanation: Findings, answer: Any) -> str:
    if not explanation.probabilities:
        return amount(answer, _DIGITS)
    return class_names(explanation.schema)[explanation.schema.target.codes[answer]]


def _headline(explanation: Findings) -> str:
    line = f"{format_name(explanation.schema.target.name)} = {_answer(explanation, explanation.prediction)}"
    if not explanation.probabilities:
        return line
    schema, merits = explanation.schema, np.array(list(explanation.probabilities.values()))
    remarks = [f"probability {percent(explanation.score)}"]
    if schema.costs:
        merits = merits @ schema.savings
        remarks.append("the answer of least expected cost")
    if tied := np.flatnonzero(merits >= merits.max() - TIE_TOLERANCE)[1:].tolist():
        remarks.append(f"tied with {listed([class_names(schema)[code] for code in tied])}, and the first class wins")
    return f"{line} ({'; '.join(remarks)})"


def _positive_class(explanation: Findings) -> list[str]:
    if explanation.positive is None:
        return []
    name, average = _answer(explanation, explanation.positive), explanation.average_probability
    if average is None and explanation.positive == explanation.prediction:
        return []
    against = "" if average is None else f", against {rate_text(average)} on average"
    return [f"The probability of {name} is {rate_text(explanation.probabilities[explanation.positive])}{against}."]


def _written(explanation: Findings, name: str, value: Any) -> str:
    column = explanation.schema.columns[explanation.schema.index_of(name)]
    return "missing" if value is None else format_value(column, encode_value(column, value))


def _value(explanation: Findings, name: str) -> str:
    if name in explanation.unseen:
        return f"{format_label(explanation.unseen[name])} (unseen in training)"
    return _written(explanation, name, explanation.row[name])


def _fact(explanation: Findings, step: Step) -> str:
    """What the row holds in a test's columns."""
    gaps = [name for name in step.columns if explanation.row[name] is None]
    facts = [
        f"{'it' if len(step.columns) == 1 else format_name(name)} is {_value(explanation, name)}"
        for name in gaps or step.columns
    ]
    if any(name in explanation.unseen for name in gaps):
        return f"{listed(facts)}, which goes the way of missing values"
    return listed(facts) + (", and missing values go this way" if gaps and not step.test.endswith(" missing") else "")


def _steps(explanation: Findings) -> list[str]:
    return _table([(step.test, _fact(explanation, step)) for step in explanation.path])


def _gaps(explanation: Findings, names: list[str]) -> list[str]:
    gaps = [name for name in names if explanation.row[name] is None]
    facts = [f"{format_name(name)} is {_value(explanation, name)}" for name in gaps[:_MOST_CONTRIBUTIONS]]
    return facts + [f"{len(gaps) - len(facts)} more are missing"] * (len(gaps) > len(facts))


def _sources(explanation: Findings, noun: str, plural: str) -> list[str]:
    shown, rest = explanation.sources[:_MOST_SOURCES], explanation.sources[_MOST_SOURCES:]
    rows: list[tuple[str, ...]] = [
        (f"{percent(source.share):>4}", source.test, f"→ {source.outcome}", source.evidence) for source in shown
    ]
    if explanation.kind == "cases":
        # How a case differs can run long, so it goes last.
        rows = [(share, answer, evidence, test) for share, test, answer, evidence in rows]
    if rest:
        share = "" if explanation.adds_terms else percent(sum(source.share for source in rest))
        rows.append((f"{share:>4}", counted(len(rest), f"other {noun}", f"other {plural}"), "", ""))
    if explanation.adds_terms and all(source.share == 1 for source in explanation.sources):
        rows = [row[1:] for row in rows]
    return _table(rows)


def _ending(explanation: Findings) -> str:
    source = explanation.sources[0]
    return f"  → {source.outcome}" + (f"  (in training: {source.evidence})" if source.evidence else "")


def _tree(explanation: Findings) -> list[str]:
    lines = ["The path:", *_steps(explanation)] if explanation.path else []
    if len(explanation.sources) == 1:
        return [*(lines or ["The tree has no tests:"]), _ending(explanation)]
    gaps = listed(_gaps(explanation, explanation.shared_on))
    shared = f"The row is {'then ' * bool(lines)}shared among these leaves, since {gaps}:"
    return [*lines, shared, *_sources(explanation, "leaf", "leaves")]


def _forest(explanation: Findings) -> list[str]:
    label, baseline, added = explanation.prediction, explanation.baseline, explanation.contributions
    if explanation.positive is not None:
        label, baseline, added = explanation.positive, explanation.positive_baseline, explanation.positive_contributions
    assert baseline is not None
    parts = [(name, part) for name, part in added.items() if part]
    shown, rest = parts[:_MOST_CONTRIBUTIONS], parts[_MOST_CONTRIBUTIONS:]
    rows = [(baseline, "base value")]
    rows += [(part, f"{format_name(name)} is {_value(explanation, name)}") for name, part in shown]
    if rest:
        rows.append((sum(part for _, part in rest), counted(len(rest), "other column")))
    score = explanation.probabilities.get(label, explanation.score)
    rows.append((score if explanation.raw_score is None else baseline + sum(added.values()), "total"))
    if explanation.probabilities and explanation.raw_score is None:
        heading = f"What each column adds to the probability of {_answer(explanation, label)}:"
        figures = [f"{abs(figure):.1%}" for figure, _ in rows]
    else:
        output = explanation.schema.target.codes.get(label, 0)
        heading = f"What each column adds to {raw_score_name(explanation.schema, explanation.link, output)}:"
        decimals = len(amount(max(abs(part) for _, part in parts or [("", 1.0)]), 3).partition(".")[2])
        tiny = any("e" in amount(part) for _, part in shown[:1])
        figures = [amount(abs(figure)) if tiny else f"{abs(figure):,.{decimals}f}" for figure, _ in rows]
    signs = ["-" if figure < 0 else "+" * (0 < position < len(rows) - 1) for position, (figure, _) in enumerate(rows)]
    figures = [sign + figure for sign, figure in zip(signs, figures, strict=True)]
    cells = max(map(len, figures))
    lines = [f"  {figure:>{cells}}  {words}" for figure, (_, words) in zip(figures, rows, strict=True)]
    unsaid = [name for name in added if name not in dict(shown)]
    return [heading, *lines, *_also(explanation, unsaid)]


def _also(explanation: Findings, names: list[str]) -> list[str]:
    gaps = _gaps(explanation, names)
    return [f"In this row {listed(gaps)}."] if gaps else []


def _rule(explanation: Findings) -> list[str]:
    number = explanation.rules_passed_over + 1
    heading = f"Rule {number} is the first that the row meets:"
    if not explanation.path:
        heading = f"The row meets no earlier rule, so rule {number} answers:" if number > 1 else "Rule 1 answers:"
    said = {name for step in explanation.path for name in step.columns}
    unsaid = [name for name in explanation.row if name not in said]
    return [heading, *_steps(explanation), _ending(explanation), *_also(explanation, unsaid)]


def _sum(explanation: Findings) -> list[str]:
    heading = "The rules that the row meets, each with its weight in the answer:"
    if explanation.adds_terms:
        meaning = meaning_of_sum(explanation.schema, explanation.link)
        heading = f"The row meets these rules, and adds their terms. {meaning}"
    return [heading, *_sources(explanation, "rule", "rules"), *_also(explanation, list(explanation.row))]


def _cases(explanation: Findings) -> list[str]:
    if explanation.adapted:
        return [*adaptation_lines(explanation), *_also(explanation, list(explanation.row))]
    part = "vote" if explanation.probabilities else "answer"
    heading = f"The most similar cases, with each one's share of the {part} and how it differs:"
    return [heading, *_sources(explanation, "case", "cases"), *_also(explanation, list(explanation.row))]


def _alternatives(explanation: Findings) -> list[list[str]]:
    if explanation.sufficient is None:
        return []
    if not explanation.sufficient:
        return [["Every row gets this answer."]]
    outcome, other = "this answer", "another answer"
    if explanation.against_average:
        assert explanation.positive is not None and explanation.average_probability is not None
        is_above = explanation.probabilities[explanation.positive] > explanation.average_probability + TIE_TOLERANCE
        sides = ("above", "at or below") if is_above else ("at or below", "above")
        outcome = f"a probability of {_answer(explanation, explanation.positive)} {sides[0]} the average"
        other = f"a probability {sides[1]} the average"
    enough = [f"These conditions alone give {outcome}:", *(f"  {t}" for t in explanation.sufficient)]
    if not explanation.changes:
        return [enough, [f"No change that gives {other} was found."]]
    moves = [
        f"  {format_name(name)} from {_written(explanation, name, explanation.row[name])}"
        f" to {_written(explanation, name, value)}"
        for name, value in explanation.changes.items()
    ]
    after = _answer(explanation, explanation.changed_prediction)
    if explanation.against_average and explanation.changed_probability is not None:
        after = rate_text(explanation.changed_probability)
    return [enough, [f"The smallest change that gives {other} ({after}):", *moves]]
