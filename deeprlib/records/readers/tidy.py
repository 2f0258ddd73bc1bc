"""The book's own format: `events`, with `admissions` and `patients` if there are any."""

from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.dates import DateReader
from deeprlib.records.files import only_file, read_table, shards_in, tables_in
from deeprlib.records.options import ReadOptions, plain_name
from deeprlib.records.tables import CATEGORY, FLAG, KINDS, REQUIRED, SCHEMAS, TIME, Ledger, Records
from deeprlib.records.values import as_choice, as_flag, as_id, as_integer, as_sex, as_text

CHOICES = {
    "kind": KINDS,
    "setting": {name: name for name in ("inpatient", "emergency", "outpatient", "office")},
}


def recognises(folder: Path) -> bool:
    return any(path.is_file() or shards_in(path) for path in tables_in(folder).get("events", []))


def read(folder: Path, options: ReadOptions) -> Records:
    tables = tables_in(folder)
    ledger = Ledger()
    dates = DateReader.of(options, ledger)
    frames: dict[str, pl.DataFrame] = {}
    files: dict[str, str] = {}
    for table in ("admissions", "events", "patients"):
        if table in tables:
            path = only_file(tables[table])
            extra = [plain_name(name) for name in options.subgroups] if table == "patients" else []
            required = [*REQUIRED[table], *extra]
            few_values = [*CHOICES, "system"] if table == "events" else []
            optional = [*SCHEMAS[table], *(options.feature_columns if table != "events" else ())]
            raw = read_table(path, required, optional, options, ledger, few_values)
            frames[table], files[table] = typed(raw, table, path.name, dates), path.name
    if not {"time", "admission_id", "prevalent"} & set(frames["events"].columns):
        raise UserError(f"{files['events']} needs a column named time or admission_id. Add one.")
    return make_records(*map(frames.get, SCHEMAS), options=options, ledger=ledger, files=files)


def typed(raw: pl.DataFrame, table: str, file: str, dates: DateReader) -> pl.DataFrame:
    """Give each column of a tidy table its type."""
    return pl.DataFrame({one.name: typed_column(one, one.name, table, file, dates) for one in raw})


def typed_column(
    values: pl.Series, name: str, table: str, file: str, dates: DateReader
) -> pl.Series:
    """`values` as the column `name` of a tidy table. Messages keep the file's name for it."""
    dtype = SCHEMAS[table].get(name)
    if dtype == TIME:
        return dates.read(values, file, birth=name == "birth")
    if dtype == FLAG:
        return as_flag(values, file)
    if name in CHOICES:
        return as_choice(values, CHOICES[name], file, dtype=dtype)
    if dtype == CATEGORY:
        return as_text(values).cast(CATEGORY)
    if name.endswith("_id"):
        return as_id(values, file)
    if name == "rank":
        return as_integer(values, file)
    return as_sex(values, file) if name == "sex" else as_text(values)
