"""Changed rules and theories are refused with a TreewrightError, or can be used."""

import contextlib
from functools import cache

import numpy as np
import pytest
from hypothesis import given

import treewright as tw
from tests.model.test_storage_damage import use
from tests.mutations import SEEDED, changed_text
from treewright.concepts import Theory, check_rules

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note", "ignore::RuntimeWarning")

THEORY = """% Stacking
:- operational volume/2, density, isa.
safe(X, Y) :- lighter(X, Y), not fragile(Y), \\+ (X = Y).
lighter(X, Y) :- weight(X, A), weight(Y, B), A < B + -(1 / 3).
weight(X, W) :- volume(X, V), density(X, D), W is (V * D) - 0.5e1.
weight(X, 5) :- isa(X, kind("end table", 'a b')).
fragile(Y) :- made_of(Y, _), Y \\= box.
"""
FACTS = 'volume(box, 2). density(box, 0.3). isa(table, kind("end table", "a b")).'
DECLARATIONS = """
COLUMNS {age, income, plan, size, paid, day, id}
COLUMN plan is category {gold, tin, "a b"} [unseen other]
COLUMN size is ordered {small, large}
COLUMN paid is boolean
COLUMN day is date [format "%d.%m.%Y"]
COLUMN id is number [offset 9007199254740993] [decimal ","]
"""
RULES = (
    """IF 18 <= age < 65 AND (income > 1e4 or missing) THEN adult  # a concept
IF adult AND NOT (plan in {gold, tin} OR paid) THEN y = yes [probability yes = 2/3]
IF 2 * age - 0.5 * (income - 3) > 7 AND size >= large THEN y = no
IF day < 2026-04-30 AND id != 9007199254740999 AND plan is not missing THEN y = no
NEW plan = zinc
ELSE y = yes
TARGET y is category {no, yes} [costs 0, 1, 5, 0]""",
    """SUM [link logit]
ALWAYS y += {yes = 0.5}
IF age <= 30 AND plan != gold THEN y += {no = 1, yes = -2} [missing 1/2, 1] [weight 0.5]
TARGET y is category {no, yes}""",
    """AVERAGE
IF (age <= 30 or missing) THEN y = 1.5 [weight 1/2]
IF age > 30 THEN y = 2 [weight 1/2]
ALWAYS y = 3 [weight 1/2]
TARGET y is number""",
)
MARKS = [*"()[]{},.\"'\\*/+-=<>_#%\n\0\ud800²٣“”", "(" * 900, "f(" * 900, "- " * 900, " + 1" * 900]
THEORY_WORDS = [*MARKS, ":-", "not ", " is ", "=:=", "operational", "safe(X, Y)", "f(X, X)"]
RULE_WORDS = [
    *MARKS,
    *[
        "IF",
        "THEN",
        "ELSE",
        "ALWAYS",
        "AND",
        "OR",
        "NOT",
        "IN",
        "IS",
        "NEW",
        "SUM",
        "AVERAGE",
        "missing",
        "known",
        "time",
        "datetime",
        "log",
    ],
]
RULE_WORDS += [
    " or missing",
    "NOT " * 900,
    "[shares yes = 1]",
    "0001-01-01",
    "9999-12-31 23:59:59",
    "14:30",
    "1/0",
    '""',
]


def proves(text):
    try:
        theory = Theory(text, max_steps=5_000)
        theory.answers("safe(A, B)", FACTS)
        proof = theory.learn("safe(box, table)", FACTS)
    except tw.TreewrightError:
        return False
    assert str(proof)
    with contextlib.suppress(tw.TreewrightError):
        theory.with_rule(proof).holds("safe(box, table)", FACTS)
    return True


@cache
def model_of(rules):
    return tw.advise(None, rules + DECLARATIONS)


def advises(text, model):
    with contextlib.suppress(tw.TreewrightError):
        str(check_rules(text, limit=3))
    try:
        advised = tw.advise(model, text)
    except tw.TreewrightError:
        return False
    use(np.random.default_rng(0), advised)
    return True


def test_a_changed_theory_is_refused_or_works():
    outcomes = set()

    @SEEDED
    @given(changed_text(THEORY, THEORY_WORDS))
    def attempt(text):
        outcomes.add(proves(text))

    attempt()
    assert outcomes == {False, True}


@pytest.mark.parametrize("rules", RULES, ids=["list", "sum", "average"])
def test_changed_rules_are_refused_or_work(rules):
    outcomes = set()

    @SEEDED
    @given(changed_text(rules + DECLARATIONS, RULE_WORDS))
    def attempt(text):
        outcomes.update(advises(text, model) for model in (None, model_of(rules)))

    attempt()
    assert outcomes == {False, True}
