"""Who can be scored on a given day: the cohorts' rules, without their need for follow-up.

Each function gives every patient a row, with `index_time`, or with the `reason` for having none.
"""

from datetime import date, timedelta

import polars as pl

from deeprlib.cohorts.episodes import join_episodes
from deeprlib.cohorts.moments import Moment, anchor_times
from deeprlib.cohorts.onset import OnsetRules, input_events, with_events
from deeprlib.cohorts.readmission import READMISSION_DAYS
from deeprlib.cohorts.targets import onsets
from deeprlib.records.tables import TIME, TO_DAY_END, Records

TODAY = pl.col("today")
IN_HOSPITAL = "still in hospital"
LATE_ARRIVALS = timedelta(days=31)
STRAY_SHARE = 0.05  # of patients: the most whose last dates may be taken for mistakes


def on_the_day(records: Records, as_of: date | None) -> pl.DataFrame:
    """`patient_id, birth, today`, with `reason` for the dead and for those in hospital."""
    patients = records.patients.with_columns(today=_today(records, as_of))
    stays = _stays_so_far(records, patients)
    inside = stays.filter(pl.col("discharged").is_null())["patient_id"]
    return patients.select(
        "patient_id",
        "birth",
        "today",
        reason=pl.coalesce(
            _because(pl.col("death").dt.date() <= TODAY, "dead"),
            _because(pl.col("patient_id").is_in(inside.implode()), IN_HOSPITAL),
            _because(TODAY.is_null(), "has no dated record"),
        ),
    )


def latest_discharges(
    records: Records, as_of: date | None, days: int = READMISSION_DAYS
) -> pl.DataFrame:
    patients = on_the_day(records, as_of)
    latest = join_episodes(_stays_so_far(records, patients)).unique("patient_id", keep="last")
    latest = latest.select("patient_id", "last_stay", "end_lost", index_time="end")
    index_time = pl.col("index_time")
    return _with_reasons(
        patients.join(latest, on="patient_id", how="left", maintain_order="left"),
        _because(index_time.is_null(), "has had no hospital stay"),
        _because(pl.col("end_lost"), "has no date of discharge"),
        _because(
            TODAY - index_time.dt.date() > timedelta(days), f"discharged over {days} days ago"
        ),
    )


def free_of_target(records: Records, as_of: date | None, rules: OnsetRules) -> pl.DataFrame:
    """The landmark is the next midnight, so that the input includes the day itself."""
    patients = on_the_day(records, as_of).with_columns(index_time=TODAY + timedelta(days=1))
    patients = with_events(patients, input_events(records, rules.target.kinds))
    patients = patients.join(
        onsets(records, rules.target), on="patient_id", how="left", maintain_order="left"
    )
    return _with_reasons(
        patients.cast({"index_time": TIME}),
        _because(pl.col("prevalent") | (pl.col("onset") <= TODAY), "already diagnosed"),
        _because(pl.col("available") < rules.min_events, f"has under {rules.min_events} events"),
    )


def seen_within(
    patients: pl.DataFrame, records: Records, kinds: list[str], days: int
) -> pl.DataFrame:
    """Give a reason to those with no code in the `days` before their `index_time`."""
    index_time = pl.col("index_time").dt.date()
    recent = (
        input_events(records, kinds)
        .join(patients.select("patient_id", "index_time"), on="patient_id")
        .filter(pl.col("day").is_between(index_time - timedelta(days), index_time, "left"))
    )
    unseen = ~pl.col("patient_id").is_in(recent["patient_id"].unique().implode())
    return _with_reasons(patients, _because(unseen, f"has no events in the last {days} days"))


def latest_moments(records: Records, as_of: date | None, moment: Moment, days: int) -> pl.DataFrame:
    """For a user's own outcome that was trained at a stay or a visit: the latest such."""
    patients = on_the_day(records, as_of)
    if moment.anchor == "admission" or moment.seconds_after < 0:  # these come before a discharge
        patients = patients.with_columns(pl.col("reason").replace(IN_HOSPITAL, None))
    index_time = pl.col("time") + timedelta(seconds=moment.seconds_after)
    latest = (
        anchor_times(records, moment.anchor)
        .join(patients.select("patient_id", "today"), on="patient_id")
        .filter(pl.max_horizontal(index_time, "time").dt.date() <= TODAY)
        .group_by("patient_id")
        .agg(index_time=index_time.max())
    )
    age = TODAY - pl.col("index_time").dt.date()
    return _with_reasons(
        patients.join(latest, on="patient_id", how="left", maintain_order="left"),
        _because(age.is_null(), f"has had no {moment.anchor}"),
        _because(age > timedelta(days), f"last {moment.anchor} was over {days} days ago"),
    )


def anyone_seen(records: Records, as_of: date | None) -> pl.DataFrame:
    """For a user's own outcome whose prediction times follow no stay or visit."""
    patients = on_the_day(records, as_of)
    first = _activity(records).group_by("patient_id").agg(first=pl.col("day").min())
    day_end = TODAY.cast(TIME) + TO_DAY_END
    return _with_reasons(
        patients.join(first, on="patient_id", how="left", maintain_order="left").with_columns(
            index_time=day_end
        ),
        _because((pl.col("first") > TODAY).fill_null(True), "has no record by then"),
    )


def _because(condition: pl.Expr, reason: str) -> pl.Expr:
    return pl.when(condition).then(pl.lit(reason))


def _with_reasons(patients: pl.DataFrame, *reasons: pl.Expr) -> pl.DataFrame:
    return patients.with_columns(reason=pl.coalesce("reason", *reasons))


def _activity(records: Records) -> pl.DataFrame:
    stays = records.admissions
    parts = [(stays, "admitted"), (stays, "discharged"), (records.events, "time")]
    days = [table.select("patient_id", day=pl.col(name).dt.date()) for table, name in parts]
    return pl.concat(days).drop_nulls()


def _today(records: Records, as_of: date | None) -> pl.Expr:
    """By default the data's end or, if its dates are shifted, each patient's last day."""
    if as_of:
        return pl.lit(as_of)
    activity, end = _activity(records), records.patients["observed_to"].dt.date().max()
    last = activity.group_by("patient_id").agg(pl.col("day").max())
    if end is None:
        own = pl.col("patient_id").replace_strict(last["patient_id"], last["day"], default=None)
        return pl.max_horizontal(own, pl.col("death").dt.date())
    # The records can run past `end`, which wants a busy month: an export made early in a month
    # does, and so may a handful of patients. Cover that is still open can end far in the future.
    day, now = pl.col("day"), date.today()
    most = last.select(day.filter(day <= now).quantile(1 - STRAY_SHARE, "higher")).item()
    reach = pl.max_horizontal(pl.lit(end), pl.lit(most).cast(pl.Date)) + LATE_ARRIVALS
    late = pl.lit(activity.filter(day <= reach)["day"].max(), pl.Date)
    return pl.max_horizontal(pl.when(pl.lit(end) <= now).then(pl.lit(end)), late)


def _stays_so_far(records: Records, patients: pl.DataFrame) -> pl.DataFrame:
    """The stays as they stood at the end of each patient's `today`."""
    stays = records.admissions.join(
        patients.select("patient_id", "today"), on="patient_id", maintain_order="left"
    )
    return stays.filter(pl.col("admitted").dt.date() <= TODAY).with_columns(
        pl.when(pl.col("discharged").dt.date() <= TODAY).then("discharged")
    )
