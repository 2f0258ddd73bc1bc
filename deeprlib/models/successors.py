"""The sequence models that came after the two papers, each as a small Keras model.

All take the same four arrays, with a row for each prediction and the latest word first:
`words`, `days_ago`, `visit` (0 for the latest day of care) and `facts`. Word 0 is padding.
"""

from collections.abc import Callable
from typing import NamedTuple

from deeprlib.models.keras_model import keras, layers, ops

type Tensor = keras.KerasTensor
WORDS, VISITS, VOCABULARY, SIZE, FILTERS = 100, 24, 3000, 32, 96


class Embedded(NamedTuple):
    vectors: Tensor  # (rows, WORDS, SIZE), with zeros for padding
    present: Tensor  # (rows, WORDS, 1): 1 for a word, and 0 for padding
    days_ago: Tensor  # (rows, WORDS)
    visit: Tensor  # (rows, WORDS)


def sequence_model(summarise: Callable[[Embedded], Tensor]) -> keras.Model:
    """`summarise` turns the word vectors into one vector for the patient."""
    words, visit = (keras.Input((WORDS,), dtype="int32") for _ in range(2))
    days_ago, facts = keras.Input((WORDS,)), keras.Input((None,), dtype="int32")
    present = ops.cast(words > 0, "float32")[..., None]
    age = ops.cast(1.5 * ops.log2(days_ago + 1), "int32")  # in ever wider bands
    x = layers.Embedding(VOCABULARY, SIZE)(words) + layers.Embedding(25, SIZE)(age)
    x = layers.Dropout(0.2, noise_shape=(None, WORDS, 1))(x) * present

    patient = layers.Dropout(0.3)(summarise(Embedded(x, present, days_ago, visit)))
    from_facts = ops.sum(layers.Embedding(VOCABULARY, 1)(facts), axis=1)
    log_odds = layers.Dense(1, name="output")(patient) + from_facts
    return keras.Model([words, days_ago, visit, facts], log_odds)


def visit_vectors(record: Embedded) -> tuple[Tensor, Tensor]:
    """The sum of each visit's words, and which of the VISITS the patient had."""
    member = ops.swapaxes(ops.one_hot(record.visit, VISITS) * record.present, 1, 2)
    return member @ record.vectors, ops.max(member, axis=2, keepdims=True)


def gru(record: Embedded) -> Tensor:
    visits, _ = visit_vectors(record)
    return layers.GRU(SIZE, go_backwards=True)(visits)  # the oldest visit first


def retain(record: Embedded) -> Tensor:
    visits, had = visit_vectors(record)
    first, second = (layers.GRU(SIZE, return_sequences=True)(visits) for _ in range(2))
    which_visit = ops.softmax(layers.Dense(1)(first) - 1e9 * (1 - had), axis=1)
    which_part = layers.Dense(SIZE, "tanh")(second)
    return ops.sum(which_visit * which_part * visits, axis=1)


def transformer(record: Embedded) -> Tensor:
    x = record.vectors + layers.Embedding(WORDS, SIZE)(record.visit)  # its position
    normal, is_word = layers.LayerNormalization()(x), ops.swapaxes(record.present, 1, 2)
    attend = layers.MultiHeadAttention(num_heads=1, key_dim=SIZE)
    # Small steps away from the embedding, or so few patients are soon memorised.
    x = x + 0.1 * attend(normal, normal, attention_mask=is_word > 0)
    hidden = layers.Dense(SIZE, "relu")(layers.LayerNormalization()(x))
    x = (x + 0.1 * layers.Dense(SIZE)(hidden)) * record.present
    return ops.concatenate([ops.max(x, axis=1), ops.sum(x, axis=1) / WORDS], axis=1)


def filter_responses(record: Embedded) -> Tensor:
    convolve = layers.Conv1D(FILTERS, 3, padding="same", activation="relu")
    return convolve(record.vectors) * record.present


def convolution(record: Embedded) -> Tensor:
    return ops.max(filter_responses(record), axis=1)


def fading_convolution(record: Embedded) -> Tensor:
    start = keras.initializers.RandomUniform(0, 1)  # each filter learns its own rate
    fading = layers.Dense(FILTERS, "relu", use_bias=False, kernel_initializer=start)
    weight = ops.exp(-fading(record.days_ago[..., None] / 100))
    return ops.max(filter_responses(record) * weight, axis=1)


ARCHITECTURES = {f.__name__: f for f in (gru, retain, transformer, convolution, fading_convolution)}
