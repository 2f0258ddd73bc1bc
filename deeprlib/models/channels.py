"""What Deepr+ and its rivals count in a timeline.

A *term* is a word, or a family of words that share a prefix, such as all of `visit:`. Each has a
weight in each *channel*. The first channel says whether a word ever occurred, and for a family
how many of its words did. Each other channel counts occurrences, which fade with its half-life.
Counts enter as log(1 + count).
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numba
import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import faded_counts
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
    return [*words, *_families(tuple(words))[0]]


@lru_cache(maxsize=4)
def _families(words: tuple[str, ...]) -> tuple[list[str], np.ndarray]:
    """Their names in order, and the number of each word's."""
    names, numbers = np.unique([family(word) for word in words], return_inverse=True)
    return names.tolist(), numbers


def channels(sentences: Sentences, half_lives: Sequence[float]) -> sparse.csr_matrix:
    """Shape (sentences, channels × terms), one channel after another."""
    dated, (families, family_of) = Timelines.undated(sentences), _families(sentences.lexicon)
    depth, width = len(half_lives) + 1, len(family_of) + len(families)
    most = depth * np.minimum(dated.lengths + len(families), width).sum() + dated.facts.size
    values, columns = np.empty(most, np.float32), np.empty(most, np.int32)
    row_ends = np.zeros(len(dated) + 1, np.int64)
    for first in range(0, len(dated), ROWS_AT_ONCE):
        part = dated[first : first + ROWS_AT_ONCE]
        counts = faded_counts(part, [*half_lives] or [np.inf])
        _lay_out(*counts, part.facts, family_of, depth, width, values, columns, row_ends[first:])
    for array in (values, columns):
        array.resize(row_ends[-1], refcheck=False)  # in place, where a slice would be copied
    return sparse.csr_matrix((values, columns, row_ends), (len(dated), depth * width))


@numba.njit(cache=True, nogil=True)
def _lay_out(
    counts: np.ndarray,
    words: np.ndarray,
    bounds: np.ndarray,
    facts: np.ndarray,
    family_of: np.ndarray,
    depth: int,
    width: int,
    values: np.ndarray,
    columns: np.ndarray,
    row_ends: np.ndarray,
) -> None:
    """Append `faded_counts`, with their `facts`, to a sparse matrix that ends at `row_ends[0]`."""
    end, totals = row_ends[0], np.zeros(width - len(family_of))
    for row in range(len(facts)):
        for channel in range(depth):
            for entry in range(bounds[row], bounds[row + 1]):
                if count := counts[entry, channel - 1] if channel else 1.0:
                    totals[family_of[words[entry]]] += count
                    logged = np.log(2) if count == 1 else np.log1p(count)  # a constant is quicker
                    values[end] = logged if channel else 1
                    columns[end] = channel * width + words[entry]
                    end += 1
            for number, total in enumerate(totals):
                if total:
                    values[end] = np.log1p(total)
                    columns[end] = channel * width + len(family_of) + number
                    end, totals[number] = end + 1, 0
        for fact in facts[row]:
            place = row_ends[row]  # an unknown fact and an unknown word are both RAREWORD
            while place < end and columns[place] != fact:
                place += 1
            if place < end:
                values[place] += 1
            elif fact >= 0:
                values[end], columns[end], end = 1, fact, end + 1
        row_ends[row + 1] = end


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
