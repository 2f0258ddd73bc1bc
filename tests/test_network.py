"""The fast network against Keras's Conv1D, automatic differentiation and optimisers."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from deeprlib.models.initial import initial_weights
from deeprlib.models.network import BY_WORD, Network
from deeprlib.models.optimizers import DEFAULT_RATES, Optimizer
from deeprlib.models.plain import PlainDeepr, keras, keras_optimizer, pad, tf
from deeprlib.sentences.corpus import Sentences

ROWS = ["", "a", "ba", "cab", "dcba", "aaaaaaaa", "abcabcabcabc", "", "hgfedcbaefg", "xyz"]
EVERY_WORD = Sentences.of([list(row) for row in ROWS])
SENTENCES = EVERY_WORD[:0:-1][1:]  # out of order, and missing some words
EMBEDDINGS = ["trained", "fixed", "both", "one_hot"]


def random_network(embedding="trained", activation="relu", hidden=0, widths=(3, 4, 5)):
    rng = np.random.default_rng(0)
    filter_widths = np.repeat(widths, 19)
    vectors = np.zeros((len(EVERY_WORD.lexicon), 6))
    shapes = initial_weights(vectors, embedding, filter_widths, hidden, 0.5, rng)
    weights = {name: rng.normal(0, 0.3, w.shape).astype(np.float32) for name, w in shapes.items()}
    return Network(weights, filter_widths, activation)


def labels_for(sentences):
    return np.arange(len(sentences)) % 2 == 0


def keras_gradients(model, sentences, keep=1.0):
    with tf.GradientTape() as tape:
        logits = model.pool(tf.constant(pad(sentences))) * keep
        for dense in model.head:
            logits = dense(logits)
        targets = labels_for(sentences)[:, None].astype(np.float32)
        loss = keras.losses.BinaryCrossentropy(from_logits=True)(targets, logits) + sum(
            model.losses
        )
    gradients = tape.gradient(loss, model.trainable_weights)
    return float(loss), [tf.convert_to_tensor(gradient) for gradient in gradients]


@pytest.mark.parametrize("embedding", EMBEDDINGS)
@pytest.mark.parametrize(
    ("activation", "hidden", "widths"),
    [("relu", 0, (3, 4, 5)), ("tanh", 7, (3, 4, 5)), ("relu", 7, (1, 5)), ("tanh", 0, (2, 2))],
)
def test_outputs_and_gradients_equal_keras(embedding, activation, hidden, widths):
    network = random_network(embedding, activation, hidden, widths)
    model = PlainDeepr(network)
    pooled, _ = network.winners(SENTENCES)
    assert_allclose(pooled, model.pool(tf.constant(pad(SENTENCES))), atol=1e-5)
    assert_allclose(network.logits(SENTENCES), model(pad(SENTENCES))[:, 0], atol=1e-5)

    keep = 2 * np.random.default_rng(1).integers(2, size=pooled.shape).astype(np.float32)
    loss, gradients, words = network.gradients(SENTENCES, labels_for(SENTENCES), keep)
    expected_loss, expected = keras_gradients(model, SENTENCES, keep)
    assert loss == pytest.approx(expected_loss, abs=1e-5)
    for variable, gradient in zip(model.trainable_weights, expected, strict=True):
        variable.assign(gradient)  # so that `export` lays the gradients out like the weights
    expected = model.fast_weights()
    assert gradients.keys() == expected.keys() - {"fixed"}
    for name, gradient in gradients.items():
        whole = np.zeros_like(expected[name])
        whole[words if name in BY_WORD else ...] = gradient
        assert_allclose(whole, expected[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_weights_survive_the_trip_through_keras(embedding):
    network = random_network(embedding, hidden=4)
    np.testing.assert_equal(PlainDeepr(network).fast_weights(), network.weights)


@pytest.mark.parametrize("embedding", ["both", "one_hot"])
@pytest.mark.parametrize("name", DEFAULT_RATES)
def test_optimiser_steps_equal_keras(name, embedding):
    network = random_network(embedding, "tanh", hidden=4)
    model, reference = PlainDeepr(network, decay=0.1), keras_optimizer(name, DEFAULT_RATES[name])
    optimizer = Optimizer(network.weights, name, DEFAULT_RATES[name], decay=0.1)
    for _ in range(4):
        optimizer.step(*network.gradients(EVERY_WORD, labels_for(EVERY_WORD))[1:])
        reference.apply(keras_gradients(model, EVERY_WORD)[1], model.trainable_weights)
    for key, expected in model.fast_weights().items():
        assert_allclose(network.weights[key], expected, atol=2e-5, err_msg=key)


@pytest.mark.parametrize(("embedding", "key"), [("trained", "embedding"), ("one_hot", "table")])
def test_only_the_words_of_a_batch_are_updated(embedding, key):
    network = random_network(embedding)
    before = deepcopy(network.weights)
    _, gradients, words = network.gradients(EVERY_WORD[-1:], np.array([True]))
    Optimizer(network.weights, "adam", 0.1, decay=0.1).step(gradients, words)
    changed = (network.weights[key] != before[key]).any(1)
    assert [EVERY_WORD.lexicon[row] for row in np.flatnonzero(changed)] == ["x", "y", "z"]


def test_scoring_in_several_passes_changes_nothing(monkeypatch):
    expected = random_network().logits(SENTENCES)
    monkeypatch.setattr("deeprlib.models.network.SCORED_AT_ONCE", 3)
    assert_array_equal(random_network().logits(SENTENCES), expected)


def test_the_winner_is_the_first_of_the_best_windows():
    network = replace(random_network(), activation="tanh")
    model = PlainDeepr(network)
    _, starts = network.winners(SENTENCES)
    for row, words in enumerate(pad(SENTENCES)):
        vectors = network.weights["embedding"][words[words >= 0]].astype(float)
        for layer in model.convolutions:
            kernel = layer.get_weights()[0]
            width = len(kernel)
            padded = np.pad(vectors, [(width - 1, width - 1), (0, 0)])
            windows = [padded[t : t + width] for t in range(len(padded) - width + 1)]
            best = np.einsum("tjd,jdf->tf", windows, kernel).round(9).argmax(0) - (width - 1)
            assert_array_equal(
                starts[row, network.filter_widths == width], best * bool(len(vectors))
            )


def test_a_network_pickled_on_a_narrower_cpu_has_whole_blocks_on_any(monkeypatch):
    monkeypatch.setattr("deeprlib.models.network.LANES", 8)
    assert random_network(widths=(3,)).taps.shape == (3, 32)
