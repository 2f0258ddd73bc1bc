"""Give each code one spelling, and a code system whose shape it has."""

import polars as pl

from deeprlib.records.names import full_codes
from deeprlib.records.options import ReadOptions
from deeprlib.records.spelling import one_code_a_row
from deeprlib.records.tables import KEYS, Ledger, code_counts, filled, look_up
from deeprlib.records.values import refuse

ICD = ["icd9", "icd10"]
ICD9_DIAGNOSIS = r"^(\d{2,5}|\d{1,3}\.\d{0,2}|V\d\d\.?\d{0,2}|E(0[0-3]|[89]\d)\d\.?\d?)$"
ICD10_DIAGNOSIS = r"^[A-Z]\d[0-9A-Z]\.?[0-9A-Z]{0,4}$"
ICD10_PROCEDURE = r"^[0-9A-Z][0-9A-HJ-NP-Z]{6}$"
ICD9_PROCEDURE = r"^(\d{1,4}|\d{1,2}\.\d{0,2})$"
SNOMED = r"^[1-9]\d{2,14}[01]0\d$"  # the two digits before the last mark a concept
TUMOUR_TYPE = r"^M-?([89]\d{3})/?([0-369])$"  # ICD-O, which ICD-10-AM lists among the diagnoses
EITHER = "icd9 or icd10"
ASK_FOR_SYSTEM = "Add a system column, or use --set code_system=icd9 (or icd10, or another name)."

KIND, SYSTEM, CODE = (pl.col(f"new_{name}") for name in KEYS)
IS_DIAGNOSIS, IS_PROCEDURE = KIND == "diagnosis", KIND == "procedure"
UNDOTTED = CODE.str.replace(".", "", literal=True)


def normalise_codes(
    events: pl.DataFrame, options: ReadOptions, file: str, ledger: Ledger | None = None
) -> pl.DataFrame:
    """Upper-case codes with no blanks (nor dots, in ICD), each with a kind and a system."""
    events = filled(events, "kind", "diagnosis")
    # The work is done once for each distinct code, not for each row.
    distinct = code_counts(events)
    if "rank" in events.columns:
        events, distinct = one_code_a_row(events, distinct)
    distinct = distinct.sort(KEYS).with_columns(
        new_kind="kind",
        new_system=system_name(pl.col("system")),
        new_code=pl.col("code").str.strip_chars().str.to_uppercase(),
    )
    usual = pl.select(system_name(pl.lit(options.code_system, pl.String))).item()
    distinct = _procedure_systems(_diagnosis_systems(_not_floats(distinct), usual), usual)
    distinct = distinct.with_columns(SYSTEM.fill_null("drug"), before=CODE)
    distinct = _diagnoses_with_zeros(_procedures_with_zeros(distinct), options, file)
    if ledger:
        count = pl.col("len")
        ledger.note(distinct, count * (pl.col("before") != CODE), "code given back a leading zero")
        moved = system_name(pl.col("system")) != SYSTEM
        ledger.note(distinct, count * moved, "code without the shape of its stated system")
    distinct = distinct.with_columns(new_code=spelled(CODE, SYSTEM))
    changed = [name for name in KEYS if not distinct[name].equals(distinct[f"new_{name}"])]
    if not changed and distinct["len"].sum() == events.height:
        return events
    row = look_up(events, distinct, KEYS)
    events = events.with_columns(
        distinct[f"new_{name}"].cast(events.schema[name]).gather(row).alias(name)
        for name in {*changed, "system"}
    )
    return (
        _like_their_neighbours(events, usual, file) if EITHER in distinct["new_system"] else events
    )


def spelled(code: pl.Expr, system: pl.Expr) -> pl.Expr:
    """A code's one spelling. Some countries pad an ICD-10 category with X, as in `I10X`."""
    code = code.str.strip_chars().str.to_uppercase()
    undotted = code.str.replace_all(r"[\s.]", "").str.replace(r"^([A-Z]\d\d)X$", "$1")
    joined = code.str.replace_all(r"\s+", "_")
    return pl.when(system.is_in([*ICD, EITHER])).then(undotted).otherwise(joined).alias("code")


def system_name(name: pl.Expr) -> pl.Expr:
    """`ICD-10-CM`, `CIM10`, `icd10pcs` and `10` all mean `icd10`, and so does CMS's `0`."""
    squeezed = name.str.to_lowercase().str.replace(r"\.0$", "").str.replace_all(r"[\W_]", "")
    squeezed = squeezed.str.replace(r"^(0|kcd\d)$", "10")
    return squeezed.str.replace(r"^(?:.*icd|cim|cie|cid)?0?(9|10)[a-z]{0,6}$", "icd$1")


