"""Tune models without the test patients, then score each once on the same test patients."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import require_enough, too_small
from deeprlib.evaluation.calibration import Calibration, calibration
from deeprlib.evaluation.clinical import risk_bins
from deeprlib.evaluation.metrics import METRICS, Estimate, Scores, score
from deeprlib.models.fitting import predict_risk
from deeprlib.study.session import Study
from deeprlib.study.tuning import Candidate, Search, Tuned, tune

Key = tuple[str, str]  # model, variant
BAGS_OF_WORDS = ("bow_lr", "bow_binary")


class Trial(NamedTuple):
    cohort: Cohort
    folds: Sequence[Fold]
    candidates: Mapping[Key, Candidate]

    def untuned(self) -> Trial:
        return self._replace(candidates={k: one.untuned() for k, one in self.candidates.items()})


@dataclass(eq=False, repr=False)
class Comparison:
    """Risks for the same test rows. Index it by a model, or by (model, variant), for `Scores`.

    `rows` are the cohort's, with the `fold` that tested each and, where several seeds were joined,
    its `run`. Risks of different folds come from different fits, so each is scored apart.
    """

    cohort: Cohort
    rows: pl.DataFrame
    resamples: int
    seed: int
    context: str = ""  # added to each variant in `metrics.csv`, such as the hold-off
    risks: dict[Key, np.ndarray] = field(default_factory=dict)
    scores: dict[Key, Scores] = field(default_factory=dict)
    tuned: dict[Key, list[Tuned]] = field(default_factory=dict)

    def __getitem__(self, key: Key | str) -> Scores:
        return self.scores[self.key(key)]

    def key(self, model: Key | str) -> Key:
        """A model's first variant. Tasks name their variants differently."""
        return (
            {key[0]: key for key in reversed(self.scores)}[model]
            if isinstance(model, str)
            else model
        )

    @property
    def labels(self) -> np.ndarray:
        return self.rows["label"].to_numpy()

    @property
    def folds(self) -> np.ndarray:
        return self.rows["fold"].to_numpy()

    @property
    def runs(self) -> np.ndarray:
        return self.rows["run"].to_numpy()

    def score(self, risks: np.ndarray) -> Scores:
        """Scores of any risks for the test rows, paired with those of the models."""
        ids = self.rows["patient_id"]
        return score(self.labels, risks, ids, self.resamples, self.seed, self.folds, self.runs)

    def add(self, key: Key, risks: np.ndarray) -> None:
        self.risks[key], self.scores[key] = risks, self.score(risks)

    def on(self, rows: np.ndarray, keys: Iterable[Key]) -> Comparison:
        """The same risks, scored on some of the test rows."""
        part = Comparison(self.cohort, self.rows[rows], self.resamples, self.seed)
        whole = np.array_equal(rows, np.arange(self.rows.height))
        for key in keys:
            part.risks[key] = self.risks[key][rows]
            part.scores[key] = self.scores[key] if whole else part.score(part.risks[key])
        return part

    def lead(self, key: Key | str, rivals: Iterable[Key] = (), metric: str = "auroc") -> Estimate:
        """A model minus the best of `rivals`, which by default are the bags of words."""
        rivals = list(rivals) or [rival for rival in self.scores if rival[0] in BAGS_OF_WORDS]
        return min((self[key] - self[rival])[metric] for rival in rivals)

    def calibration(self, key: Key) -> Calibration:
        ids = self.rows["patient_id"]
        return calibration(self.labels, self.risks[key], ids, self.folds, self.runs)

    def estimates(self, key: Key) -> dict[str, Estimate]:
        """Every metric of one model."""
        return {name: self[key][name] for name in METRICS} | self.calibration(key)._asdict()

    def bins(self, key: Key, bins: int = 40) -> pl.DataFrame:
        return risk_bins(self.labels, self.risks[key], self.rows["patient_id"], bins, self.folds)

    def frame(self, minus: Key | str | None = None) -> pl.DataFrame:
        """`model, variant, metric, value, low, high`, or paired differences from one model."""
        if minus is None:
            found = {key: self.estimates(key) for key in self.scores}
        else:
            gaps = {key: self[key] - self[minus] for key in self.scores if key != self.key(minus)}
            found = {key: {name: gap[name] for name in METRICS} for key, gap in gaps.items()}
        return pl.DataFrame(
            {"model": model, "variant": variant, "metric": metric} | estimate._asdict()
            for (model, variant), estimates in found.items()
            for metric, estimate in estimates.items()
        )

    def metrics(self) -> pl.DataFrame:
        """The rows of `metrics.csv`, with exact sizes: share them through `Privacy.metrics`."""
        context = f" / {self.context}" if self.context else ""
        return self.frame().select(
            pl.lit(self.cohort.task).alias("task"),
            pl.lit(self.cohort.design).alias("design"),
            "model",
            pl.col("variant") + context,
            "metric",
            *Estimate._fields,
            n_test=pl.lit(self.rows.height, pl.Int64),
            n_positive=pl.lit(int(self.labels.sum()), pl.Int64),
        )

    def predictions(self) -> pl.DataFrame:
        columns = {" ".join(key): risks for key, risks in self.risks.items()}
        return self.rows.select("patient_id", "index_time", "label", "fold").with_columns(**columns)


def compare(trials: Sequence[Trial], study: Study) -> list[Comparison]:
    for trial in trials:
        require_enough(trial.cohort, trial.folds)
    searches = [
        Search(cohort, fold, candidate.in_fold(number))
        for cohort, folds, candidates in trials
        for candidate in candidates.values()
        for number, fold in enumerate(folds)
    ]
    tuned, comparisons = iter(tune(searches, study.cache, study.seed)), []
    for cohort, folds, candidates in trials:
        rows = pl.concat(
            cohort.rows[fold.test].with_columns(fold=number, run=0)
            for number, fold in enumerate(folds)
        )
        comparison = Comparison(cohort, rows, study.size.resamples, study.seed)
        for key, candidate in candidates.items():
            comparison.tuned[key] = [next(tuned) for _ in folds]
            risks = [
                predict_risk(one.model, candidate.in_fold(number).inputs[folds[number].test])
                for number, one in enumerate(comparison.tuned[key])
            ]
            comparison.add(key, np.concatenate(risks))
        comparisons.append(comparison)
    return comparisons


def over_seeds(comparisons: Sequence[Comparison]) -> Comparison:
    """The mean of one comparison repeated from several seeds. Its intervals cover their spread."""
    first = comparisons[0]
    rows = pl.concat(one.rows.with_columns(run=run) for run, one in enumerate(comparisons))
    joined = Comparison(first.cohort, rows, first.resamples, first.seed, first.context)
    for key in first.risks:
        joined.add(key, np.concatenate([one.risks[key] for one in comparisons]))
    return joined


def run_trials[Name](study: Study, trials: Mapping[Name, Trial]) -> dict[Name, Comparison]:
    """Many cohorts at once, each model at the middle of its grid. Small ones are left out."""
    possible = {name: one.untuned() for name, one in trials.items() if not too_small(*one[:2])}
    return dict(zip(possible, compare(list(possible.values()), study), strict=True))
