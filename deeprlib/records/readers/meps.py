"""AHRQ's Medical Expenditure Panel Survey: event and condition files with ICD-9 codes."""

import re
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.column_map import one_row_a_code
from deeprlib.records.files import only_file, read_table, tables_in
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import Ledger, Records, conform
from deeprlib.records.values import as_integer, as_text

SOURCE = "the Medical Expenditure Panel Survey (Agency for Healthcare Research and Quality)"
VISIT_FILES = {"e": ("er", "emergency"), "f": ("op", "outpatient"), "g": ("ob", "office")}
PERSON = ["panel", "dupersid"]
PATIENT_ID = pl.format("{}-{}", "panel", "dupersid").alias("patient_id")  # ids recur across panels
PANEL_ZERO_YEAR = 1995


def recognises(folder: Path) -> bool:
    return any(re.fullmatch(r"h\d+d", name) for name in tables_in(folder))


def read(folder: Path, options: ReadOptions) -> Records:
    ledger = Ledger()
    stays, events, conditions, years = [], [], [], set()
    for name, paths in tables_in(folder).items():
        if not (match := re.fullmatch(r"h\d+([d-g]?)", name)):
            continue
        path = only_file(paths)
        if match[1] == "d":
            admissions, year = _read_stays(path, options, ledger)
            stays.append(admissions)
            events.append(_codes(admissions, "ip", ["patient_id", "admission_id"]))
            years.add(year)
        elif match[1]:
            events.append(_read_visits(path, *VISIT_FILES[match[1]], options, ledger))
        else:
            conditions.append(_read(path, ["condrn"], ["icd9codx"], options, ledger))
    dated = pl.concat([conform("events", frame) for frame in events])
    everything = pl.concat([dated, *(_prevalent(conditions, dated))])
    admissions = pl.concat([frame.select(pl.exclude("^ip.*$", "panel")) for frame in stays])
    ids = pl.concat([everything["patient_id"], admissions["patient_id"]]).unique()
    return make_records(
        everything.with_columns(system=pl.lit("icd9")),
        admissions,
        _observation(ids, years),
        options=options.model_copy(update={"restore_zeros": True}),  # categories have no dot
        ledger=ledger,
        source=SOURCE,
    )


def _read(
    path: Path, numbers: list[str], codes: list[str], options: ReadOptions, ledger: Ledger
) -> pl.DataFrame:
    """One file, in which negative values mean missing."""
    raw = read_table(path, [*PERSON, *numbers], codes, options, ledger)
    codes = [name for name in codes if name in raw.columns]
    if not codes:
        raise UserError(
            f"{path.name} has no ICD-9 code columns. Keep only MEPS event and condition files "
            "from 2012 or earlier in the folder."
        )
    frame = pl.DataFrame(
        [as_text(raw[name]) for name in ["dupersid", *codes]]
        + [as_integer(raw[name], path.name) for name in ["panel", *numbers]]
    )
    return frame.select(
        PATIENT_ID,
        "panel",
        pl.when(pl.col(numbers) >= 0).then(pl.col(numbers)),
        pl.when(~pl.col(codes).str.starts_with("-")).then(pl.col(codes)),
    )


def _code_columns(prefix: str) -> list[str]:
    return [f"{prefix}{kind}{rank}x" for kind in ("icd", "pro") for rank in range(1, 5)]


