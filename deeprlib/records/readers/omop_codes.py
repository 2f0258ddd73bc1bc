"""The code of each OMOP row: its source code where that is ICD, else its standard concept."""

import polars as pl

from deeprlib.records.codes import (
    ICD9_DIAGNOSIS,
    ICD10_DIAGNOSIS,
    ICD10_PROCEDURE,
    mostly_not_icd,
    spelled,
    system_name,
)
from deeprlib.records.readers.omop_tables import Tables
from deeprlib.records.tables import Ledger

ICD_VOCABULARIES = {  # a pattern for vocabulary_id, national versions included: kind, system
    "^ICD9Proc": ("procedure", "icd9"),
    "^ICD10PCS": ("procedure", "icd10"),
    "^ICD9": ("diagnosis", "icd9"),
    r"^(ICD10|CIM10|KCD\d)": ("diagnosis", "icd10"),
}
FIRST_SITE_CONCEPT = 2_000_000_000


def icd_part(vocabulary: pl.Expr, part: int) -> pl.Expr:
    """The kind (0) or the system (1) of an ICD vocabulary; null for any other."""
    return pl.coalesce(
        pl.when(vocabulary.str.contains(pattern)).then(pl.lit(pair[part]))
        for pattern, pair in ICD_VOCABULARIES.items()
    )


def concepts(tables: Tables, used: pl.Series) -> pl.DataFrame:
    """`concept, vocabulary, concept_code, concept_name` for those `used` that the export
    explains."""
    required = ["concept_id", "vocabulary_id", "concept_code"]
    found = tables.read("concept", required, ["concept_name"], among=("concept_id", used))
    return found.unique("concept_id").rename(
        {"concept_id": "concept", "vocabulary_id": "vocabulary"}
    )


def kinds_of(tables: Tables, coded: pl.DataFrame) -> pl.DataFrame:
    """`Records.kinds_of` for the diagnoses that stand as standard concepts.

    Each is a kind of its ancestors, and of any ICD code that maps to it and to nothing else.
    """
    used = coded.filter(~pl.col("system").is_in(["icd9", "icd10"]), kind="diagnosis")
    used = used.select("system", "code", "concept").unique()
    above, below = "ancestor_concept_id", "descendant_concept_id"
    ancestors = tables.read("concept_ancestor", [above, below], among=(below, used["concept"]))
    columns = ["concept_id_1", "concept_id_2", "relationship_id"]

    def mappings(column: str, ids: pl.Series) -> pl.DataFrame:
        found = tables.read("concept_relationship", columns, among=(column, ids))
        return found.filter(relationship_id="Maps to").unique()

    mapped = mappings("concept_id_1", mappings("concept_id_2", used["concept"])["concept_id_1"])
    pairs = pl.concat(
        [
            ancestors.select(concept=below, of=above),
            mapped.filter(pl.col("concept_id_1").is_unique()).select(
                concept="concept_id_2", of="concept_id_1"
            ),
        ]
    ).join(used, on="concept")
    known = pairs.join(concepts(tables, pairs["of"]), left_on="of", right_on="concept")
    system = icd_part(pl.col("vocabulary"), 1).fill_null(pl.col("vocabulary").str.to_lowercase())
    own = system_name(pl.col("system")), spelled(pl.col("code"), pl.col("system"))
    return pl.concat(
        [
            pairs.select(*own, of_system=pl.lit("omop"), of_code="of"),
            known.select(*own, of_system=system, of_code=spelled(pl.col("concept_code"), system)),
        ]
    ).sort(pl.all())


