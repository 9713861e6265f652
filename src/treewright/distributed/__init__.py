"""Forests and predictions on Dask. Estimators and models use this package when they are given Dask data."""

from treewright._runtime.lazy import lazy_names

__all__, __getattr__, __dir__ = lazy_names(__name__, {"distributed.prediction": ["predict", "predict_proba"]})
