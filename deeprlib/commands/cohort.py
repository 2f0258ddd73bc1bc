"""`deepr cohort`: a task's rows and sentences as a file."""

import sys
from pathlib import Path

from deeprlib.commands.reading import read_aloud
from deeprlib.sentences.readmission import MAX_WORDS
from deeprlib.study.output import write_csv
from deeprlib.study.settings import Settings
from deeprlib.study.task_data import TaskData


def write_cohort(settings: Settings, name: str, out: Path) -> None:
    target = settings.targets.get(name)
    drugs = target.medications if target else name != "readmission"
    task = TaskData(read_aloud(settings, needs_drugs=drugs), settings, name, settings.design)
    cohort, outcome = task.cohort, task.outcome
    sentences = task.sentences if target else task.sentences.last(MAX_WORDS)
    del task  # spelling the sentences out needs the memory of its records
    for reason, rows in cohort.flow.excluded.items():
        if rows:
            print(f"Left out {rows:,}: {reason}", file=sys.stderr)
    if target and not cohort.labels.any():
        print(f"Nobody has the outcome. Check the codes in `targets.{name}`.", file=sys.stderr)
    columns = cohort.rows.select("patient_id", "index_time", "label", "split")
    write_csv(columns.with_columns(sentence=sentences.joined()), out)
    print(f"Wrote {len(cohort):,} rows to {out}, {cohort.labels.sum():,} with {outcome}.")
