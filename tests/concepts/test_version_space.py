from itertools import product

import numpy as np
import polars as pl
import pytest

import treewright as tw
from tests.random_models import pick
from treewright.concepts import ContradictionError, VersionSpace, queries

SPORT = pl.DataFrame(
    [
        ("Sunny", "Warm", "Normal", "Strong", "Warm", "Same"),
        ("Sunny", "Warm", "High", "Strong", "Warm", "Same"),
        ("Rainy", "Cold", "High", "Strong", "Warm", "Change"),
        ("Sunny", "Warm", "High", "Strong", "Cool", "Change"),
    ],
    ["Sky", "AirTemp", "Humidity", "Wind", "Water", "Forecast"],
    orient="row",
)
ENJOYED = ["Yes", "Yes", "No", "Yes"]


def test_enjoy_sport():
    at_once, in_turn = VersionSpace(SPORT, ENJOYED), VersionSpace()
    for at in (2, 0, 1, 3):
        in_turn.partial_fit(SPORT[at : at + 1], ENJOYED[at : at + 1])
    for space in (at_once, in_turn):
        assert space.specific.as_tuple() == ("Sunny", "Warm", "?", "Strong", "?", "?")
        assert [one.as_tuple() for one in space.general] == [("Sunny", *"?????"), ("?", "Warm", *"????")]
        assert str(space.specific) == "Sky = Sunny AND AirTemp = Warm AND Wind = Strong"
        assert space.next_example().share == 0.5
    with pytest.warns(tw.Note, match="unseen"):
        assert at_once.predict_one(("Sunny", "Warm", "Normal", "Light", "Warm", "Same")) == "undecided"
    assert at_once.predict(SPORT).tolist() == ["yes", "yes", "no", "yes"]


def test_a_contradiction_names_its_rows_and_loses_nothing():
    space = VersionSpace(SPORT, ENJOYED)
    with pytest.raises(ContradictionError, match=r"Row 5 is negative.* positive row 2 covers"):
        space.partial_fit(SPORT[1:2], ["No"])
    assert len(space.general) == 2
    with pytest.warns(tw.Note), pytest.raises(ContradictionError, match=r"Row 4 is negative.* rows 2 and 3"):
        VersionSpace({"x": [0, 1, 5, 3]}, [None, "yes", "yes", "no"])


VALUES = {"a": ["p", "q", "r"], "b": ["s", "t"], "x": [1, 2, 3, 4], "z": [1, 2, 3]}


def domain(missing):
    """Every row, and every hypothesis as the set of rows that it covers."""
    values = {name: [*found, None] if missing else found for name, found in VALUES.items()}
    rows = list(product(*values.values()))
    options = []
    for name, found in VALUES.items():
        ranges = [found[low:high] for low in range(len(found)) for high in range(low + 1, len(found) + 1)]
        options.append([values[name], *([[one] for one in found] if name in "ab" else ranges)])
    sets = {frozenset(product(*choice)) for choice in product(*options)}
    return rows, sorted(sets, key=len)


@pytest.mark.filterwarnings("ignore::treewright.Note")
@pytest.mark.parametrize("seed", range(60))
def test_the_space_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    rows, every = domain(missing=seed % 3 == 0)
    truth = pick(rng, every[:-20])

    def frame(chosen):
        return pl.DataFrame(chosen, {"a": str, "b": str, "x": float, "z": float}, orient="row")

    known = [row for row in rows if row in truth and None not in row]
    examples = [pick(rng, known) for _ in range(2)] + [pick(rng, rows) for _ in range(rng.integers(1, 12))]
    labels = [at < 2 or (row in truth) != (rng.random() < 0.05) for at, row in enumerate(examples)]

    def fitting(pairs):
        return [one for one in every if all((row in one) == label for row, label in pairs)]

    fits = fitting(list(zip(examples, labels, strict=True)))
    if not fits:
        with pytest.raises(ContradictionError) as caught:
            VersionSpace(frame(examples), labels)
        assert not fitting([(examples[row - 1], labels[row - 1]) for row in caught.value.rows])
        return
    space = VersionSpace(frame(examples), labels)

    def covered(hypothesis):
        return frozenset(row for row, inside in zip(rows, hypothesis.covers(frame(rows)), strict=True) if inside)

    assert covered(space.specific) == fits[0]
    maximal = [one for one in fits if not any(one < other for other in fits)]
    assert len(space.general) == len(maximal) and set(map(covered, space.general)) == set(maximal)
    shares = np.array([np.mean([row in one for one in fits]) for row in rows])
    assert space.predict(frame(rows)).tolist() == [{0: "no", 1: "yes"}.get(share, "undecided") for share in shares]
    question = space.next_example(frame(rows))
    assert (question is None) == (len(fits) == 1)
    if question is not None and seed % 3:
        assert question.share == pytest.approx(shares[question.row])
        assert abs(question.share - 0.5) == pytest.approx(np.abs(shares - 0.5).min())
    if made_up := space.next_example():
        assert space.predict_one(made_up.example) == "undecided"


def test_asking_finds_a_concept_in_few_questions():
    pool = pl.DataFrame(list(product(range(40), repeat=2)), ["x", "z"], orient="row")
    truth = (pool["x"].is_between(7, 25) & pool["z"].is_between(12, 33)).to_list()
    space, asked = VersionSpace({"x": [20], "z": [20]}, [True]), 0
    while question := space.next_example(pool):
        space.partial_fit([question.example], [truth[question.row]])
        asked += 1
    assert str(space.specific) == "7 <= x <= 25 AND 12 <= z <= 33"
    # There are 21 * 20 choices of range on each column, which is 17.4 bits.
    assert asked <= 22


def test_a_sample_of_hypotheses_votes_like_all_of_them(monkeypatch):
    rng = np.random.default_rng(0)
    negatives, others = (rng.integers(1, 9, (20, 4)) * (rng.random((20, 4)) < 0.7) for _ in range(2))
    negatives = negatives[negatives.any(axis=1)]
    exact = queries.shares_covering(queries.hypotheses(negatives, others // 2), others // 2)
    monkeypatch.setattr(queries, "MAX_LISTED", 0)
    np.testing.assert_allclose(
        queries.shares_covering(queries.hypotheses(negatives, others // 2), others // 2), exact, atol=0.08
    )


def test_an_exploding_boundary_is_refused_but_answers_still_come():
    # Each negative differs from the positive in a pair of columns of its own, which doubles the boundary.
    rows = np.vstack([np.zeros(40), np.repeat(np.eye(20), 2, axis=1)]).astype(bool)
    space = VersionSpace(rows, [True] + [False] * 20, max_general=500)
    with pytest.raises(tw.TreewrightError, match="grew past 500 hypotheses"):
        space.general  # noqa: B018
    assert space.predict(np.vstack([rows[:2], np.eye(40, dtype=bool)[:1]])).tolist() == ["yes", "no", "undecided"]


def test_an_unclear_positive_label_is_asked_for():
    with pytest.raises(tw.TreewrightError, match="Which of 'cat', 'dog'"):
        VersionSpace({"x": [1, 2]}, ["cat", "dog"])
    assert str(VersionSpace({"x": [1, 2]}, ["cat", "dog"], positive="dog").general[0]) == "x > 1"
