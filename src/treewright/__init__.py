"""From a raw table to the smallest tree model that is accurate, explained and portable."""

import sys
from typing import TYPE_CHECKING

from treewright._runtime.forks import watch_forks
from treewright._runtime.lazy import lazy_names, provide
from treewright._runtime.streams import let_models_print

__version__ = "0.1.0"

if TYPE_CHECKING:
    from treewright import concepts as concepts
    from treewright import diversity as diversity
    from treewright import genetic as genetic
    from treewright import information as information
    from treewright import plots as plots

# Names load on first use: scikit-learn alone takes longer to import than a small fit takes to run.
__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "": ["concepts", "distributed", "diversity", "genetic", "information", "plots"],
        "_runtime.errors": ["Note", "TreewrightError"],
        "_runtime.precompiling": ["precompile"],
        "advice.advise": ["advise"],
        "attribution.reason_codes": ["reasons"],
        "attribution.shap_values": ["shap_values"],
        "data.files": ["read_table"],
        "ensemble.shrink_report": ["shrink_report"],
        "ensemble.selection": ["error_curve", "select"],
        "ensemble.selection_comparison": ["compare_selection"],
        "ensemble.shrinking": ["shrink"],
        "estimators.boosted": ["BoostedClassifier", "BoostedRegressor"],
        "estimators.cases": ["CaseClassifier", "CaseRegressor"],
        "estimators.evolved": ["ClassifierSystem", "EvolvedTreeClassifier"],
        "estimators.forests": ["ForestClassifier", "ForestRegressor"],
        "estimators.incremental": ["IncrementalTreeClassifier"],
        "estimators.oblique": ["ObliqueTreeClassifier"],
        "estimators.rules": ["RuleClassifier"],
        "estimators.trees": [
            "C45Classifier",
            "CARTClassifier",
            "CARTRegressor",
            "ID3Classifier",
            "TreeClassifier",
            "TreeRegressor",
        ],
        "evaluation.evaluate": ["evaluate"],
        "views.dot": ["to_dot"],
        "export.c": ["to_c"],
        "export.javascript": ["to_javascript"],
        "export.onnx": ["onnx_inputs", "to_onnx"],
        "export.python": ["to_python"],
        "views.rules": ["to_rules"],
        "export.sql": ["to_sql"],
        "export.sql.check": ["check_sql"],
        "views.svg": ["to_svg"],
        "views.text": ["to_text"],
        "explanation.explain": ["explain"],
        "explanation.importance": ["importances"],
        "model.forest": ["Forest"],
        "importers.any_model": ["from_sklearn", "import_model"],
        "model.rules": ["RuleSet"],
        "model.storage": ["load"],
        "model.tree": ["Tree"],
        "pruning.fitted": ["prune"],
        "saving": ["save"],
        "tracing.trace": ["trace"],
        "upkeep.difference": ["difference"],
        "upkeep.drift": ["drift"],
        "upkeep.edit": ["edit"],
        "upkeep.refit": ["refit"],
        "upkeep.segments": ["segments"],
        "reporting.report": ["report"],
    },
)

# A model prints itself, and answers Dask data, without knowing of views or of Dask.
provide(
    text="views.text:to_text",
    picture="views.svg:to_svg",
    dask_predict="distributed.prediction:predict",
    dask_predict_proba="distributed.prediction:predict_proba",
)

let_models_print(sys.stdout)
watch_forks()
