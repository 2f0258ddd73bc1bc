"""Variations on a cohort, for the audit: between the two designs, and split by time."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl

from deeprlib.cohorts.cohort import Cohort, Flow, Fold
from deeprlib.cohorts.onset import OnsetRules, matched_sets, onset_cohort, with_events
from deeprlib.cohorts.readmission import days_after_index, discharges, one_discharge_each
from deeprlib.cohorts.splits import draw
from deeprlib.errors import Unsupported
from deeprlib.records.tables import Records

WASHOUT_DAYS = 365
LATE_SHARE = 0.3


def readmission_steps(
    records: Records, paper: Cohort, prospective: Cohort, seed: int
) -> tuple[dict[str, Cohort], dict[str, Cohort]]:
    """The steps on the paper's sample and split, then those on everyone and the usual split."""
    by_discharge = pl.col("readmitted").cast(pl.Int8).alias("label")
    drawn = one_discharge_each(
        discharges(records.up_to_data_end(), paper.horizon)
        .drop_nulls("end")
        .filter(~pl.col("end_lost")),
        seed,
    )
    drawn = drawn.select("patient_id", "index_time", by_discharge, "episode", "last_stay")
    redrawn = drawn.join(
        paper.rows.select("patient_id", "split"), on="patient_id", maintain_order="left"
    )

    def among(cohort: Cohort, rows: pl.DataFrame, others: pl.DataFrame) -> Cohort:
        kept = pl.col("last_stay").is_in(others["last_stay"].implode())
        return replace(cohort, rows=rows.filter(kept))

    sampled = {
        "The paper's design": paper,
        "Label the discharge": replace(paper, rows=paper.rows.with_columns(by_discharge)),
        "Allow a case's last discharge": replace(paper, rows=redrawn),
        "Heed death and follow-up": among(paper, redrawn, prospective.rows),
    }
    return sampled, {
        "Take every patient": among(prospective, prospective.rows, drawn),
        "Take every discharge: prospective": prospective,
    }


def paper_flaws(records: Records, paper: Cohort) -> dict[str, tuple[int, int]]:
    """For each flaw of Deepr's sample, how many patients it touches, and out of how many."""
    is_return = pl.col("unplanned") & (pl.col("start") - pl.col("end").shift() <= paper.horizon)
    episodes = discharges(records.up_to_data_end(), paper.horizon).with_columns(
        returned=is_return.fill_null(False).cum_max().over("patient_id")
    )
    rows = episodes.join(paper.rows.select("episode", "label"), on="episode")
    cases, controls = rows.filter(label=1), rows.filter(label=0)
    flaws = {
        "Cases with a readmission already in the input": (cases, pl.col("returned")),
        "Cases not readmitted after the drawn discharge": (cases, ~pl.col("readmitted")),
    }
    if records.patients["death"].count():
        dead = days_after_index("death") <= paper.horizon
        flaws[f"Controls dead within {paper.horizon.days} days"] = controls, dead
    if records.patients["observed_to"].count():
        unseen = days_after_index("observed_to") < paper.horizon
        flaws[f"Controls observed for under {paper.horizon.days} days"] = controls, unseen
    return {name: (group.filter(has).height, group.height) for name, (group, has) in flaws.items()}


def new_to(paper: Cohort, patient_ids: pl.Series, seed: int) -> np.ndarray:
    """The places of patients whom a model of the paper's design cannot have learned from.

    Its sample is rich in cases, so dropping only those it saw would lower the outcome rate.
    Everyone whose split draw is as low as theirs goes too.
    """
    learned = paper.rows.filter(pl.col("split") != "test")["patient_id"]
    seen = patient_ids.is_in(learned.implode()).to_numpy()
    place = draw(patient_ids, seed, "split").to_numpy()
    return np.flatnonzero(place > place[seen].max(initial=-1))


def both_cut(records: Records, task: str, rules: OnsetRules, seed: int, matched: bool) -> Cohort:
    """Che's cohort, but each control is cut as long into observation as a random case is."""
    return onset_cohort(records, task, rules, "paper", seed, partial(_both_cut, matched=matched))


def _both_cut(
    rows: pl.DataFrame, days: pl.DataFrame, rules: OnsetRules, flow: Flow, seed: int, matched: bool
) -> pl.DataFrame:
    onset, start, cut = pl.col("onset"), pl.col("observed_from").dt.date(), pl.col("index_time")
    few = pl.col("available") < rules.min_events
    rows = rows.with_columns(label=onset.is_not_null(), index_time=onset)
    cases = with_events(rows.filter("label"), days).filter(~few)
    waits = cases.select(onset - start).to_series().sort()
    if not waits.is_empty():
        lent = waits[(draw(rows["patient_id"], seed, "cut") * len(waits)).cast(pl.Int64)]
        rows = rows.with_columns(index_time=onset.fill_null(start + lent))
    gone = pl.min_horizontal("death", "observed_to").dt.date() < cut
    rows = flow.exclude(rows, gone & ~pl.col("label"), "controls gone before their cut")
    rows = flow.exclude(with_events(rows, days), few, f"had under {rules.min_events} events")
    return matched_sets(rows, rules, flow, seed) if matched else rows


def held_off(cohort: Cohort, days: int) -> Cohort:
    """The same matched sets, with each case cut `days` before onset."""
    earlier = (pl.col("onset") - timedelta(days)).cast(cohort.rows.schema["index_time"])
    rows = cohort.rows.with_columns(index_time=earlier.fill_null(pl.col("index_time")))
    return replace(cohort, rows=rows.drop("events"))


def washed_out(cohort: Cohort) -> Cohort:
    """The matched sets whose case was watched for `WASHOUT_DAYS` without the disease."""
    starts = cohort.patients.select("patient_id", "observed_from")
    rows = cohort.rows.join(starts, on="patient_id", maintain_order="left")
    early = pl.col("onset") - pl.col("observed_from").dt.date() < timedelta(WASHOUT_DAYS)
    return replace(cohort, rows=rows.filter(~early.any().over("matched_to")))


def split_by_time(cohort: Cohort, horizon: timedelta) -> Fold:
    """Test on the test patients' late rows. Learn from labels that were known before the first.

    A label is known `horizon` after its index time, whatever it turns out to be.
    """
    if not cohort.patients["observed_to"].count():
        raise Unsupported("Each patient's dates are shifted, so there is no split by time.")
    day = pl.col("index_time").dt.date()
    opens = day.sort().get(int(len(cohort) * (1 - LATE_SHARE)))
    kept = pl.when(pl.col("split") == "test").then(day >= opens).otherwise(day + horizon < opens)
    fold = Fold.of(cohort.rows.select(pl.when(kept).then("split")).to_series())
    if not len(fold.train):
        raise Unsupported(
            "The records span too short a time to split: no outcome was known before the latest "
            "predictions began."
        )
    return fold


def from_any_time(cohort: Cohort, by_time: Fold, seed: int) -> Fold:
    """The same test rows, and as many to learn from, but drawn from the whole period."""
    random, usual = np.random.default_rng(seed), cohort.split
    train, dev = (
        np.sort(random.choice(rows, len(early), replace=False))
        for rows, early in zip(usual[:2], by_time[:2], strict=True)
    )
    return Fold(train, dev, by_time.test)
