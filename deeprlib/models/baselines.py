"""The models that the networks are measured against."""

from typing import Any, Self

from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_counts
from deeprlib.sentences.vocabulary import Vocabulary


class BagOfWords(TransformerMixin, BaseEstimator):
    """How often each word occurs in a sentence, with rare words pooled as RAREWORD."""

    def __init__(self, min_count: int | None = None) -> None:
        self.min_count = min_count

    def fit(self, sentences: Any, labels: Any = None) -> Self:
        self.vocabulary_ = Vocabulary.fit(Sentences.of(sentences), self.min_count)
        return self

    def transform(self, sentences: Any) -> sparse.csr_matrix:
        return word_counts(self.vocabulary_.encode(Sentences.of(sentences)))


def logistic_regression() -> LogisticRegression:
    # liblinear copes with unscaled counts. It penalises the intercept, hence the scaling.
    return LogisticRegression(solver="liblinear", intercept_scaling=10, max_iter=1000)


def bow_lr(min_count: int | None = None) -> Pipeline:
    """Bag of words and L2 logistic regression (Deepr, section IV-C). Tune `model__C`."""
    return Pipeline([("features", BagOfWords(min_count)), ("model", logistic_regression())])
