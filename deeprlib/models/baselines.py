"""The models that the networks are measured against."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numba
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from deeprlib.models.channels import HALF_LIVES, channels, is_code, meanings, scales, terms
from deeprlib.models.fast.threads import thread_budget
from deeprlib.models.pretraining import Forecasts
from deeprlib.models.ridge import Columns, SparseLogistic
from deeprlib.models.word2vec import WordVectors
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_counts
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.sentences.words import GAP_WORDS

CARE_SCALE = 2  # the few features of care deserve a lighter penalty than the many codes
FORECAST_SCALE = 4
RAREST_COLUMN = 0.001  # of the training rows
PATIENCE = 30  # trees
MOST_CELLS, FEWEST_COLUMNS = 3e8, 1500  # LightGBM's set-up visits every cell, the zeros too


class BagOfWords(TransformerMixin, BaseEstimator):
    """How often each word occurs or, if `binary`, whether it does. Rare words are RAREWORD."""

    def __init__(self, min_count: int | None = None, binary: bool = False) -> None:
        self.min_count = min_count
        self.binary = binary

    def fit(self, sentences: Any, labels: Any = None) -> Self:
        self.vocabulary_ = Vocabulary.fit(Sentences.of(sentences), self.min_count)
        return self

    def transform(self, sentences: Any) -> sparse.csr_matrix:
        counts = word_counts(self.vocabulary_.encode(Sentences.of(sentences)))
        return counts.sign() if self.binary else counts


def logistic_regression() -> LogisticRegression:
    # Not liblinear, which penalises the intercept: with a rare outcome that ruins the ranking too.
    return LogisticRegression(max_iter=5000)


def bow_lr(min_count: int | None = None, binary: bool = False) -> Pipeline:
    """Bag of words and L2 logistic regression (Deepr, section IV-C). Tune `model__alpha`."""
    return linear_model(BagOfWords(min_count, binary), logistic_regression())


def linear_svm() -> CalibratedClassifierCV:
    """Platt's method turns its margins into risks, which have a log loss. Tune `estimator__C`."""
    svm = LinearSVC(dual=False, intercept_scaling=100)
    return CalibratedClassifierCV(svm, cv=3, ensemble=False)


class PooledVectors(TransformerMixin, BaseEstimator):
    """A sentence's word vectors, pooled column by column (Che, section 3.2.2).

    `pooling` is any of "sum", "mean", "min" and "max", set side by side. Without `vectors`, each
    word gets a random one.
    """

    def __init__(
        self,
        pooling: tuple[str, ...] = ("sum", "min", "max"),
        vectors: WordVectors | None = None,
        dimension: int = 200,
        random_state: int = 0,
    ) -> None:
        self.pooling = pooling
        self.vectors = vectors
        self.dimension = dimension
        self.random_state = random_state

    def fit(self, sentences: Any, labels: Any = None) -> Self:
        if self.vectors is None:
            self.vocabulary_ = Vocabulary.fit(Sentences.of(sentences), 5)
            random = np.random.default_rng(self.random_state)
            self.matrix_ = random.normal(size=(len(self.vocabulary_), self.dimension))
        else:
            self.vocabulary_ = Vocabulary.of(self.vectors)
            unknown = np.zeros_like(next(iter(self.vectors.values())))
            self.matrix_ = np.array([self.vectors.get(w, unknown) for w in self.vocabulary_.words])
        return self

    def transform(self, sentences: Any) -> np.ndarray:
        counts = word_counts(self.vocabulary_.encode(Sentences.of(sentences)))
        pools = {
            "sum": lambda: counts @ self.matrix_,
            "mean": lambda: normalize(counts, "l1") @ self.matrix_,
            "min": lambda: -_column_maxima(counts.indptr, counts.indices, -self.matrix_),
            "max": lambda: _column_maxima(counts.indptr, counts.indices, self.matrix_),
        }
        return np.hstack([pools[name]() for name in self.pooling])


