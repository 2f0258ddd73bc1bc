"""The visits of an insured population, and the diagnoses and drugs billed at each."""

import numpy as np
import polars as pl

from deeprlib.records.simulator import population, progression, tables, tail, tidy
from deeprlib.records.simulator.population import People
from deeprlib.records.simulator.progression import Spans
from deeprlib.records.simulator.tables import YEAR, Settings

PLACES = ["office", "outpatient", "emergency"]
BITS = 16  # an event is one integer: its visit, then this many bits for its word


class Bills:
    """Words written at visits. A visit is `who * days + day`, and `visits` is sorted."""

    def __init__(self, visits: np.ndarray, days: int, size: int, rng: np.random.Generator) -> None:
        self.visits, self.days, self.rng = visits, days, rng
        self.who = visits // days
        self.habit = rng.random(size)
        self.words = {(code, False): i for i, code in enumerate(tail.codes("icd9"))}
        self.events: list[np.ndarray] = []

    def during(self, spans: Spans) -> np.ndarray:
        """The positions of the visits inside the spans."""
        who, *ends = spans
        first, last = (
            np.searchsorted(self.visits, who * self.days + np.minimum(t, self.days).astype(int))
            for t in ends
        )
        count = last - first
        return np.repeat(last - count.cumsum(), count) + np.arange(count.sum())

    def write(self, rows: np.ndarray, cell: str, drug: bool = False, chronic: bool = False) -> None:
        for options, chance in tables.slots(cell):
            hit = rows[self.rng.random(len(rows)) < chance]
            # A patient keeps to one form of a chronic disease, and to one drug of a class.
            turn = self.rng.random()
            u = (self.habit[self.who[hit]] + turn) % 1 if chronic else self.rng.random(len(hit))
            pick = np.searchsorted(tables.zipf(len(options), offset=2).cumsum()[:-1], u)
            words = np.array([self.words.setdefault((o, drug), len(self.words)) for o in options])
            self.events.append(hit << BITS | words[pick])


def _visits(
    spans: Spans, rate: np.ndarray, last: np.ndarray, days: int, rng: np.random.Generator
) -> np.ndarray:
    """Visits at each person's yearly `rate`, within the spans and before the day `last`."""
    who, start, stop = spans
    length = np.maximum(np.minimum(stop, last[who]) - start, 0)
    i = np.repeat(np.arange(len(who)), rng.poisson(rate[who] * length / YEAR))
    return who[i] * days + (start[i] + length[i] * rng.random(len(i))).astype(int)


def _bill(
    people: People, spans: dict[str, Spans], settings: Settings, rng: np.random.Generator
) -> tuple[Bills, np.ndarray]:
    """Everything billed, and each visit's position in `PLACES`."""
    size, days = len(people.birth), settings["days"]
    everyone, last = np.arange(size), np.minimum(people.death + 1, days)
    states, complaints = tables.read("claims/states"), tables.read("claims/complaints")
    spread = settings["use_sd"]
    use = rng.lognormal(-(spread**2) / 2, spread, size)
    sickness = population.hazards(people, everyone, np.zeros(size), settings)[0]
    rate = settings["visits"] * use * np.sqrt(sickness)
    parts = [_visits((everyone, np.zeros(size), last), rate, last, days, rng)]
    for state, extra in states.filter(pl.col("visits") > 0).select("state", "visits").rows():
        parts.append(_visits(spans[state], extra * use, last, days, rng))
    diagnosed = {}
    for name in settings["targets"]:
        who, onset, _ = spans[name]
        new = (onset > 0) & (onset < days)
        diagnosed[name] = who[new] * days + onset[new].astype(int)
    visits = (
        pl.Series(np.concatenate([*parts, *diagnosed.values()])).sort().unique(maintain_order=True)
    )
    bills = Bills(visits.to_numpy(), days, size, rng)

    weights = complaints["weight"].to_numpy()
    reason = rng.choice(len(weights), len(visits), p=weights / weights.sum()).astype(np.int8)
    for number, (diagnoses, drugs) in enumerate(complaints.select("diagnoses", "drugs").rows()):
        rows = np.flatnonzero(reason == number)
        bills.write(rows, diagnoses)
        bills.write(rows, drugs, drug=True)
    for state, diagnoses, drugs in states.select("state", "diagnoses", "drugs").rows():
        rows = bills.during(spans[state])
        bills.write(rows, diagnoses, chronic=True)
        bills.write(rows, drugs, drug=True, chronic=True)
    count = rng.poisson(settings["tail_codes"], len(visits)) + (reason == 0)
    rows = np.repeat(np.arange(len(visits)), count)
    who = bills.who[rows]
    age = people.age(who, bills.visits[rows] % days)
    bills.events.append(rows << BITS | tail.draw(people.female[who], age, rng, "icd9"))

    urgent = complaints["emergency"].to_numpy()[reason]
    for name, first in diagnosed.items():
        rows = np.searchsorted(bills.visits, first)
        bills.write(rows, settings["targets"][name]["first_code"])
        urgent[rows] = settings["targets"][name]["emergency"]
    clinic = rng.random(len(visits)) < settings["outpatient"]
    return bills, np.where(rng.random(len(visits)) < urgent, 2, clinic).astype(np.uint8)


def frames(
    people: People, settings: Settings, signal: bool, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Events, (no) admissions, patients and truth."""
    spans, truth = progression.run(people, settings, signal, rng)
    for name, onset in zip(tables.read("conditions")["name"], people.onset.T, strict=True):
        who = np.flatnonzero(np.isfinite(onset))
        spans[name] = who, onset[who].astype(float), np.full(len(who), np.inf)
    bills, place = _bill(people, spans, settings, rng)
    patients = tidy.patients(people, settings)

    # A prevalent disease is billed at an undated visit of its own, after all the real ones.
    who, day = bills.who, (bills.visits % bills.days).astype(float)
    for name, target in settings["targets"].items():
        known = spans[name][0][spans[name][1] == 0]
        bills.write(len(who) + np.arange(len(known)), target["first_code"])
        who, day = np.r_[who, known], np.r_[day, np.full(len(known), np.inf)]
    places = pl.Series(PLACES).gather(place).extend_constant(None, len(who) - len(place))
    time = pl.select(tidy.date(settings, pl.lit(pl.Series(day)))).to_series()

    packed = pl.Series(np.concatenate(bills.events)).sort().unique(maintain_order=True).to_numpy()
    visit = pl.Series(packed >> BITS, dtype=pl.UInt32)
    word = pl.Series(packed % (1 << BITS), dtype=pl.UInt32)
    codes, drug = (pl.Series(column) for column in zip(*bills.words, strict=True))
    del bills, packed
    events = pl.DataFrame(
        {
            "patient_id": patients["patient_id"].gather(who).gather(visit),
            "time": time.gather(visit),
            "code": codes.gather(word),
            "kind": pl.Series(["diagnosis", "medication"]).gather(drug.cast(int)).gather(word),
            "system": pl.Series(["icd9", "drug"]).gather(drug.cast(int)).gather(word),
            "setting": places.gather(visit),
        }
    ).with_columns(prevalent=pl.col("time").is_null())
    admissions = pl.DataFrame(schema=tidy.ADMISSIONS)
    return events, admissions, patients, truth.select(tidy.PATIENT, "task", "risk")
