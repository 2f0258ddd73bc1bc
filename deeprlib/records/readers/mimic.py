"""MIMIC-III and MIMIC-IV, as PhysioNet serves them."""

from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.codes import spelled
from deeprlib.records.dates import DateReader
from deeprlib.records.files import only_file, read_table, tables_in
from deeprlib.records.options import ReadOptions, plain_name
from deeprlib.records.stays import STAY
from deeprlib.records.tables import CATEGORY, Ledger, Records, code_table, stacked
from deeprlib.records.values import as_choice, as_flag, as_id, as_integer, as_sex, as_text

DRUGS_DATED_BY_STAYS = True
MODULES = ("hosp", "core")
UNPLANNED = ("EMERGENCY", "URGENT", "EW EMER.", "DIRECT EMER.")
PLANNED = ("ELECTIVE", "SURGICAL SAME DAY ADMISSION")
OBSERVATION = (
    "OBSERVATION ADMIT",
    "EU OBSERVATION",
    "DIRECT OBSERVATION",
    "AMBULATORY OBSERVATION",
)
TRANSFERS = (
    "TRANSFER FROM HOSP/EXTRAM",
    "TRSF WITHIN THIS FACILITY",
    "TRANSFER FROM HOSPITAL",
    "INTERNAL TRANSFER TO OR FROM PSYCH",
)
TRANSFERS_OUT = ("ACUTE HOSPITAL", "SHORT TERM HOSPITAL")
CODE_TABLES = {"diagnosis": "diagnoses", "procedure": "procedures"}
CODE_COLUMNS = ["icd9_code", "icd_code", "icd_version"]
FEW_VALUES = ("seq_num", "icd_version", "drug_type")
IDS = {"patient_id": "subject_id", "admission_id": "hadm_id"}
OLDEST_AGE = 91  # what MIMIC-IV records for anyone over 89


def recognises(folder: Path) -> bool:
    return "diagnoses_icd" in _tables(folder)


def stay_types(options: ReadOptions) -> dict[str, str]:
    """`unplanned`, `planned` or `dropped`, for each admission type in lower case."""
    meanings = [
        (UNPLANNED, "unplanned"),
        (PLANNED, "planned"),
        (OBSERVATION, options.observation_stays),
        (("NEWBORN",), "dropped"),
        (options.unplanned_types, "unplanned"),
        (options.planned_types, "planned"),
    ]
    return {name.lower(): meaning for names, meaning in meanings for name in names}


def read(folder: Path, options: ReadOptions) -> Records:
    export = _Export(folder, options)
    stays = export.stays()
    patients, fourth = export.patients(stays)
    left_out = pl.col("type") == "dropped"
    dropped = stays.filter(left_out)["admission_id"]
    stays = export.ledger.drop(stays, left_out, "birth stay, or stay of a type left out")
    unplanned = pl.col("type") == "unplanned"
    further = [name for name in options.feature_columns if name in stays.columns]
    stays = stays.select(
        *STAY, "admitted", "discharged", "^transfer(_out)?$", *further, unplanned=unplanned
    )
    return make_records(
        export.events(dropped),
        stays,
        patients,
        options=options.model_copy(update={"shifted_dates": True}),
        ledger=export.ledger,
        source=f"MIMIC-{'IV' if fourth else 'III'} (PhysioNet)",
        files={
            "events": export.path("diagnoses_icd").name,
            **{table: export.path(table).name for table in ("admissions", "patients")},
        },
        remarks=_remarks(fourth, options),
        names=export.names(),
    )


def _tables(folder: Path) -> dict[str, list[Path]]:
    """Before version 2.0, MIMIC-IV kept admissions and patients in `core`, beside `hosp`."""
    folder = folder.resolve()
    root = folder.parent if folder.name in MODULES else folder
    places = [place for place in (*(root / name for name in MODULES), folder) if place.is_dir()]
    return {name: paths for place in places for name, paths in tables_in(place).items()}


