"""How the target diseases come on, when people die, and the true risk of onset.

A person is well (stage 0), in a hidden stage of pre-disease, or diagnosed. Each hidden stage leads
on to the next or back to health. Hazards are set once a year, so within a year the stages are a
Markov chain with known rates, and the risk is its exact chance of reaching diagnosis.
"""

import numpy as np
import polars as pl

from deeprlib.records.simulator import population, tables
from deeprlib.records.simulator.population import People
from deeprlib.records.simulator.tables import YEAR, Settings

REVIEW = 365  # days between reviews; also the landmark and the window of the truth
RUN_IN = 4  # years before the data starts, so that some are already in a hidden stage on day 0
MAX_RATE = 2 / YEAR  # of falling ill or dying; keeps the series in `true_risk` short
Spans = tuple[np.ndarray, np.ndarray, np.ndarray]  # who, start, stop


def true_risk(entry: np.ndarray, death: np.ndarray, on: np.ndarray, back: np.ndarray) -> np.ndarray:
    """P(diagnosis within a review, before death) as [stage, person], by the exponential series."""
    on, back = on[:, None] * REVIEW, back[:, None] * REVIEW
    forward = np.vstack([entry * REVIEW, np.broadcast_to(on, (len(on), len(entry)))])
    leaving = forward + death * REVIEW
    leaving[1:] += back
    term = np.zeros_like(forward)
    term[-1] = forward[-1]
    risk = term.copy()
    for order in range(2, 45):
        change = -leaving * term
        change[:-1] += forward[:-1] * term[1:]
        change[1:] += back * term[0]
        term = change / order
        risk += term
    return risk


class Disease:
    """Everyone's stage of one target disease. Without signal there are no hidden stages."""

    def __init__(self, name: str, people: People, settings: Settings, signal: bool) -> None:
        self.people, self.values = people, settings["targets"][name]
        self.constant = None if signal else settings["none"]["onsets"] / YEAR
        self.on, self.back = (
            np.array(self.values[key] if signal else [], float) / YEAR for key in ("on", "back")
        )
        self.names = tables.read("conditions")["name"].to_list()
        self.onset = people.onset[:, self.names.index(name)]  # a view: others see what is set here
        self.stage = np.zeros(len(self.onset), np.intp)
        self.sojourns: list[tuple[np.ndarray, ...]] = [(np.empty(0, np.intp),) * 4]

    def entry(self, time: float) -> np.ndarray:
        """The daily hazard of leaving health."""
        people, values = self.people, self.values
        if self.constant is not None:
            return np.full(len(self.stage), self.constant)
        age = np.minimum(people.age(np.arange(len(self.stage)), time), 90)
        rate = values["rate"] / YEAR * np.exp(values["age_slope"] * (age - 60) / 10)
        rate *= people.frailty ** values["frailty"] * np.where(people.female, 1, values["male"])
        for name, ratio in values["raised_by"].items():
            rate[people.onset[:, self.names.index(name)] <= time] *= ratio
        return np.minimum(rate, MAX_RATE)

    def advance(self, entry: np.ndarray, start: float, rng: np.random.Generator) -> None:
        """Run the chain from one review to the next."""
        who = np.flatnonzero(np.isinf(self.onset) & (self.people.death > start))
        now, end = np.full(len(who), float(start)), start + REVIEW
        while len(who):
            stage = self.stage[who]
            on = np.where(stage == 0, entry[who], np.r_[0, self.on][stage])
            total = on + np.r_[0, self.back][stage]
            then = now + rng.exponential(size=len(who)) / total
            ill = stage > 0
            self.sojourns.append((stage[ill], who[ill], now[ill], np.minimum(then[ill], end)))
            stage = np.where(rng.random(len(who)) * total < on, stage + 1, 0)
            moves = then < np.minimum(end, self.people.death[who])
            who, now, stage = who[moves], then[moves], stage[moves]
            done = stage > len(self.on)
            self.stage[who] = np.where(done, 0, stage)
            # The population already holds its prevalent cases, so the run-in adds none.
            if start >= 0:
                # Midday: 0 means prevalent, and rounding must not move the day.
                self.onset[who[done]] = np.floor(now[done]) + 0.5
                who, now = who[~done], now[~done]

    def spans(self, stage: int) -> Spans:
        stages, who, start, stop = map(np.concatenate, zip(*self.sojourns, strict=True))
        keep = (stages == stage) & (stop > 0)
        return who[keep], np.maximum(start[keep], 0), stop[keep]


def run(
    people: People, settings: Settings, signal: bool, rng: np.random.Generator
) -> tuple[dict[str, Spans], pl.DataFrame]:
    """Set the deaths and onsets of `people`. Return each hidden stage's spans, and the truth."""
    diseases = {name: Disease(name, people, settings, signal) for name in settings["targets"]}
    everyone, truth = np.arange(len(people.birth)), []
    for start in range(-RUN_IN * REVIEW, settings["days"], REVIEW):
        if start <= -RUN_IN * REVIEW or start > 0:
            time = np.full(len(everyone), max(start, 0))
            entries = {name: disease.entry(max(start, 0)) for name, disease in diseases.items()}
            dying = np.minimum(population.hazards(people, everyone, time, settings)[1], MAX_RATE)
            if not signal:
                dying[:] = settings["none"]["deaths"] / YEAR
        alive = np.isinf(people.death)
        if start >= 0:
            wait = rng.exponential(size=len(everyone)) / dying
            dies = alive & (wait < REVIEW)
            people.death[dies] = start + wait[dies]
        for name, disease in diseases.items():
            if start == REVIEW:
                who = np.flatnonzero(alive & np.isinf(disease.onset))
                risk = true_risk(entries[name][who], dying[who], disease.on, disease.back)
                risk = risk[disease.stage[who], np.arange(len(who))]
                truth.append(
                    pl.DataFrame({"who": who, "risk": risk}).with_columns(task=pl.lit(name))
                )
            disease.advance(entries[name], start, rng)
    people.death = np.where(people.death < settings["days"], np.floor(people.death), np.inf)
    spans = {
        f"{name}_{stage}": disease.spans(stage)
        for name, disease in diseases.items()
        for stage in range(1, len(disease.values["on"]) + 1)
    }
    return spans, pl.concat(truth)
