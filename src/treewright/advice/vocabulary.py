"""The columns that rules speak of: a model's, a table's, those declared, and those that can only be guessed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from treewright._runtime.errors import suggestion
from treewright.advice.literals import as_number, code_of, is_literal, kind_of, labels_of, number
from treewright.advice.syntax import (
    Between,
    Comparison,
    Declaration,
    Document,
    Membership,
    Mention,
    Option,
    OrMissing,
    Term,
    Test,
    Word,
    leaves,
)
from treewright.data.schema import Column, Kind, Label, LeftOut, Schema
from treewright.data.values import as_text, plain
from treewright.importers.columns import named_categories, with_categories
from treewright.views.phrases import format_name

# What a target is called when it came with no name.
_NAMELESS = "y"


@dataclass
class _Usage:
    first: Word
    values: list[Word] = field(default_factory=list)
    bounds: list[Word] = field(default_factory=list)
    alone: bool = False
    summed: bool = False


def lone(side: list[Term]) -> Word | None:
    """The word that is one whole side of a comparison."""
    return side[0].subject if len(side) == 1 and side[0].factor is None else None


def term_parts(term: Term) -> tuple[Word | None, Word | None]:
    """A term's number and its column, whichever came first. Either may be absent."""
    if not is_literal(term.subject):
        return term.factor, term.subject
    return term.subject, term.factor


