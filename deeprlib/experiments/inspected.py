"""The trained networks that the chapters on interpretation look inside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl
from sklearn.base import clone

from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_table
from deeprlib.study.session import Study
from deeprlib.study.tasks import Task, supported_tasks
from deeprlib.study.tuning import Candidate, Search, Tuned, tune


@dataclass(frozen=True, eq=False, repr=False)
class Inspected:
    """A network of the prospective design, fitted on the usual split."""

    task: Task
    model: DeeprClassifier
    candidate: Candidate  # at the grid point that was chosen

    @classmethod
    def of(cls, task: Task, candidate: Candidate) -> "Inspected":
        return cls.chosen(
            task, candidate, task.compare({("cnn", ""): candidate}).tuned["cnn", ""][0]
        )

    @classmethod
    def chosen(cls, task: Task, candidate: Candidate, tuned: Tuned) -> "Inspected":
        grid = {name: [value] for name, value in tuned.parameters.items()}
        return cls(task, tuned.model, replace(candidate.in_fold(0), grid=grid))

    @classmethod
    def each(cls, pairs: Sequence[tuple[Task, Candidate]]) -> list["Inspected"]:
        """Several at once, which share the cores."""
        study = pairs[0][0].study
        searches = [Search(task.cohort, task.folds[0], one.in_fold(0)) for task, one in pairs]
        tuned = tune(searches, study.cache, study.seed)
        return [cls.chosen(*pair, one) for pair, one in zip(pairs, tuned, strict=True)]

    @property
    def sentences(self) -> Sentences:
        """One for each row of the cohort."""
        return self.candidate.inputs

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
            reasons.append(task.too_small)
        else:
            found[name] = Inspected.of(task, task.network(embedding="trained"))
    return found, reasons


def retrained(networks: Sequence[Inspected], shift: int) -> list[Inspected]:
    """The same networks on the same patients, from another seed and, for Deepr, another shuffle."""
    seed, pairs = networks[0].task.study.seed + shift, []
    for network in networks:
        estimator = clone(network.candidate.estimator).set_params(random_state=seed)
        sentences = network.task.rewritten(seed=seed).sentences
        again = replace(network.candidate, estimator=estimator, inputs=sentences)
        pairs.append((network.task, again))
    return Inspected.each(pairs)
