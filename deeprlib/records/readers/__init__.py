"""Recognise a folder's format and read it."""

from pathlib import Path

from deeprlib.errors import UserError
from deeprlib.records.files import tables_in
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import meps, tidy
from deeprlib.records.tables import Records

READERS = (tidy, meps)


def read_records(path: str | Path, options: ReadOptions | None = None) -> Records:
    """Read the folder at `path`, in any supported format."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the folder that holds the tables.")
    tables = tables_in(folder)
    for reader in READERS:
        if reader.recognises(tables):
            return reader.read(tables, options or ReadOptions())
    raise UserError(
        f"No records recognised in {folder}. Expected events.csv, with admissions.csv and "
        "patients.csv if you have them (or .csv.gz, .parquet, .xlsx), or MEPS event files."
    )
