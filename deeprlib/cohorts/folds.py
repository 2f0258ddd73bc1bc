"""Divide a cohort for fitting and testing, and refuse one that is too small."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.splits import FOLDS, split_of, states_splits
from deeprlib.errors import Unsupported

MIN_PATIENTS = 11  # the smallest group that a shareable page may describe
POOL_BELOW_CASES = 300  # with fewer, a fifth of them makes too small a test set


def folds_for(cohort: Cohort, seed: int, pooled: bool) -> list[Fold]:
    """The usual split or, if `pooled`, five folds that start with it and test everyone once.

    Data that states its own splits keeps them.
    """
    if not pooled or states_splits(cohort.patients):
        return [cohort.split]
    ids = cohort.rows["patient_id"]
    return [Fold.of(split_of(ids, seed, turn)) for turn in range(FOLDS)]


def require_enough(cohort: Cohort, folds: Sequence[Fold]) -> None:
    """Stop where a result would mean nothing, or would describe a handful of people."""
    table = cohort.rows.select("patient_id", "label")

    def rarer_outcome(rows: np.ndarray) -> int:
        return min(table[rows].filter(label=label)["patient_id"].n_unique() for label in (0, 1))

    needs = [("test", np.concatenate([fold.test for fold in folds]), MIN_PATIENTS)]
    for fold in folds:
        needs += [("training", fold.train, MIN_PATIENTS), ("development", fold.dev, 1)]
    for name, rows, least in needs:
        if rarer_outcome(rows) < least:
            raise Unsupported(
                f"The {cohort.task.replace('_', ' ')} cohort is too small in the {cohort.design} "
                f"design: its {name} split has too few patients with the outcome, or too few "
                f"without it. {cohort.remedy}"
            )


def may_learn_from(
    patient_ids: pl.Series, cohort: Cohort, fold: Fold, seed: int, turn: int = 0
) -> np.ndarray:
    """Which patients' other records a model for `fold` may read, as word2vec does.

    They are its training patients, and the usual training share of those outside the cohort.
    """
    members = cohort.rows["patient_id"]
    usual = split_of(patient_ids, seed, turn, cohort.patients) == "train"
    outside = ~patient_ids.is_in(members.implode()) & usual
    return (outside | patient_ids.is_in(members[fold.train].implode())).to_numpy()
