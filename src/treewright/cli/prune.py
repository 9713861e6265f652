"""treewright prune"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from treewright._runtime.errors import TreewrightError, note
from treewright.cli.options import Json, ModelFile, ModelOutput, Positive
from treewright.cli.printing import aligned, emit, emit_json, tell
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model
from treewright.cli.wording import preview, size
from treewright.evaluation.measuring import measure
from treewright.evaluation.recognition import recognise
from treewright.evaluation.scores import Performance
from treewright.evaluation.wording import label_of, positive_sentence, score_text, value_text
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import pruning_sequence
from treewright.pruning.fitted import prune_tree
from treewright.saving import save
from treewright.views.captions import counted, summary

_MOST_STEPS_LISTED = 30


def command(
    model_file: ModelFile,
    reading: Reading,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="Labelled rows to prune on. Use rows that the tree was not grown on."),
    ] = None,
    max_leaves: Annotated[
        int | None,
        Option("--max-leaves", min=1, metavar="N", help="Keep the best subtree with at most this many leaves."),
    ] = None,
    alpha: Annotated[
        float | None,
        Option(
            min=0,
            metavar="PRICE",
            help="The penalty for each leaf in cost-complexity pruning, like scikit-learn's ccp_alpha.",
        ),
    ] = None,
    risk: Annotated[
        Literal["gini", "entropy", "error"], Option(help="The measure of error that --alpha is weighed against.")
    ] = "gini",
    target: TargetColumn = None,
    weight: WeightColumn = None,
    positive: Positive = None,
    output: ModelOutput = None,
    full: Annotated[bool, Option("--full", help="Print the whole tree, however long.")] = False,
    as_json: Json = False,
) -> None:
    """Make a fitted tree smaller: to a number of leaves, by a penalty for each leaf, or on labelled rows.

    With none of these, list the sizes that --alpha can give.
    """
    tree = load_model(model_file)
    if not isinstance(tree, Tree):
        raise TreewrightError(
            f"{model_file} is {summary(tree)}. Only one tree can be pruned; for a forest, use shrink."
        )
    if data is None and max_leaves is None and alpha is None:
        if output is not None:
            raise TreewrightError("Say how to prune: give --max-leaves, --alpha, or a file of rows to prune on.")
        _list_sequence(tree, risk, as_json)
        return

    table = None if data is None else reading.table(data, tree, target, weight)
    if table is not None and recognise(tree, table).is_seen:
        note(f"The tree was grown on {data}, or pruned on it, so these rows cannot show where it overfits. Use others.")
    pruned = prune_tree(tree, table, max_leaves, alpha, risk)
    position, trees = tree.positive_class(positive), {"before": tree, "after": pruned}
    scores = {} if table is None else {when: measure(one, table, position) for when, one in trees.items()}
    if output is not None:
        save(pruned, output)

    meaning = "The tree was pruned to suit these rows, so this is no estimate of its accuracy. Evaluate it on others."
    if as_json:
        figures: dict[str, Any] = {"before": size(tree), "after": size(pruned)}
        if scores:
            figures["on_pruning_rows"] = {"meaning": meaning} | {when: one.score for when, one in scores.items()}
            figures["on_pruning_rows"]["scores"] = {when: one.figures(by_class=False) for when, one in scores.items()}
        emit_json(figures)
    else:
        emit(preview(pruned, output, full, positive))
        emit(f"\nPruned from {counted(tree.n_leaves, 'leaf', 'leaves')} to {pruned.n_leaves:,}.")
        if scores:
            name = "Agreement with" if tree.schema.is_classification else "R squared on"
            before, after = map(score_text, scores.values())
            emit(f"{name} the rows that it was pruned on: {before} before, {after} after.")
            if tree.schema.is_classification:
                emit("\n".join(filter(None, (positive_sentence(scores["after"]), *map(_change, scores.items())))))
            emit(meaning)
    tell("Not saved: add --output MODEL to keep it." if output is None else f"Saved the model to {output}")


def _change(scored: tuple[str, Performance]) -> str:
    when, performance = scored
    names = [name for name in ("brier", "auc", "average_precision") if name in performance.scores]
    return f"{when.title()}: " + ", ".join(
        f"{label_of(performance, name)} {value_text(performance, name)}" for name in names
    )


def _list_sequence(tree: Tree, risk: str, as_json: bool) -> None:
    sequence = pruning_sequence(tree, risk)
    steps = list(zip(sequence.n_leaves.tolist(), sequence.alphas.tolist(), strict=True))[::-1]
    if as_json:
        emit_json({"risk": risk, "sequence": [{"n_leaves": leaves, "alpha": alpha} for leaves, alpha in steps]})
        return
    # Alphas are printed in full, since a rounded one may fall short of its step.
    emit(aligned(["leaves", "alpha"], [[leaves, alpha] for leaves, alpha in steps[:_MOST_STEPS_LISTED]], left=0))
    if len(steps) > _MOST_STEPS_LISTED:
        emit(f"--json also lists the {counted(len(steps) - _MOST_STEPS_LISTED, 'larger subtree')}.")
    tell("To prune, give --max-leaves, --alpha, or a file of rows to prune on.")
