"""Explanation-based learning from Horn clauses."""

import itertools
import random
import re
from pathlib import Path

import pytest

import treewright as tw
from tests.cli.running import figures, refusal, run
from treewright.concepts import RuleError, SearchLimitError, Theory, prove

STACKING = """\
safe_to_stack(X, Y) :- not fragile(Y).
safe_to_stack(X, Y) :- lighter(X, Y).
lighter(X, Y) :- weight(X, W1), weight(Y, W2), W1 < W2.
weight(X, W) :- volume(X, V), density(X, D), W is V * D.
weight(X, 5) :- isa(X, endtable).
"""
BOX_ON_TABLE = """\
on(obj1, obj2). isa(obj1, box). isa(obj2, endtable). colour(obj1, red). colour(obj2, blue).
volume(obj1, 2). density(obj1, 0.3). fragile(obj2). safe_to_stack(obj1, obj2).
"""
STACKING_RULE = "safe_to_stack(X, Y) :- volume(X, V), density(X, D), isa(Y, endtable), V * D < 5."
CUPS = """\
cup(X) :- liftable(X), stable(X), open_vessel(X).
liftable(X) :- light(X), part_of(X, H), isa(H, handle).
stable(X) :- part_of(X, B), isa(B, bottom), flat(B).
open_vessel(X) :- part_of(X, C), isa(C, concavity), upward_pointing(C).
"""
RED_CUP = """\
owner(obj1, edgar). colour(obj1, red). light(obj1).
part_of(obj1, c1). isa(c1, concavity). upward_pointing(c1).
part_of(obj1, b1). isa(b1, bottom). flat(b1). part_of(obj1, h1). isa(h1, handle).
"""
ANCESTORS = "above(X, Y) :- above(X, Z), above(Z, Y).\nabove(X, Y) :- on(X, Y)."


def stated(**relations):
    return " ".join(f"{name}({', '.join(map(str, row))})." for name, rows in relations.items() for row in rows)


def test_safe_to_stack():
    proof = prove("safe_to_stack(obj1, obj2)", STACKING, BOX_ON_TABLE)
    assert proof.rule == STACKING_RULE
    assert proof.steps()[2:6:3] == [(2, "weight(obj1, 0.6)", 4), (3, "0.6 is 2 * 0.3", None)]
    sturdy = Theory(STACKING).learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE.replace("fragile(obj2).", ""))
    assert sturdy.rule == "safe_to_stack(X, Y) :- not fragile(Y)."


def test_the_cup():
    assert Theory(CUPS).learn("cup(obj1)", RED_CUP).rule == (
        "cup(X) :- light(X), part_of(X, H), isa(H, handle), part_of(X, B), isa(B, bottom), flat(B),"
        " part_of(X, C), isa(C, concavity), upward_pointing(C)."
    )
    assert Theory(CUPS + RED_CUP).learn("cup(obj1)").rule == Theory(CUPS).learn("cup(obj1)", RED_CUP).rule


def test_the_stacking_rule_is_sound_on_random_facts():
    rng, theory, things, n_covered = random.Random(0), Theory(STACKING), "abcd", 0
    proof = theory.learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE)
    for _ in range(40):
        volume, density = ({x: rng.randint(1, 4) for x in things if rng.random() < 0.8} for _ in range(2))
        tables = [x for x in things if rng.random() < 0.4]
        facts = stated(
            volume=volume.items(), density=density.items(), isa=[(x, "endtable") for x in tables], fragile=things
        )
        light = [x for x in volume if x in density and volume[x] * density[x] < 5]
        covered = proof.covers(facts)
        assert set(covered) == {f"safe_to_stack({x}, {y})" for x in light for y in tables}
        assert all(theory.holds(goal, facts) for goal in covered)
        n_covered += len(covered)
    assert n_covered > 30


def test_the_cup_rule_is_sound_on_random_facts():
    rng, theory, n_cups = random.Random(0), Theory(CUPS), 0
    proof = theory.learn("cup(obj1)", RED_CUP)
    for _ in range(40):
        some = lambda *sets: [row for row in itertools.product(*sets) if rng.random() < 0.6]  # noqa: E731
        parts = {"part_of": some("xy", "pqr"), "isa": some("pqr", ["handle", "bottom", "concavity"])}
        facts = stated(light=some("xy"), flat=some("pqr"), upward_pointing=some("pqr"), **parts)
        assert sorted(proof.covers(facts)) == sorted(theory.answers("cup(X)", facts))
        n_cups += len(proof.covers(facts))
    assert n_cups > 10


