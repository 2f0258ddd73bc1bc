"""Every filter's response at every position of one sentence (Deepr, equation 2)."""

from typing import NamedTuple

import numpy as np

from deeprlib.models.classifier import DeeprClassifier
from deeprlib.sentences.corpus import Sentences


def word_terms(model: DeeprClassifier, sentence: list[str]) -> np.ndarray:
    """Shape (filters, offsets, words): what a word adds to a window that holds it at an offset."""
    network, encoded = model.network_, model.encode([sentence])
    table = network.table(encoded.tokens[encoded.positions()])
    taps = network.taps[:, : len(model.filter_widths_)].T
    return np.where(taps[:, :, None] >= 0, table.T[taps], 0)


def window_responses(model: DeeprClassifier, sentence: list[str]) -> tuple[np.ndarray, int]:
    """Responses before bias and activation, in the column of each window's centre.

    Windows overhang the sentence, so there is a margin of columns on both sides, whose size is
    returned too. A window that holds no word is NaN.
    """
    terms = word_terms(model, sentence)
    words, margin = terms.shape[2], int(model.filter_widths_.max()) // 2
    responses = np.full((len(terms), words + 2 * margin), np.nan)
    for row, width in enumerate(model.filter_widths_):
        padded = np.pad(terms[row], [(0, 0), (width - 1, width - 1)])
        windows = words + width - 1
        first = margin - width // 2
        responses[row, first : first + windows] = sum(
            padded[offset, offset : offset + windows] for offset in range(width)
        )
    return responses, margin


class Excerpt(NamedTuple):
    """The words round a filter's winning window, each with the response centred on it."""

    words: list[str]
    heights: np.ndarray
    winning: range


def strongest_excerpt(
    model: DeeprClassifier, sentences: Sentences, filter_number: int, length: int = 7
) -> Excerpt:
    """From the sentence to which this filter responds most."""
    pooled, starts = model.winners(sentences)
    row = int(pooled[:, filter_number].argmax())
    words = model.encode(sentences)[row]
    responses, margin = window_responses(model, words)
    start, width = int(starts[row, filter_number]), int(model.filter_widths_[filter_number])
    first = max(min(start + width // 2 - length // 2, len(words) - length), 0)
    heights = responses[filter_number, margin : margin + len(words)].clip(0)
    shown = slice(first, first + length)
    return Excerpt(words[shown], heights[shown], range(start - first, start + width - first))
