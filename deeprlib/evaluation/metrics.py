"""Metrics of predicted risks, with intervals from a bootstrap over patients."""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

METRICS = ("accuracy", "auroc", "auprc", "max_f1", "brier", "log_loss")
SUREST = 1e-6  # no risk is taken as nearer than this to 0 or 1


def number(value: float, spec: str = ".3f") -> str:
    """With a true minus sign, and with no sign on what rounds to zero."""
    text = format(value, spec)
    return text.lstrip("+-") if not text.strip("+-0.%") else text.replace("-", "−")


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{number(self.value, spec or '.3f')} ({self.interval(spec or '.3f')})"

    def interval(self, spec: str) -> str:
        """A verdict turns on which side of zero an end lies, so rounding must not hide that."""
        ends = [
            f"just {'over' if end > 0 else 'under'} 0"
            if end and not number(end, spec).strip("0.%")
            else number(end, spec)
            for end in (self.low, self.high)
        ]
        return " to ".join(ends)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)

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


def log_losses(labels: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """For each row, minus the log of the chance that its risk gave to what happened."""
    return -np.log(np.where(labels, risks, 1 - risks).clip(SUREST, 1))


def fit_numbers(rows: int, folds: np.ndarray | None, runs: np.ndarray | None = None) -> np.ndarray:
    """For each row, the fit that gave its risk, numbered from 0."""
    fold, run = (np.zeros(rows, int) if part is None else part for part in (folds, runs))
    return np.unique(run * (fold.max(initial=0) + 1) + fold, return_inverse=True)[1]


def rank_within(risks: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
    """Each risk's place from 0 to 1 in its own fold, since two fits' risks cannot be compared."""
    table = pl.DataFrame({"risk": risks, "fit": fit_numbers(len(risks), folds)})
    return table.select(((pl.col("risk").rank() - 0.5) / pl.len()).over("fit"))["risk"].to_numpy()


def score(
    labels: np.ndarray,
    risks: np.ndarray,
    patient_ids: pl.Series | None = None,
    resamples: int = 0,
    seed: int = 0,
    folds: np.ndarray | None = None,
    runs: np.ndarray | None = None,
) -> Scores:
    """Score `risks`, resampling whole patients, whose rows are not independent.

    The same patients and seed give the same resamples, which is what pairs two models. Given each
    row's fold, a metric is the mean of those within folds. Given its run, numbered from 0, the
    runs are averaged, and are resampled as well.
    """
    fit = fit_numbers(len(labels), folds, runs)
    order = np.lexsort((-risks, fit))
    bounds = np.searchsorted(fit[order], np.arange(fit.max() + 2))
    patient = np.arange(len(labels))
    if patient_ids is not None:
        patient = patient_ids.rank("dense").to_numpy().astype(np.int64) - 1
    labels, risks = labels[order].astype(np.float64), risks[order].astype(np.float64)
    sample = labels, risks, log_losses(labels, risks), patient[order]
    run = np.zeros(len(bounds) - 1, int) if runs is None else runs[order][bounds[:-1]]
    random = np.random.default_rng(seed)

    def copies(things: int, draw: int) -> np.ndarray:
        drawn = random.integers(things, size=things) if draw else np.arange(things)
        return np.bincount(drawn, minlength=things)

    patients, numbers = patient.max() + 1, range(resamples + 1)
    by_fit = np.array([_by_fit(*sample, bounds, copies(patients, draw)) for draw in numbers])
    weights = np.array([copies(run.max() + 1, draw)[run] for draw in numbers])[:, :, None]
    # A fold that holds one outcome only has no AUROC, and is left out of that mean.
    with np.errstate(invalid="ignore"):
        return Scores(np.nansum(by_fit * weights, 1) / (np.isfinite(by_fit) * weights).sum(1))


@numba.njit(cache=True)
def _by_fit(
    labels: np.ndarray,
    risks: np.ndarray,
    losses: np.ndarray,
    patient: np.ndarray,
    bounds: np.ndarray,
    copies: np.ndarray,
) -> np.ndarray:
    found = np.empty((len(bounds) - 1, len(METRICS)))
    for fit in range(len(found)):
        rows = slice(bounds[fit], bounds[fit + 1])
        found[fit] = _measure(labels[rows], risks[rows], losses[rows], copies[patient[rows]])
    return found


@numba.njit(cache=True, error_model="numpy")
def _measure(
    labels: np.ndarray, risks: np.ndarray, losses: np.ndarray, weights: np.ndarray
) -> tuple[float, ...]:
    """`METRICS` in one pass down the rows, sorted by falling risk. Ties share a threshold."""
    rows, positives = weights.sum(), (weights * labels).sum()
    hits = misses = hits_before = misses_before = 0.0
    correct = area = precision = best_f1 = squared_error = loss = 0.0
    for row in range(len(labels)):
        weight, label = weights[row], labels[row]
        hits += weight * label
        misses += weight * (1 - label)
        correct += weight * ((risks[row] > 0.5) == (label == 1))
        squared_error += weight * (risks[row] - label) ** 2
        loss += weight * losses[row]
        if (row + 1 == len(labels) or risks[row + 1] != risks[row]) and hits + misses > 0:
            area += (misses - misses_before) * (hits + hits_before) / 2
            precision += (hits - hits_before) * hits / (hits + misses)
            best_f1 = max(best_f1, 2 * hits / (hits + misses + positives))
            hits_before, misses_before = hits, misses
    auroc = area / (positives * (rows - positives))
    return correct / rows, auroc, precision / positives, best_f1, squared_error / rows, loss / rows


def verdict(*differences: Estimate, above: float = 0) -> str:
    """Judge the claim that every one of `differences` exceeds `above`, by their intervals."""
    if all(difference.low > above for difference in differences):
        return "holds"
    if any(difference.high < above for difference in differences):
        return "does not hold"
    return "cannot tell"
