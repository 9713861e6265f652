"""treewright fit --update"""

from pathlib import Path

from treewright._runtime.errors import TreewrightError
from treewright._runtime.shared_files import locked
from treewright.cli.jit_policy import note_file
from treewright.cli.options import split_names
from treewright.cli.printing import accuracy_text, emit, emit_json, tell
from treewright.cli.reading import Reading, Training, load_model
from treewright.cli.settings import flag
from treewright.cli.wording import preview, size
from treewright.learners.updating import update_file
from treewright.model.cases import each_answer
from treewright.views.captions import amount, counted


def refuse_changes(model_file: Path, training: Training, given: dict[str, object]) -> None:
    """`given` says of other options whether each would change the model's settings."""
    schemas = [each.schema for each in each_answer(load_model(model_file))]
    schema = schemas[0]
    changes = given | {
        "target": training.target not in (None, *(each.target.name for each in schemas)),
        "task": training.task == ("regression" if schema.is_classification else "classification"),
        "ignore": set(split_names(training.ignore, schema.names)) & set(schema.names),
    }
    if changed := [name for name, value in changes.items() if value]:
        raise TreewrightError(f"--update keeps the model's own columns and settings. Leave out {flag(changed[0])}.")


def add_rows(
    model_file: Path, data: Path, output: Path, training: Training, reading: Reading, full: bool, as_json: bool
) -> None:
    note_file(data)
    with locked(output):
        done = update_file(model_file, str(data), output, weight=training.weight, **reading.given)
    model, updates = done.model, (done, *done.others)
    if as_json:
        first, *others = (each._asdict() | {"model": size(each.model), "others": []} for each in updates)
        emit_json(first | {"others": others})
    else:
        fullest = max(updates, key=lambda update: update.n_new_rows)
        emit(f"Added {counted(fullest.n_new_rows, 'row')}, making {fullest.n_rows:,.0f}.")
        emit(f"\n{preview(model, output, full)}")
        emit("")
        for update in updates:
            schema = update.model.schema
            name, figure = "Accuracy", accuracy_text(update.accuracy_before)
            if not schema.is_classification:
                name, figure = "Mean error", amount(update.error_before) if update.error_before >= 0 else figure
            subject, which = (
                f" in {schema.target.name!r}" * (len(updates) > 1),
                "new" if update.rows_are_new else "added",
            )
            emit(f"{name}{subject} on the {which} rows, before learning them: {figure}")
    tell(f"Saved the model to {output}")
