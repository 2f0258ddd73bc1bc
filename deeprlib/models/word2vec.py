"""Word vectors learned without labels, by gensim's CBOW or skip-gram."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import Vocabulary

LONGEST_SENTENCE = 10_000  # gensim ignores words beyond this


class WordVectors(Mapping[str, np.ndarray]):
    """Kept as one matrix, since thousands of small arrays are slow to hash and to send."""

    def __init__(self, words: Sequence[str] = (), matrix: np.ndarray | None = None) -> None:
        self.__setstate__(("\n".join(words), np.empty((0, 0)) if matrix is None else matrix))

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self.rows[word]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getstate__(self) -> tuple[str, np.ndarray]:
        return "\n".join(self.rows), self.matrix

    def __setstate__(self, state: tuple[str, np.ndarray]) -> None:
        words, self.matrix = state
        self.rows = {word: row for row, word in enumerate(words.split("\n")) if word}


def word_vectors(
    corpus: Sentences,
    dimension: int = 100,
    window: int = 5,
    min_count: int | None = None,
    epochs: int = 5,
    seed: int = 0,
    skip_gram: bool = False,
) -> WordVectors:
    """A vector for each word seen `min_count` times, and one for RAREWORD if it occurs."""
    from gensim.models import Word2Vec  # slow to import, and not needed once cached

    encoded = Vocabulary.fit(corpus, min_count).encode(corpus)
    words = np.array(encoded.lexicon, object)[encoded.tokens]
    pieces = [
        words[start : min(start + LONGEST_SENTENCE, stop)].tolist()
        for first, stop in zip(encoded.starts, encoded.stops, strict=True)
        for start in range(first, stop, LONGEST_SENTENCE)
    ]
    if not pieces:
        return WordVectors()
    # More than one worker makes the result depend on thread timing.
    model = Word2Vec(
        pieces,
        vector_size=dimension,
        window=window,
        min_count=1,
        epochs=epochs,
        seed=seed,
        sg=int(skip_gram),
        workers=1,
    )
    return WordVectors(model.wv.index_to_key, model.wv.vectors)
