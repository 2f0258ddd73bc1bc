"""Find the stay of an event that names none."""

from datetime import date, time

import polars as pl

from deeprlib.records.tables import TO_DAY_END, Ledger


def is_bare(column: str) -> pl.Expr:
    return pl.col(column).dt.time() == time(0)


def with_covering_stays(
    events: pl.DataFrame,
    stays: pl.DataFrame,
    loose: pl.Expr,
    ledger: Ledger,
    key: str = "admission_id",
) -> pl.DataFrame:
    """Give each `loose` event the `key` of the stay during which it happened, if any.

    Bare dates and clock times are mixed here, so each value is judged for itself.
    """

    def day_end(column: str) -> pl.Expr:
        return pl.col(column).dt.truncate("1d") + TO_DAY_END

    def latest(column: str) -> pl.Expr:
        return pl.when(is_bare(column)).then(day_end(column)).otherwise(column)

    loose = loose & pl.col("time").is_not_null()
    spans = stays.select("patient_id", key, "admitted", until=latest("discharged"))
    spans = spans.drop_nulls("admitted").sort("admitted", "until", key, nulls_last=True)
    # Only a patient's last stay can still be open.
    last = pl.col("patient_id").is_last_distinct()
    spans = spans.with_columns(pl.col("until").fill_null(pl.when(~last).then(day_end("admitted"))))
    # After a nested stay has ended, the stay round it is still going on.
    until = pl.col("until").fill_null(date.max)
    spans = spans.filter((until == until.cum_max()).over("patient_id"))
    matched = (
        events.filter(loose)
        .drop(key)
        .with_columns(by=latest("time"))
        .sort("by", maintain_order=True)
        .join_asof(
            spans, left_on="by", right_on="admitted", by="patient_id", check_sortedness=False
        )
        .with_columns(pl.when(pl.col("time") <= until).then(key))
    )
    ledger.note(matched, pl.col(key).is_not_null(), "event joined to a stay by its time")
    return pl.concat([events.filter(~loose), matched.select(events.columns)])
