"""Deepr's network on a CPU: embedding, convolution and max-pooling as a table look-up.

The weights are a dict of float32 arrays:

    embedding   (words, dim)          trained word vectors
    fixed       (words, dim)          untrained ones; with both, they follow the trained ones
    kernel      (taps, channels)      position 0 of every filter, then position 1, and so on
    table       (words, taps)         replaces those three for one-hot input
    bias        (filters,)
    hidden      (filters, units)      optional, with `hidden_bias`
    output      (inputs,)             with `output_bias`, of shape (1,)
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from deeprlib.models.fast import kernels
from deeprlib.models.fast.lanes import LANES
from deeprlib.models.fast.threads import in_parallel
from deeprlib.models.fitting import log_loss
from deeprlib.sentences.corpus import Sentences

Weights = dict[str, np.ndarray]

CHANNELS = ("embedding", "fixed")
BY_WORD = ("embedding", "table")  # their gradients cover only the words of the batch
PENALISED = ("kernel", "table", "hidden", "output")
SCORED_AT_ONCE = 16_384  # records; bounds the memory for pooled vectors


class Batch(NamedTuple):
    """Record `i` is `words[tokens[bounds[i]:bounds[i + 1]]]`."""

    words: np.ndarray
    tokens: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, sentences: Sentences) -> Batch:
        stream = sentences.tokens, sentences.starts, sentences.stops
        return cls(*kernels.renumber(*stream, len(sentences.lexicon)))


def padded(sentences: Sentences) -> np.ndarray:
    """The sentences as Keras reads them: a row each, of word numbers from 1 and then zeros."""
    present = np.arange(sentences.lengths.max(initial=1)) < sentences.lengths[:, None]
    numbers = np.zeros(present.shape, np.int32)
    numbers[present] = sentences.tokens[sentences.positions()] + 1
    return numbers


@dataclass
class Network:
    """Runs `weights` on sentences whose tokens are rows of the embedding."""

    weights: Weights
    filter_widths: np.ndarray  # ascending
    activation: str

    @cached_property
    def taps(self) -> np.ndarray:
        """The kernel's row for (position, filter), or -1, padded to whole blocks of filters."""
        widths = np.pad(self.filter_widths, (0, -len(self.filter_widths) % LANES))
        reached = np.arange(widths.max())[:, None] < widths
        return np.where(reached, reached.cumsum().reshape(reached.shape) - 1, -1)

    def logits(self, sentences: Sentences) -> np.ndarray:
        logits = np.empty(len(sentences), np.float32)
        for start in range(0, len(sentences), SCORED_AT_ONCE):
            rows = slice(start, start + SCORED_AT_ONCE)
            batch = Batch.of(sentences[rows])
            pooled, _ = self._pool(batch, *self._factors(batch.words), track=False)
            logits[rows] = self._head(pooled)[0]
        return logits

    def winners(self, sentences: Sentences) -> tuple[np.ndarray, np.ndarray]:
        """Each filter's pooled value in each record, and where its winning window starts."""
        batch = Batch.of(sentences)
        pooled, winner = self._pool(batch, *self._factors(batch.words))
        return np.ascontiguousarray(pooled), winner

    def gradients(
        self, sentences: Sentences, labels: np.ndarray, keep: np.ndarray | float = 1.0
    ) -> tuple[float, Weights, np.ndarray]:
        """The mean log loss, its gradients, and the words that the `BY_WORD` ones cover.

        `keep` is the dropout mask, which multiplies the pooled vectors.
        """
        batch = Batch.of(sentences)
        vectors, kernel = self._factors(batch.words)
        pooled, winner = self._pool(batch, vectors, kernel)
        loss, gradients, d_pooled = self._head_gradients(pooled * keep, labels)
        d_best = d_pooled * keep * self._slope(pooled)
        gradients["bias"] = d_best.sum(0)
        words, taps, values = kernels.table_gradient(d_best, winner, self.taps, *batch[1:])
        if vectors is None:
            gradients["table"] = np.zeros(kernel.T.shape, np.float32)
            kernels.densify(words, taps, values, gradients["table"])
            return loss, gradients, batch.words
        gradients["kernel"] = np.zeros_like(kernel)
        products = [(taps, words, values, vectors, gradients["kernel"])]
        if "embedding" in self.weights:
            shape = len(vectors), self.weights["embedding"].shape[1]
            gradients["embedding"] = np.zeros(shape, np.float32)
            products.append((words, taps, values, kernel, gradients["embedding"]))
        work = len(batch.tokens) * kernel.size
        in_parallel(lambda product: kernels.sparse_product(*product), products, work)
        return loss, gradients, batch.words

    def table(self, words: np.ndarray) -> np.ndarray:
        """Shape (words, taps): what each word adds to a window, at each of the `taps`."""
        vectors, kernel = self._factors(words)
        return kernel.T if vectors is None else vectors @ kernel.T

    def attribute(self, pooled: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, float]:
        """Each filter's share of the log odds, beyond those of the `usual` patient vector.

        With a linear head a share is the filter's weight times its excess. Under a hidden layer
        each unit's change is divided in proportion to what the filters put into it: the total is
        still exact, but other divisions could be defended.
        """
        weights, excess = self.weights, pooled.astype(float) - usual
        base, usual_units = self._head(usual[None].astype(float))
        if "hidden" not in weights:
            return excess * weights["output"], float(base[0])
        pushed = excess @ weights["hidden"]
        moved = self._head(pooled.astype(float))[1] - usual_units
        slope = np.divide(moved, pushed, out=np.zeros_like(moved), where=pushed != 0)
        return excess * ((slope * weights["output"]) @ weights["hidden"].T), float(base[0])

    def _factors(self, words: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """The table for `words` is `vectors @ kernel.T`, with None for one-hot vectors."""
        if "table" in self.weights:
            return None, self.weights["table"][words].T
        channels = [self.weights[name].take(words, 0) for name in CHANNELS if name in self.weights]
        return np.hstack(channels) if len(channels) > 1 else channels[0], self.weights["kernel"]

    def _pool(
        self, batch: Batch, vectors: np.ndarray | None, kernel: np.ndarray, track: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pooled vectors and, if tracked, the winning windows' starts (else no rows)."""
        filters, columns = len(self.filter_widths), self.taps.shape[1]
        best = np.empty((len(batch.bounds) - 1, columns), np.float32)
        winner = np.empty((len(best) if track else 0, columns), np.float32)
        inputs = vectors, kernel, self.taps, batch.tokens, batch.bounds
        block = partial(kernels.max_pool, *inputs, best, winner if track else None)
        in_parallel(block, range(0, filters, LANES), len(batch.tokens) * kernel.size)
        # The activation is monotone, so it can wait until after the max.
        best[:, :filters] += self.weights["bias"]
        return self._activate(best[:, :filters]), winner[:, :filters].astype(np.int32)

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
