"""Count the words of each sentence."""

import numba
import numpy as np
import polars as pl
from scipy import sparse

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.timelines import Timelines

FADED = 0.01  # smaller counts are taken as none


def word_counts(sentences: Sentences, half_life: float = np.inf) -> sparse.csr_matrix:
    """Shape (sentences, lexicon). A dated word counts half as much every `half_life` days."""
    dated, words = Timelines.undated(sentences), len(sentences.lexicon)
    stream = dated.tokens, dated.starts, dated.stops, dated.days, dated.now
    parts = _count(*stream, words, np.log(0.5) / half_life)
    counts = sparse.csr_matrix(parts, shape=(len(sentences), words))
    counts.sort_indices()
    return counts


def fact_counts(timelines: Timelines) -> sparse.csr_matrix:
    """Shape (sentences, lexicon): 1 for each of a sentence's facts."""
    rows, kinds = np.nonzero(timelines.facts >= 0)
    entries = np.ones(len(rows)), (rows, timelines.facts[rows, kinds])
    return sparse.csr_matrix(entries, shape=(len(timelines), len(timelines.lexicon)))


def word_table(sentences: Sentences, patient_ids: pl.Series) -> pl.DataFrame:
    """`word, occurrences, patients` for each word that occurs, commonest first."""
    patient = patient_ids.rank("dense").to_numpy()
    owners = sparse.csr_matrix((np.ones(len(patient)), (patient, np.arange(len(patient)))))
    table = pl.DataFrame(
        {
            "word": sentences.lexicon,
            "occurrences": sentences.occurrences(),
            "patients": (owners @ word_counts(sentences)).getnnz(axis=0),
        }
    )
    return table.filter(pl.col("patients") > 0).sort(-pl.col("occurrences"), "word")


@numba.njit(cache=True)
def _count(
    tokens: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    days: np.ndarray,
    now: np.ndarray,
    words: int,
    fading: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bound = np.minimum(stops - starts, words).sum()
    values, columns = np.empty(bound, np.float64), np.empty(bound, np.int32)
    row_ends = np.zeros(len(starts) + 1, np.int64)
    tally, present = np.zeros(words), np.empty(words, np.int32)
    seen = np.zeros(words, np.int32)  # the day as of which each tally stands
    distinct, counted_from, counted_to, entries = 0, -1, -1, 0
    for row in range(len(starts)):
        # A sentence that extends the one before keeps its tally, or long records cost n squared.
        if starts[row] != counted_from or stops[row] < counted_to:
            tally[present[:distinct]] = 0
            distinct, counted_from, counted_to = 0, starts[row], starts[row]
        for place in range(counted_to, stops[row]):
            word = tokens[place]
            if tally[word] == 0:
                present[distinct] = word
                distinct += 1
            elif fading:
                tally[word] *= np.exp(fading * (days[place] - seen[word]))
            tally[word] += 1
            seen[word] = days[place]
        counted_to = stops[row]
        for word in present[:distinct]:
            value = tally[word] * (np.exp(fading * (now[row] - seen[word])) if fading else 1)
            if value >= FADED:
                columns[entries], values[entries] = word, value
                entries += 1
        row_ends[row + 1] = entries
    return values[: row_ends[-1]].copy(), columns[: row_ends[-1]].copy(), row_ends
