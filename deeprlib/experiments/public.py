"""The whole comparison, on MEPS, UCI Diabetes 130 and DE-SynPUF, from several seeds."""

import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow, Fold
from deeprlib.cohorts.splits import DEV_SHARE, TRAIN_SHARE, draw, split_at, with_split
from deeprlib.errors import UserError
from deeprlib.evaluation.metrics import Estimate
from deeprlib.experiments.ablation import ablate, changes, likeness_to_counting
from deeprlib.experiments.che import RELU, SHUFFLED, che_model
from deeprlib.experiments.recorded import LATER_PANELS, NOISE, Record
from deeprlib.experiments.walks import BINARY, COUNTS, NETWORK, walks_without_signal
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.records.tables import Records
from deeprlib.sentences import uci
from deeprlib.study.cache import NUMERIC_LIBRARIES
from deeprlib.study.comparison import Comparison, Key, Trial, compare, over_seeds, run_trials
from deeprlib.study.contenders import (
    bags_of_words,
    care_candidates,
    care_vectors,
    network_candidate,
)
from deeprlib.study.session import Study
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

SETTINGS: dict[str, dict[str, Any]] = {
    "meps": {"min_events": 10},
    "uci-diabetes-130": {},
    "de-synpuf": {"data_end": "2009-12-31"},  # claims thin out in 2010
}
SEEDS = 5
LAST_EARLY_PANEL = 14
CHES_VARIANTS = {"cnn_relu": RELU, "cnn_shuffled": SHUFFLED}
COMPARED = ("auroc", "auprc", "accuracy", "log_loss")
Row = dict[str, Any]


def compute_record(study: Study, folder: Path, tell: Callable[[str], object] = str) -> Record:
    """`tell` hears the name of each comparison as it ends."""
    if missing := [name for name in SETTINGS if not (folder / name).is_dir()]:
        raise UserError(f"{folder} has no folder named {missing[0]}. See the public data chapter.")
    files = sorted((folder / "uci-diabetes-130").glob("diabetic_data.csv*"))
    if not files:
        raise UserError(f"{folder / 'uci-diabetes-130'} has no diabetic_data.csv.")
    stays = uci.read_stays(files[0])
    records = {n: study.reading(folder / n, **SETTINGS[n]).records() for n in ("meps", "de-synpuf")}
    seeds = list(range(study.seed, study.seed + SEEDS))
    runs: dict[tuple[str, str], list[Comparison]] = defaultdict(list)
    for seed in seeds:
        meps, synpuf = (
            study.reading(folder / name, found, seed=seed, **SETTINGS[name])
            for name, found in records.items()
        )
        for name, design, result in _comparisons(meps, synpuf, stays):
            tell(f"Seed {seed}: {name}, {design}")
            runs[name, design].append(replace(result, tuned={}))
    rows = [row for (name, design), each in runs.items() for row in _rows(name, design, each)]
    about = {
        "settings": {"seeds": seeds, "size": study.settings.size} | SETTINGS,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("deeprlib", *NUMERIC_LIBRARIES)},
        "rows": {name: _counts(found) for name, found in records.items()}
        | {
            "uci-diabetes-130": {
                "patients": stays["patient_id"].n_unique(),
                "admissions": len(stays),
            }
        },
        "meps_median_words": np.median(Task(meps, "readmission").sentences.lengths),
        "meps_likeness_to_counting": round(
            likeness_to_counting(over_seeds(runs["MEPS readmission", "ablation"])), 4
        ),
    }
    return Record(pl.DataFrame(rows, infer_schema_length=None), about)


def later_panels(meps: Study) -> Task:
    """Learn from the earlier panels, and test on the later ones."""
    records = meps.records()
    ids = records.patients["patient_id"]
    later = ids.str.extract(r"^(\d+)").cast(pl.Int32) > LAST_EARLY_PANEL
    position = (
        pl.when(later).then(1).otherwise(draw(ids, meps.seed, "split") * (TRAIN_SHARE + DEV_SHARE))
    )
    records = replace(records, patients=records.patients.with_columns(split_at(position)))
    assert meps.settings.data is not None
    return Task(meps.reading(meps.settings.data, records), "readmission")


