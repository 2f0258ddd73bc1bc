"""Tell hospital stays from other visits by their OMOP concepts, in OMOP or in MEDS made from it."""

from collections.abc import Collection
from datetime import timedelta

import polars as pl

from deeprlib.records.covering import with_covering_stays
from deeprlib.records.tables import Ledger, conform
from deeprlib.records.values import refuse

# Inpatient, via emergency, hospital, intensive care, critical care and cardiac care
INPATIENT = ["9201", "262", "8717", "32037", "581379", "581383"]
HOSPITALS = [*INPATIENT, "38004279", "38004515", "8971"]
# Emergency room, observation room and surgical centre: some sites file whole stays under these.
SOMETIMES_INPATIENT = ["8870", "581385", "8883"]
UNPLANNED = ["262", "8870", "581385"]
EMERGENCY = ["9203", "8870"]
OUTPATIENT = ["9202", "8756", "38004207", "581476"]
LONG_TERM = ["42898160", "8863", "8676", "8546"]
OFFICE = ["581477"]
LISTED_FROM_PATIENTS = 20  # the remarks go into the book, which describes no small group

CONCEPT = pl.col("concept")
OVERNIGHT = pl.col("discharged").dt.date() > pl.col("admitted").dt.date()


def sort_visits(
    visits: pl.DataFrame,
    inpatient: Collection[str],
    unplanned: Collection[str],
    where: tuple[str, str, str, str],
    kinds_of_stay: Collection[str] = (),
) -> tuple[pl.DataFrame, pl.DataFrame, tuple[str, ...]]:
    """The stays, the other visits, and remarks on how they were told apart.

    `visits` has `patient_id, admission_id, concept, admitted, discharged, from_emergency,
    went_to`. `kinds_of_stay` adds to the usual concepts.
    `where` is the file, the column and the settings behind `inpatient` and `unplanned`.
    """
    file, column, inpatient_setting, unplanned_setting = where
    visits = visits.with_columns(CONCEPT.fill_null("0"))
    is_stay = CONCEPT.is_in(list(inpatient) or [*_usual_concepts(visits), *kinds_of_stay])
    stays, others = visits.filter(is_stay), visits.filter(~is_stay)
    known = CONCEPT.is_in([*EMERGENCY, *OUTPATIENT, *LONG_TERM, *OFFICE, *SOMETIMES_INPATIENT])
    unmapped = others.filter(OVERNIGHT, ~known, OVERNIGHT.mean().over("concept") > 0.5)
    if unmapped.height > stays.height / 20 and not (inpatient and stays.height):
        counts = _counted(visits.filter(OVERNIGHT)).head(12).select("concept", "visits").rows()
        problem = (
            "is not known as a hospital stay, though most such visits last overnight. "
            "The overnight visits are "
            f"{', '.join(f'{concept} ({n:,})' for concept, n in counts)}. "
            f"List those that are stays in --set {inpatient_setting}=A,B."
        )
        raise refuse(file, column, _counted(unmapped)["concept"][0], problem)

    stays, rule = _with_unplanned(stays, others, unplanned)
    remarks = (
        f"Visits taken as hospital stays: {_listed(stays)}. Other visits: {_listed(others)}. "
        f"The `{inpatient_setting}` setting changes this.",
        f"{rule} The `{unplanned_setting}` setting lists the unplanned kinds of stay.",
    )
    stays = stays.with_columns(transfer_out=pl.col("went_to").is_in(HOSPITALS))
    return stays.drop("concept", "from_emergency", "went_to"), others, remarks


def _usual_concepts(visits: pl.DataFrame) -> list[str]:
    nights = visits.filter(CONCEPT.is_in(SOMETIMES_INPATIENT)).group_by("concept")
    return (
        INPATIENT
        + nights.agg(share=OVERNIGHT.mean()).filter(pl.col("share") > 0.5)["concept"].to_list()
    )


