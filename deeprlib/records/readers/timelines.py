"""What OMOP and MEDS leave unsaid: an event's stay, and whether the dates are shifted."""

from datetime import date, time

import polars as pl

from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import TO_DAY_END, Ledger

SHIFTED_SPREAD_YEARS = 30
SHIFTED = (
    "Most dates lie in the future and spread over decades, so they are taken to be shifted for "
    "each patient, and the data to have no common end. The `data_end` setting overrules this."
)


def with_shift_noticed(
    options: ReadOptions, times: pl.Series
) -> tuple[ReadOptions, tuple[str, ...]]:
    """The options, with `shifted_dates` on where `times` show it, and the remark that says so."""
    years = times.dt.year().drop_nulls().sort()
    if options.shifted_dates or options.data_end or years.is_empty():
        return options, ()
    early, middle, late = (years[int(share * len(years))] for share in (0.05, 0.5, 0.95))
    if middle > date.today().year and late - early >= SHIFTED_SPREAD_YEARS:
        return options.model_copy(update={"shifted_dates": True}), (SHIFTED,)
    return options, ()


def is_bare(column: str) -> pl.Expr:
    return pl.col(column).dt.time() == time(0)


def with_covering_stays(
    events: pl.DataFrame, stays: pl.DataFrame, loose: pl.Expr, ledger: Ledger
) -> pl.DataFrame:
    """Give each `loose` event the `admission_id` of the stay during which it happened, if any.

    Bare dates and clock times are mixed here, so each value is judged for itself.
    """

    def latest(column: str) -> pl.Expr:
        day_end = pl.col(column) + TO_DAY_END
        return pl.when(is_bare(column)).then(day_end).otherwise(column)

    loose = loose & pl.col("time").is_not_null()
    spans = stays.select("patient_id", "admission_id", "admitted", until=latest("discharged"))
    spans = spans.drop_nulls("admitted").sort("admitted", "until", "admission_id", nulls_last=True)
    # After a nested stay has ended, the stay round it is still going on.
    until = pl.col("until").fill_null(date.max)
    spans = spans.filter((until == until.cum_max()).over("patient_id"))
    matched = (
        events.filter(loose)
        .drop("admission_id")
        .with_columns(by=latest("time"))
        .sort("by", maintain_order=True)
        .join_asof(
            spans, left_on="by", right_on="admitted", by="patient_id", check_sortedness=False
        )
        .with_columns(admission_id=pl.when(pl.col("time") <= until).then("admission_id"))
    )
    ledger.note(matched, pl.col("admission_id").is_not_null(), "event joined to a stay by its time")
    return pl.concat([events.filter(~loose), matched.select(events.columns)])
