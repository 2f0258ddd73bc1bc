"""Pre-train on the patients whom a fold may learn from. Tasks that share them share the fit."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import joblib
import numpy as np
import polars as pl

from deeprlib.cohorts.splits import draw
from deeprlib.models.pretraining import GROUPS, Pretrained, pretrain
from deeprlib.records.tables import Records
from deeprlib.sentences.care import care_timelines
from deeprlib.sentences.lessons import lessons_from
from deeprlib.study.session import Study

# Building the lessons takes as long as a fit, so a process does it once for the same patients.
_MADE: WeakKeyDictionary[Records, dict[str, Pretrained | None]] = WeakKeyDictionary()


class Pretraining(NamedTuple):
    model: Pretrained | None  # None where the records hold no lesson
    patient_ids: pl.Series
    seed: int

    def groups(self, patient_ids: pl.Series) -> np.ndarray:
        """Each patient's group, or -1 for one who was not read."""
        read = patient_ids.is_in(self.patient_ids.implode()).to_numpy()
        return np.where(read, _groups(patient_ids, self.seed), -1)


def pretrain_each(
    study: Study, records: Records, readable: Sequence[pl.Series], until: date | None = None
) -> list[Pretraining]:
    """One pre-training for each set of patients in `readable`."""
    made, targets, seed = _MADE.setdefault(records, {}), study.settings.targets, study.seed
    keys = [joblib.hash((ids.hash().sum(), repr(targets), seed, until)) for ids in readable]
    calls: dict[str, tuple[Any, ...]] = {}
    for key, ids in zip(keys, readable, strict=True):
        if key in made:
            continue
        rows, followed, horizons, waits = lessons_from(records, ids, targets, seed, until)
        if rows.height:
            groups = _groups(rows["patient_id"], seed)
            timelines = replace(care_timelines(records, rows), groups=groups)
            calls[key] = timelines, waits, followed, horizons, seed
        else:
            made[key] = None
    made |= zip(calls, study.cache.map(pretrain, list(calls.values())), strict=True)
    return [Pretraining(made[key], ids, seed) for key, ids in zip(keys, readable, strict=True)]


def _groups(patient_ids: pl.Series, seed: int) -> np.ndarray:
    return (draw(patient_ids, seed, "pre-training").to_numpy() * GROUPS).astype(np.int8)
