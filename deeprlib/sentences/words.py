"""How codes, transfers and time gaps are spelled as words."""

from datetime import timedelta

import polars as pl

from deeprlib.records.tables import KEYS, code_counts, look_up

TRANSFER = "TRANSFER"
GAP_LIMIT_DAYS = {"0-1m": 30, "1-3m": 90, "3-6m": 180, "6-12m": 365}
GAP_WORDS = (*GAP_LIMIT_DAYS, "12+m")
KIND_PREFIX = {"diagnosis": "dx", "procedure": "px", "medication": "rx"}


def gap_word(gap: pl.Expr) -> pl.Expr:
    """The word for a duration. Each interval includes its upper limit."""
    limits = GAP_LIMIT_DAYS.items()
    within = [pl.when(gap <= timedelta(days)).then(pl.lit(word)) for word, days in limits]
    return pl.coalesce(*within, pl.when(gap.is_not_null()).then(pl.lit(GAP_WORDS[-1])))


def joint_word() -> pl.Expr:
    """The word before each stay of `link_stays`; null before a patient's first."""
    opens_episode = pl.col("episode").is_first_distinct()
    return pl.when(opens_episode).then(gap_word(pl.col("gap"))).otherwise(pl.lit(TRANSFER))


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


def category_word(codes: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Add `word`: the code's group, as in `px-group:knee`, or else the cut code."""
    grouped = pl.format("{}-group:{}", pl.col("kind").replace_strict(KIND_PREFIX), "group")
    codes = codes.join(groups, on=KEYS, how="left")
    return codes.with_columns(word=grouped.fill_null(code_word(cut_code()))).drop("group")


def with_words(events: pl.DataFrame, groups: pl.DataFrame | None = None) -> pl.DataFrame:
    """Events that have a code, with `word` in its place: an enum in the order of spelling.

    The word is the full code or, given `Records.groups`, its `category_word`.
    """
    codes = code_counts(events)
    full = codes.with_columns(code_word(pl.col("code")))
    spelled = full if groups is None else category_word(codes, groups)
    lexicon = sorted({*spelled["word"], TRANSFER, *GAP_WORDS})
    words = spelled["word"].cast(pl.Enum(lexicon)).gather(look_up(events, spelled, KEYS))
    return events.drop("system", "code").with_columns(words).drop_nulls("word")


def parse_word(word: str) -> tuple[str, str, str] | None:
    """The kind, system and code of a code word; None for any other word."""
    prefix, _, code = word.partition(":")
    kinds = {short: kind for kind, short in KIND_PREFIX.items()}
    if not code or prefix[:2] not in kinds:
        return None
    tag = prefix[2:]
    return kinds[prefix[:2]], tag[1:] if tag.startswith("-") else f"icd{tag}", code