def _date(prefix: str, day: pl.Expr) -> pl.Expr:
    """Null for a missing part or an impossible date."""
    text = pl.format("{}-{}-{}", f"{prefix}yr", f"{prefix}mm", day)
    return text.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _read_stays(path: Path, options: ReadOptions, ledger: Ledger) -> tuple[pl.DataFrame, int]:
    """The stays of one file, and the survey year that it covers."""
    dates = [f"ip{end}{part}" for end in ("beg", "end") for part in ("yr", "mm", "dd")]
    stays = _read(path, [*dates, "numnighx", "emerroom"], _code_columns("ip"), options, ledger)
    year = stays["ipendyr"].drop_nulls().mode().max()
    stays = stays.with_columns(admission_id=pl.format(f"{path.name}:{{}}", pl.row_index()))
    nights = pl.duration(days="numnighx")
    start, end = _date("ipbeg", pl.col("ipbegdd")), _date("ipend", pl.col("ipenddd"))
    admitted = pl.coalesce(start, end - nights, _date("ipbeg", pl.lit(15)))
    discharged = pl.coalesce(end, admitted + nights, _date("ipend", pl.lit(15)))
    inferred = (start.is_null() | end.is_null()) & admitted.is_not_null()
    ledger.note(stays, inferred, "stay dated from its nights, or from the 15th of its month")
    ledger.note(stays, pl.col("emerroom").is_null(), "stay of unknown route, taken as planned")
    return stays.select(
        "patient_id",
        "admission_id",
        pl.col("^ip(icd|pro).*$"),
        admitted=admitted,
        # An end that is not known is not a stay still open.
        discharged=discharged.fill_null(admitted),
        unplanned=pl.col("emerroom").eq_missing(1),
    ), year  # type: ignore[return-value]


def _read_visits(
    path: Path, prefix: str, setting: str, options: ReadOptions, ledger: Ledger
) -> pl.DataFrame:
    stem = f"{prefix}date"
    dates = [f"{stem}{part}" for part in ("yr", "mm", "dd")]
    visits = _read(path, dates, _code_columns(prefix), options, ledger)
    exact = _date(stem, pl.col(f"{stem}dd"))
    # The month's last day is the first on which such a visit has surely happened.
    visits = visits.with_columns(
        time=exact.fill_null(_date(stem, pl.lit(1)).dt.month_end()),
        visit_id=pl.format(f"{path.name}:{{}}", pl.row_index()),
        setting=pl.lit(setting),
    )
    visits = ledger.drop(visits, pl.col("time").is_null(), "visit has no month or year")
    ledger.note(visits, exact.is_null(), "visit with no day, dated at its month's end")
    keys = ["patient_id", "time", "visit_id", "setting"]
    coded = _codes(visits, prefix, keys)
    bare = visits.select(keys).join(coded, on="visit_id", how="anti")
    return pl.concat([coded, bare], how="diagonal")


def _codes(wide: pl.DataFrame, prefix: str, keys: list[str]) -> pl.DataFrame:
    """One row for each code in columns such as IPICD2X, the second diagnosis."""
    patterns = {"diagnosis": [f"{prefix}icd*x"], "procedure": [f"{prefix}pro*x"]}
    return one_row_a_code(wide, keys, patterns)


def _prevalent(conditions: list[pl.DataFrame], dated: pl.DataFrame) -> list[pl.DataFrame]:
    """Conditions there at the first interview, or never seen on an event, have no onset date."""
    if not conditions:
        return []
    listed = pl.concat(conditions).rename({"icd9codx": "code"}).drop_nulls("code")
    keys = ["patient_id", "code"]
    undated = listed.join(dated.filter(kind="diagnosis").select(keys), on=keys, how="anti")
    known = pl.concat([listed.filter(condrn=1), undated]).select(keys).unique().sort(keys)
    return [conform("events", known.with_columns(prevalent=True))]


def _observation(ids: pl.Series, years: set[int]) -> pl.DataFrame:
    """A panel's two years, cut to those for which there is a file of stays."""
    first = pl.col("patient_id").str.extract(r"^(\d+)").cast(pl.Int32) + PANEL_ZERO_YEAR
    start = pl.when(first.is_in(years)).then(first).otherwise(first + 1)
    stop = pl.when((first + 1).is_in(years)).then(first + 1).otherwise(first)
    return ids.to_frame().with_columns(
        observed_from=pl.datetime(start, 1, 1), observed_to=pl.datetime(stop, 12, 31)
    )
