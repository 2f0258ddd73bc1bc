"""Deepr+'s sentences: every stay and visit, with words for the kind of care, and with dates."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from deeprlib.cohorts.episodes import link_stays
from deeprlib.cohorts.onset import age_on
from deeprlib.records.covering import is_bare
from deeprlib.records.tables import CATEGORY, KEYS, TO_DAY_END, Records, code_counts, look_up
from deeprlib.sentences.features import Bands, feature_words
from deeprlib.sentences.timelines import Timelines
from deeprlib.sentences.words import KIND_PREFIX, category_word, code_word, joint_word

NIGHTS = (0, 1, 2, 3, 5, 8, 15)
AGES = (0, 1, 18, 30, 40, 50, 60, 70, 80, 90)
MONTHS_OBSERVED = (0, 1, 3, 6, 9, 12, 24, 48)
PATIENTS_AT_ONCE = 10_000  # bounds the memory of sorting
JOINT, OPENING, CODE = range(3)  # the order of an encounter's words


def care_timelines(
    records: Records,
    rows: pl.DataFrame,
    kinds: Collection[str] = tuple(KIND_PREFIX),
    same_day: bool = False,
    features: Bands | None = None,
) -> Timelines:
    """All that was known of each row's patient at its `index_time`; everything, if it has none.

    A stay is known at its discharge. A visit with a bare date is known only once that day is
    over, since it may have followed the prediction, unless `same_day` vouches that it did not.
    """
    everyone = records.patients.with_row_index("patient")
    wanted = rows.select("patient_id", "^index_time$").join(
        everyone, on="patient_id", maintain_order="left"
    )
    numbers = wanted.select("patient_id", "patient").unique("patient")
    stays = link_stays(records.admissions).drop_nulls("discharged").join(numbers, on="patient_id")
    usable = pl.col("kind").is_in(kinds) & ~pl.col("prevalent") & pl.col("time").is_not_null()
    patient = numbers["patient"].gather(look_up(records.events, numbers, ["patient_id"]))
    events = (
        records.events.lazy()
        .with_columns(patient)
        .filter(usable, pl.col("patient").is_not_null())
        .select("patient", "stay", "kind", "system", "code", "rank", "setting", "visit_id", "time")
        .collect()
    )
    bare = pl.col("stay").is_null() & is_bare("time")
    if not same_day:
        day_end = pl.col("time") + TO_DAY_END
        events = events.with_columns(pl.when(bare).then(day_end).otherwise("time"))

    spelled = _code_words(events, records)
    openings = _openings(stays, events, records.knows_unplanned)
    facts = pl.DataFrame()
    if "index_time" in wanted.columns:
        facts = _facts(wanted).hstack(feature_words(records, wanted, features or {}))
    lexicon = {*spelled["word"], *openings["word"].unique()}
    lexicon |= {word for column in facts for word in column.drop_nulls().unique()}
    words = pl.Enum(sorted(lexicon))
    spelled = spelled.cast({"word": words, "kind": CATEGORY, "system": CATEGORY})
    openings = openings.cast({"word": words})
    blocks = (
        pl.col("patient").is_between(first, first + PATIENTS_AT_ONCE, "left")
        for first in range(0, max(everyone.height, 1), PATIENTS_AT_ONCE)
    )
    stream = pl.concat(
        _in_order(openings.filter(block), events.filter(block).join(spelled, on=KEYS))
        for block in blocks
    )

    patients, times = stream["patient"].to_numpy(), stream["time"].to_numpy()
    starts = np.searchsorted(patients, wanted["patient"].to_numpy())
    stops = np.searchsorted(patients, wanted["patient"].to_numpy(), "right")
    now = np.zeros(wanted.height, np.int32)
    if "index_time" in wanted.columns:
        stops = _cut(times, starts, stops, wanted["index_time"].to_numpy())
        now = _days(wanted["index_time"])
    tokens = stream["word"].to_physical().to_numpy().astype(np.int32)
    numbered = facts.select(pl.all().cast(words).to_physical().cast(pl.Int32).fill_null(-1))
    known = numbered.to_numpy().reshape(wanted.height, facts.width).astype(np.int32)
    return Timelines(
        tuple(words.categories), tokens, starts, stops, _days(stream["time"]), now, known
    )


def band_word(name: str, value: pl.Expr, floors: Sequence[int]) -> pl.Expr:
    """`nights:3-4`: the band that holds `value`, where each starts at one of `floors`."""
    bands = [f"{low}-{high - 1}" if high > low + 1 else f"{low}" for low, high in pairwise(floors)]
    falling = reversed(list(zip(floors, [*bands, f"{floors[-1]}+"], strict=True)))
    return pl.coalesce(
        pl.when(value >= low).then(pl.lit(f"{name}:{band}")) for low, band in falling
    )


def _in_order(openings: pl.DataFrame, codes: pl.DataFrame) -> pl.DataFrame:
    """`patient, time, word`, in the order of reading."""
    order = ["patient", "time", "stay", "setting", "part", "rank", "word"]
    stream = pl.concat([openings, codes.select(order)], how="diagonal_relaxed")
    # Settings sort by their spelling, and much faster as an enum.
    settings = pl.Enum(sorted(stream["setting"].drop_nulls().unique()))
    stream = stream.cast({"setting": settings}).sort(order, nulls_last=True)
    return stream.select("patient", "time", "word")


def _code_words(events: pl.DataFrame, records: Records) -> pl.DataFrame:
    """Each distinct code's category and, where that says less, the full code as well.

    Full codes come last in their encounter, so that a window can span several categories.
    """
    distinct = code_counts(events).drop("len")
    order = {kind: CODE + place for place, kind in enumerate(KIND_PREFIX)}
    part = pl.col("kind").replace_strict(order, return_dtype=pl.Int8)
    cut = category_word(distinct, records.groups).with_columns(part=part)
    full = distinct.with_columns(code_word(pl.col("code")), part=part + len(order))
    return pl.concat([cut, full]).unique([*KEYS, "word"], keep="first")


def _openings(stays: pl.DataFrame, events: pl.DataFrame, knows_unplanned: bool) -> pl.DataFrame:
    """The words that open each stay and each visit."""
    nights = (pl.col("discharged").dt.date() - pl.col("admitted").dt.date()).dt.total_days()
    urgency = pl.when("unplanned").then(pl.lit("stay:unplanned")).otherwise(pl.lit("stay:planned"))
    opening = [
        (JOINT, joint_word()),
        (OPENING, urgency if knows_unplanned else pl.lit("stay:any")),
        (OPENING, band_word("nights", nights, NIGHTS)),
    ]
    inpatient = pl.lit("inpatient", CATEGORY)
    stays = stays.sort("stay")
    parts = [
        stays.select(
            "patient",
            "stay",
            time="discharged",
            setting=inpatient,
            word=word,
            part=pl.lit(part, pl.Int8),
        )
        for part, word in opening
    ]
    outside = events.filter(pl.col("stay").is_null(), pl.col("kind") != "medication")
    visits = outside.select("patient", "time", "setting", "visit_id").unique()
    word = "visit:" + pl.col("setting").cast(pl.String).fill_null("other")
    parts.append(visits.drop("visit_id").with_columns(word=word, part=pl.lit(OPENING, pl.Int8)))
    return pl.concat(parts, how="diagonal").drop_nulls("word")


def _facts(rows: pl.DataFrame) -> pl.DataFrame:
    index_time = pl.col("index_time")
    # Someone never seen must read as someone not yet seen, or the word would foretell a visit.
    months = (index_time - pl.col("observed_from")).dt.total_days().fill_null(0) / 30.44
    return rows.select(
        age=band_word("age", age_on(index_time), AGES),
        sex=pl.when(pl.col("sex").is_in(["F", "M"])).then("sex:" + pl.col("sex")),
        observed=band_word("months-observed", months.clip(0), MONTHS_OBSERVED),
    )


def _cut(
    times: np.ndarray, starts: np.ndarray, stops: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Bisect all slices of `times` at once, for the first place that is past each one's limit."""
    low, high = starts.copy(), stops.copy()
    while (open_ := np.flatnonzero(low < high)).size:
        middle = (low[open_] + high[open_]) // 2
        known = times[middle] <= limits[open_]
        low[open_[known]], high[open_[~known]] = middle[known] + 1, middle[~known]
    return low


def _days(times: pl.Series) -> np.ndarray:
    return times.dt.date().to_physical().to_numpy()