def mostly_not_icd(code: pl.Expr, rows: pl.Expr) -> pl.Expr:
    """Whether these diagnoses are of another system, a few of whose codes may look like ICD's."""
    fits = code.str.contains(ICD9_DIAGNOSIS) | code.str.contains(ICD10_DIAGNOSIS)
    return rows.filter(~fits & ~code.str.contains(SNOMED)).sum() > rows.filter(fits).sum()


def _not_floats(distinct: pl.DataFrame) -> pl.DataFrame:
    """A column of undotted codes with gaps in it is often saved as numbers: `4280.0`."""
    stem = CODE.str.extract(r"^(\d+)\.0+$")
    too_long = stem.str.len_chars() > pl.when(IS_PROCEDURE).then(2).otherwise(3)
    dotted = CODE.str.contains(r"^\d+\.0*[1-9]")
    floats = too_long | (too_long.any() & ~dotted.any()).over(KIND)
    return distinct.with_columns(new_code=pl.when(floats).then(stem).fill_null(CODE))


def _diagnosis_systems(distinct: pl.DataFrame, usual: str | None) -> pl.DataFrame:
    """A code's shape overrules a system that it cannot be in, and stands in for an unnamed one."""
    tumour = CODE.str.contains(TUMOUR_TYPE)
    if distinct.select((tumour & IS_DIAGNOSIS).any()).item():
        bones = {code[:6] for code in full_codes("diagnosis", "icd10") if code.startswith("M")}
        tumour &= ~CODE.is_in(bones)
    nine = CODE.str.contains(ICD9_DIAGNOSIS)
    ten = CODE.str.contains(ICD10_DIAGNOSIS) & ~tumour
    unnamed = distinct.filter(IS_DIAGNOSIS, SYSTEM.is_null())
    foreign = not usual and unnamed.select(mostly_not_icd(CODE, pl.col("len"))).item()
    if foreign or usual not in (None, *ICD):
        distinct = distinct.with_columns(
            SYSTEM.fill_null(pl.when(IS_DIAGNOSIS).then(pl.lit(usual or "local")))
        )
    # A stray number of one or two digits is no sign of ICD-9.
    sure = {"icd9": nine & ~ten & (CODE.str.len_chars() > 2), "icd10": ten & ~nine}
    present = [name for name, shape in sure.items() if unnamed.filter(shape).height]
    either = present[0] if len(present) == 1 else EITHER
    by_shape = pl.coalesce(
        pl.when(shape).then(pl.lit(name))
        for shape, name in (
            ((SYSTEM == "icd9") & (nine | CODE.str.contains(r"^\d$")), "icd9"),
            ((SYSTEM == "icd10") & ten, "icd10"),
            *((shape, name) for name, shape in sure.items()),
            (nine & ten, either),
            (nine & SYSTEM.is_null() & ("icd10" not in (usual, either)), "icd9"),
            (tumour, "icdo"),
            (CODE.str.contains(SNOMED), "snomed"),
            (pl.lit(True), "local"),
        )
    )
    open_to_doubt = IS_DIAGNOSIS & SYSTEM.is_in(ICD).fill_null(True)
    distinct = distinct.with_columns(
        new_system=pl.when(open_to_doubt).then(by_shape).otherwise(SYSTEM)
    )
    morphology = CODE.str.replace(TUMOUR_TYPE, "$1/$2")
    return distinct.with_columns(
        new_code=pl.when(SYSTEM == "icdo").then(morphology).otherwise(CODE)
    )


def _like_their_neighbours(events: pl.DataFrame, usual: str | None, file: str) -> pl.DataFrame:
    """Some E and V codes fit both versions. They follow the other diagnoses of their stay or
    day."""
    system = pl.col("system").cast(pl.String)
    sure = pl.when(system.is_in(ICD), pl.col("kind") == "diagnosis").then(system)
    agreed: pl.Expr = pl.when(sure.min() == sure.max()).then(sure.min())
    if "patient_id" in events.columns:
        day = pl.when(pl.col("admission_id").is_null()).then(pl.col("time").dt.date())
        agreed = agreed.over("patient_id", "admission_id", day)
    else:  # a list of names, in which it does not matter
        usual = usual or "icd10"
    settled = (
        pl.when(system == EITHER).then(agreed.fill_null(pl.lit(usual, pl.String))).otherwise(system)
    )
    events = events.with_columns(settled.cast(events.schema["system"]).alias("system"))
    if (doubtful := events.filter(system.is_null(), pl.col("code").is_not_null())).height:
        raise refuse(
            file, "code", doubtful["code"][0], f"could be ICD-9 or ICD-10. {ASK_FOR_SYSTEM}"
        )
    return events


