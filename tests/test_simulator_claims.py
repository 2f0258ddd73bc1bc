from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.linalg import expm
from sklearn.metrics import roc_auc_score

from deeprlib.records import names
from deeprlib.records.simulator import progression, simulate, tables, tail

TARGETS = {"diabetes": r"^250", "heart_failure": r"^(428|39891|402.1|404.[13]|425[4-9])"}
PRODROME = {"diabetes": ["79021", "79029"], "heart_failure": ["7823", "78605"]}
DAY = (pl.col("time") - pl.col("observed_from")).dt.total_days()
tasks = pytest.mark.parametrize("task", TARGETS)


@cache
def simulated(signal="realistic"):
    return simulate("claims", 20_000, signal=signal)


@cache
def dated(task, signal="realistic"):
    """Events with their day and the patient's day of onset, which is -1 if prevalent."""
    sim = simulated(signal)
    events = sim.events.join(sim.patients, on="patient_id").with_columns(day=DAY.fill_null(-1))
    onset = pl.when(pl.col("code").str.contains(TARGETS[task])).then("day").min()
    return events.with_columns(onset=onset.over("patient_id"))


def labelled(task, signal):
    past = pl.col("day") < 365
    facts = (
        dated(task, signal)
        .group_by("patient_id")
        .agg(
            pl.first("onset"),
            length=past.sum(),
            signs=(past & pl.col("code").is_in(PRODROME[task])).sum(),
        )
    )
    return (
        simulated(signal)
        .truth.filter(task=task)
        .join(facts, on="patient_id", how="left")
        .with_columns(
            pl.col("length", "signs").fill_null(0), label=(pl.col("onset") < 730).fill_null(False)
        )
    )


def test_same_seed_same_records_and_planted_is_realistic():
    first, again = (simulate("claims", 200, 3, signal) for signal in ("realistic", "planted"))
    assert first.events.equals(again.events) and first.truth.equals(again.truth)
    assert not first.events.equals(simulate("claims", 200, 4).events)


@pytest.mark.parametrize("signal", ["realistic", "none"])
def test_one_patient(signal):
    for seed in range(8):
        sim = simulate("claims", 1, seed, signal)
        assert sim.events.schema == simulated().events.schema
        assert len(sim.patients) == 1


def test_tables_are_tidy():
    sim, events = simulated(), dated("diabetes")
    assert sim.admissions.is_empty()
    assert sim.admissions.schema == simulate("hospital", 5).admissions.schema
    assert sim.patients["observed_to"].n_unique() == 1
    time = pl.col("time")
    late = (time > pl.col("death")) | (time >= pl.col("observed_to"))
    assert events.filter(late | (time != time.dt.truncate("1d"))).is_empty()
    assert events.filter("prevalent")["code"].str.contains("^(250|428)").all()
    assert 60 < len(events) / len(sim.patients) < 76


def test_diagnoses_are_real_and_only_a_diagnosis_brings_a_target():
    codes = set(simulated().events.filter(kind="diagnosis")["code"])
    assert len(codes) > 3000 and codes <= names.full_codes("diagnosis", "icd9").keys()
    assert len(set(tail.codes("icd9"))) == len(tail.codes("icd9"))
    free = [*tail.codes("icd9")]
    for cell in tables.read("claims/complaints")["diagnoses"]:
        free += [code for options, _ in tables.slots(cell) for code in options]
    assert not pl.Series(free).str.contains("|".join(TARGETS.values())).any()


@tasks
def test_truth_covers_those_alive_and_free_at_the_landmark(task):
    sim = simulated()
    dead = sim.patients.filter(pl.col("death") < pl.col("observed_from") + timedelta(days=365))
    ill = dated(task).filter(pl.col("onset") < 365)
    expected = set(sim.patients["patient_id"]) - set(dead["patient_id"]) - set(ill["patient_id"])
    assert set(sim.truth.filter(task=task)["patient_id"]) == expected


@tasks
@pytest.mark.parametrize("signal", ["realistic", "none"])
def test_truth_is_calibrated(task, signal):
    rows = labelled(task, signal)
    assert 0.018 < rows["label"].mean() < 0.033
    for part in rows.with_columns(band=pl.col("risk").log10().floor()).partition_by("band"):
        risk = part["risk"].to_numpy()
        assert abs(part["label"].sum() - risk.sum()) < 3.5 * np.sqrt((risk * (1 - risk)).sum()) + 1


@tasks
def test_truth_ranks_better_than_the_prodrome(task):
    rows = labelled(task, "realistic")
    signs, truth = (roc_auc_score(rows["label"], rows[name]) for name in ("signs", "risk"))
    assert 0.55 < signs < truth and truth > 0.85


def test_risk_equals_the_matrix_exponential_at_the_highest_rates():
    target, top = tables.settings("claims")["targets"]["heart_failure"], progression.MAX_RATE
    on, back = (np.array(target[key]) / tables.YEAR for key in ("on", "back"))
    rates = np.diag([top, *on], 1)
    rates[1:4, 0] = back
    rates -= np.diag(rates.sum(axis=1) + np.r_[np.full(4, top), 0])
    risk = progression.true_risk(np.array([top]), np.array([top]), on, back)
    assert risk[:, 0] == pytest.approx(expm(rates * 365)[:4, 4])


@tasks
def test_prodrome_grows_toward_diagnosis_and_occurs_without_it(task):
    signs = dated(task).filter(pl.col("code").is_in(PRODROME[task]))
    lead = signs.filter(pl.col("onset") >= 720).select(pl.col("onset") - pl.col("day")).to_series()
    near, middle, far = (lead.is_between(a + 1, a + 240).sum() for a in (0, 240, 480))
    assert near > middle > far
    assert signs["onset"].null_count() > 1000


@tasks
def test_nothing_foretells_onset_without_signal(task):
    rows = labelled(task, "none")
    assert rows["risk"].n_unique() == 1
    for name in ("signs", "length"):
        error = np.sqrt(1 / 12 / rows["label"].sum())
        assert abs(roc_auc_score(rows["label"], rows[name]) - 0.5) < 3 * error


@pytest.mark.parametrize("signal", ["realistic", "none"])
def test_drugs_give_diabetes_away_only_with_signal(signal):
    early = dated("diabetes", signal).filter(pl.col("day") < pl.col("onset"), code="metformin")
    assert early.is_empty() == (signal == "none")
