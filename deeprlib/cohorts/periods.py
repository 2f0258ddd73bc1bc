"""Split a cohort by time as well as by patient."""

from datetime import timedelta

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.errors import Unsupported

LATE_SHARE = 0.3


def split_by_time(cohort: Cohort, horizon: timedelta) -> Fold:
    """Test on the test patients' late rows. Learn from labels that were known before the first.

    A label is known `horizon` after its index time, whatever it turns out to be.
    """
    if not cohort.patients["observed_to"].count():
        raise Unsupported("Each patient's dates are shifted, so there is no split by time.")
    day = pl.col("index_time").dt.date()
    opens = day.sort().get(int(len(cohort) * (1 - LATE_SHARE)))
    kept = pl.when(pl.col("split") == "test").then(day >= opens).otherwise(day + horizon < opens)
    return Fold.of(cohort.rows.select(pl.when(kept).then("split")).to_series())


def from_any_time(cohort: Cohort, by_time: Fold, seed: int) -> Fold:
    """The same test rows, and as many to learn from, but drawn from the whole period."""
    random, usual = np.random.default_rng(seed), cohort.split
    train, dev = (
        np.sort(random.choice(rows, len(early), replace=False))
        for rows, early in zip(usual[:2], by_time[:2], strict=True)
    )
    return Fold(train, dev, by_time.test)
