"""Turn a file's columns into typed values, or say which value is wrong and how to mend it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from deeprlib.errors import UserError

YES = ["1", "1.0", "y", "yes", "t", "true"]
NO = ["0", "0.0", "n", "no", "f", "false"]
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
SEXES = {"FEMALE": "F", "MALE": "M"}


def refuse(file: str, column: str, example: object, problem: str) -> UserError:
    return UserError(f"{file}, column {column}: {str(example)[:60]!r} {problem}")


def as_text(values: pl.Series) -> pl.Series:
    """Text as it stands; a whole number stored as a float loses its `.0`."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def as_id(values: pl.Series, file: str) -> pl.Series:
    text = as_text(values)
    if not text.str.contains_any([".", ","]).any():
        return text
    rounded = text.filter(text.str.contains(r"^\d[.,]\d+[eE]\+\d+$"))
    if len(rounded):
        raise refuse(
            file,
            values.name,
            rounded[0],
            "is an id that a spreadsheet has rounded. Export the column again as text.",
        )
    return text.str.strip_suffix(".0")


def as_choice(
    values: pl.Series,
    choices: Mapping[str, Any],
    file: str,
    remedy: str | None = None,
    dtype: pl.DataType | None = None,
) -> pl.Series:
    """Look values up, whatever their case, among the lower-case keys of `choices`."""
    text = values if values.dtype == pl.Categorical else as_text(values)
    meaning = {value: choices.get(value.lower()) for value in text.drop_nulls().unique()}
    if unknown := sorted(value for value in meaning if value.lower() not in choices):
        remedy = remedy or f"Use one of: {', '.join(choices)}."
        raise refuse(file, values.name, unknown[0], f"is not a known value. {remedy}")
    meanings = pl.Series(
        values.name, list(meaning.values()), dtype or pl.Series(list(choices.values())).dtype
    )
    return meanings.gather(text.cast(pl.Enum(list(meaning))).to_physical())


def as_flag(values: pl.Series, file: str) -> pl.Series:
    return as_choice(values, FLAGS, file, "Use yes or no, true or false, 1 or 0.")


def as_sex(values: pl.Series) -> pl.Series:
    return as_text(values).str.to_uppercase().replace(SEXES)


def as_integer(values: pl.Series, file: str) -> pl.Series:
    text = as_text(values)
    numbers = text.cast(pl.Int32, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    real = text.str.replace(r",0+$", "").cast(pl.Float64, strict=False)
    numbers = real.set((real % 1 != 0).fill_null(False), None).cast(pl.Int32, strict=False)
    wrong = text.filter(numbers.is_null() & text.is_not_null())
    if len(wrong):
        raise refuse(file, values.name, wrong[0], "is not a whole number. Correct or empty it.")
    return numbers
