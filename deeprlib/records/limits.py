"""How large a file may be. Each limit is checked before the file is read."""

import zipfile
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError

GB = 10**9
MAX_BYTES = {".gz": 10 * GB, ".zip": 4 * GB, ".xlsx": 2 * GB, ".ssp": 4 * GB}
MAX_OTHER_BYTES = 50 * GB
MAX_PARQUET_ROWS = 1_000_000_000
FULL_SHEET_ROWS = 1_048_576
SMALLER = "Export fewer patients or years."


def refuse_oversized(path: Path) -> None:
    """Archives count at their unpacked size, since they are unpacked in memory."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix in (".zip", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > (limit := MAX_BYTES.get(suffix, MAX_OTHER_BYTES)):
        remedy = SMALLER if limit == MAX_OTHER_BYTES else "Save it as plain CSV or as Parquet."
        raise UserError(
            f"{path.name} holds {size / GB:.1f} GB, and the limit for {suffix} files is "
            f"{limit / GB:.0f} GB. {remedy}"
        )
    if suffix == ".parquet":
        rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        if rows > MAX_PARQUET_ROWS:
            raise UserError(
                f"{path.name} has {rows:,} rows, and the limit is {MAX_PARQUET_ROWS:,}. {SMALLER}"
            )
