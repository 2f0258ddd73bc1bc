"""How large a file may be. Each limit is checked before the file is read."""

import gzip
import zipfile
import zlib
from functools import cache
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError

GB = 10**9
MAX_BYTES = {".gz": 10 * GB, ".zip": 4 * GB, ".xlsx": 2 * GB}
MAX_BYTES |= dict.fromkeys((".ssp", ".xpt", ".sas7bdat", ".dta"), 4 * GB)
MAX_OTHER_BYTES = 50 * GB
MAX_PARQUET_ROWS = 1_000_000_000
FULL_SHEET_ROWS = 1_048_576
MAX_LINE_BYTES = 4_000_000
MAX_GZIP_RATIO = 100  # tables of records shrink by 5 to 30 times
GZIP_ALLOWANCE = GB // 4  # this much may unpack at any ratio
TEXT = (".csv", ".tsv", ".txt")
SMALLER = "Export fewer patients or years."


def refuse_oversized(path: Path) -> None:
    """Archives count at their unpacked size, since they are unpacked in memory."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix in (".zip", ".xlsx"):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for name in archive.namelist():
                if name.lower().endswith(TEXT):
                    with archive.open(name) as member:
                        _refuse_endless_line(path, member.read(MAX_LINE_BYTES))
    if size > (limit := MAX_BYTES.get(suffix, MAX_OTHER_BYTES)):
        remedy = SMALLER if limit == MAX_OTHER_BYTES else "Save it as plain CSV or as Parquet."
        raise UserError(
            f"{path.name} holds {size / GB:.1f} GB, and the limit for {suffix} files is "
            f"{limit / GB:.0f} GB. {remedy}"
        )
    if suffix in TEXT:
        with path.open("rb") as file:
            _refuse_endless_line(path, file.read(MAX_LINE_BYTES))
    if suffix == ".gz":
        _refuse_swelling(path, size, path.stat().st_mtime_ns)
    if suffix == ".parquet":
        rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        if rows > MAX_PARQUET_ROWS:
            raise UserError(
                f"{path.name} has {rows:,} rows, and the limit is {MAX_PARQUET_ROWS:,}. {SMALLER}"
            )


def _refuse_endless_line(path: Path, block: bytes) -> None:
    if len(block) == MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
        raise UserError(
            f"{path.name} has a line of over {MAX_LINE_BYTES // 10**6} MB, so it is not a table. "
            "Export it again, with one row a line."
        )


@cache
def _refuse_swelling(path: Path, size: int, modified: int) -> None:
    """A gzip does not state its size. Unpack its start, and on through any suspect part."""
    suspect, unpacked = _repetitive_until(path, size), 0
    with path.open("rb") as packed, gzip.open(packed) as file:
        while block := file.read(MAX_LINE_BYTES):
            _refuse_endless_line(path, block)
            unpacked += len(block)
            if unpacked > min(GZIP_ALLOWANCE + MAX_GZIP_RATIO * packed.tell(), MAX_OTHER_BYTES):
                raise UserError(
                    f"{path.name} unpacks to over {MAX_GZIP_RATIO} times its size, or to over "
                    f"{MAX_OTHER_BYTES // GB} GB. Check the export for repeated rows. If it is "
                    "sound, save it as plain CSV or as Parquet."
                )
            if packed.tell() > suspect:
                break


def _repetitive_until(path: Path, size: int, step: int = 2**18, sample: int = 2**12) -> int:
    """Where the last stretch ends that can be packed again, which an ordinary gzip cannot.

    A stream that swells a hundredfold says "repeat" over and over, so samples find it cheaply.
    """
    until = 0
    with path.open("rb") as file:
        for start in range(0, size, step):
            file.seek(start)
            piece = file.read(sample)
            if len(zlib.compress(piece, 1)) < 0.8 * len(piece):
                until = start + step
    return until
