"""MEPS's people: their panels, their conditions by interview round, and their full-year files."""

import numpy as np
import polars as pl

from deeprlib.records.tables import INTERVIEW, TIME, Ledger

PANEL_ZERO_YEAR = 1995
FIRST_YEAR = pl.col("patient_id").str.extract(r"^(\d+)").cast(pl.Int32) + PANEL_ZERO_YEAR
DECEASED = [23, 24, 31]  # values of PSTATS
STATUSES = ["pstats31", "pstats42", "pstats53"]
YEARLY = {"age": "age{}x", "end_year": "endrfy{}", "end_month": "endrfm{}", "end_day": "endrfd{}"}
YEARS = range(1996, 2016)  # later ones are in ICD-10
FULL_YEAR_COLUMNS = ["sex", "dobyy", "dobmm", *STATUSES] + [
    name.format(f"{year % 100:02}") for name in YEARLY.values() for year in YEARS
]


def with_survey_year(conditions: pl.DataFrame) -> pl.DataFrame:
    """A file of conditions has a panel in its first year, and one in its second."""
    second = (pl.col("panel") < pl.max("panel")) | (pl.max("condrn").over("panel") > 3)
    return conditions.with_columns(year=FIRST_YEAR + second.fill_null(False))


def reported(conditions: pl.DataFrame, dated: pl.DataFrame) -> pl.DataFrame:
    """Events, which no model reads, for conditions that no stay or visit dates in time.

    One of round 1 was there already. A later one is dated at about its round's start. Round 3
    spans New Year, but its interview comes after, so it counts for the second year.
    """
    keys, round_ = ["patient_id", "code"], pl.col("condrn")
    year = pl.when(round_.is_null()).then("year").otherwise(FIRST_YEAR + (round_ > 2))
    month = round_.replace_strict({2: 4, 4: 4, 5: 10}, default=1)
    first_event = dated.filter(kind="diagnosis").group_by(keys).agg(seen=pl.min("time"))
    return (
        conditions.drop_nulls("code")
        .group_by(keys)
        .agg(before=(round_ == 1).any(), time=pl.datetime(year, month, 1).min())
        .join(first_event, keys, "left")
        .filter(
            pl.col("before") | (pl.col("seen").dt.year() > pl.col("time").dt.year()).fill_null(True)
        )
        .select(
            *keys,
            pl.when(~pl.col("before")).then("time"),
            setting=pl.when(~pl.col("before")).then(pl.lit(INTERVIEW)),
            prevalent=True,
        )
        .sort(keys)
    )


def full_year(people: pl.DataFrame) -> pl.DataFrame:
    """`patient_id, year, sex, birth, until, died`, from one year's file."""
    year = next(y for y in YEARS if f"age{y % 100:02}x" in people.columns)

    def column(name: str) -> pl.Expr:
        name = YEARLY.get(name, name).format(f"{year % 100:02}")
        return pl.col(name) if name in people.columns else pl.lit(None, pl.Int32)

    month = pl.date(column("end_year"), column("end_month"), 1)
    day = month + pl.duration(days=column("end_day") - 1)
    return people.select(
        "patient_id",
        year=year,
        sex=pl.col("sex").replace_strict({1: "M", 2: "F"}, default=None),
        birth=pl.coalesce(
            pl.date(column("dobyy"), column("dobmm").fill_null(7), 15),
            pl.date(year - column("age"), pl.when(column("age") > 0).then(7).otherwise(1), 1),
        ).cast(TIME),
        until=pl.coalesce(day, month.dt.month_end()).cast(TIME),
        died=pl.any_horizontal(column(name).is_in(DECEASED) for name in STATUSES).fill_null(False),
    )


def patients(
    ids: pl.Series, files: dict[str, set[int]], full_years: list[pl.DataFrame], ledger: Ledger
) -> pl.DataFrame:
    """A panel's two years, cut to those with a file of stays, and to the day of leaving.

    `files` has the years of each kind of file. A panel that lacks any has `files_missing`.
    """
    first, years, whole = FIRST_YEAR, files["d"], set.intersection(*files.values())
    start = pl.when(first.is_in(years)).then(first).otherwise(first + 1)
    stop = pl.when((first + 1).is_in(years)).then(first + 1).otherwise(first)
    people = (
        ids.sort()
        .to_frame()
        .with_columns(
            observed_from=pl.datetime(start, 1, 1),
            observed_to=pl.datetime(stop, 12, 31),
            files_missing=~(first.is_in(whole) & (first + 1).is_in(whole)) & (len(years) > 1),
        )
    )
    if not full_years:
        return people
    rows = pl.concat(full_years).sort("year")
    known = rows.group_by("patient_id").agg(
        pl.col("sex", "birth").drop_nulls().first(),  # ages stop at 85, so the first is the best
        pl.col("until", "year", "died").last(),
    )
    until = pl.col("until")
    next_year_given = (pl.col("year") + 1).is_in(
        rows.drop_nulls("until")["year"].unique().implode()
    )
    left = ~pl.col("died") & ((until < pl.datetime("year", 12, 31)) | next_year_given)
    people = people.join(known, "patient_id", "left", maintain_order="left").with_columns(
        death=pl.when("died").then(until),
        observed_to=pl.min_horizontal("observed_to", pl.when(left).then(until)),
    )
    return _with_no_gaps(people.drop("until", "year", "died"), ledger)


def _with_no_gaps(people: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """An age or a sex is missing for those who later died or left, so a gap would foretell that."""
    birth, sex = pl.col("birth"), pl.col("sex")
    ledger.note(
        people, birth.is_null() | sex.is_null(), "person with no age or sex, given a random other's"
    )
    if (known := people.drop_nulls("birth")).is_empty():
        return people
    lent = known[np.random.default_rng(0).integers(known.height, size=people.height)]
    in_time = pl.min_horizontal(pl.lit(lent["birth"]), "observed_from")
    return people.with_columns(birth.fill_null(in_time), sex.fill_null(lent["sex"]))
