"""Nearest neighbours by cosine, and the patients to search among (Deepr, section III-E)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.preprocessing import normalize

COSINES_AT_ONCE = 8_000_000  # bounds the memory of a search


def nearest_rows(queries: Any, library: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `k` nearest rows of `library`, nearest first, and their cosines.

    Both have shape (queries, k), or fewer columns if the library is smaller. Inputs may be sparse.
    """
    queries, library = (normalize(part.astype(np.float32)) for part in (queries, library))
    k, step = min(k, library.shape[0]), max(COSINES_AT_ONCE // max(library.shape), 1)
    rows, cosines = [], []
    for start in range(0, queries.shape[0], step):
        chunk = queries[start : start + step]
        chunk = chunk.toarray() if sparse.issparse(chunk) else chunk
        every = np.ascontiguousarray(chunk @ library.T)
        best = np.argpartition(-every, k - 1, axis=1)[:, :k]
        order = np.argsort(-np.take_along_axis(every, best, 1), axis=1, kind="stable")
        rows.append(np.take_along_axis(best, order, 1))
        cosines.append(np.take_along_axis(every, rows[-1], 1))
    return np.vstack(rows), np.vstack(cosines)


def nearest_others(vectors: np.ndarray, k: int) -> np.ndarray:
    """For each row, the `k` nearest of the other rows."""
    rows, _ = nearest_rows(vectors, vectors, k + 1)
    # A row with twins need not come first in its own list.
    itself = rows == np.arange(len(rows))[:, None]
    return np.take_along_axis(rows, np.argsort(itself, axis=1, kind="stable"), 1)[:, :-1]


def nearest_words(
    vector: np.ndarray, among: Mapping[str, np.ndarray], k: int
) -> list[tuple[str, float]]:
    """The `k` words whose vectors are nearest to `vector`, with their cosines."""
    if not among:
        return []
    (rows,), (cosines,) = nearest_rows(vector[None], np.array(list(among.values())), k)
    words = list(among)
    return [(words[row], float(cosine)) for row, cosine in zip(rows, cosines, strict=True)]


def one_row_each(rows: pl.DataFrame, seed: int) -> np.ndarray:
    """The position of one random row of each patient, in random order."""
    return _first_rows(_shuffled(rows, seed))["position"].to_numpy()


def balanced_rows(rows: pl.DataFrame, limit: int, seed: int) -> np.ndarray:
    """At most `limit` rows of different patients, half of them with the outcome."""
    chosen = _first_rows(_shuffled(rows, seed).sort("label", descending=True, maintain_order=True))
    classes = [chosen.filter(label=label)["position"].to_numpy() for label in (0, 1)]
    each = min(limit // 2, *map(len, classes))
    return np.sort(np.concatenate([positions[:each] for positions in classes]))


def rows_of_some_patients(rows: pl.DataFrame, limit: int, seed: int) -> np.ndarray:
    """The positions of all the rows of at most `limit` random patients."""
    patients = rows["patient_id"].rank("dense").to_numpy().astype(np.int64) - 1
    turn = np.random.default_rng(seed).permutation(patients.max() + 1)
    return np.flatnonzero(turn[patients] < limit)


def _shuffled(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    return rows.with_row_index("position")[np.random.default_rng(seed).permutation(rows.height)]


def _first_rows(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.unique("patient_id", keep="first", maintain_order=True)
