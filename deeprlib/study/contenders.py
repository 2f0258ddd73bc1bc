"""The models that any prospective task compares, each with its grid."""

from collections.abc import Sequence

from deeprlib.models.baselines import BoostedTrees, CareFeatures, bow_lr, utilisation_lr
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.models.presets import deepr_plus
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.comparison import Key
from deeprlib.study.session import Study
from deeprlib.study.tuning import Candidate

CARE_WORD2VEC = (32, 20, 5, 5)  # dimension, window, minimum count, epochs
CARE_LR, TREES, PLUS = (
    ("utilisation_lr", "care"),
    ("boosted_trees", "care"),
    ("deepr_plus", "care"),
)
MODEL_NAMES = {
    "length": "Record length alone",
    "bow_lr": "Bag of words, counts",
    "bow_binary": "Bag of words, binary",
    "cnn": "The paper's network",
    "utilisation_lr": "Logistic regression on care",
    "boosted_trees": "LightGBM on care",
    "deepr_plus": "Deepr+",
}


def bags_of_words(
    study: Study, sentences: Sentences, variant: str, min_count: int | None = None
) -> dict[Key, Candidate]:
    """The papers' baseline, on raw counts, and a well-made one, on presence or absence."""
    penalties = study.size.inverse_penalties
    lighter = [c for c in penalties if c >= 0.003]  # features of 0 or 1 need larger weights
    return {
        ("bow_lr", variant): Candidate(bow_lr(min_count), sentences, {"model__C": penalties}),
        ("bow_binary", variant): Candidate(
            bow_lr(min_count, binary=True), sentences, {"model__C": lighter}
        ),
    }


def word_candidates(study: Study, sentences: Sentences, variant: str) -> dict[Key, Candidate]:
    """The bags of words, and Deepr from a random start."""
    grid = {"l2": study.size.network_penalties}
    network = Candidate(DeeprClassifier(random_state=study.seed), sentences, grid)
    return bags_of_words(study, sentences, variant) | {("cnn", variant): network}


def care_candidates(
    study: Study, timelines: Sentences, vectors: Sequence[WordVectors]
) -> dict[Key, Candidate]:
    """Deepr+ needs no grid, since its counting path learns its own penalties."""
    size, features = study.size, {"features__vectors": vectors}
    trees = BoostedTrees(CareFeatures(), random_state=study.seed)
    # With this many features, larger values of C only overfit, slowly.
    penalties = {"model__C": [c for c in size.inverse_penalties if c <= 0.03]}
    return {
        CARE_LR: Candidate(utilisation_lr(), timelines, penalties, features),
        TREES: Candidate(trees, timelines, {"leaves": size.tree_leaves}, features),
        PLUS: Candidate(deepr_plus(study.seed), timelines, per_fold={"pretrained": vectors}),
    }
