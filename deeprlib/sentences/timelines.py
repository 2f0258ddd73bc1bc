"""Sentences whose words know their dates."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from deeprlib.sentences.corpus import Sentences


@dataclass(frozen=True, eq=False, repr=False)
class Timelines(Sentences):
    """Token `t` became known on `days[t]`, and sentence `i` is read on day `now[i]`.

    `facts[i]` are tokens that are true on that day, such as an age, or -1 where unknown.
    `groups[i]` is the group in which pre-training read that patient, or -1 if it did not.
    """

    days: np.ndarray  # int32
    now: np.ndarray  # int32
    facts: np.ndarray  # int32, of shape (sentences, kinds of fact)
    groups: np.ndarray | None = None

    @classmethod
    def undated(cls, sentences: Sentences) -> Timelines:
        """Plain sentences, with every word dated today. `Timelines` pass through."""
        if isinstance(sentences, Timelines):
            return sentences
        days, now = np.zeros(len(sentences.tokens), np.int32), np.zeros(len(sentences), np.int32)
        stream = sentences.lexicon, sentences.tokens, sentences.starts, sentences.stops
        return cls(*stream, days, now, np.empty((len(sentences), 0), np.int32))

    def __getitem__(self, rows: Any) -> Any:
        part = super().__getitem__(rows)
        if isinstance(part, list):
            return part
        groups = None if self.groups is None else self.groups[rows]
        return replace(part, now=self.now[rows], facts=self.facts[rows], groups=groups)

    def renumbered(self, lexicon: tuple[str, ...], numbers: np.ndarray) -> Timelines:
        facts = np.append(numbers, np.int32(-1))[self.facts]
        return replace(self, lexicon=lexicon, tokens=numbers[self.tokens], facts=facts)

    def occurrences(self) -> np.ndarray:
        facts = np.bincount(self.facts[self.facts >= 0], minlength=len(self.lexicon))
        return super().occurrences() + facts

    def without(self, words: Collection[str]) -> Self:
        unwanted = [number for number, word in enumerate(self.lexicon) if word in words]
        facts = np.where(np.isin(self.facts, unwanted), -1, self.facts)
        return replace(super().without(words), facts=facts)

    def _within(self, span: slice) -> Self:
        return replace(super()._within(span), days=self.days[span])

    def _keeping(self, kept: np.ndarray) -> Self:
        return replace(super()._keeping(kept), days=self.days[kept])
