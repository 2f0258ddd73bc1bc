"""Find the columns that a column map names, and guess a map from a header."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import polars as pl
import yaml

from deeprlib.errors import UserError
from deeprlib.records.files import plain_name
from deeprlib.records.values import as_text

MAX_CODE_COLUMNS = 200
RANGE = re.compile(r"(.*?)(\d+)(\D*?)\s*(?:\.{2,3}|…)\s*(?:\1)?(\d+)\3", re.IGNORECASE)
WHEN = r"(date|dt|time|dttm|datetime|ts|on|at)*"
USUAL_NAMES = {  # matched against a name's letters and digits
    "patient_id": r"(patient|pat|pt|person|subject|member|bene)(id|no|nbr|num|number|key)?|.*mrn",
    "admission_id": r"(admission|adm|hadm|encounter|enc|stay|visit|spell|episode|claim|clm)"
    r"(id|no|nbr|num|number|key)?|csn",
    "admitted": rf"(dateof)?(admitted|admission|admit|admsn|admi?|start){WHEN}",
    "discharged": rf"(dateof)?(discharged?|disch?|dis|dschrg|separation|sep|end){WHEN}",
    "unplanned": r"unplanned|emergency|urgency|(admission|admit|adm)(type|method)|admimeth",
    "transfer": r"transfer(in)?|(admission|admit|adm)(source|location)|admisorc",
    "died": r"died|expired|(discharge|disch)?disposition|(discharge|disch)status",
    "birth": rf"dob|(dateof)?birth{WHEN}|birthyear",
    "sex": r"sex|gender",
    "death": rf"dod|(dateof)?death{WHEN}",
    "system": r"(icd|code|dx)(version|system)",
}
QUALIFIER = r"(principal|primary|secondary|icd\d*|i10)?"
USUAL_CODES = {
    "procedures": rf"{QUALIFIER}(px|pr|proc|procedure|prcdr|op|opertn)",
    "diagnoses": rf"{QUALIFIER}(dx|diag|diagnosis|dgns|icd)",
}
REQUIRED_KEYS = ("patient_id", "admitted", "discharged", "diagnoses")
VALUE_KEYS = {
    "unplanned": ("unplanned_values", "planned_values"),
    "transfer": ("transfer_values",),
    "died": ("died_values",),
}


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


def guessed_map(rows: Iterable[Sequence[str]], file: str) -> str:
    """Settings to start from. Only cells that look like column names are repeated in them."""
    guess = max(map(_guess, rows), key=len, default={})
    lines = ["columns:", f"  file: {_scalar(file)}"]
    for key in [*USUAL_NAMES, *reversed(USUAL_CODES)]:
        if key in guess:
            lines.append(f"  {key}: {guess[key]}")
            lines += [
                f"  {values}: []  # list them, unless the column holds yes and no"
                for values in VALUE_KEYS.get(key, ())
            ]
        elif key in REQUIRED_KEYS:
            lines.append(f"  {key}:  # name the column")
    return "\n".join(lines)


def _guess(header: Sequence[str]) -> dict[str, str]:
    names = {cell.strip('\ufeff "'): plain_name(cell).replace("_", "") for cell in header}
    guess = {}
    for key, usual in USUAL_NAMES.items():
        alike = [n for n in names if re.fullmatch(usual, names[n])]
        if alike:
            # "Admission date" is a better guess at a date than "Admission" is.
            best = max(alike, key=lambda name: ("date" in names[name], len(name)))
            guess[key] = _scalar(best)
    for key, usual in USUAL_CODES.items():
        found = [n for n in names if re.fullmatch(usual + r"(code|cd)?\d*(code|cd)?", names[n])]
        if patterns := dict.fromkeys(re.sub(r"\d+(?=\D*$)", "*", n) for n in found):
            guess[key] = f"[{', '.join(map(_scalar, patterns))}]"
    return guess


def _scalar(text: str) -> str:
    return yaml.safe_dump([text], default_flow_style=True, allow_unicode=True).strip()[1:-1]
