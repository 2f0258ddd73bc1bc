"""Deepr as a scikit-learn classifier over lists of words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from deeprlib.models.averaging import averaged
from deeprlib.models.counting import CountingPath
from deeprlib.models.initial import initial_vectors, initial_weights
from deeprlib.models.network import Network
from deeprlib.models.optimizers import DEFAULT_RATES
from deeprlib.models.options import check_options
from deeprlib.models.ridge import blend, level
from deeprlib.models.threads import Spread, cores
from deeprlib.models.training import Descent, fast_epoch, train
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import Vocabulary

WordLists = Sentences | Iterable[Sequence[str]]
Labelled = tuple[Sentences, np.ndarray]
PATH_SHARES = (0.3, 0.75)  # of convolutions and of counts, until development patients say otherwise


class DeeprClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Word vectors, convolutions, max-pooling and a logistic head, for two classes.

    Parameters
    ----------
    embedding_dim : length of a word vector.
    filters : number of filters of each width.
    widths : window sizes, in words.
    epochs, batch_size : passes over the data, and records in each step.
    min_count : rarer words become RAREWORD. None scales the paper's 100 to the corpus.
    random_state : one seed gives the same bits in any process, on any number of threads.
    max_words : only this many words from the end of a record are read. None reads all.
    vocabulary : use this one, and ignore `min_count`.
    pretrained : word -> starting vector. All are rescaled by one factor; other words start random.
    embedding : "trained", "fixed", "both" (one of each, side by side) or "one_hot" (no vectors).
    activation : "relu" or "tanh".
    hidden : units in a fully connected layer under the output; 0 for none.
    optimizer : "adam" or "adadelta". The fast backend updates only the words in the batch.
    learning_rate : None is 0.001 for Adam and 1.0 for AdaDelta.
    l2 : the loss is the summed log loss plus `l2 / 2` times the squared convolution and head
        weights, so this is like `1 / C` in logistic regression.
    dropout : share of the pooled vector dropped in training.
    patience : with validation data, stop after this many epochs without gain. None runs all.
    seeds : train this many times, and join the networks into one that averages their log odds.
    half_lives : add a counting path, which reads the whole record, with a channel that fades at
        each of these rates, in days. Only `Timelines` have dates; other words count as today's.
    backend : "fast" trains on the CPU; "keras" trains the plain model, on a GPU if there is one.
        Both score on the CPU.

    Attributes
    ----------
    classes_, vocabulary_ : the two labels and the known words.
    weights_ : the arrays that `deeprlib.models.network` lists.
    counting_ : the `CountingPath`, or None.
    embeddings_ : a vector for each word of the vocabulary.
    filter_widths_ : the width of the filter behind each column of `transform`.
    history_ : for each epoch, `epoch` (from 1), `train_loss` and, if validating, `dev_loss`.
        With several seeds it is the first one's.
    best_epoch_ : the epoch whose weights were kept.
    stop_ : the option that trains for as long without validation data.
    """

    def __init__(
        self,
        embedding_dim: int = 100,
        filters: int = 100,
        widths: Sequence[int] = (3, 4, 5),
        epochs: int = 10,
        batch_size: int = 64,
        min_count: int | None = None,
        random_state: int | None = 0,
        *,
        max_words: int | None = 100,
        vocabulary: Vocabulary | None = None,
        pretrained: Mapping[str, np.ndarray] | None = None,
        embedding: str = "trained",
        activation: str = "relu",
        hidden: int = 0,
        optimizer: str = "adam",
        learning_rate: float | None = None,
        l2: float = 1.0,
        dropout: float = 0.5,
        patience: int | None = 3,
        seeds: int = 1,
        half_lives: Sequence[float] | None = None,
        backend: str = "fast",
    ) -> None:
        self.embedding_dim = embedding_dim
        self.filters = filters
        self.widths = widths
        self.epochs = epochs
        self.batch_size = batch_size
        self.min_count = min_count
        self.random_state = random_state
        self.max_words = max_words
        self.vocabulary = vocabulary
        self.pretrained = pretrained
        self.embedding = embedding
        self.activation = activation
        self.hidden = hidden
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.l2 = l2
        self.dropout = dropout
        self.patience = patience
        self.seeds = seeds
        self.half_lives = half_lives
        self.backend = backend

    def fit(
        self, X: WordLists, y: ArrayLike, validation_data: tuple[WordLists, ArrayLike] | None = None
    ) -> Self:
        """Run all epochs or, given `validation_data`, keep the one with its lowest log loss."""
        check_options(self.get_params(deep=False))
        X = Sentences.of(X)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(f"y must hold exactly two classes, not {len(self.classes_)}.")
        self.vocabulary_ = self.vocabulary or Vocabulary.fit(X, self.min_count)
        data = self._labelled(X, y)
        dev = None if validation_data is None else self._labelled(*validation_data)

        rng = np.random.default_rng(self.random_state)
        with cores() as spread:
            runs = [self._train(data, dev, rng, spread) for _ in range(self.seeds)]
            self.network_ = averaged([network for network, *_ in runs])
            _, self.history_, self.best_epoch_ = runs[0]
            self.stop_ = {"epochs": np.mean([epoch for *_, epoch in runs])}
            self.counting_: CountingPath | None = None
            if self.half_lives is not None:
                self._add_counting(self.half_lives, data, dev)
        return self

    def _train(
        self, data: Labelled, dev: Labelled | None, rng: np.random.Generator, spread: Spread
    ) -> tuple[Network, list[dict[str, float]], int]:
        widths = np.repeat(sorted(self.widths), self.filters)
        vectors = initial_vectors(self.vocabulary_.words, self.embedding_dim, self.pretrained, rng)
        weights = initial_weights(vectors, self.embedding, widths, self.hidden, data[1].mean(), rng)
        network = Network(weights, widths, self.activation)
        rate = self.learning_rate or DEFAULT_RATES[self.optimizer]
        decay = self.l2 / len(data[1])
        descent = Descent(self.optimizer, rate, decay, self.dropout, self.batch_size)
        if self.backend == "keras":
            from deeprlib.models.plain import keras_epoch

            epoch = keras_epoch(network, descent, rng)
        else:
            epoch = fast_epoch(network, descent, rng, spread)
        data, dev = (self._trim(data[0]), data[1]), dev and (self._trim(dev[0]), dev[1])
        return network, *train(network, epoch, data, dev, self.epochs, self.patience, rng, spread)

    def _add_counting(
        self, half_lives: Sequence[float], data: Labelled, dev: Labelled | None
    ) -> None:
        """Each path learns alone, so makes its own mistakes, which the blend averages out."""
        path, bias = CountingPath.fit(*data, half_lives, self.pretrained)

        def paths(sentences: Sentences) -> np.ndarray:
            return np.c_[self.network_.logits(self._trim(sentences)), path.logits(sentences) + bias]

        odds, labels, shares = paths(data[0]), data[1], np.array(PATH_SHARES)
        if dev:
            held_out = paths(dev[0])
            shares = blend(held_out, dev[1], PATH_SHARES, spread=0.09)
            odds, labels = np.r_[odds, held_out], np.r_[labels, dev[1]]
        # Shares that sum to more than one would otherwise make a rare outcome rarer still.
        shift = level(odds @ shares, labels)
        weights = self.network_.weights
        weights["output"] *= shares[0]
        weights["output_bias"][:] = shares[0] * weights["output_bias"] + shares[1] * bias + shift
        self.counting_ = replace(path, weights=path.weights * np.float32(shares[1]))

    def rescale(self, X: WordLists, y: ArrayLike, spread: float) -> Self:
        """Give these records' log odds a standard deviation of `spread`, and the right mean risk.

        An epoch too many or too few can halve the spread, or leave every risk too high. Early
        stopping passes over such epochs, but a fixed number of epochs does not.
        """
        odds, weights = self.decision_function(X), self.network_.weights
        scale = np.float32(spread / (odds.std() or spread))
        weights["output"] *= scale
        weights["output_bias"] *= scale
        weights["output_bias"] += level(scale * odds, np.asarray(y) == self.classes_[1])
        if self.counting_:
            self.counting_ = replace(self.counting_, weights=self.counting_.weights * scale)
        return self

    def decision_function(self, X: WordLists) -> np.ndarray:
        """The log odds of `classes_[1]`."""
        check_is_fitted(self, "network_")
        whole = self.vocabulary_.encode(Sentences.of(X))
        with cores() as spread:
            logits = self.network_.logits(self._trim(whole), spread).astype(float)
        return logits + self.counting_.logits(whole) if self.counting_ else logits

    def predict_proba(self, X: WordLists) -> np.ndarray:
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: WordLists) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def transform(self, X: WordLists) -> np.ndarray:
        """Patient vectors: each filter's pooled value, narrowest filters first."""
        return self.winners(X)[0]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """A name for each column of `transform`."""
        check_is_fitted(self, "network_")
        return np.array([f"filter{n}" for n in range(len(self.filter_widths_))], object)

    def winners(self, X: WordLists) -> tuple[np.ndarray, np.ndarray]:
        """The patient vectors, and where each value's window starts in the trimmed sentence.

        A window may overhang either end, so a start may be negative. The first of equal windows
        wins. An empty record has responses of 0, before bias and activation, and starts of 0.
        """
        check_is_fitted(self, "network_")
        with cores() as spread:
            return self.network_.winners(self.encode(X), spread)

    def encode(self, X: WordLists) -> Sentences:
        """The sentences as the network reads them: trimmed, with RAREWORD for unknown words."""
        return self._trim(self.vocabulary_.encode(Sentences.of(X)))

    def _trim(self, sentences: Sentences) -> Sentences:
        return sentences if self.max_words is None else sentences.last(self.max_words)

    @property
    def filter_widths_(self) -> np.ndarray:
        return self.network_.filter_widths

    @property
    def weights_(self) -> dict[str, np.ndarray]:
        return self.network_.weights

    @property
    def embeddings_(self) -> np.ndarray:
        """The word vectors; of two channels, the trained one."""
        if "table" in self.weights_:
            raise AttributeError('A model with embedding="one_hot" has no word vectors.')
        return self.weights_["embedding" if "embedding" in self.weights_ else "fixed"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags

    def _labelled(self, X: WordLists, y: ArrayLike) -> Labelled:
        sentences, labels = self.vocabulary_.encode(Sentences.of(X)), column_or_1d(y)
        if len(sentences) != len(labels):
            raise ValueError(f"There are {len(sentences)} records but {len(labels)} labels.")
        if not len(labels) or not np.isin(labels, self.classes_).all():
            raise ValueError(f"validation_data needs records labelled {self.classes_.tolist()}.")
        return sentences, labels == self.classes_[1]
