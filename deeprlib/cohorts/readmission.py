"""The readmission cohorts: every eligible discharge, or Deepr's 1:1 sample of patients."""

from datetime import timedelta

import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow
from deeprlib.cohorts.episodes import join_episodes, time_between
from deeprlib.cohorts.splits import draw, split_at, states_splits, with_split
from deeprlib.errors import Unsupported, UserError, no_such
from deeprlib.records.tables import TIME, Records

READMISSION_DAYS = 180
PAPER_HELD_OUT = 830 / 4993  # of each group, for validation and again for testing
REMEDY = (
    "It needs more patients or a longer period. If the records run later than was inferred, "
    "set `data_end`; if each patient's dates are shifted, set `shifted_dates`."
)


def discharges(records: Records, horizon: timedelta) -> pl.DataFrame:
    """Every episode, with `readmitted`: whether an unplanned one starts within the horizon."""
    if records.admissions.is_empty():
        raise Unsupported(
            "The records hold no hospital stays, so readmission cannot be studied. "
            "Add an `admissions` table to the folder named by `data`."
        )
    # One pass over everyone is far quicker than a window for each patient.
    start, whose = (
        pl.when("unplanned").then(name).shift(-1).backward_fill()
        for name in ("start", "patient_id")
    )
    following = pl.when(whose == pl.col("patient_id")).then(start)
    episodes, patients = join_episodes(records.admissions), records.patients
    if last := records.stays_dated_to:
        episodes = episodes.filter(pl.col("start").dt.date() <= last)
        patients = patients.with_columns(
            pl.col("observed_to").clip(upper_bound=pl.lit(last).cast(TIME))
        )
    return (
        episodes.with_columns(index_time="end", following=following)
        .with_columns(readmitted=(time_between("end", "following") <= horizon).fill_null(False))
        .join(
            patients.select("patient_id", "death", "observed_from", "observed_to"),
            on="patient_id",
            maintain_order="left",
        )
    )


def readmission_cohort(
    records: Records, design: str = "prospective", seed: int = 0, days: int = READMISSION_DAYS
) -> Cohort:
    horizon = timedelta(days)
    if design == "paper":
        rows, flow = _paper(discharges(records.up_to_data_end(), horizon), seed)
    elif design == "prospective":
        rows, flow = _prospective(discharges(records, horizon), horizon)
    else:
        raise UserError(no_such("design", design, ["prospective", "paper"]))
    if design == "prospective" or states_splits(records.patients):
        rows = with_split(rows, seed, records.patients)
    rows = rows.select(
        "patient_id",
        "index_time",
        pl.col("label").cast(pl.Int8),
        "split",
        "episode",
        "last_stay",
        "readmitted",
        died_unreadmitted=(
            ~pl.col("readmitted") & (days_after_index("death") <= horizon)
        ).fill_null(False),
    )
    return Cohort(
        "readmission", design, rows.sort("episode"), flow, REMEDY, records.patients, horizon
    )


def days_after_index(column: str) -> pl.Expr:
    """Deaths and ends of observation are known to the day, so clock times play no part."""
    return pl.col(column).dt.date() - pl.col("index_time").dt.date()


def _prospective(rows: pl.DataFrame, horizon: timedelta) -> tuple[pl.DataFrame, Flow]:
    flow = Flow("episodes", rows.height, patients={"episodes": rows["patient_id"].n_unique()})
    rows = flow.exclude(rows, pl.col("end").is_null(), "still in hospital")
    rows = flow.exclude(rows, pl.col("end_lost"), "had no date of discharge")
    rows = flow.exclude(rows, days_after_index("death") <= timedelta(0), "died by discharge")
    early = days_after_index("observed_from") > timedelta(0)
    alive = flow.exclude(rows, early, "ended before observation started")
    short = days_after_index("observed_to") < horizon
    rows = flow.exclude(alive, short, f"observed for under {horizon.days} more days")
    _refuse_doubled_rate(alive, rows, horizon)
    return rows.with_columns(label="readmitted"), flow


def _refuse_doubled_rate(
    everyone: pl.DataFrame, followed: pl.DataFrame, horizon: timedelta
) -> None:
    """Follow-up that does not depend on the outcome leaves its rate much as it was."""
    in_time = pl.col("observed_to").max().dt.date() - pl.col("index_time").dt.date() >= horizon
    before, after = (rows["readmitted"] for rows in (everyone.filter(in_time), followed))
    if (
        len(before)
        and after.sum() >= 50
        and after.sum() / len(after) > 2 * before.sum() / len(before)
    ):
        raise UserError(
            "Keeping only the discharges with enough follow-up more than doubles the rate of "
            "readmission, so the stated ends of observation depend on who came back. Remove the "
            "column observed_to, or OMOP's table observation_period, and set `data_end`."
        )


def _paper(rows: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, Flow]:
    """Label patients, not discharges, and ignore death and follow-up, as the paper does."""
    flow = Flow("patients with a stay", rows["patient_id"].n_unique())
    label = pl.col("label")
    rows = rows.with_columns(label=pl.col("readmitted").any().over("patient_id"))
    rows = rows.filter(
        pl.col("end").is_not_null(), ~pl.col("end_lost"), ~(label & _is_last_episode())
    )
    flow.excluded["never discharged"] = flow.candidates - rows["patient_id"].n_unique()

    rows = one_discharge_each(rows, seed)
    rows = rows.with_columns(draw(rows["patient_id"], seed, "sample"))
    cases = int(rows["label"].sum())
    pairs = min(cases, rows.height - cases)
    unsampled = pl.col("draw").rank("ordinal").over("label") > pairs
    rows = flow.exclude(rows, unsampled, "not drawn for the 1:1 sample")

    # Ordered by the usual split draw, so that the two designs share most test patients.
    rows = rows.with_columns(draw(rows["patient_id"], seed, "split"))
    held_out = round(pairs * PAPER_HELD_OUT)
    place = pl.col("draw").rank("ordinal").over("label") - 1
    return rows.with_columns(split_at(place, pairs - 2 * held_out, held_out)), flow


def one_discharge_each(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    rows = rows.with_columns(draw(rows["patient_id"], seed, "discharge"))
    return rows.filter((pl.row_index() == (pl.col("draw") * pl.len()).floor()).over("patient_id"))


def _is_last_episode() -> pl.Expr:
    return pl.col("patient_id").is_last_distinct()
