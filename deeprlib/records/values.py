"""Turn a file's columns into typed values, or say which value is wrong and how to mend it."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from deeprlib.errors import UserError

YES = ["1", "y", "yes", "t", "true"]
NO = ["0", "n", "no", "f", "false"]
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
FEMALE, MALE = ("f", "female", "woman"), ("m", "male", "man")


def refuse(file: str, column: str, example: object, problem: str) -> UserError:
    return UserError(f"{file}, column {column}: {str(example)[:60]!r} {problem}")


def as_text(values: pl.Series) -> pl.Series:
    """Text as it stands; a whole number stored as a float loses its `.0`."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = values.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if values.dtype.is_decimal() else text


def plain_value(value: str) -> str:
    """`04`, `4` and `4.0` are one value, and so are `Sí` and `SÍ`."""
    value = unicodedata.normalize("NFC", " ".join(value.lower().split()))
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", value)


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
    return text.str.replace(r"\.0+$", "")


def as_choice(
    values: pl.Series,
    choices: Mapping[str, Any],
    file: str,
    remedy: str | None = None,
    dtype: pl.DataType | None = None,
) -> pl.Series:
    """Look values up among `choices`, in whose keys `*` stands for any text."""
    text = values if values.dtype == pl.Categorical else as_text(values)
    plain = {plain_value(key): choice for key, choice in choices.items()}
    patterns = [key for key in plain if "*" in key]
    keys = {value: plain_value(value) for value in text.drop_nulls().unique()}
    for value, key in keys.items():
        if key not in plain:
            keys[value] = next((one for one in patterns if fnmatchcase(key, one)), key)
    if unknown := sorted(value for value, key in keys.items() if key not in plain):
        remedy = remedy or f"Use one of: {', '.join(choices)}."
        raise refuse(file, values.name, unknown[0], f"is not a known value. {remedy}")
    meaning = {value: plain[key] for value, key in keys.items()}
    meanings = pl.Series(
        values.name, list(meaning.values()), dtype or pl.Series(list(choices.values())).dtype
    )
    return meanings.gather(text.cast(pl.Enum(list(meaning))).to_physical())


def as_flag(values: pl.Series, file: str) -> pl.Series:
    return as_choice(values, FLAGS, file, "Use yes or no, true or false, 1 or 0.")


def as_sex(
    values: pl.Series, file: str, female: Collection[str] = (), male: Collection[str] = ()
) -> pl.Series:
    """F or M. Other values stay as they are, unless they are so common that they must be one."""
    choices = dict.fromkeys(female or FEMALE, "F") | dict.fromkeys(male or MALE, "M")
    text = as_text(values)
    sexes = as_choice(text, choices | {"*": None}, file, dtype=pl.String())
    said = text.filter(sexes.is_null()).drop_nulls().str.to_uppercase()
    strange = said.filter(~said.str.contains("^(U|UNK.*|X|O|OTHER|NOT .*|.*BINARY)$"))
    if len(strange) > text.count() / 10 and not (female and male and sexes.count()):
        problem = (
            "is not known as a sex. Write F and M or, in a column map, list the values in "
            "columns.female_values and columns.male_values."
        )
        raise refuse(file, values.name, strange.mode().min(), problem)
    return sexes.fill_null(text.str.to_uppercase().replace({"F": None, "M": None}))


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
