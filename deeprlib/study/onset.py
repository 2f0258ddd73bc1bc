"""The onset study's recipes: Che's models and inputs, by the names in his tables."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import onset_to_study
from deeprlib.cohorts.onset import OnsetRules
from deeprlib.models import baselines
from deeprlib.models.presets import che_network
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.onset import onset_sentences, records_before
from deeprlib.sentences.sequencing import Sequencing
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.study.comparison import Comparison, Key
from deeprlib.study.contenders import bags_of_words
from deeprlib.study.session import Study
from deeprlib.study.task import Task, supported
from deeprlib.study.tuning import Candidate

DIMENSION, WINDOW, MIN_COUNT = 200, 20, 5
WORD2VEC = DIMENSION, WINDOW, MIN_COUNT, 5  # the last is epochs
NETWORK_INPUTS: dict[str, dict[str, Any]] = {
    "W2v": {"embedding": "fixed"},
    "Rand": {"embedding": "trained"},
    "Raw": {"embedding": "one_hot"},
    "W2v fine-tuned": {"embedding": "trained"},
    "W2v fixed and fine-tuned": {"embedding": "both"},
    "W2v one width": {"embedding": "fixed", "widths": (3,), "filters": 300},
    "W2v with ReLU": {"embedding": "fixed", "activation": "relu"},
    "W2v shuffled": {"embedding": "fixed"},
}
POOLINGS = {
    "Rand-Sum": ("sum",),
    "W2v-Ave": ("mean",),
    "W2v-Sum": ("sum",),
    "W2v-Max": ("max",),
    "W2v-All": ("sum", "min", "max"),
}
CNN, BOW, BINARY = ("cnn", "W2v"), ("bow_lr", "BofW"), ("bow_binary", "binary BofW")
RELU, SHUFFLED = ("cnn", "W2v with ReLU"), ("cnn", "W2v shuffled")


class Onset(Task):
    """One disease in one design. `changes` override the settings' `OnsetRules`."""

    rules: OnsetRules

    def __init__(
        self, study: Study, disease: str, design: str, pooled: bool = False, **changes: Any
    ) -> None:
        records = study.records("claims")
        usual = study.settings.onset_rules(disease, design)
        # Only real records may be short of cases, so only they leave the choice open.
        choice = pooled if pooled or study.privacy.simulated else None
        cohort, self.rules, pooled = onset_to_study(
            records, disease, usual, design, study.seed, choice, **changes
        )
        super().__init__(study, records, cohort, pooled)
        kinds = tuple(self.rules.target.kinds)
        self.sequencing = Sequencing(style="che", moment="landmark", kinds=kinds)

    @cached_property
    def sentences(self) -> Sentences:
        return onset_sentences(self.records, self.cohort, self.rules.target.kinds)

    @cached_property
    def vectors(self) -> list[WordVectors]:
        """For each fold, word2vec on whole records of diagnoses and medications."""
        everyone = self.records.patients.select("patient_id")
        corpus = records_before(self.records, everyone, ["diagnosis", "medication"])
        return self.learn_vectors(corpus, everyone["patient_id"], *WORD2VEC, self.study.seed)

    def candidate(self, model: str, inputs: str) -> Candidate:
        """`model` is cnn, bow_binary, or bow_ or pooled_ before lr, svm or rf."""
        size, seed = self.study.size, self.study.seed
        if (model, inputs) in (BOW, BINARY):
            return bags_of_words(self.study, self.sentences, inputs, MIN_COUNT)[model, inputs]
        pretrained = inputs.startswith("W2v")
        per_fold: dict[str, Any] = {}
        if model == "cnn":
            if pretrained:
                vocabularies = [Vocabulary.of(vectors) for vectors in self.vectors]
                per_fold = {"pretrained": self.vectors, "vocabulary": vocabularies}
            network = che_network(seed, **NETWORK_INPUTS[inputs])
            words = self.sentences.shuffled(seed) if inputs == SHUFFLED[1] else self.sentences
            return Candidate(network, words, per_fold=per_fold)

        features: baselines.BagOfWords | baselines.PooledVectors = baselines.BagOfWords(MIN_COUNT)
        if inputs in POOLINGS:
            features = baselines.PooledVectors(POOLINGS[inputs], None, DIMENSION, seed)
            per_fold = {"features__vectors": self.vectors} if pretrained else {}
        if model.endswith("rf"):
            forest = baselines.Forest(features, random_state=seed)
            return Candidate(forest, self.sentences, {"leaf_size": (1, 10)}, per_fold)
        linear, grid = baselines.logistic_regression(), {"model__C": size.inverse_penalties}
        if model.endswith("svm"):
            # The hinge loss is steeper than the log loss, so the SVM's useful C is smaller.
            linear = baselines.linear_svm()
            grid = {"model__estimator__C": tuple(c / 10 for c in size.inverse_penalties[::2])}
        return Candidate(baselines.linear_model(features, linear), self.sentences, grid, per_fold)

    def papers_models(self) -> dict[Key, Candidate]:
        return {key: self.candidate(*key) for key in (BOW, BINARY, CNN)}

    def evaluate(self, keys: list[Key]) -> Comparison:
        return self.compare({key: self.candidate(*key) for key in keys})

    def compare(self, candidates: Mapping[Key, Candidate]) -> Comparison:
        comparison = super().compare(candidates)
        comparison.context = f"hold-off {self.rules.holdoff_days}"
        if self.cohort.design == "prospective":
            comparison.context += f" / window {self.rules.window_days}"
        return comparison

    def true_risks(self, rows: pl.DataFrame) -> np.ndarray | None:
        """The simulator's own risks, which it knows only for its usual landmark and window."""
        rules = self.rules
        usual = (rules.landmark_days, rules.holdoff_days, rules.window_days) == (365, 0, 365)
        if not (self.study.privacy.simulated and usual):
            return None
        truth = self.study.simulation("claims").truth.filter(task=self.cohort.task)
        risks = rows.join(truth, on="patient_id", how="left", maintain_order="left")["risk"]
        return None if risks.has_nulls() else risks.to_numpy()


def supported_onsets(
    study: Study, design: str, **changes: Any
) -> tuple[dict[str, Onset], list[str]]:
    """The diseases that the data can support, by name, and the reason for each that it cannot."""
    diseases = study.settings.targets
    return supported(partial(Onset, study, name, design, **changes) for name in diseases)


def window_that_fits(study: Study, holdoff_days: int) -> int:
    """`window_days`, shortened if most patients' observation would end before it does."""
    settings, patients = study.settings, study.records("claims").patients
    spans = patients["observed_to"].dt.date() - patients["observed_from"].dt.date()
    usual = spans.dt.total_days().quantile(0.4, "lower")
    room = (
        settings.window_days if usual is None else usual + 1 - settings.landmark_days - holdoff_days
    )
    return int(room) if 30 <= room < settings.window_days else settings.window_days
