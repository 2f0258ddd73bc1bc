"""Epochs of minibatch descent, with early stopping."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from deeprlib.models.network import Network, log_loss
from deeprlib.models.optimizers import Optimizer
from deeprlib.models.threads import Spread, in_turn
from deeprlib.sentences.corpus import Sentences

WORTH_THREADS = 5e7  # multiplications in a step; below this, waking a thread costs more

Epoch = Callable[[Sentences, np.ndarray], float]
"""Trains a network in place on records in the order given, and returns their mean log loss."""


@dataclass(frozen=True)
class Descent:
    """How to minimise the mean log loss plus `decay / 2` times the squared penalised weights."""

    optimizer: str
    rate: float
    decay: float
    dropout: float
    batch_size: int


def fast_epoch(
    network: Network, descent: Descent, rng: np.random.Generator, spread: Spread
) -> Epoch:
    optimizer = Optimizer(network.weights, descent.optimizer, descent.rate, descent.decay)

    def epoch(sentences: Sentences, labels: np.ndarray) -> float:
        total = 0.0
        words_in_step = descent.batch_size * sentences.lengths.mean()
        by_word = network.weights["kernel"].size if "kernel" in network.weights else np.inf
        share = spread if by_word >= WORTH_THREADS / max(words_in_step, 1) else in_turn
        for start in range(0, len(labels), descent.batch_size):
            rows = slice(start, start + descent.batch_size)
            size = len(labels[rows])
            draws = rng.random((size, len(network.filter_widths)), np.float32)
            keep = (draws >= descent.dropout) * np.float32(1 / (1 - descent.dropout))
            loss, gradients, words = network.gradients(sentences[rows], labels[rows], keep, share)
            optimizer.step(gradients, words)
            total += loss * size
        return total / len(labels)

    return epoch


def train(
    network: Network,
    run_epoch: Epoch,
    data: tuple[Sentences, np.ndarray],
    dev: tuple[Sentences, np.ndarray] | None,
    epochs: int,
    patience: int | None,
    rng: np.random.Generator,
    spread: Spread,
) -> tuple[list[dict[str, float]], int]:
    """Leave `network` at its best epoch; return the history and that epoch, counted from 1."""
    sentences, labels = data
    history: list[dict[str, float]] = []
    best_epoch, best_loss, best_weights = epochs, np.inf, network.weights
    for epoch in range(1, epochs + 1):
        order = rng.permutation(len(labels))
        history.append({"epoch": epoch, "train_loss": run_epoch(sentences[order], labels[order])})
        if not all(np.isfinite(weight).all() for weight in network.weights.values()):
            raise ValueError(f"Training diverged in epoch {epoch}: lower learning_rate.")
        if dev is None:
            continue
        loss = history[-1]["dev_loss"] = log_loss(network.logits(dev[0], spread), dev[1])
        if loss < best_loss:
            best_epoch, best_loss, best_weights = epoch, loss, deepcopy(network.weights)
        elif patience is not None and epoch - best_epoch >= patience:
            break
    network.weights = best_weights
    return history, best_epoch
