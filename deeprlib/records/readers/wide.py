"""An export with one row an admission, read through a column map."""

import re
from collections.abc import Iterable
from datetime import timedelta
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import make_records
from deeprlib.records.column_map import code_columns, one_row_a_code
from deeprlib.records.dates import DateReader
from deeprlib.records.files import data_files, read_table
from deeprlib.records.options import ColumnMap, ReadOptions, plain_name
from deeprlib.records.readers.tidy import typed_column
from deeprlib.records.stays import STAY
from deeprlib.records.tables import KINDS, SCHEMAS, Ledger, Records
from deeprlib.records.values import FLAGS, as_choice, as_sex, as_text, plain_value, refuse

PERSONAL = ("birth", "sex", "death")
TABLE_OF = dict.fromkeys([*STAY, "admitted", "discharged"], "admissions") | {
    **dict.fromkeys(("system", "rank"), "events"),
    **dict.fromkeys(("birth", "death"), "patients"),
}
MARKS = ("transfer", "transfer_out", "died")
CLOCK = r"(?i)(\d{1,2}):?(\d\d)(?::(\d\d))?(?:\.\d*)? ?([AP]M)?$"


def read(path: Path, columns: ColumnMap, options: ReadOptions) -> Records:
    ledger = Ledger()
    dates = DateReader.of(options, ledger)
    paths = [path] if path.is_file() else _files(path, columns, options)
    subgroups = [plain_name(name) for name in options.subgroups]
    rows = read_rows(paths, columns, options.patient_columns, options, ledger, dates)
    rows = _of_known_patients(rows, ledger)
    stays = [name for name in SCHEMAS["admissions"] if name in rows.columns]
    if not columns.admission_id:
        rows = rows.with_columns(admission_id=pl.struct(stays).rank("dense").cast(pl.String))
    remarks = []
    if not columns.unplanned:
        remarks.append("The column map names no admission type, so readmission is all-cause.")
    if not (columns.death or columns.died):
        remarks.append("The column map names no deaths, so every discharge is taken as alive.")
    for key in MARKS:
        if key in rows.columns and not rows[key].any():
            remarks.append(f"No stay is marked `{key}`. Check `columns.{key}_values`.")
    return make_records(
        coded_events(rows, columns),
        rows.select(*{*stays, "admission_id", *options.feature_columns}),
        _patients(rows, subgroups, bool(columns.age), ledger),
        options=options,
        ledger=ledger,
        source="an export with one row an admission",
        files=dict.fromkeys(SCHEMAS, ", ".join(path.name for path in paths)),
        remarks=tuple(remarks),
    )


def read_rows(
    paths: Iterable[Path],
    columns: ColumnMap,
    further: list[str],
    options: ReadOptions,
    ledger: Ledger,
    dates: DateReader,
) -> pl.DataFrame:
    """The files' rows, typed and under tidy names, with their code and `further` columns."""
    frames = [_read_file(path, columns, further, options, ledger, dates) for path in paths]
    rows = pl.concat(frames, how="diagonal")
    return ledger.drop(rows, ~pl.struct(pl.all()).is_first_distinct(), "repeated admission row")


def coded_events(rows: pl.DataFrame, columns: ColumnMap) -> pl.DataFrame:
    patterns = {
        "diagnosis": columns.diagnoses,
        "procedure": columns.procedures,
        "medication": columns.medications,
    }
    if rows.n_unique(STAY) < rows.height:
        order = [name for name in ("rank", "discharged") if name in rows.columns]
        rows = rows.sort(order, nulls_last=True, maintain_order=True)
        rows = rows.with_columns(line=pl.when(pl.struct(STAY).is_duplicated()).then(pl.row_index()))
    by_kind = {kind: f"{kind}_system" for kind in KINDS if f"{kind}_system" in rows.columns}
    systems = [*by_kind.values(), *{"system"} & set(rows.columns)]
    events = one_row_a_code(rows, [*STAY, "^line$", *systems], patterns)
    if not systems:
        return events
    kind = pl.col("kind")
    named = [pl.when(kind == name).then(column) for name, column in by_kind.items()]
    if columns.system:
        named.append(pl.when(kind != "medication").then(pl.col("system").cast(pl.String)))
    return events.with_columns(system=pl.coalesce(named)).drop(by_kind.values())


