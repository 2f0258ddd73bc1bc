"""The Medical Event Data Standard, as written by MIMIC_IV_MEDS or, from OMOP, by meds_etl."""

import re
from collections.abc import Collection
from datetime import time, timedelta
from pathlib import Path

import polars as pl

from deeprlib.records.clean import make_records
from deeprlib.records.codes import normalise_codes
from deeprlib.records.options import ReadOptions, plain_name
from deeprlib.records.readers import meds_files
from deeprlib.records.readers.meds_files import BIRTH, DEATH
from deeprlib.records.readers.meds_stays import (
    VISIT_CONCEPTS,
    openings,
    paired_stays,
    place_in_stays,
    starts_with,
)
from deeprlib.records.readers.omop_codes import icd_part
from deeprlib.records.readers.omop_visits import place_in_visits, sort_visits
from deeprlib.records.tables import Ledger, Records
from deeprlib.records.values import as_id, refuse

SOURCE = "a data set in the Medical Event Data Standard (MEDS)"
SEX = r"(?i)^(?:gender|sex)//?([FM])(?:e?m?ale)?$"
SYSTEM_AND_CODE = r"^(?:(?<system>(?:ICD\W*)?(?:9|10)[-A-Z]*|SNOMED|CPT4?)//?)?(?<code>.+)$"
VOCABULARY_KINDS = {
    "SNOMED": "diagnosis",
    "CPT4": "procedure",
    "HCPCS": "procedure",
    "RxNorm": "medication",
    "RxNorm Extension": "medication",
    "NDC": "medication",
}
TABLE_KINDS = {"condition": "diagnosis", "procedure": "procedure", "drug": "medication"}
CODE = pl.col("code")


def recognises(path: Path) -> bool:
    return bool(meds_files.shards_in(path))


def read(path: Path, options: ReadOptions) -> Records:
    ledger, shards = Ledger(), meds_files.shards_in(path)
    file = shards[0].name if len(shards) == 1 else "data/*.parquet"
    scan = meds_files.scan_events(shards)
    counts, subjects = pl.collect_all(
        [scan.group_by("code").len(), scan.select("subject").unique()], engine="streaming"
    )
    counts = counts.sort("len", "code", descending=True)
    meanings = _meanings(counts.drop_nulls("code"), options)
    if meanings.filter(kind="diagnosis").is_empty():
        problem = (
            "is the commonest code, and no code is known as a diagnosis. Say how diagnoses "
            "start, as in --set diagnosis_codes=DX for DX//ICD10//I50."
        )
        raise refuse(file, "code", counts["code"].first(), problem)

    traits = {plain_name(name): f"(?i)^{re.escape(name)}//?(.+)$" for name in options.subgroups}
    traits.pop("sex", None)
    is_visit = CODE.is_in(list(VISIT_CONCEPTS)) | CODE.str.contains(
        "^(Visit|CMS Place of Service)/"
    )
    is_visit |= openings(options)
    wanted = is_visit | starts_with(options.discharge_codes) | CODE.is_in([*BIRTH, *DEATH])
    wanted |= pl.any_horizontal(CODE.str.contains(shape) for shape in (SEX, *traits.values()))
    wanted |= CODE.is_in(meanings["spelled"].implode())
    used = counts.filter(wanted)
    if unused := int(counts["len"].sum()) - int(used["len"].sum()):
        ledger.dropped["row is not a stay, diagnosis, procedure or prescription"] = unused
    rows = meds_files.load_events(
        scan.filter(CODE.is_in(used["code"].implode())), file, options, ledger
    )

    with_ends = rows.filter(is_visit)["end"].count() > 0 or "visit" in rows["table"]
    if with_ends:
        rows = rows.with_columns(_bare_dates_restored("time"), _bare_dates_restored("end"))
    events = _events(rows, meanings, ledger)
    names = events.select("spelled", "kind", "system", "code").unique()
    names = names.join(
        meds_files.descriptions(path), left_on="spelled", right_on="code", how="left"
    )
    events = events.drop("spelled")
    if with_ends:
        stays, others, remarks = _visits(rows.filter(is_visit), options, file, ledger)
        events = place_in_visits(events, stays, others, ledger)
    else:
        stays, remarks = paired_stays(rows, options, file, ledger)
        events, stays = place_in_stays(events, stays, ledger)

    patients = _patients(as_id(subjects["subject"], file), rows, traits)
    if (splits := meds_files.stated_splits(path)) is not None:
        patients = patients.join(splits.unique(), on="patient_id", how="left")
        remarks += ("Patients are split for training, validation and testing as the data says.",)
    return make_records(
        events,
        stays,
        patients,
        options=options,
        ledger=ledger,
        source=SOURCE,
        files={"events": file, "admissions": file, "patients": "subject_splits.parquet"},
        remarks=remarks,
        names=normalise_codes(names, options, file).drop_nulls().drop("spelled").sort(pl.all()),
    )


