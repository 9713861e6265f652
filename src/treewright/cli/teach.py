"""treewright teach"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from treewright._runtime.errors import TreewrightError
from treewright._runtime.shared_files import FileVersion
from treewright.cli.jit_policy import note_size
from treewright.cli.options import check_output
from treewright.cli.printing import tell
from treewright.cli.prompts import ask, ask_label, ask_value, confirm, listing, say
from treewright.data.schema import Column, Kind, Label
from treewright.learners.incremental import teaching
from treewright.learners.incremental.memory import Memory
from treewright.learners.updating import memory_of
from treewright.model.splits import HYPERPLANE, SPREAD, branch_of
from treewright.model.storage import LearningState, load_state
from treewright.model.tree import Tree
from treewright.saving import save


def command(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="The tree to teach. It is made if it does not exist.")],
    target: Annotated[str, Option(metavar="NAME", help="The name of the target column, for a new tree.")] = "answer",
) -> None:
    """Correct a tree by answering its questions.

    Think of a case. The tree asks the questions on its path and guesses. If it is wrong, give the right answer, and it
    grows a branch. Type ? where you do not know. Each answer is saved at once, so you can stop at any time.
    """
    check_output(model_file)
    version = FileVersion(model_file)
    try:
        if not model_file.expanduser().exists():
            say(f"{model_file} is new. Think of a first case.")
            tree = teaching.first_tree(target, ask_label(None, "What is it?"))
            with version.saving_to(model_file):
                save(tree, model_file)
        while True:
            lesson = _Lesson(model_file)
            say("Think of a case.")
            lesson.give()
            if not confirm("Another case?"):
                break
    except EOFError:
        print()
    if model_file.expanduser().exists():
        tell(f"Every answer is saved in {model_file}")


class _Lesson:
    """One case, from the first question to the correction."""

    def __init__(self, path: Path) -> None:
        self.path, self.version, self.state = path, FileVersion(path), load_state(path)
        if not isinstance(self.state.model, Tree) or not self.state.model.schema.is_classification:
            raise TreewrightError(f"{path} is not a single tree of classes, and only those can be taught. Fit one.")
        self.tree = self.state.model
        note_size(self.tree.n_nodes + sum(array.size for array in self.state.arrays.values()))
        self.answers: dict[int, float] = {}

    def give(self) -> None:
        leaf = self._walk()
        target = self.tree.schema.target
        guess = target.decode(self.tree.label[leaf])
        if confirm(f"Is it {guess}?") or (label := ask_label(target, "What is it?")) == guess:
            say("Then there is nothing to change.")
        elif self.state.data:
            self._add_row(label)
        else:
            self._grow_branch(leaf, label, guess)

    def _answer(self, column: int, whose: str = "") -> float:
        if column not in self.answers:
            self.answers[column] = ask_value(self.tree.schema.columns[column], whose)
        return self.answers[column]

    def _walk(self) -> int:
        tree, splits, node = self.tree, self.tree.splits, 0
        row = np.zeros((1, len(tree.schema.columns)))
        while not tree.is_leaf[node]:
            terms = splits.items[splits.first_item[node] : splits.first_item[node + 1]]
            for column in terms.tolist() if splits.kind[node] == HYPERPLANE else [int(splits.column[node])]:
                row[0, column] = self._answer(column)
            branch, children = branch_of(splits, node, row, 0), tree.children(node)
            node = max(children, key=tree.weight.item) if branch == SPREAD else children[branch]
        return node

    def _save(self, model: Tree | LearningState) -> None:
        # No lock is held while the person thinks, so another command may have saved the file.
        with self.version.saving_to(self.path):
            save(model, self.path)

    def _keep(self, tree: Tree) -> None:
        before = self.state.model.provenance
        self._save(replace(tree, provenance=before if "updated" in before.steps[-1:] else before.after("updated")))
        self.tree = tree

    def _grow_branch(self, leaf: int, label: Label, guess: Label) -> None:
        tree = teaching.with_class(self.tree, label)
        code, counts = tree.schema.target.codes[label], tree.counts[leaf]
        # One row of each class is what an interrupted lesson leaves, and this one takes it up.
        self._keep(tree if counts.max() == counts[code] == 1 else teaching.with_case(tree, leaf, code))
        if not counts.any():
            return say(f"Learnt {label}.")
        while (column := self._choose_column(label, guess)) is not None:
            described = self.tree.schema.columns[column]
            own = self._answer(column, f"For {label}: ")
            is_either_or = len(described.categories) == 2 or math.isnan(own)
            others = 1 - own if is_either_or else ask_value(described, f"For {guess}: ")
            if own < others or own > others:
                self._keep(teaching.with_branch(self.tree, leaf, code, column, own, others))
                return say(f"Learnt {label}.")
            del self.answers[column]
            say("That does not tell them apart.")
        say(f"Then {label} and {guess} share a leaf, which answers with the commoner.")

    def _choose_column(self, label: Label, guess: Label) -> int | None:
        schema = self.tree.schema
        # A category on the path is the same for both, but a number may still differ.
        usable = [c.name for at, c in enumerate(schema.columns) if at not in self.answers or not c.is_nominal]
        known = f", or a column ({listing(usable)})" if usable else ""
        taken = {_bare(name): name for name in (*schema.input_names, schema.target.name)}
        while question := ask(f"Type a yes/no question that tells {label} from {guess}{known}:"):
            name = question if question in schema.names else taken.get(_bare(question))
            if name in usable:
                return schema.index_of(name)
            if name is None:
                self._keep(teaching.with_question(self.tree, question))
                return len(schema.columns)
            say(f"{name} cannot tell them apart. Choose another question, or press Enter for none.")
        return None

    def _add_row(self, label: Label) -> None:
        """An incremental tree learns the case as a row, so that a later `fit --update` keeps it."""
        columns = self.tree.schema.columns
        memory = self._keep_row(label)
        for column in range(len(columns)):
            if column not in self.answers:
                self._answer(column)
                memory = self._keep_row(label)
        table = memory.rows.table()
        alike = ((table.values == table.values[-1]) | (np.isnan(table.values) & np.isnan(table.values[-1]))).all(axis=1)
        if (alike & (table.target != table.target[-1])).any():
            say(f"No column tells this {label} from an earlier case with another answer.")
            taken = {_bare(column.name) for column in memory.rows.cells}
            while _bare(question := ask("Type a yes/no question that does, or press Enter for none:")) in taken:
                say("That is a column already.")
            own = (
                ask_value(Column(question, Kind.CATEGORY, teaching.NO_YES), f"For {label}: ") if question else math.nan
            )
            if math.isnan(own):
                return say("Then they share a leaf, which answers with the commoner.")
            values = np.where(alike, np.where(table.target == table.target[-1], own, 1 - own), np.nan)
            self._save(Memory(memory.learner, memory.rows.with_column(question, teaching.NO_YES, values)).state())
        say(f"Learnt {label}.")

    def _keep_row(self, label: Label) -> Memory:
        memory, columns = memory_of(self.state, self.path), self.tree.schema.columns
        known = {columns[at].name: columns[at].decode(value) for at, value in self.answers.items()}
        memory.rows.add([{name: known.get(name) for name in memory.rows.inputs.names}], [label])
        self._save(memory.state())
        return memory


def _bare(question: str) -> str:
    return question.casefold().rstrip("?？ ")
