"""Whether risks mean what they say."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, logit

from deeprlib.evaluation.metrics import Estimate
from deeprlib.evaluation.rates import Z


class Calibration(NamedTuple):
    slope: Estimate  # 1 is right; less means that the risks are too extreme
    intercept: Estimate  # 0 is right; less means that they are too high overall


def calibration(labels: np.ndarray, risks: np.ndarray, patient_ids: pl.Series) -> Calibration:
    """Regress the outcome on the log odds. The intercept is fitted with the slope held at 1."""
    odds, ones = logit(risks.clip(1e-6, 1 - 1e-6)), np.ones((len(risks), 1))
    patient = patient_ids.rank("dense").to_numpy()
    slope = _first_weight(np.c_[odds - odds.mean(), ones], 0 * odds, labels, patient)
    return Calibration(slope, _first_weight(ones, odds, labels, patient))


def _first_weight(
    inputs: np.ndarray, offsets: np.ndarray, labels: np.ndarray, patient: np.ndarray
) -> Estimate:
    """Of a logistic regression, with a sandwich interval that treats each patient as one draw."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ weights + offsets
        return (np.logaddexp(0, odds) - labels * odds).sum(), (expit(odds) - labels) @ inputs

    weights = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="BFGS").x
    fitted = expit(inputs @ weights + offsets)
    bread = np.linalg.pinv(inputs.T * (fitted * (1 - fitted)) @ inputs)
    error = float(np.linalg.norm(np.bincount(patient, (labels - fitted) * (inputs @ bread[0]))))
    return Estimate(float(weights[0]), weights[0] - Z * error, weights[0] + Z * error)
