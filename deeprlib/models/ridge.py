"""Logistic regressions whose weights are pulled towards a prior."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from deeprlib.models.network import log_loss

ROUNDS, STEPS_PER_ROUND = 6, 25


def blend(
    logits: np.ndarray, labels: np.ndarray, expected: Sequence[float], spread: float
) -> tuple[np.ndarray, float]:
    """A slope for each column of `logits`, and an intercept. One column makes it a calibration.

    The slopes leave the `expected` ones only as far as the rows justify, since a development
    split is often too small to fit them freely. `spread` is the prior's standard deviation.
    """
    centre = logits.mean(0)
    inputs = np.c_[logits - centre, np.ones(len(labels))]
    prior = np.append(expected, centre @ expected)
    penalty = np.full(len(prior), spread**-2)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = inputs @ weights, weights - prior
        value = log_loss(odds, labels) * len(labels) + penalty @ moved**2 / 2
        return value, (expit(odds) - labels) @ inputs + penalty * moved

    weights = minimize(loss, prior, jac=True, method="L-BFGS-B").x
    return weights[:-1], float(weights[-1] - centre @ weights[:-1])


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

    def spread(weights: np.ndarray) -> np.ndarray:
        return (weights[:own] + ties @ weights[own:]).astype(np.float32)

    def gather(rows: np.ndarray) -> np.ndarray:
        sums = rows.astype(np.float32) @ inputs
        return np.r_[sums, sums @ ties]

    def loss(
        scaled: np.ndarray, scale: np.ndarray, mean: np.ndarray, penalty: np.ndarray
    ) -> tuple[float, np.ndarray]:
        weights, middle = (scaled * scale)[:-1], scaled[-1] * scale[-1]
        odds = inputs @ spread(weights) + (middle - mean @ weights)
        errors = expit(odds) - labels
        value = log_loss(odds, labels) * len(labels) + penalty @ weights**2 / 2
        slopes = gather(errors) - mean * errors.sum() + penalty * weights
        return value, np.append(slopes, errors.sum()) * scale

    squares = inputs.power(2), (inputs @ ties.toarray()) ** 2
    weights, bias, penalties = np.zeros(len(groups)), logit(labels.mean()), first_penalties
    for turn in range(ROUNDS):
        risks = expit(inputs @ spread(weights) + bias)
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
    return spread(weights), float(bias)
