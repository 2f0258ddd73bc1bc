"""Intervals for outcome rates, where one patient may have several rows."""

import numpy as np
import polars as pl

from deeprlib.evaluation.metrics import Estimate

Z = 1.96


def rate(rows: pl.DataFrame) -> Estimate:
    """Wilson's interval, on a sample size shrunk for rows that share a patient."""
    if rows.is_empty():
        return Estimate(np.nan, np.nan, np.nan)
    patients = rows.group_by("patient_id").agg(pl.len(), pl.col("label").cast(pl.Int64).sum())
    sizes, positives = (patients[name].to_numpy().astype(float) for name in ("len", "label"))
    total, share = sizes.sum(), positives.sum() / sizes.sum()
    # With one outcome only, assume the worst: that a patient's rows always agree.
    inflation = (sizes**2).sum() / total
    if 0 < share < 1:
        inflation = ((positives - share * sizes) ** 2).sum() / (total * share * (1 - share))
    size = total / max(inflation, 1)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    reach = Z * np.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return Estimate(float(share), float(centre - reach), float(centre + reach))


def rate_difference(first: pl.DataFrame, second: pl.DataFrame) -> Estimate:
    """Newcombe's interval for the first group's rate minus the second's."""
    a, b = rate(first), rate(second)
    value = a.value - b.value
    below, above = (
        np.hypot(a.value - a.low, b.high - b.value),
        np.hypot(a.high - a.value, b.value - b.low),
    )
    return Estimate(value, float(value - below), float(value + above))


def mean_by_patient(values: np.ndarray, patient_ids: pl.Series) -> Estimate:
    """The mean of `values`, with an interval that treats each patient as one draw."""
    patient = patient_ids.rank("dense").to_numpy()
    mean = float(values.mean())
    error = float(np.linalg.norm(np.bincount(patient, values - mean))) / len(values)
    return Estimate(mean, mean - Z * error, mean + Z * error)
