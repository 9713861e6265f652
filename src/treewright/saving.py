"""Saving whatever a user passes as a model."""

from contextlib import nullcontext
from typing import Any

from treewright._runtime.files import PathLike
from treewright.importers.any_model import as_model
from treewright.model.storage import LearningState, write_model


def save(model: Any, path: PathLike) -> None:
    """Write a model, or a fitted estimator's model, to a file. If writing fails, any old file is left as it was.

    Saving an incremental estimator also writes its training rows. Save its `model_` to leave them out.
    """
    state = model if isinstance(model, LearningState) else getattr(model, "learning_state_", None)
    # An estimator that was loaded to go on learning must not undo what another has saved since.
    version = getattr(model, "_file_version", None)
    with version.saving_to(path) if version else nullcontext():
        write_model(state or LearningState(as_model(model), {}, {}), path)
