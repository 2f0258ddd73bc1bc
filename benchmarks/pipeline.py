"""Time the path from files to cohorts and risks, each job in a fresh process.

    python benchmarks/pipeline.py [--sizes small paper tenfold] [--only REGEX] [--pyhealth PYTHON]

Times include starting Python and its imports. Memory is the peak of the largest process. The
inputs are made up, and kept in the scratch folder for the next run. Needs Linux or macOS.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from time import perf_counter
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
MODEL = HERE.parent / "tests" / "saved_models" / "format_1_deepr_plus"
DEEPR = Path(sys.executable).with_name("deepr")
PATIENTS = {"small": 3_000, "medium": 30_000, "paper": 300_000, "tenfold": 3_000_000}
CLAIMS_PATIENTS = {"small": 3_000, "paper": 218_680}
TRAINING_PATIENTS = {"small": 10_000, "medium": 30_000, "paper": 218_680}
LONGEST_RECORD = 10_000  # admissions
TARGETS = {
    ("readmission", "paper"): "10 s, 2 GB",
    ("readmission", "tenfold"): "12× the paper size's time, 8 GB",
    ("train", "paper"): "20× the cohort command, 4 GB",
    ("onset", "paper"): "20 s, 4 GB",
    ("check", "small"): "2 s",
}
RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes

READMISSION = """
import sys
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.records.readers import read_records
from deeprlib.sentences.readmission import readmission_sentences

records = read_records(sys.argv[1], needs_drugs=False)
cohort = readmission_cohort(records)
sentences = readmission_sentences(records, cohort.rows)
print(f"{len(sentences):,} rows from {records.events.height:,} events")
"""
TRAINING = """
import sys
from deeprlib.commands.train import train
from deeprlib.study.settings import Settings

print(train(Settings(data=sys.argv[2]), "readmission", sys.argv[1]).card.model)
"""
ONE_NETWORK = (
    READMISSION
    + """
from deeprlib import DeeprClassifier

(train, dev, test), labels = cohort.split, cohort.labels
model = DeeprClassifier().fit(sentences[train], labels[train], (sentences[dev], labels[dev]))
print(f"{len(model.predict_proba(sentences[test])):,} test rows")
"""
)
ONSET = """
import sys
from deeprlib.cohorts.onset import onset_cohort
from deeprlib.records.readers import read_records
from deeprlib.sentences.onset import onset_sentences
from deeprlib.study.settings import Settings

records, rows = read_records(sys.argv[1]), 0
for task in ("heart_failure", "diabetes"):
    for design in ("prospective", "paper"):
        rules = Settings().onset_rules(task, design)
        cohort = onset_cohort(records, task, rules, design)
        rows += len(onset_sentences(records, cohort, rules.target.kinds))
