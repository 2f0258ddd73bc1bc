"""AHRQ's Medical Expenditure Panel Survey: the years with ICD-9 codes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.column_map import one_row_a_code
from deeprlib.records.files import only_file, read_table, tables_in
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import meps_people as people
from deeprlib.records.tables import Ledger, Records, conform
from deeprlib.records.values import as_integer, as_text

SOURCE = "the Medical Expenditure Panel Survey (Agency for Healthcare Research and Quality)"
VISIT_FILES = {"e": ("er", "emergency"), "f": ("op", "outpatient"), "g": ("ob", "office")}
PERSON = ["panel", "dupersid"]
PATIENT_ID = pl.format("{}-{}", "panel", "dupersid").alias("patient_id")  # ids recur across panels
KEEP_ONLY = "Keep only MEPS files from 2015 or earlier in the folder."
# Where a whole year has no days. After a leap year, a window of 365 days would miss 31 December.
MONTH_END = 28
REMARKS = (
    "A stay counts as unplanned if it began in the emergency room.",
    "A disease's onset is the day on which it was first recorded, at a visit or in an interview.",
    "Observation ends with a person's last year in the files, unless they give an earlier day.",
)


def recognises(folder: Path) -> bool:
    return any(re.fullmatch(r"h\d+d", name) for name in tables_in(folder))


def read(folder: Path, options: ReadOptions) -> Records:
    ledger, tables = Ledger(), {k: v for k, v in tables_in(folder).items() if re.match(r"h\d", k)}
    conditions, full_years = [], []
    for path in (only_file(paths) for name, paths in tables.items() if name[1:].isdigit()):
        numbers = ["condrn", *people.FULL_YEAR_COLUMNS]
        rows = _read(path, [], ["icd9codx", "condidx"], options, ledger, numbers)
        if {"condrn", "icd9codx"} <= set(rows.columns):
            conditions.append(people.with_survey_year(rows.rename({"icd9codx": "code"})))
        elif "sex" in rows.columns and any(name.startswith("age") for name in rows.columns):
            full_years.append(people.full_year(rows))
        else:
            raise UserError(f"{path.name} has neither ICD-9 conditions nor ages. {KEEP_ONLY}")
    listed = pl.concat(conditions, how="diagonal") if conditions else None

    stays, events, files, dayless = [], [], defaultdict[str, set[int]](set), set()
    for name, paths in tables.items():
        if not (match := re.fullmatch(r"(h\d+)([d-g])", name)):
            continue
        path, kind = only_file(paths), match[2]
        if kind == "d":
            rows, year = _read_stays(path, options, ledger)
            prefix, keys = "ip", ["patient_id", "admission_id"]
            stays.append(rows.select(*keys, "admitted", "discharged", "unplanned"))
            dayless |= set() if rows["has_days"].any() else {year}
        else:
            prefix, keys = VISIT_FILES[kind][0], ["patient_id", "time", "visit_id", "setting"]
            rows, year = _read_visits(path, *VISIT_FILES[kind], options, ledger)
        files[kind].add(year)
        if set(_code_columns(prefix)) & set(rows.columns):
            coded = _codes(rows, prefix, keys)
        else:
            coded = _linked(rows, keys, path, tables.get(f"{match[1]}if1"), listed, options, ledger)
        events.append(coded)
        if kind != "d":
            events.append(rows.select(keys).join(coded, on="visit_id", how="anti"))

    admissions = pl.concat(stays)
    everything = pl.concat([conform("events", frame) for frame in events])
    if listed is not None:
        files["conditions"] = set(listed["year"])
        began = everything.join(admissions, ["patient_id", "admission_id"], "left")
        dated = began.with_columns(time=pl.coalesce("time", "admitted")).drop_nulls("time")
        everything = pl.concat([everything, conform("events", people.reported(listed, dated))])
    ids = pl.concat([everything["patient_id"], admissions["patient_id"]]).unique()
    remark = f"From {min(dayless, default=0)} stays have no day, so they serve for onset only."
    records = make_records(
        everything.with_columns(system=pl.lit("icd9")),
        admissions,
        people.patients(ids, files, full_years, ledger),
        options=options.model_copy(update={"restore_zeros": True}),  # categories have no dot
        ledger=ledger,
        source=SOURCE,
        remarks=(*REMARKS, remark) if dayless else REMARKS,
    )
    return replace(records, stays_dated_to=date(min(dayless) - 1, 12, 31)) if dayless else records


def _read(
    path: Path,
    required: list[str],
    texts: list[str],
    options: ReadOptions,
    ledger: Ledger,
    optional: Sequence[str] = (),
) -> pl.DataFrame:
    """One file's numbers, and any of `texts`. Negative values mean missing."""
    raw = read_table(path, [*PERSON, *required], [*texts, *optional], options, ledger)
    texts = [name for name in texts if name in raw.columns]
    numbers = [name for name in (*required, *optional) if name in raw.columns]
    frame = pl.DataFrame(
        [as_text(raw[name]) for name in ["dupersid", *texts]]
        + [as_integer(raw[name], path.name) for name in ["panel", *numbers]]
    )
    return frame.select(
        PATIENT_ID,
        "panel",
        *(pl.when(pl.col(name) >= 0).then(name) for name in numbers),
        *(pl.when(~pl.col(name).str.starts_with("-")).then(name) for name in texts),
    )


