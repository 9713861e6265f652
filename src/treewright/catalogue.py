"""Every learner by its short name. Importing one does not import the others."""

import importlib

from treewright._runtime.errors import TreewrightError, suggestion
from treewright.learners.base import Learner

_HOMES = {
    "tree": "learners.small_tree.SmallTree",
    "id3": "learners.classic.ID3",
    "c45": "learners.classic.C45",
    "cart": "learners.classic.CART",
    "oblique": "learners.oblique.ObliqueTree",
    "incremental": "learners.incremental.IncrementalTree",
    "evolved": "learners.evolved.EvolvedTree",
    "forest": "ensemble.forests.RandomForest",
    "rules": "rules.learner.RuleList",
    "cases": "ensemble.cases.Cases",
    "classifier-system": "learners.classifier_system.HollandSystem",
}
LEARNER_NAMES = tuple(_HOMES)


def learner_class(name: str) -> type[Learner]:
    if name not in _HOMES:
        raise TreewrightError(f"There is no learner {name!r}.{suggestion(name, _HOMES)} Use {', '.join(_HOMES)}.")
    module, _, class_name = _HOMES[name].rpartition(".")
    return getattr(importlib.import_module(f"treewright.{module}"), class_name)
