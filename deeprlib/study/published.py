"""The papers' own figures, which are data here and never results."""

import polars as pl

from deeprlib.paths import DATA


def published(table: str) -> pl.DataFrame:
    return pl.read_csv(DATA / "published" / f"{table}.csv")
