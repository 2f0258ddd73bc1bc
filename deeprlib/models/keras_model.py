"""The papers' networks as a plain Keras model. Read `deepr_model` first: it stands alone."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from deeprlib.models.fast.network import CHANNELS, Network, padded
from deeprlib.models.fast.threads import thread_budget
from deeprlib.models.fast.training import ADADELTA_EPSILON, ADAM_EPSILON, RHO, Epoch, StepOptions
from deeprlib.models.fitting import Labelled
from deeprlib.sentences.corpus import Sentences

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # so that workers can share one GPU
# TensorFlow's C++ writes notices as it loads and looks for a GPU, whatever its log level.
with os.fdopen(os.dup(2)) as stderr, Path(os.devnull).open("w") as nowhere:
    os.dup2(nowhere.fileno(), 2)
    try:
        import keras
        import tensorflow as tf
        from keras import layers, ops
        from tensorflow.python.eager.context import context

        tf.config.list_physical_devices()
    finally:
        os.dup2(stderr.fileno(), 2)

# A few records are far longer than the rest, so a batch is padded in parts, cut at these quantiles.
CUTS = (5 / 8, 7 / 8)


def deepr_model(
    words: int,
    filters: Mapping[int, int],  # how many of each width
    embeddings: Mapping[str, int],  # a vector's length; none reads one-hot words
    activation: str = "relu",
    hidden: int = 0,
    dropout: float = 0.5,
    decay: float = 0.0,
    seed: int = 0,
) -> keras.Model:
    """Rows of word numbers in, risks out. Words count from 1, and 0 is padding."""
    penalised = {"kernel_regularizer": keras.regularizers.L2(decay / 2)}
    numbers = keras.Input((None,), dtype="int32", name="words")
    present = ops.cast(ops.expand_dims(numbers, -1) > 0, "float32")
    any_word = ops.max(present, axis=1, keepdims=True)

    channels = [
        layers.Embedding(words + 1, dim, trainable=name != "fixed", name=name)(numbers)
        for name, dim in embeddings.items()
    ]
    x = ops.concatenate(channels or [ops.one_hot(numbers - 1, words)], -1) * present

    pooled = []
    for width, count in filters.items():
        overhang = layers.ZeroPadding1D(width - 1)
        convolve = layers.Conv1D(count, width, name=f"width_{width}", **penalised)
        # A window of nothing but padding cannot win, unless the record is empty.
        blank = any_word - layers.MaxPooling1D(width, strides=1)(overhang(present))
        pooled.append(layers.GlobalMaxPooling1D()(convolve(overhang(x)) - 1e9 * blank))

    x = layers.Activation(activation, name="patient")(ops.concatenate(pooled, -1))
    x = layers.Dropout(dropout, seed=seed)(x)
    if hidden:
        x = layers.Dense(hidden, activation, name="hidden", **penalised)(x)
    log_odds = layers.Dense(1, name="output", **penalised)(x)
    return keras.Model(numbers, ops.sigmoid(ops.squeeze(log_odds, -1)), name="deepr")


def from_network(
    network: Network, dropout: float = 0, decay: float = 0, seed: int = 0
) -> keras.Model:
    """`deepr_model`, with a copy of the fast network's weights."""
    weights, filters = network.weights, Counter(network.filter_widths.tolist())
    dims = {name: weights[name].shape[1] for name in CHANNELS if name in weights}
    words, hidden = len(weights[next(iter(dims), "table")]), len(weights.get("hidden_bias", ()))
    model = deepr_model(words, filters, dims, network.activation, hidden, dropout, decay, seed)
    for variable, view, index in _counterparts(model, network):
        value = np.zeros(variable.shape, np.float32)
        value[-len(view[index]) :] = view[index]  # an embedding starts with a row for padding
        variable.assign(value)
    return model


def copy_weights(model: keras.Model, network: Network) -> None:
    """Overwrite the fast network's weights with the model's."""
    for variable, view, index in _counterparts(model, network):
        view[index] = variable.numpy()[-len(view[index]) :]


def _counterparts(model: keras.Model, network: Network) -> Iterator[tuple]:
    """Each Keras variable, with the array and the index that hold it in the fast network."""
    weights = network.weights
    for layer in model.layers:
        if isinstance(layer, layers.Embedding):
            yield layer.embeddings, weights[layer.name], ...
        elif isinstance(layer, layers.Dense):
            yield layer.kernel, weights[layer.name].reshape(layer.kernel.shape), ...
            yield layer.bias, weights[f"{layer.name}_bias"], ...
        elif isinstance(layer, layers.Conv1D):
            width, channels, _ = layer.kernel.shape
            filters = np.flatnonzero(network.filter_widths == width)
            kernel = weights["table"].T if "table" in weights else weights["kernel"]
            yield layer.kernel, kernel, (network.taps[:width, None, filters], np.c_[:channels])
            yield layer.bias, weights["bias"], filters


def limit_threads() -> None:
    with suppress(RuntimeError):  # TensorFlow refuses once it has started
        tf.config.threading.set_intra_op_parallelism_threads(thread_budget())


def keras_epoch(network: Network, options: StepOptions, rng: np.random.Generator) -> Epoch:
    """`Model.fit` would take the same steps, but spend most of its time on padding."""
    limit_threads()
    # Each fit leaves a megabyte here. `clear_session` would also reset the user's Keras settings.
    context().clear_kernel_cache()
    model = from_network(network, options.dropout, options.decay, int(rng.integers(2**31)))
    log_odds = keras.Model(model.input, model.get_layer("output").output)
    variables = model.trainable_weights
    optimizer = keras.optimizers.Adam(options.rate, epsilon=ADAM_EPSILON)
    if options.optimizer == "adadelta":
        optimizer = keras.optimizers.Adadelta(options.rate, RHO, ADADELTA_EPSILON)
    optimizer.build(variables)

    def descend(labels: tf.Tensor, *parts: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = ops.concatenate([log_odds(part, training=True)[:, 0] for part in parts])
            loss = ops.mean(ops.binary_crossentropy(labels, logits, from_logits=True))
            penalised = loss + sum(model.losses)
        # `optimizer.apply` would register a gradient with TensorFlow, which then never frees it.
        for variable, gradient in zip(variables, tape.gradient(penalised, variables), strict=True):
            # Given a sparse gradient, Keras squares each occurrence of a word, and not their sum.
            optimizer.update_step(tf.convert_to_tensor(gradient), variable, options.rate)
        optimizer.iterations.assign_add(1)
        return loss

    shapes = [tf.TensorSpec([None]), *[tf.TensorSpec([None, None], "int32")] * (len(CUTS) + 1)]
    traced = tf.function(descend, autograph=False).get_concrete_function(*shapes)

    def step(sentences: Sentences, labels: np.ndarray) -> float:
        # No part may be empty, and repeating a tiny batch leaves its mean loss as it is.
        order = sentences.lengths.argsort(kind="stable").repeat(1 if len(labels) > 2 else 3)
        cuts = [int(cut * len(order)) for cut in CUTS]
        parts = [padded(sentences[rows]) for rows in np.split(order, cuts)]
        # TensorFlow prepares and keeps a routine for each shape, so widths are rounded up.
        parts = [np.pad(part, [(0, 0), (0, -part.shape[1] % 4)]) for part in parts]
        return float(traced(labels[order].astype(np.float32), *parts)) * len(labels)

    def epoch(batches: Iterable[Labelled]) -> list[float]:
        losses = [step(*batch) for batch in batches]
        copy_weights(model, network)
        return losses

    return epoch
