"""ROC, precision-recall and calibration curves, drawn from bins so that no point is a patient."""

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS
from deeprlib.evaluation.metrics import rank_within


def risk_bins(
    labels: np.ndarray,
    risks: np.ndarray,
    patient_ids: pl.Series,
    bins: int = 40,
    folds: np.ndarray | None = None,
) -> pl.DataFrame:
    """At most `bins` bins of falling risk, each with enough patients of both outcomes.

    Columns: `rows, positives, risk, observed`, and `recall, false_alarms, precision` for a
    threshold at the bin's lower edge. With `folds`, a bin takes the same share of each fold.
    """
    places = (rank_within(risks, folds) * bins).astype(int)
    table = pl.DataFrame({"bin": -places, "label": labels, "risk": risks, "id": patient_ids})
    merged, current = {}, 0
    with_outcome: set[str] = set()
    without: set[str] = set()
    for (number,), rows in table.sort("bin").group_by("bin", maintain_order=True):
        merged[number] = current
        with_outcome.update(rows.filter(label=1)["id"])
        without.update(rows.filter(label=0)["id"])
        if min(len(with_outcome), len(without)) >= MIN_PATIENTS:
            current, with_outcome, without = current + 1, set(), set()
    last_full = max(current - 1, 0)
    rows_, positives = pl.col("rows"), pl.col("positives")
    return (
        table.group_by(pl.col("bin").replace_strict(merged).clip(upper_bound=last_full))
        .agg(rows=pl.len(), positives=pl.col("label").cast(pl.Int64).sum(), risk=pl.mean("risk"))
        .sort("bin")
        .with_columns(
            observed=positives / rows_,
            recall=positives.cum_sum() / positives.sum(),
            false_alarms=(rows_ - positives).cum_sum() / (rows_ - positives).sum(),
            precision=positives.cum_sum() / rows_.cum_sum(),
        )
    )
