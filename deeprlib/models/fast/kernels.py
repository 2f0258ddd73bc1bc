"""The compiled loops of the fast network.

A tap is one position of one filter, and `taps[j, f]` numbers position `j` of filter `f` (-1 past
its width). The table holds what each word adds to a filter's response from each tap. It is built
and scanned for one block of `LANES` filters at a time, so that it stays in the CPU's cache.

Unsigned indices spare Numba its check for negative ones.
"""

from typing import Any

import numpy as np
from numba import njit, uint64

from deeprlib.models.fast.lanes import (
    LANES,
    SUMS_AT_ONCE,
    add,
    add_product,
    full,
    if_greater,
    load,
    store,
)

compiled: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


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
def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty matrix that starts on a cache line, so that no load straddles two."""
    memory = np.empty(rows * columns + 16, np.float32)
    skip = (64 - np.int64(memory.ctypes.data) % 64) // 4
    return memory[skip : skip + rows * columns].reshape(rows, columns)


@compiled
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right`. Unlike BLAS, it rounds a row alike whatever rows are beside it."""
    last = len(left) - 1
    out = _aligned(len(left) + 7, right.shape[1])
    for i in range(0, len(left), SUMS_AT_ONCE):  # independent sums keep the multipliers busy
        for column in range(0, right.shape[1], LANES):
            a = b = c = d = e = f = g = h = full(0)
            for k in range(len(right)):
                x = load(right, k, column)
                a = add_product(a, x, full(left[i, k]))
                b = add_product(b, x, full(left[min(i + 1, last), k]))
                c = add_product(c, x, full(left[min(i + 2, last), k]))
                d = add_product(d, x, full(left[min(i + 3, last), k]))
                e = add_product(e, x, full(left[min(i + 4, last), k]))
                f = add_product(f, x, full(left[min(i + 5, last), k]))
                g = add_product(g, x, full(left[min(i + 6, last), k]))
                h = add_product(h, x, full(left[min(i + 7, last), k]))
            for offset, total in enumerate((a, b, c, d, e, f)):
                store(out, i + offset, column, total)
            if SUMS_AT_ONCE == 8:  # otherwise the compiler drops these two sums
                store(out, i + 6, column, g)
                store(out, i + 7, column, h)
    return out[: len(left)]


@compiled
def _block_table(vectors: np.ndarray | None, kernel: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """`table[word, j * LANES + f]` for one block's `taps`. Without `vectors`, words are one-hot."""
    packed = _aligned(kernel.shape[1], taps.size)
    flat = taps.flatten()
    for channel in range(len(packed)):
        for column, tap in enumerate(flat):
            packed[channel, uint64(column)] = kernel[uint64(tap), channel] if tap >= 0 else 0
    if vectors is None:
        return packed
    return _product(vectors, packed)


@compiled
def _better(top: Any, top_start: Any, response: Any, start: int) -> tuple[Any, Any]:
    """Lane by lane, the higher response and its start. The earlier window wins a tie."""
    new_start = if_greater(response, top, full(start), top_start)
    return if_greater(response, top, response, top), new_start


@compiled
def max_pool(
    vectors: np.ndarray | None,
    kernel: np.ndarray,
    taps: np.ndarray,
    tokens: np.ndarray,
    bounds: np.ndarray,
    best: np.ndarray,
    winner: np.ndarray | None,
    first: int,
) -> None:
    """For the block of filters from `first`, fill in each record's top response and its start."""
    taps = taps[:, first : first + LANES]
    width = len(taps)
    while taps[width - 1].max() < 0:
        width -= 1
    table = _block_table(vectors, kernel, taps[:width])
    # A window that starts j before the record overlaps it only if the filter reaches position j.
    handicap = np.empty((width, LANES), np.float32)
    for j, f in np.ndindex(width, LANES):
        handicap[j, f] = 0 if taps[j, f] >= 0 else -np.inf
    for i in range(len(best)):
        begin, length = bounds[i], bounds[i + 1] - bounds[i]
        top, top_start = full(-np.inf if length else 0), full(0)
        start = 1 - width if length else 0
        while start < length:
            if 0 <= start <= length - width - 3:  # four whole windows can share one loop
                a = b = c = d = full(0)
                for j in range(width):
                    at = begin + start + j
                    a = add(a, load(table, tokens[uint64(at)], j * LANES))
                    b = add(b, load(table, tokens[uint64(at + 1)], j * LANES))
                    c = add(c, load(table, tokens[uint64(at + 2)], j * LANES))
                    d = add(d, load(table, tokens[uint64(at + 3)], j * LANES))
                top, top_start = _better(top, top_start, a, start)
                top, top_start = _better(top, top_start, b, start + 1)
                top, top_start = _better(top, top_start, c, start + 2)
                top, top_start = _better(top, top_start, d, start + 3)
                start += 4
            else:
                left = max(0, -start)
                a = load(handicap, left, 0)
                for j in range(left, min(width, length - start)):
                    a = add(a, load(table, tokens[uint64(begin + start + j)], j * LANES))
                top, top_start = _better(top, top_start, a, start)
                start += 1
        store(best, i, first, top)
        if winner is not None:
            store(winner, i, first, top_start)


@compiled
def table_gradient(
    d_best: np.ndarray, winner: np.ndarray, taps: np.ndarray, tokens: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The table's gradient as (word, tap, value) entries: only winning windows have any."""
    size = d_best.size * len(taps)
    words, columns = np.empty(size, np.int32), np.empty(size, np.int32)
    values = np.empty(size, np.float32)
    active = np.empty(len(d_best), np.uint64)
    count = 0
    for f in range(d_best.shape[1]):
        n_active = 0
        for i in range(len(d_best)):  # ReLU and dropout silence records too randomly for a branch
            active[n_active] = i
            n_active += d_best[i, f] != 0
        for j in range(len(taps)):
            if taps[j, f] < 0:
                break
            for record in active[:n_active]:
                position = bounds[record] + winner[record, f] + j
                if bounds[record] <= position < bounds[record + uint64(1)]:
                    words[count], columns[count] = tokens[uint64(position)], taps[j, f]
                    values[count] = d_best[record, f]
                    count += 1
    return words[:count], columns[:count], values[:count]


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
