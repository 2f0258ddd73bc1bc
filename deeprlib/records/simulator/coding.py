"""What the coder writes down for each stay: rows of `stay, code, procedure`, in coded order."""

import numpy as np
import polars as pl

from deeprlib.records.simulator import tables, tail
from deeprlib.records.simulator.population import People
from deeprlib.records.simulator.tables import Settings

DAY_STAY_DETAIL = 0.7  # day stays are coded less fully
UNKNOWN_CAUSE = "R69"  # stands in for a motif category drawn by chance
# What a session treats is coded as fully there as in any stay.
SESSION_DISEASES = ("cancer", "lymphoma", "metastases", "kidney_failure", "bowel_disease")


def code_stays(
    stays: pl.DataFrame, people: People, settings: Settings, rng: np.random.Generator
) -> pl.DataFrame:
    who, start, stop, reason, booked, moved = (
        stays[name].to_numpy() for name in ("who", "start", "stop", "reason", "booked", "moved")
    )
    female, age = people.female[who], people.age(who, start)
    vocabulary = tail.codes()
    parts: list[tuple[np.ndarray, np.ndarray, bool]] = []

    def write(rows: np.ndarray, options: list[str], u: np.ndarray, procedure: bool = False) -> None:
        pick = np.searchsorted(tables.zipf(len(options), offset=2).cumsum()[:-1], u)
        parts.append((rows, len(vocabulary) + pick, procedure))
        vocabulary.extend(options)

    # One number for each patient, so that a transfer or a relapse keeps its principal diagnosis.
    habit = rng.random(len(people.birth))
    presentations = tables.read("hospital/presentations").select("diagnoses", "procedures")
    for number, (diagnoses, procedures) in enumerate(presentations.rows()):
        rows = np.flatnonzero(reason == number)
        if not diagnoses:
            parts.append((rows, tail.draw(female[rows], age[rows], rng), False))
        for options, chance in tables.slots(diagnoses):
            hit = rows[rng.random(len(rows)) < chance]
            write(hit, options, habit[who[hit]] if chance == 1 else rng.random(len(hit)))
        rows = rows[~moved[rows]]  # an operation is not done again after a transfer
        for options, chance in tables.slots(procedures):
            hit = rows[rng.random(len(rows)) < chance]
            write(hit, options, rng.random(len(hit)), procedure=True)

    day = stop - start < 0.5
    detail = np.where(day, DAY_STAY_DETAIL, 1) * np.where(day & booked, 0.3, 1)
    has = people.has(who, start)
    conditions = tables.read("conditions").select("name", "codes", "recorded")
    for column, (name, options, recorded) in enumerate(conditions.rows()):
        rows = np.flatnonzero(has[:, column])
        chance = recorded * (1 if name.endswith(SESSION_DISEASES) else detail[rows])
        rows = rows[rng.random(len(rows)) < chance]
        write(rows, options.split("|"), habit[who[rows]])

    rows = np.repeat(np.arange(len(who)), rng.poisson(settings["tail_codes"] * detail))
    parts.append((rows, tail.draw(female[rows], age[rows], rng), False))

    words = np.concatenate([part[1] for part in parts])
    categories = np.unique([code[:3] for code in vocabulary], return_inverse=True)[1]
    codes = pl.DataFrame(
        {
            "stay": np.concatenate([part[0] for part in parts]),
            "code": pl.Series(vocabulary).gather(words),
            "procedure": np.repeat([part[2] for part in parts], [len(part[0]) for part in parts]),
            "category": categories[words],
        }
    )
    # The first mention of a disease wins, so that a stay never has two forms of it.
    first = (pl.col("stay") * len(vocabulary) + pl.col("category")).is_first_distinct()
    return codes.filter(pl.col("procedure") | first).drop("category")


def plant(
    codes: pl.DataFrame, stays: pl.DataFrame, carrier: np.ndarray, rng: np.random.Generator
) -> pl.DataFrame:
    """Cut each first admission to its principal diagnosis, and add two motif codes.

    Carriers get one motif whole, and the rest get halves of two. Each code is then equally
    likely in both groups, and only the pairing tells them apart.
    """
    motifs = tables.read("motifs")
    rows = np.flatnonzero(stays["fixed"].to_numpy())
    first = rng.integers(len(motifs), size=len(rows))
    other = (first + rng.integers(1, len(motifs), size=len(rows))) % len(motifs)
    second = np.where(carrier[stays["who"].to_numpy()[rows]], first, other)
    reserved = [code[:3] for pair in motifs.rows() for code in pair]
    stay = pl.col("stay")
    code = pl.when(pl.col("code").str.head(3).is_in(reserved)).then(pl.lit(UNKNOWN_CAUSE))
    kept = codes.filter(stay.is_first_distinct() | ~stay.is_in(rows.tolist()))
    kept = kept.with_columns(code=code.otherwise("code"))
    halves = [
        pl.DataFrame({"stay": rows, "code": motifs[name].gather(pick)}).with_columns(
            procedure=False
        )
        for name, pick in (("first", first), ("second", second))
    ]
    return pl.concat([kept, *halves])
