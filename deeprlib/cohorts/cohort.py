"""A cohort: labelled prediction points, and the story of who was left out."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl


class Fold(NamedTuple):
    """Row numbers of a cohort."""

    train: np.ndarray
    dev: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, splits: pl.Series) -> Fold:
        return cls(*((splits == name).arg_true().to_numpy() for name in cls._fields))


@dataclass
class Flow:
    """How many candidates there were, and how many each rule then left out."""

    start: str
    candidates: int
    excluded: dict[str, int] = field(default_factory=dict)
    patients: dict[str, int] = field(default_factory=dict)  # behind `start` and each reason's rows

    def exclude(self, rows: pl.DataFrame, unwanted: pl.Expr, reason: str) -> pl.DataFrame:
        marked = rows.select(unwanted.fill_null(False)).to_series()
        self.excluded[reason] = int(marked.sum())
        self.patients[reason] = rows["patient_id"].filter(marked).n_unique()
        return rows.filter(~marked)


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """`rows` has `patient_id, index_time, label, split`, then columns particular to the task."""

    task: str
    design: str
    rows: pl.DataFrame
    flow: Flow
    remedy: str  # what would give more rows, should there be too few
    patients: pl.DataFrame  # everyone in the records, in the cohort or not
    horizon: timedelta = timedelta(0)  # after `index_time`, by when a readmission must start

    def __len__(self) -> int:
        return self.rows.height

    def __repr__(self) -> str:
        return f"<Cohort: {self.task}, {self.design} design>"

    @property
    def labels(self) -> np.ndarray:
        return self.rows["label"].to_numpy()

    @property
    def split(self) -> Fold:
        return Fold.of(self.rows["split"])