print(f"{rows:,} rows from {records.events.height:,} events")
"""


class Job(NamedTuple):
    work: str
    through: str
    command: list[str | Path]
    records: tuple[str, int] | None = None  # their kind and size; the folder ends the command
    target: str = ""


def readmission_jobs(work: str, records: tuple[str, int], target: str, out: Path) -> list[Job]:
    command: list[str | Path] = [DEEPR, "cohort", "--task", "readmission", "--out", out]
    return [
        Job(work, "library", [sys.executable, "-c", READMISSION], records, target),
        Job(work, "command", command, records, target),
    ]


def jobs(sizes: list[str], pyhealth: Path | None, out: Path) -> Iterator[Job]:
    yield Job("help", "command", [DEEPR, "--help"], target="0.5 s")
    work = f"one patient with {LONGEST_RECORD:,} admissions"
    yield from readmission_jobs(work, ("one-patient", LONGEST_RECORD), "", out)
    for size in sizes:
        target = {work: text for (work, at), text in TARGETS.items() if at == size}
        mimic, patients = ("mimic", PATIENTS[size]), f"{PATIENTS[size]:,} patients"
        work = f"readmission cohort, {patients}"
        yield from readmission_jobs(work, mimic, target.get("readmission", ""), out)
        if pyhealth:
            yield Job(work, "PyHealth", [pyhealth, HERE / "pipeline_pyhealth.py"], mimic, "50×")
        model, report = (out.with_name(f"{name}-{size}") for name in ("model", "validation"))
        work, task = f"model of readmission, {patients}", ["--task", "readmission"]
        if size == "small":  # with fewer, `train` may find no model worth saving
            mimic_to_train, work = ("mimic", 10_000), "model of readmission, 10,000 patients"
        else:
            mimic_to_train = mimic
        yield Job(work, "library", [sys.executable, "-c", TRAINING, model], mimic_to_train)
        command = [DEEPR, "train", *task, "--out", model]
        yield Job(work, "command", command, mimic_to_train, target.get("train", ""))
        yield Job(work, "Deepr alone", [sys.executable, "-c", ONE_NETWORK], mimic_to_train)
        if pyhealth:
            gru = [pyhealth, HERE / "pipeline_pyhealth.py", "--gru"]
            yield Job(work, "PyHealth", gru, mimic_to_train, "20×")
        for name, options in {"everyone": [], "the top 20": ["--top", "20"]}.items():
            scoring = [DEEPR, "score", *options, "--out", out, model]
            yield Job(f"{work}: score {name}", "command", scoring, mimic_to_train)
        if simulated := TRAINING_PATIENTS.get(size):
            work, claims = f"model of diabetes, {simulated:,} patients", ("claims", simulated)
            training = [
                DEEPR,
                "train",
                "--task",
                "diabetes",
                "--set",
                "min_events=10",
                "--out",
                model,
            ]
            yield Job(f"{work}: train", "command", training, claims)
            yield Job(
                f"{work}: validate", "command", [DEEPR, "validate", "--out", report, model], claims
            )
        if size not in CLAIMS_PATIENTS:
            continue
        yield Job(f"check, {patients}", "command", [DEEPR, "check"], mimic, target.get("check", ""))
        yield Job(f"score, {patients}", "command", [DEEPR, "score", "--out", out, MODEL], mimic)
        if size == "small":
            yield Job(
                "score, 5 patients",
                "command",
                [DEEPR, "score", "--out", out, MODEL],
                ("mimic", 5),
                "1.5 s",
            )
        claims, goal = ("claims", CLAIMS_PATIENTS[size]), target.get("onset", "")
        patients = f"{claims[1]:,} patients"
        work = f"onset cohorts, two diseases in both designs, {patients}"
        yield Job(work, "library", [sys.executable, "-c", ONSET], claims, goal)
        for design in ("prospective", "paper"):
            options = ["--task", "heart_failure", "--set", f"design={design}"]
            work = f"onset cohort, {design} design, {patients}"
            yield Job(work, "command", [DEEPR, "cohort", *options, "--out", out], claims, goal)


def prepared(kind: str, size: int, scratch: Path) -> Path:
    """Made in another process, since a child's peak memory starts from its parent's."""
    folder = scratch / f"{kind}-{size}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        writer = HERE / "pipeline_inputs.py"
        subprocess.run([sys.executable, writer, kind, str(size), partial], check=True)
        partial.rename(folder)
    return folder


def measured(command: list[str | Path]) -> tuple[float, float, float, str]:
    """Seconds, CPU seconds, peak gigabytes, and the last line printed."""
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"This job failed:\n{errors.read()}")
        last = output.read().splitlines()[-1]
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT / 1e9, last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", nargs="+", choices=PATIENTS, default=["small", "paper"])
    parser.add_argument("--only", default="", metavar="REGEX", help="of a job's name")
    parser.add_argument("--pyhealth", type=Path, metavar="PYTHON", help="one that has PyHealth")
    parser.add_argument("--scratch", type=Path, default=Path(gettempdir()) / "deepr-benchmark")
    options = parser.parse_args()
    print("| work | through | seconds | CPU seconds | peak GB | target | result |")
    print("|---|---|--:|--:|--:|---|---|")
    ours: dict[str, dict[str, float]] = defaultdict(dict)
    for job in jobs(options.sizes, options.pyhealth, options.scratch / "out.csv"):
        if not re.search(options.only, f"{job.work}, {job.through}"):
            continue
        folder = [prepared(*job.records, options.scratch)] if job.records else []
        seconds, cpu, peak, result = measured([*job.command, *folder])
        if job.through == "PyHealth":
            result += "".join(f"; {seconds / t:.1f}× {way}" for way, t in ours[job.work].items())
        else:
            ours[job.work][job.through] = seconds
        if job.through == "command":
            result = ""
        cells = [job.work, job.through, f"{seconds:.2f}", f"{cpu:.2f}", f"{peak:.2f}", job.target]
        print(f"| {' | '.join([*cells, result])} |", flush=True)


if __name__ == "__main__":
    main()
