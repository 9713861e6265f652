"""The scikit-learn front: each estimator is a learner with `fit` and `predict`."""
