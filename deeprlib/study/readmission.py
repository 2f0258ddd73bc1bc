"""The readmission study's recipes: Deepr's models and inputs."""

from functools import cached_property

import numpy as np
import polars as pl

from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.readmission import readmission_sentences, whole_histories
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.sentences.words import GAP_WORDS
from deeprlib.study.comparison import Key
from deeprlib.study.contenders import bags_of_words
from deeprlib.study.session import Study
from deeprlib.study.task import Task
from deeprlib.study.tuning import Candidate

BOW, BINARY = ("bow_lr", "with time"), ("bow_binary", "with time")
DEEPR = ("cnn", "word2vec init / with time")


class Readmission(Task):
    """One design's cohort, with its sentences, word vectors and candidate models."""

    def __init__(self, study: Study, design: str, pooled: bool = False) -> None:
        records = study.records("hospital")
        super().__init__(study, records, readmission_cohort(records, design, study.seed), pooled)
        self.sequencing = Sequencing(
            style="deepr", moment="discharge", order=study.settings.order, seed=study.seed
        )

    @property
    def outcome(self) -> str:
        return self.records.outcome

    def sentences(self, gaps: bool = True, order: str | None = None) -> Sentences:
        """A sentence for each row of the cohort."""
        rows = self.cohort.rows
        sentences = self._sentences_for(rows, order) if order else self._usual_sentences
        return sentences if gaps else sentences.without(GAP_WORDS)

    def vectors(self, gaps: bool = True, order: str | None = None) -> list[WordVectors]:
        """For each fold, word2vec on whole records, but never those of held-out patients."""
        histories, seed = whole_histories(self.records), self.study.seed
        corpus = self._sentences_for(histories, order or self.study.settings.order)
        corpus = corpus if gaps else corpus.without(GAP_WORDS)
        options = 100, 5, self.study.settings.min_count, 5, seed
        return self.learn_vectors(corpus, histories["patient_id"], *options)

    def bags_of_words(self, gaps: bool = True) -> dict[Key, Candidate]:
        variant, study = "with time" if gaps else "without time", self.study
        return bags_of_words(study, self.sentences(gaps), variant, study.settings.min_count)

    def network(
        self, init: str = "word2vec", gaps: bool = True, order: str | None = None
    ) -> Candidate:
        """The paper's network, which is `DeeprClassifier` as it comes, with its penalty tuned."""
        network = DeeprClassifier(
            min_count=self.study.settings.min_count, random_state=self.study.seed
        )
        start = {"pretrained": self.vectors(gaps, order)} if init == "word2vec" else {}
        grid = {"l2": self.study.size.network_penalties}
        return Candidate(network, self.sentences(gaps, order), grid, start)

    def papers_models(self) -> dict[Key, Candidate]:
        return self.bags_of_words() | {DEEPR: self.network()}

    def true_risks(self, rows: pl.DataFrame) -> np.ndarray:
        """The simulator's own risk for each discharge."""
        truth = self.study.simulation("hospital").truth.rename({"discharged": "index_time"})
        keys = ["patient_id", "index_time"]
        return rows.join(truth, on=keys, how="left", maintain_order="left")["risk"].to_numpy()

    @cached_property
    def _usual_sentences(self) -> Sentences:
        return self._sentences_for(self.cohort.rows, self.study.settings.order)

    def _sentences_for(self, rows: pl.DataFrame, order: str) -> Sentences:
        return readmission_sentences(self.records, rows, order, self.study.seed)
