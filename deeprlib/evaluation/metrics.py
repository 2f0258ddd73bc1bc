"""Metrics of predicted risks, with intervals from a bootstrap over patients."""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

METRICS = ("accuracy", "auroc", "auprc", "max_f1", "brier")


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})".replace("-", "−")

    @property
    def sign(self) -> int:
        """1 or -1 when the whole interval is on that side of zero, else 0."""
        return int(self.low > 0) - int(self.high < 0)


@dataclass(frozen=True, eq=False)
class Scores:
    """Each metric on the sample (row 0) and on its resamples. Subtract for paired differences."""

    draws: np.ndarray

    def __sub__(self, other: "Scores") -> "Scores":
        return Scores(self.draws - other.draws)

    def __getitem__(self, metric: str) -> Estimate:
        column = self.draws[:, METRICS.index(metric)]
        resampled = column[1:][np.isfinite(column[1:])]
        low, high = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else (np.nan, np.nan)
        return Estimate(float(column[0]), float(low), float(high))

    def standard_error(self, metric: str) -> float:
        return float(np.nanstd(self.draws[1:, METRICS.index(metric)]))


def score(
    labels: np.ndarray,
    risks: np.ndarray,
    patient_ids: pl.Series | None = None,
    resamples: int = 0,
    seed: int = 0,
) -> Scores:
    """Score `risks`, resampling whole patients, whose rows are not independent.

    The same patients and seed give the same resamples, which is what pairs two models.
    """
    order = np.argsort(-risks, kind="stable")
    patient = np.arange(len(labels))
    if patient_ids is not None:
        patient = patient_ids.rank("dense").to_numpy().astype(np.int64) - 1
    sample = labels[order].astype(np.float64), risks[order].astype(np.float64)
    patient, patients = patient[order], patient.max() + 1
    random = np.random.default_rng(seed)
    draws = [_measure(*sample, patient, np.ones(patients, np.int64))]
    for _ in range(resamples):
        copies = np.bincount(random.integers(patients, size=patients), minlength=patients)
        draws.append(_measure(*sample, patient, copies))
    return Scores(np.array(draws))


@numba.njit(cache=True, error_model="numpy")
def _measure(
    labels: np.ndarray, risks: np.ndarray, patient: np.ndarray, copies: np.ndarray
) -> tuple[float, ...]:
    """`METRICS` in one pass down the rows, sorted by falling risk. Ties share a threshold."""
    weights = copies[patient]
    rows, positives = weights.sum(), (weights * labels).sum()
    hits = misses = hits_before = misses_before = 0.0
    correct = area = precision = best_f1 = squared_error = 0.0
    for row in range(len(labels)):
        weight, label = weights[row], labels[row]
        hits += weight * label
        misses += weight * (1 - label)
        correct += weight * ((risks[row] > 0.5) == (label == 1))
        squared_error += weight * (risks[row] - label) ** 2
        if (row + 1 == len(labels) or risks[row + 1] != risks[row]) and hits + misses > 0:
            area += (misses - misses_before) * (hits + hits_before) / 2
            precision += (hits - hits_before) * hits / (hits + misses)
            best_f1 = max(best_f1, 2 * hits / (hits + misses + positives))
            hits_before, misses_before = hits, misses
    auroc = area / (positives * (rows - positives))
    return correct / rows, auroc, precision / positives, best_f1, squared_error / rows
