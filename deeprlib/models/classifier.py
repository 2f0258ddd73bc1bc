"""Deepr as a scikit-learn classifier over lists of words."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from deeprlib.models.counting import CountingPath
from deeprlib.models.fast.network import Network, padded
from deeprlib.models.fast.threads import own_threads
from deeprlib.models.fast.training import DEFAULT_RATES, Epoch, StepOptions, fast_epoch
from deeprlib.models.fitting import Labelled, log_loss
from deeprlib.models.pretraining import Forecasts
from deeprlib.models.ridge import blend, level
from deeprlib.models.weights import averaged, initial_vectors, initial_weights
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import Vocabulary

if TYPE_CHECKING:
    import keras

WordLists = Sentences | Iterable[Sequence[str]]
CHOICES = {
    "embedding": ("trained", "fixed", "both", "one_hot"),
    "activation": ("relu", "tanh"),
    "optimizer": tuple(DEFAULT_RATES),
    "backend": ("fast", "keras"),
}
PATH_SHARES = (0.3, 0.75)  # of convolutions and of counts, until validation patients say otherwise


class DeeprClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Word vectors, convolutions, max-pooling and a logistic head, for two classes.

    Parameters
    ----------
    embedding_dim : length of a word vector.
    filters : number of filters of each width.
    widths : window sizes, in words.
    epochs, batch_size : passes over the data, and records in each step.
    min_count : rarer words become RAREWORD. None scales the paper's 100 to the corpus.
    random_state : on the fast backend, one seed gives the same bits on any number of threads.
    max_words : only this many words from the end of a record are read. None reads all.
    vocabulary : use this one, and ignore `min_count`.
    pretrained : word -> starting vector. All are rescaled by one factor; other words start random.
    embedding : "trained", "fixed", "both" (one of each, side by side) or "one_hot" (no vectors).
    activation : "relu" or "tanh".
    hidden : units in a fully connected layer under the output; 0 for none.
    optimizer : "adam" or "adadelta". The fast backend updates only the words in the batch.
    learning_rate : None is 0.001 for Adam and 1.0 for AdaDelta.
    l2 : the loss is the summed log loss plus `l2 / 2` times the squared convolution and head
        weights, so this is like `alpha` in logistic regression.
    dropout : share of the pooled vector dropped in training.
    patience : with validation data, stop after this many epochs without gain. None runs all.
    seeds : train this many times, and join the networks into one that averages their log odds.
    half_lives : add a counting path, which reads the whole record, with a channel that fades at
        each of these rates, in days. Only `Timelines` have dates; other words count as today's.
    forecasts : from pre-training, for the counting path to start from.
    backend : "fast" trains on the CPU; "keras" trains the plain model, on a GPU if there is one.
        Both score on the CPU.

    Attributes
    ----------
    classes_, vocabulary_ : the two labels and the known words.
    weights_ : the arrays that `deeprlib.models.fast.network` lists.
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
        forecasts: Forecasts | None = None,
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
        self.forecasts = forecasts
        self.backend = backend

    @own_threads()
    def fit(
        self, X: WordLists, y: ArrayLike, validation_data: tuple[WordLists, ArrayLike] | None = None
    ) -> Self:
        """Run all epochs or, given `validation_data`, keep the one with its lowest log loss."""
        self.check_options()
        X = Sentences.of(X)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(f"y must hold exactly two classes, not {len(self.classes_)}.")
        self.vocabulary_ = self.vocabulary or Vocabulary.fit(X, self.min_count)
        if self.forecasts:
            self.vocabulary_ = Vocabulary.of([*self.vocabulary_.words, *self.forecasts.words])
        data = self._labelled(X, y)
        dev = None if validation_data is None else self._labelled(*validation_data)

        rng = np.random.default_rng(self.random_state)
        networks, histories, epochs = zip(
            *(self._train(data, dev, rng) for _ in range(self.seeds)), strict=True
        )
        self.network_ = averaged(networks)
        self.history_, self.best_epoch_ = histories[0], epochs[0]
        self.stop_ = {"epochs": np.mean(epochs)}
        self.counting_: CountingPath | None = None
        if self.half_lives is not None:
            self._add_counting(self.half_lives, data, dev)
        return self

    def _start(self, labels: np.ndarray, rng: np.random.Generator) -> tuple[Network, Epoch]:
        """An untrained network, and the backend's way to train it."""
        widths = np.repeat(sorted(self.widths), self.filters)
        vectors = initial_vectors(self.vocabulary_.words, self.embedding_dim, self.pretrained, rng)
        weights = initial_weights(vectors, self.embedding, widths, self.hidden, labels.mean(), rng)
        network = Network(weights, widths, self.activation)
        rate = self.learning_rate or DEFAULT_RATES[self.optimizer]
        options = StepOptions(self.optimizer, rate, self.l2 / len(labels), self.dropout)
        if self.backend == "fast":
            return network, fast_epoch(network, options, rng)
        from deeprlib.models.keras_model import keras_epoch  # slow to import

        return network, keras_epoch(network, options, rng)

    def _train(
        self, data: Labelled, dev: Labelled | None, rng: np.random.Generator
    ) -> tuple[Network, list[dict[str, float]], int]:
        """A network at its best epoch, its history, and that epoch, counted from 1."""
        sentences, labels = self._trim(data[0]), data[1]
        network, run_epoch = self._start(labels, rng)
        history: list[dict[str, float]] = []
        best_epoch, best_loss, best_weights = self.epochs, np.inf, network.weights
        cuts = range(self.batch_size, len(labels), self.batch_size)
        for epoch in range(1, self.epochs + 1):
            batches = np.split(rng.permutation(len(labels)), cuts)
            total = np.cumsum(run_epoch((sentences[rows], labels[rows]) for rows in batches))[-1]
            history.append({"epoch": epoch, "train_loss": float(total) / len(labels)})
            if not all(np.isfinite(weight).all() for weight in network.weights.values()):
                raise ValueError(f"Training diverged in epoch {epoch}: lower learning_rate.")
            if dev is None:
                continue
            loss = history[-1]["dev_loss"] = log_loss(network.logits(self._trim(dev[0])), dev[1])
            if loss < best_loss:
                best_epoch, best_loss, best_weights = epoch, loss, deepcopy(network.weights)
            elif self.patience is not None and epoch - best_epoch >= self.patience:
                break
        return replace(network, weights=best_weights), history, best_epoch

    def _add_counting(
        self, half_lives: Sequence[float], data: Labelled, dev: Labelled | None
    ) -> None:
        """Each path learns alone, so makes its own mistakes, which the blend averages out."""
        path, bias = CountingPath.fit(*data, half_lives, self.pretrained, self.forecasts)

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
        self.counting_ = path.times(shares[1])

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
            self.counting_ = self.counting_.times(float(scale))
        return self

    @own_threads()
    def decision_function(self, X: WordLists) -> np.ndarray:
        """The log odds of `classes_[1]`."""
        check_is_fitted(self, "network_")
        whole = self.vocabulary_.encode(Sentences.of(X))
        logits = self.network_.logits(self._trim(whole)).astype(float)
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

    @own_threads()
    def winners(self, X: WordLists) -> tuple[np.ndarray, np.ndarray]:
        """The patient vectors, and where each value's window starts in the trimmed sentence.

        A window may overhang either end, so a start may be negative. The first of equal windows
        wins. An empty record has responses of 0, before bias and activation, and starts of 0.
        """
        check_is_fitted(self, "network_")
        return self.network_.winners(self.encode(X))

    def to_keras(self) -> keras.Model:
        """A plain Keras model that maps `pad(X)` to `predict_proba(X)[:, 1]`."""
        check_is_fitted(self, "network_")
        if self.counting_:
            raise ValueError(
                "Only the papers' networks have a Keras form, and this one has a counting path, "
                "as Deepr+ does. Fit it with half_lives=None, or score it with predict_proba."
            )
        from deeprlib.models.keras_model import from_network  # slow to import

        return from_network(self.network_)

    def pad(self, X: WordLists) -> np.ndarray:
        """A row for each record: `vocabulary_.words[n]` is `n + 1`, and 0 fills the rest."""
        check_is_fitted(self, "network_")
        return padded(self.encode(X))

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

    def check_options(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        for name in ("embedding_dim", "filters", "epochs", "batch_size", "seeds"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name, least in (("min_count", 0), ("max_words", 1), ("patience", 1)):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=least)
        if np.ndim(self.widths) != 1 or not len(self.widths):
            raise ValueError(f"widths must be like (3, 4, 5), not {self.widths!r}.")
        for width in self.widths:
            check_scalar(width, "widths", Integral, min_val=1)
        check_scalar(self.hidden, "hidden", Integral, min_val=0)
        check_scalar(self.l2, "l2", Real, min_val=0)
        check_scalar(self.dropout, "dropout", Real, min_val=0, max_val=1, include_boundaries="left")
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate!r}.")
        if self.seeds > 1 and (self.embedding != "trained" or self.hidden):
            raise ValueError('seeds above 1 needs embedding="trained" and hidden=0.')
        if self.half_lives is not None and not all(days > 0 for days in self.half_lives):
            raise ValueError(f"half_lives must be positive, not {self.half_lives!r}.")
        if self.forecasts and self.half_lives is None:
            raise ValueError("forecasts serve the counting path, so they need half_lives.")
        if self.embedding == "one_hot" and self.pretrained is not None:
            raise ValueError('embedding="one_hot" has no word vectors, so cannot use pretrained.')
