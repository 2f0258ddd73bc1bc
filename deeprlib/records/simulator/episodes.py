"""When patients come to hospital, why, and their true risk of coming back.

After each discharge, clocks race: an emergency, a relapse, death, an elective stay, and any booked
stay. A planned stay goes ahead only if no emergency or death falls before it is over, so it takes
no time at risk away, and the chance of readmission is an integral of known hazards.
"""

import numpy as np
import polars as pl

from deeprlib.records.simulator import population, tables
from deeprlib.records.simulator.population import People
from deeprlib.records.simulator.tables import YEAR, Settings

HORIZON = 180
QUIET = 25 / 24  # no episode starts sooner after a discharge, so none links by accident
OTHER_EMERGENCY, OTHER_PLANNED = 0, 1  # rows of the table, coded from the tail
PREGNANCY_DAYS = 450
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


def true_risk(steady: np.ndarray, relapse: np.ndarray, death: np.ndarray, tau: float) -> np.ndarray:
    """P(an emergency comes first, in time), at hazard `steady + relapse / tau * exp(-t / tau)`."""
    half = (HORIZON - QUIET) / 2
    risk = np.zeros(len(steady))
    for time, weight in zip(half * (NODES + 1), half * WEIGHTS, strict=True):
        left = np.exp(-time / tau)
        waiting = np.exp(-(steady + death) * time - relapse * (1 - left))
        risk += weight * (steady + relapse * left / tau) * waiting
    return risk


