"""An export with one row an admission, read through a column map."""

from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.clean import STAY, make_records
from deeprlib.records.column_map import code_columns, one_row_a_code
from deeprlib.records.dates import DateReader
from deeprlib.records.files import data_files, plain_name, read_table
from deeprlib.records.options import ColumnMap, ReadOptions
from deeprlib.records.readers.tidy import typed_column
from deeprlib.records.tables import SCHEMAS, Ledger, Records
from deeprlib.records.values import FLAGS, as_choice, as_text

PERSONAL = ("birth", "sex", "death")
TABLE_OF = dict.fromkeys([*STAY, "admitted", "discharged"], "admissions") | {
    "system": "events",
    **dict.fromkeys(PERSONAL, "patients"),
}


def read(path: Path, columns: ColumnMap, options: ReadOptions) -> Records:
    ledger, dates = Ledger(), DateReader(options.date_order)
    paths = [path] if path.is_file() else _files(path, columns, options)
    subgroups = [plain_name(name) for name in options.subgroups]
    rows = read_rows(paths, columns, subgroups, options, ledger, dates)
    stays = [name for name in SCHEMAS["admissions"] if name in rows.columns]
    if not columns.admission_id:
        rows = rows.with_columns(admission_id=pl.struct(stays).rank("dense").cast(pl.String))
    remarks = []
    if not columns.unplanned:
        remarks.append("The column map names no admission type, so readmission is all-cause.")
    if not (columns.death or columns.died):
        remarks.append("The column map names no deaths, so every discharge is taken as alive.")
    for key in ("transfer", "died"):
        if key in rows.columns and not rows[key].any():
            remarks.append(f"No stay is marked `{key}`. Check `columns.{key}_values`.")
    return make_records(
        coded_events(rows, columns),
        rows.select(*{*stays, "admission_id"}),
        _patients(rows, subgroups, ledger),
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
    if not columns.system:
        return one_row_a_code(rows, STAY, patterns)
    events = one_row_a_code(rows, [*STAY, "system"], patterns)
    return events.with_columns(system=pl.when(pl.col("kind") != "medication").then("system"))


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
    keys = [*TABLE_OF, "unplanned", "transfer", "died"]
    named = {key: plain_name(name) for key in keys if (name := getattr(columns, key))}
    patterns = [*columns.diagnoses, *columns.procedures, *columns.medications]
    exact = code_columns(pattern for pattern in patterns if "*" not in pattern)
    required = [*named.values(), *exact, *further]
    raw = read_table(path, required, code_columns(patterns), options, ledger)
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
        elif key == "unplanned":
            found[key] = _unplanned(raw[name], columns, path.name)
        else:
            found[key] = _marked(raw[name], key, getattr(columns, f"{key}_values"), path.name)
    return pl.DataFrame(found)


def _unplanned(types: pl.Series, columns: ColumnMap, file: str) -> pl.Series:
    """Every type must be listed, so that a new or misspelt one is never taken as planned."""
    planned = {value.lower(): False for value in columns.planned_values}
    unplanned = {value.lower(): True for value in columns.unplanned_values}
    if both := sorted(planned.keys() & unplanned.keys()):
        raise UserError(f"The column map lists {both[0]!r} as both planned and unplanned.")
    remedy = "List it in columns.unplanned_values or columns.planned_values."
    choices = planned | unplanned or FLAGS
    if "empty" in choices:
        types = as_text(types).fill_null("empty")
    return as_choice(types, choices, file, remedy)


def _marked(values: pl.Series, key: str, listed: tuple[str, ...], file: str) -> pl.Series:
    if not listed:
        remedy = f"List the values that mean yes in columns.{key}_values."
        return as_choice(values, FLAGS, file, remedy).fill_null(False)
    marks = [value.lower() for value in listed]
    return as_text(values).str.to_lowercase().is_in(marks).fill_null(False)


def _patients(rows: pl.DataFrame, subgroups: list[str], ledger: Ledger) -> pl.DataFrame:
    """Each patient's latest known birth, sex and death, and their first known subgroups."""
    if "died" in rows.columns:
        in_hospital = pl.when("died").then("discharged")
        stated = [pl.col("death")] if "death" in rows.columns else []
        rows = rows.with_columns(death=pl.coalesce(*stated, in_hospital))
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
