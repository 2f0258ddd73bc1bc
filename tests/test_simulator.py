from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from deeprlib.errors import UserError
from deeprlib.records import names
from deeprlib.records.simulator import SIGNALS, simulate

HORIZON = timedelta(days=180)
CATEGORY = pl.col("code").str.head(3)


@cache
def simulated(signal, patients=20_000):
    return simulate(patients=patients, signal=signal)


def episodes(sim):
    gap = (pl.col("admitted") - pl.col("discharged").shift()).over("patient_id")
    joins = (gap < timedelta(hours=12)) | ((gap <= timedelta(hours=24)) & pl.col("transfer"))
    return (
        sim.admissions.sort("patient_id", "admitted")
        .group_by("patient_id", episode=(~joins.fill_null(False)).cum_sum(), maintain_order=True)
        .agg(pl.first("admitted", "unplanned"), pl.last("discharged"))
    )


def labelled(sim):
    emergency = pl.when("unplanned").then("admitted").shift(-1).backward_fill().over("patient_id")
    return (
        episodes(sim)
        .with_columns(label=(emergency - pl.col("discharged") <= HORIZON).fill_null(False))
        .join(sim.truth, on=["patient_id", "discharged"])
        .join(sim.patients, on="patient_id")
        .filter(
            pl.col("discharged") + HORIZON <= pl.col("observed_to"),
            pl.col("death").is_null() | (pl.col("death") > pl.col("discharged")),
        )
    )


@pytest.mark.parametrize("signal", SIGNALS)
def test_the_seed_fixes_everything(signal):
    a, b, other = (simulate(patients=300, seed=seed, signal=signal) for seed in (1, 1, 2))
    for table in ("events", "admissions", "patients", "truth"):
        assert getattr(a, table).equals(getattr(b, table))
    assert not a.events.equals(other.events)


@pytest.mark.parametrize("signal", SIGNALS)
def test_one_patient_is_enough(signal):
    assert len(simulate(patients=1, signal=signal).patients) == 1


@pytest.mark.parametrize("bad", [{"profile": "x"}, {"signal": "x"}, {"patients": 0}, {"seed": -1}])
def test_bad_arguments_are_explained(bad):
    with pytest.raises(UserError):
        simulate(**bad)


def test_proportions():
    sim = simulated("realistic")
    stays = sim.admissions["patient_id"].value_counts()["count"]
    assert len(stays) == len(sim.patients)
    assert 1.8 < stays.mean() < 2.4
    assert stays.max() > 30
    assert 5 < len(sim.events) / len(sim.admissions) < 8
    assert 0.10 < labelled(sim)["label"].mean() < 0.15
    counts = sim.events.filter(kind="diagnosis").group_by(CATEGORY).len()
    common = set(counts.filter(pl.col("len") >= 100)["code"])
    assert {"E11", "I48", "O82", "I50", "Z49"} <= common
    assert 200 < len(common) < len(counts) / 2
    assert sim.motifs == ()


def test_every_code_is_real():
    real = {"diagnosis": names.who_icd10(), "procedure": names._release("procedure", "icd10")[0]}
    for kind, code in simulated("realistic").events.select("kind", "code").unique().rows():
        assert code in real[kind]


@pytest.mark.parametrize("signal", SIGNALS)
def test_records_are_plausible(signal):
    sim = simulated(signal)
    stays = sim.admissions.join(sim.patients, on="patient_id")
    assert stays["admission_id"].is_unique().all()
    assert stays.filter(
        (pl.col("discharged") <= pl.col("admitted"))
        | (pl.col("discharged") > pl.col("death"))
        | (pl.col("admitted") > pl.col("death"))
        | ~pl.col("admitted").is_between("observed_from", "observed_to")
    ).is_empty()
    events = sim.events.join(stays, on="admission_id")
    assert set(events["admission_id"]) == set(stays.drop_nulls("discharged")["admission_id"])
    assert events.select(pl.struct("admission_id", "kind", "rank").is_unique().all()).item()
    diagnoses = events.filter(kind="diagnosis")
    pregnant = diagnoses.filter(pl.col("code").str.starts_with("O"))
    assert set(pregnant["sex"]) == {"F"}
    age = (pregnant["admitted"] - pregnant["birth"]).dt.total_days() / 365.25
    assert age.is_between(15, 50).all()
    assert set(diagnoses.filter(CATEGORY.is_in(["N40", "C61"]))["sex"]) == {"M"}


@pytest.mark.parametrize("signal", SIGNALS)
def test_linking_recovers_the_episodes(signal):
    sim = simulated(signal)
    closed = episodes(sim).drop_nulls("discharged").select("patient_id", "discharged")
    assert closed.equals(sim.truth.drop("risk"))
    assert sim.admissions["transfer"].any()
    assert sim.admissions["discharged"].has_nulls()


@pytest.mark.parametrize("signal", SIGNALS)
def test_truth_is_calibrated(signal):
    cohort = labelled(simulated(signal))
    band = (pl.col("risk").log() * 2).floor()
    # Discharges of one patient share their future, so the error is summed by patient.
    errors = cohort.group_by("patient_id", band=band).agg(
        e=(pl.col("label") - pl.col("risk")).sum()
    )
    bands = errors.group_by("band").agg(pl.len(), z=pl.sum("e") / (pl.col("e") ** 2).sum().sqrt())
    assert bands.filter(pl.col("len") > 200)["z"].abs().max() < 3.5


def test_no_signal_means_constant_risk():
    assert np.ptp(simulated("none").truth["risk"].to_numpy()) < 1e-12


def test_planted_risk_follows_the_pair_and_not_its_codes():
    sim = simulated("planted")
    reserved = [code for motif in sim.motifs for code in motif]
    marked = sim.events.filter(CATEGORY.is_in(reserved))
    sizes = sim.events.join(marked, on="admission_id", how="semi").group_by("admission_id").len()
    assert set(sizes["len"]) == {3}
    pairs = marked.group_by("patient_id").agg(pair=CATEGORY.str.join(" "))
    carriers = pairs.filter(pl.col("pair").is_in([" ".join(motif) for motif in sim.motifs]))
    assert carriers["pair"].value_counts()["count"].min() > 1000
    assert sim.truth.join(carriers, on="patient_id")["risk"].min() > 0.4
    assert sim.truth.join(carriers, on="patient_id", how="anti")["risk"].max() < 0.05


def test_bag_of_words_cannot_see_the_planted_signal():
    sim = simulated("planted", 6_000)
    known = sim.events.join(
        sim.admissions.select("admission_id", at="discharged"), on="admission_id"
    )
    cohort = (
        labelled(sim)
        .join(known, on="patient_id")
        .filter(pl.col("at") <= pl.col("discharged"))
        .group_by("patient_id", "discharged", "label", "risk")
        .agg(words=CATEGORY.str.join(" "))
        .sort("patient_id", "discharged")
    )
    counts, label = CountVectorizer().fit_transform(cohort["words"]), cohort["label"].to_numpy()
    cut = len(cohort) * 7 // 10
    model = LogisticRegression(alpha=100, max_iter=500).fit(counts[:cut], label[:cut])
    assert roc_auc_score(label[cut:], model.decision_function(counts[cut:])) < 0.56
    assert roc_auc_score(label[cut:], cohort["risk"][cut:]) > 0.8