def _linked(
    rows: pl.DataFrame,
    keys: list[str],
    path: Path,
    links: list[Path] | None,
    conditions: pl.DataFrame | None,
    options: ReadOptions,
    ledger: Ledger,
) -> pl.DataFrame:
    """From 2013 an event has no codes of its own, but is linked to conditions."""
    coded = pl.DataFrame()
    if links and conditions is not None and "condidx" in conditions and "evntidx" in rows:
        pairs = _read(only_file(links), [], ["evntidx", "condidx"], options, ledger)
        codes = conditions.select("patient_id", "condidx", "code").drop_nulls().unique()
        coded = rows.join(pairs, ["patient_id", "evntidx"]).join(codes, ["patient_id", "condidx"])
    if coded.is_empty():
        raise UserError(
            f"{path.name} has no ICD-9 code columns. Add that year's file of conditions, and its "
            f"file of links, whose name ends in if1. {KEEP_ONLY}"
        )
    coded = coded.sort("condidx", "code").unique([*keys, "code"], keep="first", maintain_order=True)
    rank = pl.int_range(1, pl.len() + 1).over(keys)
    return coded.select(*keys, "code", kind=pl.lit("diagnosis"), rank=rank)


def _code_columns(prefix: str) -> list[str]:
    return [f"{prefix}{kind}{rank}x" for kind in ("icd", "pro") for rank in range(1, 5)]


def _date(prefix: str, day: pl.Expr) -> pl.Expr:
    """Null for a missing part or an impossible date."""
    text = pl.format("{}-{}-{}", f"{prefix}yr", f"{prefix}mm", day)
    return text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _read_stays(path: Path, options: ReadOptions, ledger: Ledger) -> tuple[pl.DataFrame, int]:
    """The stays of one file, and the survey year that it covers."""
    numbers = ["ipbegyr", "ipbegmm", "ipendyr", "ipendmm", "numnighx", "emerroom"]
    days = ["ipbegdd", "ipenddd"]
    stays = _read(path, numbers, [*_code_columns("ip"), "evntidx"], options, ledger, days)
    stays = stays.with_columns(has_days=set(days) <= set(stays.columns))
    stays = stays.with_columns(pl.lit(None).alias(day) for day in days if day not in stays.columns)
    year = stays["ipendyr"].drop_nulls().mode().max()
    stays = stays.with_columns(admission_id=pl.format(f"{path.name}:{{}}", pl.row_index()))
    nights = pl.duration(days="numnighx")
    start, end = _date("ipbeg", pl.col("ipbegdd")), _date("ipend", pl.col("ipenddd"))
    admitted = pl.coalesce(start, end - nights, _date("ipbeg", pl.lit(15)))
    discharged = pl.coalesce(end, admitted + nights, _date("ipend", pl.lit(15)))
    inferred = (start.is_null() | end.is_null()) & admitted.is_not_null()
    ledger.note(stays, inferred, "stay dated from its nights, or from the 15th of its month")
    ledger.note(
        stays,
        pl.col("emerroom").is_null(),
        "stay that may have begun in the emergency room, taken as planned",
    )
    return stays.select(
        "patient_id",
        "admission_id",
        pl.col("^(ipicd.*|ippro.*|evntidx|has_days)$"),
        admitted=admitted,
        # An end that is not known is not a stay still open.
        discharged=discharged.fill_null(admitted),
        unplanned=pl.col("emerroom").eq_missing(1),
    ), year  # type: ignore[return-value]


def _read_visits(
    path: Path, prefix: str, setting: str, options: ReadOptions, ledger: Ledger
) -> tuple[pl.DataFrame, int]:
    """The visits of one file, and the survey year that it covers."""
    stem, texts = f"{prefix}date", [*_code_columns(prefix), "evntidx"]
    visits = _read(path, [f"{stem}yr", f"{stem}mm"], texts, options, ledger, [f"{stem}dd"])
    has_days = f"{stem}dd" in visits.columns
    exact = _date(stem, pl.col(f"{stem}dd") if has_days else pl.lit(None, pl.Int32))
    # The month's last day is the first on which such a visit has surely happened.
    late = _date(stem, pl.lit(MONTH_END))
    visits = visits.with_columns(
        time=exact.fill_null(late.dt.month_end() if has_days else late),
        visit_id=pl.format(f"{path.name}:{{}}", pl.row_index()),
        setting=pl.lit(setting),
    )
    visits = ledger.drop(visits, pl.col("time").is_null(), "visit has no month or year")
    ledger.note(visits, exact.is_null(), "visit with no day, dated at its month's end")
    return visits, visits[f"{stem}yr"].mode().max()  # type: ignore[return-value]


def _codes(wide: pl.DataFrame, prefix: str, keys: list[str]) -> pl.DataFrame:
    """One row for each code in columns such as IPICD2X, the second diagnosis."""
    patterns = {"diagnosis": [f"{prefix}icd*x"], "procedure": [f"{prefix}pro*x"]}
    return one_row_a_code(wide, keys, patterns)
