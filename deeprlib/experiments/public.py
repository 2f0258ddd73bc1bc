"""The whole comparison, on MEPS, UCI Diabetes 130 and DE-SynPUF, from several seeds."""

import platform
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow, Fold
from deeprlib.cohorts.splits import DEV_SHARE, TRAIN_SHARE, draw, split_at, with_split
from deeprlib.errors import UserError
from deeprlib.evaluation.metrics import Estimate, Scores
from deeprlib.experiments.ablation import ablate, changes, likeness_to_counting
from deeprlib.experiments.che import RELU, SHUFFLED, che_model
from deeprlib.experiments.diseases import across_diseases, common_diseases
from deeprlib.experiments.recorded import LATER_PANELS, MEAN_OF_DISEASES, NOISE, Record
from deeprlib.experiments.walks import BINARY, COUNTS, NETWORK, walks_without_signal
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.records.files import data_files
from deeprlib.records.readers import read_records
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
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

SETTINGS: dict[str, dict[str, Any]] = {
    "meps": {"min_events": 10},
    "uci-diabetes-130": {},
    "de-synpuf": {"data_end": "2009-12-31"},  # claims thin out in 2010
}
PARTS = ("readmission", "onset", "diseases")
# The events and conditions of 2005 to 2012. Later stays have no days.
WITH_DAYS = r"h((94|102|110|118|126|135|144|152)[d-g]|96|104|112|120|128|137|146|154)\."
SEEDS = 5
LAST_EARLY_PANEL = 14
CHES_VARIANTS = {"cnn_relu": RELU, "cnn_shuffled": SHUFFLED}
COMPARED = ("auroc", "auprc", "accuracy", "log_loss")
Row = dict[str, Any]
Runs = dict[tuple[str, str], list[Comparison]]  # by study and design, one a seed


def compute_record(
    study: Study, folder: Path, tell: Callable[[str], object] = str, parts: Sequence[str] = PARTS
) -> Record:
    """`tell` hears the name of each comparison as it ends."""
    if missing := [name for name in SETTINGS if not (folder / name).is_dir()]:
        raise UserError(f"{folder} has no folder named {missing[0]}. `deepr fetch all` makes it.")
    seeds = list(range(study.seed, study.seed + SEEDS))
    about: dict[str, Any] = {
        "settings": {"seeds": seeds, "size": study.settings.size} | SETTINGS,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("deeprlib", *NUMERIC_LIBRARIES)},
    }
    runs: Runs = defaultdict(list)

    def from_each_seed(comparisons: Callable[..., Iterator[Any]], *studies: Study) -> None:
        for seed in seeds:
            for name, design, result in comparisons(*(one.changed(seed=seed) for one in studies)):
                tell(f"Seed {seed}: {name}, {design}")
                runs[name, design].append(replace(result, tuned={}))

    if "readmission" in parts:
        files = sorted((folder / "uci-diabetes-130").glob("diabetic_data.csv*"))
        if not files:
            raise UserError(f"{folder / 'uci-diabetes-130'} has no diabetic_data.csv.")
        stays, early = uci.read_stays(files[0]), meps_in(study, folder, WITH_DAYS)
        synpuf = study.reading(folder / "de-synpuf", **SETTINGS["de-synpuf"])
        from_each_seed(partial(_readmissions, stays), early, synpuf)
        ablation = over_seeds(runs["MEPS readmission", "ablation"])
        uci_counts = {"patients": stays["patient_id"].n_unique(), "admissions": len(stays)}
        about |= {
            "rows": {
                "meps": _counts(early),
                "de-synpuf": _counts(synpuf),
                "uci-diabetes-130": uci_counts,
            },
            "readmission_files": [*_files(early), files[0].name, *_files(synpuf)],
            "meps_median_words": np.median(Task(early, "readmission").sentences.lengths),
            "meps_likeness_to_counting": round(likeness_to_counting(ablation), 4),
        }
    if {"onset", "diseases"} & set(parts):
        meps = meps_in(study, folder)
        about |= {"onset_rows": _counts(meps), "onset_files": _files(meps)}
    if "onset" in parts:
        from_each_seed(_onsets, meps)
    if "diseases" in parts:
        from_each_seed(across_diseases, meps.changed(targets=common_diseases(meps)))
    return Record(pl.DataFrame(_all_rows(runs), infer_schema_length=None), about)


