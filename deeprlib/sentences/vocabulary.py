"""The words a model knows. Every other word becomes RAREWORD (Deepr, section IV-B)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from deeprlib.sentences.corpus import Sentences

RAREWORD = "RAREWORD"


def default_min_count(words_in_corpus: int) -> int:
    """The paper's 100 on a corpus of 2 million words, in proportion below that, at least 5."""
    return int(np.clip(words_in_corpus // 20_000, 5, 100))


@dataclass(frozen=True)
class Vocabulary:
    """`words[0]` is RAREWORD; the rest are in order of falling frequency."""

    words: tuple[str, ...]

    @classmethod
    def fit(cls, sentences: Sentences, min_count: int | None = None) -> Vocabulary:
        counts = sentences.occurrences()
        if min_count is None:
            min_count = default_min_count(counts.sum())
        frequent = sorted(
            (-count, word)
            for word, count in zip(sentences.lexicon, counts.tolist(), strict=True)
            if count >= max(min_count, 1) and word != RAREWORD
        )
        return cls((RAREWORD, *(word for _, word in frequent)))

    @classmethod
    def of(cls, words: Iterable[str]) -> Vocabulary:
        """These words, in the order given."""
        return cls(tuple(dict.fromkeys([RAREWORD, *words])))

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, sentences: Sentences) -> Sentences:
        """The same sentences, with this vocabulary as their lexicon."""
        if sentences.lexicon == self.words:
            return sentences
        number = {word: index for index, word in enumerate(self.words)}
        renumbered = np.array([number.get(word, 0) for word in sentences.lexicon], np.int32)
        return sentences.renumbered(self.words, renumbered)