def _procedure_systems(distinct: pl.DataFrame, usual: str | None) -> pl.DataFrame:
    """Procedures need not share the diagnoses' system. Many countries have a list of their own."""
    used = {usual, *distinct.filter(IS_DIAGNOSIS)["new_system"]}
    nine, ten = CODE.str.contains(ICD9_PROCEDURE), CODE.str.contains(ICD10_PROCEDURE)
    unnamed = distinct.filter(IS_PROCEDURE, SYSTEM.is_null())
    # ACHI writes 32030-00, or leaves the hyphen out, which gives it the shape of ICD-10-PCS.
    achi = unnamed.filter(CODE.str.contains(r"^\d{5}-\d\d$")).height
    if achi:
        hyphenated = CODE.str.replace(r"^(\d{5})(\d\d)$", "$1-$2")
        distinct = distinct.with_columns(
            new_code=pl.when(IS_PROCEDURE).then(hyphenated).otherwise(CODE)
        )
    pcs = unnamed.filter(ten, CODE.str.contains("[A-Z]")).height or usual == "icd10"
    dotted = CODE.str.contains(r"^\d\d\.")
    icd9 = "icd9" in used or _mostly_full(
        unnamed.filter(nine, dotted | (pl.len() >= 5)), "procedure"
    )
    guess = pl.coalesce(
        pl.lit(None if usual in ICD else usual, pl.String),
        pl.when(ten, bool(pcs and "icd10" in used)).then(pl.lit("icd10")),
        pl.when(nine, bool(icd9)).then(pl.lit("icd9")),
        pl.lit("local"),
    )
    swapped = (
        pl.when(SYSTEM == "icd10", nine, CODE.str.len_chars() > 3)
        .then(pl.lit("icd9"))
        .when(SYSTEM == "icd9", ten)
        .then(pl.lit("icd10"))
    )
    system = pl.coalesce(swapped, SYSTEM, guess)
    return distinct.with_columns(new_system=pl.when(IS_PROCEDURE).then(system).otherwise(SYSTEM))


def _mostly_full(codes: pl.DataFrame, kind: str) -> bool:
    """Whether most rows hold a whole ICD-9 code, as they stand."""
    if codes.is_empty():
        return False
    full = UNDOTTED.is_in(list(full_codes(kind, "icd9")))
    return codes.filter(full)["len"].sum() > 0.6 * int(codes["len"].sum())


def _saved_as_numbers(codes: pl.DataFrame, kind: str) -> pl.Series:
    """If no undotted code has a leading zero, those that are whole codes only with one."""
    codes = codes.filter(kind == KIND, SYSTEM == "icd9", CODE.str.contains(r"^\d+$"))
    if codes["new_code"].str.starts_with("0").any() or not _mostly_full(codes, kind):
        return pl.Series(dtype=pl.String)
    full = list(full_codes(kind, "icd9"))
    padded = ("0" + CODE).is_in(full) | ("00" + CODE).is_in(full)
    return codes.filter(~CODE.is_in(full), padded)["new_code"]


def _missing_zeros(stem: int) -> pl.Expr:
    digits = CODE.str.extract(r"^(\d+)(?:\.\d*)?$").str.len_chars().cast(pl.Int32)
    return pl.lit("00").str.head((stem - digits).clip(0).fill_null(0))


def _procedures_with_zeros(distinct: pl.DataFrame) -> pl.DataFrame:
    """`3.09` can only be 03.09. Where zeros were lost, `309` takes its longest whole reading."""
    readings = [_missing_zeros(2) + CODE]
    if len(_saved_as_numbers(distinct, "procedure")):
        full = list(full_codes("procedure", "icd9"))
        readings[:0] = [
            pl.when(CODE.str.zfill(n).is_in(full)).then(CODE.str.zfill(n)) for n in (4, 3)
        ]
    nine = IS_PROCEDURE & (SYSTEM == "icd9")
    return distinct.with_columns(new_code=pl.when(nine).then(pl.coalesce(readings)).otherwise(CODE))


def _diagnoses_with_zeros(distinct: pl.DataFrame, options: ReadOptions, file: str) -> pl.DataFrame:
    """A spreadsheet turns 038.9 into 38.9, and 0389 into 389, which is another disease."""
    zeros = pl.when(IS_DIAGNOSIS, SYSTEM == "icd9").then(_missing_zeros(3)).fill_null("")
    if (short := distinct.filter(zeros != "")).height and not options.restore_zeros:
        problem = (
            "is too short for ICD-9: a spreadsheet may have removed leading zeros. Export the "
            "column as text or, if the codes kept their dots, use --set restore_zeros=true."
        )
        raise refuse(file, "code", short["code"][0], problem)
    dotted = distinct.filter(IS_DIAGNOSIS, SYSTEM == "icd9", CODE.str.contains(r"\."))
    if dotted.is_empty() and len(lost := _saved_as_numbers(distinct, "diagnosis")):
        problem = (
            "is a full ICD-9 code only with a leading zero, and no code has one: a spreadsheet "
            "may have removed them. Export the column as text, or with its dots."
        )
        raise refuse(file, "code", lost[0], problem)
    return distinct.with_columns(new_code=zeros + CODE)
