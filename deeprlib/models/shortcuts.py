"""Models too blind to know any medicine. What they score, a study's design has given away."""

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from deeprlib.models.baselines import logistic_regression
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_counts
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.sentences.words import GAP_WORDS


def few_numbers_lr() -> Pipeline:
    """Turns a few columns into a risk. With so few weights there is no penalty to tune."""
    return make_pipeline(StandardScaler(), logistic_regression())


def length(sentences: Sentences) -> np.ndarray:
    """One column: the log of one more than the number of words."""
    return np.log1p(sentences.lengths)[:, None]


def length_and_gaps(sentences: Sentences) -> np.ndarray:
    """The same of the codes together, and of each gap word."""
    return np.log1p(word_counts(Vocabulary.of(GAP_WORDS).encode(sentences)).toarray())