def random_theory(rng):
    """Layers of clauses over the facts p0 and p1, as (head, body) with each literal a (form, first, second)."""
    clauses = []
    for level in (2, 2, 3, 3, 4, 4):
        body = [(f"p{rng.randrange(level)}", *rng.choices("XYZ1", k=2)) for _ in range(rng.randint(1, 2))]
        bound = [term for literal in body for term in literal[1:]]
        if rng.random() < 0.4:
            body.append(("W is {} + {}", *rng.choices(bound, k=2)))
            bound.append("W")
        body.append((rng.choice(["{} < {}", "{} = {}", "{} \\= {}", "not p0({}, {})", "p1"]), *rng.choices(bound, k=2)))
        clauses.append(((f"p{level}", *rng.choices(bound, k=2)), body))
    return clauses


def text_of(clauses):
    def literal(form, *terms):
        return (form if "{" in form else form + "({}, {})").format(*terms)

    return "\n".join(f"{literal(*head)} :- {', '.join(literal(*each) for each in body)}." for head, body in clauses)


def consequences(clauses, facts):
    """By trying every value of every variable, with nothing in common with the prover."""
    known = set(facts)
    for (name, *arguments), body in clauses:
        domain = {1, *(value for _, *values in known for value in values)}
        for x, y, z in itertools.product(domain, repeat=3):
            values, holds = {"X": x, "Y": y, "Z": z, "1": 1}, True
            for form, first, second in body:
                a, b = values[first], values[second]
                if form.startswith("W is"):
                    values["W"] = a + b
                else:
                    tests = {"{} < {}": a < b, "{} = {}": a == b, "{} \\= {}": a != b}
                    holds &= (tests | {"not p0({}, {})": ("p0", a, b) not in known}).get(form, (form, a, b) in known)
            if holds:
                known.add((name, *(values[term] for term in arguments)))
    return {f"{name}({a}, {b})" for name, a, b in known}


def test_rules_from_random_theories_cover_their_example_and_are_sound():
    rng, n_covered = random.Random(0), 0

    def world(clauses):
        facts = [fact for fact in itertools.product(("p0", "p1"), range(3), range(3)) if rng.random() < 0.5]
        truths = {goal for goal in consequences(clauses, facts) if goal.startswith("p4")}
        return " ".join("{}({}, {}).".format(*fact) for fact in facts), truths

    for _ in range(60):
        clauses = random_theory(rng)
        theory, (example, truths) = Theory(text_of(clauses), "p0, p1"), world(clauses)
        assert set(theory.answers("p4(A, B)", example)) == truths
        for goal in sorted(truths)[:2]:
            proof, (facts, other_truths) = theory.learn(goal, example), world(clauses)
            assert Theory(proof.rule).holds(goal, example)
            assert not re.search("p[23]", proof.rule)
            assert set(proof.covers(facts)) <= other_truths
            assert set(theory.with_rule(proof).answers("p4(A, B)", facts)) == other_truths
            n_covered += len(proof.covers(facts))
    assert n_covered > 40


def test_operational_predicates_set_how_far_a_rule_is_unfolded():
    goal, expected = "safe_to_stack(obj1, obj2)", "safe_to_stack(X, Y) :- weight(X, W1), weight(Y, W2), W1 < W2."
    assert Theory(STACKING, ["weight/2"]).learn(goal, BOX_ON_TABLE).rule == expected
    assert Theory(f":- operational weight, fragile/1.\n{STACKING}").learn(goal, BOX_ON_TABLE).rule == expected
    with pytest.warns(tw.Note, match="Did you mean 'weight/2'"):
        Theory(STACKING, "wieght volume density isa").learn(goal, BOX_ON_TABLE)
    with pytest.raises(tw.TreewrightError, match=r"not operational \(.*isa/2"):
        Theory(STACKING, "volume density").learn(goal, BOX_ON_TABLE)


def test_a_macro_operator_shortens_the_next_proof():
    theory = Theory(STACKING)
    proof = theory.learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE)
    taught = theory.with_rule(proof)
    again = taught.learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE)
    assert (again.rule, len(again.steps()), len(proof.steps())) == (STACKING_RULE, 5, 9)
    assert taught.with_rule(again) is taught


def test_recursion_is_unfolded_as_far_as_the_example_went():
    rule = Theory(ANCESTORS).learn("above(a, d)", "on(a, b). on(b, c). on(c, d).").rule
    assert rule == "above(X, Y) :- on(X, Z), on(Z, Z2), on(Z2, Y)."
    numbers = Theory("even(z). even(s(s(N))) :- even(N). big(X) :- size(X, N), even(N).")
    assert numbers.learn("big(a)", "size(a, s(s(z))).").rule == "big(X) :- size(X, s(s(z)))."


@pytest.mark.parametrize(
    "theory",
    [
        "p(X) :- Y is X + 1, p(Y).",
        "p(X) :- p(f(X, X)).",
        "p(X) :- p(f(f(f(X)))).",
        "p(X) :- Y is X * X + 1, p(Y).",
        "p(X) :- not p(X).",
        "p(X) :- p(Y), p(Z).",
    ],
)
def test_endless_recursion_ends_with_a_message(theory):
    with pytest.raises(SearchLimitError, match="recursion has a case that ends it"):
        Theory(theory, max_steps=100_000).learn("p(1)")