def _comparisons(
    meps: Study, synpuf: Study, stays: pl.DataFrame
) -> Iterator[tuple[str, str, Comparison]]:
    """MEPS has few cases, so takes five folds for each seed. The two large sets take one split."""
    yield LATER_PANELS, "prospective", _of_task(later_panels(meps))
    for design in ("prospective", "paper"):
        readmission = Task(meps, "readmission", design, pooled=True)
        yield "MEPS readmission", design, _of_task(readmission)
        if design == "prospective":
            yield "MEPS readmission", "ablation", ablate(readmission)
        for disease in meps.settings.targets:
            task = Task(meps, disease, design, pooled=True)
            yield f"MEPS {task.name}", design, _of_task(task)
        yield "DE-SynPUF readmission", design, _of_task(Task(synpuf, "readmission", design))
    yield "UCI readmission", "prospective", _uci(meps, stays)
    first, *_, last = filter(None, walks_without_signal(meps)[0].trials().values())
    for design, (cohort, folds, models) in {"paper": first, "prospective": last}.items():
        trial = Trial(cohort, folds, {key: models[key] for key in (COUNTS, BINARY, NETWORK)})
        result = run_trials(meps, {design: trial})[design]
        yield NOISE, design, _with_length(result, models, folds)


def _of_task(task: Task) -> Comparison:
    candidates = task.contenders() if task.cohort.design == "prospective" else task.papers_models()
    if task.rules and task.cohort.design == "paper":
        candidates |= {(name, ""): che_model(task, *key) for name, key in CHES_VARIANTS.items()}
    return _with_length(task.compare(candidates), candidates, task.folds)


def _with_length(
    result: Comparison, candidates: Mapping[Key, Candidate], folds: Sequence[Fold]
) -> Comparison:
    """Add the length of the first model's sentence, as a ranking that needs no training."""
    lengths = next(iter(candidates.values())).inputs.lengths
    result.add(("length", ""), np.concatenate([lengths[fold.test] for fold in folds]))
    return result


def _uci(study: Study, stays: pl.DataFrame) -> Comparison:
    eligible, seed = stays["eligible"].to_numpy(), study.seed
    codes, care = (uci.histories(stays, words) for words in (uci.code_words(), uci.care_words()))
    patients = stays.select("patient_id").unique(maintain_order=True)
    rows = with_split(stays.filter("eligible").select("patient_id", "label"), seed, patients)
    cohort = Cohort("readmission", "prospective", rows, Flow("stays", len(stays)), "", patients)
    folds = [cohort.split]
    whole = care[stays["patient_id"].is_last_distinct().to_numpy()]
    vectors = care_vectors(study, cohort, folds, whole, patients["patient_id"])
    candidates = bags_of_words(study, codes[eligible], ("codes", "codes"))
    candidates["cnn", "codes"] = network_candidate(study, DeeprClassifier(), codes[eligible])
    candidates |= care_candidates(study, care[eligible], vectors)
    trial = Trial(cohort, folds, candidates)
    (result,) = compare([trial], study)
    return _with_length(result, candidates, folds)


def _rows(name: str, design: str, runs: list[Comparison]) -> Iterator[Row]:
    result = over_seeds(runs)
    sizes = {"n_test": len(result.labels), "n_positive": int(result.labels.sum())}

    def row(model: str, metric: str, estimate: Estimate, minus: str | None = None) -> Row:
        return (
            {"study": name, "design": design, "model": model, "minus": minus, "metric": metric}
            | estimate._asdict()
            | {column: round(total / len(runs)) for column, total in sizes.items()}
        )

    if design == "ablation":
        yield from (row(part, "auroc", change) for part, change in changes(result).items())
        return
    for key in result.scores:
        ranks_only = key[0] == "length" or name == NOISE  # whose models are not tuned
        estimates = {"auroc": result[key]["auroc"]} if ranks_only else result.estimates(key)
        yield from (row(key[0], *item) for item in estimates.items())
    for first, second in permutations(result.scores, 2):
        if first[0] in ("cnn", "deepr_plus"):
            difference = result[first] - result[second]
            for metric in COMPARED[: 1 if second[0] == "length" else None]:
                yield row(first[0], metric, difference[metric], second[0])
            by_seed = [(run[first] - run[second])["auroc"].value for run in runs]
            spread = Estimate(float(np.mean(by_seed)), min(by_seed), max(by_seed))
            yield row(first[0], "auroc_range_of_seeds", spread, second[0])


def _counts(records: Records) -> dict[str, int]:
    return {name: getattr(records, name).height for name in ("patients", "admissions", "events")}
