"""The CSV export of Synthea, MITRE's generator of synthetic patients."""

from datetime import timedelta
from pathlib import Path

import polars as pl

from deeprlib.records.clean import make_records
from deeprlib.records.codes import spelled, system_name
from deeprlib.records.dates import DateReader
from deeprlib.records.files import only_file, read_table, tables_in
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import KEYS, TIME, Ledger, Records
from deeprlib.records.values import as_sex, as_text

CODE_TABLES = {
    "conditions": ("diagnosis", "snomed"),
    "procedures": ("procedure", "snomed"),
    "medications": ("medication", "rxnorm"),
}
SETTINGS = {"inpatient": "inpatient", "emergency": "emergency", "wellness": "office"}
DEATH_CERTIFICATION = "308646001"
HISTORY_YEARS = 10
DAY = timedelta(days=1)
REMARKS = (
    "The patients are synthetic, and their readmission rates are not realistic.",
    "Synthea has no admission type. As a proxy, a stay is unplanned when it starts during an "
    "emergency visit or within a day of one.",
    "A condition is recorded once, when first diagnosed, so many stays have no diagnosis.",
    f"Observation starts {HISTORY_YEARS} years before death or the end of the data, which is as "
    "much as Synthea exports in full by default.",
)


def recognises(folder: Path) -> bool:
    return {"encounters", "conditions", "patients"} <= set(_tables(folder))


def read(folder: Path, options: ReadOptions) -> Records:
    tables = _tables(folder)
    ledger = Ledger()
    dates = DateReader.of(options, ledger)
    files = {"admissions": "encounters", "events": "conditions", "patients": "patients"}
    paths = {table: only_file(tables[name]) for table, name in files.items()}
    encounters = _encounters(paths["admissions"], options, ledger, dates)
    coded = pl.concat(
        _codes(only_file(tables[table]), kind, system, options, ledger, dates)
        for table, (kind, system) in CODE_TABLES.items()
        if table in tables and (options.medications or kind != "medication")
    )
    names = coded.select("kind", "system", spelled(pl.col("code"), pl.col("system")), "name")
    end = pl.lit(options.data_end or encounters["admitted"].max()).cast(TIME)
    return make_records(
        _events(coded.drop("name"), encounters),
        _stays(encounters),
        _patients(paths["patients"], end, options, ledger, dates),
        options=options,
        ledger=ledger,
        source="Synthea (MITRE)",
        files={table: path.name for table, path in paths.items()},
        remarks=REMARKS,
        names=names.drop_nulls().unique(KEYS, keep="first", maintain_order=True),
    )


def _tables(folder: Path) -> dict[str, list[Path]]:
    return tables_in(folder / "csv" if (folder / "csv").is_dir() else folder)


def _encounters(
    path: Path, options: ReadOptions, ledger: Ledger, dates: DateReader
) -> pl.DataFrame:
    required = ["id", "start", "stop", "patient", "encounterclass", "code"]
    raw = read_table(path, required, [], options, ledger)
    raw = ledger.drop(
        raw, pl.col("code").cast(pl.String) == DEATH_CERTIFICATION, "death certification"
    )
    kind = pl.col("encounterclass").str.to_lowercase()
    return raw.select(
        patient_id="patient",
        encounter="id",
        admitted=dates.read(raw["start"], path.name),
        discharged=dates.read(raw["stop"], path.name),
        setting=kind.replace_strict(SETTINGS, default="outpatient", return_dtype=pl.String),
    )


def _stays(encounters: pl.DataFrame) -> pl.DataFrame:
    encounters = encounters.sort("admitted")
    left = pl.coalesce("discharged", "admitted").cum_max().over("patient_id")
    emergencies = encounters.filter(setting="emergency").select("patient_id", "admitted", left=left)
    stays = encounters.filter(setting="inpatient").join_asof(
        emergencies, on="admitted", by="patient_id", check_sortedness=False
    )
    return stays.select(
        "patient_id",
        "admitted",
        "discharged",
        admission_id="encounter",
        unplanned=(pl.col("admitted") - pl.col("left") <= DAY).fill_null(False),
    )


def _codes(
    path: Path, kind: str, usual: str, options: ReadOptions, ledger: Ledger, dates: DateReader
) -> pl.DataFrame:
    optional = ["start", "date", "system", "description"]  # early versions have DATE for START
    raw = read_table(path, ["patient", "encounter", "code"], optional, options, ledger)
    absent = pl.Series([None] * raw.height, dtype=pl.String)
    given = {name: raw.get_column(name, default=absent) for name in optional}
    start = given["start" if "start" in raw.columns else "date"]
    stated = pl.lit(as_text(given["system"])).str.to_lowercase()
    # Newer versions name the system, some of them by its address.
    snomed = pl.when(stated.str.contains("snomed")).then(pl.lit("snomed"))
    system = snomed.otherwise(system_name(stated.str.extract(r"([^/]+)/?$")))
    return raw.with_columns(
        patient_id="patient",
        code=as_text(raw["code"]),
        time=dates.read(start, path.name),
        kind=pl.lit(kind),
        system=system.fill_null(usual),
        name=as_text(given["description"]),
    ).select("patient_id", "encounter", "time", *KEYS, "name")


def _events(coded: pl.DataFrame, encounters: pl.DataFrame) -> pl.DataFrame:
    """Codes with their encounters, and a row with no code for each visit that has none."""
    keys = ["patient_id", "encounter"]
    events = coded.join(encounters, on=keys, how="full", coalesce=True, maintain_order="left_right")
    # A renewed prescription can cite an encounter long past, when it was not yet known.
    during = (pl.col("time") <= pl.col("discharged") + DAY).fill_null(True)
    in_stay = (pl.col("setting") == "inpatient").fill_null(False)
    return events.filter(pl.col("code").is_not_null() | ~in_stay).select(
        "patient_id",
        *KEYS,
        time=pl.max_horizontal("time", "admitted"),
        admission_id=pl.when(during, in_stay).then("encounter"),
        visit_id=pl.when(during, ~in_stay).then("encounter"),
        setting=pl.when(during).then("setting"),
    )


def _patients(
    path: Path, end: pl.Expr, options: ReadOptions, ledger: Ledger, dates: DateReader
) -> pl.DataFrame:
    subgroups = options.patient_columns
    required = ["id", "birthdate", "deathdate", "gender", *subgroups]
    raw = read_table(path, required, [], options, ledger)
    exported_from = pl.min_horizontal("death", end).dt.offset_by(f"-{HISTORY_YEARS}y")
    return raw.select(
        *subgroups,
        patient_id="id",
        birth=dates.read(raw["birthdate"], path.name, birth=True),
        death=dates.read(raw["deathdate"], path.name),
        sex=as_sex(raw["gender"], path.name),
    ).with_columns(observed_from=pl.max_horizontal("birth", exported_from), observed_to=end)
