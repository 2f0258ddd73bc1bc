"""Many sentences, stored as slices of one stream of word numbers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, Self

import numpy as np
import polars as pl

JOINED_AT_ONCE = 100_000  # sentences; bounds the memory of spelling them out


@dataclass(frozen=True, eq=False, repr=False)
class Sentences:
    """Behaves as a list of lists of words.

    Sentence `i` is `tokens[starts[i]:stops[i]]`, and token `t` spells `lexicon[t]`. A patient's
    sentences are prefixes of one another, so slices keep the memory linear in the record.
    """

    lexicon: tuple[str, ...]
    tokens: np.ndarray  # int32
    starts: np.ndarray  # int64
    stops: np.ndarray  # int64

    @classmethod
    def of(cls, sentences: Sentences | Iterable[Sequence[str]]) -> Sentences:
        """Pack lists of words; `Sentences` pass through."""
        if isinstance(sentences, Sentences):
            return sentences
        rows = list(sentences)
        if any(isinstance(row, str) for row in rows):
            raise TypeError("Each sentence must be a list of words: use sentence.split().")
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        number: dict[str, int] = defaultdict(count().__next__)
        words = chain.from_iterable(rows)
        tokens = np.fromiter(map(number.__getitem__, words), np.int32, lengths.sum())
        stops = lengths.cumsum()
        return cls(tuple(number), tokens, stops - lengths, stops)

    @classmethod
    def from_stream(cls, words: pl.Series, starts: np.ndarray, stops: np.ndarray) -> Sentences:
        """Slices of an enum column."""
        lexicon = tuple(words.dtype.categories)  # type: ignore[attr-defined]
        return cls(lexicon, words.to_physical().to_numpy().astype(np.int32), starts, stops)

    def __len__(self) -> int:
        return len(self.starts)

    def __repr__(self) -> str:
        return f"<Sentences: {len(self):,}>"

    def __iter__(self) -> Iterator[list[str]]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, rows: Any) -> Any:
        """One sentence as a list of words or, for a slice, mask or array of rows, `Sentences`."""
        if isinstance(rows, int | np.integer):
            tokens = self.tokens[self.starts[rows] : self.stops[rows]]
            return [self.lexicon[token] for token in tokens.tolist()]
        return replace(self, starts=self.starts[rows], stops=self.stops[rows])

    @property
    def shape(self) -> tuple[int]:
        """Lets scikit-learn index this as an array when it splits folds."""
        return (len(self),)

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def first(self, words: int) -> Sentences:
        """Trim each sentence to its first `words` words."""
        return replace(self, stops=np.minimum(self.stops, self.starts + words))

    def last(self, words: int) -> Sentences:
        """Trim each sentence to its last `words` words."""
        return replace(self, starts=np.maximum(self.starts, self.stops - words))

    def shuffled(self, seed: int) -> Sentences:
        """Each sentence's words in a random order, and with no dates."""
        lengths, places = self.lengths, self.positions()
        sentence, stops = np.repeat(np.arange(len(self)), lengths), lengths.cumsum()
        order = np.lexsort((np.random.default_rng(seed).random(len(places)), sentence))
        return Sentences(self.lexicon, self.tokens[places[order]], stops - lengths, stops)

    def without(self, words: Collection[str]) -> Self:
        """Delete every occurrence of `words`."""
        kept = np.array([word not in words for word in self.lexicon], bool)[self.tokens]
        return self._keeping(kept)

    def _keeping(self, kept: np.ndarray) -> Self:
        position = np.concatenate([[0], kept.cumsum()])
        starts, stops = position[self.starts], position[self.stops]
        return replace(self, tokens=self.tokens[kept], starts=starts, stops=stops)

    def cropped(self) -> Self:
        """The same sentences, without the stream before the first of them and after the last."""
        stop = self.stops.max(initial=0)
        return self._within(slice(self.starts.min(initial=stop), stop))

    def _within(self, span: slice) -> Self:
        starts, stops = self.starts - span.start, self.stops - span.start
        return replace(self, tokens=self.tokens[span], starts=starts, stops=stops)

    def renumbered(self, lexicon: tuple[str, ...], numbers: np.ndarray) -> Sentences:
        """In another lexicon, where word `w` of this one is word `numbers[w]`."""
        return replace(self, lexicon=lexicon, tokens=numbers[self.tokens])

    def occurrences(self) -> np.ndarray:
        """How often each word of the lexicon occurs. A shared prefix is counted once."""
        size = len(self.tokens) + 1
        opened = np.bincount(self.starts, minlength=size) - np.bincount(self.stops, minlength=size)
        covered = opened.cumsum()[:-1] > 0
        return np.bincount(self.tokens[covered], minlength=len(self.lexicon))

    def positions(self) -> np.ndarray:
        """Where each word of each sentence in turn lies in `tokens`."""
        lengths = self.lengths
        return np.arange(lengths.sum()) + np.repeat(self.stops - lengths.cumsum(), lengths)

    def joined(self) -> pl.Series:
        """Each sentence as text, with spaces between the words."""
        if len(self) > JOINED_AT_ONCE:
            firsts = range(0, len(self), JOINED_AT_ONCE)
            return pl.concat(self[first : first + JOINED_AT_ONCE].joined() for first in firsts)
        words = pl.Series(self.lexicon, dtype=pl.String).gather(self.tokens[self.positions()])
        rows = np.repeat(np.arange(len(self)), self.lengths)
        table = pl.DataFrame({"row": rows, "word": words}).set_sorted("row")
        text = table.group_by("row").agg(pl.col("word").str.join(" "))
        return pl.repeat("", len(self), eager=True).scatter(text["row"], text["word"])
