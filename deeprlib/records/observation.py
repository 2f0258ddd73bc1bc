"""When observation starts and ends. Neither may depend on what happened to the patient."""

from datetime import timedelta

import polars as pl

from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import TIME


def with_observation(
    patients: pl.DataFrame, activity: pl.DataFrame, options: ReadOptions
) -> tuple[pl.DataFrame, str]:
    """Fill in `observed_from` and `observed_to`, and name the rule that gave the end.

    `activity` has `patient_id, start, end` for each stay and each event outside a stay.
    """
    span = (
        activity.lazy()
        .group_by("patient_id")
        .agg(first=pl.col("start").min(), last=pl.max_horizontal("start", "end").max())
        .collect(engine="streaming")
    )
    patients = patients.join(span, on="patient_id", how="left", maintain_order="left")
    patients = patients.with_columns(pl.col("observed_from").fill_null(pl.col("first")))
    stated = pl.col("observed_to")
    if options.shifted_dates:
        rule = "the dates are shifted for each patient, so the data has no end"
        return patients.with_columns(observed_to=pl.lit(None, TIME)).drop("first", "last"), rule

    if options.data_end:
        common, rule = pl.lit(options.data_end).cast(TIME), "the `data_end` setting"
    else:
        common = _last_busy_month_end(activity["start"])
        rule = "the end of the last month with at least half the median month's volume"
    at_last_event = (stated.dt.date() - pl.col("last").dt.date()).abs() <= timedelta(days=1)
    if not patients["observed_to"].count():
        end = common
    elif (patients.select(at_last_event.mean()).item() or 0) > 0.5:
        end = common
        rule += " (`observed_to` is ignored, being just most patients' last event)"
    else:
        # Cover that stops at death, or at that month's end, would leave out those who die.
        after_death = stated.dt.date() - pl.col("death").dt.date()
        cut_by_death = after_death.is_between(timedelta(0), timedelta(days=31))
        living_end = stated.filter(~cut_by_death.fill_null(False)).max()
        restored = pl.max_horizontal(stated, pl.min_horizontal(common, living_end))
        end = pl.when(cut_by_death).then(restored).otherwise(stated.fill_null(common))
        others = f", else {rule}" if patients["observed_to"].has_nulls() else ""
        rule = f"each patient's `observed_to`{others}"
    return patients.with_columns(observed_to=end).drop("first", "last"), rule


def _last_busy_month_end(times: pl.Series) -> pl.Expr:
    daily = times.drop_nulls().dt.date().alias("day").value_counts().cast({"day": TIME})
    volume = daily.group_by(month=pl.col("day").dt.truncate("1mo")).agg(pl.sum("count"))
    busy = volume.filter(pl.col("count") >= pl.col("count").median() / 2)
    return pl.lit(busy["month"].dt.month_end().max(), TIME)
