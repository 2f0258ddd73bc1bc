"""Fit and score any of the book's models in the same way.

A model that can stop early takes `validation_data`. Its `stop_` then holds the options, such as a
number of epochs, that make it stop at the same place without any.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

Labelled = tuple[Any, np.ndarray]


class Attempt(NamedTuple):
    model: BaseEstimator | None
    risks: np.ndarray  # for the validation rows
    stop: dict[str, float]
    history: list[dict[str, float]]
    spread: float  # the standard deviation of a network's log odds in training, if it is not kept


def log_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(labels, -logits, logits), dtype=float).mean())


def fit_model(
    estimator: BaseEstimator, train: Labelled, dev: Labelled | None = None
) -> BaseEstimator:
    """Fit a copy on `train`. A model that can stop early watches `dev`."""
    return _fit(clone(estimator), train, dev)


def _fit(model: BaseEstimator, train: Labelled, dev: Labelled | None) -> BaseEstimator:
    if dev and has_fit_parameter(model, "validation_data"):
        return model.fit(*train, validation_data=dev)
    return model.fit(*train)


def attempt(estimator: BaseEstimator, train: Labelled, dev: Labelled, keep: bool) -> Attempt:
    """One fit of a search. The model itself, which can be large, comes back only to `keep`."""
    model = fit_model(estimator, train, dev)
    stop, history = getattr(model, "stop_", {}), getattr(model, "history_", [])
    spread = model.decision_function(train[0]).std() if history and not keep else 0.0
    return Attempt(model if keep else None, predict_risk(model, dev[0]), stop, history, spread)


def shares_features(estimator: BaseEstimator, grid: Iterable[str]) -> bool:
    """Whether it is a pipeline whose grid concerns only its last step, which is named `model`."""
    steps = estimator.steps if isinstance(estimator, Pipeline) else []
    return len(steps) > 1 and steps[-1][0] == "model" and all(k[:7] == "model__" for k in grid)


def attempts_along(
    pipeline: Pipeline, points: list[dict[str, Any]], train: Labelled, dev: Labelled, keep: bool
) -> list[Attempt]:
    """`attempt` at each point. The features are made once, and a regression starts from the
    last."""
    pipeline, found = clone(pipeline), []
    features, model = pipeline[:-1], pipeline[-1]
    train, dev = (features.fit_transform(*train), train[1]), (features.transform(dev[0]), dev[1])
    if "warm_start" in model.get_params() and hasattr(model, "alpha"):
        model.set_params(warm_start=True)
    for point in points:
        _fit(pipeline.set_params(**point)[-1], train, dev)
        stop = {f"model__{name}": at for name, at in getattr(model, "stop_", {}).items()}
        kept = Pipeline([*features.steps, ("model", deepcopy(model))]) if keep else None
        found.append(Attempt(kept, predict_risk(model, dev[0]), stop, [], 0.0))
    return found


def refit(estimator: BaseEstimator, train: Labelled, spread: float) -> BaseEstimator:
    """Fit a copy with no validation rows. A network takes the `spread` of its earlier attempts."""
    model = fit_model(estimator, train)
    return model.rescale(*train, spread) if spread else model


def predict_risk(model: BaseEstimator, inputs: Any) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(inputs)[:, 1].astype(np.float64)
    return expit(model.decision_function(inputs))
