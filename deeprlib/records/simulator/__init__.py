"""Simulated patients in the tidy format, with the truth that real records cannot give."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from deeprlib.errors import UserError
from deeprlib.records.simulator import claims, coding, episodes, population, tables, tidy

PROFILES = ("hospital", "claims")
SIGNALS = ("realistic", "planted", "none")


@dataclass(frozen=True)
class Simulation:
    """The three tidy tables, the true risks, and any planted motifs."""

    events: pl.DataFrame
    admissions: pl.DataFrame
    patients: pl.DataFrame
    truth: pl.DataFrame
    motifs: tuple[tuple[str, ...], ...]


def simulate(
    profile: str = "hospital", patients: int = 20_000, seed: int = 0, signal: str = "realistic"
) -> Simulation:
    """Simulate `patients` people.

    In `hospital`, each has at least one admission. `truth.risk` is the probability, given the
    hidden state at a discharge, that an unplanned episode starts within 180 days. It is 0 for a
    death in hospital, which is never an index.

    - `realistic`: risk follows age, illness, frailty and recent stays. The truth is very nearly
      exact: an elective stay not yet booked enters it only through its average effect.
    - `none`: risk is one constant. The truth is exact.
    - `planted`: risk is high from the admission that holds both codes of a motif, and low for
      patients with codes of two different motifs. The truth is exact.

    In `claims`, each has four years of visits and no admissions. `truth.risk` is the exact
    probability, given the hidden state as day 365 begins, of onset in the next 365 days. It has a
    row for each `task` and each patient then alive and free of that disease.

    - `realistic`: onset follows risk factors, through hidden stages that emit a prodrome.
    - `none`: onset and death are constant hazards, and nothing foretells either.
    - `planted` is for `hospital` only, and means `realistic` here.
    """
    if profile not in PROFILES:
        raise UserError(f"Unknown profile {profile!r}. Choose from: {', '.join(PROFILES)}.")
    if signal not in SIGNALS:
        raise UserError(f"Unknown signal {signal!r}. Choose from: {', '.join(SIGNALS)}.")
    if patients < 1 or seed < 0:
        raise UserError("The simulator needs at least one patient and a seed of 0 or more.")

    rng = np.random.default_rng(seed)
    settings = tables.settings(profile)
    people = population.draw(patients, settings, rng)
    if profile == "claims":
        return Simulation(*claims.frames(people, settings, signal != "none", rng), ())
    hospital = episodes.Hospital(people, settings, signal, rng)
    history = hospital.run()
    stays = episodes.split_transfers(history, settings, rng)
    codes = coding.code_stays(stays, people, settings, rng)
    motifs: tuple[tuple[str, ...], ...] = ()
    if signal == "planted":
        codes = coding.plant(codes, stays, hospital.carrier, rng)
        motifs = tuple((a[:3], b[:3]) for a, b in tables.read("motifs").rows())
    return Simulation(*tidy.frames(people, history, stays, codes, settings, rng), motifs)
