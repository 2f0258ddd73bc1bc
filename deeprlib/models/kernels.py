"""The compiled loops of the fast network.

A tap is one position of one filter. `table[word, tap]` is what the word adds to the filter's
response from that position. Filters are in order of width, so those that reach position `j` are
`first[j]` onwards; their taps lie side by side, and position `j + 1` follows.

Unsigned indices spare Numba its check for negative ones, which would stop a loop vectorising.
"""

import numpy as np
from numba import njit, uint64

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@compiled
def renumber(
    tokens: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_words: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct words, the sentences end to end as indices into those, and their bounds."""
    bounds = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        bounds[i + 1] = bounds[i] + stops[i] - starts[i]
    number = np.zeros(n_words, np.int32)  # counts from 1; 0 is unseen
    words = np.empty(n_words, np.int64)
    local = np.empty(bounds[-1], np.int32)
    seen = 0
    for i in range(len(starts)):
        for t in range(stops[i] - starts[i]):
            word = tokens[starts[i] + t]
            if number[word] == 0:
                words[seen] = word
                seen += 1
                number[word] = seen
            local[bounds[i] + t] = number[word] - 1
    return words[:seen], local, bounds


@compiled
def max_pool(
    table: np.ndarray,
    first: np.ndarray,
    tokens: np.ndarray,
    bounds: np.ndarray,
    best: np.ndarray,
    winner: np.ndarray | None,
) -> None:
    """Fill `best[record, filter]` with the top response and `winner` with its window's start."""
    n_filters, widest = best.shape[1], len(first)
    origin = np.zeros(widest, np.int64)  # filter f's tap at position j is origin[j] + f
    for j in range(1, widest):
        origin[j] = origin[j - 1] + n_filters - first[j]
    response = np.zeros(n_filters, np.float32)
    for i in range(len(best)):
        length = bounds[i + 1] - bounds[i]
        for f in range(n_filters):
            best[i, f] = -np.inf if length else 0
        if length == 0:
            continue
        for start in range(1 - widest, length):
            left = max(0, -start)
            for j in range(left, min(widest, length - start)):
                word, column = tokens[bounds[i] + start + j], uint64(origin[j])
                for f in range(uint64(first[j]), uint64(n_filters)):
                    response[f] += table[word, column + f]
            # Narrower filters do not yet overlap the record.
            for f in range(uint64(first[left]), uint64(n_filters)):
                new, old = response[f], best[i, f]
                response[f] = 0
                best[i, f] = new if new > old else old
                if winner is not None:
                    earlier = winner[i, f]
                    winner[i, f] = np.int32(start) if new > old else earlier


@compiled
def table_gradient(
    d_best: np.ndarray,
    winner: np.ndarray,
    first: np.ndarray,
    tokens: np.ndarray,
    bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table's gradient as (word, tap, value) entries: only winning windows have any."""
    n_records, n_filters = d_best.shape
    size = d_best.size * len(first)
    words, taps = np.empty(size, np.int32), np.empty(size, np.int32)
    values = np.empty(size, np.float32)
    count = tap = 0
    for j in range(len(first)):
        for f in range(first[j], n_filters):
            for i in range(n_records):
                position = bounds[i] + winner[i, f] + j
                inside = (bounds[i] <= position) & (position < bounds[i + 1])
                # Always written and sometimes kept, as a branch here is unpredictable.
                words[count], taps[count], values[count] = position, tap, d_best[i, f]
                count += inside & (d_best[i, f] != 0)
            tap += 1
    for entry in range(count):
        words[entry] = tokens[words[entry]]
    return words[:count], taps[:count], values[:count]


@compiled
def sparse_product(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    """Add (sparse matrix) @ `dense` to `out`, for as many columns as `out` has."""
    for entry in range(len(values)):
        row, column, value = uint64(rows[entry]), uint64(columns[entry]), values[entry]
        for k in range(out.shape[1]):
            out[row, k] += value * dense[column, k]


@compiled
def densify(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Add a sparse matrix to `out`."""
    for entry in range(len(values)):
        out[rows[entry], columns[entry]] += values[entry]
