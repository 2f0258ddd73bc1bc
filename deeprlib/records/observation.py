"""When observation starts and ends. Neither may depend on what happened to the patient."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
import polars as pl

from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import TIME

BUSY, QUIET, SPRINKLING = 0.5, 0.1, 0.02  # shares of the usual volume
SURELY_DUE = 300  # patients' days of care, whose absence is not chance
MONTH = 30.44  # days
SAMPLED_PATIENTS = 3000
STATED = pl.col("observed_to")


@dataclass(frozen=True)
class Volume:
    """How many patients were seen on each day and in each month, and in a `usual` month."""

    days: pl.DataFrame
    months: pl.DataFrame
    usual: float

    @classmethod
    def of(cls, seen: pl.DataFrame) -> Self:
        days = seen.group_by("day").len("patients").sort("day")
        month = pl.col("day").dt.truncate("1mo")
        months = days.group_by(month).agg(pl.sum("patients")).sort("day")
        counts = np.sort(months["patients"].to_numpy())
        if len(counts) >= 6:  # records that were loaded in bulk may all bear one date
            counts = counts.clip(0, counts[-3])
        # The month of the median record, unlike the median month, ignores stray dates and tails.
        usual = counts[np.searchsorted(counts.cumsum(), counts.sum() / 2)] if len(counts) else 0
        return cls(days, months, float(usual))

    def _above(self, share: float) -> pl.DataFrame:
        return self.months.filter(pl.col("patients") >= share * self.usual)

    def start(self) -> date | None:
        """Before this there is at most a sprinkling of old dates."""
        return self._above(SPRINKLING)["day"].first() if self.usual * SPRINKLING > 1 else None  # type: ignore[return-value]

    def end(self, share: float = BUSY) -> date | None:
        """The last day up to which the records keep `share` of their usual volume."""
        months = self._above(share)
        if months.is_empty():
            return None
        month_end = months["day"].dt.month_end()[-1]
        days = self.days.filter(pl.col("day").is_between(months["day"][-1], month_end))
        daily = self.usual / MONTH
        surplus = pl.col("patients").cum_sum() - share * daily * pl.col("day").dt.day()
        last = days.select(pl.col("day").get(surplus.arg_max())).item()
        # A short lull may be only a weekend or a holiday.
        lull = (month_end - last).days
        return last if lull > 7 and lull * daily >= SURELY_DUE / 10 else month_end

    def silent_from(self) -> date:
        """A stated end on or after this day lies across a silence in the records."""
        months, end = self._above(QUIET), self.end(QUIET)
        if end is None or months.height < 3 or months["patients"].sum() < SURELY_DUE / 3:
            return date.max
        daily = int(months["patients"].tail(3).sum()) / 3 / MONTH
        return end + timedelta(SURELY_DUE // daily + 1)


def with_observation(
    patients: pl.DataFrame, activity: pl.DataFrame, options: ReadOptions
) -> tuple[pl.DataFrame, str, date | None]:
    """Fill in `observed_from` and `observed_to`, and say where observation ends and why.

    The last result is the `data_end` setting, if it is believed.
    `activity` has `patient_id, start, end` for each stay and each event outside a stay.
    """
    if options.shifted_dates:
        rule = "unknown, since each patient's dates are shifted"
        return (
            _with_start(patients, activity).with_columns(observed_to=pl.lit(None, TIME)),
            rule,
            options.data_end,
        )
    seen = activity.lazy().select("patient_id", day=pl.col("start").dt.date()).drop_nulls()
    volume = Volume.of(seen.unique().collect(engine="streaming"))
    patients = _with_start(patients, activity, volume.start())

    silent, records_end = volume.silent_from(), volume.end()
    ending = f"{records_end}, after which the records stop, or fall below half their usual volume"
    end, rule = records_end, ending if records_end else "unknown, since no record has a date"
    if options.data_end and options.data_end < silent:
        end, rule = options.data_end, f"{options.data_end}, as the `data_end` setting says"
    elif options.data_end:
        rule += " (`data_end` is not believed, since it lies well after the records stop)"
    believed = end if end == options.data_end else None
    common = pl.lit(end).cast(TIME)
    if not patients["observed_to"].count():
        return patients.with_columns(observed_to=common), rule, believed
    if _follows_last_event(patients, activity):
        rule += (
            " (the stated ends of observation are ignored: they follow each patient's last record)"
        )
        return patients.with_columns(observed_to=common), rule, believed

    late = STATED.dt.date() >= silent
    exceptions = f"; where none is stated, it is {rule}" * patients["observed_to"].has_nulls()
    if patients.select(late.any()).item():
        exceptions += f", or {end} if that day lies well after the records stop"
        patients = patients.with_columns(observed_to=pl.when(late).then(common).otherwise(STATED))
    # Cover that stops at death, or at that month's end, would leave out those who die.
    living_end = STATED.filter(~_cut_by_death()).max()
    restored = pl.max_horizontal(STATED, pl.min_horizontal(common, living_end))
    own = pl.when(_cut_by_death()).then(restored).otherwise(STATED.fill_null(common))
    rule = f"the day that the records state for each patient{exceptions}"
    return patients.with_columns(observed_to=own), rule, believed


def _with_start(
    patients: pl.DataFrame, activity: pl.DataFrame, records_start: date | None = None
) -> pl.DataFrame:
    if not patients["observed_from"].has_nulls():
        return patients
    start = pl.col("start")
    in_period = pl.when(pl.max_horizontal(start, "end") >= (records_start or date.min)).then(start)
    firsts = activity.lazy().with_columns(within=in_period).group_by("patient_id")
    first = firsts.agg(pl.min("within", "start")).collect(engine="streaming")
    patients = patients.join(first, on="patient_id", how="left", maintain_order="left")
    return patients.with_columns(pl.coalesce("observed_from", "within", "start")).drop(
        "within", "start"
    )


def _cut_by_death() -> pl.Expr:
    after_death = STATED.dt.date() - pl.col("death").dt.date()
    return after_death.is_between(timedelta(0), timedelta(days=31)).fill_null(False)


def _follows_last_event(patients: pl.DataFrame, activity: pl.DataFrame) -> bool:
    """Whether `observed_to` was worked out from each patient's own last record.

    A true end of cover comes at any time after the last record. A derived one comes at one of a
    few fixed offsets, or always sooner than the patient's next visit would have.
    """
    stated = patients.drop_nulls("observed_to")
    stated = stated.gather_every(stated.height // SAMPLED_PATIENTS + 1)
    ends = stated.select("patient_id", until=STATED.dt.date(), died=_cut_by_death())
    until, day, offset = pl.col("until"), pl.col("day"), pl.col("offset")
    last = (
        activity.join(ends, on="patient_id")
        .select(*ends.columns, day=pl.max_horizontal("start", "end").dt.date())
        .filter(day <= until + timedelta(days=1))
        .unique()
        .group_by(ends.columns)
        .agg(
            offset=(until.first() - day.max()).dt.total_days(),
            gaps=day.sort().diff().dt.total_days(),
        )
    )
    if (last.select((offset.abs() <= 1).mean()).item() or 0) > 0.5:
        return True
    # A derived end is often capped at the day of the extract, which says nothing either way.
    early = last.filter(~pl.col("died"), until < until.max())
    # An offset tells only if it recurs with different dates.
    fixed = until.n_unique().over(offset) >= pl.max_horizontal(2, until.n_unique() / 10)
    fixed &= pl.len().over(offset) >= pl.len() / 10
    if early.height < last.height / 20 or early.is_empty():
        return False
    if early.select(fixed.mean()).item() > 0.6:
        return True
    gaps = early["gaps"].explode().drop_nulls()
    longest = early["offset"].quantile(0.95)
    return min(early.height, len(gaps)) >= 50 and (gaps > longest).sum() > len(gaps) / 4
