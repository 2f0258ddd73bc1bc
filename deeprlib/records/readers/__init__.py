"""Recognise a folder's format and read it."""

import gzip
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.code_tables import with_code_tables
from deeprlib.records.files import data_files, first_rows
from deeprlib.records.guessing import guessed_map
from deeprlib.records.options import ReadOptions
from deeprlib.records.possible import refuse_implausible
from deeprlib.records.readers import meds, meps, mimic, omop, synpuf, synthea, tidy, wide
from deeprlib.records.tables import Records

READERS = (meds, omop, mimic, synpuf, synthea, tidy, meps)
FILES_TO_GUESS_FROM = 20


def read_records(
    path: str | Path,
    options: ReadOptions | None = None,
    *,
    needs_drugs: bool = True,
    to_learn_from: bool = True,
) -> Records:
    """Read the folder at `path`, in any supported format, or the export that a column map fits.

    Without `needs_drugs`, drugs that are dated by their stays are not opened. Those with dates of
    their own can move the start or the end of observation, so are read regardless. Records that
    are only to be scored, and not `to_learn_from`, may be mostly uncoded or unfinished.
    """
    options = options or ReadOptions()
    records = _read(Path(path).expanduser(), options, needs_drugs)
    refuse_implausible(records, to_learn_from)
    if not options.medications and (records.events["kind"] == "medication").any():
        records = replace(records, events=records.events.filter(pl.col("kind") != "medication"))
    return with_code_tables(records, options)


def _read(path: Path, options: ReadOptions, needs_drugs: bool) -> Records:
    if not path.exists():
        raise UserError(f"{path} is not a folder or a file. Give the folder that holds the tables.")
    if options.columns:
        return wide.read(path, options.columns, options)
    for reader in READERS if path.is_dir() else (meds,):
        if reader.recognises(path):
            if not needs_drugs and getattr(reader, "DRUGS_DATED_BY_STAYS", False):
                options = options.model_copy(update={"medications": False})
            return reader.read(path, options)
    if _is_fhir(path):
        raise UserError(
            f"{path} is a FHIR export, which is not read directly. Flatten it into the tidy "
            "tables, as with SQL on FHIR: Patient gives `patients`, inpatient Encounter gives "
            "`admissions`, and Condition, Procedure and MedicationRequest give `events`. Or "
            "convert it to OMOP. Synthea can write CSV instead, with exporter.csv.export = true."
        )
    raise UserError(
        f"No records recognised in {path}. Give a folder of tidy tables (events.csv, with "
        "admissions.csv and patients.csv if you have them), MIMIC-III, MIMIC-IV, OMOP, MEDS, "
        f"DE-SynPUF, Synthea or MEPS.{_map_to_start_from(path, options)}"
    )


def _is_fhir(path: Path) -> bool:
    found = [path] if path.is_file() else chain(path.glob("*json*"), path.glob("*/*json*"))
    for file in islice(filter(Path.is_file, found), FILES_TO_GUESS_FROM):
        if "json" in file.name:
            with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as text:
                if b'"resourceType"' in text.read(2**16):
                    return True
    return False


def _map_to_start_from(path: Path, options: ReadOptions) -> str:
    guesses = []
    if path.is_file():
        guesses.append(guessed_map(first_rows(path, options), path.name))
    else:
        for file in data_files(path)[:FILES_TO_GUESS_FROM]:
            with suppress(UserError):
                guesses.append(guessed_map(first_rows(file, options), file.name))
    if not guesses:
        return ""
    best = min(guesses, key=lambda guess: (guess.count("# name the column"), -len(guess)))
    return (
        "\n\nIf a file has one row an admission, save this guess at its columns as settings.yml, "
        f"correct it, and add --config settings.yml:\n\n{best}"
    )
