"""The book's own format: `events`, with `admissions` and `patients` if there are any."""

from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.dates import DateReader
from deeprlib.records.files import only_file, plain_name, read_table
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import FLAG, REQUIRED, SCHEMAS, TIME, Ledger, Records
from deeprlib.records.values import as_choice, as_flag, as_id, as_integer, as_text

CHOICES = {
    "kind": {name: name for name in ("diagnosis", "procedure", "medication")},
    "setting": {name: name for name in ("inpatient", "emergency", "outpatient", "office")},
}
SEXES = {"FEMALE": "F", "MALE": "M"}


def recognises(tables: dict[str, list[Path]]) -> bool:
    return "events" in tables


def read(tables: dict[str, list[Path]], options: ReadOptions) -> Records:
    ledger, dates = Ledger(), DateReader(options.date_order)
    frames: dict[str, pl.DataFrame] = {}
    files: dict[str, str] = {}
    for table in ("admissions", "events", "patients"):
        if table in tables:
            path = only_file(tables[table])
            extra = [plain_name(name) for name in options.subgroups] if table == "patients" else []
            raw = read_table(path, [*REQUIRED[table], *extra], SCHEMAS[table], options, ledger)
            frames[table], files[table] = typed(raw, table, path.name, dates), path.name
    if not {"time", "admission_id", "prevalent"} & set(frames["events"].columns):
        raise UserError(f"{files['events']} needs a column named time or admission_id. Add one.")
    return make_records(*map(frames.get, SCHEMAS), options=options, ledger=ledger, files=files)


def typed(raw: pl.DataFrame, table: str, file: str, dates: DateReader) -> pl.DataFrame:
    """Give each column of a tidy table its type."""

    def convert(column: pl.Series) -> pl.Series:
        dtype = SCHEMAS[table].get(column.name)
        if dtype == TIME:
            return dates.read(column, file)
        if dtype == FLAG:
            return as_flag(column, file)
        if column.name in CHOICES:
            return as_choice(column, CHOICES[column.name], file)
        if column.name.endswith("_id"):
            return as_id(column, file)
        if column.name == "rank":
            return as_integer(column, file)
        if column.name == "sex":
            return as_text(column).str.to_uppercase().replace(SEXES)
        return as_text(column)

    return pl.DataFrame({column.name: convert(column) for column in raw})
