"""Logistic regressions whose weights are pulled towards a prior."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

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


def grouped_ridge(
    inputs: sparse.csr_matrix,
    ties: sparse.csr_matrix,
    labels: np.ndarray,
    groups: np.ndarray,
    first_penalties: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Weights, of the form `own + ties @ shared`, and a bias.

    `groups` numbers the L2 penalty of each own weight, then of each shared one. The penalties are
    learned from the training rows by MacKay's evidence updates, on the Hessian's diagonal.
    """
    ties, own = ties.astype(np.float32), inputs.shape[1]

    def combined(weights: np.ndarray) -> np.ndarray:
        return (weights[:own] + ties @ weights[own:]).astype(np.float32)

    def gather(rows: np.ndarray) -> np.ndarray:
        sums = rows.astype(np.float32) @ inputs
        return np.r_[sums, sums @ ties]

    def loss(
        scaled: np.ndarray, scale: np.ndarray, mean: np.ndarray, penalty: np.ndarray
    ) -> tuple[float, np.ndarray]:
        weights, middle = (scaled * scale)[:-1], scaled[-1] * scale[-1]
        odds = inputs @ combined(weights) + (middle - mean @ weights)
        errors = expit(odds) - labels
        value = log_loss(odds, labels) * len(labels) + penalty @ weights**2 / 2
        slopes = gather(errors) - mean * errors.sum() + penalty * weights
        return value, np.append(slopes, errors.sum()) * scale

    squares = inputs.power(2), (inputs @ ties.toarray()) ** 2
    weights, bias, penalties = np.zeros(len(groups)), logit(labels.mean()), first_penalties
    for turn in range(ROUNDS):
        risks = expit(inputs @ combined(weights) + bias)
        variances = (risks * (1 - risks)).astype(np.float32)
        total = variances.sum()
        mean = gather(variances) / total
        curvature = np.concatenate([variances @ part for part in squares]) - total * mean**2
        curvature = curvature.clip(0)
        if turn:
            settled = curvature / (curvature + penalties[groups])
            used, size = (np.bincount(groups, x, len(penalties)) for x in (settled, weights**2))
            penalties = (used + 1) / (size + 1 / first_penalties)
        # With centred inputs, each scaled by its curvature, L-BFGS needs few steps.
        scale = np.append(curvature + penalties[groups], total) ** -0.5
        start = np.append(weights, bias + mean @ weights) / scale
        arguments, options = (scale, mean, penalties[groups]), {"maxiter": STEPS_PER_ROUND}
        found = minimize(loss, start, arguments, "L-BFGS-B", jac=True, options=options).x * scale
        weights, bias = found[:-1], found[-1] - mean @ found[:-1]
    return combined(weights), float(bias)
