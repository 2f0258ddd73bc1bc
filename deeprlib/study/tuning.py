"""Choose each model's settings by its log loss on patients whom it did not learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import validation_folds
from deeprlib.evaluation.metrics import log_losses
from deeprlib.models.fitting import (
    Attempt,
    Labelled,
    attempt,
    attempts_along,
    refit,
    shares_features,
)
from deeprlib.study.cache import Cache


@dataclass(frozen=True)
class Candidate:
    """An estimator, its `inputs` (a row for each row of the cohort) and the grid to search.

    `per_fold` gives parameters that were themselves learned from patients, such as word
    vectors, with one value for each fold. It can give `inputs` too.
    """

    estimator: BaseEstimator
    inputs: Any
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    per_fold: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def points(self) -> list[dict[str, Any]]:
        return list(ParameterGrid(dict(self.grid)))

    def untuned(self) -> Candidate:
        """With only the middle point of its grid."""
        return replace(self, grid={k: [v[(len(v) - 1) // 2]] for k, v in self.grid.items()})

    def as_tuned(self, folds: Sequence[Tuned]) -> Candidate:
        """With no grid, but in each fold the point that won there."""
        chosen = {name: [fold.parameters[name] for fold in folds] for name in self.grid}
        return replace(self, grid={}, per_fold={**self.per_fold, **chosen})

    def without_vectors(self) -> Candidate:
        """With no word2vec. A network then learns its vectors from a random start."""
        estimator = clone(self.estimator)
        if "embedding" in estimator.get_params():
            estimator.set_params(embedding="trained")
        return replace(self, estimator=estimator, per_fold={})

    def in_fold(self, number: int) -> Candidate:
        learned = {name: values[number] for name, values in self.per_fold.items()}
        inputs = learned.pop("inputs", self.inputs)
        return Candidate(clone(self.estimator).set_params(**learned), inputs, self.grid)


class HeldOut(NamedTuple):
    """Risks for cohort `rows` that are not being tested, each from a fit that left that row out."""

    rows: np.ndarray
    risks: np.ndarray
    fits: np.ndarray  # which fit gave each risk


@dataclass(frozen=True)
class Tuned:
    """A model at the grid point with the lowest log `loss` on the `held_out` rows."""

    model: Any
    parameters: dict[str, Any]
    loss: float
    tried: list[tuple[dict[str, Any], float]]
    held_out: HeldOut
    history: list[dict[str, float]]  # of a network's training, with its validation loss


class Search(NamedTuple):
    cohort: Cohort
    fold: Fold
    candidate: Candidate

    def data(self, rows: np.ndarray) -> Labelled:
        return self.candidate.inputs[rows], self.cohort.labels[rows]

    def at(self, point: Mapping[str, Any]) -> BaseEstimator:
        return clone(self.candidate.estimator).set_params(**point)

    def calls(self, part: Fold, keep: bool) -> list[tuple[Callable[..., Any], tuple[Any, ...]]]:
        """The work that gives an `Attempt` at each point of the grid, in order."""
        data, candidate = (self.data(part.train), self.data(part.dev), keep), self.candidate
        if shares_features(candidate.estimator, candidate.grid):
            return [(attempts_along, (candidate.estimator, candidate.points, *data))]
        return [(attempt, (self.at(point), *data)) for point in candidate.points]


def tune(searches: Sequence[Search], cache: Cache, seed: int) -> list[Tuned]:
    """All the fits are started together, so that they share the cores. None reads a test row.

    Where the choice took cross-validation, the winner is fitted again on all the rows that took
    part, for as long as its fits there ran on average.
    """
    plans = [validation_folds(search.cohort, search.fold, seed) for search in searches]
    calls = [
        [search.calls(part, keep=len(parts) == 1) for part in parts]
        for search, parts in zip(searches, plans, strict=True)
    ]
    results = iter(cache.run([call for search in calls for part in search for call in part]))
    tuned, refits = [], {}
    for number, (search, parts) in enumerate(zip(searches, plans, strict=True)):
        by_part = [[one for _ in part for one in _listed(next(results))] for part in calls[number]]
        by_point = [list(attempts) for attempts in zip(*by_part, strict=True)]
        best, winners = _best(search, parts, by_point)
        tuned.append(best)
        if len(parts) > 1:
            refits[number] = _like(winners, search, best.parameters)
    for number, model in zip(refits, cache.map(refit, list(refits.values())), strict=True):
        tuned[number] = replace(tuned[number], model=model)
    return tuned


def _listed(result: Attempt | list[Attempt]) -> list[Attempt]:
    return [result] if isinstance(result, Attempt) else result


def _like(
    attempts: list[Attempt], search: Search, point: dict[str, Any]
) -> tuple[BaseEstimator, Labelled, float]:
    """The arguments of `refit`, for a model like the mean of these."""
    stop = {name: np.mean([one.stop[name] for one in attempts]) for name in attempts[0].stop}
    if "epochs" in stop:  # an epoch over all the rows has more steps
        stop["epochs"] *= 1 - 1 / len(attempts)
    estimator = search.at(point | {name: ceil(place) for name, place in stop.items()})
    rows = np.sort(np.r_[search.fold.train, search.fold.dev])
    return estimator, search.data(rows), float(np.mean([one.spread for one in attempts]))


def _best(
    search: Search, parts: list[Fold], by_point: list[list[Attempt]]
) -> tuple[Tuned, list[Attempt]]:
    """The winning point, and its fits."""
    rows = np.concatenate([part.dev for part in parts])
    fits = np.repeat(np.arange(len(parts)), [len(part.dev) for part in parts])
    risks = [np.concatenate([one.risks for one in attempts]) for attempts in by_point]
    losses = [float(log_losses(search.cohort.labels[rows], found).mean()) for found in risks]
    best, tried = int(np.argmin(losses)), list(zip(search.candidate.points, losses, strict=True))
    first, *_ = winners = by_point[best]
    held_out = HeldOut(rows, risks[best], fits)
    return Tuned(first.model, *tried[best], tried, held_out, first.history), winners
