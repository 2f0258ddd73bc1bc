"""Find the columns that a column map names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.options import plain_name
from deeprlib.records.values import as_text

MAX_CODE_COLUMNS = 200
RANGE = re.compile(r"(.*?)(\d+)(\D*?)\s*(?:\.{2,3}|…)\s*(?:\1)?(\d+)\3", re.IGNORECASE)


def spelled_out(pattern: str) -> list[str]:
    """The plain names that a name, a range or a pattern with `*` can stand for, in order."""
    if "*" in pattern:
        numbers = (f"{n:0{width}}" for n in range(MAX_CODE_COLUMNS + 1) for width in (1, 2, 3))
        return [plain_name(pattern.replace("*", n)) for n in dict.fromkeys(numbers)]
    if not (match := RANGE.fullmatch(pattern)):
        return [plain_name(pattern)]
    stem, first, tail, last = match.groups()
    if not 0 <= int(last) - int(first) < MAX_CODE_COLUMNS:
        raise UserError(f"The columns {pattern} must count upwards, {MAX_CODE_COLUMNS} at most.")
    span = range(int(first), int(last) + 1)
    return [plain_name(f"{stem}{n:0{len(first)}}{tail}") for n in span]


def code_columns(patterns: Iterable[str], present: Collection[str] | None = None) -> list[str]:
    """The columns that `patterns` stand for: all that they could, or those `present`."""
    names = dict.fromkeys(name for pattern in patterns for name in spelled_out(pattern))
    return [name for name in names if present is None or name in present]


def one_row_a_code(
    wide: pl.DataFrame, keys: Sequence[str], patterns: Mapping[str, Iterable[str]]
) -> pl.DataFrame:
    """Events from the code columns of each kind, ranked by the columns' order."""
    return pl.concat(
        wide.select(
            *keys, code=as_text(wide[name]), kind=pl.lit(kind), rank=pl.lit(rank, pl.Int32)
        ).drop_nulls("code")
        for kind, of_kind in patterns.items()
        for rank, name in enumerate(code_columns(of_kind, wide.columns), 1)
    )
