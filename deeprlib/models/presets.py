"""The book's other two networks, as options of `DeeprClassifier`, whose defaults are Deepr."""

from typing import Any

from deeprlib.cohorts.onset import MAX_EVENTS
from deeprlib.models.channels import HALF_LIVES
from deeprlib.models.classifier import DeeprClassifier


def che_network(seed: int = 0, **options: Any) -> DeeprClassifier:
    """The options that Che et al. give."""
    network = DeeprClassifier(
        embedding_dim=200,
        min_count=5,
        max_words=MAX_EVENTS,
        activation="tanh",
        hidden=100,
        optimizer="adadelta",
        epochs=40,
        patience=5,
        random_state=seed,
    )
    return network.set_params(**options)


def deepr_plus(seed: int = 0, **options: Any) -> DeeprClassifier:
    """A small network and a counting path, for `care_timelines`. A `Task` adds pre-training."""
    network = DeeprClassifier(
        embedding_dim=32,
        filters=32,
        widths=(2, 3, 5),
        min_count=10,
        l2=10,
        patience=2,
        half_lives=HALF_LIVES,
        random_state=seed,
    )
    return network.set_params(**options)
