"""From row numbers and days to the tidy format's ids and dates."""

import numpy as np
import polars as pl

from deeprlib.records.simulator.population import People
from deeprlib.records.simulator.tables import Settings


def frames(
    people: People,
    history: pl.DataFrame,
    stays: pl.DataFrame,
    codes: pl.DataFrame,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Events, admissions, patients and truth, as they stand when the data ends."""
    end = settings["days"]
    origin = int(np.datetime64(settings["start"], "us").astype(np.int64))

    def when(days: pl.Expr) -> pl.Expr:
        minutes = (pl.when(days <= end).then(days) * 1440).floor().cast(pl.Int64)
        return (minutes * 60_000_000 + origin).cast(pl.Datetime("us"))

    def label(prefix: str, number: pl.Expr) -> pl.Expr:
        return prefix + (number + 1).cast(pl.String).str.zfill(7)

    patient = label("P", pl.col("who")).alias("patient_id")
    patients = pl.DataFrame(
        {"who": np.arange(len(people.birth)), "birth": people.birth, "death": people.death}
    ).select(
        patient,
        birth=when(pl.col("birth")),
        death=when(pl.col("death")),
        sex=pl.Series(["M", "F"]).gather(people.female),
        observed_from=pl.lit(settings["start"]).cast(pl.Datetime("us")),
        observed_to=pl.lit(settings["end"]).cast(pl.Datetime("us")),
    )
    admissions = stays.with_columns(number=rng.permutation(len(stays))).select(
        patient,
        admission_id=label("A", pl.col("number")),
        admitted=when(pl.col("start")),
        discharged=when(pl.col("stop")),
        unplanned="unplanned",
        transfer="transfer",
    )
    # A stay is coded at discharge, so an open one has no codes yet.
    codes = codes.filter((stays["stop"] <= end).gather(codes["stay"]))
    group = codes["stay"].to_numpy() * 2 + codes["procedure"].to_numpy()
    order = np.argsort(group, kind="stable")
    codes, group = codes[order], group[order]
    events = admissions.select("patient_id", "admission_id")[codes["stay"]].with_columns(
        code=codes["code"],
        kind=pl.Series(["diagnosis", "procedure"]).gather(group % 2),
        system=pl.lit("icd10"),
        rank=pl.Series(np.arange(len(group)) - np.searchsorted(group, group) + 1, dtype=pl.Int32),
    )
    truth = (
        history.filter(pl.col("stop") <= end)
        .sort("who", "stop")
        .select(patient, discharged=when(pl.col("stop")), risk="risk")
    )
    return events, admissions.sort("admission_id"), patients, truth
