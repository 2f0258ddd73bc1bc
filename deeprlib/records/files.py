"""Read the wanted columns of a table: CSV, Parquet, xlsx, SAS or Stata, in one file or in
shards."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import fastexcel
import polars as pl
import polars.selectors as cs

from deeprlib.errors import UserError
from deeprlib.records.limits import FULL_SHEET_ROWS, refuse_oversized
from deeprlib.records.options import ReadOptions, plain_name
from deeprlib.records.tables import CATEGORY, Ledger

SUFFIX = re.compile(
    r"\.((csv|tsv|txt)(\.gz|\.zip)?|zip|parquet|xlsx|ssp|xpt|sas7bdat|dta)$", re.IGNORECASE
)
STATISTICAL = (".ssp", ".xpt", ".sas7bdat", ".dta")
MERGED = "holds other rows"  # no plain name has a space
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


def data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if SUFFIX.search(path.name) and path.is_file() and not path.name.startswith((".", "~$"))
    ]


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """The readable files of a folder, and its folders, which may hold shards, by plain name."""
    found: dict[str, list[Path]] = {}
    for path in [*data_files(folder), *filter(Path.is_dir, sorted(folder.glob("[!.]*")))]:
        found.setdefault(plain_name(SUFFIX.sub("", path.name)), []).append(path)
    return found


def shards_in(folder: Path) -> list[Path]:
    """The readable files of a folder, and of those below it."""
    below = filter(Path.is_dir, sorted(folder.glob("[!._]*")))
    return data_files(folder) + [path for one in below for path in shards_in(one)]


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
    keep: pl.Expr | None = None,
) -> pl.DataFrame:
    """The named columns, under their plain names. Text is trimmed, and blanks become null.

    Text in the columns with `few_values` is categorical, to save memory. For the same reason
    `keep` picks rows as they are read. A folder holds one table, in shards.
    """
    if path.is_dir():
        if not (shards := shards_in(path)):
            raise UserError(f"The folder {path.name} holds no table. Add its files, or remove it.")
        rest = required, optional, options, ledger, few_values, keep
        return pl.concat([read_table(shard, *rest) for shard in shards], how="diagonal_relaxed")
    wanted, merged = {_key(name): name for name in (*optional, *required)}, pl.lit(False)
    with _explained(path, options.encoding):
        match path.suffix.lower():
            case ".parquet":
                table = pl.scan_parquet(path, glob=False)
            case ".xlsx":
                table, header = _read_workbook(path, required)
            case suffix if suffix in STATISTICAL:
                table = _read_statistical(path, wanted)
            case _:
                table, header, merged = _read_delimited(path, required, options.encoding)
        if path.suffix.lower() in (".parquet", *STATISTICAL):
            header = table.collect_schema().names()
            _find_header(path, [header], required)
        columns = _positions(path, header, wanted)
        table = table.select(
            *(pl.nth(at).alias(name) for at, name in columns.items()), merged.alias(MERGED)
        )
        table = table.with_columns(cs.by_dtype(pl.Categorical, pl.Enum).cast(pl.String))
        text = cs.string()
        table = table.with_columns(text.str.strip_chars(PADDING))
        table = table.with_columns(pl.when(~text.is_in(MISSING)).then(text))
        compact = cs.string() & cs.by_name(*few_values, require_all=False)
        table = table.with_columns(compact.cast(CATEGORY))
        table = table if keep is None else table.filter(keep | pl.col(MERGED))
        # Only when it splits whole lines does Polars notice one that a stray separator has shifted.
        skipping = pl.QueryOptFlags(projection_pushdown=path.suffix.lower() == ".parquet")
        frame = table.collect(engine="streaming", optimizations=skipping)
    if (swallowing := frame.drop_in_place(MERGED)).any():
        raise UserError(
            f"{path.name} has whole rows, or a run of zero bytes, inside one value of its row "
            f"{swallowing.arg_true()[0] + 1:,} below the header. Remove the lone quotation mark "
            "there, or copy the file again."
        )
    return ledger.drop(frame, pl.all_horizontal(pl.all().is_null()), "empty row")


def first_rows(path: Path, options: ReadOptions) -> list[Sequence[str]]:
    """The first rows of a file, of which any could be its header."""
    with _explained(path, options.encoding):
        match path.suffix.lower():
            case ".parquet":
                return _with_header(pl.read_parquet(path, n_rows=HEADER_SEARCH_ROWS, glob=False))
            case ".xlsx":
                return [row for sheet in _sheets(path) for row in _top(sheet)]
            case suffix if suffix in STATISTICAL:
                return _with_header(_read_statistical(path).head(HEADER_SEARCH_ROWS).collect())
        splits = _splits(path, options.encoding)[0]
        separator = max(SEPARATORS, key=lambda one: sum(len(s[2]) for s in splits if s[1] == one))
        return [cells for _, by, cells in splits if by == separator]


def _with_header(table: pl.DataFrame) -> list[Sequence[str]]:
    text = table.select(pl.all().cast(pl.String, strict=False).fill_null(""))
    return [table.columns, *text.rows()]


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
        if isinstance(error, pl.exceptions.ComputeError) and (line := _lone_quote(path)):
            cause = f"line {line:,} has a lone quotation mark"
        raise UserError(
            f"{path.name} cannot be read ({cause}). Export it again, with one header row and "
            "quotes round any value that holds the separator."
        ) from None


def _lone_quote(path: Path) -> int | None:
    if not re.search(r"(?i)\.(csv|tsv|txt)", path.name):
        return None
    with suppress(*READ_ERRORS), _open_bytes(path) as file:
        return next((n for n, line in enumerate(file, 1) if line.count(b'"') % 2), None)
    return None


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


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator), [])


def _splits(path: Path, encoding: str) -> tuple[list[tuple[int, str, list[str]]], Any]:
    """The first lines, numbered and split at each separator; and the file's line ending."""
    with _open_bytes(path) as binary, io.TextIOWrapper(binary, encoding) as file:
        lines = list(islice(file, HEADER_SEARCH_ROWS))
        newline = file.newlines
    splits = [
        (number, separator, _cells(line, separator))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    return sorted(splits, key=lambda split: (split[0], -len(split[2]))), newline


def _read_delimited(
    path: Path, required: Collection[str], encoding: str
) -> tuple[pl.LazyFrame, Sequence[str], pl.Expr]:
    """The table, its header, and whether a row holds others, as two lone quotes would make it."""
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
    if path.suffix.lower() != ".gz":  # which has a check of its own
        _refuse_cut_short(path.name, source, separator)
    rows = [cells for number, by, cells in splits if number > skipped and by == separator]
    shortest = min((len(separator.join(row)) for row in rows if len(row) > 1), default=0)
    long = pl.when(pl.all().str.len_bytes() >= shortest // 2).then(pl.all())
    row = f"(?:[^{separator}]*[{separator}]){{{len(header) - 1}}}"
    swallows = long.str.contains(r"\n") & long.str.contains(row)
    return table, header, pl.any_horizontal(swallows | long.str.contains("\0" * 32, literal=True))


def _refuse_cut_short(name: str, source: Path | bytes, separator: str) -> None:
    """A copy that was interrupted ends in the middle of a row, or in zero bytes."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - 2**16, 0))
        *_, before, last = ["", *file.read().decode(errors="replace").split("\n")]
    # A footer, such as "(3 rows)", is prose.
    short = len(_cells(last, separator)) < len(_cells(before, separator)) and re.match(
        r"[^ (]*([,;\t|]|$)", last
    )
    if last.endswith("\0\0") or (last.strip(PADDING + "\x1a") and short):
        raise UserError(
            f"{name} stops in the middle of its last row, so the rest of it is missing. Copy or "
            "export it again. If the row is whole, end it with a line break."
        )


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


def _statistical_table(path: Path) -> Any:
    import pandas as pd  # slow to import, and only these formats need it

    if path.suffix.lower() == ".dta":
        return pd.read_stata(path)
    kind = "sas7bdat" if path.suffix.lower() == ".sas7bdat" else "xport"
    return pd.read_sas(path, format=kind, encoding="latin-1")


def _read_statistical(path: Path, wanted: Collection[str] = ()) -> pl.LazyFrame:
    table = _statistical_table(path)
    columns = {name: table[name] for name in table if not wanted or _key(name) in wanted}
    lists = {
        name: one.astype(object).where(one.notna(), None).tolist() for name, one in columns.items()
    }
    # pandas reads SAS's zero as 5e-79.
    return pl.LazyFrame(lists, strict=False).with_columns(cs.float().round(9))
