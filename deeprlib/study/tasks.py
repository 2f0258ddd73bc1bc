"""A task of a study, with the word vectors and the candidate models that chapters share."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from deeprlib.cohorts.folds import may_learn_from, require_enough
from deeprlib.cohorts.labelled import OWN_OUTCOME
from deeprlib.cohorts.targets import TARGETS
from deeprlib.errors import if_supported
from deeprlib.models.baselines import few_numbers_lr, length
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.lace import lace_points
from deeprlib.models.presets import che_network
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.lessons import MONTH, UNPLANNED, UNPLANNED_SOON
from deeprlib.sentences.onset import records_before
from deeprlib.sentences.readmission import whole_histories
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.sentences.words import GAP_WORDS
from deeprlib.study.comparison import Comparison, Key, Trial, compare
from deeprlib.study.contenders import (
    LACE,
    LENGTH,
    PLUS,
    TREES,
    bags_of_words,
    care_candidates,
    care_vectors,
    fold_vectors,
    network_candidate,
)
from deeprlib.study.pretraining import pretrain_each
from deeprlib.study.session import Study
from deeprlib.study.task_data import TaskData
from deeprlib.study.tuning import Candidate, Search, tune

MANY_ROWS, SAMPLED_ROWS = 100_000, 20_000
type Entrant = Candidate | BaseEstimator | Callable[[list[str]], Any]


class Recipe(NamedTuple):
    """What a paper says of its models."""

    network: Callable[[], DeeprClassifier]
    variants: tuple[str, str, str]  # its names for counts, for the binary bag and for the network
    window: int | None  # of word2vec, if it is used
    min_count: int | None = None  # if not the setting's
    tunes_penalty: bool = True


RECIPES = {
    "deepr": Recipe(DeeprClassifier, ("with time", "with time", "word2vec init / with time"), 5),
    "che": Recipe(che_network, ("BofW", "binary BofW", "W2v"), 20, 5, tunes_penalty=False),
    "care": Recipe(DeeprClassifier, ("care", "care", "care"), None),  # a task of neither paper
}


class Task(TaskData):
    """A fit is cached on its inputs, so chapters that ask for the same candidate share it."""

    def __init__(
        self,
        study: Study,
        name: str,
        design: str = "prospective",
        pooled: bool | None = None,
        **changes: Any,
    ) -> None:
        self.profile = "claims" if name in study.settings.targets else "hospital"
        # Only real records may be short of cases, so only they leave the choice open.
        choice = bool(pooled) if study.privacy.simulated else pooled
        records = study.records(self.profile)
        super().__init__(records, study.settings, name, design, choice, **changes)
        self.study, self.recipe = study, RECIPES[self.sequencing.style]
        usual = self.recipe.min_count or study.settings.min_count
        self.min_count = study.settings.network.get("min_count", usual)
        self._dropped: tuple[str, ...] = ()

    def rewritten(self, gaps: bool = True, **changes: Any) -> Task:
        """The same patients, with no gap words, or with another `order` or `seed` of shuffling."""
        task = copy(self)
        task.sequencing = Sequencing(**dict(self.sequencing) | changes)
        task._dropped = () if gaps else GAP_WORDS
        for name in ("vectors", "sentences"):
            vars(task).pop(name, None)
        task.sentences = task._kept(task.sentences if changes else self.sentences)
        return task

    def _kept(self, sentences: Sentences) -> Sentences:
        return sentences.without(self._dropped) if self._dropped else sentences

    @cached_property
    def vectors(self) -> list[WordVectors]:
        """For each fold, word2vec on whole records, but never those of held-out patients."""
        if self.rules:  # as in the paper, it reads drugs even where the network will not
            owners = self.records.patients.select("patient_id")
            corpus = records_before(self.records, owners, ["diagnosis", "medication"])
        else:
            owners = whole_histories(self.records)
            corpus = self._kept(self.sequencing.sentences(self.records, owners))
        return self.learn_vectors(corpus, owners["patient_id"])

    def learn_vectors(self, corpus: Sentences, owners: pl.Series | None) -> list[WordVectors]:
        """The paper's word2vec, on another corpus. See `fold_vectors`."""
        dimension = self.settings.network.get("embedding_dim", self.recipe.network().embedding_dim)
        options = dimension, self.recipe.window or 5, self.min_count
        return fold_vectors(self.study, self.cohort, self.folds, corpus, owners, *options)

    @cached_property
    def care_vectors(self) -> list[WordVectors]:
        everyone = self.records.patients.select("patient_id")
        corpus = self.care.sentences(self.records, everyone)
        return care_vectors(self.study, self.cohort, self.folds, corpus, everyone["patient_id"])

    def network(self, start: bool | list[WordVectors] = True, **options: Any) -> Candidate:
        """The paper's network. It starts from word2vec, from the vectors given, or at random."""
        network = self.recipe.network().set_params(min_count=self.min_count)
        learned: dict[str, Any] = {}
        if start and self.recipe.window:
            learned["pretrained"] = self.vectors if start is True else start
            if self.rules:  # Che's network knows just the words that word2vec does
                learned["vocabulary"] = [Vocabulary.of(one) for one in learned["pretrained"]]
                network.set_params(embedding="fixed")
        tuned = self.recipe.tunes_penalty
        return network_candidate(self.study, network, self.sentences, tuned, learned, **options)

    def bags_of_words(self) -> dict[Key, Candidate]:
        variants = ("without time",) * 2 if self._dropped else self.recipe.variants[:2]
        return bags_of_words(self.study, self.sentences, variants, self.min_count)

    def papers_models(self) -> dict[Key, Candidate]:
        """The two bags of words, then the paper's network."""
        return self.bags_of_words() | {("cnn", self.recipe.variants[2]): self.network()}

    def contenders(self) -> dict[Key, Candidate]:
        """Those, and the three that read the timeline of care."""
        return self.papers_models() | self.care_models()

    def care_models(self, forecasts_for_all: bool = False) -> dict[Key, Candidate]:
        """Regression, LightGBM and Deepr+. Only Deepr+ is pre-trained, unless all are to be."""
        models = care_candidates(self.study, self.timelines, self.care_vectors)
        inputs = [self.timelines] * len(self.folds)
        if self.pooled and any(self.care.features.values()):  # each fold learns its own bands
            inputs = [self.care_in(f).sentences(self.records, self.cohort.rows) for f in self.folds]
        for key, one in models.items():
            models[key] = one = replace(one, per_fold={**one.per_fold, "inputs": inputs})
            if key == PLUS or forecasts_for_all:
                models[key] = self.pretrained(one)
        if len(self.folds[0].train) > MANY_ROWS and self.study.size.tunes_prospective:
            models[TREES] = self._tuned_on_a_sample(models[TREES])
        return models

    def _tuned_on_a_sample(self, candidate: Candidate) -> Candidate:
        """With its grid searched on some of the training rows, so that it is fitted to all once."""
        step = len(self.folds[0].train) // SAMPLED_ROWS
        searches = [
            Search(self.cohort, fold._replace(train=fold.train[::step]), candidate.in_fold(turn))
            for turn, fold in enumerate(self.folds)
        ]
        return candidate.as_tuned(tune(searches, self.study.cache, self.study.seed))

    def pretrained(self, candidate: Candidate, until: date | None = None) -> Candidate:
        """With forecasts learned from each fold's training patients, up to the day `until`."""
        everyone, seed = self.records.patients["patient_id"], self.study.seed
        readable = [
            everyone.filter(may_learn_from(everyone, self.cohort, fold, seed, turn))
            for turn, fold in enumerate(self.folds)
        ]
        outcome = self.cohort.task
        if outcome == "readmission":
            outcome = UNPLANNED_SOON if self.horizon_days <= 2 * MONTH else UNPLANNED
        given = candidate.per_fold.get("inputs", [candidate.inputs] * len(self.folds))
        forecasts, inputs = [], []
        pretrainings = pretrain_each(self.study, self.records, readable, until)
        for one, timelines in zip(pretrainings, given, strict=True):
            forecasts.append(one.model and one.model.forecasts(outcome, self.sequencing.kinds))
            inputs.append(replace(timelines, groups=one.groups(self.cohort.rows["patient_id"])))
        name = "forecasts" if hasattr(candidate.estimator, "forecasts") else "features__forecasts"
        return replace(
            candidate, per_fold={**candidate.per_fold, name: forecasts, "inputs": inputs}
        )

    def simple_models(self) -> tuple[dict[Key, Candidate], list[str]]:
        """The length of the record, and LACE or the reason that it cannot be had."""
        models = {LENGTH: Candidate(few_numbers_lr(), length(self.sentences))}
        if self.cohort.task != "readmission":
            return models, ["LACE is an index for readmission only."]
        points, reasons = if_supported(lace_points, self.records, self.cohort.rows)
        if points is not None:
            models[LACE] = Candidate(few_numbers_lr(), points.sum_horizontal().to_numpy()[:, None])
        return models, reasons

    def compare(self, entrants: Mapping[Any, Entrant]) -> Comparison:
        """Fit and tune each entrant in each fold, and score it on the test rows.

        A key is a name, or (model, variant). An estimator reads `sentences`. A function turns one
        sentence into a number or a few, to which a logistic regression is fitted.
        """
        require_enough(self.cohort, self.folds)
        candidates = {
            (key, "") if isinstance(key, str) else key: self._candidate(entrant)
            for key, entrant in entrants.items()
        }
        study, trial = self.study, Trial(self.cohort, self.folds, candidates)
        prospective = self.cohort.design == "prospective"
        if prospective and not study.size.tunes_prospective:
            trial = trial.untuned()
        (comparison,) = compare([trial], study)
        if self.rules:
            window = f" / window {self.rules.window_days}" * prospective
            comparison.context = f"hold-off {self.rules.holdoff_days}{window}"
        return comparison

    def _candidate(self, entrant: Any) -> Candidate:
        if isinstance(entrant, Candidate):
            return entrant
        if hasattr(entrant, "fit"):
            return Candidate(entrant, self.sentences)
        numbers = np.array([entrant(words) for words in self.sentences], float)
        return Candidate(few_numbers_lr(), numbers.reshape(len(numbers), -1))

    def true_risks(self, rows: pl.DataFrame) -> np.ndarray | None:
        """The simulator's own risks, which it knows only for the usual horizons."""
        if not self.study.privacy.simulated or self.cohort.horizon.days not in (0, 180):
            return None
        truth, keys = self.study.simulation(self.profile).truth, ["patient_id"]
        if not (rules := self.rules):
            truth, keys = truth.rename({"discharged": "index_time"}), [*keys, "index_time"]
        elif (rules.landmark_days, rules.holdoff_days, rules.window_days) == (
            365,
            0,
            365,
        ) and rules.target == TARGETS.get(self.cohort.task):
            truth = truth.filter(task=self.cohort.task)
        else:
            return None
        risks = rows.join(truth, on=keys, how="left", maintain_order="left")["risk"]
        return None if risks.has_nulls() else risks.to_numpy()


def task_names(study: Study) -> list[str]:
    """Every task that the settings ask for, with the user's own first."""
    return [OWN_OUTCOME] * bool(study.settings.labels) + ["readmission", *study.settings.targets]


def supported_tasks(
    study: Study, names: Iterable[str], design: str = "prospective", **changes: Any
) -> tuple[dict[str, Task], list[str]]:
    """The tasks that the data can support, by name, and the reason for each that it cannot."""
    tasks, left_out = {}, []
    for name in names:
        task, reasons = if_supported(Task, study, name, design, **changes)
        if task and not task.too_small:
            tasks[task.name] = task
        else:
            left_out += [task.too_small] if task else reasons
    return tasks, left_out
