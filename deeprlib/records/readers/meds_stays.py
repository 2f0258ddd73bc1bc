"""Hospital stays from MEDS rows that open and close them."""

import re
from collections.abc import Collection
from datetime import timedelta

import polars as pl

from deeprlib.records.covering import with_covering_stays
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import mimic
from deeprlib.records.stays import STAY
from deeprlib.records.tables import Ledger
from deeprlib.records.values import as_choice, refuse

VISIT_CONCEPTS = {  # as meds_etl spells OMOP's visit concepts
    "Visit/IP": "9201",
    "Visit/ERIP": "262",
    "Visit/ER": "9203",
    "Visit/OP": "9202",
    "Visit/LTCP": "42898160",
    "Visit/OMOP4822036": "581385",
    "CMS Place of Service/21": "8717",
    "CMS Place of Service/22": "8756",
    "CMS Place of Service/23": "8870",
    "CMS Place of Service/24": "8883",
}
USUAL_OPENING = "HOSPITAL_ADMISSION"
ENDS_EARLY_BY_UP_TO = timedelta(days=1)  # such stays exist, and are dropped later


def starts_with(prefixes: Collection[str]) -> pl.Expr:
    """Whole parts only, so that ADMISSION matches neither ICU_ADMISSION nor ADMISSION_WEIGHT."""
    if not prefixes:
        return pl.lit(False)
    choices = "|".join(re.escape(prefix.rstrip("/")) for prefix in prefixes)
    return pl.col("code").str.contains(f"^(?:{choices})(?:/|$)")


def openings(options: ReadOptions) -> pl.Expr:
    return starts_with(options.admission_codes or [USUAL_OPENING])


def paired_stays(
    rows: pl.DataFrame, options: ReadOptions, file: str, ledger: Ledger
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Tidy admissions, with `left_out` for those of a dropped type, and remarks."""
    starts = ledger.drop(
        rows.filter(openings(options)), pl.col("time").is_null(), "stay has no start"
    )
    ends = rows.filter(starts_with(options.discharge_codes)).drop_nulls("time")
    starts = starts.select("patient_id", "code", admission_id="visit_id", admitted="time")
    sent = pl.col("code").str.extract("//(.*)").str.to_uppercase().is_in(mimic.TRANSFERS_OUT)
    ends = ends.select("patient_id", admission_id="visit_id", discharged="time", transfer_out=sent)
    if starts.is_empty():
        remark = "No code opens a hospital stay. The `admission_codes` setting names such codes."
        return starts.join(ends, on=STAY).with_columns(left_out=False), (remark,)
    if ends.is_empty():
        problem = "opens a stay, but no code closes one. Name it in --set discharge_codes=CODE."
        raise refuse(file, "code", starts["code"][0], problem)
    if starts["admission_id"].has_nulls() or ends["admission_id"].has_nulls():
        stays = _paired_by_time(starts, ends, ledger)
        remarks = ["Admissions have no ids, so they are paired with discharges in order of time."]
    else:
        stays, remarks = starts.join(ends, on=STAY, how="left", maintain_order="left"), []
        unopened = ends.join(starts, on=STAY, how="anti")
        ledger.drop(unopened, pl.lit(True), "discharge has no admission")
    stays, rule = _with_types(stays, options, file)
    return stays, (*remarks, rule)


def _paired_by_time(starts: pl.DataFrame, ends: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """The nth admission takes the nth discharge, which links nested stays just as their ids would.

    Where a patient's rows do not pair off, a stay takes the last discharge before the next stay.
    """
    turn = pl.int_range(pl.len()).over("patient_id")
    starts = starts.sort("patient_id", "admitted", "code").with_columns(
        turn=turn, admission_id=pl.format("stay {}", turn + 1)
    )
    ends = ends.drop("admission_id").sort("patient_id", "discharged")
    pairs = starts.join(
        ends.with_columns(turn=turn), on=["patient_id", "turn"], how="full", coalesce=True
    )
    fits = pl.col("discharged") >= pl.col("admitted") - ENDS_EARLY_BY_UP_TO
    even = pairs.filter(fits.fill_null(False).all().over("patient_id"))

    starts, ends = (frame.join(even, on="patient_id", how="anti") for frame in (starts, ends))
    ends = ends.sort("discharged").join_asof(
        starts.select(*STAY, "admitted").sort("admitted", maintain_order=True),
        left_on="discharged",
        right_on="admitted",
        by="patient_id",
        check_sortedness=False,
    )
    spare = pl.col("admission_id").is_null() | ~pl.struct(STAY).is_last_distinct()
    ends = ledger.drop(ends, spare, "discharge has no admission").drop("admitted")
    uneven = starts.join(ends, on=STAY, how="left", maintain_order="left")
    return pl.concat([even, uneven.select(even.columns)]).sort("patient_id", "turn").drop("turn")


def _with_types(stays: pl.DataFrame, options: ReadOptions, file: str) -> tuple[pl.DataFrame, str]:
    """MIMIC's codes go on to give the admission's type, and then where the patient came from."""
    parts = pl.col("code").str.split("//")
    kinds = stays.select(code=parts.list.get(1, null_on_oob=True))["code"]
    origin = parts.list.get(2, null_on_oob=True).str.to_uppercase()
    stays = stays.with_columns(transfer=origin.is_in(mimic.TRANSFERS), left_out=False)
    types = mimic.stay_types(options)
    if options.unplanned_codes:
        stays = stays.with_columns(unplanned=starts_with(options.unplanned_codes))
        if not stays["unplanned"].any():
            problem = "opens a stay, but `unplanned_codes` matches no such code. Correct it."
            raise refuse(file, "code", stays["code"][0], problem)
        rule = "A stay is unplanned if the `unplanned_codes` setting lists its code."
    elif kinds.count():
        remedy = "List the codes of unplanned stays in --set unplanned_codes=CODE,CODE."
        meaning = as_choice(kinds.fill_null(stays["code"]), types, file, remedy)
        stays = stays.with_columns(unplanned=meaning == "unplanned", left_out=meaning == "dropped")
        rule = (
            "Admission types are read as MIMIC's: emergency and urgent ones are unplanned, and "
            f"observation stays are {options.observation_stays}."
        )
    else:
        rule = "Admissions have no types, so the outcome is all-cause readmission."
    return stays.drop("code"), rule


def place_in_stays(
    events: pl.DataFrame, stays: pl.DataFrame, ledger: Ledger
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Tie events to stays by id, by sharing the discharge's time stamp, or by falling within."""
    ids = stays.select(*STAY, visit_id="admission_id").unique()
    closing = stays.select("patient_id", closed="admission_id", time="discharged")
    # Of two stays that end together, the later is the one that no code can come after.
    closing = closing.unique(["patient_id", "time"], keep="last", maintain_order=True)
    events = (
        events.join(ids, on=["patient_id", "visit_id"], how="left", maintain_order="left")
        .join(closing, on=["patient_id", "time"], how="left", maintain_order="left")
        .with_columns(pl.col("admission_id").fill_null(pl.col("closed")))
        .drop("closed", "visit_id")
    )
    events = with_covering_stays(events, stays, pl.col("admission_id").is_null(), ledger)
    events = events.join(
        stays.select(*STAY, "left_out").unique(), on=STAY, how="left", maintain_order="left"
    )
    left_out = pl.col("left_out")
    events = ledger.drop(events, left_out, "event of a dropped stay")
    stays = ledger.drop(stays, left_out, "birth stay, or stay of a type left out")
    return events.drop("left_out"), stays.drop("left_out")