class Hospital:
    """Every patient's hidden state, advanced together one episode at a time."""

    def __init__(
        self, people: People, settings: Settings, signal: str, rng: np.random.Generator
    ) -> None:
        self.people, self.settings, self.signal, self.rng = people, settings, signal, rng
        table, conditions = tables.read("hospital/presentations"), tables.read("conditions")
        row = {name: i for i, name in enumerate(table["name"])} | {"": -1}
        column = {name: i for i, name in enumerate(conditions["name"])} | {"": -1}
        books = [(cell or "*0*0").split("*") for cell in table["books"]]
        self.table = {name: table[name].to_numpy() for name in table.columns}
        self.urgent = self.table["unplanned"] == 1
        self.base = tables.by_sex_and_age(table, "rate") / np.float32(1000 * YEAR)
        self.needs = np.array([column[name] for name in table["needs"]])
        self.returns_as = np.array([row[name] for name in table["returns_as"]])
        self.books = np.array([(row[name], float(n), float(gap)) for name, n, gap in books])
        locks, self.lock = np.unique(self.table["lock"], return_inverse=True)
        self.lock_days = np.select([locks == "", locks == "pregnancy"], [0, PREGNANCY_DAYS], np.inf)

        size = len(people.birth)
        self.rates = np.zeros((size, len(table)), np.float32)
        self.sickness, self.emergency, self.elective, self.dying, self.relapse = np.zeros((5, size))
        self.booked, self.sessions, self.every, self.due = np.zeros((4, size))
        self.cause = np.zeros(size, np.intp)  # the stay that a relapse would follow from
        self.locked_until = np.zeros((size, len(locks)), np.float32)
        self.carrier = rng.random(size) < settings["planted"]["carriers"]

    def run(self) -> pl.DataFrame:
        """One row for each episode that starts before the data ends."""
        rng, end = self.rng, self.settings["days"]
        who = np.arange(len(self.cause))
        self._review(who, np.zeros(len(who)))
        # Given that everyone comes at least once, the first wait is a truncated exponential.
        total = self.emergency + self.elective
        start = -np.log1p(rng.random(len(who)) * np.expm1(-total * (end - 2))) / total
        self._review(who, start)
        unplanned = rng.random(len(who)) * (self.emergency + self.elective) < self.emergency
        start = np.where(unplanned, start, self._next_morning(start))
        reason = self._reason(who, start, unplanned)
        if self.signal == "planted":
            reason = np.where(unplanned, OTHER_EMERGENCY, OTHER_PLANNED)
        stop, booked = self._discharge(start, reason), np.zeros(len(who), bool)

        rounds: list[dict[str, np.ndarray]] = []
        while len(who):
            risk = self._treat(who, start, stop, reason, booked)
            rounds.append(
                {"who": who, "start": start, "stop": stop, "reason": reason, "risk": risk}
                | {"unplanned": unplanned, "booked": booked}
                | {"fixed": np.full(len(who), self.signal == "planted" and not rounds)}
            )
            going_on = np.isinf(self.people.death[who]) & (stop < end)
            who, start, stop, reason, unplanned, booked = self._race(who[going_on], stop[going_on])
        return pl.DataFrame({key: np.concatenate([r[key] for r in rounds]) for key in rounds[0]})

    def _review(self, who: np.ndarray, time: np.ndarray) -> None:
        """Set the daily hazards from age and illness. They hold until the next review."""
        people, settings = self.people, self.settings
        age, has = people.age(who, time), people.has(who, time)
        rates = self.base[people.female[who], age] * (has[:, self.needs] | (self.needs < 0))
        sickness, self.dying[who] = population.hazards(people, who, time, settings)
        self.rates[who], self.sickness[who] = rates, sickness
        self.emergency[who] = rates[:, self.urgent].sum(axis=1) * sickness
        self.elective[who] = rates[:, ~self.urgent].sum(axis=1)
        if self.signal == "realistic":
            return
        test = settings[self.signal]
        self.dying[who], self.sickness[who] = test["deaths"] / YEAR, 0
        if self.signal == "none":
            self.emergency[who] = test["emergencies"] / YEAR
        else:
            # All come equally often, so that the length of a record gives nothing away.
            share = np.where(self.carrier[who], test["unplanned_with"], test["unplanned_without"])
            self.emergency[who] = share * test["episodes"] / YEAR
            self.elective[who] = (1 - share) * test["episodes"] / YEAR

    def _open_rates(self, who: np.ndarray, time: np.ndarray) -> np.ndarray:
        return self.rates[who] * (self.locked_until[who] <= time[:, None])[:, self.lock]

    def _reason(self, who: np.ndarray, time: np.ndarray, unplanned: np.ndarray) -> np.ndarray:
        weights = self._open_rates(who, time)
        if self.signal != "planted":  # there, the codes must not reveal the urgency
            weights *= self.urgent == unplanned[:, None]
        return tables.choose(weights, self.rng)

    def _next_morning(self, time: np.ndarray) -> np.ndarray:
        return np.ceil(time - 7 / 24) + self.rng.uniform(7, 11, len(time)) / 24

    def _discharge(self, start: np.ndarray, reason: np.ndarray) -> np.ndarray:
        rng, size = self.rng, len(start)
        nights = np.round(self.table["days"][reason] * rng.lognormal(-0.18, 0.6, size))
        overnight = np.floor(start) + nights + rng.uniform(10, 17, size) / 24
        return np.where(nights > 0, overnight, start + rng.uniform(3, 7, size) / 24)

    def _treat(
        self,
        who: np.ndarray,
        start: np.ndarray,
        stop: np.ndarray,
        reason: np.ndarray,
        booked: np.ndarray,
    ) -> np.ndarray:
        """Apply an episode to the hidden state, and return the risk at its discharge."""
        self.sessions[who[booked]] -= 1
        self.due[who[booked]] = np.floor(start[booked]) + self.every[who[booked]] - 0.5
        # A booked stay changes no hazard: the stay that booked it carries its risk.
        new, why, time = who[~booked], reason[~booked], stop[~booked]
        self._review(new, start[~booked])
        self.cause[new] = why
        self.relapse[new] += self.table["relapse"][why] * self.sickness[new] ** 0.6
        self.locked_until[new, self.lock[why]] = time + self.lock_days[self.lock[why]]
        if self.signal != "planted":  # a long course would push the motif out of the sentence
            longer = self.books[why, 1] > self.sessions[new]
            i = new[longer]
            self.booked[i], self.sessions[i], self.every[i] = self.books[why[longer]].T
            self.due[i] = time[longer] + self.every[i]

        fatal = self.table["fatal"][reason] * np.sqrt(self.sickness[who] / 2)
        dies = self.rng.random(len(who)) < fatal
        self.people.death[who[dies]] = stop[dies]
        tau = self.settings["relapse_days"]
        # Elective stays still to come add their relapses, less those that fall too late.
        later = self._open_rates(who, stop) @ (self.table["relapse"] * ~self.urgent).astype(
            np.float32
        )
        later = later * self.sickness[who] ** 0.6 * (1 - tau / HORIZON)
        risk = true_risk(self.emergency[who] + later, self.relapse[who], self.dying[who], tau)
        return np.where(dies, 0, risk)

    def _race(self, who: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, ...]:
        """The next episode of those who have one."""
        rng, tau, now = self.rng, self.settings["relapse_days"], last + QUIET
        waits = rng.exponential(size=(4, len(who)))
        emergency = now + waits[0] / self.emergency[who]
        death = now + waits[1] / self.dying[who]
        elective = now + waits[2] / self.elective[who]
        with np.errstate(divide="ignore"):
            relapse = now - tau * np.log(np.maximum(1 - waits[3] / self.relapse[who], 0))
        due = np.where(self.sessions[who] > 0, np.maximum(self.due[who], now), np.inf)

        booked = due < elective
        start = self._next_morning(np.minimum(due, elective))
        reason = self._reason(who, start, np.zeros(len(who), bool))
        reason[booked] = self.booked[who[booked]]
        stop = self._discharge(start, reason)

        urgent = np.minimum(emergency, relapse)
        interrupted = np.minimum(urgent, death) < stop + QUIET
        dies = interrupted & (death < urgent)
        self.people.death[who[dies]] = death[dies]
        unplanned = interrupted & ~dies
        i = np.flatnonzero(unplanned)
        start[i], same = urgent[i], self.returns_as[self.cause[who[i]]]
        repeats = (relapse[i] < emergency[i]) & (same >= 0) & (self.lock[same] == 0)
        repeats &= rng.random(len(i)) < self.settings["same_problem"]
        reason[i] = np.where(repeats, same, self._reason(who[i], start[i], unplanned[i]))
        stop[i] = self._discharge(start[i], reason[i])

        self.relapse[who] *= np.exp((last - stop) / tau)
        keep = ~dies & (start < self.settings["days"])
        return tuple(x[keep] for x in (who, start, stop, reason, unplanned, booked & ~unplanned))


def split_transfers(
    history: pl.DataFrame, settings: Settings, rng: np.random.Generator
) -> pl.DataFrame:
    """Episodes as admissions: some long ones are cut in two by a change of hospital."""
    size = len(history)
    start, stop = history["start"].to_numpy(), history["stop"].to_numpy()
    hours = np.where(
        rng.random(size) < 0.75, rng.uniform(0.5, 11.5, size), rng.uniform(12, 23.5, size)
    )
    leaves = start + (stop - start) * rng.uniform(0.1, 0.5, size)
    moves = (stop - start > 2) & (rng.random(size) < settings["transfers"])
    moves &= (leaves + 1 < settings["days"]) & ~history["fixed"].to_numpy()
    first = history.with_columns(stop=np.where(moves, leaves, stop), transfer=False)
    # As in real exports, a quick move is not always flagged.
    flagged = (hours >= 11.5) | (rng.random(size) < 0.7)
    second = history.with_columns(start=leaves + hours / 24, transfer=flagged).filter(moves)
    return pl.concat([first.with_columns(moved=False), second.with_columns(moved=True)])
