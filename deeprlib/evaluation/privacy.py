"""The rule for what a shareable page may say about patients."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS


@dataclass(frozen=True)
class Privacy:
    """Only data that this run simulated is exempt."""

    simulated: bool = False

    @property
    def min_patients(self) -> int:
        return 1 if self.simulated else MIN_PATIENTS

    def hides(self, *counts: int) -> bool:
        return any(0 < count < self.min_patients for count in counts)

    def rounded(self, count: int) -> int:
        """Counts go to the nearest ten, or a hidden one could be had by subtracting the rest."""
        return count if self.simulated else (count + 5) // 10 * 10

    def count(self, count: int) -> str:
        if self.hides(count):
            return f"<{MIN_PATIENTS}"
        if self.hides(self.rounded(count)):
            return "<15"
        return f"{self.rounded(count):,}"

    def rate(self, part: int, whole: int) -> str:
        if whole == 0:
            return "none"
        if self.hides(part, whole - part):
            return "withheld"
        return f"{self.rounded(part) / self.rounded(whole):.1%}"

    def common(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows whose `patients` column is large enough to show."""
        return table.filter(pl.col("patients") >= self.min_patients)

    def histogram(self, values: np.ndarray, patient_ids: pl.Series, bins: int = 30) -> pl.DataFrame:
        """`low, high, rows` for bins of whole numbers. The last is open, to hide the extremes."""
        top = max(np.percentile(values, 98), 1)
        width = int(np.ceil(top / bins))
        table = pl.DataFrame({"bin": np.minimum(values, top) // width, "patient_id": patient_ids})
        table = table.group_by("bin").agg(rows=pl.len(), patients=pl.col("patient_id").n_unique())
        return (
            self.common(table)
            .sort("bin")
            .select(
                low=pl.col("bin") * width,
                high=pl.when(pl.col("bin") < top // width).then((pl.col("bin") + 1) * width),
                rows=pl.col("rows").map_elements(self.rounded, pl.Int64),
            )
        )
