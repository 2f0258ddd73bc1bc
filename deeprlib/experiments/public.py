"""The studies behind the record, in parts. Each part yields (study, design, comparison)."""

import platform
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow, Fold
from deeprlib.cohorts.splits import DEV_SHARE, TRAIN_SHARE, draw, split_at, with_split
from deeprlib.evaluation.clinical import subgroups
from deeprlib.experiments.ablation import ablate, counting_alone, idea_or_network
from deeprlib.experiments.che import BINARY, RELU, SHUFFLED, che_model, che_models
from deeprlib.experiments.deepr import lasting_motifs, neighbours_votes, table_one
from deeprlib.experiments.diseases import across_diseases, common_diseases
from deeprlib.experiments.public_data import SETTINGS, PublicData
from deeprlib.experiments.record_rows import Runs, record_rows
from deeprlib.experiments.recorded import (
    CHES_TABLES,
    LATER_PANELS,
    NEIGHBOURS,
    NOISE,
    ORDER,
    PRETRAINING,
    SEEDS,
    SUCCESSORS,
    TABLE_ONE,
    UNSEEN_YEARS,
    Record,
    published,
    row_name,
)
from deeprlib.experiments.successors import (
    POOLINGS,
    SEQUENCE_MODELS,
    from_scratch,
    learning_curve,
    order_matters,
    successors,
)
from deeprlib.experiments.walks import SHORTCUT, Walk, walks_without_signal
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.sentences import uci
from deeprlib.study.cache import NUMERIC_LIBRARIES
from deeprlib.study.comparison import Comparison, Key, Trial, compare, run_trials
from deeprlib.study.contenders import (
    LENGTH,
    PLUS,
    TREES,
    bags_of_words,
    care_candidates,
    care_vectors,
    network_candidate,
)
from deeprlib.study.session import Study
from deeprlib.study.tasks import Task
from deeprlib.study.tuning import Candidate

LAST_EARLY_PANEL = 14
LAST_DESIGN_PANEL = 16  # it ended in 2012
CHES_VARIANTS = {"cnn_relu": RELU, "cnn_shuffled": SHUFFLED}
Results = Iterator[tuple[str, str, Comparison]]


def compute_record(
    data: PublicData, tell: Callable[[str], object] = str, parts: Sequence[str] = ()
) -> Record:
    """All the `PARTS`, unless some are named. `tell` hears of each comparison as it ends."""
    runs: Runs = defaultdict(list)
    for part in parts or PARTS:
        for seed in _seeds(data):
            for name, design, result in PARTS[part](data, seed):
                tell(f"Seed {seed}: {name}, {design}")
                runs[name, design].append(replace(result, tuned={}))
    libraries = {name: version(name) for name in ("deeprlib", *NUMERIC_LIBRARIES)}
    lengths = {
        name: np.median(Task(study, "readmission").sentences.lengths)
        for name, study in data.hospitals().items()
    }
    about: dict[str, Any] = {
        "settings": {"seeds": list(_seeds(data)), "size": data.study.settings.size} | SETTINGS,
        "versions": {"python": platform.python_version()} | libraries,
        "median_words": lengths,
    }
    rows = pl.DataFrame(record_rows(runs), infer_schema_length=None)
    return Record(rows, about | data.inventory())


def real_motifs(data: PublicData) -> pl.DataFrame:
    """`study, words, log_odds, seeds, passed`. A motif is mined only if 11 patients hold it."""
    studies = {name: (one, "readmission") for name, one in data.hospitals().items()}
    studies["MEPS diabetes"] = data.meps, "diabetes"
    return pl.DataFrame(
        {"study": name} | motif
        for name, (study, task) in studies.items()
        for motif in lasting_motifs(
            [Task(study.changed(seed=seed), task, pooled=False) for seed in _seeds(data)]
        )
    )


def later_panels(meps: Study) -> Task:
    """Learn from the earlier panels, and test on the later ones."""
    records = meps.records()
    ids = records.patients["patient_id"]
    later = _panel(ids) > LAST_EARLY_PANEL
    position = (
        pl.when(later).then(1).otherwise(draw(ids, meps.seed, "split") * (TRAIN_SHARE + DEV_SHARE))
    )
    records = replace(records, patients=records.patients.with_columns(split_at(position)))
    assert meps.settings.data is not None
    return Task(meps.reading(meps.settings.data, records), "readmission")


def _panel(patient_ids: pl.Series) -> pl.Series:
    return patient_ids.str.extract(r"^(\d+)").cast(pl.Int32)


def _seeds(data: PublicData) -> range:
    return range(data.study.seed, data.study.seed + SEEDS)


