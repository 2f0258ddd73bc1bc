"""Read the wanted columns of one CSV, Parquet, xlsx or SAS transport file."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import fastexcel
import polars as pl
import polars.selectors as cs

from deeprlib.errors import UserError
from deeprlib.records.limits import FULL_SHEET_ROWS, refuse_oversized
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import CATEGORY, Ledger

SUFFIX = re.compile(r"\.((csv|tsv|txt)(\.gz|\.zip)?|zip|parquet|xlsx|ssp)$", re.IGNORECASE)
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "NaT", "None", r"\N"]
MISSING += [".", "-", "?", "```"]
PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
READ_ERRORS = (
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
)


def plain_name(name: str) -> str:
    """`" Patient ID"` and `"patient_id"` name the same column."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if SUFFIX.search(path.name) and path.is_file() and not path.name.startswith((".", "~$"))
    ]


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """The readable files of a folder, by plain name without suffix."""
    found: dict[str, list[Path]] = {}
    for path in data_files(folder):
        found.setdefault(plain_name(SUFFIX.sub("", path.name)), []).append(path)
    return found


def only_file(paths: list[Path]) -> Path:
    if len(paths) > 1:
        names = " and ".join(path.name for path in paths)
        raise UserError(f"{names} hold the same table. Keep one of them in the folder.")
    return paths[0]


def read_table(
    path: Path,
    required: Collection[str],
    optional: Collection[str],
    options: ReadOptions,
    ledger: Ledger,
    few_values: Collection[str] = (),
) -> pl.DataFrame:
    """The named columns, under their plain names. Text is trimmed, and blanks become null.

    Text in the columns with `few_values` is categorical, to save memory.
    """
    wanted = {_key(name): name for name in (*optional, *required)}
    with _explained(path, options.encoding):
        match path.suffix.lower():
            case ".parquet":
                table = pl.scan_parquet(path, glob=False)
            case ".xlsx":
                table, header = _read_workbook(path, required)
            case ".ssp":
                table = _read_sas(path, wanted)
            case _:
                table, header = _read_delimited(path, required, options.encoding)
        if path.suffix.lower() in (".parquet", ".ssp"):
            header = table.collect_schema().names()
            _find_header(path, [header], required)
        columns = _positions(path, header, wanted)
        table = table.select(pl.nth(at).alias(name) for at, name in columns.items())
        table = table.with_columns(cs.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
        text = cs.string()
        table = table.with_columns(text.str.strip_chars(PADDING))
        table = table.with_columns(pl.when(~text.is_in(MISSING)).then(text))
        compact = cs.string() & cs.by_name(*few_values, require_all=False)
        table = table.with_columns(compact.cast(CATEGORY))
        # Only when it splits whole lines does Polars notice one that a stray separator has shifted.
        skipping = pl.QueryOptFlags(projection_pushdown=path.suffix.lower() == ".parquet")
        frame = table.collect(engine="streaming", optimizations=skipping)
    return ledger.drop(frame, pl.all_horizontal(pl.all().is_null()), "empty row")


def first_rows(path: Path, options: ReadOptions) -> list[Sequence[str]]:
    """The rows of a file, of which any could be its header."""
    with _explained(path, options.encoding):
        match path.suffix.lower():
            case ".parquet":
                return [list(pl.read_parquet_schema(path))]
            case ".xlsx":
                return [row for sheet in _sheets(path) for row in _top(sheet)]
            case ".ssp":
                return [list(_sas_table(path).columns)]
        return [cells for _, _, cells in _splits(path, options.encoding)[0]]


@contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    """Refuse a file that is too large, and turn the libraries' errors into advice."""
    try:
        refuse_oversized(path)
        yield
    except UserError:
        raise
    except READ_ERRORS as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, UnicodeError) or re.search("utf-?8", cause.lower()):
            raise UserError(
                f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding, "
                "as in --set encoding=cp1252 or --set encoding=utf-16."
            ) from None
        raise UserError(
            f"{path.name} cannot be read ({cause}). Export it again, with one header row and "
            "quotes round any value that holds the separator."
        ) from None


