"""Strong baselines, given all that Deepr+ is given: the codes, the care, and their dates."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from deeprlib.models.baselines import linear_model, logistic_regression
from deeprlib.models.counting import HALF_LIVES, channels, is_code, meanings, scales, terms
from deeprlib.models.threads import thread_budget
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import Vocabulary

CARE_SCALE = 2  # the few features of care deserve a lighter penalty than the many codes
PATIENCE = 40  # trees


class CareFeatures(TransformerMixin, BaseEstimator):
    """The counting path's channels, each band as a number, and the pooled word `vectors`."""

    def __init__(
        self, min_count: int = 10, vectors: Mapping[str, np.ndarray] | None = None
    ) -> None:
        self.min_count = min_count
        self.vectors = vectors

    def fit(self, sentences: Any, labels: Any = None) -> Self:
        self.vocabulary_ = Vocabulary.fit(Sentences.of(sentences), self.min_count)
        names, depth = terms(self.vocabulary_.words), len(HALF_LIVES) + 1
        weights = np.tile([1 if is_code(name) else CARE_SCALE for name in names], depth)
        bands = sparse.kron(sparse.eye(depth), CARE_SCALE * scales(names))
        ever = sparse.kron(sparse.eye(depth, 1), meanings(names, self.vectors))
        self.mixing_ = sparse.hstack([sparse.diags(weights * 1.0), bands, ever], "csr", np.float32)
        return self

    def transform(self, sentences: Any) -> sparse.csr_matrix:
        encoded = self.vocabulary_.encode(Sentences.of(sentences))
        return (channels(encoded, HALF_LIVES) @ self.mixing_).sorted_indices()


def utilisation_lr() -> Pipeline:
    """Tune `model__C`."""
    return linear_model(CareFeatures(), logistic_regression())


class BoostedTrees(ClassifierMixin, BaseEstimator):
    """LightGBM, adding trees while the development loss falls."""

    def __init__(
        self,
        features: BaseEstimator,
        leaves: int = 8,
        leaf_size: int = 30,
        max_trees: int = 2000,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.leaves = leaves
        self.leaf_size = leaf_size
        self.max_trees = max_trees
        self.random_state = random_state

    def fit(
        self, sentences: Any, labels: np.ndarray, validation_data: tuple[Any, Any] | None = None
    ) -> Self:
        import lightgbm  # slow to import

        self.features_, self.classes_ = clone(self.features).fit(sentences), np.arange(2)
        options = {
            "objective": "binary",
            "learning_rate": 0.04,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.leaf_size,
            "feature_fraction": 0.3,
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "lambda_l2": 10,
            "max_bin": 31,
            "seed": self.random_state,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": thread_budget(),
            "verbosity": -1,
        }
        train = lightgbm.Dataset(self.features_.transform(sentences), labels)
        if validation_data is None:
            self.trees_ = lightgbm.train(options, train, self.max_trees)
            return self
        dev = train.create_valid(self.features_.transform(validation_data[0]), validation_data[1])
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        self.trees_ = lightgbm.train(options, train, self.max_trees, [dev], callbacks=[stop])
        self.stop_ = {"max_trees": self.trees_.best_iteration}
        return self

    def predict_proba(self, sentences: Any) -> np.ndarray:
        risks = np.asarray(self.trees_.predict(self.features_.transform(sentences)))
        return np.c_[1 - risks, risks]
