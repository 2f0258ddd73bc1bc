"""Read the wanted columns of one CSV, Parquet, xlsx or SAS transport file."""

import csv
import gzip
import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl
import polars.selectors as cs

from deeprlib.errors import UserError
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import Ledger

SUFFIX = re.compile(r"\.((csv|tsv|txt)(\.gz)?|parquet|xlsx|ssp)$", re.IGNORECASE)
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "NaT", "None", r"\N"]


def plain_name(name: str) -> str:
    """`" Patient ID"` and `"patient_id"` name the same column."""
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """The readable files of a folder, by plain name without suffix."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if SUFFIX.search(path.name) and path.is_file() and not path.name.startswith((".", "~$")):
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
) -> pl.DataFrame:
    """The named columns, under their plain names. Text is trimmed, and blanks become null."""
    wanted = {*required, *optional}
    try:
        match path.suffix.lower():
            case ".parquet":
                header = list(pl.read_parquet_schema(path))
                _find_header(path, [header], required)
                columns = _positions(path, header, wanted)
                frame = pl.read_parquet(path, columns=list(columns), glob=False)
            case ".xlsx":
                frame, columns = _read_workbook(path, required, wanted)
            case ".ssp":
                frame, columns = _read_sas(path, required, wanted)
            case _:
                frame, columns = _read_delimited(path, required, wanted, options.encoding)
    except UnicodeError:
        raise UserError(_wrong_encoding(path, options.encoding)) from None
    except UserError:
        raise
    except (
        pl.exceptions.PolarsError,
        fastexcel.FastExcelError,
        csv.Error,
        OSError,
        EOFError,
        ValueError,
    ) as error:
        cause = str(error).splitlines()[0]
        if "utf-8" in cause.lower():
            raise UserError(_wrong_encoding(path, options.encoding)) from None
        raise UserError(
            f"{path.name} cannot be read ({cause}). Export it again, with one header row and "
            "quotes round any value that holds the separator."
        ) from None
    frame.columns = list(columns.values())
    frame = frame.with_columns(cs.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
    text = cs.string().str.strip_chars()
    frame = frame.with_columns(pl.when(~text.is_in(MISSING)).then(text))
    return ledger.drop(frame, pl.all_horizontal(pl.all().is_null()), "empty row")


def _wrong_encoding(path: Path, encoding: str) -> str:
    return (
        f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding, "
        "as in --set encoding=cp1252 or --set encoding=utf-16."
    )


def _find_header(path: Path, rows: Iterable[Iterable[str]], required: Collection[str]) -> int:
    """The number of the first row that names every required column."""
    absent = [set(required) - {plain_name(cell) for cell in row} for row in rows]
    if set() in absent:
        return absent.index(set())
    nearest = min([*absent, set(required)], key=len)
    lacking = ", ".join(sorted(nearest))
    raise UserError(
        f"{path.name} has no column named {lacking}. Its header must name "
        f"{', '.join(required)}: add or rename the column."
    )


def _positions(path: Path, header: Iterable[str], wanted: Collection[str]) -> dict[int, str]:
    columns = {at: name for at, name in enumerate(map(plain_name, header)) if name in wanted}
    names = list(columns.values())
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{path.name} has two columns named {twice[0]}. Remove or rename one.")
    return columns


def _open_text(path: Path, encoding: str) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding)
    return path.open(encoding=encoding)


def _read_delimited(
    path: Path, required: Collection[str], wanted: Collection[str], encoding: str
) -> tuple[pl.DataFrame, dict[int, str]]:
    with _open_text(path, encoding) as file:
        lines = list(islice(file, HEADER_SEARCH_ROWS))
        newline = file.newlines  # type: ignore[attr-defined]
    splits = [
        (number, separator, next(csv.reader([line], delimiter=separator), []))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    splits.sort(key=lambda split: (split[0], -len(split[2])))
    skipped, separator, header = splits[_find_header(path, [s[2] for s in splits], required)]
    columns = _positions(path, header, wanted)
    source: Path | bytes = path
    if encoding != "utf-8" or newline == "\r":
        with _open_text(path, encoding) as file:
            source = file.read().encode()
    frame = pl.read_csv(
        source,
        separator=separator,
        skip_lines=skipped,
        columns=list(columns),
        infer_schema=False,
        glob=False,
    )
    return frame, columns


def _read_workbook(
    path: Path, required: Collection[str], wanted: Collection[str]
) -> tuple[pl.DataFrame, dict[int, str]]:
    sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, dtypes="string")
    cells = pl.DataFrame(sheet)
    top = cells.head(HEADER_SEARCH_ROWS).fill_null("").rows()
    row = _find_header(path, top, required)
    columns = _positions(path, top[row], wanted)
    return cells[row + 1 :, list(columns)], columns


def _read_sas(
    path: Path, required: Collection[str], wanted: Collection[str]
) -> tuple[pl.DataFrame, dict[int, str]]:
    import pandas as pd  # slow to import, and only this format needs it

    table = pd.read_sas(path, format="xport", encoding="ascii")
    _find_header(path, [table.columns], required)
    columns = _positions(path, table.columns, wanted)
    frame = pl.DataFrame({name: table.iloc[:, at].tolist() for at, name in columns.items()})
    return frame.with_columns(cs.float().fill_nan(None).round(9)), columns