class Vocabulary:
    """Works out the schema under which a document is read.

    `base` is the model's or table's schema. `seen` is a table's beside a model's: the rules may name its columns and
    categories too. With neither, an `example` says which columns there are, or else any name is one.
    """

    def __init__(
        self,
        document: Document,
        base: Schema | None = None,
        seen: Schema | None = None,
        example: Mapping[str, Any] | None = None,
    ) -> None:
        self.document, self.base, self.example = document, base, example
        self.seen = {column.name: column for column in seen.columns} if seen else {}
        self.seen_target = seen.target if seen else None
        self.columns = {column.name: column for column in (base.columns if base else ())}
        self.target = base.target if base else None
        self.concepts = {statement.name.text for statement in document.statements if statement.value is None}
        self.layout = base or seen
        self.order = dict.fromkeys(self.layout.input_names if self.layout else example or ())
        self.listed = [word.text for word in document.layout[0]] if document.layout else []
        self.any_name = self.layout is None and example is None and document.layout is None
        # Columns of which only the categories that the rules name are known.
        self.open_ended: set[str] = set()
        self.usages: dict[str, _Usage] = {}
        self.declared_costs: Option | None = None

        for declaration in document.declarations:
            self._declare(declaration)
        self.target = self.target or self.seen_target
        tests = {id(test): test for one in document.statements for test in leaves(one.body, one.line)}
        for test in tests.values():
            self._notice(test)
        for name, usage in self.usages.items():
            self._settle(name, usage)
        self._settle_target()
        for addition in document.additions:
            self._add(*addition)

    def schema(self, padded: bool = False) -> Schema:
        """With `padded`, made-up categories stand for those that the rules do not name."""
        names = list(self.order | dict.fromkeys(() if self.layout else self.listed) | self.columns)
        reasons = {column.name: column.reason for column in (self.base.left_out if self.base else ())}
        columns = [self.columns[name] for name in names if name in self.columns]
        columns = [with_others(column) if padded and column.name in self.open_ended else column for column in columns]
        left_out = [
            LeftOut(name, position, reasons.get(name, "not used by the rules"))
            for position, name in enumerate(names)
            if name not in self.columns
        ]
        named = self.layout.named if self.layout else not (self.document.layout and self.document.layout[1])
        target, imported = self.target or Column(_NAMELESS), self.base is not None and self.base.imported
        return Schema(tuple(columns), target, tuple(left_out), named, costs=self._costs(), imported=imported)

    def _costs(self) -> tuple[tuple[float, ...], ...]:
        """Those on the TARGET line, or else the model's, if the classes are its own."""
        classes = self.target.categories if self.target else ()
        if self.declared_costs is None:
            return self.base.costs if self.base and self.base.target.categories == classes else ()
        costs, size = [number(word) for word, _ in self.declared_costs.items], len(classes)
        if len(costs) != size**2:
            raise self.declared_costs.name.error(
                f"{size} classes need {size**2} costs: for each actual class in sorted order, the cost of each answer."
            )
        return tuple(tuple(costs[start : start + size]) for start in range(0, len(costs), size))

    def _declare(self, declaration: Declaration) -> None:
        name = declaration.name
        known = self.target if declaration.is_target else self.columns.get(name.text)
        if declaration.is_target:
            self.declared_costs = next((one for one in declaration.options if one.name.text == "costs"), None)
        column = _declared(declaration)
        if known is not None:
            column = _reconciled(known, column, declaration)
        if declaration.is_target:
            self.target = column
        else:
            self.columns[name.text] = column

    def _usage(self, name: Word) -> _Usage:
        return self.usages.get(name.text) or self.usages.setdefault(name.text, _Usage(name))

    def _notice(self, test: Test) -> None:
        if isinstance(test, Comparison):
            self._notice_comparison(test)
        elif isinstance(test, OrMissing | Between):
            for part in test:
                self._notice(part)
        elif isinstance(test, Membership):
            self._usage(test.name).values += test.values
        elif not isinstance(test, Mention):
            self._usage(test.name)
        elif test.name.text not in self.concepts:
            self._usage(test.name).alone = True

    def _notice_comparison(self, test: Comparison) -> None:
        if pair := subject_and_value(test, self.columns):
            usage = self._usage(pair[0])
            (usage.values if test.operator in ("=", "!=") else usage.bounds).append(pair[1])
            return
        for term in (*test.left, *test.right):
            if name := term_parts(term)[1]:
                self._usage(name).summed = True

    def _settle(self, name: str, usage: _Usage) -> None:
        if name in self.columns:
            self.columns[name] = _with_seen(self.columns[name], self.seen.get(name), usage.values)
        elif self.target is not None and name == self.target.name:
            raise usage.first.error(f"{name!r} is what the rules decide, so they cannot test it. Use a concept.")
        elif name in self.seen:
            self.columns[name] = self.seen[name]
        elif name in self.order or name in self.listed or (self.any_name and not usage.alone):
            self.columns[name] = self._guessed(name, usage)
        elif usage.alone:
            hint = suggestion(name, [*self.concepts, *self.order]) or f" Define it: IF ... THEN {name}"
            raise usage.first.error(f"There is no concept or column {name!r}.{hint}")
        else:
            hint = suggestion(name, [*self.order, *self.listed, *self.seen])
            hint = hint or " If it is a new one, declare it on a COLUMN line."
            raise usage.first.error(f"There is no column {name!r}.{hint}")

    def _guessed(self, name: str, usage: _Usage) -> Column:
        given = plain(self.example.get(name)) if self.example else None
        values = usage.values + ([] if given is None else [Word(as_text(given))])
        kinds = {kind_of(word) for word in usage.bounds or values}
        if usage.bounds or usage.summed:
            return Column(
                name, next((kind for kind in (Kind.DATETIME, Kind.DATE, Kind.TIME) if kind in kinds), Kind.NUMBER)
            )
        if kinds == {Kind.BOOLEAN} or (usage.alone and not kinds):
            return Column(name, Kind.BOOLEAN, (False, True))
        if len(kinds) <= 1 and Kind.CATEGORY not in kinds:
            return Column(name, kinds.pop() if kinds else Kind.NUMBER)
        labels = {word.text for word in values}
        for pair in (("no", "yes"), ("否", "是")):
            if labels <= set(pair):
                return Column(name, Kind.CATEGORY, pair)
        self.open_ended.add(name)
        return Column(name, Kind.CATEGORY, tuple(sorted(labels)))

    def _settle_target(self) -> None:
        decisions = [(statement.name, statement.value) for statement in self.document.statements if statement.value]
        if not decisions:
            return
        name, answers = decisions[0][0].text, [value for _, value in decisions]
        added = [item for statement in self.document.statements for item in statement.added]
        if self.target is None and (named := [label for label, amount in added if amount]):
            raise named[0].error(
                f"Terms need not name every class, so list them: TARGET {format_name(name)} is category {{...}}"
            )
        if self.target is None:
            labels = sorted(set(labels_of(answers)))
            is_number = isinstance(labels[0], float) or (type(labels[0]) is int and self.document.section is not None)
            self.target = Column(name) if is_number else _labelled(name, labels)
        self.target = _with_seen(self.target, self.seen_target, answers)
        # Either side may have been fitted on labels that had no name.
        expected = name if _NAMELESS in (name, self.target.name) and name not in self.columns else self.target.name
        for word, _ in decisions:
            if word.text in self.columns:
                raise word.error(f"{word.text!r} is a column that is tested, so it cannot be decided.")
            if word.text not in (expected, self.target.name):
                raise word.error(
                    f"The rules decide {expected!r}, not {word.text!r}. For a concept, write THEN and its name alone."
                )

    def _add(self, name: Word, value: Word) -> None:
        column = self.columns.get(name.text)
        if column is None and name.text in self.order and name.text in self.seen:
            column = self.seen[name.text]
        decided = {statement.name.text for statement in self.document.statements if statement.value}
        if column is None and self.target is not None and (name.text == self.target.name or name.text in decided):
            column = self.target
        if column is None:
            raise name.error(f"There is no column {name.text!r}.{suggestion(name.text, self.columns)}")
        if column.kind is not Kind.CATEGORY:
            raise name.error(f"Only categories can be added to, and {name.text!r} is of the kind {column.kind}.")
        if column is self.target:
            self.target = _extended(column, [value])
        else:
            self.columns[name.text] = _extended(column, [value])


