"""Which options of `DeeprClassifier` make sense, alone and together."""

from collections.abc import Mapping
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from deeprlib.models.optimizers import DEFAULT_RATES

CHOICES = {
    "embedding": ("trained", "fixed", "both", "one_hot"),
    "activation": ("relu", "tanh"),
    "optimizer": tuple(DEFAULT_RATES),
    "backend": ("fast", "keras"),
}


def check_options(options: Mapping[str, Any]) -> None:
    given = SimpleNamespace(**options)
    for name, choices in CHOICES.items():
        if options[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {options[name]!r}.")
    for name in ("embedding_dim", "filters", "epochs", "batch_size", "seeds"):
        check_scalar(options[name], name, Integral, min_val=1)
    for name, least in (("min_count", 0), ("max_words", 1), ("patience", 1)):
        if options[name] is not None:
            check_scalar(options[name], name, Integral, min_val=least)
    if np.ndim(given.widths) != 1 or not len(given.widths):
        raise ValueError(f"widths must be like (3, 4, 5), not {given.widths!r}.")
    for width in given.widths:
        check_scalar(width, "widths", Integral, min_val=1)
    check_scalar(given.hidden, "hidden", Integral, min_val=0)
    check_scalar(given.l2, "l2", Real, min_val=0)
    check_scalar(given.dropout, "dropout", Real, min_val=0, max_val=1, include_boundaries="left")
    if given.learning_rate is not None and not given.learning_rate > 0:
        raise ValueError(f"learning_rate must be positive, not {given.learning_rate!r}.")
    if given.seeds > 1 and (given.embedding != "trained" or given.hidden):
        raise ValueError('seeds above 1 needs embedding="trained" and hidden=0.')
    if given.half_lives is not None and not all(days > 0 for days in given.half_lives):
        raise ValueError(f"half_lives must be positive, not {given.half_lives!r}.")
    if given.embedding == "one_hot" and given.pretrained is not None:
        raise ValueError('embedding="one_hot" has no word vectors, so cannot use pretrained.')
