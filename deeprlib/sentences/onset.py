"""Che's sentences: full codes in order of day, with no gap words (section 3.1.2)."""

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort
from deeprlib.cohorts.onset import MAX_EVENTS, input_events
from deeprlib.records.tables import Records
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.words import with_words


def onset_sentences(records: Records, cohort: Cohort, kinds: list[str]) -> Sentences:
    return trimmed(records_before(records, cohort.rows, kinds), cohort.design)


def trimmed(whole: Sentences, design: str) -> Sentences:
    """The paper keeps the first events of a record. A hospital would keep the latest."""
    return whole.first(MAX_EVENTS) if design == "paper" else whole.last(MAX_EVENTS)


def records_before(records: Records, rows: pl.DataFrame, kinds: list[str]) -> Sentences:
    """Each row's codes from days strictly before its `index_time`; all of them if it has none."""
    limits = rows.select("patient_id", "^index_time$").with_row_index("row")
    events = input_events(records, kinds).join(limits, on="patient_id")
    if "index_time" in limits.columns:
        events = events.filter(pl.col("day") < pl.col("index_time").dt.date())
    stream = with_words(events.drop("patient_id")).select("row", "day", "word")
    stream = stream.sort("row", "day", "word")
    bounds = np.searchsorted(stream["row"].to_numpy(), np.arange(rows.height + 1))
    return Sentences.from_stream(stream["word"], bounds[:-1], bounds[1:])
