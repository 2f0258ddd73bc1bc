"""Fit untuned models to many cohorts at once, so that all the fits share the cores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import require_enough
from deeprlib.errors import Unsupported
from deeprlib.models.fitting import fit_model, predict_risk
from deeprlib.study.comparison import Candidate, Comparison, Key, pooled
from deeprlib.study.session import Study

Name = TypeVar("Name")


class Trial(NamedTuple):
    cohort: Cohort
    folds: Sequence[Fold]
    candidates: Mapping[Key, Candidate]


def run_trials(study: Study, trials: Mapping[Name, Trial]) -> dict[Name, Comparison]:
    """Each model gets the middle point of its grid. Trials with too few patients are left out."""
    possible = {}
    for name, trial in trials.items():
        with suppress(Unsupported):
            require_enough(trial.cohort, trial.folds)
            possible[name] = trial
    calls = [
        (_untuned(one, turn), *((one.inputs[rows], cohort.labels[rows]) for rows in fold[:2]))
        for cohort, folds, candidates in possible.values()
        for one in candidates.values()
        for turn, fold in enumerate(folds)
    ]
    models, results = iter(study.cache.map(fit_model, calls)), {}
    for name, (cohort, folds, candidates) in possible.items():
        test = cohort.rows[np.concatenate([fold.test for fold in folds])]
        results[name] = Comparison(cohort, test, study.size.resamples, study.seed)
        for key, one in candidates.items():
            risks = [predict_risk(next(models), one.inputs[fold.test]) for fold in folds]
            results[name].add(key, pooled(risks))
    return results


def without_vectors(candidate: Candidate) -> Candidate:
    """The same model with no word2vec. A network then learns its vectors from a random start."""
    estimator = clone(candidate.estimator)
    if "embedding" in estimator.get_params():
        estimator.set_params(embedding="trained")
    return replace(candidate, estimator=estimator, per_fold={})


def _untuned(candidate: Candidate, turn: int) -> Any:
    point = {name: values[(len(values) - 1) // 2] for name, values in candidate.grid.items()}
    learned = {name: values[turn] for name, values in candidate.per_fold.items()}
    return clone(candidate.estimator).set_params(**point).set_params(**learned)
