"""Count the words of each sentence."""

from collections.abc import Sequence

import numba
import numpy as np
import polars as pl
from scipy import sparse

from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.timelines import Timelines

FADED = 0.01  # smaller counts are taken as none


def word_counts(sentences: Sentences, half_life: float = np.inf) -> sparse.csr_matrix:
    """Shape (sentences, lexicon). A dated word counts half as much every `half_life` days."""
    values, columns, row_ends = faded_counts(sentences, [half_life])
    counts = sparse.csr_matrix(
        (values[:, 0], columns, row_ends), (len(sentences), len(sentences.lexicon))
    )
    counts.eliminate_zeros()
    counts.sort_indices()
    return counts


def faded_counts(
    sentences: Sentences, half_lives: Sequence[float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each distinct word of each sentence in turn, a count at each half-life, and the word.

    The third array has the bounds of the sentences in those two.
    """
    dated = Timelines.undated(sentences)
    stream = dated.tokens, dated.starts, dated.stops, dated.days, dated.now
    return _count(*stream, len(sentences.lexicon), np.log(0.5) / np.array(half_lives, float))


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


@numba.njit(cache=True, nogil=True)
def _count(
    tokens: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    days: np.ndarray,
    now: np.ndarray,
    words: int,
    fadings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bound = np.minimum(stops - starts, words).sum()
    values, columns = np.empty((bound, len(fadings))), np.empty(bound, np.int32)
    row_ends = np.zeros(len(starts) + 1, np.int64)
    tally, present = np.zeros((words, len(fadings))), np.empty(words, np.int32)
    seen = np.zeros(words, np.int32)  # the day as of which each tally stands
    distinct, counted_from, counted_to, entries = 0, -1, -1, 0
    for row in range(len(starts)):
        # A sentence that extends the one before keeps its tally, or long records cost n squared.
        if starts[row] != counted_from or stops[row] < counted_to:
            tally[present[:distinct]] = 0
            distinct, counted_from, counted_to = 0, starts[row], starts[row]
        for place in range(counted_to, stops[row]):
            word = tokens[place]
            if tally[word, 0] == 0:
                present[distinct], seen[word] = word, days[place]
                distinct += 1
            for rate, fading in enumerate(fadings):
                tally[word, rate] = (
                    _faded(tally[word, rate], fading * (days[place] - seen[word])) + 1
                )
            seen[word] = days[place]
        counted_to = stops[row]
        for word in present[:distinct]:
            columns[entries] = word
            for rate, fading in enumerate(fadings):
                value = _faded(tally[word, rate], fading * (now[row] - seen[word]))
                values[entries, rate] = value if value >= FADED else 0
            entries += 1
        row_ends[row + 1] = entries
    return values[:entries], columns[:entries], row_ends


@numba.njit(cache=True, nogil=True)
def _faded(count: float, exponent: float) -> float:
    """`count * exp(exponent)`. Most exponents are 0 or far below it, and `exp` is slow."""
    if exponent == 0:
        return count
    return count * np.exp(exponent) if exponent > -50 else 0.0