def _key(name: str) -> str:
    """`PatientID` is `patient_id` too, but `dx1_1` is not `dx11`."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", plain_name(name))


def _lacking(row: Iterable[str], required: Collection[str]) -> list[str]:
    present = set(map(_key, row))
    return [name for name in required if _key(name) not in present]


def _find_header(path: Path, rows: Iterable[Iterable[str]], required: Collection[str]) -> int:
    """The number of the first row that names every required column."""
    absent = [_lacking(row, required) for row in rows]
    if [] in absent:
        return absent.index([])
    nearest = min([*absent, list(required)], key=len)
    lacking = ", ".join(nearest)
    raise UserError(
        f"{path.name} has no column named {lacking}. Its header must name "
        f"{', '.join(required)}: add or rename the column."
    )


def _positions(path: Path, header: Iterable[str], wanted: dict[str, str]) -> dict[int, str]:
    columns = {at: wanted[key] for at, key in enumerate(map(_key, header)) if key in wanted}
    names = list(columns.values())
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{path.name} has two columns named {twice[0]}. Remove or rename one.")
    return columns


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [
            name for name in archive.namelist() if re.match(r"(?i)[^_.].*\.(csv|tsv|txt)$", name)
        ]
        if len(names) != 1:
            raise UserError(f"{path.name} must hold one CSV file. Unpack it.")
        with archive.open(names[0]) as member:
            yield member


def _splits(path: Path, encoding: str) -> tuple[list[tuple[int, str, list[str]]], Any]:
    """The first lines, numbered and split at each separator; and the file's line ending."""
    with _open_bytes(path) as binary, io.TextIOWrapper(binary, encoding) as file:
        lines = list(islice(file, HEADER_SEARCH_ROWS))
        newline = file.newlines
    splits = [
        (number, separator, next(csv.reader([line], delimiter=separator), []))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    return sorted(splits, key=lambda split: (split[0], -len(split[2]))), newline


def _read_delimited(
    path: Path, required: Collection[str], encoding: str
) -> tuple[pl.LazyFrame, Sequence[str]]:
    splits, newline = _splits(path, encoding)
    skipped, separator, header = splits[_find_header(path, [s[2] for s in splits], required)]
    source: Path | bytes = path
    if encoding != "utf-8" or newline == "\r":
        with _open_bytes(path) as binary, io.TextIOWrapper(binary, encoding) as file:
            source = file.read().encode()
    elif path.suffix.lower() == ".zip":
        with _open_bytes(path) as binary:
            source = binary.read()
    table = pl.scan_csv(
        source, separator=separator, skip_lines=skipped, infer_schema=False, glob=False
    )
    return table, header


def _sheets(path: Path) -> list[pl.DataFrame]:
    book = fastexcel.read_excel(path)
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    return [pl.DataFrame(sheet) for sheet in sheets if sheet.width]


def _top(sheet: pl.DataFrame) -> list[tuple[str, ...]]:
    return sheet.head(HEADER_SEARCH_ROWS).fill_null("").rows()


def _read_workbook(path: Path, required: Collection[str]) -> tuple[pl.LazyFrame, Sequence[str]]:
    """The one sheet that has the required columns."""
    sheets = _sheets(path)
    _find_header(path, [row for sheet in sheets for row in _top(sheet)], required)
    cells, *others = (s for s in sheets if any(not _lacking(row, required) for row in _top(s)))
    if others:
        raise UserError(
            f"{path.name} has this table on several sheets. Put it on one, or in a CSV."
        )
    if cells.height >= FULL_SHEET_ROWS:
        raise UserError(f"{path.name} fills its sheet, so rows may be cut off. Export it as CSV.")
    row = _find_header(path, _top(cells), required)
    return cells[row + 1 :].lazy(), _top(cells)[row]


def _sas_table(path: Path) -> Any:
    import pandas as pd  # slow to import, and only this format needs it

    return pd.read_sas(path, format="xport", encoding="latin-1")


def _read_sas(path: Path, wanted: Collection[str]) -> pl.LazyFrame:
    table = _sas_table(path)
    frame = pl.LazyFrame({name: table[name].tolist() for name in table if _key(name) in wanted})
    # pandas reads SAS's zero as 5e-79.
    return frame.with_columns(cs.float().fill_nan(None).round(9))
