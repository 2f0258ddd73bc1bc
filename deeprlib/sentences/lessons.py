"""What pre-training learns from: days in patients' records, and what happened next."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from deeprlib.cohorts.episodes import join_episodes
from deeprlib.cohorts.splits import draw, id_hash, mix
from deeprlib.cohorts.targets import Target, onsets
from deeprlib.records.tables import FROM_UNKNOWN_DATE, TIME, TO_DAY_END, Records
from deeprlib.sentences.words import with_words

SPACING = 60  # days: a patient gives one lesson for each such stretch in which they had care
MOST_LESSONS = 160_000  # more gained nothing, and this bounds the time on any size of data
COMMON_DIAGNOSES = 200
YEAR, MONTH = 365, 30
NEVER = np.iinfo(np.int16).max
UNPLANNED, UNPLANNED_SOON = "unplanned stay", "unplanned stay within a month"
DAY = pl.col("time").dt.date().to_physical()


class Lessons(NamedTuple):
    rows: pl.DataFrame  # `patient_id, index_time`
    followed: np.ndarray  # days for which each row's patient was observed afterwards
    horizons: dict[str, int]  # for each outcome, the most days ahead that it is predicted
    waits: np.ndarray  # (rows, outcomes): days until each, or 0 for a first time that is past


def lessons_from(
    records: Records,
    patient_ids: pl.Series,
    targets: Mapping[str, Target],
    seed: int = 0,
    until: date | None = None,
) -> Lessons:
    """Nothing here depends on other patients, nor on any day after `until`."""
    drawn = pl.DataFrame([patient_ids, draw(patient_ids, seed, "lessons")])
    chosen = drawn.bottom_k(MOST_LESSONS, by="draw").select("patient_id")
    people = records.patients.join(chosen, "patient_id", "semi").select(
        "patient_id",
        "death",
        patient=pl.row_index(),
        last=pl.min_horizontal(pl.col("observed_to").dt.date(), pl.lit(until, pl.Date)),
    )
    columns = "patient_id", "time", "stay", "kind", "system", "code", "setting", "prevalent"
    events = (
        records.events.lazy()
        .select(columns)
        .join(people.lazy().select("patient_id", "patient", "last"), "patient_id")
        .filter(FROM_UNKNOWN_DATE | (pl.col("last").to_physical() >= DAY).fill_null(True))
        .drop("patient_id", "last")
        .collect(engine="streaming")
    )
    rows = _days_of_care(events, people, seed)
    stays = join_episodes(records.admissions).join(people, "patient_id").rename({"start": "time"})
    unplanned = _days_to_next(rows, stays.filter("unplanned"))
    recurring = {
        UNPLANNED: unplanned,
        UNPLANNED_SOON: unplanned,
        "any stay": _days_to_next(rows, stays),
        "emergency visit": _days_to_next(rows, events.filter(setting="emergency")),
    }
    names, firsts = _first_days(records, events, people, targets)
    to_first = (firsts[rows["patient"]] - rows["day"].to_numpy()[:, None]).clip(0, NEVER)
    return Lessons(
        rows.select("patient_id", index_time=pl.col("day").cast(pl.Date).cast(TIME) + TO_DAY_END),
        rows["followed"].to_numpy(),
        dict.fromkeys([*recurring, *names], YEAR) | {UNPLANNED_SOON: MONTH},
        np.column_stack([*recurring.values(), to_first]).astype(np.int16),
    )


def _days_of_care(events: pl.DataFrame, people: pl.DataFrame, seed: int) -> pl.DataFrame:
    """`patient_id, patient, day, followed`. The draw is blind to what came later."""
    days = events.filter(~pl.col("prevalent")).select("patient", day=DAY).drop_nulls()
    stretch = (pl.col("day") // SPACING).alias("stretch")
    # A stretch's first day: choosing among its days would favour those with no care after them.
    days = days.group_by("patient", stretch).agg(pl.min("day")).join(people, "patient")
    followed = (pl.col("last").to_physical() - pl.col("day")).fill_null(YEAR).clip(0, YEAR)
    alive = (pl.col("death").dt.date().to_physical() > pl.col("day")).fill_null(True)
    days = days.with_columns(followed=followed).filter(alive, pl.col("followed") > 0)
    days = days.sort("patient", "day")
    lots = mix(id_hash(days["patient_id"], seed, "lessons"), days["day"].to_numpy())
    return days[np.sort(np.argsort(lots)[:MOST_LESSONS])]


def _days_to_next(rows: pl.DataFrame, happenings: pl.DataFrame) -> np.ndarray:
    later = rows.select("patient", "day").join_asof(
        happenings.select("patient", next=DAY).drop_nulls().sort("patient", "next"),
        left_on="day",
        right_on="next",
        by="patient",
        strategy="forward",
        allow_exact_matches=False,
        check_sortedness=False,
    )
    return (later["next"] - later["day"]).fill_null(NEVER).clip(0, NEVER).to_numpy()


def _first_days(
    records: Records, events: pl.DataFrame, people: pl.DataFrame, targets: Mapping[str, Target]
) -> tuple[list[str], np.ndarray]:
    """The `targets` and the commonest diagnoses, and the day on which each patient first had
    each."""
    long_ago, never = -(10**6), 10**6
    categories = (
        with_words(events.filter(kind="diagnosis"), records.groups)
        .group_by("patient", "word")
        .agg(day=pl.when(FROM_UNKNOWN_DATE).then(long_ago).otherwise(DAY).min())
        .drop_nulls()
    )
    counts = categories.filter(pl.col("day") > long_ago).group_by("word").len()
    common = counts.sort("len", "word", descending=True).head(COMMON_DIAGNOSES).select("word")
    firsts = np.full((people.height, len(targets) + common.height), never, np.int32)
    for column, target in enumerate(targets.values()):
        day = pl.when("prevalent").then(long_ago).otherwise(pl.col("onset").to_physical())
        found = onsets(records, target).join(people, "patient_id").select("patient", day=day)
        firsts[found["patient"], column] = found["day"].fill_null(never)
    found = categories.join(common.with_row_index("column", len(targets)), "word")
    firsts[found["patient"], found["column"]] = found["day"]
    return [*targets, *common["word"].cast(pl.String)], firsts