def _counted(visits: pl.DataFrame) -> pl.DataFrame:
    counts = visits.group_by("concept").agg(
        visits=pl.len(), patients=pl.col("patient_id").n_unique()
    )
    return counts.sort("visits", "concept", descending=[True, False])


def _listed(visits: pl.DataFrame) -> str:
    counts = _counted(visits)
    common = counts.filter(pl.col("patients") >= LISTED_FROM_PATIENTS).head(12)
    parts = [f"{concept} (about {round(n, -1):,})" for concept, n, _ in common.rows()]
    return ", ".join(parts + ["some rarer kinds"] * (common.height < counts.height)) or "none"


def _with_unplanned(
    stays: pl.DataFrame, others: pl.DataFrame, listed: Collection[str]
) -> tuple[pl.DataFrame, str]:
    if listed:
        rule = "A stay is unplanned if it is of a listed kind."
        return stays.with_columns(unplanned=CONCEPT.is_in(list(listed))), rule
    left = pl.coalesce("discharged", "admitted").dt.date()
    emergencies = others.filter(CONCEPT.is_in(EMERGENCY)).select(
        "patient_id", came=pl.col("admitted").dt.date(), left=left
    )
    day = pl.col("admitted").dt.date()
    after_emergency = stays.join(emergencies, on="patient_id").filter(
        day.is_between(pl.col("came"), pl.col("left") + timedelta(days=1))
    )
    stays = stays.with_columns(
        unplanned=CONCEPT.is_in(UNPLANNED)
        | pl.col("from_emergency").fill_null(False)
        | pl.col("admission_id").is_in(after_emergency["admission_id"].implode())
    )
    if not stays["unplanned"].any():
        rule = "Nothing marks any stay as unplanned, so the outcome is all-cause readmission."
        return stays.drop("unplanned"), rule
    return stays, (
        "OMOP does not say which stays were planned. As a proxy, a stay is unplanned if it is "
        "filed as an emergency or observation stay, came from the emergency room, or starts "
        "within a day after an emergency visit."
    )


def place_in_visits(
    events: pl.DataFrame, stays: pl.DataFrame, others: pl.DataFrame, ledger: Ledger
) -> pl.DataFrame:
    """Tidy events from coded rows with a `visit_id`, and a row for each visit without a code."""
    visit = ["patient_id", "visit_id"]
    setting = CONCEPT.replace_strict(
        dict.fromkeys(EMERGENCY, "emergency") | dict.fromkeys(OFFICE, "office"),
        default="outpatient",
    )
    others = others.select(
        "patient_id",
        visit_id="admission_id",
        setting=setting,
        ended=pl.max_horizontal("admitted", "discharged"),
    ).unique(visit, keep="first", maintain_order=True)
    ids = stays.select("patient_id", "admission_id", visit_id="admission_id").unique()
    events = events.join(ids, on=visit, how="left", maintain_order="left")
    events = events.join(others, on=visit, how="left", maintain_order="left")
    events = with_covering_stays(
        events, stays, pl.col("admission_id").is_null() & pl.col("setting").is_null(), ledger
    )
    # Billing codes are often dated at the start of a visit, but are known only at its end.
    billed = pl.when(pl.col("kind") == "diagnosis").then("ended")
    in_stay = pl.col("admission_id").is_not_null()
    events = events.with_columns(
        time=pl.max_horizontal("time", billed).fill_null(pl.col("ended")),
        visit_id=pl.when(~in_stay).then("visit_id"),
    )
    occasion = pl.when(~in_stay).then(pl.col("time").dt.date()).alias("day")
    key = pl.struct(*visit, "admission_id", "kind", "system", "code", occasion)
    events = conform("events", events.drop("ended")).sort(
        "rank", nulls_last=True, maintain_order=True
    )
    events = ledger.drop(events, ~key.is_first_distinct(), "code repeated in one stay or day")
    uncoded = others.join(events, on=visit, how="anti").rename({"ended": "time"})
    return pl.concat([events, conform("events", uncoded)])
