"""Time DeeprClassifier against an ordinary padded Keras model, from lists of words.

    python benchmarks/network.py [--quick | --tenfold]

Both times include building the vocabulary and looking words up. Neither includes tracing or
compiling. Scoring is the best of two runs, and for Keras also of two batch sizes.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from time import perf_counter

import numpy as np
from sklearn.metrics import roc_auc_score

from deeprlib import DeeprClassifier
from deeprlib.models.keras_model import keras, layers

Records = list[list[str]]


@dataclass(frozen=True)
class Shape:
    name: str
    words: int
    dim: int
    longest: int
    lengths: Callable[[np.random.Generator, int], np.ndarray]
    runs: tuple[tuple[int, int], ...]  # records and epochs: small, large, ten times the paper's
    batch_size: int = 64


SHAPES = (
    Shape(
        "Deepr",
        1500,
        100,
        100,
        lambda rng, n: np.minimum(8 + rng.exponential(27.5, n).astype(int), 100),
        ((2000, 5), (20_000, 2), (100_000, 1)),
    ),
    Shape(
        "Che",
        8627,
        200,
        250,
        lambda rng, n: rng.integers(50, 251, n),
        ((1500, 2), (8000, 2), (100_000, 1)),
    ),
    # Neither paper's, and never tuned to.
    Shape("Short, batch 16", 300, 50, 20, lambda rng, n: rng.integers(8, 21, n), ((6000, 2),), 16),
    Shape(
        "Wide, batch 256",
        30_000,
        64,
        400,
        lambda rng, n: rng.integers(8, 401, n),
        ((5000, 2),),
        256,
    ),
)


def simulate(shape: Shape, n: int, seed: int) -> tuple[Records, np.ndarray]:
    """Zipf words. All records hold A and B, adjacent in 90% of cases and 10% of controls."""
    rng = np.random.default_rng(seed)
    lengths = shape.lengths(rng, n)
    frequency = 1 / np.arange(1, shape.words + 1)
    lexicon = np.array([f"w{word}" for word in range(shape.words)], object)
    stream = rng.choice(lexicon, lengths.sum(), p=frequency / frequency.sum())
    records = [row.tolist() for row in np.split(stream, lengths.cumsum()[:-1])]
    adjacent = rng.random(n) < 0.5
    for record, near in zip(records, adjacent, strict=True):
        at = rng.integers(len(record) - 6)
        record[at], record[at + (1 if near else 6)] = "A", "B"
    return records, adjacent ^ (rng.random(n) < 0.1)


class PaddedKeras:
    """The textbook model, without the cost of masking or of the windows at the edges."""

    def __init__(self, shape: Shape) -> None:
        keras.utils.set_random_seed(0)
        self.longest, self.batch_size = shape.longest, shape.batch_size
        words = keras.Input((shape.longest,), dtype="int32")
        vectors = layers.Embedding(shape.words + 4, shape.dim)(words)
        pooled = [
            layers.GlobalMaxPooling1D()(layers.Conv1D(100, width, activation="relu")(vectors))
            for width in (3, 4, 5)
        ]
        features = layers.Dropout(0.5)(layers.Concatenate()(pooled))
        self.model = keras.Model(words, layers.Dense(1, "sigmoid")(features))
        self.model.compile("adam", "binary_crossentropy")

    def pad(self, records: Records) -> np.ndarray:
        padded = np.zeros((len(records), self.longest), np.int32)
        for row, record in zip(padded, records, strict=True):
            row[: len(record)] = [self.number.get(word, 1) for word in record]
        return padded

    def fit(self, records: Records, labels: np.ndarray, epochs: int) -> None:
        counts = Counter(chain.from_iterable(records))
        self.number = {word: index + 2 for index, word in enumerate(counts)}
        self.model.fit(self.pad(records), labels, self.batch_size, epochs, verbose=0)

    def warm_up(self, records: Records, labels: np.ndarray) -> None:
        """Trace the graphs, for a full and a partial batch, and undo the training."""
        variables = self.model.variables
        before = [variable.numpy() for variable in variables]
        some = 2 * self.batch_size + 2
        self.fit(records[:some], labels[:some], 1)
        self.score(records[:300], 256)
        for variable, value in zip(variables, before, strict=True):
            variable.assign(value)

    def score(self, records: Records, batch_size: int) -> np.ndarray:
        return self.model.predict(self.pad(records), batch_size, verbose=0)[:, 0]


def timed(function: Callable, *arguments: object) -> tuple[float, np.ndarray]:
    start = perf_counter()
    result = function(*arguments)
    return perf_counter() - start, result


def compare(shape: Shape, n: int, epochs: int) -> str:
    records, labels = simulate(shape, n, seed=0)
    held_out, truth = simulate(shape, n, seed=1)

    fast = DeeprClassifier(
        shape.dim, epochs=epochs, min_count=1, max_words=shape.longest, batch_size=shape.batch_size
    )
    fast.fit(records[:130], labels[:130]).predict_proba(records[:130])
    fast_fit, _ = timed(fast.fit, records, labels)
    fast_runs = [timed(fast.predict_proba, held_out) for _ in range(2)]

    plain = PaddedKeras(shape)
    plain.warm_up(records, labels)
    plain_fit, _ = timed(plain.fit, records, labels, epochs)
    plain_runs = [timed(plain.score, held_out, size) for size in (64, 256)]

    fast_score, plain_score = (min(time for time, _ in runs) for runs in (fast_runs, plain_runs))
    cells = [
        shape.name,
        f"{n:,} × {epochs}",
        f"{n * epochs / fast_fit:,.0f} / {n * epochs / plain_fit:,.0f}",
        f"{plain_fit / fast_fit:.1f}×",
        f"{n / fast_score:,.0f} / {n / plain_score:,.0f}",
        f"{plain_score / fast_score:.1f}×",
        f"{roc_auc_score(truth, fast_runs[0][1][:, 1]):.3f}"
        f" / {roc_auc_score(truth, plain_runs[0][1]):.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only the small size of each shape")
    parser.add_argument("--tenfold", action="store_true", help="also ten times the papers' cohorts")
    options = parser.parse_args()
    sizes = 3 if options.tenfold else 1 if options.quick else 2
    print("Each pair is DeeprClassifier / plain Keras. The best possible AUROC is 0.9.\n")
    print(
        "| shape | records × epochs | trained a second | ratio | scored a second | ratio | AUROC |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for shape in SHAPES:
        for n, epochs in shape.runs[:sizes]:
            print(compare(shape, n, epochs), flush=True)


if __name__ == "__main__":
    main()
