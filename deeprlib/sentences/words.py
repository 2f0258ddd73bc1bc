"""How codes, transfers and time gaps are spelled as words."""

from datetime import timedelta

import polars as pl

TRANSFER = "TRANSFER"
GAP_LIMIT_DAYS = {"0-1m": 30, "1-3m": 90, "3-6m": 180, "6-12m": 365}
GAP_WORDS = (*GAP_LIMIT_DAYS, "12+m")
KIND_PREFIX = {"diagnosis": "dx", "procedure": "px", "medication": "rx"}


def gap_word(gap: pl.Expr) -> pl.Expr:
    """The word for a duration. Each interval includes its upper limit."""
    limits = GAP_LIMIT_DAYS.items()
    within = [pl.when(gap <= timedelta(days)).then(pl.lit(word)) for word, days in limits]
    return pl.coalesce(*within, pl.when(gap.is_not_null()).then(pl.lit(GAP_WORDS[-1])))


def cut_code() -> pl.Expr:
    """An ICD diagnosis's category or procedure's block. Other systems have no such levels."""
    kind, system, code = pl.col("kind"), pl.col("system"), pl.col("code")
    return (
        pl.when(~system.is_in(["icd9", "icd10"]) | (kind == "medication"))
        .then(code)
        .when(system == "icd9", kind == "procedure")
        .then(code.str.head(2))
        .when(system == "icd9", code.str.starts_with("E"))
        .then(code.str.head(4))
        .otherwise(code.str.head(3))
    )


def code_word(code: pl.Expr) -> pl.Expr:
    """`dx10:I50`, `px9:39`, `dx-snomed:84114007`: kind and system, then the code."""
    system = pl.col("system")
    tag = pl.when(system.is_in(["icd9", "icd10"])).then(system.str.slice(3)).otherwise("-" + system)
    return pl.format("{}{}:{}", pl.col("kind").replace_strict(KIND_PREFIX), tag, code).alias("word")


def with_words(events: pl.DataFrame, code: pl.Expr) -> pl.DataFrame:
    """Events that have a code, with `word` as an enum in the order of the words' spelling."""
    keys = ["kind", "system", "code"]
    spelled = events.select(keys).unique().drop_nulls("code").with_columns(code_word(code))
    lexicon = sorted({*spelled["word"], TRANSFER, *GAP_WORDS})
    return events.join(spelled.cast({"word": pl.Enum(lexicon)}), on=keys)


def parse_word(word: str) -> tuple[str, str, str] | None:
    """The kind, system and code of a code word; None for any other word."""
    prefix, _, code = word.partition(":")
    kinds = {short: kind for kind, short in KIND_PREFIX.items()}
    if not code or prefix[:2] not in kinds:
        return None
    tag = prefix[2:]
    return kinds[prefix[:2]], tag[1:] if tag.startswith("-") else f"icd{tag}", code
