"""Link admissions into episodes (Deepr, section IV-B)."""

from datetime import datetime, timedelta

import polars as pl

from deeprlib.records.covering import is_bare
from deeprlib.records.tables import TIME

ALWAYS_LINKED = timedelta(hours=12)
LINKED_BY_TRANSFER = timedelta(hours=24)
NEVER = datetime(9999, 1, 1)


def opens_record() -> pl.Expr:
    """Whether a row is its patient's first, in a table sorted by patient."""
    return pl.col("patient_id").ne_missing(pl.col("patient_id").shift())


def time_between(earlier: str, later: str) -> pl.Expr:
    """In whole days, if either time is known only to the day."""
    start, end = pl.col(earlier), pl.col(later)
    by_day = pl.col("bare_midnights") & (is_bare(earlier) | is_bare(later))
    return pl.when(by_day).then(end.dt.date() - start.dt.date()).otherwise(end - start)


def link_stays(admissions: pl.DataFrame) -> pl.DataFrame:
    """Add `episode`, and `gap`: the time since the patient's latest earlier discharge.

    `admissions` is `Records.admissions`, so it is sorted by patient and time.
    """
    # A stay that is still open overlaps every later one.
    ends = pl.col("discharged").fill_null(NEVER).dt.epoch("us")
    # Lifting each patient's times above the last one's is far quicker than a window for each.
    lift = pl.col("patient_id").rle_id().cast(pl.Int128) * 2**62
    running = ((ends + lift).cum_max() - lift).cast(pl.Int64).cast(TIME)
    latest = pl.when(~opens_record()).then(running.shift())
    gap = pl.col("gap")
    joins = (gap < ALWAYS_LINKED) | (pl.col("transfer") & (gap <= LINKED_BY_TRANSFER))
    gaps = admissions.with_columns(latest=latest).with_columns(
        gap=time_between("latest", "admitted")
    )
    return gaps.drop("latest").with_columns(episode=(~joins.fill_null(False)).cum_sum() - 1)


def join_episodes(admissions: pl.DataFrame) -> pl.DataFrame:
    """One row an episode, in order. `end` is null while any of its stays is open.

    With `end_lost`, the last stay's discharge is not known, and `end` is the earliest it can be.
    """
    discharged = pl.col("discharged")
    return (
        link_stays(admissions)
        .group_by("episode", maintain_order=True)
        .agg(
            pl.col("patient_id", "unplanned", "bare_midnights").first(),
            (pl.col("end_lost") & (discharged == discharged.max())).any(),
            start=pl.col("admitted").first(),
            end=pl.when(discharged.null_count() == 0).then(discharged.max()),
            stays=pl.len(),
            last_stay=pl.col("stay").last(),
        )
    )
