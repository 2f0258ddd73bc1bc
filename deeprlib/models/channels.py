"""What Deepr+ and its rivals count in a timeline.

A *term* is a word, or a family of words that share a prefix, such as all of `visit:`. Each has a
weight in each *channel*. The first channel says whether a word ever occurred, and for a family
how many of its words did. Each other channel counts occurrences, which fade with its half-life.
Counts enter as log(1 + count).
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import fact_counts, word_counts
from deeprlib.sentences.timelines import Timelines
from deeprlib.sentences.vocabulary import RAREWORD
from deeprlib.sentences.words import parse_word

HALF_LIVES = (0.1, 60.0, np.inf)  # days: in effect today, lately, and always
DIRECTIONS = 16  # of the word vectors, along which codes share their weights
ROWS_AT_ONCE = 20_000


def family(word: str) -> str:
    """`dx10:*` for `dx10:I50`. Bare words, such as those for gaps, make up `*`."""
    return word[: word.find(":") + 1] + "*"


def terms(words: Sequence[str]) -> list[str]:
    return [*words, *sorted(set(map(family, words)))]


def channels(sentences: Sentences, half_lives: Sequence[float]) -> sparse.csr_matrix:
    """Shape (sentences, channels × terms), one channel after another."""
    _, families = np.unique([family(word) for word in sentences.lexicon], return_inverse=True)
    members = sparse.csr_matrix((np.ones(len(families)), (np.arange(len(families)), families)))

    def block(part: Timelines) -> sparse.csr_matrix:
        faded = {days: word_counts(part, days) for days in {np.inf, *half_lives}}
        ever = faded[np.inf].sign()
        columns = [ever + fact_counts(part), (ever @ members).log1p()]
        for counts in (faded[days] for days in half_lives):
            columns += [counts.log1p(), (counts @ members).log1p()]
        return sparse.hstack(columns, "csr", np.float32)

    dated, firsts = Timelines.undated(sentences), range(0, max(len(sentences), 1), ROWS_AT_ONCE)
    return sparse.vstack([block(dated[first : first + ROWS_AT_ONCE]) for first in firsts], "csr")


def is_code(term: str) -> bool:
    return term == RAREWORD or (parse_word(term) is not None and not term.endswith(":*"))


def band_of(term: str) -> int | None:
    """3 for `nights:3-4`."""
    found = re.fullmatch(r"[^:]+:(\d+)(-\d+|\+)?", term)
    return int(found[1]) if found and not is_code(term) else None


def scales(names: list[str]) -> np.ndarray:
    """A column for each family of bands, rising through them, so that they can share a trend."""
    bands = np.array([band_of(name) for name in names], float)
    families = np.array([family(name) for name in names])
    trends = np.zeros((len(names), len(banded := np.unique(families[~np.isnan(bands)]))))
    for column, name in zip(trends.T, banded, strict=True):
        rows = (families == name) & ~np.isnan(bands)
        ranks = rankdata(bands[rows])
        column[rows] = (ranks - ranks.mean()) / (ranks.std() or 1)
    return trends


def meanings(names: list[str], vectors: Mapping[str, np.ndarray] | None) -> np.ndarray:
    """Each code's place along the main directions of the word vectors, and a constant."""
    constant = np.array([[is_code(name) / 2] for name in names])
    known = {
        row: vectors[name]
        for row, name in enumerate(names)
        if vectors and name in vectors and is_code(name)
    }
    if not known:
        return constant
    codes = np.array(list(known.values()), float)
    codes = normalize(codes - codes.mean(0))
    left, sizes, _ = np.linalg.svd(codes - codes.mean(0), full_matrices=False)
    main = (left * sizes)[:, :DIRECTIONS]
    places = np.zeros((len(names), main.shape[1]))
    places[list(known)] = main / (np.sqrt((main**2).sum(1).mean()) or 1)
    return np.hstack([places, constant])
