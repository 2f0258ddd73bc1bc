"""The fast network against Keras's Conv1D, automatic differentiation and optimisers."""

import os
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from deeprlib.models.fast import lanes
from deeprlib.models.fast.network import BY_WORD, Network, padded
from deeprlib.models.fast.training import DEFAULT_RATES, StepOptions, fast_epoch
from deeprlib.models.keras_model import copy_weights, from_network, keras, keras_epoch, tf
from deeprlib.models.weights import initial_weights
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


def patient_vectors(model, sentences):
    return keras.Model(model.input, model.get_layer("patient").output)(padded(sentences))


def keras_gradients(model, sentences, keep):
    head = keras.Model(model.get_layer("patient").output, model.get_layer("output").output)
    with tf.GradientTape() as tape:
        logits = head(patient_vectors(model, sentences) * keep)
        targets = labels_for(sentences)[:, None].astype(np.float32)
        loss = keras.losses.BinaryCrossentropy(from_logits=True)(targets, logits)
    gradients = tape.gradient(loss, model.trainable_weights)
    return float(loss), [tf.convert_to_tensor(gradient) for gradient in gradients]


def weights_of(model, like):
    blank = replace(like, weights={name: w * np.nan for name, w in like.weights.items()})
    copy_weights(model, blank)
    return blank.weights


@pytest.mark.parametrize("embedding", EMBEDDINGS)
@pytest.mark.parametrize(
    ("activation", "hidden", "widths"),
    [("relu", 0, (3, 4, 5)), ("tanh", 7, (3, 4, 5)), ("relu", 7, (1, 5)), ("tanh", 0, (2, 2))],
)
def test_outputs_and_gradients_equal_keras(embedding, activation, hidden, widths):
    network = random_network(embedding, activation, hidden, widths)
    model = from_network(network)
    pooled, _ = network.winners(SENTENCES)
    assert_allclose(pooled, patient_vectors(model, SENTENCES), atol=1e-5)
    assert_allclose(expit(network.logits(SENTENCES)), model(padded(SENTENCES)), atol=1e-6)

    keep = 2 * np.random.default_rng(1).integers(2, size=pooled.shape).astype(np.float32)
    loss, gradients, words = network.gradients(SENTENCES, labels_for(SENTENCES), keep)
    expected_loss, expected = keras_gradients(model, SENTENCES, keep)
    assert loss == pytest.approx(expected_loss, abs=1e-5)
    for variable, gradient in zip(model.trainable_weights, expected, strict=True):
        variable.assign(gradient)  # so that `copy_weights` lays the gradients out like the weights
    expected = weights_of(model, network)
    assert gradients.keys() == expected.keys() - {"fixed"}
    for name, gradient in gradients.items():
        whole = np.zeros_like(expected[name])
        whole[words if name in BY_WORD else ...] = gradient
        assert_allclose(whole, expected[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_weights_survive_the_trip_through_keras(embedding):
    network = random_network(embedding, hidden=4)
    np.testing.assert_equal(weights_of(from_network(network), network), network.weights)


@pytest.mark.parametrize("embedding", ["both", "one_hot"])
@pytest.mark.parametrize("name", DEFAULT_RATES)
def test_optimiser_steps_equal_keras(name, embedding):
    network = random_network(embedding, "tanh", hidden=4)
    reference, options = deepcopy(network), StepOptions(name, DEFAULT_RATES[name], 0.1, 0)
    batches, rng = [(EVERY_WORD, labels_for(EVERY_WORD))] * 4, np.random.default_rng(0)
    losses = fast_epoch(network, options, rng)(batches)
    assert losses == pytest.approx(keras_epoch(reference, options, rng)(batches), abs=1e-4)
    for key, expected in reference.weights.items():
        assert_allclose(network.weights[key], expected, atol=2e-5, err_msg=key)


@pytest.mark.parametrize(("embedding", "key"), [("trained", "embedding"), ("one_hot", "table")])
def test_only_the_words_of_a_batch_are_updated(embedding, key):
    network = random_network(embedding)
    before = deepcopy(network.weights)
    epoch = fast_epoch(network, StepOptions("adam", 0.1, 0.1, 0), np.random.default_rng(0))
    epoch([(EVERY_WORD[-1:], np.array([True]))])
    changed = (network.weights[key] != before[key]).any(1)
    assert [EVERY_WORD.lexicon[row] for row in np.flatnonzero(changed)] == ["x", "y", "z"]


def test_scoring_in_several_passes_changes_nothing(monkeypatch):
    expected = random_network().logits(SENTENCES)
    monkeypatch.setattr("deeprlib.models.fast.network.SCORED_AT_ONCE", 3)
    assert_array_equal(random_network().logits(SENTENCES), expected)


def test_the_winner_is_the_first_of_the_best_windows():
    network = replace(random_network(), activation="tanh")
    model = from_network(network)
    _, starts = network.winners(SENTENCES)
    for row, words in enumerate(padded(SENTENCES) - 1):
        vectors = network.weights["embedding"][words[words >= 0]].astype(float)
        for width in (3, 4, 5):
            kernel = model.get_layer(f"width_{width}").get_weights()[0]
            wide = np.pad(vectors, [(width - 1, width - 1), (0, 0)])
            windows = [wide[t : t + width] for t in range(len(wide) - width + 1)]
            best = np.einsum("tjd,jdf->tf", windows, kernel).round(9).argmax(0) - (width - 1)
            assert_array_equal(
                starts[row, network.filter_widths == width], best * bool(len(vectors))
            )


def test_cpus_with_few_registers_and_with_many_give_the_same_bits(tmp_path):
    code = """
import hashlib, sys
import numpy as np
from deeprlib.models.fast import lanes
lanes.SUMS_AT_ONCE = int(sys.argv[1])
from deeprlib import DeeprClassifier
rng = np.random.default_rng(0)
X = [[f"w{w}" for w in rng.integers(50, size=n)] for n in rng.integers(30, size=200)]
for embedding in ("trained", "one_hot"):
    model = DeeprClassifier(9, 19, epochs=2, embedding=embedding).fit(X, np.arange(200) % 2)
    arrays = [*model.weights_.values(), model.predict_proba(X), *model.winners(X)]
    print(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest())
"""

    def run(sums):
        # Numba's cache does not know the number, so the other one must be compiled apart.
        cache = {} if sums == lanes.SUMS_AT_ONCE else {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-c", code, str(sums)], env=os.environ | cache
        )

    assert run(6) == run(8) != b""
