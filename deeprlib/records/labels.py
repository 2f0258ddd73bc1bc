"""A user's own outcome, as a MEDS label table."""

from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.dates import DateReader
from deeprlib.records.files import read_table
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import Ledger
from deeprlib.records.values import as_flag, as_id

ID_COLUMNS = ("subject_id", "patient_id")


def read_labels(path: Path, options: ReadOptions) -> pl.DataFrame:
    """`patient_id, index_time, label`, any of which may be empty."""
    raw = read_table(path, ["prediction_time", "boolean_value"], ID_COLUMNS, options, Ledger())
    ids = [name for name in ID_COLUMNS if name in raw.columns]
    if not ids:
        raise UserError(f"{path.name} has no column named subject_id. Add or rename it.")
    return pl.DataFrame(
        {
            "patient_id": as_id(raw[ids[0]], path.name),
            "index_time": DateReader.of(options, Ledger()).read(raw["prediction_time"], path.name),
            "label": as_flag(raw["boolean_value"], path.name),
        }
    )
