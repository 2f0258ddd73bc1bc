"""What the readmission and the onset studies have in common."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from deeprlib.cohorts.cohort import Cohort
from deeprlib.cohorts.folds import folds_for, may_learn_from, require_enough
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.errors import Unsupported
from deeprlib.models.word2vec import WordVectors, word_vectors
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.study.comparison import Comparison, Key, Trial, compare
from deeprlib.study.contenders import CARE_WORD2VEC, care_candidates, word_candidates
from deeprlib.study.session import Study
from deeprlib.study.tuning import Candidate


class Task:
    """A cohort and its folds. Chapters share fits by asking a task for its candidates."""

    sequencing: Sequencing  # of the paper's network, in the prospective design
    rules: OnsetRules | None = None

    def __init__(self, study: Study, records: Records, cohort: Cohort, pooled: bool) -> None:
        self.study, self.records, self.cohort = study, records, cohort
        self.folds = folds_for(cohort, study.seed, pooled)
        self.pooled = len(self.folds) > 1

    def __repr__(self) -> str:
        return f"<Task: {self.cohort.task}, {self.cohort.design} design>"

    @property
    def name(self) -> str:
        return self.cohort.task.replace("_", " ")

    @property
    def outcome(self) -> str:
        return self.name

    @cached_property
    def care(self) -> Sequencing:
        """The sequencing of Deepr+."""
        return Sequencing(style="care", moment=self.sequencing.moment, kinds=self.sequencing.kinds)

    @cached_property
    def timelines(self) -> Sentences:
        """Deepr+'s input for each row of the cohort."""
        return self.care.sentences(self.records, self.cohort.rows)

    @cached_property
    def care_vectors(self) -> list[WordVectors]:
        everyone = self.records.patients.select("patient_id")
        corpus = self.care.sentences(self.records, everyone)
        return self.learn_vectors(corpus, everyone["patient_id"], *CARE_WORD2VEC, self.study.seed)

    def papers_models(self) -> dict[Key, Candidate]:
        """The bags of words, then the paper's network. A task from neither reads the timeline."""
        return word_candidates(self.study, self.timelines, "care")

    def contenders(self) -> dict[Key, Candidate]:
        """Those, and the three that read the timeline of care."""
        return self.papers_models() | care_candidates(self.study, self.timelines, self.care_vectors)

    def require_enough(self) -> None:
        """Stop the chapter, with the reason, if the cohort is too small to learn from."""
        require_enough(self.cohort, self.folds)

    def compare(self, candidates: Mapping[Key, Candidate]) -> Comparison:
        """Fit and tune the candidates in each fold, and score them on its test rows."""
        study, trial = self.study, Trial(self.cohort, self.folds, candidates)
        if self.cohort.design == "prospective" and not study.size.tunes_prospective:
            trial = trial.untuned()
        return compare([trial], study.cache, study.size.resamples, study.seed)[0]

    def learn_vectors(
        self, corpus: Sentences, owners: pl.Series, *options: Any
    ) -> list[WordVectors]:
        """Word2vec for each fold, which never reads that fold's held-out patients."""
        self.require_enough()
        allowed = [
            may_learn_from(owners, self.cohort, fold, self.study.seed, turn)
            for turn, fold in enumerate(self.folds)
        ]
        return self.study.cache.map(word_vectors, [(corpus[rows], *options) for rows in allowed])


SomeTask = TypeVar("SomeTask", bound=Task)


def supported(builders: Iterable[Callable[[], SomeTask]]) -> tuple[dict[str, SomeTask], list[str]]:
    """The tasks that the data can support, by name, and the reason for each that it cannot."""
    tasks, reasons = {}, []
    for build in builders:
        try:
            task = build()
            task.require_enough()
            tasks[task.name] = task
        except Unsupported as reason:
            reasons.append(str(reason))
    return tasks, reasons