def _meanings(codes: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """`spelled, kind, system, code, by_table` for each code that is a word."""

    def prefixed(kind: str, prefixes: Collection[str]) -> pl.DataFrame:
        choices = "|".join(re.escape(prefix.rstrip("/")) for prefix in prefixes)
        rest = CODE.str.extract(f"^(?:{choices})//?(.+)$")
        # A drug's name, such as 10/325 TABLET, starts with no system.
        parts = rest.str.extract_groups(SYSTEM_AND_CODE).struct
        drug = kind == "medication"
        return codes.filter(rest.is_not_null()).select(
            spelled="code",
            kind=pl.lit(kind),
            system=pl.lit(None, pl.String) if drug else parts["system"],
            code=rest if drug else parts["code"],
            by_table=False,
        )

    found = [prefixed(kind, getattr(options, f"{kind}_codes")) for kind in TABLE_KINDS.values()]
    vocabulary = CODE.str.extract(r"^([^/]+)/")
    usual = vocabulary.replace_strict(VOCABULARY_KINDS, default=None)
    found.append(
        codes.filter(~CODE.is_in([*BIRTH, *DEATH])).select(
            spelled="code",
            kind=icd_part(vocabulary, 0).fill_null(usual),
            system=icd_part(vocabulary, 1).fill_null(vocabulary),
            code=CODE.str.extract(r"^[^/]+//?([\w.-]+)$"),  # not a description
            by_table=vocabulary == "SNOMED",
        )
    )
    words = pl.concat(found).drop_nulls(["kind", "code"]).unique("spelled", keep="first")
    return words if options.medications else words.filter(pl.col("kind") != "medication")


def _events(rows: pl.DataFrame, meanings: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """SNOMED names things of every kind, so the OMOP table that a row came from decides."""
    events = rows.rename({"code": "spelled"}).join(meanings, on="spelled", maintain_order="left")
    table = pl.col("table").str.extract(r"^([a-z]+)")
    origin = table.replace_strict(TABLE_KINDS, default=None)
    kind = pl.when("by_table", table.is_not_null()).then(origin).otherwise("kind")
    events = events.with_columns(kind=kind)
    events = ledger.drop(events, pl.col("kind").is_null(), "SNOMED code of another kind")
    # MEDS gives a static fact no time.
    prevalent = pl.col("time").is_null() & pl.col("visit_id").is_null()
    return events.select(pl.exclude("table", "by_table", "end"), prevalent=prevalent)


def _bare_dates_restored(column: str) -> pl.Expr:
    """meds_etl moves a bare date to its last second, which would pass for a clock time."""
    moment = pl.col(column)
    moved = moment.dt.time() == time(23, 59, 59)
    return pl.when(moved).then(moment - timedelta(days=1, seconds=-1)).otherwise(moment)


def _visits(
    rows: pl.DataFrame, options: ReadOptions, file: str, ledger: Ledger
) -> tuple[pl.DataFrame, pl.DataFrame, tuple[str, ...]]:
    """Visits that carry their own `end` follow OMOP's rules."""
    ward_move = pl.col("table") == "visit_detail"
    rows = ledger.drop(rows, ward_move, "row is a part of a visit")
    rows = rows.with_columns(
        admission_id=pl.col("visit_id").fill_null(pl.format("row {}", pl.row_index())),
        concept=CODE.replace(VISIT_CONCEPTS),
    )
    # meds_etl writes where the patient went as a second row of the visit, dated at its end.
    place = ~CODE.str.contains("^Visit/(IP|ERIP|ER|OP)$")
    went = pl.len() > 1
    visits = (
        rows.sort("time", place, "code")
        .group_by("patient_id", "admission_id", maintain_order=True)
        .agg(
            pl.col("concept").first(),
            admitted=pl.col("time").first(),
            discharged=pl.col("end").max().fill_null(pl.when(went).then(pl.col("time").last())),
            went_to=pl.when(went).then(pl.col("concept").last()),
            from_emergency=False,
        )
    )

    def concepts(prefixes: Collection[str]) -> list[str]:
        present = rows.filter(starts_with(prefixes))["code"].unique()
        return [VISIT_CONCEPTS.get(code, code) for code in [*present, *prefixes]]

    inpatient, unplanned = concepts(options.admission_codes), concepts(options.unplanned_codes)
    where = file, "code", "admission_codes", "unplanned_codes"
    return sort_visits(visits, inpatient, unplanned, where)


def _patients(ids: pl.Series, rows: pl.DataFrame, traits: dict[str, str]) -> pl.DataFrame:
    def first(shape: str) -> pl.Expr:
        return CODE.str.extract(shape).drop_nulls().first()

    facts = rows.group_by("patient_id").agg(
        birth=pl.col("time").filter(CODE.is_in(BIRTH)).min(),
        death=pl.col("time").filter(CODE.is_in(DEATH)).min(),
        sex=first(SEX).str.to_uppercase(),
        **{name: first(shape) for name, shape in traits.items()},
    )
    return ids.to_frame("patient_id").join(facts, on="patient_id", how="left")
