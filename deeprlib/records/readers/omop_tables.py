"""Find and read the tables of an OMOP export, each a file or a set of shards."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from deeprlib.records.dates import DateReader
from deeprlib.records.files import only_file, read_table, tables_in
from deeprlib.records.options import ReadOptions
from deeprlib.records.tables import Ledger
from deeprlib.records.values import as_id, as_integer, as_text

ATHENA_HEADER = (
    b"concept_id\tconcept_name\tdomain_id\tvocabulary_id\tconcept_class_id\tstandard_concept\t"
    b"concept_code"
)


def omop_tables(folder: Path) -> dict[str, list[list[Path]]]:
    """The copies of each part of each table. `death_000.csv` and `death_001.csv` are parts."""
    tables: dict[str, list[list[Path]]] = {}
    for name, copies in tables_in(folder).items():
        tables.setdefault(re.sub(r"(_part)?_?\d[\d_]*$", "", name), []).append(copies)
    return tables


@dataclass
class Tables:
    """Reads typed columns. An absent table is empty, and an absent optional column is null."""

    parts: dict[str, list[list[Path]]]
    options: ReadOptions
    ledger: Ledger
    dates: DateReader

    def file(self, table: str) -> str:
        return self.parts[table][0][0].name if table in self.parts else table

    def read(
        self,
        table: str,
        required: list[str],
        optional: Sequence[str] = (),
        among: tuple[str, pl.Series] | None = None,
    ) -> pl.DataFrame:
        """`among` is a column and the ids to keep, since vocabularies have millions of rows."""
        file, keep = self.file(table), None
        if among:
            number = pl.col(among[0]).cast(pl.Float64, strict=False)
            keep = number.is_in(among[1].cast(pl.Float64, strict=False).implode())

        def convert(column: pl.Series) -> pl.Series:
            if column.name.endswith(("_date", "_datetime")):
                return self.dates.read(column, file)
            if column.name.endswith("_of_birth"):
                return as_integer(column, file)
            return as_id(column, file) if column.name.endswith("_id") else as_text(column)

        frames = [pl.DataFrame(schema=dict.fromkeys([*required, *optional], pl.String))]
        for path in map(only_file, self.parts.get(table, [])):
            if table == "concept" and keep is not None and _is_from_athena(path):
                frames.append(_athena(path).select(frames[0].columns).filter(keep).collect())
            else:
                frames.append(
                    read_table(path, required, optional, self.options, self.ledger, (), keep)
                )
        typed = (pl.DataFrame({column.name: convert(column) for column in raw}) for raw in frames)
        return pl.concat(typed, how="diagonal").rename({"person_id": "patient_id"}, strict=False)


def _is_from_athena(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return file.read(len(ATHENA_HEADER)) == ATHENA_HEADER


def _athena(path: Path) -> pl.LazyFrame:
    """OHDSI's download is split by tabs, with quotes that quote nothing."""
    return pl.scan_csv(
        path, separator="\t", quote_char=None, infer_schema=False, encoding="utf8-lossy", glob=False
    )
