"""Turn the rows of an admissions table into stays. One stay may have been billed many times."""

from datetime import timedelta

import polars as pl

from deeprlib.records.covering import is_bare
from deeprlib.records.tables import FEATURE, Ledger
from deeprlib.records.values import refuse

STAY = ["patient_id", "admission_id"]
ADMITTED, DISCHARGED = pl.col("admitted"), pl.col("discharged")
SAME_PATIENT = pl.col("patient_id").eq_missing(pl.col("patient_id").shift())
# Ids only break ties that nothing else does.
ORDER = ["patient_id", "admitted", "discharged", "transfer", "unplanned", "admission_id"]


def numbered_bills(rows: pl.DataFrame, ids_repeat: bool, file: str) -> pl.DataFrame:
    """The rows in order of time, each with its `stay`: those that share a start or an id are
    one."""
    rows = rows.sort(ORDER, nulls_last=True)
    if ids_repeat:
        apart = ADMITTED.dt.date() - DISCHARGED.fill_null(ADMITTED).cum_max().shift().dt.date()
        if (clashes := rows.filter((apart > timedelta(days=1)).over(STAY))).height:
            problem = "is on several rows with separate dates. Give each stay an id of its own."
            raise refuse(file, "admission_id", clashes["admission_id"][0], problem)
        rows = rows.with_columns(ADMITTED.min().over(STAY)).sort(ORDER, nulls_last=True)
    same_start = SAME_PATIENT & ADMITTED.eq_missing(ADMITTED.shift())
    return rows.with_columns(stay=(~same_start).cum_sum() - 1)


def stays_of(bills: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """One row for each `stay`, with all that its bills say."""
    stays = bills
    if bills["stay"].n_unique() < bills.height:
        ledger.note(
            bills, ~pl.col("stay").is_first_distinct(), "further row of a stay, joined to it"
        )
        several = pl.col("stay").is_duplicated()
        facts = pl.col("discharged", "unplanned", "transfer", "transfer_out")
        joined = bills.filter(several).with_columns(facts.max().over("stay"))
        joined = joined.filter(pl.col("stay").is_first_distinct())
        stays = bills.filter(~several).merge_sorted(joined, "stay")
    bare = any(_midnight_is_a_filler(stays[name]) for name in ("admitted", "discharged"))
    backwards = (DISCHARGED < ADMITTED) & ~(is_bare("discharged") & bare)
    ledger.note(stays, backwards, "stay ends earlier on the day it starts, closed at its start")
    # Left open, such a stay would swallow all the later ones.
    lost = DISCHARGED.is_null() & SAME_PATIENT.shift(-1, fill_value=False)
    ledger.note(stays, lost, "earlier stay with no discharge: an outcome, but no prediction point")
    stays = stays.with_columns(
        discharged=pl.when(backwards | lost).then(ADMITTED).otherwise(DISCHARGED),
        end_lost=lost,
        bare_midnights=bare,
    )
    transfer = pl.col("transfer").fill_null(False)
    if stays["transfer_out"].any():
        sent = pl.when("transfer_out").then(DISCHARGED).cum_max().forward_fill().shift()
        transfer |= (
            ADMITTED.dt.date() - sent.over("patient_id").dt.date() <= timedelta(1)
        ).fill_null(False)
    times = "admitted", "discharged", "end_lost", "bare_midnights"
    return stays.select(
        "stay", *STAY, *times, pl.col("unplanned").fill_null(True), transfer, f"^{FEATURE}.*$"
    )


def _midnight_is_a_filler(times: pl.Series) -> bool:
    """Whether 00:00 is so common in a column that it must stand for an unknown time of day."""
    clocks = times.drop_nulls().dt.time()
    midnights = (clocks.to_physical() == 0).sum()
    by_chance = len(clocks) / (24 if (clocks.dt.minute() == 0).all() else 24 * 12)
    return bool(midnights) and (midnights == len(clocks) or midnights > max(3 * by_chance, 1))
