"""The user's own names and groups for codes, matched to the codes in their records."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.codes import ICD, spelled, system_name
from deeprlib.records.files import read_table
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import KEYS, KINDS, Ledger, Records, code_counts
from deeprlib.records.values import as_choice, as_text, refuse


def with_code_tables(records: Records, options: ReadOptions) -> Records:
    if not (options.code_names or options.code_groups):
        return records
    used = code_counts(records.events).select(KEYS).drop_nulls()
    if options.code_names:
        own = _matches(options.code_names, "name", used, options)
        names = pl.concat([own.select("kind", "system", code="entry", name="name"), records.names])
        records = replace(records, names=names.unique(KEYS, keep="first", maintain_order=True))
    if options.code_groups:
        matches = _matches(options.code_groups, "group", used, options)
        longest = matches.sort(pl.col("entry").str.len_chars()).unique(KEYS, keep="last")
        group = pl.col("group").str.replace_all(r"\s+", "_")
        records = replace(records, groups=longest.select(*KEYS, group).sort(KEYS))
    return records


def _matches(path: Path, column: str, used: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """A row for each used code and each `entry` of the table that it equals or, in ICD, extends."""
    entries = _read(path.expanduser(), column, options)
    code, kind, system = pl.col("code"), pl.col("kind"), pl.col("system")
    stem = pl.col("typed").str.extract(r"^(\d+)\.").str.len_chars()
    # In ICD-9 the dot tells the diagnosis 428.1 from the procedure 42.81.
    misplaced = (system == "icd9") & (stem != pl.when(kind == "diagnosis").then(3).otherwise(2))
    entries = entries.join(used.select("kind", "system").unique(), how="cross").filter(
        (pl.col("of_kind") == kind).fill_null(True), (pl.col("of_system") == system).fill_null(True)
    )
    if (short := entries.filter(misplaced, pl.col("of_kind").is_not_null(), stem < 3)).height:
        problem = "is too short for ICD-9. Save the column as text, with its leading zeros."
        raise refuse(path.name, "code", short["typed"][0], problem)
    typed = pl.when(system.is_in(ICD)).then(pl.col("typed").str.replace(r"(?i)(\.x+|\*)$", ""))
    entries = entries.filter(~misplaced.fill_null(False)).with_columns(
        entry=spelled(typed.otherwise("typed"), system)
    )
    shortest = pl.when(system.is_in(ICD)).then(1).otherwise(code.str.len_chars())
    openings = used.with_columns(n=pl.int_ranges(shortest, code.str.len_chars() + 1)).explode("n")
    openings = openings.select(*KEYS, entry=code.str.head(pl.col("n")))
    matches = entries.join(openings, on=["kind", "system", "entry"]).sort("row", *KEYS)
    if matches.is_empty():
        raise UserError(f"No code in {path.name} is in the records. Check its kind and system.")
    exact = code == pl.col("entry")
    matches = matches.filter(exact.any().over("row", "kind", "system") | ~exact.any().over("row"))
    for values, within, problem in (
        (["kind", "system"], ["row"], "fits several kinds of code. Add kind and system columns."),
        ([column], ["kind", "system", "entry"], f"has more than one {column}. Keep one."),
    ):
        if (doubtful := matches.filter(pl.struct(values).n_unique().over(within) > 1)).height:
            raise refuse(path.name, "code", doubtful["typed"][0], problem)
    return matches


def _read(path: Path, column: str, options: ReadOptions) -> pl.DataFrame:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Correct the setting code_{column}s.")
    raw = read_table(path, ["code", column], ["kind", "system"], options, Ledger())
    absent = pl.Series([None] * raw.height, dtype=pl.String)
    entries = pl.DataFrame(
        {
            "typed": as_text(raw["code"]),
            column: as_text(raw[column]),
            "of_kind": as_choice(raw.get_column("kind", default=absent), KINDS, path.name),
            "of_system": as_text(raw.get_column("system", default=absent)),
        }
    )
    entries = entries.with_columns(system_name(pl.col("of_system")))
    return entries.drop_nulls(["typed", column]).with_row_index("row")
