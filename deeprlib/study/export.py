"""Cohorts and simulated records as files."""

from pathlib import Path

import polars as pl

from deeprlib.cohorts.onset import onset_cohort
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.records.simulator import simulate
from deeprlib.records.tables import Records
from deeprlib.sentences.onset import onset_sentences
from deeprlib.sentences.readmission import MAX_WORDS, readmission_sentences
from deeprlib.study.output import claim, write_csv
from deeprlib.study.settings import Settings


def cohort_table(records: Records, task: str, settings: Settings) -> pl.DataFrame:
    """`patient_id, index_time, label, split, sentence`."""
    design, seed = settings.design, settings.seed
    if task == "readmission":
        cohort = readmission_cohort(records, design, seed)
        sentences = readmission_sentences(records, cohort.rows, settings.order, seed).last(
            MAX_WORDS
        )
    else:
        rules = settings.onset_rules(task, design)
        cohort = onset_cohort(records, task, rules, design, seed)
        sentences = onset_sentences(records, cohort, rules.target.kinds)
    columns = cohort.rows.select("patient_id", "index_time", "label", "split")
    return columns.with_columns(sentence=sentences.joined())


def write_simulation(profile: str, patients: int, seed: int, signal: str, out: Path) -> None:
    """The tidy tables, and the simulator's truth beside them."""
    simulation = simulate(profile, patients, seed, signal)
    tables = {
        name: getattr(simulation, name) for name in ("events", "admissions", "patients", "truth")
    }
    tables["motifs"] = pl.DataFrame(
        {"codes": [" ".join(motif) for motif in simulation.motifs]}, {"codes": pl.String}
    )
    claim(out, [f"{name}.csv" for name in tables])
    for name, table in tables.items():
        write_csv(table, out / f"{name}.csv")
