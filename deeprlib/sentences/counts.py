"""Count the words of each sentence."""

import numba
import numpy as np
import polars as pl
from scipy import sparse

from deeprlib.sentences.corpus import Sentences


def word_counts(sentences: Sentences) -> sparse.csr_matrix:
    """Shape (sentences, lexicon)."""
    words = len(sentences.lexicon)
    parts = _count(sentences.tokens, sentences.starts, sentences.stops, words)
    counts = sparse.csr_matrix(parts, shape=(len(sentences), words))
    counts.sort_indices()
    return counts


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
    tokens: np.ndarray, starts: np.ndarray, stops: np.ndarray, words: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bound = np.minimum(stops - starts, words).sum()
    values, columns = np.empty(bound, np.float64), np.empty(bound, np.int32)
    row_ends = np.zeros(len(starts) + 1, np.int64)
    tally, present = np.zeros(words), np.empty(words, np.int32)
    distinct, counted_from, counted_to = 0, -1, -1
    for row in range(len(starts)):
        # A sentence that extends the one before keeps its tally, or long records cost n squared.
        if starts[row] != counted_from or stops[row] < counted_to:
            tally[present[:distinct]] = 0
            distinct, counted_from, counted_to = 0, starts[row], starts[row]
        for word in tokens[counted_to : stops[row]]:
            if tally[word] == 0:
                present[distinct] = word
                distinct += 1
            tally[word] += 1
        counted_to = stops[row]
        for place in range(distinct):
            columns[row_ends[row] + place] = present[place]
            values[row_ends[row] + place] = tally[present[place]]
        row_ends[row + 1] = row_ends[row] + distinct
    return values[: row_ends[-1]].copy(), columns[: row_ends[-1]].copy(), row_ends
