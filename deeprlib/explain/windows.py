"""What makes two windows the same motif, and where a motif occurs.

A window is a row of word numbers, with -1 for a place that is empty or plays no part. Its motif
is its phrases in order, each with its codes in any order.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from deeprlib.cohorts.splits import mix
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.words import GAP_WORDS, TRANSFER

SEPARATORS = (*GAP_WORDS, TRANSFER)


def separator_mask(lexicon: Sequence[str]) -> np.ndarray:
    """Indexed by word number, -1 included."""
    return np.array([word in SEPARATORS for word in lexicon] + [False])


def windows_at(
    sentences: Sentences, rows: np.ndarray, starts: np.ndarray, width: int
) -> np.ndarray:
    """Shape (len(rows), width): the words from each of `starts` in the sentence of that row."""
    offsets = starts[:, None] + np.arange(width)
    inside = (offsets >= 0) & (offsets < sentences.lengths[rows, None])
    tokens = np.append(sentences.tokens, -1)
    return tokens[np.where(inside, sentences.starts[rows, None] + offsets, -1)]


def keep_words(windows: np.ndarray, kept: np.ndarray, separates: np.ndarray) -> np.ndarray:
    """Blank the words not `kept`, except separators between kept ones, which say "later"."""
    kept = kept & (windows >= 0)
    between = (kept.cumsum(1) > 0) & (kept[:, ::-1].cumsum(1)[:, ::-1] > 0)
    return np.where(kept | (between & separates[windows]), windows, -1)


def motif_keys(windows: np.ndarray, separates: np.ndarray) -> np.ndarray:
    """A 64-bit key for each window's motif. A sum does not care about order within a phrase."""
    phrase = separates[windows].cumsum(1)
    hashes = mix(mix(np.zeros(1, np.uint64), np.arange(len(separates)))[windows], phrase)
    return (hashes * (windows >= 0)).sum(1, dtype=np.uint64)


def motif_text(window: Sequence[int], lexicon: Sequence[str]) -> str:
    """The motif's words, with each phrase in alphabetical order."""
    words: list[str] = []
    phrase: list[str] = []
    for word in (lexicon[number] for number in window if number >= 0):
        if word in SEPARATORS:
            words, phrase = [*words, *sorted(phrase), word], []
        else:
            phrase.append(word)
    return " ".join(words + sorted(phrase))


def occurrences(sentences: Sentences, motifs: Sequence[str], width: int) -> pl.DataFrame:
    """`row, words` for each sentence that holds a motif within `width` consecutive words."""
    separates = separator_mask(sentences.lexicon)
    number = {word: place for place, word in enumerate(sentences.lexicon)}
    motifs = [motif for motif in dict.fromkeys(motifs) if set(motif.split()) <= number.keys()]
    spelled = np.full((len(motifs), width), -1)
    for row, motif in zip(spelled, motifs, strict=True):
        row[: len(motif.split())] = [number[word] for word in motif.split()]
    wanted = pl.DataFrame(
        {"key": motif_keys(spelled, separates), "words": pl.Series(motifs, dtype=pl.String)}
    )

    rows = np.repeat(np.arange(len(sentences)), sentences.lengths)
    positions = sentences.positions()
    opens = np.isin(sentences.tokens[positions], spelled)
    rows = rows[opens]
    windows = windows_at(sentences, rows, positions[opens] - sentences.starts[rows], width)
    found = []
    for others in product((True, False), repeat=width - 1):
        keys = motif_keys(keep_words(windows, np.array([True, *others]), separates), separates)
        found.append(pl.DataFrame({"row": rows, "key": keys}).join(wanted, on="key").drop("key"))
    return pl.concat(found).unique().sort("words", "row")
