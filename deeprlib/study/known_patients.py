"""Who a model learned from, as hashes, so that a validation can leave them out."""

import numpy as np
import polars as pl

from deeprlib.cohorts.splits import id_hash, mix

SAME_PEOPLE = 0.5  # of the matching ids: with fewer agreeing on birth, they are another site's


def fingerprints(patients: pl.DataFrame, years_later: int = 0) -> np.ndarray:
    """Shape (patients, 2): a hash of the id, and one of the id and the year of birth, or 0."""
    ids, year = id_hash(patients["patient_id"], 0, "known"), patients["birth"].dt.year()
    with_birth = mix(ids, year.fill_null(0).to_numpy() + years_later)
    return np.c_[ids, np.where(year.is_null(), np.uint64(0), with_birth)]


def recognised(known: np.ndarray, patients: pl.DataFrame) -> np.ndarray:
    """Which of `patients` are `known`. A year of birth that came from an age can be one out."""
    ids, births = fingerprints(patients).T
    same_id = np.isin(ids, known[:, 0])
    checkable = same_id & (births != 0) & ~np.isin(ids, known[known[:, 1] == 0, 0])
    shifted = [fingerprints(patients, years)[:, 1] for years in (-1, 0, 1)]
    agrees = checkable & np.isin(shifted, known[:, 1]).any(axis=0)
    if agrees.sum() < SAME_PEOPLE * checkable.sum():
        return np.zeros_like(same_id)
    return agrees | (same_id & ~checkable)
