"""The simulator's tables, and draws from the weights in them."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl
import yaml

from deeprlib.paths import DATA

YEAR = 365.25
MAX_AGE = 110
Settings = dict[str, Any]


@cache
def read(name: str) -> pl.DataFrame:
    table = pl.read_csv(DATA / "simulator" / f"{name}.csv", infer_schema_length=None)
    return table.with_columns(pl.col(pl.String).fill_null(""))


def settings(profile: str) -> Settings:
    """The profile's settings, plus `days`. All times are in days from `start`."""
    values = yaml.safe_load((DATA / "simulator" / profile / "settings.yml").read_text("utf-8"))
    return values | {"days": (values["end"] - values["start"]).days}


def slots(cell: str) -> list[tuple[list[str], float]]:
    """`A|B C:0.2` reads as A or B always, then C one time in five."""
    parts = (slot.partition(":") for slot in cell.split())
    return [(codes.split("|"), float(chance or 1)) for codes, _, chance in parts]


def by_sex_and_age(table: pl.DataFrame, column: str) -> np.ndarray:
    """`column` as [is female, age, row]: zero where the row does not apply."""
    age = np.arange(MAX_AGE + 1)[:, None]
    value = table[column].to_numpy() * (age >= table["min_age"].to_numpy())
    if "max_age" in table.columns:
        value = value * (age <= table["max_age"].to_numpy())
    if "age_slope" in table.columns:
        value = value * np.exp(table["age_slope"].to_numpy() * (np.minimum(age, 90) - 60) / 10)
    sex = table["sex"].to_numpy()
    return np.stack([value * (sex != "F"), value * (sex != "M")]).astype(np.float32)


def choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column for each row, in proportion to its weight."""
    total = weights.cumsum(axis=1)
    return (total < (1 - rng.random((len(total), 1))) * total[:, -1:]).sum(axis=1)


def zipf(size: int, offset: float = 1) -> np.ndarray:
    weights = 1 / (np.arange(size) + offset) ** 1.5
    return weights / weights.sum()
