"""Tune models on development patients, then score each once on the same test patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import require_enough
from deeprlib.evaluation.curves import risk_bins
from deeprlib.evaluation.metrics import METRICS, Scores, score
from deeprlib.models.fitting import fit_model, predict_risk
from deeprlib.study.cache import Cache

Key = tuple[str, str]  # model, variant


@dataclass(frozen=True)
class Candidate:
    """An estimator, its `inputs` (a row for each row of the cohort) and the grid to search.

    `per_fold` gives parameters that were themselves learned from patients, such as word
    vectors, with one value for each fold.
    """

    estimator: BaseEstimator
    inputs: Any
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    per_fold: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def points(self) -> list[dict[str, Any]]:
        return list(ParameterGrid(dict(self.grid)))

    def untuned(self) -> "Candidate":
        """With only the middle point of its grid."""
        return replace(self, grid={k: [v[(len(v) - 1) // 2]] for k, v in self.grid.items()})


class Trial(NamedTuple):
    cohort: Cohort
    folds: Sequence[Fold]
    candidates: Mapping[Key, Candidate]

    def untuned(self) -> "Trial":
        return self._replace(candidates={k: one.untuned() for k, one in self.candidates.items()})


@dataclass(frozen=True)
class Tuned:
    """The grid point that did best on one fold's development patients."""

    model: Any
    parameters: dict[str, Any]
    dev_score: float
    tried: list[tuple[dict[str, Any], float]]


@dataclass(eq=False, repr=False)
class Comparison:
    """Risks for the same test rows. Index it by (model, variant) for that model's `Scores`."""

    cohort: Cohort
    rows: pl.DataFrame
    resamples: int
    seed: int
    context: str = ""  # added to each variant in `metrics.csv`, such as the hold-off
    risks: dict[Key, np.ndarray] = field(default_factory=dict)
    scores: dict[Key, Scores] = field(default_factory=dict)
    tuned: dict[Key, list[Tuned]] = field(default_factory=dict)

    def __getitem__(self, key: Key) -> Scores:
        return self.scores[key]

    @property
    def labels(self) -> np.ndarray:
        return self.rows["label"].to_numpy()

    def score(self, risks: np.ndarray) -> Scores:
        """Scores of any risks for the test rows, paired with those of the models."""
        return score(self.labels, risks, self.rows["patient_id"], self.resamples, self.seed)

    def add(self, key: Key, risks: np.ndarray) -> None:
        self.risks[key], self.scores[key] = risks, self.score(risks)

    def bins(self, key: Key, bins: int = 40) -> pl.DataFrame:
        return risk_bins(self.labels, self.risks[key], self.rows["patient_id"], bins)

    def metrics(self) -> pl.DataFrame:
        """The rows of `metrics.csv`."""
        rows, positives = self.rows.height, int(self.labels.sum())
        context = f" / {self.context}" if self.context else ""
        return pl.DataFrame(
            {"task": self.cohort.task, "design": self.cohort.design}
            | {"model": model, "variant": variant + context, "metric": metric}
            | scores[metric]._asdict()
            | {"n_test": rows, "n_positive": positives}
            for (model, variant), scores in self.scores.items()
            for metric in METRICS
            if metric != "brier" or not model.endswith("svm")  # its scores are not risks
        )

    def predictions(self) -> pl.DataFrame:
        columns = {" ".join(key): risks for key, risks in self.risks.items()}
        return self.rows.select("patient_id", "index_time", "label").with_columns(**columns)


def compare(
    trials: Sequence[Trial], cache: Cache, select_by: str, resamples: int, seed: int
) -> list[Comparison]:
    """All the trials' fits are started together, so that they share the cores."""
    for trial in trials:
        require_enough(trial.cohort, trial.folds)
    calls = [
        (
            _configured(entry, point, number),
            (entry.inputs[fold.train], cohort.labels[fold.train]),
            (entry.inputs[fold.dev], cohort.labels[fold.dev]),
        )
        for cohort, folds, candidates in trials
        for entry in candidates.values()
        for number, fold in enumerate(folds)
        for point in entry.points
    ]
    fitted, comparisons = iter(cache.map(fit_model, calls)), []
    for cohort, folds, candidates in trials:
        test = np.concatenate([fold.test for fold in folds])
        comparison = Comparison(cohort, cohort.rows[test], resamples, seed)
        for key, entry in candidates.items():
            tuned, risks = [], []
            for fold in folds:
                models = [next(fitted) for _ in entry.points]
                dev = entry.inputs[fold.dev], cohort.labels[fold.dev]
                tuned.append(_best(models, entry.points, *dev, select_by))
                risks.append(predict_risk(tuned[-1].model, entry.inputs[fold.test]))
            comparison.tuned[key] = tuned
            comparison.add(key, pooled(risks))
        comparisons.append(comparison)
    return comparisons


def _best(
    models: list[Any], points: list[dict[str, Any]], inputs: Any, labels: np.ndarray, metric: str
) -> Tuned:
    values = [score(labels, predict_risk(model, inputs))[metric].value for model in models]
    best, tried = int(np.argmax(values)), list(zip(points, values, strict=True))
    return Tuned(models[best], *tried[best], tried)


def pooled(risks: list[np.ndarray]) -> np.ndarray:
    """The folds' risks end to end, with their mean log odds aligned.

    A fold that tests more cases trains on fewer, so its risks run low. Left so, that alone would
    pull a pooled AUROC under one half.
    """
    if len(risks) == 1:
        return risks[0]
    odds = [logit(fold.clip(1e-6, 1 - 1e-6)) for fold in risks if len(fold)]
    centre = np.concatenate(odds).mean()
    return expit(np.concatenate([fold - fold.mean() + centre for fold in odds]))


def _configured(entry: Candidate, point: dict[str, Any], fold: int) -> BaseEstimator:
    learned = {name: values[fold] for name, values in entry.per_fold.items()}
    return clone(entry.estimator).set_params(**point, **learned)
