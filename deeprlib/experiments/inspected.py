"""The trained networks that the chapters on interpretation look inside."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from deeprlib.cohorts.folds import validation_folds
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.fitting import fit_model, refit
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_table
from deeprlib.study.session import Study
from deeprlib.study.tasks import Task, supported_tasks
from deeprlib.study.tuning import Candidate


@dataclass(frozen=True, eq=False, repr=False)
class Inspected:
    """A network of the prospective design, fitted on the usual split."""

    task: Task
    model: DeeprClassifier
    sentences: Sentences  # one for each row of the cohort

    @classmethod
    def of(cls, task: Task, candidate: Candidate) -> Inspected:
        (tuned,) = task.compare({("cnn", ""): candidate}).tuned["cnn", ""]
        return cls(task, tuned.model, candidate.inputs)

    @property
    def word2vec(self) -> WordVectors:
        """The vectors that it started from, as all those of `inspect_networks` did."""
        assert isinstance(self.model.pretrained, WordVectors)
        return self.model.pretrained

    def part(self, split: str) -> tuple[Sentences, pl.DataFrame]:
        """The sentences and cohort rows of `train`, `dev` or `test`."""
        rows = getattr(self.task.cohort.split, split)
        return self.sentences[rows], self.task.cohort.rows[rows]

    def showable_words(self) -> pl.DataFrame:
        """`word, occurrences, patients` for the model's words that privacy lets us show."""
        sentences, rows = self.part("train")
        words = word_table(sentences, rows["patient_id"])
        known = pl.col("word").is_in(self.model.vocabulary_.words)
        return self.task.study.privacy.common(words.filter(known))


def inspect_networks(
    study: Study, diseases: int | None = None
) -> tuple[dict[str, Inspected], list[str]]:
    """Deepr's network and Che's, for at most `diseases`, and why any is missing."""
    tasks, reasons = supported_tasks(study, ["readmission", *study.settings.targets])
    found: dict[str, Inspected] = {}
    for name, task in tasks.items():
        if task.rules and len(found.keys() - {"readmission"}) == diseases:
            break
        task.folds = task.folds[:1]
        if task.too_small:
            reasons.append(
                f"We look inside the network of one fold, and one fold has too few cases of {name}."
            )
        else:
            found[name] = Inspected.of(task, task.network(embedding="trained"))
    return found, reasons


def retrained(networks: Sequence[Inspected], shift: int) -> list[Inspected]:
    """The same networks on the same patients, from another seed and, for Deepr, another shuffle.

    Where it took cross-validation to choose how long to train, that choice is kept.
    """
    study, inputs = networks[0].task.study, []
    calls: list[tuple[Any, tuple[Any, ...]]] = []
    for one in networks:
        task, fold, seed = one.task, one.task.folds[0], study.seed + shift
        estimator = clone(one.model).set_params(random_state=seed)
        inputs.append(sentences := task.rewritten(seed=seed).sentences)
        train, dev, both = (
            (sentences[rows], task.cohort.labels[rows])
            for rows in (fold.train, fold.dev, np.sort(np.r_[fold.train, fold.dev]))
        )
        if len(validation_folds(task.cohort, fold, study.seed)) == 1:
            calls.append((fit_model, (estimator, train, dev)))
        else:
            calls.append((refit, (estimator, both, one.model.decision_function(both[0]).std())))
    return [
        Inspected(one.task, model, sentences)
        for one, model, sentences in zip(networks, study.cache.run(calls), inputs, strict=True)
    ]
