"""The rule for what a shareable page may say about patients."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS


@dataclass(frozen=True)
class Privacy:
    """Exempt are only data that this run simulated, and a page that is itself `private`."""

    simulated: bool = False
    private: bool = False

    @property
    def exact(self) -> bool:
        return self.simulated or self.private

    @property
    def min_patients(self) -> int:
        return 1 if self.exact else MIN_PATIENTS

    @property
    def least_of_each_outcome(self) -> int:
        """An exact page may show the rate of a group in which nobody has the outcome."""
        return 0 if self.exact else MIN_PATIENTS

    def hides(self, *counts: int) -> bool:
        return any(0 < count < self.min_patients for count in counts)

    def rounded(self, count: int) -> int:
        """Counts go to the nearest ten, or a hidden one could be had by subtracting the rest."""
        return count if self.exact else (count + 5) // 10 * 10

    def count(self, count: int, patients: int = 0) -> str:
        """Where one patient can have many rows, say how many `patients` the rows belong to."""
        if self.hides(count):
            return f"<{MIN_PATIENTS}"
        if self.hides(patients):
            return "(withheld)"
        if self.hides(self.rounded(count)):
            return "<15"
        return f"{self.rounded(count):,}"

    def rate(self, part: int, whole: int) -> str:
        if whole == 0:
            return "none"
        if self.hides(part, whole - part):
            return "withheld"
        if self.exact or whole >= 2000:
            return f"{part / whole:.1%}"
        # Each step spans several patients, so that a rate does not give back the exact count.
        step = 1 if whole >= 200 else 5
        percent = step * round(100 * part / whole / step)
        return f"under {step}%" if part and not percent else f"{'about ' * (step > 1)}{percent}%"

    def count_rows(self, rows: pl.DataFrame) -> str:
        return self.count(rows.height, rows["patient_id"].n_unique())

    def rate_of(self, rows: pl.DataFrame, label: int = 1) -> str:
        """The share of a cohort's rows with `label`, unless few patients make up either part."""
        parts = rows.partition_by("label")
        if self.hides(*(part["patient_id"].n_unique() for part in parts)):
            return "withheld"
        return self.rate(rows.filter(label=label).height, rows.height)

    def metrics(self, table: pl.DataFrame) -> pl.DataFrame:
        """`metrics.csv` with its sizes rounded, and blank where a page would give a bound."""
        sizes = pl.col("n_test", "n_positive").map_elements(self.rounded, pl.Int64)
        return table.with_columns(pl.when(~sizes.is_between(1, self.min_patients - 1)).then(sizes))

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