@numba.njit(cache=True)
def _column_maxima(bounds: np.ndarray, words: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    maxima = np.zeros((len(bounds) - 1, matrix.shape[1]))
    for row in range(len(maxima)):
        for place in range(bounds[row], bounds[row + 1]):
            for column, value in enumerate(matrix[words[place]]):
                if place == bounds[row] or value > maxima[row, column]:
                    maxima[row, column] = value
    return maxima


def linear_model(features: BaseEstimator, model: BaseEstimator) -> Pipeline:
    """Tune `model__alpha`. Pooled vectors differ in scale, so are scaled. Counts are not."""
    scale = StandardScaler() if isinstance(features, PooledVectors) else "passthrough"
    return Pipeline([("features", features), ("scale", scale), ("model", model)])


class Forest(ClassifierMixin, BaseEstimator):
    """A random forest that adds trees, ten at a time, while the validation loss falls."""

    def __init__(
        self,
        features: BaseEstimator,
        max_trees: int = 50,
        leaf_size: int = 1,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.max_trees = max_trees
        self.leaf_size = leaf_size
        self.random_state = random_state

    def fit(
        self, sentences: Any, labels: np.ndarray, validation_data: tuple[Any, Any] | None = None
    ) -> Self:
        self.features_, self.classes_ = clone(self.features).fit(sentences), np.unique(labels)
        train = self.features_.transform(sentences)
        growing = RandomForestClassifier(
            self.max_trees,
            min_samples_leaf=self.leaf_size,
            warm_start=True,
            random_state=self.random_state,
        )
        if validation_data is None:
            self.forest_ = growing.fit(train, labels)
            return self
        dev, best = self.features_.transform(validation_data[0]), np.inf
        for trees in [*range(10, self.max_trees, 10), self.max_trees]:
            growing.set_params(n_estimators=trees).fit(train, labels)
            loss = log_loss(validation_data[1], growing.predict_proba(dev), labels=self.classes_)
            if loss >= best:
                break
            best, self.forest_, self.stop_ = loss, deepcopy(growing), {"max_trees": trees}
        return self

    def predict_proba(self, sentences: Any) -> np.ndarray:
        return self.forest_.predict_proba(self.features_.transform(sentences))


class CareFeatures(TransformerMixin, BaseEstimator):
    """The counting path's channels, each band as a number, and the pooled word `vectors`.

    Given `forecasts` from pre-training, it adds their scores.
    """

    def __init__(
        self,
        min_count: int = 10,
        vectors: Mapping[str, np.ndarray] | None = None,
        forecasts: Forecasts | None = None,
    ) -> None:
        self.min_count = min_count
        self.vectors = vectors
        self.forecasts = forecasts

    def fit(self, sentences: Any, labels: Any = None) -> Self:
        self.fit_transform(sentences)
        return self

    def fit_transform(self, sentences: Any, labels: Any = None, **_: Any) -> sparse.csr_matrix:
        self.vocabulary_ = Vocabulary.fit(Sentences.of(sentences), self.min_count)
        names, depth = terms(self.vocabulary_.words), len(HALF_LIVES) + 1
        counts = channels(self.vocabulary_.encode(Sentences.of(sentences)), HALF_LIVES)
        weights = np.tile([1.0 if is_code(name) else CARE_SCALE for name in names], depth)
        common = _holders(counts) >= RAREST_COLUMN * counts.shape[0]
        bands = sparse.kron(sparse.eye(depth), CARE_SCALE * scales(names))
        ever = sparse.kron(sparse.eye(depth, 1), meanings(names, self.vectors))
        own = sparse.diags(weights, format="csc")[:, common]
        self.mixing_ = sparse.hstack([own, bands, ever], "csr", np.float32)
        return self._mixed(counts, sentences)

    def transform(self, sentences: Any) -> sparse.csr_matrix:
        encoded = self.vocabulary_.encode(Sentences.of(sentences))
        return self._mixed(channels(encoded, HALF_LIVES), sentences)

    def _mixed(self, counts: sparse.csr_matrix, sentences: Any) -> sparse.csr_matrix:
        mixed = counts @ self.mixing_
        if self.forecasts:
            scores = sparse.csr_matrix(FORECAST_SCALE * self.forecasts.of(sentences))
            mixed = sparse.hstack([mixed, scores], "csr", np.float32)
        return mixed


def utilisation_lr() -> Pipeline:
    """A strong baseline, given all that Deepr+ is: codes, care and dates. Tune `model__alpha`."""
    return linear_model(CareFeatures(), SparseLogistic())


class BoostedTrees(ClassifierMixin, BaseEstimator):
    """LightGBM, adding trees while the validation loss falls."""

    def __init__(
        self, leaves: int = 8, leaf_size: int = 30, max_trees: int = 2000, random_state: int = 0
    ) -> None:
        self.leaves = leaves
        self.leaf_size = leaf_size
        self.max_trees = max_trees
        self.random_state = random_state

    def fit(
        self, inputs: Any, labels: np.ndarray, validation_data: tuple[Any, Any] | None = None
    ) -> Self:
        import lightgbm  # slow to import

        self.classes_ = np.arange(2)
        options = {
            "objective": "binary",
            # More rows bear larger steps, so the number of trees need not grow with them.
            "learning_rate": float(np.clip(0.06 * (len(labels) / 30_000) ** 0.4, 0.05, 0.2)),
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.leaf_size,
            # By node, since sampling rows, or columns by tree, copies the data for every tree.
            "feature_fraction_bynode": 0.2,
            "lambda_l2": 10,
            "max_bin": 31,
            "seed": self.random_state,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": thread_budget(),
            "verbosity": -1,
        }
        most = max(FEWEST_COLUMNS, int(MOST_CELLS / len(labels)))
        self.columns_ = promising_columns(inputs, labels, most) if inputs.shape[1] > most else None
        train = lightgbm.Dataset(self._kept(inputs), labels)
        if validation_data is None:
            self.trees_ = lightgbm.train(options, train, self.max_trees)
            return self
        dev, stop = (
            train.create_valid(self._kept(validation_data[0]), validation_data[1]),
            lightgbm.early_stopping(PATIENCE, verbose=False),
        )
        self.trees_ = lightgbm.train(options, train, self.max_trees, [dev], callbacks=[stop])
        self.stop_ = {"max_trees": self.trees_.best_iteration}
        return self

    def predict_proba(self, inputs: Any) -> np.ndarray:
        risks = np.asarray(self.trees_.predict(self._kept(inputs)))
        return np.c_[1 - risks, risks]

    def _kept(self, inputs: Any) -> Any:
        return inputs if self.columns_ is None else inputs[:, self.columns_]


def promising_columns(inputs: sparse.csr_matrix, labels: np.ndarray, most: int) -> np.ndarray:
    """The commonest columns, and as many of the rest that go most closely with the labels.

    A common column may matter only beside another, which its own correlation would not show.
    """
    columns, ones = Columns(inputs), np.ones(len(labels), np.float32)
    variation = columns.sums_of_squares(ones) - columns.sums(ones) ** 2 / len(labels)
    gain = columns.sums(labels - labels.mean()) ** 2 / variation.clip(1e-6)
    gain[np.argsort(-_holders(inputs), stable=True)[: most // 2]] = np.inf
    return np.sort(np.argsort(-gain, stable=True)[:most])


def _holders(matrix: sparse.csr_matrix) -> np.ndarray:
    """The rows that have each column. `getnnz` would copy all the indices at once."""
    parts = np.array_split(matrix.indices, 16)
    return np.sum([np.bincount(part, minlength=matrix.shape[1]) for part in parts], axis=0)


def boosted_trees(seed: int = 0) -> Pipeline:
    """LightGBM, given all that Deepr+ is. Tune `model__leaves`."""
    return Pipeline([("features", CareFeatures()), ("model", BoostedTrees(random_state=seed))])


def few_numbers_lr() -> Pipeline:
    """A risk from a few columns that know no medicine. What it scores, a design has given away."""
    return make_pipeline(StandardScaler(), logistic_regression())


def length(sentences: Sentences) -> np.ndarray:
    """One column: the log of one more than the number of words."""
    return np.log1p(sentences.lengths)[:, None]


def length_and_gaps(sentences: Sentences) -> np.ndarray:
    """The same of the codes together, and of each gap word."""
    return np.log1p(word_counts(Vocabulary.of(GAP_WORDS).encode(sentences)).toarray())