def subject_and_value(test: Comparison, columns: Mapping[str, Column]) -> tuple[Word, Word] | None:
    """The column and the value of a comparison between the two. None where it is between sums of columns."""
    left, right = lone(test.left), lone(test.right)
    if left is None or right is None:
        return None
    for name, value in ((left, right), (right, left)):
        column = None if is_literal(name) else columns.get(name.text)
        # An ordered category may share a column's name, so the category comes first.
        if column is not None and column.kind is Kind.ORDERED and code_of(column, value) is not None:
            return name, value
    if is_literal(left) and not is_literal(right):
        return right, left
    column = columns.get(left.text)
    if test.operator in ("=", "!=") or is_literal(right) or (column is not None and column.categories):
        return left, right
    is_value = column is not None and right.text not in columns
    return (left, right) if is_value or (right.quoted and as_number(right.text) is not None) else None


def _labelled(name: str, labels: list[Any]) -> Column:
    if isinstance(labels[0], bool):
        return Column(name, Kind.BOOLEAN, (False, True))
    return Column(name, Kind.CATEGORY, tuple(labels))


def _declared(declaration: Declaration) -> Column:
    name, kind, words = declaration.name.text, declaration.kind.text.lower(), declaration.labels
    if kind not in list(Kind):
        raise declaration.kind.error(f"There is no kind {kind!r}. Use {', '.join(Kind)}.")
    if bool(words) != (kind in (Kind.CATEGORY, Kind.ORDERED)):
        raise declaration.kind.error("Values in braces follow category and ordered, and no other kind.")
    labels: list[Any] = list(dict.fromkeys(labels_of(words)))
    if kind == Kind.BOOLEAN:
        labels = [False, True]
    if declaration.is_target and kind not in (Kind.NUMBER, Kind.CATEGORY, Kind.BOOLEAN):
        raise declaration.kind.error("A target is a category, a boolean or a number.")
    column = Column(name, Kind(kind), tuple(labels if kind == Kind.ORDERED else sorted(labels)))
    for option, given in declaration.options:
        value = given[0][0]
        if option.text == "offset" and kind == Kind.NUMBER and type(labels_of([value])[0]) is int:
            column = replace(column, offset=int(value.text))
        elif option.text == "decimal" and value.text in (".", ","):
            column = replace(column, decimal=value.text)
        elif option.text == "missing":
            column = replace(column, missing=tuple(word.text for word, _ in given))
        elif option.text == "format":
            column = replace(column, date_format=value.text)
        elif (option.text, value.text, kind) == ("unseen", "other", Kind.CATEGORY) and not declaration.is_target:
            column = with_categories(replace(column, has_other=True), labels)
        elif option.text != "costs" or not declaration.is_target:
            raise option.error(
                'A column takes [offset WHOLE NUMBER], [decimal ","], [format "%d.%m.%Y"], [missing "ND"] and'
                " [unseen other]."
            )
    return column


def _reconciled(known: Column, declared: Column, declaration: Declaration) -> Column:
    """The model's column, narrowed or widened to the categories that the rules were written for."""
    if known.kind is Kind.CATEGORY and declared.kind is Kind.CATEGORY:
        labels = _labels_like(known, declaration.labels)
        return with_categories(replace(known, has_other=known.has_other or declared.has_other), labels)
    codes = [code_of(known, word) for word in declaration.labels] if known.categories else []
    if known.kind is not declared.kind and not (known.is_nominal and declared.is_nominal and None not in codes):
        raise declaration.kind.error(f"{known.name!r} is of the kind {known.kind} here. Correct or remove this line.")
    if known.kind is Kind.ORDERED and (None in codes or codes != sorted(codes, key=lambda code: code or 0)):
        raise declaration.kind.error(f"{known.name!r} has other values or another order here. Remove this line.")
    return known


def _labels_like(column: Column, words: list[Word]) -> Iterator[Label]:
    for word in words:
        code, form = code_of(column, word), type(column.categories[0])
        if code is not None:
            yield column.categories[code]
        elif form is str:
            yield word.text
        elif type(label := labels_of([word._replace(quoted=False)])[0]) in (int, form):
            yield form(label)
        else:
            raise word.error(f"The values of {column.name!r} are like {column.categories[0]!r}; {word.text!r} is not.")


def _with_seen(column: Column, other: Column | None, words: list[Word]) -> Column:
    if other is None or not other.categories or column.kind is not Kind.CATEGORY:
        return column
    return _extended(column, [word for word in words if code_of(other, word) is not None])


def _extended(column: Column, words: list[Word]) -> Column:
    labels, named = set(_labels_like(column, words)), named_categories(column)
    return column if labels.issubset(named) else with_categories(column, labels.union(named))


def with_others(column: Column) -> Column:
    """With made-up categories for those not seen: so many that no set of real ones is worded by its complement."""
    others = (f"(other {place})" if place else "(other)" for place in range(len(column.categories) + 1))
    return replace(column, categories=tuple(dict.fromkeys((*column.categories, *others))))
