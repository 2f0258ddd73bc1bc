"""Minibatch descent by Adam or AdaDelta, as Keras defines them, in one pass over the weights.

Word vectors and the one-hot table are updated lazily: a word that is not in the batch keeps its
row and its running averages, and its row is not decayed.
"""

from collections.abc import Callable, Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from deeprlib.models.fast.kernels import compiled
from deeprlib.models.fast.network import BY_WORD, PENALISED, Network
from deeprlib.models.fitting import Labelled
from deeprlib.sentences.corpus import Sentences

DEFAULT_RATES = {"adam": 1e-3, "adadelta": 1.0}
BETA_1, BETA_2, ADAM_EPSILON = 0.9, 0.999, 1e-7
RHO, ADADELTA_EPSILON = 0.95, 1e-6

f32 = np.float32

Epoch = Callable[[Iterable[Labelled]], list[float]]
"""Trains a network in place, a step for each batch, and returns each one's summed log loss."""


class StepOptions(NamedTuple):
    """How to minimise the mean log loss plus `decay / 2` times the squared penalised weights."""

    optimizer: str
    rate: float
    decay: float
    dropout: float


def fast_epoch(network: Network, options: StepOptions, rng: np.random.Generator) -> Epoch:
    averages = {key: np.zeros((2, value.size), f32) for key, value in network.weights.items()}
    steps, adam = count(1), options.optimizer == "adam"

    def step(sentences: Sentences, labels: np.ndarray) -> float:
        draws = rng.random((len(labels), len(network.filter_widths)), f32)
        keep = (draws >= options.dropout) * f32(1 / (1 - options.dropout))
        loss, gradients, words = network.gradients(sentences, labels, keep)
        t = next(steps)
        rate = options.rate * ((1 - BETA_2**t) ** 0.5 / (1 - BETA_1**t) if adam else 1)
        for key, gradient in gradients.items():
            rows = words
            if key not in BY_WORD:
                rows, gradient = np.zeros(1, np.int64), gradient.reshape(1, -1)
            decay = options.decay if key in PENALISED else 0
            weight = network.weights[key].reshape(-1)
            _update(adam, weight, averages[key], gradient, rows, f32(rate), f32(decay))
        return loss * len(labels)

    return lambda batches: [step(*batch) for batch in batches]


@compiled
def _flush(x: np.float32, tiny: float) -> np.float32:
    """A dead filter decays towards subnormal numbers, on which many CPUs are very slow."""
    return f32(0) if abs(x) < f32(tiny) else x


@compiled
def _update(
    adam: bool,
    weight: np.ndarray,
    averages: np.ndarray,
    gradient: np.ndarray,
    rows: np.ndarray,
    rate: np.float32,
    decay: np.float32,
) -> None:
    """`v` averages squared gradients. `m` averages gradients, or AdaDelta's squared steps."""
    size, epsilon = gradient.shape[1], f32(ADAM_EPSILON if adam else ADADELTA_EPSILON)
    for i in range(len(rows)):
        row = slice(rows[i] * size, (rows[i] + 1) * size)
        w, m, v = weight[row], averages[0][row], averages[1][row]
        if adam:
            for k in range(size):
                g = gradient[i, k] + decay * w[k]
                m[k] = _flush(m[k] + (g - m[k]) * f32(1 - BETA_1), 1e-30)
                v[k] = _flush(v[k] + (g * g - v[k]) * f32(1 - BETA_2), 1e-30)
                w[k] = _flush(w[k] - rate * m[k] / (np.sqrt(v[k]) + epsilon), 1e-12)
        else:
            for k in range(size):
                g = gradient[i, k] + decay * w[k]
                v[k] = _flush(v[k] + (g * g - v[k]) * f32(1 - RHO), 1e-30)
                step = g * np.sqrt((m[k] + epsilon) / (v[k] + epsilon))
                m[k] = _flush(m[k] + (step * step - m[k]) * f32(1 - RHO), 1e-30)
                w[k] = _flush(w[k] - rate * step, 1e-12)
