"""What the readmission and the onset studies have in common."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import polars as pl

from deeprlib.cohorts.cohort import Cohort
from deeprlib.cohorts.folds import folds_for, may_learn_from, require_enough
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.models.baselines import bow_lr
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.presets import deepr_plus
from deeprlib.models.rivals import BoostedTrees, CareFeatures, utilisation_lr
from deeprlib.models.word2vec import WordVectors, word_vectors
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.study.comparison import Candidate, Comparison, Key, compare
from deeprlib.study.session import Study

CARE_LR, TREES, PLUS = (
    ("utilisation_lr", "care"),
    ("boosted_trees", "care"),
    ("deepr_plus", "care"),
)
MODEL_NAMES = {
    "bow_lr": "Bag of words",
    "cnn": "The paper's network",
    "utilisation_lr": "Logistic regression on care",
    "boosted_trees": "LightGBM on care",
    "deepr_plus": "Deepr+",
}


class Task:
    """A cohort and its folds. Chapters share fits by asking a task for its candidates."""

    select_by = "auroc"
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
        return self.learn_vectors(corpus, everyone["patient_id"], 32, 20, 5, 5, self.study.seed)

    def deepr_plus(self, **options: Any) -> Candidate:
        """It needs no grid: the counting path learns its own penalties."""
        network = deepr_plus(self.study.seed, **options)
        return Candidate(network, self.timelines, per_fold={"pretrained": self.care_vectors})

    def papers_models(self) -> dict[Key, Candidate]:
        """The paper's baseline and network. A task from neither gives them the timeline's words."""
        size, seed = self.study.size, self.study.seed
        network = DeeprClassifier(random_state=seed)
        return {
            ("bow_lr", "care"): Candidate(
                bow_lr(), self.timelines, {"model__C": size.inverse_penalties}
            ),
            ("cnn", "care"): Candidate(network, self.timelines, {"l2": size.network_penalties}),
        }

    def contenders(self) -> dict[Key, Candidate]:
        """The paper's two models, and the three that read the timeline of care."""
        size, vectors = self.study.size, {"features__vectors": self.care_vectors}
        trees = BoostedTrees(CareFeatures(), random_state=self.study.seed)
        # With this many features, larger values of C only overfit, slowly.
        penalties = {"model__C": [c for c in size.inverse_penalties if c <= 0.03]}
        return self.papers_models() | {
            CARE_LR: Candidate(utilisation_lr(), self.timelines, penalties, vectors),
            TREES: Candidate(trees, self.timelines, {"leaves": size.tree_leaves}, vectors),
            PLUS: self.deepr_plus(),
        }

    def require_enough(self) -> None:
        """Stop the chapter, with the reason, if the cohort is too small to learn from."""
        require_enough(self.cohort, self.folds)

    def compare(self, candidates: Mapping[Key, Candidate]) -> Comparison:
        """Fit and tune the candidates in each fold, and score them on the pooled test rows."""
        study = self.study
        options = self.select_by, study.size.resamples, study.seed
        return compare(self.cohort, candidates, self.folds, study.cache, *options)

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
