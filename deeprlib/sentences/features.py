"""Further columns of a stay or a patient, as words."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.tables import FEATURE, Records

Bands = dict[str, tuple[float, ...]]  # for each feature, where its bands meet; empty for categories
BANDS = 5
FEWEST_NUMBERS = 9  # distinct ones. Fewer are categories, such as the numbers of wards.
NAMED, BANDED = "has-", "band-"


def feature_values(records: Records, rows: pl.DataFrame, name: str) -> pl.Series:
    """Each row's value, as text: the patient's, or that of the last stay ended by `index_time`."""
    wanted = rows.select("patient_id", "index_time").with_row_index()
    if FEATURE + name in records.admissions.columns:
        stays = records.admissions.drop_nulls("discharged").sort("discharged", "stay")
        found = wanted.sort("index_time").join_asof(
            stays.select("patient_id", index_time="discharged", value=FEATURE + name),
            on="index_time",
            by="patient_id",
            check_sortedness=False,
        )
    elif name in records.patients.columns:
        found = wanted.join(records.patients.select("patient_id", value=name), "patient_id", "left")
    else:
        raise UserError(f"The model reads the column {name}. Read it with the `features` setting.")
    return found.sort("index")["value"].cast(pl.String)


def learn_bands(records: Records, training: pl.DataFrame, names: Iterable[str]) -> Bands:
    """A column that is mostly numbers is cut into fifths of these rows."""
    bands = {}
    for name in names:
        values = feature_values(records, training, name)
        numbers = _numbers(values).drop_nulls()
        cut = numbers.n_unique() >= FEWEST_NUMBERS and len(numbers) > values.count() / 2
        fifths = np.arange(1, BANDS) / BANDS
        bands[name] = tuple(np.unique(np.quantile(numbers, fifths)).tolist()) if cut else ()
    return bands


def feature_words(
    records: Records, rows: pl.DataFrame, bands: Mapping[str, tuple[float, ...]]
) -> list[pl.Series]:
    """`has-insurance:medicare` or `band-creatinine:3`; null where the cell is empty."""
    words = []
    for name, edges in bands.items():
        values = feature_values(records, rows, name)
        numbers = _numbers(values)
        spelled = numbers.cast(pl.String).str.strip_suffix(".0").fill_null(values)
        word = f"{NAMED}{name}:" + spelled.str.to_lowercase().str.replace_all(r"[\s:*]+", "_")
        if edges:  # a value on an edge joins the band below, so that a mass of zeros has its own
            band = pl.Series(np.searchsorted(edges, numbers.to_numpy()) + 1).cast(pl.String)
            word = (f"{BANDED}{name}:" + band).zip_with(numbers.is_not_null(), word)
        words.append(word.alias(FEATURE + name))
    return words


def feature_of(word: str) -> str | None:
    """The column that a word comes from, if it is a feature's."""
    prefix = word.partition(":")[0]
    return prefix.partition("-")[2] if prefix.startswith((NAMED, BANDED)) else None


def _numbers(values: pl.Series) -> pl.Series:
    """A comma before exactly three digits marks thousands, and any other is a decimal point."""
    plain = values.str.replace_all(r"([1-9]\d*),(\d{3})\b", "$1$2").str.replace(",", ".")
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(False), None)
