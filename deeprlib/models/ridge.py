"""Logistic regressions whose weights are pulled towards a prior."""

from collections.abc import Sequence
from typing import Self

import numba
import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin

from deeprlib.models.fitting import log_loss

ROUNDS, STEPS_PER_ROUND = 6, 25


def small_logistic(
    inputs: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray | float = 0.0,
    penalties: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The weights of a few columns, added to `offsets`. scikit-learn's regression has no offset."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ weights + offsets
        value = log_loss(odds, labels) * len(labels) + np.sum(penalties * weights**2) / 2
        return value, (expit(odds) - labels) @ inputs + penalties * weights

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="BFGS").x


def level(odds: np.ndarray, labels: np.ndarray) -> float:
    """What to add to these log odds, so that the mean risk is the rate of the outcome."""
    return float(small_logistic(np.ones((len(odds), 1)), labels, odds)[0])


def blend(
    logits: np.ndarray, labels: np.ndarray, expected: Sequence[float], spread: float
) -> np.ndarray:
    """A slope for each column of `logits`, which leaves the `expected` one as the rows justify.

    `spread` is the prior's standard deviation.
    """
    inputs = np.c_[logits - logits.mean(0), np.ones(len(labels))]
    penalties = np.append(np.full(len(expected), spread**-2), 0)
    return expected + small_logistic(inputs, labels, logits @ expected, penalties)[:-1]


class Columns:
    """A regression's inputs. The weights of the `sparse_columns` are `own + ties @ shared`."""

    def __init__(
        self,
        sparse_columns: sparse.csr_matrix,
        ties: sparse.csr_matrix | None = None,
        dense: np.ndarray | None = None,
    ) -> None:
        rows, self.own = sparse_columns.shape
        self.inputs = sparse_columns
        self.ties = sparse.csr_matrix((self.own, 0) if ties is None else ties, dtype=np.float32)
        self.dense = np.empty((rows, 0), np.float32) if dense is None else dense
        self.tied = sum(self.ties.shape)
        self.width = self.tied + self.dense.shape[1]
        # Unsigned indices spare Numba its check for negative ones.
        columns = self.inputs.indices.view(f"u{self.inputs.indices.itemsize}")
        self._entries = self.inputs.data, columns, self.inputs.indptr.astype(np.uint64)
        self._other_squares = (self.inputs @ self.ties.toarray()) ** 2, self.dense**2

    def combined(self, weights: np.ndarray) -> np.ndarray:
        return (weights[: self.own] + self.ties @ weights[self.own : self.tied]).astype(np.float32)

    def times(self, weights: np.ndarray) -> np.ndarray:
        return _row_sums(*self._entries, self.combined(weights)) + self.dense @ weights[self.tied :]

    def sums(self, rows: np.ndarray) -> np.ndarray:
        """Each column's sum, with these weights on the rows."""
        sums = rows.astype(np.float32) @ self.inputs
        return np.r_[sums, sums @ self.ties, rows @ self.dense]

    def sums_of_squares(self, rows: np.ndarray) -> np.ndarray:
        own = _square_sums(*self._entries, rows, self.own)
        return np.concatenate([own, *(rows @ part for part in self._other_squares)])


