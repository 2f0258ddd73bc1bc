"""Any of the `successors`, as a scikit-learn classifier over timelines."""

from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin

from deeprlib.models.fitting import log_loss
from deeprlib.models.ridge import level
from deeprlib.sentences.timelines import Timelines
from deeprlib.sentences.vocabulary import Vocabulary

BATCH, LEARNING_RATE, PATIENCE, MIN_COUNT = 128, 0.002, 2, 10
STEPS_BETWEEN_CHECKS = 40  # an epoch over few rows is too short to judge by, and over many too long
LONGEST_AGO = 36_500


def as_arrays(timelines: Timelines, length: int) -> list[np.ndarray]:
    """`words, days_ago, visit, facts`, for the last `length` words, the latest first."""
    places = timelines.stops[:, None] - 1 - np.arange(length)
    present = places >= timelines.starts[:, None]
    places = np.where(present, places, -1)
    words = np.append(timelines.tokens, -1)[places] + 1
    days_ago = (timelines.now[:, None] - np.append(timelines.days, 0)[places]) * present
    visit = (np.diff(days_ago, prepend=days_ago[:, :1]) > 0).cumsum(axis=1)
    facts = np.pad(timelines.facts + 1, [(0, 0), (0, 1)])
    ago = days_ago.clip(0, LONGEST_AGO).astype(np.float32)
    return [words.astype(np.int32), ago, visit.astype(np.int32), facts.astype(np.int32)]


@cache
def _compiled(architecture: str) -> tuple[Any, Any, Any]:
    """A model, and its steps of training and scoring. Tracing them takes longer than a small
    fit."""
    from deeprlib.models.keras_model import keras, limit_threads, ops, tf  # slow to import
    from deeprlib.models.successors import ARCHITECTURES, sequence_model

    limit_threads()
    model = sequence_model(ARCHITECTURES[architecture])
    model.optimizer = keras.optimizers.Adam(LEARNING_RATE)
    model.optimizer.build(model.trainable_weights)

    def step(labels: Any, *arrays: Any) -> None:
        with tf.GradientTape() as tape:
            odds = model(list(arrays), training=True)[:, 0]
            loss = ops.mean(ops.binary_crossentropy(labels, odds, from_logits=True))
        gradients = tape.gradient(loss, model.trainable_weights)
        model.optimizer.apply(list(map(tf.convert_to_tensor, gradients)))

    def score(*arrays: Any) -> Any:
        return model(list(arrays))[:, 0]

    shapes = [tf.TensorSpec(one.shape, one.dtype) for one in model.inputs]
    labelled = [tf.TensorSpec([None]), *shapes]
    return model, tf.function(step, labelled, False), tf.function(score, shapes, False)


class SequenceClassifier(ClassifierMixin, BaseEstimator):
    """Trains for `steps` or, given validation data, keeps the weights with its lowest log loss."""

    def __init__(self, architecture: str = "gru", steps: int = 4000, random_state: int = 0) -> None:
        self.architecture = architecture
        self.steps = steps
        self.random_state = random_state

    def fit(
        self,
        timelines: Timelines,
        labels: np.ndarray,
        validation_data: tuple[Timelines, np.ndarray] | None = None,
    ) -> Self:
        from deeprlib.models.successors import VOCABULARY

        self.classes_, random = np.arange(2), np.random.default_rng(self.random_state)
        self.vocabulary_ = Vocabulary(Vocabulary.fit(timelines, MIN_COUNT).words[: VOCABULARY - 1])
        model, step, _ = _compiled(self.architecture)
        self._start(model, float(labels.mean()))
        arrays, best_loss, best_step = self._arrays(timelines), np.inf, 0
        dev = validation_data and self._arrays(validation_data[0])
        epoch = -(-len(labels) // BATCH)
        between = max(min(epoch, STEPS_BETWEEN_CHECKS), epoch // 4, 10)
        order = np.empty(0, int)
        for done in range(1, self.steps + 1):
            if not len(order):
                order = random.permutation(len(labels))
            rows, order = order[:BATCH], order[BATCH:]
            step(labels[rows].astype(np.float32), *(array[rows] for array in arrays))
            if validation_data and dev and done % between == 0:
                odds, truth = self._log_odds(dev), validation_data[1]
                # The level of the risks wanders from step to step, and is set at the end.
                if (loss := log_loss(odds + level(odds, truth), truth)) < best_loss:
                    best_loss, best_step, self.weights_ = loss, done, model.get_weights()
                elif done - best_step >= max(PATIENCE * epoch, 4 * between):
                    break
        if best_step:
            model.set_weights(self.weights_)
        self.weights_, self.stop_ = model.get_weights(), {"steps": best_step or self.steps}
        sample = slice(None, None, max(len(labels) // 5000, 1))
        self.shift_ = level(self._log_odds([array[sample] for array in arrays]), labels[sample])
        return self

    def predict_proba(self, timelines: Timelines) -> np.ndarray:
        _compiled(self.architecture)[0].set_weights(self.weights_)
        return expit(np.outer(self._log_odds(self._arrays(timelines)) + self.shift_, [-1, 1]))

    def _start(self, model: Any, rate: float) -> None:
        """Give the shared model the weights and dropout of a new one, and a fresh optimiser."""
        from deeprlib.models.successors import ARCHITECTURES, keras, sequence_model

        keras.utils.set_random_seed(self.random_state)
        fresh = sequence_model(ARCHITECTURES[self.architecture])
        for old, new in zip(model.variables, fresh.variables, strict=True):
            old.assign(new)
        for state in model.optimizer.variables:
            state.assign(np.zeros(state.shape, state.dtype))
        model.optimizer.learning_rate = LEARNING_RATE
        model.get_layer("output").bias.assign([logit(rate)])

    def _arrays(self, timelines: Timelines) -> list[np.ndarray]:
        from deeprlib.models.successors import WORDS

        return as_arrays(Timelines.undated(self.vocabulary_.encode(timelines)), WORDS)

    def _log_odds(self, arrays: list[np.ndarray]) -> np.ndarray:
        score, firsts = _compiled(self.architecture)[2], range(0, len(arrays[0]), 512)
        parts = [score(*(array[first : first + 512] for array in arrays)) for first in firsts]
        return np.concatenate(parts).astype(float)
