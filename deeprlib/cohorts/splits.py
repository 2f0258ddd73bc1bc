"""Seeded draws that depend on a patient's id alone, and the splits made from them."""

import numpy as np
import polars as pl

TRAIN_SHARE, DEV_SHARE = 0.7, 0.1
FOLDS = 5


def mix(state: np.ndarray, value: np.ndarray | int) -> np.ndarray:
    """Fold `value` into 64-bit hashes, with the SplitMix64 finaliser."""
    bits = (state ^ np.asarray(value).astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def id_hash(ids: pl.Series, seed: int, purpose: str) -> np.ndarray:
    """A hash of each id that, unlike Polars' own, is the same in every version."""
    salt = np.array([seed], np.uint64)
    for byte in purpose.encode():
        salt = mix(salt, byte)
    runs = ids.rle().struct.unnest()
    encoded = np.array(runs["value"].cast(pl.Binary).to_list(), "S")
    state = np.repeat(salt, len(encoded))
    for column in encoded.view(np.uint8).reshape(len(encoded), encoded.itemsize).T:
        state = np.where(column > 0, mix(state, column), state)
    return np.repeat(state, runs["len"].to_numpy().astype(np.int64))


def draw(ids: pl.Series, seed: int, purpose: str) -> pl.Series:
    """A uniform number in [0, 1) for each id. Draws for different purposes are independent."""
    return pl.Series("draw", (id_hash(ids, seed, purpose) >> np.uint64(11)) / 2.0**53)


def split_at(position: pl.Expr, train: float = TRAIN_SHARE, dev: float = DEV_SHARE) -> pl.Expr:
    """The split of a position in [0, 1)."""
    return (
        pl.when(position < train)
        .then(pl.lit("train"))
        .when(position < train + dev)
        .then(pl.lit("dev"))
        .otherwise(pl.lit("test"))
        .alias("split")
    )


def states_splits(patients: pl.DataFrame) -> bool:
    """Whether the data brings splits of its own, as MEDS can."""
    return "split" in patients.columns


def split_of(
    patient_ids: pl.Series, seed: int, turn: int = 0, patients: pl.DataFrame | None = None
) -> pl.Series:
    """70/10/20 by patient, the same in every task. Each `turn` moves the test fifth along.

    A split stated in `patients` comes first. One that is missing is drawn from its training split.
    """
    position = (draw(patient_ids, seed, "split") + turn / FOLDS) % 1
    drawn = pl.select(split_at(pl.lit(position))).to_series()
    if patients is None or not states_splits(patients):
        return drawn
    stated = patient_ids.replace_strict(patients["patient_id"], patients["split"], default=None)
    missing = list({"dev", "test"} - set(patients["split"].unique()))
    stated = stated.set(((stated == "train") & drawn.is_in(missing)).fill_null(False), None)
    return stated.fill_null(drawn).alias("split")


def with_split(rows: pl.DataFrame, seed: int, patients: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(split_of(rows["patient_id"], seed, patients=patients))