def _readmissions(data: PublicData, seed: int) -> Results:
    """A set with few cases takes five folds for each seed. The two large ones take one split."""
    meps = data.early_meps.changed(seed=seed)
    yield LATER_PANELS, "prospective", _of_task(later_panels(meps))
    for name, study in data.hospitals().items():
        for design in ("prospective", "paper"):
            task = Task(study.changed(seed=seed), "readmission", design, pooled=True)
            yield name, design, (result := _of_task(task))
            if design == "prospective":
                yield from ((name, *group) for group in _by_group(task, result))
        task = Task(study.changed(seed=seed), "readmission", pooled=study is data.chile)
        yield name, "ablation", ablate(task)
    for design in ("prospective", "paper"):
        task = Task(data.synpuf.changed(seed=seed), "readmission", design)
        yield "DE-SynPUF readmission", design, _of_task(task)
    yield "UCI readmission", "prospective", _uci(meps, data.uci_stays)
    first, *_, last = filter(None, walks_without_signal(meps)[0].trials().values())
    for design, (cohort, folds, models) in {"paper": first, "prospective": last}.items():
        kept = {key: one for key, one in models.items() if key not in (LENGTH, SHORTCUT)}
        result = run_trials(meps, {design: Trial(cohort, folds, kept)})[design]
        yield NOISE, design, _with_length(result, models, folds)


def _onsets(data: PublicData, seed: int) -> Results:
    meps = data.meps.changed(seed=seed)
    for design in ("prospective", "paper"):
        for disease in meps.settings.targets:
            task = Task(meps, disease, design, pooled=True)
            yield f"MEPS {task.name}", design, _of_task(task)


def _diseases(data: PublicData, seed: int) -> Results:
    return across_diseases(data.meps.changed(seed=seed, targets=common_diseases(data.meps)))


def _pretraining(data: PublicData, seed: int) -> Results:
    meps = data.meps.changed(seed=seed, targets=common_diseases(data.meps))
    for disease in meps.settings.targets:
        if not (task := Task(meps, disease, pooled=False)).too_small:
            yield f"MEPS {task.name}", PRETRAINING, (result := idea_or_network(task))
            later = (_panel(result.rows["patient_id"]) > LAST_DESIGN_PANEL).arg_true().to_numpy()
            yield f"MEPS {task.name}", UNSEEN_YEARS, result.on(later, result.risks)


def _successors(data: PublicData, seed: int) -> Results:
    meps = data.early_meps.changed(seed=seed)
    task = Task(meps, "readmission")
    later = successors(task.timelines, seed, SEQUENCE_MODELS + POOLINGS)
    yield "MEPS readmission", SUCCESSORS, task.compare(task.care_models() | later)
    for name, (cohort, timelines, cases) in {
        "MEPS readmission": (task.cohort, task.timelines, (200, 500, 1300)),
        ORDER: (*order_matters(30_000, seed), (200, 600, 3000)),
    }.items():
        for count, result in learning_curve(meps, cohort, from_scratch(meps, timelines), cases):
            yield name, f"cases: {count}", result


def _tables(data: PublicData, seed: int) -> Results:
    """Deepr's Table I, and the rows of Che's Tables 1 and 2, on one split for each seed."""
    for name, study in data.hospitals().items():
        task = Task(study.changed(seed=seed), "readmission", "paper")
        yield name, TABLE_ONE, task.compare({row_name(k): m for k, m in table_one(task).items()})
    rows = pl.concat(published(f"che_table_{n}").select("model", "variant") for n in (1, 2))
    keys = [*rows.unique(maintain_order=True).rows(), BINARY]
    for disease in data.meps.settings.targets:
        task = Task(data.meps.changed(seed=seed), disease, "paper", pooled=False)
        models = {row_name(key): model for key, model in che_models(task, keys).items()}
        yield f"MEPS {task.name}", CHES_TABLES, task.compare(models)


def _audit(data: PublicData, seed: int) -> Results:
    """The steps from each paper's design to the prospective one, and the neighbours' vote."""
    studies = {"readmission": data.early_meps, "diabetes": data.meps}
    for name, study in studies.items():
        study = study.changed(seed=seed)
        walk = Walk(Task(study, name, "paper", False), Task(study, name, "prospective", False))
        trials = {step: trial for step, trial in walk.trials().items() if trial}
        for step, result in run_trials(study, trials).items():
            yield f"MEPS {name}", f"step: {step}", result
    for name, study in data.hospitals().items():
        yield name, NEIGHBOURS, neighbours_votes(Task(study.changed(seed=seed), "readmission"))


def _by_group(task: Task, result: Comparison) -> Iterator[tuple[str, Comparison]]:
    for trait, members, _ in subgroups(result.rows, task.records.patients, ()):
        for group, rows in members.items():
            yield f"group: {trait}: {group}", result.on(rows, [PLUS, TREES])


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
    result.add(("counting_alone", ""), counting_alone(result.tuned[PLUS], [care[eligible]], folds))
    return _with_length(result, candidates, folds)


PARTS: dict[str, Callable[[PublicData, int], Results]] = {
    "readmission": _readmissions,
    "onset": _onsets,
    "diseases": _diseases,
    "pretraining": _pretraining,
    "successors": _successors,
    "tables": _tables,
    "audit": _audit,
}
