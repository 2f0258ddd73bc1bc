"""The OMOP Common Data Model, 5.3 and 5.4, with one file a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.codes import normalise_codes
from deeprlib.records.dates import DateReader
from deeprlib.records.files import only_file, plain_name, read_table, tables_in
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers.omop_codes import with_codes
from deeprlib.records.readers.omop_visits import EMERGENCY, INPATIENT, place_in_visits, sort_visits
from deeprlib.records.readers.shifted import with_shift_noticed
from deeprlib.records.tables import Ledger, Records
from deeprlib.records.values import as_id, as_integer, as_text

SOURCE = "tables in the OMOP Common Data Model"
EVENT_TABLES = {  # table: kind, stem of its concept columns, stem of its date columns
    "condition_occurrence": ("diagnosis", "condition", "condition_start"),
    "procedure_occurrence": ("procedure", "procedure", "procedure"),
    "drug_exposure": ("medication", "drug", "drug_exposure_start"),
    "observation": (None, "observation", "observation"),
}
CAME_FROM = ["admitted_from_concept_id", "admitting_source_concept_id"]  # 5.4, 5.3
WENT_TO = ["discharged_to_concept_id", "discharge_to_concept_id"]
HOSPITALS = [*INPATIENT, "38004279", "38004515", "8971"]
STILL_PATIENT, DIED = "32220", "4216643"
SEXES = {"8507": "M", "8532": "F"}
STATUS_RANKS = {"32902": 1, "32908": 2}
TYPE_RANKS = {str(38000200 + place): place + 1 for place in range(15)}
ATHENA_HEADER = (
    b"concept_id\tconcept_name\tdomain_id\tvocabulary_id\tconcept_class_id\tstandard_concept\t"
    b"concept_code"
)
BRIDGED_GAP = timedelta(days=32)


def recognises(folder: Path) -> bool:
    return folder.is_dir() and "visit_occurrence" in tables_in(folder)


@dataclass
class Tables:
    """Reads typed columns. An absent table is empty, and an absent optional column is null."""

    paths: dict[str, list[Path]]
    options: ReadOptions
    ledger: Ledger
    dates: DateReader

    def file(self, table: str) -> str:
        return only_file(self.paths[table]).name if table in self.paths else table

    def read(self, table: str, required: list[str], optional: Sequence[str] = ()) -> pl.DataFrame:
        names, file = [*required, *optional], self.file(table)
        raw = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        if table in self.paths:
            found = read_table(self.paths[table][0], required, optional, self.options, self.ledger)
            absent = [name for name in names if name not in found.columns]
            raw = found.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)

        def convert(column: pl.Series) -> pl.Series:
            if column.name.endswith(("_date", "_datetime")):
                return self.dates.read(column, file)
            if column.name.endswith("_of_birth"):
                return as_integer(column, file)
            return as_id(column, file) if column.name.endswith("_id") else as_text(column)

        typed = pl.DataFrame({column.name: convert(column) for column in raw})
        return typed.rename({"person_id": "patient_id"}, strict=False)


def read(folder: Path, options: ReadOptions) -> Records:
    ledger = Ledger()
    tables = Tables(tables_in(folder), options, ledger, DateReader(options.date_order))
    if "condition_occurrence" not in tables.paths:
        raise UserError("The OMOP folder has no condition_occurrence table. Export that too.")
    visits = _visits(tables)
    file = tables.file("visit_occurrence")
    stays, others, remarks = sort_visits(
        visits,
        list(map(str, options.inpatient_concepts)),
        list(map(str, options.unplanned_concepts)),
        (file, "visit_concept_id", "inpatient_concepts", "unplanned_concepts"),
        ledger,
    )
    coded = _coded_rows(tables)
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
    options, shift_remarks = with_shift_noticed(options, visits["admitted"])
    return make_records(
        place_in_visits(coded.drop("name"), stays, others, ledger),
        _with_transfers(stays),
        patients,
        options=options,
        ledger=ledger,
        source=SOURCE,
        files={
            "events": tables.file("condition_occurrence"),
            "admissions": file,
            "patients": tables.file("person"),
        },
        remarks=remarks + period_remarks + shift_remarks,
        names=normalise_codes(names, options, tables.file("concept")).sort(pl.all()),
    )


def _moment(stem: str) -> pl.Expr:
    return pl.coalesce(f"{stem}_datetime", f"{stem}_date")


def _visits(tables: Tables) -> pl.DataFrame:
    days = ["visit_start_date", "visit_end_date"]
    visits = tables.read(
        "visit_occurrence",
        ["visit_occurrence_id", "person_id", "visit_concept_id", *days],
        [*(f"{day}time" for day in days), "visit_type_concept_id", *CAME_FROM, *WENT_TO],
    )
    return visits.select(
        "patient_id",
        admission_id="visit_occurrence_id",
        concept="visit_concept_id",
        admitted=_moment("visit_start"),
        # The end of a stay still going on is the day of the extract.
        discharged=pl.when(pl.col("visit_type_concept_id").ne_missing(STILL_PATIENT)).then(
            _moment("visit_end")
        ),
        from_emergency=pl.coalesce(CAME_FROM).is_in(EMERGENCY),
        from_hospital=pl.coalesce(CAME_FROM).is_in(HOSPITALS),
        went_to=pl.coalesce(WENT_TO),
    )


def _with_transfers(stays: pl.DataFrame) -> pl.DataFrame:
    """Either end may record a transfer. Only one within a day links the stays."""
    stays = stays.unique(maintain_order=True).sort("patient_id", "admitted", "discharged")
    sent = pl.when(pl.col("went_to").is_in(HOSPITALS)).then("discharged").shift().over("patient_id")
    transfer = pl.col("from_hospital") | (pl.col("admitted") - sent <= timedelta(days=1))
    return stays.select(
        pl.exclude("concept", "^from_.*$", "went_to"), transfer=transfer.fill_null(False)
    )


def _coded_rows(tables: Tables) -> pl.DataFrame:
    rows = pl.concat(
        _events(tables, table, *stems)
        for table, stems in EVENT_TABLES.items()
        if tables.options.medications or table != "drug_exposure"
    )
    used = pl.concat([rows["concept"], rows["source_concept"]]).unique()
    coded = with_codes(rows, _concepts(tables, used), tables.options.code_system, tables.ledger)
    coded = tables.ledger.drop(coded, pl.col("kind").is_null(), "observation is not an ICD code")
    return tables.ledger.drop(coded, pl.col("code").is_null(), "event has no concept or code")


def _concepts(tables: Tables, used: pl.Series) -> pl.DataFrame:
    required, name = ["concept_id", "vocabulary_id", "concept_code"], "concept_name"
    if "concept" in tables.paths and _is_from_athena(path := only_file(tables.paths["concept"])):
        listed = pl.scan_csv(
            path,
            separator="\t",
            quote_char=None,
            infer_schema=False,
            encoding="utf8-lossy",
            glob=False,
        )
    else:
        listed = tables.read("concept", required, [name]).lazy()
    listed = listed.select(*required, name).filter(pl.col("concept_id").is_in(used.implode()))
    found = listed.unique("concept_id").collect(engine="streaming")
    return found.rename({"concept_id": "concept", "vocabulary_id": "vocabulary"})


def _is_from_athena(path: Path) -> bool:
    """OHDSI's download has millions of rows, split by tabs, with quotes that quote nothing."""
    with path.open("rb") as file:
        return file.read(len(ATHENA_HEADER)) == ATHENA_HEADER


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
    subgroups = sorted({plain_name(name) for name in tables.options.subgroups} - {"sex"})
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
