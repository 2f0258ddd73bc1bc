"""Word vectors learned without labels, by gensim's CBOW."""

import numpy as np

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.vocabulary import Vocabulary

WordVectors = dict[str, np.ndarray]
LONGEST_SENTENCE = 10_000  # gensim ignores words beyond this


def word_vectors(
    corpus: Sentences,
    dimension: int = 100,
    window: int = 5,
    min_count: int | None = None,
    epochs: int = 5,
    seed: int = 0,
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
        return {}
    # More than one worker makes the result depend on thread timing.
    model = Word2Vec(
        pieces,
        vector_size=dimension,
        window=window,
        min_count=1,
        epochs=epochs,
        seed=seed,
        workers=1,
    )
    return dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))


def nearest_words(vectors: WordVectors, word: str, among: list[str]) -> list[tuple[str, float]]:
    """The other words of `among`, with their cosine to `word`, nearest first."""
    others = [other for other in among if other != word and other in vectors]
    matrix = np.array([vectors[name] for name in [word, *others]])
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    cosines = (matrix[1:] @ matrix[0]).tolist()
    return sorted(zip(others, cosines, strict=True), key=lambda pair: -pair[1])
