"""CMS's Data Entrepreneurs' Synthetic Public Use File (DE-SynPUF), one sample or several."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl
import yaml

from deeprlib.errors import UserError
from deeprlib.paths import DATA
from deeprlib.records.clean import make_records
from deeprlib.records.column_map import code_columns, one_row_a_code
from deeprlib.records.dates import DateReader
from deeprlib.records.files import data_files, only_file, read_table
from deeprlib.records.options import ColumnMap, ReadOptions, plain_name
from deeprlib.records.readers.wide import coded_events, read_rows
from deeprlib.records.stays import STAY
from deeprlib.records.tables import Ledger, Records
from deeprlib.records.values import as_choice, as_text

NAME = re.compile(
    r"de1_0_(\d{4}).*_(beneficiary|inpatient|outpatient|carrier|prescription)_.*sample_(\d+[ab]?)"
)
YEARS = {2008, 2009, 2010}
CARRIER_CODES = {"diagnosis": ["ICD9_DGNS_CD_*", "LINE_ICD9_DGNS_CD_*"]}
REMARKS = (
    "The claims are synthetic, and CMS warns that they support little inference.",
    "Claims have no admission type, source or clock time: readmission is all-cause, and stays "
    "are linked only when one starts by the day another ends.",
    "Procedure columns after the first hold diagnosis codes, and are read as diagnoses.",
    "Claims thin out in the last year, and gaps in a beneficiary's cover are not allowed for.",
)


def recognises(folder: Path) -> bool:
    return bool(_files(folder))


def read(folder: Path, options: ReadOptions) -> Records:
    files = _files(folder)
    if "inpatient" not in files:
        raise UserError(f"{folder} has no Inpatient_Claims file of DE-SynPUF. Add it.")
    ledger = Ledger()
    dates = DateReader.of(options, ledger)
    settings = yaml.safe_load((DATA / "column_maps" / "de_synpuf.yml").read_bytes())
    columns = ColumnMap(**settings["columns"])
    rows = read_rows(files["inpatient"], columns, ["segment"], options, ledger, dates)
    # A later segment adds its codes to the claim, but not its dates.
    later = ~pl.struct(STAY).is_first_distinct()
    stays = ledger.drop(rows.sort("segment"), later, "later segment of a claim, joined to it")
    ids = stays["patient_id"]

    outpatient_codes = {"diagnosis": columns.diagnoses, "procedure": columns.procedures}
    events = [coded_events(rows, columns).with_columns(system=pl.lit("icd9"))]
    for table, setting, codes in (
        ("outpatient", "outpatient", outpatient_codes),
        ("carrier", "office", CARRIER_CODES),
    ):
        for path in files.get(table, []):
            raw = _read(path, ["clm_id", "clm_thru_dt"], _all(codes), ids, options, ledger)
            events.append(_visits(raw, dates.read(raw["clm_thru_dt"], path.name), setting, codes))
    for path in files.get("prescription", []) if options.medications else []:
        raw = _read(path, ["srvc_dt", "prod_srvc_id"], [], ids, options, ledger)
        drugs = raw.select("patient_id", code=as_text(raw["prod_srvc_id"]), system=pl.lit("ndc"))
        time = dates.read(raw["srvc_dt"], path.name)
        events.append(drugs.with_columns(time=time, kind=pl.lit("medication")))

    summaries = files.get("beneficiary", [])
    people = [_beneficiaries(path, ids, options, ledger, dates) for path in summaries]
    remarks = list(REMARKS)
    if unknown := sorted(YEARS - set(map(_year, summaries))):
        years = " and ".join(map(str, unknown))
        remarks.append(f"There is no beneficiary file for {years}, so deaths then are unknown.")
    return make_records(
        pl.concat(events, how="diagonal"),
        stays.select(*STAY, "admitted", "discharged"),
        _one_row_each(pl.concat(people)) if people else None,
        options=options,
        ledger=ledger,
        source="DE-SynPUF (Centers for Medicare & Medicaid Services)",
        files=dict.fromkeys(("events", "admissions"), files["inpatient"][0].name),
        remarks=tuple(remarks),
    )


def _files(folder: Path) -> dict[str, list[Path]]:
    """Files by table. Some downloads have a suffix, such as ` - Copy`, after the sample."""
    copies: dict[tuple[str, ...], list[Path]] = {}
    for path in data_files(folder):
        if match := NAME.search(plain_name(path.name)):
            copies.setdefault(match.groups(), []).append(path)
    files: dict[str, list[Path]] = {}
    for (_, table, _), paths in copies.items():
        files.setdefault(table, []).append(only_file(paths))
    return files


def _year(path: Path) -> int:
    return int(NAME.findall(plain_name(path.name))[0][0])


def _all(codes: Mapping[str, Iterable[str]]) -> list[str]:
    return code_columns(pattern for patterns in codes.values() for pattern in patterns)


def _read(
    path: Path,
    required: list[str],
    optional: list[str],
    admitted: pl.Series,
    options: ReadOptions,
    ledger: Ledger,
) -> pl.DataFrame:
    raw = read_table(path, ["desynpuf_id", *required], optional, options, ledger)
    if raw.height and not raw["desynpuf_id"].is_in(admitted.implode()).any():
        raise UserError(
            f"{path.name} shares no DESYNPUF_ID with the inpatient claims, so it is from another "
            "sample. Remove it, or download the right one."
        )
    return raw.rename({"desynpuf_id": "patient_id"})


def _visits(
    claims: pl.DataFrame, time: pl.Series, setting: str, codes: Mapping[str, Iterable[str]]
) -> pl.DataFrame:
    """Each claim's distinct codes, dated at its last day, by when they were surely known."""
    keys = ["patient_id", "visit_id", "time"]
    claims = claims.with_columns(visit_id=as_text(claims["clm_id"]), time=time)
    claims = claims.with_columns(pl.col("time").max().over("visit_id"))  # later segments have none
    coded = one_row_a_code(claims, keys, codes)
    coded = coded.unique(["visit_id", "kind", "code"], keep="first", maintain_order=True)
    bare = claims.select(keys).join(coded, on="visit_id", how="anti").unique(maintain_order=True)
    visits = pl.concat([coded, bare], how="diagonal")
    return visits.with_columns(setting=pl.lit(setting), system=pl.lit("icd9"))


def _beneficiaries(
    path: Path, admitted: pl.Series, options: ReadOptions, ledger: Ledger, dates: DateReader
) -> pl.DataFrame:
    subgroups = options.patient_columns
    required = ["bene_birth_dt", "bene_death_dt", "bene_sex_ident_cd", *subgroups]
    raw = _read(path, required, [], admitted, options, ledger)
    return raw.select(
        "patient_id",
        *subgroups,
        birth=dates.read(raw["bene_birth_dt"], path.name, birth=True),
        death=dates.read(raw["bene_death_dt"], path.name),
        sex=as_choice(raw["bene_sex_ident_cd"], {"1": "M", "2": "F"}, path.name),
        observed_from=pl.datetime(min(YEARS), 1, 1),
    )


def _one_row_each(years: pl.DataFrame) -> pl.DataFrame:
    return years.group_by("patient_id").agg(pl.all().first(ignore_nulls=True))