def test_a_circle_and_a_false_example_are_told_apart_from_a_long_search():
    assert not Theory("married(X, Y) :- married(Y, X).").holds("married(a, b)", "married(b, c).")
    with pytest.raises(tw.TreewrightError, match="furthest where 60 < 5 failed"):
        Theory(STACKING).learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE.replace("0.3", "30"))


def test_arithmetic_is_exact_and_keeps_its_brackets():
    theory = Theory("p(X) :- q(X, A), B = A - 0.1, C is -A, 1 - (B - C) * 3 / (2 / 4) =:= -2, not r(X, _).")
    rule = theory.learn("p('Big one')", "q('Big one', 0.3).").rule
    assert rule == "p(X) :- q(X, A), 1 - (A - 0.1 - (0 - A)) * 3 / (2 / 4) =:= -2, not r(X, _)."
    assert not Theory("p(X) :- q(X), 1 / X > 0.").answers("p(X)", "q(0). q(word).")


def test_full_width_punctuation():
    proof = prove("重（铁砧）", "重（X）：－ 重量（X，W），W ＞ 10。", "重量（铁砧，50）。")
    assert proof.rule == "重(X) :- 重量(X, W), W > 10."


@pytest.mark.parametrize(
    ("theory", "message"),
    [
        ("p(X) :- q(X)", "ends too soon"),
        ("p(X) :- q(X).\nP(X) :- q(X).", "Line 2, column 1: 'P' is a variable"),
        ("p(X) :- q(X); r(X).", "a clause for each"),
        ("p(X) :- q(X + 1).", "cannot be a calculation"),
        ("p(X) :- x < 3.", "'x' is not a number"),
        ("p(X) :- X is __import__('os').", "is a variable"),
        ("p(X) :- X is eval('1').", "'eval' is not a number"),
        ("p(X) :- X < Y, q(Y).", "Y has no value yet"),
        ("p(X) :- not q(Y), q(Y).", "Y has no value yet"),
        ("p(X) :- X < " + "1 + " * 5000 + "1.", "nested more than"),
        ("p(" + "f(" * 5000 + "a" + ")" * 5001 + ".", "nested more than"),
        ("pp(X) :- q(X).", "Did you mean 'pp/1'"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(theory, message):
    with pytest.raises(tw.TreewrightError, match=re.escape(message)):
        Theory(theory).learn("p(1)", "q(1).")


def test_damaged_theories_are_refused_or_work():
    rng, n_learnt = random.Random(0), 0
    odd = [*"\"'\\%#\n\0，（_-/=", ":-", "1e99", "1e999", "\\+", "\ud800", '"\\u12"']
    pieces = [*re.findall(r"\w+|\S", STACKING + CUPS), *odd]
    for _ in range(500):
        tokens = re.findall(r"\w+|\W", STACKING)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.randint(0, 2)] = rng.choices(pieces, k=rng.randint(0, 2))
        try:
            rule = Theory("".join(tokens), max_steps=3000).learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE).rule
        except tw.TreewrightError as error:
            assert "\n" not in str(error)
            assert not isinstance(error, RuleError) or error.line >= 1
            continue
        assert Theory("".join([rule, *tokens])).learn("safe_to_stack(obj1, obj2)", BOX_ON_TABLE).steps()[0].line == 1
        n_learnt += 1
    assert n_learnt > 15


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new = "volume(book, 1). density(book, 4). isa(desk, endtable)."
    for name, text in {"theory.pl": STACKING, "box.pl": BOX_ON_TABLE, "new.pl": new, "bad.pl": "\nisa(a b)."}.items():
        Path(name).write_text(text)
    options = ("--theory", "theory.pl", "--goal", "safe_to_stack(obj1, obj2)")
    found = figures("concepts", "box.pl", *options, "--new", "new.pl", "--output", "taught.pl")
    assert (found["rule"], found["answers"]) == (STACKING_RULE, ["safe_to_stack(book, desk)"])
    assert Path("taught.pl").read_text() == f"{STACKING_RULE}\n{STACKING}"
    assert "weight(X, W1)" in run("concepts", "box.pl", *options, "--operational", "weight").out
    assert "bad.pl, line 2, column 7" in refusal("concepts", "bad.pl", *options)
    assert "depth of 1" in refusal("concepts", "box.pl", *options, "--max-depth", "1")


def test_an_accent_may_be_a_character_of_its_own():
    assert Theory("cafe\u0301(X) :- sert(X, the\u0301).").holds("caf\u00e9(flore)", "sert(flore, th\u00e9).")