def meps_in(study: Study, folder: Path, names: str = "h") -> Study:
    """A study of the files that `names` matches, in `meps` and in any folder such as
    `meps-more`."""
    files = [path for one in folder.glob("meps*") for path in data_files(one)]
    with TemporaryDirectory() as links:
        for path in files:
            if re.match(names, path.name.lower()):
                Path(links, path.name).symlink_to(path.resolve())
        records = read_records(links, Settings(**SETTINGS["meps"]))
        read = {path.name: path.name for path in sorted(Path(links).iterdir())}
    return study.reading(folder / "meps", replace(records, files=read), **SETTINGS["meps"])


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


def _onsets(meps: Study) -> Iterator[tuple[str, str, Comparison]]:
    for design in ("prospective", "paper"):
        for disease in meps.settings.targets:
            task = Task(meps, disease, design, pooled=True)
            yield f"MEPS {task.name}", design, _of_task(task)


def _readmissions(
    stays: pl.DataFrame, meps: Study, synpuf: Study
) -> Iterator[tuple[str, str, Comparison]]:
    """MEPS has few cases, so takes five folds for each seed. The two large sets take one split."""
    yield LATER_PANELS, "prospective", _of_task(later_panels(meps))
    for design in ("prospective", "paper"):
        readmission = Task(meps, "readmission", design, pooled=True)
        yield "MEPS readmission", design, _of_task(readmission)
        if design == "prospective":
            yield "MEPS readmission", "ablation", ablate(readmission)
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


def _all_rows(runs: Runs) -> Iterator[Row]:
    """A disease that some seed could not support at a hold-off is left out there."""
    by_design: dict[str, dict[str, Comparison]] = defaultdict(dict)
    for (name, design), each in runs.items():
        if len(each) == SEEDS:
            by_design[design][name] = result = over_seeds(each)
            yield from _rows(name, design, result, each)
    many = {design: found for design, found in by_design.items() if "hold-off" in design}
    # The mean is over the same diseases throughout, so that hold-offs can be compared.
    throughout = [n for n in next(iter(many.values()), ()) if all(n in f for f in many.values())]
    for design, found in many.items():
        results = [found[name] for name in throughout]
        means = {
            key[0]: Scores(np.mean([one[key].draws for one in results], axis=0))
            for key in results[0].scores
        }
        cell = partial(_cell, MEAN_OF_DISEASES, design, results, SEEDS)
        for model, scores in means.items():
            yield cell(model, "auroc", scores["auroc"])
            if model != "cnn":
                yield cell("cnn", "auroc", (means["cnn"] - scores)["auroc"], model)


def _cell(
    name: str,
    design: str,
    results: list[Comparison],
    seeds: int,
    model: str,
    metric: str,
    estimate: Estimate,
    minus: str | None = None,
) -> Row:
    labels = np.concatenate([result.labels for result in results])
    return (
        {"study": name, "design": design, "model": model, "minus": minus, "metric": metric}
        | estimate._asdict()
        | {"n_test": round(len(labels) / seeds), "n_positive": round(labels.sum() / seeds)}
    )


def _rows(name: str, design: str, result: Comparison, runs: list[Comparison]) -> Iterator[Row]:
    row, brief = partial(_cell, name, design, [result], len(runs)), "hold-off" in design
    if design == "ablation":
        yield from (row(part, "auroc", change) for part, change in changes(result).items())
        return
    for key in result.scores:
        ranks_only = brief or key[0] == "length" or name == NOISE  # whose models are not tuned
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


def _counts(study: Study) -> dict[str, int]:
    records = study.records()
    return {name: getattr(records, name).height for name in ("patients", "admissions", "events")}


def _files(study: Study) -> list[str]:
    return sorted({name for names in study.records().files.values() for name in names.split(", ")})
