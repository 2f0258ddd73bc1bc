"""Whether risks mean what they say."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

from deeprlib.evaluation.metrics import SUREST, Estimate, fit_numbers
from deeprlib.evaluation.rates import Z
from deeprlib.models.ridge import level, small_logistic

# Standard errors by which a slope must clear zero. Two would let too much through, since the same
# rows chose the model's settings, and would leave the slope itself too uncertain to use.
CLEARLY = 3


class Calibration(NamedTuple):
    slope: Estimate  # 1 is right; less means that the risks are too extreme
    intercept: Estimate  # 0 is right; less means that they are too high overall


def log_odds(risks: np.ndarray) -> np.ndarray:
    return logit(risks.clip(SUREST, 1 - SUREST))


def calibration(
    labels: np.ndarray,
    risks: np.ndarray,
    patient_ids: pl.Series,
    folds: np.ndarray | None = None,
    runs: np.ndarray | None = None,
) -> Calibration:
    """Regress the outcome on the log odds. The intercept is fitted with the slope held at 1.

    Each fold has a level of its own, so the slope is the mean of those within folds, weighted by
    their precision. A plain mean would be ruled by a fold whose risks are too alike to have one.
    """
    odds, fit = log_odds(risks), fit_numbers(len(labels), folds, runs)
    patient = patient_ids.rank("dense").to_numpy()
    run = np.zeros_like(fit) if runs is None else runs
    centred = odds - (np.bincount(fit, odds) / np.bincount(fit))[fit]
    slope = Estimate(np.nan, np.nan, np.nan)
    if np.ptp(centred) > 1e-9:
        inputs = np.c_[centred, np.eye(fit.max() + 1)[fit]]
        slope = _first_weight(inputs, 0 * odds, labels, patient, run)
    return Calibration(slope, _first_weight(np.ones((len(odds), 1)), odds, labels, patient, run))


def recalibration(
    labels: np.ndarray,
    risks: np.ndarray,
    patient_ids: pl.Series,
    folds: np.ndarray | None = None,
    clearly: float = CLEARLY,
) -> tuple[float, float] | None:
    """The slope and intercept that mend the log odds of these held-out risks.

    None if the risks cannot be told from a constant.
    """
    slope = calibration(labels, risks, patient_ids, folds).slope
    if not slope.value > clearly * (slope.high - slope.value) / Z:
        return None
    return slope.value, level(slope.value * log_odds(risks), labels)


def _first_weight(
    inputs: np.ndarray,
    offsets: np.ndarray,
    labels: np.ndarray,
    patient: np.ndarray,
    run: np.ndarray,
) -> Estimate:
    """Of a logistic regression, with a sandwich interval in which patients and runs are draws."""
    weights = small_logistic(inputs, labels, offsets)
    fitted = expit(inputs @ weights + offsets)
    bread = np.linalg.pinv(inputs.T * (fitted * (1 - fitted)) @ inputs)
    influence = (labels - fitted) * (inputs @ bread[0])
    error = np.linalg.norm(np.r_[np.bincount(patient, influence), np.bincount(run, influence)])
    return Estimate(*(float(weights[0] + side * Z * error) for side in (0, -1, 1)))