def _remarks(fourth: bool, options: ReadOptions) -> tuple[str, ...]:
    shared = (
        "Dates are shifted for each patient, so the end of follow-up is unknown: a discharge "
        "near the end of the data counts as not readmitted. Only one hospital's stays are seen."
    )
    if not fourth:
        return (
            shared,
            "Emergency and urgent admissions are unplanned. Birth stays are left out.",
            "Only stays with intensive care are recorded, and for some patients deaths are known "
            "for just 90 days after discharge.",
        )
    return (
        shared,
        "Emergency and urgent admissions are unplanned; elective and same-day surgical ones are "
        f"planned. Observation stays are {options.observation_stays}.",
        "Patients are in the data because of an emergency or intensive care contact at any time, "
        "even a later one, which can inflate readmission.",
        "Birth is known to the year, and deaths for one year after the last discharge.",
    )


class _Export:
    """The files of one copy of MIMIC."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self.tables, self.options = _tables(folder), options
        self.ledger = Ledger()
        self.dates = DateReader.of(options, self.ledger)
        self.subgroups = [plain_name(name) for name in options.subgroups]

    def path(self, table: str) -> Path:
        if table not in self.tables:
            raise UserError(f"This copy of MIMIC has no {table} table. Add its file.")
        return only_file(self.tables[table])

    def table(
        self, table: str, required: list[str], optional: list[str]
    ) -> tuple[pl.DataFrame, str]:
        path = self.path(table)
        raw = read_table(path, required, optional, self.options, self.ledger, FEW_VALUES)
        ids = {new: as_id(raw[old], path.name) for new, old in IDS.items() if old in raw.columns}
        return raw.drop(IDS.values(), strict=False).with_columns(**ids), path.name

    def stays(self) -> pl.DataFrame:
        required = [*IDS.values(), "admittime", "dischtime", "admission_type", "admission_location"]
        optional = [
            "deathtime",
            "hospital_expire_flag",
            "discharge_location",
            *self.options.patient_columns,
        ]
        raw, file = self.table("admissions", required, optional)
        remedy = "Name it in --set unplanned_types=TYPE or --set planned_types=TYPE."
        stays = raw.with_columns(
            admitted=self.dates.read(raw["admittime"], file),
            discharged=self.dates.read(raw["dischtime"], file),
            type=as_choice(raw["admission_type"], stay_types(self.options), file, remedy),
            transfer=as_text(raw["admission_location"]).str.to_uppercase().is_in(TRANSFERS),
        )
        if "discharge_location" in raw.columns:
            went_to = as_text(raw["discharge_location"]).str.to_uppercase()
            stays = stays.with_columns(transfer_out=went_to.is_in(TRANSFERS_OUT))
        deaths = [pl.lit(None, stays["admitted"].dtype)]
        if "deathtime" in raw.columns:
            deaths.append(pl.lit(self.dates.read(raw["deathtime"], file)))
        if "hospital_expire_flag" in raw.columns:
            deaths.append(pl.when(as_flag(raw["hospital_expire_flag"], file)).then("discharged"))
        return stays.with_columns(died=pl.coalesce(deaths))

    def patients(self, stays: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
        """The patients, and whether they are MIMIC-IV's."""
        optional = ["dob", "anchor_age", "anchor_year", *self.options.patient_columns]
        raw, file = self.table("patients", ["subject_id", "gender", "dod"], optional)
        if fourth := {"anchor_age", "anchor_year"} <= set(raw.columns):
            year = as_integer(raw["anchor_year"], file) - as_integer(raw["anchor_age"], file)
            birth = pl.datetime(pl.lit(year), 7, 1)
        elif "dob" in raw.columns:
            birth = pl.lit(self.dates.read(raw["dob"], file, birth=True))
        else:
            raise UserError(f"{file} needs the column dob, or anchor_age and anchor_year.")
        at_admission = [name for name in self.subgroups if name not in (*raw.columns, "sex")]
        if absent := [name for name in at_admission if name not in stays.columns]:
            raise UserError(f"Neither patients nor admissions has the subgroup column {absent[0]}.")
        first = stays.group_by("patient_id").agg(
            pl.col("admitted", "died").min(),
            *(pl.col(name).sort_by("admitted").first() for name in at_admission),
        )
        patients = raw.with_columns(
            birth=birth, sex=as_sex(raw["gender"], file), dod=self.dates.read(raw["dod"], file)
        ).join(first, on="patient_id", how="left")
        masked = pl.col("admitted").dt.year() - pl.col("birth").dt.year() > 200
        self.ledger.note(patients, masked, f"age masked as 300 years, taken as {OLDEST_AGE}")
        oldest = pl.col("admitted").dt.offset_by(f"-{OLDEST_AGE}y")
        return patients.select(
            *dict.fromkeys(
                [
                    "patient_id",
                    "sex",
                    *self.subgroups,
                    *(n for n in self.options.feature_columns if n in raw.columns),
                ]
            ),
            birth=pl.when(masked).then(oldest).otherwise("birth"),
            death=pl.coalesce("died", "dod"),
        ), fourth

    def events(self, dropped_stays: pl.Series) -> pl.DataFrame:
        frames = [
            self._codes(kind, f"{stem}_icd")
            for kind, stem in CODE_TABLES.items()
            if f"{stem}_icd" in self.tables
        ]
        if self.options.medications and "prescriptions" in self.tables:
            frames.append(self._drugs())
        events = stacked(frames)
        dropped = pl.col("admission_id").is_in(dropped_stays.implode())
        events = self.ledger.drop(events, dropped, "event of a dropped stay")
        return self.ledger.drop(events, pl.col("code").is_null(), "event has no code")

    def _codes(self, kind: str, table: str) -> pl.DataFrame:
        raw, file = self.table(table, [*IDS.values(), "seq_num"], CODE_COLUMNS)
        rank = as_integer(raw.drop_in_place("seq_num"), file)
        coded = _with_code(raw, file)
        return coded.select(*STAY, "system", "code", kind=pl.lit(kind, CATEGORY), rank=rank)

    def _drugs(self) -> pl.DataFrame:
        raw, _ = self.table("prescriptions", [*IDS.values(), "drug_type", "drug"], [])
        carrier = pl.col("drug_type").is_in(["BASE", "ADDITIVE"])
        drugs = self.ledger.drop(raw, carrier, "prescription of a base or an additive")
        drugs = drugs.select(
            *STAY, system=pl.lit("drug", CATEGORY), code="drug", kind=pl.lit("medication", CATEGORY)
        )
        return drugs.with_columns(rank=pl.lit(None, pl.Int32))

    def names(self) -> pl.DataFrame:
        frames = [code_table("name")]
        for kind, stem in CODE_TABLES.items():
            if f"d_icd_{stem}" in self.tables:
                named = _with_code(*self.table(f"d_icd_{stem}", ["long_title"], CODE_COLUMNS))
                named = named.cast({"system": pl.String})
                code = spelled(pl.col("code"), pl.col("system"))
                frames.append(
                    named.select(kind=pl.lit(kind), system="system", code=code, name="long_title")
                )
        return pl.concat(frames).drop_nulls()


def _with_code(raw: pl.DataFrame, file: str) -> pl.DataFrame:
    if "icd9_code" in raw.columns:
        return raw.with_columns(code=as_text(raw["icd9_code"]), system=pl.lit("icd9", CATEGORY))
    if not {"icd_code", "icd_version"} <= set(raw.columns):
        raise UserError(f"{file} needs the column icd9_code, or icd_code and icd_version.")
    system = as_choice(
        raw.drop_in_place("icd_version"), {"9": "icd9", "10": "icd10"}, file, dtype=CATEGORY
    )
    return raw.with_columns(code=as_text(raw["icd_code"]), system=system)
