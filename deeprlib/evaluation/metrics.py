"""Metrics of predicted risks, with intervals from a bootstrap over patients."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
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

    def __neg__(self) -> Estimate:
        return Estimate(-self.value, -self.high, -self.low)

    @property
    def sign(self) -> int:
        """1 or -1 when the whole interval is on that side of zero, else 0."""
        return int(self.low > 0) - int(self.high < 0)


@dataclass(frozen=True, eq=False)
class Scores:
    """Each metric on the sample (row 0) and on its resamples. Subtract for paired differences."""

    draws: np.ndarray

    def __sub__(self, other: Scores) -> Scores:
        return Scores((self.draws - other.draws).round(12))  # or a rounding error can be a lead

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
    patients, of_runs = _resamples(int(patient.max()) + 1, int(run.max()) + 1, resamples, seed)
    fits = ([part[start:stop] for part in sample] + [patients] for start, stop in pairwise(bounds))
    by_fit = np.array([_measure(*fit) for fit in fits])
    weights = of_runs[run, None]
    # A fold that holds one outcome only has no AUROC, and is left out of that mean.
    with np.errstate(invalid="ignore"):
        return Scores((np.nansum(by_fit * weights, 0) / (np.isfinite(by_fit) * weights).sum(0)).T)


@lru_cache(maxsize=1)  # the models of one comparison ask for the same ones in turn
def _resamples(patients: int, runs: int, resamples: int, seed: int) -> list[np.ndarray]:
    """The copies of each patient, and of each run, with a column for the sample and each draw."""
    random = np.random.default_rng(seed)
    copies = [np.ones((resamples + 1, things), np.uint8) for things in (patients, runs)]
    for draw in (*copies[0][1:], *copies[1][1:]):
        draw[:] = np.bincount(random.integers(len(draw), size=len(draw)), minlength=len(draw))
    return [np.ascontiguousarray(part.T) for part in copies]


@numba.njit(cache=True, error_model="numpy")
def _measure(
    labels: np.ndarray,
    risks: np.ndarray,
    losses: np.ndarray,
    patient: np.ndarray,
    copies: np.ndarray,
) -> np.ndarray:
    """`METRICS` for all draws, in one pass down the sorted rows. Ties share a threshold."""
    draws = copies.shape[1]
    positives, hits, misses, hits_before, misses_before = np.zeros((5, draws))
    correct, area, precision, best_f1, squared_error, loss = np.zeros((6, draws))
    for case in np.flatnonzero(labels):
        positives += copies[patient[case]]
    new_hit = False
    for row, label in enumerate(labels):
        weights, flagged = copies[patient[row]], hits if label else misses
        right, error = (risks[row] > 0.5) == (label == 1), (risks[row] - label) ** 2
        lost, new_hit = losses[row], new_hit or label == 1
        for d in range(draws):
            flagged[d] += weights[d]
            correct[d] += weights[d] * right
            squared_error[d] += weights[d] * error
            loss[d] += weights[d] * lost
        if row + 1 < len(labels) and risks[row + 1] == risks[row]:
            continue
        for d in range(draws):
            area[d] += (misses[d] - misses_before[d]) * (hits[d] + hits_before[d]) / 2
            misses_before[d] = misses[d]
        if not new_hit:  # the rest cannot change, and dividing is slow
            continue
        new_hit = False
        for d in range(draws):
            precision[d] += (hits[d] - hits_before[d]) * hits[d] / max(hits[d] + misses[d], 1)
            hits_before[d] = hits[d]
        for d in range(draws):
            f1 = 2 * hits[d] / max(hits[d] + misses[d] + positives[d], 1)
            best_f1[d] = f1 if f1 > best_f1[d] else best_f1[d]
    rows, auroc = hits + misses, area / (hits * misses)
    found = correct / rows, auroc, precision / hits, best_f1, squared_error / rows, loss / rows
    return np.vstack(found)


def verdict(*differences: Estimate, above: float = 0) -> str:
    """Judge the claim that every one of `differences` exceeds `above`, by their intervals."""
    if all(difference.low > above for difference in differences):
        return "holds"
    if any(difference.high < above for difference in differences):
        return "does not hold"
    return "cannot tell"
