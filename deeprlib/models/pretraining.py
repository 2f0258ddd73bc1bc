"""Pre-training: one model of what happens next, for hundreds of outcomes at once.

The log of each outcome's daily rate is `channels @ shared @ heads`, plus a constant. All outcomes
read the same few mixtures of the counting path's channels, so a rare one borrows from the rest.
It is linear, so a task that uses it can still be explained exactly.

It is fitted several times, each without one group of the patients. A task that learns from a
patient is given the forecast that never saw them, or it would trust the forecasts too much.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from deeprlib.models.channels import HALF_LIVES, channels, terms
from deeprlib.models.fast.threads import in_parallel, own_threads
from deeprlib.sentences.timelines import Timelines
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.sentences.words import parse_word

GROUPS = 4
RANK = 32
PENALTY = 300.0  # on the summed loss
EPOCHS, BATCH, LEARNING_RATE = 3, 1024, 0.006
FEWEST_STEPS = 100
DIRECTIONS = 8  # of the forecasts, which a task may use beside its own outcome's
MIN_COUNT = 20


@dataclass(frozen=True, eq=False, repr=False)
class Forecasts:
    """A few linear scores of a timeline. If `matched`, the first is of the task's own outcome."""

    words: tuple[str, ...]
    half_lives: tuple[float, ...]
    weights: np.ndarray  # (groups, channels × terms, scores)
    usual: np.ndarray  # (groups, scores): the mean over the lessons
    matched: bool

    def over(self, words: Sequence[str], half_lives: Sequence[float]) -> Forecasts:
        """For other channels and terms. Those that pre-training did not have weigh nothing."""

        def columns(words: Sequence[str], half_lives: Sequence[float]) -> list[tuple]:
            return [(days, term) for days in (None, *half_lives) for term in terms(words)]

        places = {name: row for row, name in enumerate(columns(self.words, self.half_lives))}
        rows = [places.get(name, -1) for name in columns(words, half_lives)]
        weights = np.pad(self.weights, [(0, 0), (0, 1), (0, 0)])[:, rows]
        return Forecasts(tuple(words), tuple(half_lives), weights, self.usual, self.matched)

    def of(self, timelines: Timelines) -> np.ndarray:
        inputs = channels(Vocabulary(self.words).encode(timelines), self.half_lives)
        return self.scores(inputs, timelines.groups)

    def scores(self, inputs: sparse.csr_matrix, groups: np.ndarray | None) -> np.ndarray:
        """Each row's by the fit that left out its group or, for a new patient, by their mean."""
        scores = inputs @ self.weights.mean(0) - self.usual.mean(0)
        for group, weights in enumerate(() if groups is None else self.weights):
            rows = np.flatnonzero(groups == group)
            scores[rows] = inputs[rows] @ weights - self.usual[group]
        return scores


@dataclass(frozen=True, eq=False, repr=False)
class Pretrained:
    words: tuple[str, ...]
    outcomes: tuple[str, ...]
    shared: np.ndarray  # (groups, channels × terms, rank)
    heads: np.ndarray  # (groups, rank, outcomes)
    usual: np.ndarray  # the mean of the channels over the lessons
    directions: np.ndarray  # (outcomes, DIRECTIONS), along which the forecasts vary most

    def forecasts(self, outcome: str | None, kinds: Collection[str]) -> Forecasts:
        """For a task that predicts `outcome`, or something else, from these kinds of code."""
        matched = outcome in self.outcomes
        own = np.array([[name == outcome] for name in self.outcomes], np.float32)
        readout = np.hstack([own, self.directions]) if matched else self.directions
        weights = self.shared @ (self.heads @ readout)
        whole = Forecasts(self.words, HALF_LIVES, weights, self.usual @ weights, matched)
        read = [word for word in self.words if not (code := parse_word(word)) or code[0] in kinds]
        return whole.over(read, HALF_LIVES)


@own_threads()
def pretrain(
    timelines: Timelines,
    waits: np.ndarray,
    followed: np.ndarray,
    horizons: dict[str, int],
    seed: int,
) -> Pretrained:
    """From the parts of `Lessons`, and their timelines, which know their patients' `groups`."""
    vocabulary, random = Vocabulary.fit(timelines, MIN_COUNT), np.random.default_rng(seed)
    inputs = channels(vocabulary.encode(timelines), HALF_LIVES)
    watched = np.minimum(followed[:, None], list(horizons.values())).astype(np.int16)
    days_at_risk, happened = np.minimum(waits, watched), (waits > 0) & (waits <= watched)
    usual = np.asarray(inputs.mean(0), np.float32).ravel()
    orders, fits = [], []
    for group in range(GROUPS):
        orders.append(random.permutation(np.flatnonzero(timelines.groups != group)))
        shapes = {0.01: (inputs.shape[1], RANK), 0.1: (RANK, len(horizons))}
        fits.append(
            [random.normal(0, sd, shape).astype(np.float32) for sd, shape in shapes.items()]
        )

    def fit(group: int) -> None:
        rows = orders[group]
        _train(fits[group], inputs[rows], usual, days_at_risk[rows], happened[rows])

    in_parallel(fit, range(GROUPS), work=inputs.nnz * RANK)
    shared, heads = map(np.array, zip(*fits, strict=True))
    sample = inputs[:: max(len(timelines) // 5000, 1)]
    forecasts = np.mean([sample @ one @ head for one, head in fits], axis=0)
    _, sizes, directions = np.linalg.svd(forecasts - forecasts.mean(0), full_matrices=False)
    # The first direction gets a standard deviation of about one, and the others keep their share.
    main = directions[:DIRECTIONS].T / max(sizes[0] / np.sqrt(len(forecasts)), 1)
    return Pretrained(vocabulary.words, tuple(horizons), shared, heads, usual, main)


def _train(
    factors: list[np.ndarray],
    inputs: sparse.csr_matrix,
    usual: np.ndarray,
    days_at_risk: np.ndarray,
    happened: np.ndarray,
) -> None:
    """Move the `factors` by Adam, on the time-to-event loss `days_at_risk * rate - happened *
    log(rate)`.

    A patient who is observed for only a month counts for just that month.
    """
    lessons, outcomes = happened.shape
    base_rates = ((happened.sum(0) + 0.5) / (days_at_risk.sum(0) + 1)).astype(np.float32)
    shared, heads, bias = weights = [*factors, np.zeros(outcomes, np.float32)]
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    batches = [slice(first, first + BATCH) for first in range(0, lessons, BATCH)]
    parts, decay = [inputs[rows] for rows in batches], PENALTY / max(lessons, 1)
    steps = max(EPOCHS * len(batches), FEWEST_STEPS) if lessons else 0
    for step in range(1, steps + 1):
        rows, part = batches[step % len(batches)], parts[step % len(batches)]
        mixtures = part @ shared - usual @ shared
        rates = base_rates * np.exp((mixtures @ heads + bias).clip(max=6))
        errors = (days_at_risk[rows] * rates - happened[rows]) / min(BATCH, lessons)
        back = errors @ heads.T
        gradients = (
            part.T @ back - np.outer(usual, back.sum(0)) + decay * shared,
            mixtures.T @ errors + decay * heads,
            errors.sum(0),
        )
        schedule = min(1, step / 10, 2 * (1 - (step - 1) / steps))
        rate = LEARNING_RATE * schedule * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weight, mean, square, gradient in zip(weights, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-8)
