"""Notice dates that are shifted for each patient, which OMOP and MEDS leave unsaid."""

from datetime import date

import polars as pl

from deeprlib.records.options import ReadOptions

SHIFTED_SPREAD_YEARS = 30
SHIFTED = (
    "Most dates lie in the future and spread over decades, so they are taken to be shifted for "
    "each patient, and the data to have no common end. The `data_end` setting overrules this."
)


def with_shift_noticed(
    options: ReadOptions, times: pl.Series
) -> tuple[ReadOptions, tuple[str, ...]]:
    """The options, with `shifted_dates` on where `times` show it, and the remark that says so."""
    years = times.dt.year().drop_nulls().sort()
    if options.shifted_dates or options.data_end or years.is_empty():
        return options, ()
    early, middle, late = (years[int(share * len(years))] for share in (0.05, 0.5, 0.95))
    if middle > date.today().year and late - early >= SHIFTED_SPREAD_YEARS:
        return options.model_copy(update={"shifted_dates": True}), (SHIFTED,)
    return options, ()
