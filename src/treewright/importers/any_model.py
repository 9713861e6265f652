"""Whatever a user passes as a model, as one of ours. No other library is imported unless its model is given."""

import os
from dataclasses import replace
from typing import Any, Literal

from treewright._runtime.errors import TreewrightError
from treewright.importers.files import read_model
from treewright.importers.refusal import Refusal, importing, refuse_own_methods
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.provenance import pooled
from treewright.model.storage import reporting_damage
from treewright.model.tree import Tree


def import_model(
    model_or_path: Any, *, dtype: Literal["float32", "float64"] | None = None, clip: bool = False
) -> Model:
    """Convert a scikit-learn, XGBoost or LightGBM model to a treewright model with the same predictions.

    It accepts a fitted tree, forest or boosted model, a pipeline or search that ends in one, or the path of a model
    file saved by XGBoost or LightGBM. A pipeline's preprocessing is folded into the splits, so the result takes the
    raw columns. treewright's own models, estimators and files are accepted too. A model that cannot be converted
    exactly is refused.

    The two options matter only for pipelines. `dtype` is the type of the numbers that the pipeline is given, which by
    default is inferred from the fitted steps and thresholds. With `clip=True`, a number below the domain of a
    logarithm or square root counts as the lowest number, and not as missing, which makes the model smaller.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> import_model(DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])).predict_one([0.9])
    'yes'
    """
    if dtype not in (None, "float32", "float64"):
        raise TreewrightError(f'dtype must be "float32", "float64" or None, not {dtype!r}.')
    if isinstance(model_or_path, Model):
        return model_or_path
    if isinstance(model_or_path, str | os.PathLike):
        return read_model(model_or_path)
    name = type(model_or_path).__name__
    with importing(name), reporting_damage(f"This {name}"):
        return _from_object(model_or_path, None if dtype is None else dtype == "float32", clip)


as_model = import_model


def as_forest(given: Any) -> Forest:
    """`as_model` for jobs on several trees. A tree is a forest of one, and a list of trees is their average."""
    models = [as_model(one) for one in given] if isinstance(given, list | tuple) and given else [as_model(given)]
    if len(models) == 1 and isinstance(models[0], Forest):
        return models[0]
    trees = [model for model in models if isinstance(model, Tree)]
    if len(trees) < len(models):
        raise TreewrightError(f"This needs a forest or trees, not a {type(models[0]).__name__}.")
    if len({(tree.schema.columns, tree.schema.target) for tree in trees}) > 1:
        raise TreewrightError("These trees have different columns, categories or classes. Fit them on one table.")
    return replace(Forest.of(trees), provenance=pooled([tree.provenance for tree in trees]))


def from_sklearn(estimator: Any) -> Tree | Forest:
    """Convert a fitted scikit-learn estimator or pipeline, as `import_model` does."""
    model = import_model(estimator)
    if not isinstance(model, Tree | Forest):
        raise TreewrightError(f"This {type(estimator).__name__} has no trees. Use import_model.")
    return model


def _packages(given: Any) -> set[str]:
    return {cls.__module__.partition(".")[0] for cls in type(given).__mro__}


def _from_object(given: Any, is_float32: bool | None = None, clip: bool = False) -> Model:
    packages = _packages(given)
    if "xgboost" in packages:
        from treewright.importers import xgboost

        return xgboost.from_object(given)
    if "lightgbm" in packages:
        from treewright.importers import lightgbm

        return lightgbm.from_object(given)
    if isinstance(getattr(given, "model_", None), Model):
        return given.model_
    if "treewright" in packages and hasattr(given, "fit"):
        raise TreewrightError(f"This {type(given).__name__} is not fitted. Call fit first.")
    if "sklearn" not in packages and not hasattr(given, "best_estimator_"):
        raise TreewrightError(
            f"Expected a model or a fitted tree or forest, not {type(given).__name__}. Fit one first."
        )
    transformers, last = _unwrapped(given)
    if last is given:
        return _from_scikit_learn(given)
    if not _packages(last) & {"sklearn", "treewright", "xgboost", "lightgbm"}:
        raise Refusal(f"it ends in a {type(last).__name__}, which is no model of scikit-learn, XGBoost or LightGBM")
    model = _from_object(last)
    if not transformers:
        return model
    from treewright.importers.pipelines import fold_pipeline

    return fold_pipeline(transformers, model, _packages(last), is_float32, clip)


def _unwrapped(given: Any) -> tuple[list[Any], Any]:
    """The transformers, and the estimator inside any searches and pipelines."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    transformers = []
    while True:
        if isinstance(given, FrozenEstimator):
            given = given.estimator
        elif hasattr(given, "best_estimator_"):
            given = given.best_estimator_
        elif isinstance(given, Pipeline):
            refuse_own_methods(given, "sklearn", "predict", "predict_proba")
            *steps, given = (step for _, step in given.steps)
            transformers += [step for step in steps if step is not None and not isinstance(step, str)]
        else:
            return transformers, given


def _from_scikit_learn(estimator: Any) -> Model:
    from treewright.importers import scikit_learn, scikit_learn_boosting

    for kinds, fitted, convert in (
        (scikit_learn.TREES, "tree_", scikit_learn.from_tree),
        (scikit_learn.FORESTS, "estimators_", scikit_learn.from_forest),
        (scikit_learn_boosting.GRADIENT, "estimators_", scikit_learn_boosting.from_gradient_boosting),
        (scikit_learn_boosting.HISTOGRAM, "n_iter_", scikit_learn_boosting.from_histogram_boosting),
    ):
        if isinstance(estimator, kinds):
            refuse_own_methods(estimator, "sklearn", "predict", "predict_proba", "decision_function")
            if not hasattr(estimator, fitted):
                raise Refusal("it is not fitted", "Call fit first")
            return convert(estimator)
    if hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions"):
        raise Refusal("the search has no best estimator", "Fit it, with refit=True")
    raise Refusal(f"{type(estimator).__name__} is not a decision tree, an average of trees or gradient boosting")
