"""How a task's records become sentences, in training and in scoring alike."""

from datetime import timedelta
from typing import Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from deeprlib.records.tables import Records
from deeprlib.sentences.care import care_timelines
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.features import Bands
from deeprlib.sentences.onset import records_before, trimmed
from deeprlib.sentences.readmission import readmission_sentences
from deeprlib.sentences.words import KIND_PREFIX


class Sequencing(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    style: Literal["deepr", "che", "care"]
    # What `index_time` is: a landmark's own instant is not in the input, and the others' is.
    moment: Literal["discharge", "landmark", "stated"]
    kinds: tuple[str, ...] = tuple(KIND_PREFIX)
    order: Literal["shuffled", "coded"] = "coded"
    seed: int = 0
    features: Bands = {}

    def sentences(
        self, records: Records, rows: pl.DataFrame, design: str = "prospective"
    ) -> Sentences:
        if self.style == "deepr":
            return readmission_sentences(records, rows, self.order, self.seed)
        if self.style == "che":
            return trimmed(records_before(records, rows, list(self.kinds)), design)
        if self.moment == "landmark":
            rows = rows.with_columns(pl.col("^index_time$") - timedelta(microseconds=1))
        return care_timelines(records, rows, self.kinds, self.moment == "stated", self.features)
