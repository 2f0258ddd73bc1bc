"""The onset cohorts: everyone at a landmark, or Che's matched cases and controls."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow
from deeprlib.cohorts.matching import match
from deeprlib.cohorts.splits import draw, with_split
from deeprlib.cohorts.targets import Target, onsets, require_recognisable
from deeprlib.records.tables import TIME, Records

MAX_EVENTS = 250
REMEDIES = {
    "paper": "Lower `min_events`, or check that `targets` lists this data's codes.",
    "prospective": "Lower `min_events`, fit `landmark_days` and `window_days` to the time that "
    "patients are observed, or check that `targets` lists this data's codes.",
}


@dataclass(frozen=True)
class OnsetRules:
    target: Target
    holdoff_days: int = 0
    min_events: int = 50
    landmark_days: int = 365
    window_days: int = 365
    match_within_tenths: bool = False  # keeps matched sets whole in every cross-validation fold


def input_events(records: Records, kinds: list[str]) -> pl.DataFrame:
    """Dated codes of these kinds, with the `day` on which each became known."""
    usable = pl.col("kind").is_in(kinds) & ~pl.col("prevalent")
    events = records.events.select("patient_id", "kind", "system", "code", "time", "prevalent")
    events = events.filter(usable).drop_nulls(["code", "time"])
    return events.select("patient_id", "kind", "system", "code", day=pl.col("time").dt.date())


def onset_cohort(
    records: Records,
    task: str,
    rules: OnsetRules,
    design: str = "prospective",
    seed: int = 0,
    build: Callable[..., pl.DataFrame] | None = None,
) -> Cohort:
    """One row a patient. Its input is the days strictly before `index_time`.

    `build` takes the place of the design's own choice of patients and index times.
    """
    require_recognisable(records, rules.target, task)
    records = records.up_to_data_end() if design == "paper" else records
    days = input_events(records, rules.target.kinds).select("patient_id", "day")
    patients = records.patients.select(
        "patient_id", "birth", "sex", "death", "^(observed_.*|files_missing)$"
    )
    patients = patients.join(
        onsets(records, rules.target), on="patient_id", how="left", maintain_order="left"
    )
    flow = Flow("patients", patients.height)
    if "files_missing" in patients.columns:
        patients = flow.exclude(patients, pl.col("files_missing"), "in a panel with files missing")
    patients = flow.exclude(patients, pl.col("prevalent"), "had it, from an unknown date")
    build = build or {"prospective": _prospective, "paper": _paper}[design]
    rows = build(with_split(patients, seed, records.patients), days, rules, flow, seed)
    rows = rows.select(
        "patient_id",
        pl.col("index_time").cast(TIME),
        pl.col("label").cast(pl.Int8),
        "split",
        "onset",
        "sex",
        "age",
        "events",
        "^matched_to$",
    )
    return Cohort(task, design, rows.sort("patient_id"), flow, REMEDIES[design], records.patients)


def with_events(patients: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
    """Add `events`, the length of the input, and `age` at the first of them."""
    seen = (
        days.lazy()
        .join(patients.lazy().select("patient_id", "index_time"), on="patient_id")
        .filter(pl.col("day") < pl.col("index_time"))
        .group_by("patient_id")
        .agg(available=pl.len(), first=pl.col("day").min())
        .collect(engine="streaming")
    )
    available = pl.col("available").fill_null(0)
    return (
        patients.drop("available", strict=False)
        .join(seen, on="patient_id", how="left", maintain_order="left")
        .with_columns(
            available,
            events=available.clip(upper_bound=MAX_EVENTS),
            age=age_on(pl.col("first")),
        )
        .drop("first")
    )


def age_on(day: pl.Expr) -> pl.Expr:
    """Years since `birth`, up to 90: some data sets move older patients' births centuries back."""
    return ((day.dt.date() - pl.col("birth").dt.date()).dt.total_days() / 365.25).clip(0, 90)


def _prospective(
    rows: pl.DataFrame, days: pl.DataFrame, rules: OnsetRules, flow: Flow, seed: int
) -> pl.DataFrame:
    onset, landmark = pl.col("onset"), pl.col("index_time")
    opens = landmark + timedelta(rules.holdoff_days)
    last_day = opens + timedelta(rules.window_days - 1)
    rows = rows.with_columns(
        index_time=pl.col("observed_from").dt.date() + timedelta(rules.landmark_days)
    )
    rows = flow.exclude(rows, pl.col("death").dt.date() < landmark, "died before the landmark")
    rows = flow.exclude(rows, onset < landmark, "had it before the landmark")
    rows = with_events(rows, days)
    few = pl.col("available") < rules.min_events
    rows = flow.exclude(rows, few, f"had under {rules.min_events} events")
    unseen = pl.col("observed_to").dt.date() < last_day
    rows = flow.exclude(rows, unseen, "not observed to the window's end")
    rows = flow.exclude(rows, onset < opens, "had onset in the hold-off")
    return rows.with_columns(label=(onset <= last_day).fill_null(False))


def _paper(
    rows: pl.DataFrame, days: pl.DataFrame, rules: OnsetRules, flow: Flow, seed: int
) -> pl.DataFrame:
    """Cases are cut at onset and controls nowhere. A hold-off then thins the matched sets."""
    onset = pl.col("onset")
    last = days.group_by("patient_id").agg(last=pl.col("day").max())
    rows = rows.join(last, on="patient_id", how="left").with_columns(
        label=onset.is_not_null(), index_time=onset.fill_null(pl.col("last") + timedelta(1))
    )
    few = pl.col("available") < rules.min_events
    rows = flow.exclude(with_events(rows, days), few, f"had under {rules.min_events} events")
    matched = matched_sets(rows, rules, flow, seed)
    if not rules.holdoff_days:
        return matched
    earlier = (onset - timedelta(rules.holdoff_days)).fill_null(pl.col("index_time"))
    rows = with_events(matched.with_columns(index_time=earlier), days)
    return flow.exclude(rows, few.any().over("matched_to"), "in sets lost to the hold-off")


def matched_sets(rows: pl.DataFrame, rules: OnsetRules, flow: Flow, seed: int) -> pl.DataFrame:
    rows = rows.with_columns(
        draw(rows["patient_id"], seed, "match"),
        tenth=(draw(rows["patient_id"], seed, "split") * 10).floor(),
    )
    rows = rows.with_columns(tenth=pl.format("{} {}", "split", "tenth"))  # for stated splits
    matched = match(rows.sort("draw"), "tenth" if rules.match_within_tenths else "split")
    unmatched_cases = int(rows["label"].sum()) - int(matched["label"].sum())
    flow.excluded["cases with no controls left"] = unmatched_cases
    flow.excluded["controls not needed"] = rows.height - matched.height - unmatched_cases
    return matched
