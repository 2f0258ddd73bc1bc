"""Adam and AdaDelta, as Keras defines them, each in one pass over the weights.

Word vectors and the one-hot table are updated lazily: a word that is not in the batch keeps its
row and its running averages, and its row is not decayed.
"""

import numpy as np

from deeprlib.models.kernels import compiled
from deeprlib.models.network import BY_WORD, PENALISED, Weights

DEFAULT_RATES = {"adam": 1e-3, "adadelta": 1.0}
BETA_1, BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-7
RHO, ADADELTA_EPSILON = 0.95, 1e-6

f32 = np.float32


class Optimizer:
    """Updates `weights` in place. `decay` times a penalised weight is added to its gradient."""

    def __init__(self, weights: Weights, name: str, rate: float, decay: float) -> None:
        self.weights, self.name, self.rate, self.decay = weights, name, rate, decay
        self.averages = {key: np.zeros((2, value.size), f32) for key, value in weights.items()}
        self.steps = 0

    def step(self, gradients: Weights, words: np.ndarray) -> None:
        self.steps += 1
        update, rate = _adadelta, self.rate
        if self.name == "adam":
            update = _adam
            rate *= (1 - BETA_2**self.steps) ** 0.5 / (1 - BETA_1**self.steps)
        for key, gradient in gradients.items():
            rows = words
            if key not in BY_WORD:
                rows, gradient = np.zeros(1, np.int64), gradient.reshape(1, -1)
            decay = self.decay if key in PENALISED else 0
            weight, (a, b) = self.weights[key].reshape(-1), self.averages[key]
            update(weight, a, b, gradient, rows, f32(rate), f32(decay))


@compiled
def _flush(x: np.float32, tiny: float) -> np.float32:
    """A dead filter decays towards subnormal numbers, on which many CPUs are very slow."""
    return f32(0) if abs(x) < f32(tiny) else x


@compiled
def _adam(
    weight: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    gradient: np.ndarray,
    rows: np.ndarray,
    rate: np.float32,
    decay: np.float32,
) -> None:
    size = gradient.shape[1]
    for i in range(len(rows)):
        row = slice(rows[i] * size, (rows[i] + 1) * size)
        w, m, v = weight[row], mean[row], square[row]
        for k in range(size):
            g = gradient[i, k] + decay * w[k]
            m[k] = _flush(m[k] + (g - m[k]) * f32(1 - BETA_1), 1e-30)
            v[k] = _flush(v[k] + (g * g - v[k]) * f32(1 - BETA_2), 1e-30)
            w[k] = _flush(w[k] - rate * m[k] / (np.sqrt(v[k]) + f32(ADAM_EPSILON)), 1e-12)


@compiled
def _adadelta(
    weight: np.ndarray,
    square: np.ndarray,
    square_step: np.ndarray,
    gradient: np.ndarray,
    rows: np.ndarray,
    rate: np.float32,
    decay: np.float32,
) -> None:
    size, epsilon = gradient.shape[1], f32(ADADELTA_EPSILON)
    for i in range(len(rows)):
        row = slice(rows[i] * size, (rows[i] + 1) * size)
        w, v, u = weight[row], square[row], square_step[row]
        for k in range(size):
            g = gradient[i, k] + decay * w[k]
            v[k] = _flush(v[k] + (g * g - v[k]) * f32(1 - RHO), 1e-30)
            step = g * np.sqrt((u[k] + epsilon) / (v[k] + epsilon))
            u[k] = _flush(u[k] + (step * step - u[k]) * f32(1 - RHO), 1e-30)
            w[k] = _flush(w[k] - rate * step, 1e-12)
