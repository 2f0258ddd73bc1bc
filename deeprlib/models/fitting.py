"""Fit and score any of the book's models in the same way."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter


def fit_model(
    estimator: BaseEstimator, train: tuple[Any, np.ndarray], dev: tuple[Any, np.ndarray]
) -> BaseEstimator:
    """Fit a copy on `train`. A model that can stop early watches `dev`."""
    if has_fit_parameter(estimator, "validation_data"):
        return clone(estimator).fit(*train, validation_data=dev)
    return clone(estimator).fit(*train)


def predict_risk(model: BaseEstimator, inputs: Any) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(inputs)[:, 1].astype(np.float64)
    return expit(model.decision_function(inputs))
