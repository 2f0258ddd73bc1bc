"""The same network as an ordinary Keras model: the one to read first, and the one for a GPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from deeprlib.models import optimizers
from deeprlib.models.network import CHANNELS, Network, Weights
from deeprlib.models.training import Descent, Epoch
from deeprlib.sentences.corpus import Sentences


@contextmanager
def _native_stderr_muted() -> Iterator[None]:
    """TensorFlow's C++ writes notices as it loads, before it reads its own log level."""
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with _native_stderr_muted():
    import keras
    import tensorflow as tf
    from keras import layers, ops

    tf.config.list_physical_devices()  # the search for a GPU is as noisy

PADDING = -1


def pad(sentences: Sentences) -> np.ndarray:
    """Word numbers as a rectangle, filled on the right with `PADDING`."""
    offsets = np.arange(sentences.lengths.max(initial=1))
    present = offsets < sentences.lengths[:, None]
    words = np.full(present.shape, PADDING, np.int32)
    words[present] = sentences.tokens[(sentences.starts[:, None] + offsets)[present]]
    return words


class PlainDeepr(keras.Model):
    """Padded word numbers in, logits out. Starts from a copy of `network`'s weights."""

    def __init__(
        self, network: Network, dropout: float = 0, decay: float = 0, seed: int = 0
    ) -> None:
        super().__init__()
        weights, activation = network.weights, network.activation
        penalty = keras.regularizers.L2(decay / 2)
        widths, counts = np.unique(network.filter_widths, return_counts=True)
        self.one_hot_size = len(weights.get("table", ()))
        self.embeddings = [
            layers.Embedding(*weights[name].shape, trainable=name != "fixed", name=name)
            for name in CHANNELS
            if name in weights
        ]
        self.convolutions = [
            layers.Conv1D(count, width, kernel_regularizer=penalty)
            for width, count in zip(widths.tolist(), counts.tolist(), strict=True)
        ]
        self.activation = layers.Activation(activation)
        self.dropout = layers.Dropout(dropout, seed=seed)
        self.head = [layers.Dense(1, kernel_regularizer=penalty, name="output")]
        if "hidden" in weights:
            units = len(weights["hidden_bias"])
            hidden = layers.Dense(units, activation, kernel_regularizer=penalty, name="hidden")
            self.head.insert(0, hidden)
        for embed in self.embeddings:
            embed.build()
        self(np.zeros((1, 1), np.int32))
        self.load(weights)

    def build(self, input_shape: Any) -> None:
        """The layers build themselves on the first call."""

    def call(self, words: Any, training: bool = False) -> Any:
        features = self.dropout(self.pool(words), training=training)
        for dense in self.head:
            features = dense(features)
        return features

    def pool(self, words: Any) -> Any:
        """Patient vectors: each filter's strongest response to a window that holds a word."""
        present = ops.cast(words != PADDING, "float32")[:, :, None]
        rows = ops.maximum(words, 0)
        if self.one_hot_size:
            vectors = ops.one_hot(rows, self.one_hot_size) * present
        else:
            # Times 1 makes the gradient dense. Given a sparse one, Keras's optimisers
            # square each occurrence of a word rather than their sum.
            matrix = ops.concatenate([embed.embeddings * 1 for embed in self.embeddings], -1)
            vectors = ops.take(matrix, rows, axis=0) * present
        pooled = []
        for convolution in self.convolutions:
            (width,) = convolution.kernel_size
            margins = [(0, 0), (width - 1, width - 1), (0, 0)]
            responses = convolution(ops.pad(vectors, margins))
            overlaps = ops.max_pool(ops.pad(present, margins), width, strides=1)
            best = ops.max(responses - 1e9 * (1 - overlaps), axis=1)
            pooled.append(ops.where(ops.max(present, axis=1) > 0, best, convolution.bias))
        return self.activation(ops.concatenate(pooled, -1))

    def load(self, weights: Weights) -> None:
        """Take weights in the fast network's layout."""
        for embed in self.embeddings:
            embed.set_weights([weights[embed.name]])
        taps = weights["table"].T if self.one_hot_size else weights["kernel"]
        used = 0
        kernels = [np.empty(layer.kernel.shape, np.float32) for layer in self.convolutions]
        for block in _by_position(kernels):
            block[:] = taps[used : used + len(block)]
            used += len(block)
        biases = np.split(weights["bias"], np.cumsum([kernel.shape[2] for kernel in kernels]))
        for layer, kernel, bias in zip(self.convolutions, kernels, biases[:-1], strict=True):
            layer.set_weights([kernel, bias])
        for dense in self.head:
            kernel = weights[dense.name].reshape(dense.kernel.shape)
            dense.set_weights([kernel, weights[f"{dense.name}_bias"]])

    def fast_weights(self) -> Weights:
        """The weights in the fast network's layout."""
        weights = {embed.name: embed.get_weights()[0] for embed in self.embeddings}
        kernels, biases = zip(*(layer.get_weights() for layer in self.convolutions), strict=True)
        taps = np.concatenate(_by_position(list(kernels)))
        weights |= {"table": taps.T} if self.one_hot_size else {"kernel": taps}
        weights["bias"] = np.concatenate(biases)
        for dense in self.head:
            weights[dense.name], weights[f"{dense.name}_bias"] = dense.get_weights()
        weights["output"] = weights["output"][:, 0]
        return {name: np.array(weight, order="C") for name, weight in weights.items()}


def _by_position(kernels: list[np.ndarray]) -> list[np.ndarray]:
    """Views of Conv1D kernels as (filters, channels) blocks, in the order of the taps."""
    return [kernel[j].T for j in range(len(kernels[-1])) for kernel in kernels if j < len(kernel)]


def keras_optimizer(name: str, rate: float) -> keras.Optimizer:
    if name == "adam":
        return keras.optimizers.Adam(rate, epsilon=optimizers.ADAM_EPSILON)
    return keras.optimizers.Adadelta(rate, optimizers.RHO, optimizers.ADADELTA_EPSILON)


def keras_epoch(network: Network, descent: Descent, rng: np.random.Generator) -> Epoch:
    model = PlainDeepr(network, descent.dropout, descent.decay, int(rng.integers(2**31)))
    model.compile(
        keras_optimizer(descent.optimizer, descent.rate),
        keras.losses.BinaryCrossentropy(from_logits=True),
        metrics=[keras.metrics.BinaryCrossentropy("log_loss", from_logits=True)],
    )

    def epoch(sentences: Sentences, labels: np.ndarray) -> float:
        targets = labels[:, None].astype(np.float32)
        run = model.fit(pad(sentences), targets, descent.batch_size, shuffle=False, verbose=0)
        network.weights = model.fast_weights()
        return run.history["log_loss"][0]

    return epoch
