"""Fit untuned models to many cohorts at once, so that all the fits share the cores."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from sklearn.base import clone

from deeprlib.cohorts.folds import require_enough
from deeprlib.errors import Unsupported
from deeprlib.study.comparison import Comparison, Trial, compare
from deeprlib.study.session import Study
from deeprlib.study.tuning import Candidate

Name = TypeVar("Name")


def run_trials(study: Study, trials: Mapping[Name, Trial]) -> dict[Name, Comparison]:
    """Each model gets the middle point of its grid. Trials with too few patients are left out."""
    possible = {}
    for name, trial in trials.items():
        with suppress(Unsupported):
            require_enough(trial.cohort, trial.folds)
            possible[name] = trial.untuned()
    results = compare(list(possible.values()), study.cache, study.size.resamples, study.seed)
    return dict(zip(possible, results, strict=True))


def without_vectors(candidate: Candidate) -> Candidate:
    """The same model with no word2vec. A network then learns its vectors from a random start."""
    estimator = clone(candidate.estimator)
    if "embedding" in estimator.get_params():
        estimator.set_params(embedding="trained")
    return replace(candidate, estimator=estimator, per_fold={})
