"""The models that any task compares, each with its grid and its word vectors."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import polars as pl

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.folds import may_learn_from, require_enough
from deeprlib.models.baselines import boosted_trees, bow_lr, utilisation_lr
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.presets import deepr_plus
from deeprlib.models.word2vec import WordVectors, word_vectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.comparison import Key
from deeprlib.study.session import Study
from deeprlib.study.tuning import Candidate

LENGTH, LACE = ("length_lr", "words"), ("lace", "points")
WORD2VEC_EPOCHS = 5
MOST_CARE_WORDS = (
    3_000_000  # that word2vec reads for the models of care, which use it only as a hint
)
CARE_LR, TREES, PLUS = (
    ("utilisation_lr", "care"),
    ("boosted_trees", "care"),
    ("deepr_plus", "care"),
)
MODEL_NAMES = {
    "length": "Record length alone",
    "length_lr": "Record length alone",
    "lace": "LACE",
    "bow_lr": "Bag of words, counts",
    "bow_binary": "Bag of words, binary",
    "cnn": "The paper's network",
    "utilisation_lr": "Regression on the timeline",
    "boosted_trees": "LightGBM on the timeline",
    "deepr_plus": "Deepr+",
    "gru": "GRU",
    "retain": "RETAIN",
    "transformer": "Transformer",
    "convolution": "Convolution, plain pooling",
    "fading_convolution": "Convolution, fading pooling",
}


def fold_vectors(
    study: Study,
    cohort: Cohort,
    folds: Sequence[Fold],
    corpus: Sentences,
    owners: pl.Series | None,
    dimension: int,
    window: int,
    min_count: int | None,
) -> list[WordVectors]:
    """Word2vec for each fold, which never reads the sentences of its held-out patients.

    `owners` has each sentence's patient. The audit gives None, to read them all and leak.
    """
    require_enough(cohort, folds)
    corpora = [
        corpus if owners is None else corpus[may_learn_from(owners, cohort, fold, study.seed, turn)]
        for turn, fold in enumerate(folds)
    ]
    options = dimension, window, min_count, WORD2VEC_EPOCHS, study.seed
    return study.cache.map(word_vectors, [(one, *options) for one in corpora])


def care_vectors(
    study: Study, cohort: Cohort, folds: Sequence[Fold], corpus: Sentences, owners: pl.Series
) -> list[WordVectors]:
    step = ceil(corpus.lengths.sum() / MOST_CARE_WORDS) or 1
    corpus, owners = corpus[::step], owners[::step]
    dimension = study.settings.network.get("embedding_dim", deepr_plus().embedding_dim)
    return fold_vectors(study, cohort, folds, corpus, owners, dimension, window=20, min_count=5)


def network_candidate(
    study: Study,
    network: DeeprClassifier,
    sentences: Sentences,
    tunes_penalty: bool = True,
    per_fold: Mapping[str, Sequence[Any]] | None = None,
    **options: Any,
) -> Candidate:
    """The `network.*` settings override a network's own options, and `options` override both."""
    settings = study.settings
    chosen = {"random_state": study.seed, "backend": settings.backend} | settings.network | options
    if "half_lives" not in options and None in (network.half_lives, chosen.get("half_lives")):
        chosen.pop("half_lives", None)  # having a counting path is what makes a network Deepr+
    grid = {"l2": study.size.network_penalties} if tunes_penalty and "l2" not in chosen else {}
    network.set_params(**chosen)
    if network.hidden or network.embedding != "trained":
        network.set_params(seeds=1)  # such networks cannot be joined into one
    return Candidate(
        network, sentences, grid, {} if network.embedding == "one_hot" else per_fold or {}
    )


def bags_of_words(
    study: Study, sentences: Sentences, variants: Sequence[str], min_count: int | None = None
) -> dict[Key, Candidate]:
    """The papers' baseline, on raw counts, and a well-made one, on presence or absence."""
    penalties = study.size.regression_penalties
    lighter = [a for a in penalties if a < 1000]  # features of 0 or 1 need larger weights
    return {
        ("bow_lr", variants[0]): Candidate(
            bow_lr(min_count), sentences, {"model__alpha": penalties}
        ),
        ("bow_binary", variants[1]): Candidate(
            bow_lr(min_count, binary=True), sentences, {"model__alpha": lighter}
        ),
    }


def care_candidates(
    study: Study, timelines: Sentences, vectors: Sequence[WordVectors | None]
) -> dict[Key, Candidate]:
    """Deepr+ needs no grid, since its counting path learns its own penalties."""
    size, features = study.size, {"features__vectors": vectors}
    trees = boosted_trees(study.seed)
    # With this many features, lighter penalties only overfit, slowly.
    penalties = {"model__alpha": [a for a in size.regression_penalties if a > 10]}
    return {
        CARE_LR: Candidate(utilisation_lr(), timelines, penalties, features),
        TREES: Candidate(trees, timelines, {"model__leaves": size.tree_leaves}, features),
        PLUS: network_candidate(study, deepr_plus(), timelines, False, {"pretrained": vectors}),
    }
