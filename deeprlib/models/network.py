"""Deepr's network on a CPU: embedding, convolution and max-pooling as a table look-up.

The weights are a dict of float32 arrays:

    embedding   (words, dim)          trained word vectors
    fixed       (words, dim)          untrained ones; with both, they follow the trained ones
    kernel      (taps, channels)      the filters, in the order that `kernels` describes
    table       (words, taps)         replaces those three for one-hot input
    bias        (filters,)
    hidden      (filters, units)      optional, with `hidden_bias`
    output      (inputs,)             with `output_bias`, of shape (1,)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from deeprlib.models import kernels
from deeprlib.models.threads import Spread, in_turn, parts
from deeprlib.sentences.corpus import Sentences

Weights = dict[str, np.ndarray]

CHANNELS = ("embedding", "fixed")
BY_WORD = ("embedding", "table")  # their gradients cover only the words of the batch
PENALISED = ("kernel", "table", "hidden", "output")


class Batch(NamedTuple):
    """Record `i` is `words[tokens[bounds[i]:bounds[i + 1]]]`."""

    words: np.ndarray
    tokens: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, sentences: Sentences) -> "Batch":
        stream = sentences.tokens, sentences.starts, sentences.stops
        return cls(*kernels.renumber(*stream, len(sentences.lexicon)))


def log_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(labels, -logits, logits), dtype=float).mean())


@dataclass
class Network:
    """Runs `weights` on sentences whose tokens are rows of the embedding."""

    weights: Weights
    filter_widths: np.ndarray  # ascending
    activation: str

    @cached_property
    def first(self) -> np.ndarray:
        """For each position in a window, the first filter wide enough to reach it."""
        return np.searchsorted(self.filter_widths, np.arange(self.filter_widths[-1]), "right")

    def logits(self, sentences: Sentences, spread: Spread = in_turn) -> np.ndarray:
        batch = Batch.of(sentences)
        table, _ = self._table(batch.words, spread)
        logits = np.empty(len(sentences), np.float32)

        def score(rows: slice) -> None:
            best = np.empty((rows.stop - rows.start, len(self.filter_widths)), np.float32)
            kernels.max_pool(
                table, self.first, batch.tokens, batch.bounds[rows.start :], best, None
            )
            logits[rows] = self._head(self._activate(best + self.weights["bias"]))[0]

        spread(score, parts(len(logits), 256))
        return logits

    def winners(
        self, sentences: Sentences, spread: Spread = in_turn
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each filter's pooled value in each record, and where its winning window starts."""
        batch = Batch.of(sentences)
        return self._pool(batch, self._table(batch.words, spread)[0], spread)

    def gradients(
        self,
        sentences: Sentences,
        labels: np.ndarray,
        keep: np.ndarray | float = 1.0,
        spread: Spread = in_turn,
    ) -> tuple[float, Weights, np.ndarray]:
        """The mean log loss, its gradients, and the words that the `BY_WORD` ones cover.

        `keep` is the dropout mask, which multiplies the pooled vectors.
        """
        batch = Batch.of(sentences)
        table, vectors = self._table(batch.words, spread)
        pooled, winner = self._pool(batch, table, spread)
        loss, gradients, d_pooled = self._head_gradients(pooled * keep, labels)
        d_best = d_pooled * keep * self._slope(pooled)
        gradients["bias"] = d_best.sum(0)
        d_table = kernels.table_gradient(d_best, winner, self.first, batch.tokens, batch.bounds)
        gradients |= self._table_gradients(d_table, vectors, spread)
        return loss, gradients, batch.words

    def _table(self, words: np.ndarray, spread: Spread) -> tuple[np.ndarray, np.ndarray]:
        """Every tap's response to each of `words`, and the weights looked up to compute it."""
        if "table" in self.weights:
            table = self.weights["table"][words]
            return table, table
        channels = [self.weights[name].take(words, 0) for name in CHANNELS if name in self.weights]
        vectors = np.hstack(channels) if len(channels) > 1 else channels[0]
        kernel = self.weights["kernel"]
        table = np.empty((len(words), len(kernel)), np.float32)

        def multiply(rows: slice) -> None:
            np.matmul(vectors[rows], kernel.T, out=table[rows])

        spread(multiply, parts(len(words), 1024))
        return table, vectors

    def _table_gradients(
        self, d_table: tuple[np.ndarray, ...], vectors: np.ndarray, spread: Spread
    ) -> Weights:
        words, taps, values = d_table
        if "table" in self.weights:
            dense = np.zeros_like(vectors)
            kernels.densify(words, taps, values, dense)
            return {"table": dense}
        kernel = self.weights["kernel"]
        gradients = {"kernel": np.zeros_like(kernel)}
        products = [(taps, words, values, vectors, gradients["kernel"])]
        if "embedding" in self.weights:
            shape = len(vectors), self.weights["embedding"].shape[1]
            gradients["embedding"] = np.zeros(shape, np.float32)
            products.append((words, taps, values, kernel, gradients["embedding"]))
        spread(lambda product: kernels.sparse_product(*product), products)
        return gradients

    def _pool(
        self, batch: Batch, table: np.ndarray, spread: Spread
    ) -> tuple[np.ndarray, np.ndarray]:
        best = np.empty((len(batch.bounds) - 1, len(self.filter_widths)), np.float32)
        winner = np.zeros(best.shape, np.int32)

        def scan(rows: slice) -> None:
            bounds = batch.bounds[rows.start :]
            kernels.max_pool(table, self.first, batch.tokens, bounds, best[rows], winner[rows])

        spread(scan, parts(len(best), 256))
        # The activation is monotone, so it can wait until after the max.
        return self._activate(best + self.weights["bias"]), winner

    def _head(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits, and the layer beneath them."""
        weights = self.weights
        if "hidden" in weights:
            features = self._activate(features @ weights["hidden"] + weights["hidden_bias"])
        # Unlike BLAS, einsum rounds every row alike, so equal records tie exactly.
        return np.einsum("if,f", features, weights["output"]) + weights["output_bias"], features

    def _head_gradients(
        self, features: np.ndarray, labels: np.ndarray
    ) -> tuple[float, Weights, np.ndarray]:
        """The loss, and its gradients for the head's weights and for `features`."""
        logits, top = self._head(features)
        d_logits = (expit(logits) - labels).astype(np.float32) / len(labels)
        gradients = {"output": d_logits @ top, "output_bias": d_logits.sum(keepdims=True)}
        d_features = np.outer(d_logits, self.weights["output"])
        if "hidden" in self.weights:
            d_hidden = d_features * self._slope(top)
            gradients |= {"hidden": features.T @ d_hidden, "hidden_bias": d_hidden.sum(0)}
            d_features = d_hidden @ self.weights["hidden"].T
        return log_loss(logits, labels), gradients, d_features

    def _activate(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0, out=x) if self.activation == "relu" else np.tanh(x, out=x)

    def _slope(self, activated: np.ndarray) -> np.ndarray:
        return activated > 0 if self.activation == "relu" else 1 - activated**2
