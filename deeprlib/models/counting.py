"""Deepr+'s counting path: what max-pooling forgets, which is how often and how lately."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from deeprlib.models.channels import band_of, channels, is_code, meanings, scales, terms
from deeprlib.models.pretraining import Forecasts
from deeprlib.models.ridge import Columns, grouped_ridge
from deeprlib.sentences.corpus import Sentences

# Three classes of weight, each with a penalty of its own, which the data then moves.
BROAD, NARROW, SHARED = range(3)
FIRST_PENALTIES = (20.0, 200.0, 200.0)
FORECAST_PENALTIES = (25.0, 50.0)  # the task's own outcome, whose weight starts at 1, and the rest


@dataclass(frozen=True)
class CountingPath:
    """`weights` include the `forecasts`, each times its weight in `trust`."""

    half_lives: tuple[float, ...]
    weights: np.ndarray  # (channels, terms)
    forecasts: Forecasts | None = None
    trust: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        sentences: Sentences,
        labels: np.ndarray,
        half_lives: Sequence[float],
        vectors: Mapping[str, np.ndarray] | None,
        forecasts: Forecasts | None = None,
    ) -> tuple[Self, float]:
        """The path and its bias. Words with like `vectors` borrow strength from one another.

        With `forecasts`, it starts from that of its own outcome, and learns only a correction.
        """
        names, depth = terms(sentences.lexicon), len(half_lives) + 1
        shared = scales(names), meanings(names, vectors)
        own = np.where([is_code(n) or band_of(n) is not None for n in names], NARROW, BROAD)
        tied = np.repeat([BROAD, SHARED], [part.shape[1] for part in shared])
        ties = sparse.kron(sparse.eye(depth), np.hstack(shared), "csr")
        groups = np.concatenate([(kind * depth + np.c_[:depth]).ravel() for kind in (own, tied)])
        penalties = np.repeat(FIRST_PENALTIES, depth)
        inputs = channels(sentences, half_lives)
        scores, start = np.empty((len(labels), 0), np.float32), np.empty(0)
        if forecasts:
            forecasts = forecasts.over(sentences.lexicon, half_lives)
            scores = forecasts.scores(inputs, getattr(sentences, "groups", None))
            start = np.eye(scores.shape[1])[0] * forecasts.matched
            groups = np.r_[groups, len(penalties) + (start == 0)]
            penalties = np.r_[penalties, FORECAST_PENALTIES]
        columns = Columns(inputs, ties, scores)
        fitted, bias = grouped_ridge(columns, scores @ start, labels, groups, penalties)
        weights = columns.combined(fitted)
        trust = (start + fitted[columns.tied :]).astype(np.float32)
        if forecasts:
            weights += forecasts.weights.mean(0) @ trust
            bias -= float(forecasts.usual.mean(0) @ trust)
        return cls(tuple(half_lives), weights.reshape(depth, -1), forecasts, trust), bias

    def logits(self, sentences: Sentences) -> np.ndarray:
        """A patient whom pre-training has read gets the forecasts that were made without them."""
        inputs, groups = channels(sentences, self.half_lives), getattr(sentences, "groups", None)
        logits = inputs @ self.weights.ravel()
        if self.forecasts and groups is not None:
            scores = self.forecasts.scores
            logits += (scores(inputs, groups) - scores(inputs, None)) @ self.trust
        return logits

    def shares(self, sentences: Sentences) -> sparse.csr_matrix:
        """Shape (sentences, terms): what each term adds to the log odds."""
        weights, width = self.weights.ravel(), self.weights.shape[1]
        places = np.arange(len(weights) + 1)
        by_term = sparse.csr_matrix((weights, places[:-1] % width, places))
        return channels(sentences, self.half_lives) @ by_term

    def times(self, factor: float) -> Self:
        trust = None if self.trust is None else self.trust * np.float32(factor)
        return replace(self, weights=self.weights * np.float32(factor), trust=trust)
