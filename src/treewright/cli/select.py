"""treewright select"""

from pathlib import Path
from typing import Annotated

from typer import Option

from treewright._runtime.errors import TreewrightError, note
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import DataFile, Jobs, Json, ModelFile, ModelOutput, RandomState
from treewright.cli.printing import emit, emit_json, tell
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model
from treewright.diversity.votes import Votes, votes_on
from treewright.ensemble.checks import check_unseen
from treewright.ensemble.selection import METHODS, Selection, Weight, select_by
from treewright.ensemble.selection_gains import SelectionComparison, row_losses, summarise
from treewright.evaluation.holding_out import dependence_of
from treewright.evaluation.intervals import Sample
from treewright.importers.any_model import as_forest
from treewright.saving import save
from treewright.views.captions import counted


def command(
    model_file: ModelFile,
    data: DataFile,
    reading: Reading,
    n_trees: Annotated[
        int | None, Option(min=1, metavar="N", help="The number of trees to keep; a tenth by default.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")] = "drse",
    behaviour: Annotated[
        str,
        Option(metavar="WEIGHT", help="How much drse favours trees that give different answers: a number, or auto."),
    ] = "0",
    structure: Annotated[
        str, Option(metavar="WEIGHT", help="How much drse favours trees that have different shapes: a number, or auto.")
    ] = "0",
    test: Annotated[Path | None, Option(metavar="FILE", help="New labelled rows to measure the error on.")] = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    random_state: RandomState = 0,
    n_jobs: Jobs = None,
    output: ModelOutput = None,
    as_json: Json = False,
) -> None:
    """Keep the few trees of a forest that predict best together. DATA may be the forest's training table."""
    rewards = _weight("--behaviour", behaviour), _weight("--structure", structure)
    forest = as_forest(load_model(model_file))
    if len(forest.trees) < 2:
        raise TreewrightError(f"{model_file} has one tree. Selection needs two or more.")
    end_short_job()
    votes = votes_on(forest, reading.table(data, forest, target, weight), n_jobs)
    test_votes = None if test is None else votes_on(forest, reading.table(test, forest, target, weight), n_jobs)
    if test_votes is not None:
        check_unseen(test_votes, votes)
        if test_votes.verdict.doubt:
            note(test_votes.verdict.doubt)
    selection = select_by(votes, n_trees, method, *rewards, random_state)
    scores = None if test_votes is None else _scores(selection, method, test_votes, random_state)
    if output is not None:
        save(selection.forest, output)
    if as_json:
        before, after = ({"n_trees": len(one.trees), "n_nodes": one.n_nodes} for one in (forest, selection.forest))
        choice = {"members": selection.members, "weights": selection.weights, "chosen_on": selection.source}
        emit_json({"method": method, "before": before, "after": after, **choice, "test": scores and scores.to_dict()})
    else:
        ending = scores or "The rows that chose these trees would flatter them. To measure the error, add --test FILE."
        emit(f"{_text(selection, method, votes)}\n\n{ending}")
    tell("Not saved: add --output MODEL to keep it." if output is None else f"Saved the model to {output}")


def _weight(flag: str, text: str) -> Weight:
    try:
        return "auto" if text == "auto" else float(text)
    except ValueError:
        raise TreewrightError(f"{flag} must be a number or auto, not {text!r}.") from None


def _scores(selection: Selection, method: str, test: Votes, random_state: int) -> SelectionComparison:
    table = test.given or test.table
    units, count_weight = dependence_of(table)
    sample = Sample(table.weights, units, count_weight=count_weight)
    losses, measured = row_losses(test, [[selection.members]], random_state), f"on {counted(len(table), 'test row')}"
    return summarise(losses, sample, len(test.forest.trees), [method], [len(selection.members)], measured, {})


def _text(selection: Selection, method: str, votes: Votes) -> str:
    before, after = votes.forest, selection.forest
    lines = [
        f"Kept {len(after.trees):,} of {len(before.trees):,} trees, and {after.n_nodes:,} of {before.n_nodes:,} nodes.",
        f"Chosen by {method}, from {selection.source}.",
        f"Their positions in the forest, from 0: {', '.join(map(str, selection.members))}.",
    ]
    if selection.weights is not None:
        lines.append("Behaviour has weight {:g}, and structure {:g}.".format(*selection.weights))
    return "\n".join(lines)
