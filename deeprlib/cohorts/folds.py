"""Divide a cohort for fitting and testing, and refuse one that is too small."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Fold
from deeprlib.cohorts.onset import OnsetRules, onset_cohort
from deeprlib.cohorts.splits import FOLDS, draw, split_of, states_splits
from deeprlib.errors import Unsupported
from deeprlib.records.tables import Records

MIN_PATIENTS = 11  # the smallest group that a shareable page may describe
POOL_BELOW_CASES = 300  # with fewer, a fifth of them makes too small a test set
ENOUGH_TO_CHOOSE = 50  # validation patients with each outcome
VALIDATION_FOLDS = 4


def folds_for(cohort: Cohort, seed: int, pooled: bool) -> list[Fold]:
    """The usual split or, if `pooled`, five folds that start with it and test everyone once.

    Data that states its own splits keeps them.
    """
    if not pooled or states_splits(cohort.patients):
        return [cohort.split]
    ids = cohort.rows["patient_id"]
    return [Fold.of(split_of(ids, seed, turn)) for turn in range(FOLDS)]


def validation_folds(cohort: Cohort, fold: Fold, seed: int) -> list[Fold]:
    """The splits on which to choose a model's settings for `fold`.

    That is `fold` itself, unless its validation patients are too few to rest a choice on. Then
    all who are not being tested take a turn, with the cases shared out evenly.
    """
    if cohort.rows[fold.dev].select(rarer_outcome()).item() >= ENOUGH_TO_CHOOSE:
        return [fold]
    rows = np.sort(np.r_[fold.train, fold.dev])
    table = cohort.rows[rows]
    groups = table["matched_to" if "matched_to" in table.columns else "patient_id"]
    table = table.select("label", draw(groups, seed, "validation"))
    place = (pl.col("label").sum().over("draw") + pl.col("draw")).rank("dense")
    turns = table.select(place % VALIDATION_FOLDS).to_series().to_numpy()
    return [
        Fold(rows[turns != turn], rows[turns == turn], fold.test)
        for turn in range(VALIDATION_FOLDS)
    ]


def onset_to_study(
    records: Records,
    disease: str,
    usual: OnsetRules,
    design: str,
    seed: int,
    pooled: bool | None = None,
    **changes: Any,
) -> tuple[Cohort, OnsetRules, bool]:
    """The cohort, its rules, and whether to pool its folds: by default, if its cases are few.

    That is decided without the `changes`, so that every hold-off is evaluated in the same way.
    """
    build = cache(lambda rules: onset_cohort(records, disease, rules, design, seed))
    if pooled is None:
        pooled = bool(build(usual).labels.sum() < POOL_BELOW_CASES)
    rules = replace(usual, match_within_tenths=pooled, **changes)
    return build(rules), rules, pooled


def rarer_outcome() -> pl.Expr:
    """The number of patients with the outcome or without it, whichever is smaller."""
    ids, label = pl.col("patient_id"), pl.col("label")
    return pl.min_horizontal(ids.filter(label == 0).n_unique(), ids.filter(label == 1).n_unique())


def require_enough(cohort: Cohort, folds: Sequence[Fold]) -> None:
    if reason := too_small(cohort, folds):
        raise Unsupported(reason)


def too_small(cohort: Cohort, folds: Sequence[Fold]) -> str:
    """Why a result would mean nothing or would describe a handful of people, if it would."""
    table = cohort.rows.select("patient_id", "label")
    needs = [("test", np.concatenate([fold.test for fold in folds]))]
    for name, rows in needs + [("training", fold.train) for fold in folds]:
        if table[rows].select(rarer_outcome()).item() < MIN_PATIENTS:
            return (
                f"The {cohort.task.replace('_', ' ')} cohort is too small in the {cohort.design} "
                f"design: its {name} split has too few patients with the outcome, or too few "
                f"without it. {cohort.remedy}"
            )
    return ""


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
