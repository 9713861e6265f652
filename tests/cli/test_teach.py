"""Teaching, through a real terminal and through standard input."""

import io
import sys

import numpy as np
import pexpect
import pytest

import treewright as tw
from tests.cli.running import attempt, refusal
from tests.random_models import random_schema, random_tree

# What is true of each animal, and the question that a teacher would give for it.
ANIMALS = {
    "mouse": ({"squeaks?"}, None),
    "rhino": ({"large?"}, "large?"),
    "squirrel": (set(), "squeaks?"),
    "giraffe": ({"large?", "long neck?"}, "long neck?"),
    "elephant": ({"large?", "long nose?"}, "long nose?"),
    "hippo": ({"large?", "in water?"}, "in water?"),
}
QUESTIONS = [question for _, question in ANIMALS.values() if question]


def terminal(path):
    code = "import sys; from treewright.cli import main; sys.exit(main())"
    child = pexpect.spawn(sys.executable, ["-c", code, "teach", str(path)], encoding="utf-8", timeout=60)
    child.delaybeforesend = None
    return child


def think_of(child, animal, stop_at_question=False):
    """Answer truthfully until the lesson ends. Returns the questions asked before the guess, and the guess."""
    facts, question = ANIMALS[animal]
    asked, guess = [], None
    prompts = [
        r"Another case\? \(yes/no\) ",
        r"Is it (\w+)\? \(yes/no\) ",
        r"What is it\? ",
        r"question that tells.*: ",
    ]
    while prompt := child.expect([*prompts, r"\n(?:For \w+: )?([a-z ]+\?) \(yes/no\) "]):
        if prompt == 1:
            guess = child.match[1]
        elif prompt == 3 and stop_at_question:
            break
        elif prompt == 4 and guess is None:
            asked.append(child.match[1])
        said_yes = guess == animal if prompt == 1 else prompt == 4 and child.match[1] in facts
        child.sendline({2: animal, 3: question}.get(prompt, "yes" if said_yes else "n"))
    return asked, guess


def test_the_animal_tree_is_taught_from_nothing_across_an_interrupt(tmp_path):
    path = tmp_path / "animals.tw"
    child = terminal(path)
    child.expect_exact("What is it? ")
    child.sendline("mouse")
    for animal in ("rhino", "squirrel"):
        assert think_of(child, animal)[1] == "mouse"
        child.sendline("yes")
    think_of(child, "giraffe", stop_at_question=True)
    child.sendintr()
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 130
    assert "Traceback" not in child.before
    interrupted = tw.load(path)
    assert dict(zip(interrupted.classes, interrupted.counts[0], strict=True)) == dict.fromkeys(list(ANIMALS)[:4], 1)

    child = terminal(path)
    # The leaf now holds a giraffe and a rhino, and guesses the first.
    child.expect_exact("large? (yes/no) ")
    for prompt, answer in [("Is it giraffe", "y"), ("What is it", "no"), ("tells", "rhino"), ("For", "long neck?")]:
        child.sendline(answer)
        child.expect_exact(prompt)
    child.sendline("no")
    child.expect_exact("Another case? (yes/no) ")
    for animal in ("elephant", "hippo"):
        child.sendline("yes")
        assert think_of(child, animal)[1] == "rhino"
    child.sendline("yes")
    assert think_of(child, "squirrel") == (["large?", "squeaks?"], "squirrel")
    child.sendline("no")
    child.expect(pexpect.EOF)
    child.close()
    assert child.exitstatus == 0

    tree = tw.load(path)
    assert (tree.n_leaves, tree.depth, tree.counts[0].tolist()) == (6, 4, [1] * 6)
    for animal, (facts, _) in ANIMALS.items():
        assert tree.predict_one({question: "yes" if question in facts else "no" for question in QUESTIONS}) == animal


@pytest.fixture
def teach(tmp_path, monkeypatch):
    def run(model, *lines):
        path = tmp_path / "taught.tw"
        if model is not None:
            tw.save(model, path)
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(line + "\n" for line in lines)))
        result = attempt("teach", path)
        assert result.status == 0, result.err
        return tw.load(path), result.out

    return run


FRUIT = (
    {"colour": ["red", "yellow", "green"] * 2, "grams": [150.0, 120, 180, 160, 125, 170]},
    ["apple", "banana", "apple"] * 2,
)


def test_a_fitted_tree_branches_on_a_column_that_it_has(teach):
    fitted = tw.ID3Classifier().fit(*FRUIT)
    tree, said = teach(fitted, "rde", "RED", "no", "cherry", "colour", "Grams", "small", "8", "150", "no")
    assert "Did you mean 'red'?" in said
    assert "colour cannot tell them apart" in said
    assert "'small' is not a number" in said
    assert tree.predict([["red", 9], ["red", 140], ["red", None], ["yellow", 9]]).tolist() == [
        *("cherry", "apple", "apple", "banana")
    ]


def test_a_case_that_nothing_tells_apart_shares_the_leaf(teach):
    tree, said = teach(tw.ID3Classifier().fit(*FRUIT), "red", "no", "tomato", "", "no")
    assert "share a leaf" in said
    assert tree.predict_proba([["red", 1]]).tolist() == [[2 / 3, 0, 1 / 3]]


def test_a_question_is_saved_before_its_answer_is_given(teach):
    tree, _ = teach(None, "mouse", "no", "rhino", "large?")
    assert tree.schema.names == ("large?",)
    assert tree.classes.tolist() == ["mouse", "rhino"]


def test_an_incremental_tree_keeps_its_lessons_when_it_goes_on_learning(teach, tmp_path):
    fitted = tw.IncrementalTreeClassifier().fit(*FRUIT)
    teach(fitted, "red", "no", "cherry", "8", "no")
    tree, said = teach(None, "red", "150", "no", "tomato", "colour", "sweet?", "no", "no")
    assert "No column tells this tomato" in said
    later = tw.IncrementalTreeClassifier.load(tmp_path / "taught.tw")
    later.partial_fit({"colour": "purple", "grams": 5.5, "sweet?": None}, "grape")
    rows = [["red", 8, None], ["red", 150, "no"], ["red", 150, "yes"]]
    assert tree.predict(rows).tolist() == later.predict(rows).tolist() == ["cherry", "tomato", "apple"]


@pytest.mark.parametrize("seed", range(12))
def test_any_tree_learns_a_case_of_which_nothing_is_known(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, random_schema(rng, "classification"), spread=False)
    row = dict.fromkeys(tree.schema.names)
    label = next(label for label in tree.schema.target.categories if label != tree.predict_one(row))
    replies = {"Is it": "no", "What is it": str(label), "Type a": "shiny?", "For ": "yes", "Another": "no"}
    monkeypatch.setattr("builtins.input", lambda said: next((v for k, v in replies.items() if said.startswith(k)), "?"))
    tw.save(tree, tmp_path / "tree.tw")
    assert attempt("teach", tmp_path / "tree.tw").status == 0
    assert tw.load(tmp_path / "tree.tw").predict_one(row | {"shiny?": "yes"}) == label


def test_what_cannot_be_taught_is_left_alone(tmp_path):
    tw.save(tw.CaseClassifier().fit(*FRUIT), tmp_path / "cases.tw")
    assert "not a single tree" in refusal("teach", tmp_path / "cases.tw")
    (tmp_path / "fruit.csv").write_text("colour,fruit\n")
    assert "not a treewright model" in refusal("teach", tmp_path / "fruit.csv")
    assert (tmp_path / "fruit.csv").read_text() == "colour,fruit\n"
