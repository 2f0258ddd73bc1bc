"""Give each code one spelling and a code system."""

import polars as pl

from deeprlib.records.names import icd9
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import KEYS, code_counts, filled, look_up
from deeprlib.records.values import refuse

ICD = ["icd9", "icd10"]
ICD9_DIAGNOSIS = r"^(\d{2,5}|\d{1,3}\.\d{0,2}|V\d\d\.?\d{0,2}|E\d{3}\.?\d?)$"
ICD10_DIAGNOSIS = r"^[A-Z]\d[0-9A-Z]\.?[0-9A-Z]{0,4}$"
ICD10_PROCEDURE = r"^[0-9A-Z][0-9A-HJ-NP-Z]{6}$"
ICD9_PROCEDURE = r"^\d\d\.?\d{0,2}$"
ASK_FOR_SYSTEM = "Add a system column, or use --set code_system=icd9 (or icd10, or another name)."


def normalise_codes(events: pl.DataFrame, options: ReadOptions, file: str) -> pl.DataFrame:
    """Upper-case codes with no blanks (nor dots, in ICD), each with a kind and a system."""
    events = filled(events, "kind", "diagnosis")
    kind, system, code = (pl.col(f"new_{name}") for name in KEYS)
    # The work is done once for each distinct code, not for each row.
    distinct = code_counts(events).sort(KEYS)
    distinct = distinct.with_columns(
        new_kind="kind",
        new_system=system_name(pl.col("system")),
        new_code=pl.col("code").str.strip_chars().str.to_uppercase(),
    )
    if options.code_system:
        named = pl.when(kind != "medication").then(system_name(pl.lit(options.code_system)))
        distinct = distinct.with_columns(system.fill_null(named))
    distinct = distinct.with_columns(
        pl.when(kind != "medication", code.str.contains(r"^\w+,\w+$"))
        .then(code.str.replace(",", "."))
        .otherwise(code)
    )
    distinct = _with_zeros(_with_systems(distinct, file), options, file)
    distinct = distinct.with_columns(new_code=spelled(code, system))
    _refuse_numbers(distinct, file)
    changed = [name for name in KEYS if not distinct[name].equals(distinct[f"new_{name}"])]
    if not changed and distinct["len"].sum() == events.height:
        return events
    row = look_up(events, distinct, KEYS)
    return events.with_columns(
        distinct[f"new_{name}"].cast(events.schema[name]).gather(row).alias(name)
        for name in {*changed, "system"}
    )


def spelled(code: pl.Expr, system: pl.Expr) -> pl.Expr:
    """A code's one spelling."""
    code = code.str.strip_chars().str.to_uppercase()
    undotted = code.str.replace_all(r"[\s.]", "")
    joined = code.str.replace_all(r"\s+", "_")
    return pl.when(system.is_in(ICD)).then(undotted).otherwise(joined).alias("code")


def system_name(name: pl.Expr) -> pl.Expr:
    """`ICD-10-CM`, `icd10pcs` and `10` all mean `icd10`."""
    squeezed = name.str.to_lowercase().str.replace_all(r"[\W_]", "")
    return squeezed.str.replace(r"^(?:icd)?0?(9|10)(?:cm|pcs|proc|am|ca|gm)?$", "icd$1")


def _with_systems(distinct: pl.DataFrame, file: str) -> pl.DataFrame:
    """Tell unnamed systems from the codes' shapes, where the shapes leave no doubt."""
    kind, system, code = (pl.col(f"new_{name}") for name in KEYS)
    nine, ten = code.str.contains(ICD9_DIAGNOSIS), code.str.contains(ICD10_DIAGNOSIS)
    unnamed = distinct.filter(system.is_null(), kind == "diagnosis")
    rows = {
        name: unnamed.filter(shape)["len"].sum()
        for name, shape in {"icd9": nine & ~ten, "icd10": ten & ~nine, "": ~nine & ~ten}.items()
    }
    present = [name for name in ICD if rows[name]]
    if rows[""] > unnamed["len"].sum() / 2:
        diagnosis = pl.lit("local")
    elif len(present) == 1:
        diagnosis = pl.lit(present[0])
    elif (doubtful := unnamed.filter(nine & ten)).height:
        problem = f"could be ICD-9 or ICD-10. {ASK_FOR_SYSTEM}"
        raise refuse(file, "code", doubtful["code"][0], problem)
    else:
        diagnosis = pl.when(nine).then(pl.lit("icd9")).when(ten).then(pl.lit("icd10"))
    distinct = distinct.with_columns(system.fill_null(pl.when(kind == "diagnosis").then(diagnosis)))

    # Bare digits beside ICD-10 diagnoses are some national list of procedures, such as ACHI.
    used = set(distinct.filter(kind == "diagnosis")["new_system"])
    numeric = code.str.contains(r"^\d+$").filter(kind == "procedure").all()
    guess = (
        pl.when(kind == "medication")
        .then(pl.lit("drug"))
        .when(kind == "procedure", code.str.contains(ICD10_PROCEDURE), "icd10" in used, ~numeric)
        .then(pl.lit("icd10"))
        .when(kind == "procedure", code.str.contains(ICD9_PROCEDURE), "icd9" in used)
        .then(pl.lit("icd9"))
        .otherwise(pl.lit("local"))
    )
    return distinct.with_columns(system.fill_null(guess))


def _with_zeros(distinct: pl.DataFrame, options: ReadOptions, file: str) -> pl.DataFrame:
    """A spreadsheet turns 038.9 into 38.9, which read without its dot is another disease."""
    kind, system, code = (pl.col(f"new_{name}") for name in KEYS)
    digits = code.str.extract(r"^(\d+)(?:\.\d*)?$").str.len_chars().cast(pl.Int32)
    lost = (pl.when(kind == "diagnosis").then(3).otherwise(2) - digits).clip(0)
    lost = pl.when(system == "icd9").then(lost).fill_null(0)
    short = distinct.filter(lost > 0)
    if short.height and not options.restore_zeros:
        raise refuse(
            file,
            "code",
            short["code"][0],
            "is too short for ICD-9: a spreadsheet may have removed leading zeros. Export the "
            "column as text or, if the codes kept their dots, use --set restore_zeros=true.",
        )
    return distinct.with_columns(new_code=pl.lit("00").str.head(lost) + code)


def _refuse_numbers(distinct: pl.DataFrame, file: str) -> None:
    """Undotted ICD-9 codes saved as numbers: none starts with 0, and 0389 is the category 389."""
    nine = distinct.filter(new_kind="diagnosis", new_system="icd9")
    codes = set(nine["new_code"])
    if not codes or min(codes).startswith("0") or nine["code"].str.contains(r"[.,]").any():
        return
    full = icd9()
    unknown = codes - full.keys()
    lost = sorted(code for code in unknown if f"0{code}" in full or f"00{code}" in full)
    if lost and len(unknown) <= len(codes) / 4:
        problem = (
            "is a full ICD-9 code only with a leading zero, and no code has one: a spreadsheet "
            "may have removed them. Export the column as text, or with its dots."
        )
        raise refuse(file, "code", lost[0], problem)
