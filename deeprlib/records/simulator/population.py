"""People, their hidden frailty, and the chronic conditions they acquire."""

from dataclasses import dataclass

import numpy as np

from deeprlib.records.simulator import tables
from deeprlib.records.simulator.tables import MAX_AGE, YEAR, Settings


@dataclass
class People:
    female: np.ndarray  # 0 or 1, so that it can index a table
    birth: np.ndarray
    death: np.ndarray  # infinite until a profile sets it
    frailty: np.ndarray
    onset: np.ndarray  # [person, condition]; infinite for never

    def age(self, who: np.ndarray, time: np.ndarray | float) -> np.ndarray:
        return np.clip((time - self.birth[who]) / YEAR, 0, MAX_AGE).astype(np.intp)

    def has(self, who: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self.onset[who] <= time[:, None]


def hazards(
    people: People, who: np.ndarray, time: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """How many times more often than the well each needs care, and the daily hazard of death."""
    log_ratios = np.log(tables.read("conditions").select("emergency", "mortality").to_numpy())
    # The power damps the ratios, which overstate when many conditions multiply.
    sickness, mortality = np.exp(people.has(who, time) @ log_ratios).T ** 0.8 * people.frailty[who]
    ageing = np.exp(settings["death_age_slope"] * (people.age(who, time) - 60) / 10)
    return sickness, settings["deaths_at_60"] / YEAR * ageing * mortality


def draw(size: int, settings: Settings, rng: np.random.Generator) -> People:
    """Conditions are drawn in the table's order, so that each can depend on those above it."""
    conditions = tables.read("conditions")
    bands = np.array(settings["ages"]) / sum(settings["ages"])
    years = 10 * (rng.choice(len(bands), size, p=bands) + rng.random(size))
    spread = settings["frailty_sd"]
    people = People(
        female=(rng.random(size) < settings["female"]).astype(np.intp),
        birth=np.floor(-years * YEAR),
        death=np.full(size, np.inf),
        frailty=rng.lognormal(-(spread**2) / 2, spread, size),
        onset=np.full((size, len(conditions)), np.inf, np.float32),
    )
    prevalence = tables.by_sex_and_age(conditions, "prevalence")
    names = conditions["name"].to_list()
    age = people.age(np.arange(size), 0)
    for column, cell in enumerate(conditions["raised_by"]):
        base = prevalence[people.female, age, column] + 1e-30
        causes = [
            (people.onset[:, names.index(name)], float(ratio))
            for name, ratio in (cause.split("*") for cause in cell.split())
        ]
        level = base.copy()
        for since, ratio in causes:
            level[since <= 0] *= ratio
        wait = settings["onset_years"] * YEAR
        onset = rng.exponential(size=size) * wait / level
        # A cause that arrives later starts a clock of its own for the excess.
        for since, ratio in causes:
            later = since + rng.exponential(size=size) * wait / level / (ratio - 1)
            onset = np.where(since > 0, np.minimum(onset, later), onset)
        if names[column] in settings.get("targets", ()):  # the profile times these itself
            onset[:] = np.inf
        onset[rng.exponential(size=size) < level] = 0
        people.onset[:, column] = np.where(onset <= settings["days"], onset, np.inf)
    return people
