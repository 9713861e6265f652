"""The scikit-learn contract, written once. An estimator holds the settings of a learner, which does the work."""

import warnings
from dataclasses import fields
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.make_table import make_table, table_for, validation_table
from treewright.data.table import Table
from treewright.evaluation.leakage import note_leaks_at_roots
from treewright.learners.base import Learner
from treewright.learners.recording import recorded
from treewright.model.base import Model


def warn_of_column_vector(y: Any) -> None:
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)


class Estimator(BaseEstimator):
    """Everything fitted follows from `model_`, so a `partial_fit` need only set that."""

    _task: ClassVar[str]
    _learner_class: ClassVar[type[Learner]]
    _settings_class: ClassVar[type[Learner]]
    model_: Model
    n_jobs: int | None

    if TYPE_CHECKING:

        def __init__(self, *args: Any, **settings: Any) -> None: ...

    def __init_subclass__(
        cls, learner: type[Learner] | None = None, settings: type[Learner] | None = None, **options: Any
    ) -> None:
        """Take the signature, defaults and help from the `learner`, or from `settings` where there are more."""
        super().__init_subclass__(**options)
        if learner is not None:
            cls._learner_class, cls._settings_class = learner, settings or learner
            # A dataclass's `__init__` only stores its arguments, which is what scikit-learn asks for.
            cls.__init__ = cls._settings_class.__init__  # type: ignore[method-assign]
            for each in fields(cls._settings_class):
                setattr(cls, each.name, each.default)
        if cls.__doc__ and hasattr(cls, "_settings_class"):
            entries = [
                f"{each.name} : default={each.default!r}\n    {each.metadata['help']}"
                for each in fields(cls._settings_class)
            ]
            cls.__doc__ = "\n".join([cleandoc(cls.__doc__), "", "Parameters", "----------", *entries])

    def _make_learner(self) -> Any:
        """A learner with the settings as they are now, since `set_params` may change them at any time."""
        values = {each.name: getattr(self, each.name) for each in fields(self._learner_class)}
        inner = {name: value._make_learner() for name, value in values.items() if isinstance(value, Estimator)}
        return self._learner_class(**values | inner)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from a frame, array or list of rows. Categories and missing values need no encoding.

        `X_val` and `y_val` are validation rows, for the kinds of pruning that use held-out rows.
        """
        if (X_val is None) != (y_val is None):
            raise TreewrightError("X_val and y_val go together. Pass both, or neither.")
        warn_of_column_vector(y)
        learner = self._make_learner()
        table = make_table(X, y, task=self._task, sample_weight=sample_weight, **learner.table_settings())
        validation = None if X_val is None else validation_table(table, X_val, y_val)
        self._fit_table(learner, table, validation)
        self.model_ = recorded(self.model_, learner, table, validation)
        note_leaks_at_roots(self.model_, table)
        return self

    def _fit_table(self, learner: Any, table: Table, validation: Table | None) -> None:
        self.model_ = learner.learn(table, validation)

    def predict(self, X: Any) -> Array:
        """Predict a label or number for each row. Columns are matched by name, and untested ones may be absent."""
        return self._model.predict(X, self.n_jobs)

    def predict_one(self, row: Any) -> Any:
        """Predict the label or number for one row, given as a dict or as a sequence in column order."""
        return self._model.predict_one(row)

    def apply(self, X: Any) -> Array:
        """Return the number of each row's leaf, as views print it. An ensemble gives a column for each tree."""
        return self._model.apply(X, self.n_jobs)

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Array]:
        """The rows that have a target, and the model's answers to them."""
        model = self._model
        table = table_for(model.schema, X, y, sample_weight, model.used_columns, strict=False)
        if not len(table):
            raise TreewrightError("No row has a value for the target, so there is nothing to score.")
        return table, model.answers(table.values, self.n_jobs)

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    @property
    def n_features_in_(self) -> int:
        """The number of columns given to `fit`, including identifiers."""
        return self._model.schema.n_inputs

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns given to `fit`, including identifiers. It is absent if they had no names."""
        schema = self._model.schema
        if not schema.named:
            raise AttributeError("feature_names_in_")
        return np.array(schema.input_names, dtype=object)

    @property
    def feature_importances_(self) -> Array:
        """Each input column's share of the total decrease in impurity. It is 0 for a column that was left out."""
        from treewright.explanation.importance import by_impurity

        shares, schema = by_impurity(self._model), self._model.schema
        if shares is None:
            raise AttributeError("feature_importances_")
        return np.bincount(schema.positions, shares, schema.n_inputs)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        from treewright.views.notebook import bundle

        return bundle(self.model_, repr(self))


class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    @property
    def classes_(self) -> Array:
        """The class labels in sorted order."""
        return self._model.schema.classes

    def predict_proba(self, X: Any) -> Array:
        """Predict each row's class probabilities, in the order of `classes_`."""
        return self._model.predict_proba(X, self.n_jobs)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label."""
        table, answers = self._scored(X, y, sample_weight)
        return float(np.average(answers == table.target, weights=table.weights))


class Regressor(RegressorMixin, Estimator):
    _task = "regression"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R squared on the rows that have a target."""
        from sklearn.metrics import r2_score

        table, answers = self._scored(X, y, sample_weight)
        return float(r2_score(table.target, answers, sample_weight=table.weights))
