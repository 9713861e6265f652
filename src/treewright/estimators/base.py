"""The scikit-learn contract, written once. An estimator inherits its settings from a learner."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from treewright._runtime.arrays import Array
from treewright.data.tables import make_table, table_for


class Estimator(BaseEstimator):
    _task: str

    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        table = make_table(
            X,
            y,
            task=self._task,
            sample_weight=sample_weight,
            class_weight=getattr(self, "class_weight", None),
            categorical_features=self.categorical_features,
            keep_identifiers=self.keep_identifiers,
        )
        self.model_ = self.learn(table, None if X_val is None else table_for(table.schema, X_val, y_val))
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(X, self.n_jobs)


class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict_proba(X, self.n_jobs)


class Regressor(RegressorMixin, Estimator):
    _task = "regression"
