"""Ask whether what was read could be true. A value is not believed merely because it parses.

Every reader's tables pass through here. A rare impossible row is a slip, and is set aside and
counted. Common ones mean that a column was misread, so reading stops with the cause.
"""

from datetime import date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import Ledger, Records
from deeprlib.records.values import refuse

RARE = 0.02  # of a table's rows
MANY = 10  # rows; fewer can be chance, whatever their share
YEAR = timedelta(days=365)
SHIFTED_SPREAD_YEARS = 30
SHIFTED = (
    "Most dates lie in the future and spread over decades, so they are taken to be shifted for "
    "each patient, and the data to have no common end. The `data_end` setting overrules this."
)
CHECK_DATES = (
    "Empty the cell if it stands for no date. Otherwise check that the right column was read, "
    "and the settings date_order and date_origin."
)
LOST = {  # the ledger's reasons for rows that should have been usable
    "stay": ("stay has no start", "stay starts", "stay ends", "admission has no"),
    "event": ("event has no patient", "event has no time", "event has neither"),
}


class Impossible(NamedTuple):
    column: str
    holds: pl.Expr
    problem: str


def dates_are_shifted(times: pl.Series, options: ReadOptions) -> bool:
    """Whether dates that the settings take for true were moved by decades for each patient."""
    if options.shifted_dates or options.data_end or not (times > datetime.now()).any():
        return False
    early, middle, late = (times.dt.year().quantile(share) or 0 for share in (0.05, 0.5, 0.95))
    return middle > date.today().year and late - early >= SHIFTED_SPREAD_YEARS


def to_come(column: str, times: pl.Series, options: ReadOptions) -> pl.Expr:
    """Whether a date has yet to come, in records whose `times` are mostly in the past."""
    soon = datetime.now() + YEAR  # some records are all moved by some months
    true_dates = not options.shifted_dates and (times > soon).sum() <= times.count() / 2
    return (pl.col(column) > soon) & true_dates


def possible_stays(
    stays: pl.DataFrame, options: ReadOptions, file: str, ledger: Ledger
) -> pl.DataFrame:
    admitted, discharged = pl.col("admitted"), pl.col("discharged")
    stays = ledger.drop(stays, admitted.is_null(), "stay has no start")
    times = stays["admitted"]
    stays = ledger.drop(stays, to_come("admitted", times, options), "stay starts in the future")
    unfinished = to_come("discharged", times, options)
    ledger.note(stays, unfinished, "discharge in the future, taken as empty")
    stays = stays.with_columns(pl.when(~unfinished).then(discharged))
    backwards = discharged.dt.date() < admitted.dt.date()
    stays = ledger.drop(stays, backwards, "stay ends before the day it starts")
    endless = Impossible(
        "discharged", discharged - admitted > 5 * YEAR, "ends a stay of over five years"
    )
    _refuse_if_common(stays, endless, file)
    return ledger.drop(stays, endless.holds, "stay of over five years")


def possible_lives(patients: pl.DataFrame, file: str, ledger: Ledger) -> pl.DataFrame:
    """Check births and deaths against each patient's `first` and `last` stay."""
    birth, death, first = pl.col("birth"), pl.col("death"), pl.col("first")
    # Some data sets hide the ages of the very old by moving their births three centuries back.
    too_old = (first - birth).is_between(120 * YEAR, 200 * YEAR)
    for rule in (
        Impossible("birth", birth > pl.col("last") + YEAR, "is a birth after the patient's stays"),
        Impossible("birth", too_old, "is a birth over 120 years before the patient's first stay"),
        Impossible("death", death < birth - YEAR, "is a death before birth"),
        Impossible("death", death < first - 5 * YEAR, "is a death years before the first stay"),
    ):
        _refuse_if_common(patients, rule, file)
        ledger.note(patients, rule.holds, f"{rule.problem.removeprefix('is a ')}, taken as empty")
        patients = patients.with_columns(pl.when(~rule.holds.fill_null(False)).then(rule.column))
    return patients


def _refuse_if_common(table: pl.DataFrame, rule: Impossible, file: str) -> None:
    wrong = table.filter(rule.holds)
    if wrong.height > RARE * table.height:
        problem = f"{rule.problem}, in {wrong.height:,} of {table.height:,} rows. {CHECK_DATES}"
        raise refuse(file, rule.column, wrong[rule.column].dt.date().mode().min(), problem)


def refuse_implausible(records: Records, to_learn_from: bool) -> None:
    """Stop at a result that real records do not give, though each of their rows might."""
    stays, file = records.admissions, records.files["admissions"]
    for noun, table in {"stay": "admissions", "event": "events"}.items():
        kept = getattr(records, table).height
        lost = {
            why: rows for why, rows in records.ledger.dropped.items() if why.startswith(LOST[noun])
        }
        if sum(lost.values()) > max(kept, MANY if kept else 0):
            why = max(lost, key=lost.__getitem__)
            raise UserError(
                f"{records.files[table]}: most {noun}s cannot be used. For {lost[why]:,} the "
                f"reason is: {why}. Check that each column is the one meant, and that ids and "
                "dates are spelled alike in every file."
            )
    closed = (stays["discharged"].is_not_null() & ~stays["end_lost"]).sum()
    if to_learn_from and stays.height - closed > max(closed, MANY if closed else 1):
        raise UserError(
            f"{file}: most stays have no discharge date. Export it for every finished stay. From "
            "OMOP, meds_etl copies only visit_end_datetime, so give the OMOP tables themselves."
        )
    coded = records.events.lazy().filter(pl.col("code").is_not_null())
    codes, coded_stays = (
        coded.select(pl.len(), pl.col("stay").drop_nulls().n_unique()).collect().row(0)
    )
    if to_learn_from and not codes:
        raise UserError(
            f"{records.files['events']} holds no codes. Export it again, with its rows."
        )
    if to_learn_from and closed - coded_stays > max(coded_stays, 2 * MANY):
        raise UserError(
            f"{records.files['events']} gives codes to only {coded_stays:,} of {closed:,} stays. "
            "Check that it is whole and names each code's admission, or leave out the stays of "
            "the period that it does not cover."
        )
    if not stays["transfer"].any():
        _refuse_unmarked_transfers(stays, file)


def _refuse_unmarked_transfers(stays: pl.DataFrame, file: str) -> None:
    """Few patients truly come back the next day. Interim bills and transfers seem to."""
    returned = pl.col("patient_id") == pl.col("patient_id").shift()
    gap = pl.col("admitted") - pl.col("discharged").shift()
    gaps = stays.select(gap.filter(returned).dt.total_hours())["admitted"]
    next_day, later = int(gaps.is_between(12, 24).sum()), int((gaps > 24).sum())
    if next_day > max(later / 2, 2 * MANY):
        raise UserError(
            f"{file}: {next_day:,} of {next_day + later:,} returns start within a day of a "
            "discharge, so they look like transfers or interim bills, not readmissions. Mark them "
            "with `transfer` on the later stay or `transfer_out` on the earlier one."
        )
