"""The OMOP Common Data Model, 5.3 and 5.4, as files or folders of shards."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.codes import normalise_codes
from deeprlib.records.dates import DateReader
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers.omop_codes import concepts, kinds_of, with_codes
from deeprlib.records.readers.omop_tables import Tables, omop_tables
from deeprlib.records.readers.omop_visits import (
    EMERGENCY,
    HOSPITALS,
    INPATIENT,
    place_in_visits,
    sort_visits,
)
from deeprlib.records.tables import Ledger, Records

SOURCE = "tables in the OMOP Common Data Model"
EVENT_TABLES = {  # table: kind, stem of its concept columns, stem of its date columns
    "condition_occurrence": ("diagnosis", "condition", "condition_start"),
    "procedure_occurrence": ("procedure", "procedure", "procedure"),
    "drug_exposure": ("medication", "drug", "drug_exposure_start"),
    "observation": (None, "observation", "observation"),
}
CAME_FROM = ["admitted_from_concept_id", "admitting_source_concept_id"]  # 5.4, 5.3
WENT_TO = ["discharged_to_concept_id", "discharge_to_concept_id"]
STILL_PATIENT, DIED = "32220", "4216643"
SEXES = {"8507": "M", "8532": "F"}
STATUS_RANKS = {"32902": 1, "32908": 2}
TYPE_RANKS = {str(38000200 + place): place + 1 for place in range(15)}
BRIDGED_GAP = timedelta(days=32)


def recognises(folder: Path) -> bool:
    return folder.is_dir() and "visit_occurrence" in omop_tables(folder)


def read(folder: Path, options: ReadOptions) -> Records:
    ledger = Ledger()
    tables = Tables(omop_tables(folder), options, ledger, DateReader.of(options, ledger))
    if "condition_occurrence" not in tables.parts:
        raise UserError("The OMOP folder has no condition_occurrence table. Export that too.")
    visits = _visits(tables)
    file = tables.file("visit_occurrence")
    stays, others, remarks = sort_visits(
        visits,
        list(map(str, options.inpatient_concepts)),
        list(map(str, options.unplanned_concepts)),
        (file, "visit_concept_id", "inpatient_concepts", "unplanned_concepts"),
        _kinds_of_stay(tables, visits),
    )
    coded = _coded_rows(tables)
    kin = kinds_of(tables, coded)
    if coded["system"].eq("omop").any():
        remarks += (
            "Some concepts are not in a `concept` table. They stand as their concept ids, in the "
            "system `omop`, unless their source values have the shape of ICD codes.",
        )
    names = coded.select("kind", "system", "code", "name").drop_nulls().unique()
    periods, period_remarks = _first_periods(tables)
    patients = _people(tables)
    for more in (_deaths(tables, visits), periods):
        patients = patients.join(more, on="patient_id", how="full", coalesce=True)
    records = make_records(
        place_in_visits(coded.drop("name", "concept"), stays, others, ledger),
        stays,
        patients,
        options=options,
        ledger=ledger,
        source=SOURCE,
        files={
            "events": tables.file("condition_occurrence"),
            "admissions": file,
            "patients": tables.file("person"),
        },
        remarks=remarks + period_remarks,
        names=normalise_codes(names, options, tables.file("concept")).sort(pl.all()),
    )
    return replace(records, kinds_of=kin)


def _moment(stem: str) -> pl.Expr:
    return pl.coalesce(f"{stem}_datetime", f"{stem}_date")


def _visits(tables: Tables) -> pl.DataFrame:
    days = ["visit_start_date", "visit_end_date"]
    visits = tables.read(
        "visit_occurrence",
        ["visit_occurrence_id", "person_id", "visit_concept_id", *days],
        [*(f"{day}time" for day in days), "visit_type_concept_id", *CAME_FROM, *WENT_TO],
    )
    went_to = pl.coalesce(WENT_TO)
    # The end of a stay still going on is the day of the extract.
    ended = pl.col("visit_type_concept_id").ne_missing(STILL_PATIENT) & went_to.ne_missing(
        STILL_PATIENT
    )
    return visits.select(
        "patient_id",
        admission_id="visit_occurrence_id",
        concept="visit_concept_id",
        admitted=_moment("visit_start"),
        discharged=pl.when(ended).then(_moment("visit_end")),
        from_emergency=pl.coalesce(CAME_FROM).is_in(EMERGENCY),
        transfer=pl.coalesce(CAME_FROM).is_in(HOSPITALS),
        went_to=went_to,
    )


def _kinds_of_stay(tables: Tables, visits: pl.DataFrame) -> list[str]:
    """The visit concepts that `concept_ancestor` puts under those of a hospital stay."""
    above, below = "ancestor_concept_id", "descendant_concept_id"
    pairs = tables.read(
        "concept_ancestor", [above, below], among=(below, visits["concept"].unique())
    )
    return pairs.filter(pl.col(above).is_in(INPATIENT))[below].to_list()


def _coded_rows(tables: Tables) -> pl.DataFrame:
    rows = pl.concat(
        _events(tables, table, *stems)
        for table, stems in EVENT_TABLES.items()
        if tables.options.medications or table != "drug_exposure"
    )
    used = pl.concat([rows["concept"], rows["source_concept"]]).unique()
    coded = with_codes(rows, concepts(tables, used), tables.options.code_system, tables.ledger)
    coded = tables.ledger.drop(coded, pl.col("kind").is_null(), "observation is not an ICD code")
    return tables.ledger.drop(coded, pl.col("code").is_null(), "event has no concept or code")


def _events(tables: Tables, table: str, kind: str | None, stem: str, when: str) -> pl.DataFrame:
    status, origin = "condition_status_concept_id", "condition_type_concept_id"
    source = [f"{stem}_source_concept_id", f"{stem}_source_value"]
    return tables.read(
        table,
        ["person_id", f"{stem}_concept_id", f"{when}_date"],
        [f"{when}_datetime", "visit_occurrence_id", *source, status, origin],
    ).select(
        "patient_id",
        visit_id="visit_occurrence_id",
        time=_moment(when),
        kind=pl.lit(kind, pl.String),
        concept=f"{stem}_concept_id",
        source_concept=source[0],
        source_value=source[1],
        rank=pl.coalesce(
            pl.col(column).replace_strict(ranks, default=None, return_dtype=pl.Int32)
            for column, ranks in ((origin, TYPE_RANKS), (status, STATUS_RANKS))
        ),
    )


def _people(tables: Tables) -> pl.DataFrame:
    subgroups = sorted(set(tables.options.patient_columns) - {"sex"})
    year, month, day = (f"{part}_of_birth" for part in ("year", "month", "day"))
    people = tables.read(
        "person", ["person_id", *subgroups], ["gender_concept_id", year, month, day]
    )
    spelled = pl.format("{}-{}-{}", year, pl.col(month).fill_null(7), pl.col(day).fill_null(1))
    return people.select(
        "patient_id",
        *subgroups,
        birth=spelled.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False),
        sex=pl.col("gender_concept_id").replace_strict(SEXES, default=None),
    )


def _deaths(tables: Tables, visits: pl.DataFrame) -> pl.DataFrame:
    """The earliest, since a death known only to the month is dated at that month's end."""
    listed = tables.read("death", ["person_id", "death_date"], ["death_datetime"])
    in_hospital = visits.filter(went_to=DIED).select("patient_id", death="discharged")
    deaths = pl.concat([listed.select("patient_id", death=_moment("death")), in_hospital])
    return deaths.group_by("patient_id").agg(pl.col("death").min())


def _first_periods(tables: Tables) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Silence between periods proves nothing, and only the first is chosen without hindsight."""
    start, end = "observation_period_start_date", "observation_period_end_date"
    periods = tables.read("observation_period", ["person_id", start, end]).sort("patient_id", start)
    gap = pl.col(start) - pl.col(end).cum_max().shift()
    later = (gap > BRIDGED_GAP).fill_null(False).cum_max().over("patient_id")
    first = tables.ledger.drop(periods, later, "observation period after a gap of over a month")
    remark = (
        "Follow-up ends with a patient's first unbroken observation period. Gaps of up to a "
        "month are bridged."
    )
    spans = first.group_by("patient_id").agg(
        observed_from=pl.col(start).min(), observed_to=pl.col(end).max()
    )
    return spans, (remark,) * (first.height < periods.height)
