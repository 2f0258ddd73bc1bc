"""From row numbers and days to the tidy format's ids and dates."""

from functools import partial

import numpy as np
import polars as pl

from deeprlib.records.simulator.population import People
from deeprlib.records.simulator.tables import Settings


def date(settings: Settings, days: pl.Expr) -> pl.Expr:
    """Days from the start as a time, to the minute; null after the data ends."""
    origin = int(np.datetime64(settings["start"], "us").astype(np.int64))
    minutes = (pl.when(days <= settings["days"]).then(days) * 1440).floor().cast(pl.Int64)
    return (minutes * 60_000_000 + origin).cast(pl.Datetime("us"))


def label(prefix: str, number: pl.Expr) -> pl.Expr:
    return prefix + (number + 1).cast(pl.String).str.zfill(7)


PATIENT = label("P", pl.col("who")).alias("patient_id")
ADMISSIONS = pl.Schema(
    {
        "patient_id": pl.String(),
        "admission_id": pl.String(),
        "admitted": pl.Datetime("us"),
        "discharged": pl.Datetime("us"),
        "unplanned": pl.Boolean(),
        "transfer": pl.Boolean(),
    }
)


def patients(people: People, settings: Settings) -> pl.DataFrame:
    return pl.DataFrame(
        {"who": np.arange(len(people.birth)), "birth": people.birth, "death": people.death}
    ).select(
        PATIENT,
        birth=date(settings, pl.col("birth")),
        death=date(settings, pl.col("death")),
        sex=pl.Series(["M", "F"]).gather(people.female),
        observed_from=pl.lit(settings["start"]).cast(pl.Datetime("us")),
        observed_to=pl.lit(settings["end"]).cast(pl.Datetime("us")),
    )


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
    when = partial(date, settings)
    admissions = stays.with_columns(number=rng.permutation(len(stays))).select(
        PATIENT,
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
        .select(PATIENT, discharged=when(pl.col("stop")), risk="risk")
    )
    return events, admissions.sort("admission_id"), patients(people, settings), truth
