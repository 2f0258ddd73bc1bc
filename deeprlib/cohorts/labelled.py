"""The cohort of a user's own label table, whose author has decided who is eligible."""

import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow
from deeprlib.cohorts.splits import with_split
from deeprlib.records.tables import Records

OWN_OUTCOME = "own_outcome"
REMEDY = "It needs more rows in `labels`, with ids spelled as they are in the records."


def labelled_cohort(records: Records, labels: pl.DataFrame, seed: int = 0) -> Cohort:
    flow = Flow("rows of the label table", labels.height)
    rows = flow.exclude(labels, pl.any_horizontal(pl.all().is_null()), "had an empty cell")
    known = pl.col("patient_id").is_in(records.patients["patient_id"].implode())
    rows = flow.exclude(rows, ~known, "named a patient with no record")
    rows = flow.exclude(rows, ~pl.struct(pl.all()).is_first_distinct(), "repeated another")
    clashing = pl.struct("patient_id", "index_time").is_duplicated()
    rows = flow.exclude(rows, clashing, "contradicted another")
    rows = rows.sort("patient_id", "index_time").cast({"label": pl.Int8})
    rows = with_split(rows, seed, records.patients)
    return Cohort(OWN_OUTCOME, "prospective", rows, flow, REMEDY, records.patients)
