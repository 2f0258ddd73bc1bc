"""Measure what the LLVM intrinsics and the thread pool each buy the fast backend.

    python benchmarks/accelerators.py {intrinsics,threads} [--repeats N]

Each figure is the time without, divided by the time with, and each time is the best of several.
The intrinsics are timed in CPU seconds on one thread. The thread pool is timed by the clock, so it
needs idle cores. Words are looked up beforehand, as they are in the book.
"""

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from time import perf_counter, process_time
from timeit import timeit
from unittest.mock import patch

import numpy as np
from network import SHAPES, simulate
from numba import njit, uint64
from threadpoolctl import threadpool_limits

from deeprlib import DeeprClassifier
from deeprlib.models.fast.network import Batch, Network
from deeprlib.models.presets import che_network
from deeprlib.sentences.corpus import Sentences

Variant = Callable[[], AbstractContextManager]


@njit(error_model="numpy")
def scan(table: np.ndarray, taps: np.ndarray, batch: Batch, track: bool) -> tuple:
    """`kernels.max_pool` in ordinary loops, which run over filters so that Numba vectorises."""
    _, tokens, bounds = batch
    width, filters = taps.shape
    firsts = [(row < 0).sum() for row in taps]  # the first filter that reaches each position
    best = np.full((len(bounds) - 1, filters), -np.inf, np.float32)
    winner = np.zeros(best.shape, np.int32)
    response = np.empty(filters, np.float32)
    for i in range(len(best)):
        length, top, top_start = bounds[i + 1] - bounds[i], best[i], winner[i]
        for start in range(1 - width, length):
            left = max(0, -start)
            response[:] = 0
            response[: firsts[left]] = -np.inf
            for j in range(left, min(width, length - start)):
                word, first = tokens[bounds[i] + start + j], firsts[j]
                tap = taps[j, first]
                for f in range(filters - first):
                    response[uint64(first + f)] += table[uint64(word), uint64(tap + f)]
            if track:
                for f in range(filters):
                    top_start[f] = np.int32(start) if response[f] > top[f] else top_start[f]
            for f in range(filters):
                top[f] = max(response[f], top[f])
    return best, winner


def ordinary_pool(
    network: Network, batch: Batch, vectors: np.ndarray, kernel: np.ndarray, track: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """`Network._pool` with no intrinsics: BLAS builds the table."""
    taps = np.ascontiguousarray(network.taps[:, : len(network.filter_widths)])
    best, winner = scan(vectors @ kernel.T, taps, batch, track)
    return network._activate(best + network.weights["bias"]), winner


def gain(job: Callable, without: Variant, clock: Callable[[], float], repeats: int) -> float:
    """The two variants take turns, so that a busy spell slows both."""
    seconds = np.empty((repeats, 2))
    for row in seconds:
        for column, variant in enumerate((without, nullcontext)):
            with variant():
                row[column] = timeit(job, timer=clock, number=1)
    slow, quick = seconds.min(0)
    return slow / quick


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["intrinsics", "threads"])
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    without: Variant = partial(threadpool_limits, 1)
    clock = perf_counter
    if options.part == "intrinsics":
        threadpool_limits(1)
        without, clock = partial(patch.object, Network, "_pool", ordinary_pool), process_time

    print("| shape | training | scoring |\n|---|--:|--:|")
    models = DeeprClassifier(), che_network()
    for shape, model, n in zip(SHAPES, models, (10_000, 4000), strict=False):
        records, labels = simulate(shape, n, seed=0)
        sentences = Sentences.of(records)
        fit = partial(model.set_params(epochs=1, min_count=1).fit, sentences, labels)
        score = partial(fit().predict_proba, sentences)
        risks = score()
        with without():
            np.testing.assert_allclose(score(), risks, atol=1e-5)
        gains = [f"{gain(job, without, clock, options.repeats):.2f}×" for job in (fit, score)]
        print(f"| {shape.name} | {' | '.join(gains)} |", flush=True)


if __name__ == "__main__":
    main()
