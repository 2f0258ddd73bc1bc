"""The whole comparison, on MEPS, UCI Diabetes 130 and DE-SynPUF."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import version
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow
from deeprlib.cohorts.folds import folds_for, may_learn_from
from deeprlib.cohorts.splits import DEV_SHARE, TRAIN_SHARE, draw, split_at, with_split
from deeprlib.errors import UserError
from deeprlib.evaluation.calibration import calibration
from deeprlib.evaluation.metrics import Estimate
from deeprlib.models.word2vec import word_vectors
from deeprlib.records.tables import Records
from deeprlib.sentences import uci
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.ablation import WHOLE, ablate
from deeprlib.study.cache import NUMERIC_LIBRARIES
from deeprlib.study.comparison import Comparison, Trial, compare
from deeprlib.study.contenders import CARE_WORD2VEC, care_candidates, word_candidates
from deeprlib.study.onset import Onset
from deeprlib.study.readmission import Readmission
from deeprlib.study.recorded import UNSEEN, Record
from deeprlib.study.session import Study
from deeprlib.study.task import Task

SETTINGS: dict[str, dict[str, Any]] = {
    "meps": {"min_events": 10},
    "uci-diabetes-130": {},
    "de-synpuf": {"data_end": "2009-12-31"},  # claims thin out in 2010
}
LAST_DESIGN_PANEL = 14
Row = dict[str, Any]


def compute_record(study: Study, folder: Path, tell: Callable[[str], object] = str) -> Record:
    """`tell` hears the name of each comparison as it starts."""
    if missing := [name for name in SETTINGS if not (folder / name).is_dir()]:
        raise UserError(f"{folder} has no folder named {missing[0]}. See the public data chapter.")
    meps, synpuf = (study.reading(folder / n, **SETTINGS[n]) for n in ("meps", "de-synpuf"))
    rows: list[Row] = []
    for name, task in _tasks(meps, synpuf):
        tell(f"{name}, {task.cohort.design} design")
        prospective = task.cohort.design == "prospective"
        candidates = task.contenders() if prospective else task.papers_models()
        sentences = next(iter(candidates.values())).inputs
        test = np.concatenate([fold.test for fold in task.folds])
        rows += _rows(name, task.compare(candidates), sentences[test])
        if name == "MEPS readmission" and prospective:
            scores = ablate(task)
            shared = rows[-1] | {"design": "ablation", "minus": None, "metric": "auroc"}
            rows += [
                shared | {"model": part} | (without - scores[WHOLE])["auroc"]._asdict()
                for part, without in scores.items()
                if part != WHOLE
            ]
    tell("UCI readmission")
    files = sorted((folder / "uci-diabetes-130").glob("diabetic_data.csv*"))
    if not files:
        raise UserError(f"{folder / 'uci-diabetes-130'} has no diabetic_data.csv.")
    stays = uci.read_stays(files[0])
    rows += _rows("UCI readmission", *_uci(study, stays))
    about = {
        "settings": {"seed": study.seed, "size": study.settings.size} | SETTINGS,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("deeprlib", *NUMERIC_LIBRARIES)},
        "rows": {
            "meps": _counts(meps.records()),
            "uci-diabetes-130": {
                "patients": stays["patient_id"].n_unique(),
                "admissions": len(stays),
            },
            "de-synpuf": _counts(synpuf.records()),
        },
    }
    return Record(pl.DataFrame(rows, infer_schema_length=None), about)


def unseen_panels(meps: Study) -> Readmission:
    """Learn from the panels on which Deepr+ was designed, and test on the later ones."""
    records = meps.records()
    ids = records.patients["patient_id"]
    later = ids.str.extract(r"^(\d+)").cast(pl.Int32) > LAST_DESIGN_PANEL
    position = (
        pl.when(later).then(1).otherwise(draw(ids, meps.seed, "split") * (TRAIN_SHARE + DEV_SHARE))
    )
    records = replace(records, patients=records.patients.with_columns(split_at(position)))
    assert meps.settings.data is not None
    return Readmission(meps.reading(meps.settings.data, records), "prospective")


def _tasks(meps: Study, synpuf: Study) -> Iterator[tuple[str, Task]]:
    yield UNSEEN, unseen_panels(meps)
    for design in ("prospective", "paper"):
        yield "MEPS readmission", Readmission(meps, design, pooled=True)
        for disease in meps.settings.targets:
            task = Onset(meps, disease, design, pooled=True)
            yield f"MEPS {task.name}", task
        yield "DE-SynPUF readmission", Readmission(synpuf, design, pooled=True)


def _uci(study: Study, stays: pl.DataFrame) -> tuple[Comparison, Sentences]:
    eligible, seed = stays["eligible"].to_numpy(), study.seed
    codes, care = (uci.histories(stays, words) for words in (uci.code_words(), uci.care_words()))
    patients = stays.select("patient_id").unique(maintain_order=True)
    rows = with_split(stays.filter("eligible").select("patient_id", "label"), seed, patients)
    cohort = Cohort("readmission", "prospective", rows, Flow("stays", len(stays)), "", patients)
    folds = folds_for(cohort, seed, pooled=True)
    whole = care[stays["patient_id"].is_last_distinct().to_numpy()]
    corpora = [
        whole[may_learn_from(patients["patient_id"], cohort, fold, seed, turn)]
        for turn, fold in enumerate(folds)
    ]
    vectors = study.cache.map(word_vectors, [(one, *CARE_WORD2VEC, seed) for one in corpora])
    candidates = word_candidates(study, codes[eligible], "codes")
    candidates |= care_candidates(study, care[eligible], vectors)
    trial = Trial(cohort, folds, candidates)
    (result,) = compare([trial], study.cache, "auroc", study.size.resamples, seed)
    return result, codes[eligible][np.concatenate([fold.test for fold in folds])]


def _rows(name: str, result: Comparison, tested: Sentences) -> list[Row]:
    def row(model: str, metric: str, estimate: Estimate, minus: str | None = None) -> Row:
        return (
            {"study": name, "design": result.cohort.design, "model": model, "minus": minus}
            | {"metric": metric, **estimate._asdict()}
            | {"n_test": len(result.labels), "n_positive": int(result.labels.sum())}
        )

    scores = {model: found for (model, _), found in result.scores.items()}
    rows = [row(m, k, scores[m][k]) for m in scores for k in ("accuracy", "auprc", "brier")]
    for (model, _), risks in result.risks.items():
        slope, intercept = calibration(result.labels, risks, result.rows["patient_id"])
        rows += [row(model, "slope", slope), row(model, "intercept", intercept)]
    scores["length"] = result.score(tested.lengths)
    rows += [row(model, "auroc", found["auroc"]) for model, found in scores.items()]
    return rows + [
        row(first, "auroc", (scores[first] - scores[second])["auroc"], second)
        for first, second in permutations(scores, 2)
        if first in ("cnn", "deepr_plus")
    ]


def _counts(records: Records) -> dict[str, int]:
    return {name: getattr(records, name).height for name in ("patients", "admissions", "events")}
