"""Giving a model its provenance, and making its learner again from that.

`Learner.learn` records nothing, since the models of folds and the parts of other models have no use for it.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.data.table import Table
from treewright.learners.base import Learner
from treewright.learners.catalogue import learner_class, learner_name
from treewright.model.base import Model
from treewright.model.provenance import Deferred, Provenance

AnyModel = TypeVar("AnyModel", bound=Model)

_PLAIN = (str, int, float, bool, type(None))


def recorded(model: AnyModel, learner: Learner, table: Table, validation: Table | None = None) -> AnyModel:
    """The model that the learner made of these tables, with its provenance."""
    provenance = provenance_of(learner, Deferred.of(table, summarised=True, n_jobs=learner.n_jobs))
    if validation is not None and _reads_validation(learner):
        provenance = provenance.after("pruned", validation)
    return replace(model, provenance=provenance)


def _reads_validation(learner: Learner) -> bool:
    from treewright.learners.trees import PRUNINGS_ON_HELD_OUT_ROWS

    return getattr(learner, "pruning", None) in PRUNINGS_ON_HELD_OUT_ROWS


def provenance_of(learner: Learner, fitted: Deferred) -> Provenance:
    try:
        settings = _settings(learner)
    except TypeError:
        settings = None
    return Provenance(learner_name(type(learner)), settings, fitted=fitted)


def recorded_learner(provenance: Provenance) -> Learner | None:
    """The learner that fitted the model. None if it is unknown, or has settings that this version does not take."""
    try:
        return _from_plain({"learner": provenance.learner, "settings": provenance.settings})
    except (TreewrightError, TypeError, ValueError, KeyError, AttributeError):
        return None


@cache
def _setting_names(kind: type[Learner]) -> tuple[str, ...]:
    """The number of threads never changes a model, and so must not change its file."""
    return tuple(field.name for field in fields(kind) if field.name != "n_jobs")


def _settings(learner: Learner) -> dict[str, Any]:
    return {name: _plain(getattr(learner, name)) for name in _setting_names(type(learner))}


def _plain(value: Any) -> Any:
    """A setting as JSON data. Raises TypeError for one that has no such form."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, Learner):
        return {"learner": learner_name(type(value)), "settings": _settings(value)}
    if isinstance(value, Mapping):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value).tolist())
    raise TypeError


def _from_plain(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(map(_from_plain, data))
    if not isinstance(data, dict):
        return data
    if "pairs" in data:
        return dict(_from_plain(data["pairs"]))
    learner = learner_class(data["learner"])(**{name: _from_plain(item) for name, item in data["settings"].items()})
    learner.check_settings()
    return learner