@numba.njit(cache=True, fastmath={"reassoc"})
def _row_sums(
    values: np.ndarray, columns: np.ndarray, bounds: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`matrix @ weights`. SciPy's adds one term at a time, which takes twice as long."""
    sums = np.empty(len(bounds) - 1, np.float32)
    for row in range(len(sums)):
        total = np.float32(0)
        for entry in range(bounds[row], bounds[row + 1]):
            total += values[entry] * weights[columns[entry]]
        sums[row] = total
    return sums


@numba.njit(cache=True)
def _square_sums(
    values: np.ndarray, columns: np.ndarray, bounds: np.ndarray, weights: np.ndarray, width: int
) -> np.ndarray:
    """`weights @ matrix.power(2)`, without a copy of the matrix."""
    sums = np.zeros(width, values.dtype)
    for row, weight in enumerate(weights):
        for entry in range(bounds[row], bounds[row + 1]):
            sums[columns[entry]] += weight * values[entry] ** 2
    return sums


class Descent:
    """L-BFGS on centred columns, each scaled by its curvature, so that it needs few steps."""

    def __init__(self, columns: Columns, odds: np.ndarray) -> None:
        self.columns, risks = columns, expit(odds)
        variances = (risks * (1 - risks)).astype(np.float32)
        self.total = variances.sum()
        self.mean = columns.sums(variances) / self.total
        self.curvature = (columns.sums_of_squares(variances) - self.total * self.mean**2).clip(0)

    def run(
        self,
        weights: np.ndarray,
        bias: float,
        offsets: np.ndarray | float,
        labels: np.ndarray,
        penalty: np.ndarray,
        **options: float,
    ) -> tuple[np.ndarray, float]:
        mean, scale = self.mean, np.append(self.curvature + penalty, self.total) ** -0.5

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights, middle = (scaled * scale)[:-1], scaled[-1] * scale[-1]
            odds = self.columns.times(weights) + offsets + (middle - mean @ weights)
            errors = expit(odds) - labels
            value = log_loss(odds, labels) * len(labels) + penalty @ weights**2 / 2
            slopes = self.columns.sums(errors) - mean * errors.sum() + penalty * weights
            return value, np.append(slopes, errors.sum()) * scale

        start = np.append(weights, bias + mean @ weights) / scale
        found = minimize(loss, start, method="L-BFGS-B", jac=True, options=options).x * scale
        return found[:-1], float(found[-1] - mean @ found[:-1])


def grouped_ridge(
    columns: Columns,
    offsets: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    first_penalties: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The weights, own, shared and dense in turn, and a bias. `groups` numbers each one's penalty.

    The penalties are learned from the training rows by MacKay's evidence updates, on the Hessian's
    diagonal.
    """
    weights, bias, penalties = np.zeros(columns.width), level(offsets, labels), first_penalties
    for turn in range(ROUNDS):
        descent = Descent(columns, columns.times(weights) + offsets + bias)
        if turn:
            settled = descent.curvature / (descent.curvature + penalties[groups])
            used, size = (np.bincount(groups, x, len(penalties)) for x in (settled, weights**2))
            penalties = (used + 1) / (size + 1 / first_penalties)
        weights, bias = descent.run(
            weights, bias, offsets, labels, penalties[groups], maxiter=STEPS_PER_ROUND
        )
    return weights, bias


class SparseLogistic(ClassifierMixin, BaseEstimator):
    """The model of scikit-learn's `LogisticRegression`, in fewer steps on many sparse rows."""

    def __init__(self, alpha: float = 1.0, warm_start: bool = False) -> None:
        self.alpha = alpha
        self.warm_start = warm_start

    def fit(self, inputs: sparse.csr_matrix, labels: np.ndarray) -> Self:
        columns, self.classes_ = Columns(inputs), np.arange(2)
        if not (self.warm_start and hasattr(self, "coef_")):
            self.coef_, self.intercept_ = np.zeros(columns.width), float(logit(labels.mean()))
        descent = Descent(columns, self.decision_function(inputs))
        penalty = np.full(columns.width, float(self.alpha))
        self.coef_, self.intercept_ = descent.run(
            self.coef_, self.intercept_, 0.0, labels, penalty, ftol=1e-6
        )
        return self

    def decision_function(self, inputs: sparse.csr_matrix) -> np.ndarray:
        return (inputs @ self.coef_.astype(np.float32)).astype(float) + self.intercept_

    def predict_proba(self, inputs: sparse.csr_matrix) -> np.ndarray:
        return expit(np.outer(self.decision_function(inputs), [-1, 1]))