def with_codes(
    rows: pl.DataFrame, concepts: pl.DataFrame, code_system: str | None, ledger: Ledger
) -> pl.DataFrame:
    """Add `system, code, name` to rows with `kind, concept, source_concept, source_value`.

    `concepts` has `concept, vocabulary, concept_code, concept_name`. Observations have no `kind`,
    and get a code only if they hold an ICD code, such as a personal history.
    """
    rows = rows.join(concepts, on="concept", how="left", maintain_order="left").join(
        concepts.rename(lambda name: f"source_{name}"),
        on="source_concept",
        how="left",
        maintain_order="left",
    )
    source = pl.col("source_vocabulary")
    rows = _with_shapes(rows, code_system)
    ledger.note(rows, pl.col("shape").is_not_null(), "source value read as ICD by its shape")

    def reading(holds: pl.Expr, *values: pl.Expr | str) -> pl.Expr:
        kind, system, code, name = values
        return pl.when(holds).then(pl.struct(kind=kind, system=system, code=code, name=name))

    kind, nameless = pl.col("kind"), pl.lit(None, pl.String)
    coded, value = kind.is_not_null(), pl.col("source_value")
    icd = icd_part(source, 0), icd_part(source, 1), "source_concept_code", "source_concept_name"
    standard = pl.col("vocabulary").str.to_lowercase(), "concept_code", "concept_name"
    mapped = coded & (pl.col("concept") != "0")
    best = pl.coalesce(
        reading(icd[0].is_not_null(), *icd),
        reading(
            pl.col("shape").is_not_null(), kind.fill_null("diagnosis"), "shape", value, nameless
        ),
        reading(mapped & pl.col("vocabulary").is_not_null(), kind, *standard),
        reading(mapped, kind, pl.lit("omop"), "concept", nameless),
        reading(coded, kind, pl.lit("local"), value, nameless),
    )
    return rows.select(
        "patient_id", "visit_id", "time", "rank", "concept", best.alias("best")
    ).unnest("best")


def _with_shapes(rows: pl.DataFrame, code_system: str | None) -> pl.DataFrame:
    """Add `shape`: the ICD system of a source value that the concept table does not explain."""
    value, kind = pl.col("source_value").str.to_uppercase(), pl.col("kind")
    number = pl.col("source_concept").cast(pl.Int64, strict=False).fill_null(0)
    unexplained = (number == 0) | (
        pl.col("source_vocabulary").is_null() & (number < FIRST_SITE_CONCEPT)
    )
    # Bare digits may be a site's own numbers, unless a shared vocabulary stands behind them.
    telling = (number > 0) | value.str.contains(r"[A-Z.]") | (code_system is not None)
    stated = value.filter(unexplained, kind == "diagnosis", value.str.contains("[A-Z.]"))
    foreign = mostly_not_icd(
        stated, stated.is_not_null()
    )  # such as Read, whose E113100 is no diabetes
    telling &= (kind == "procedure").fill_null(False) | ~foreign
    diagnosis = (kind == "diagnosis") | (kind.is_null() & value.str.contains(r"^[V-Z]|^E\d{3}"))
    nine = (diagnosis & value.str.contains(ICD9_DIAGNOSIS)) | (
        (kind == "procedure") & value.str.contains(r"^\d\d\.?\d\d?$")
    )
    pcs = value.str.contains(ICD10_PROCEDURE) & value.str.contains(r"^0|[A-Z]")
    ten = (diagnosis & value.str.contains(ICD10_DIAGNOSIS)) | ((kind == "procedure") & pcs)
    rows = rows.with_columns(
        nine=(unexplained & telling & nine).fill_null(False),
        ten=(unexplained & telling & ten).fill_null(False),
    )
    nine, ten = pl.col("nine"), pl.col("ten")
    plain = pl.when(nine & ~ten).then(pl.lit("icd9")).when(ten & ~nine).then(pl.lit("icd10"))
    rows = rows.with_columns(shape=plain)
    # Some E and V codes fit both systems. They follow the other codes of their day, or of the data.
    shape = pl.col("shape")
    agreed = pl.when(shape.min() == shape.max()).then(shape.min())
    neighbours = pl.coalesce(
        agreed.over("patient_id", "visit_id", pl.col("time").dt.date()),
        agreed,
        pl.lit(code_system, pl.String),
    )
    return rows.with_columns(shape=pl.when(nine & ten).then(neighbours).otherwise(shape))
