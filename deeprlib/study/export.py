"""Cohorts and simulated records as files."""

from pathlib import Path

import polars as pl

from deeprlib.cohorts.cohort import Cohort
from deeprlib.cohorts.labelled import OWN_OUTCOME, labelled_cohort
from deeprlib.cohorts.onset import onset_cohort
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.errors import UserError
from deeprlib.records.labels import read_labels
from deeprlib.records.simulator import simulate
from deeprlib.records.tables import Records
from deeprlib.sentences.care import care_timelines
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.onset import onset_sentences
from deeprlib.sentences.readmission import MAX_WORDS, readmission_sentences
from deeprlib.study.output import claim, share, write_csv
from deeprlib.study.settings import Settings


def cohort_and_sentences(
    records: Records, task: str, settings: Settings
) -> tuple[Cohort, Sentences]:
    """A task's cohort in the `design` setting, with each row's input as the network reads it."""
    design, seed = settings.design, settings.seed
    if task == "readmission":
        cohort = readmission_cohort(records, design, seed)
        sentences = readmission_sentences(records, cohort.rows, settings.order, seed).last(
            MAX_WORDS
        )
    elif task == OWN_OUTCOME:
        if settings.labels is None:
            raise UserError(f"The task {OWN_OUTCOME} needs a label table: add --set labels=FILE.")
        cohort = labelled_cohort(records, read_labels(settings.labels, settings), seed)
        sentences = care_timelines(records, cohort.rows, same_day=True).last(MAX_WORDS)
    else:
        rules = settings.onset_rules(task, design)
        cohort = onset_cohort(records, task, rules, design, seed)
        sentences = onset_sentences(records, cohort, rules.target.kinds)
    return cohort, sentences


def write_cohort(cohort: Cohort, sentences: Sentences, out: Path) -> None:
    columns = cohort.rows.select("patient_id", "index_time", "label", "split")
    write_csv(columns.with_columns(sentence=sentences.joined()), out)


def write_simulation(profile: str, patients: int, seed: int, signal: str, out: Path) -> None:
    """The tidy tables, and the simulator's truth beside them."""
    simulation = simulate(profile, patients, seed, signal)
    tables = {
        name: getattr(simulation, name) for name in ("events", "admissions", "patients", "truth")
    }
    tables["motifs"] = pl.DataFrame(
        {"codes": [" ".join(motif) for motif in simulation.motifs]}, {"codes": pl.String}
    )
    claim(out, [f"{name}.csv" for name in tables], ".simulated-by-deepr")
    for name, table in tables.items():
        write_csv(table, out / f"{name}.csv")
        share(out / f"{name}.csv")