def _of_known_patients(rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """An id that stands for "unknown" would make many people one patient, who keeps coming back."""
    ids = pl.col("patient_id")
    distinct = rows["patient_id"].unique()
    words = distinct.filter(~distinct.str.contains(r"\d"))
    word = ids.is_in(words.implode()) & (len(words) <= min(len(distinct) / 1000, 3))
    pooled = pl.lit(False)
    if "birth" in rows.columns:
        pooled = pl.col("birth").dt.year().n_unique().over(ids) > 5
    return ledger.drop(
        rows, word | pooled, "row whose patient_id is a placeholder, or is shared by several people"
    )


def _files(folder: Path, columns: ColumnMap, options: ReadOptions) -> list[Path]:
    tables = {path.resolve() for path in (options.code_names, options.code_groups) if path}
    paths = [path for path in data_files(folder) if path.resolve() not in tables]
    chosen = [path for path in paths if columns.file in (None, path.name)]
    chosen = chosen or [path for path in paths if fnmatch(path.name, columns.file or "")]
    if not chosen or (len(chosen) > 1 and not columns.file):
        raise UserError(
            f"Name the export in columns.file, as in stays.csv or stays_*.csv. {folder} holds "
            f"{', '.join(path.name for path in paths[:10]) or 'no table'}."
        )
    return chosen


def _read_file(
    path: Path,
    columns: ColumnMap,
    further: list[str],
    options: ReadOptions,
    ledger: Ledger,
    dates: DateReader,
) -> pl.DataFrame:
    keys = [*TABLE_OF, "unplanned", *MARKS, "sex", "age", "admitted_time", "discharged_time"]
    named = {key: plain_name(name) for key in keys if (name := getattr(columns, key))}
    # A column of clock times that is named after its column of dates needs no mention.
    clocks = {
        f"{key}_time": plain_name(re.sub("date|dt$|$", "_time", named[key], count=1))
        for key in ("admitted", "discharged")
    }
    systems = {f"{k}_system": name for k in KINDS if (name := getattr(columns, f"{k}_system"))}
    patterns = [*columns.diagnoses, *columns.procedures, *columns.medications]
    exact = code_columns(pattern for pattern in patterns if "*" not in pattern)
    required = [*named.values(), *exact, *further]
    optional = [*code_columns(patterns), *clocks.values(), *map(plain_name, systems.values())]
    raw = read_table(path, required, optional, options, ledger)
    for pattern in patterns:
        if not code_columns([pattern], raw.columns):
            raise UserError(
                f"{path.name} has no column like {pattern}, where * is a number. "
                "Correct the column map."
            )
    found = {name: as_text(raw[name]) for name in [*code_columns(patterns, raw.columns), *further]}
    for key, name in named.items():
        if key in TABLE_OF:
            found[key] = typed_column(raw[name], key, TABLE_OF[key], path.name, dates)
        elif key in MARKS:
            found[key] = _marked(raw[name], key, getattr(columns, f"{key}_values"), path.name)
        elif key == "unplanned":
            found[key] = _unplanned(raw[name], columns, path.name)
        elif key == "sex":
            found[key] = as_sex(raw[name], path.name, columns.female_values, columns.male_values)
    for key in ("admitted", "discharged"):
        name = named.get(f"{key}_time", clocks[f"{key}_time"])
        if name in raw.columns:
            found[key] = _at_clock(found[key], raw[name], path.name, f"{key}_time" in named)
    if columns.age:
        born = _birth_from_age(raw[named["age"]], found["admitted"], path.name)
        found["birth"] = found.get("birth", born).fill_null(born)
    for key, name in systems.items():
        stated = pl.repeat(name, raw.height, eager=True)
        found[key] = as_text(raw.get_column(plain_name(name), default=stated))
    return pl.DataFrame(found)


def _at_clock(days: pl.Series, clocks: pl.Series, file: str, named: bool) -> pl.Series:
    """Clock times are spelled as 14:05, 2:05 PM or 1405, or as a fraction of a day."""
    text, fraction = as_text(clocks), as_text(clocks).cast(pl.Float64, strict=False)
    if not named and not text.str.contains(":").any():
        return days
    spelled = text.str.replace(r"^(\d{1,2})$", "00:00$1").str.replace(r"^00:0*(\d\d)$", "00:$1")
    parts = spelled.str.extract_groups(f"(?:^|[ T]){CLOCK}").struct.unnest()
    hour, minute, second = (parts[name].cast(pl.Int64) for name in "123")
    afternoon = parts["4"].str.to_uppercase() == "PM"
    hour = (hour % 12 + 12 * afternoon.cast(pl.Int64)).fill_null(hour)
    seconds = (hour * 3600 + minute * 60 + second.fill_null(0)).set(
        (hour > 24) | (minute > 59), None
    )
    if fraction.is_between(0, 1, "none").any():
        seconds = (fraction * 86_400).round().cast(pl.Int64)
    if len(wrong := text.filter(seconds.is_null()).drop_nulls()):
        raise refuse(file, clocks.name, wrong[0], "is not a time of day. Write times as 14:05.")
    return (days.dt.truncate("1d") + (seconds * 10**6).cast(pl.Duration("us"))).fill_null(days)


def _birth_from_age(ages: pl.Series, admitted: pl.Series, file: str) -> pl.Series:
    """The middle of the year in which someone of that age was born. `90+` is 90."""
    text = as_text(ages)
    years = text.str.extract(r"^[>=≥ ]*(\d+)(?:[.,]\d+)? ?\+?$").cast(pl.Int64)
    if len(wrong := text.filter(years.is_null()).drop_nulls()):
        raise refuse(file, ages.name, wrong[0], "is not an age in years. Correct or empty it.")
    lived = ((years + 0.5) * 365.25).set((years > 120).fill_null(False), None).cast(pl.Int64)
    return admitted.dt.truncate("1d") - lived * timedelta(days=1)


def _unplanned(types: pl.Series, columns: ColumnMap, file: str) -> pl.Series:
    """Every type must be listed, so that a new or misspelt one is never taken as planned."""
    planned = {plain_value(value): False for value in columns.planned_values}
    unplanned = {plain_value(value): True for value in columns.unplanned_values}
    if both := sorted(planned.keys() & unplanned.keys()):
        raise UserError(f"The column map lists {both[0]!r} as both planned and unplanned.")
    remedy = "List it in columns.unplanned_values or columns.planned_values."
    choices = planned | unplanned or FLAGS
    if "empty" in choices:
        types = as_text(types).fill_null("empty")
    return as_choice(types, choices, file, remedy)


def _marked(values: pl.Series, key: str, listed: tuple[str, ...], file: str) -> pl.Series:
    choices = dict.fromkeys(listed, True) | {"*": False} if listed else FLAGS
    remedy = f"List the values that mean yes in columns.{key}_values."
    return as_choice(values, choices, file, remedy).fill_null(False)


def _patients(
    rows: pl.DataFrame, subgroups: list[str], by_age: bool, ledger: Ledger
) -> pl.DataFrame:
    """Each patient's latest known birth, sex and death, and their first known subgroups."""
    if "died" in rows.columns:
        in_hospital = pl.when("died").then("discharged")
        stated = [pl.col("death")] if "death" in rows.columns else []
        rows = rows.with_columns(death=pl.coalesce(*stated, in_hospital))
    if (
        by_age
    ):  # each row gives a slightly different birth, and only the first looks at no later one
        rows = rows.with_columns(
            pl.col("birth").sort_by("admitted").drop_nulls().first().over("patient_id")
        )
    personal = [name for name in PERSONAL if name in rows.columns]
    known = rows.drop_nulls("admitted").sort("admitted", "admission_id").group_by("patient_id")
    patients = known.agg(
        *(pl.col(name).drop_nulls().last() for name in personal),
        *(pl.col(name).drop_nulls().first() for name in subgroups if name not in personal),
        *(pl.col(name).drop_nulls().n_unique().alias(f"{name} values") for name in personal),
    )
    for name in personal:
        reason = f"patient's rows disagree on {name}: the latest is kept"
        ledger.note(patients, pl.col(f"{name} values") > 1, reason)
    return patients.drop(f"{name} values" for name in personal).drop_nulls("patient_id")
