"""Whole tasks on simulated patients: what word2vec may read, ablations, and what is saved."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from commands import deepr

from deeprlib.evaluation.calibration import calibration
from deeprlib.experiments.ablation import ablate, changes
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.contenders import PLUS
from deeprlib.study.saving import keep_model
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small(**settings):
    return Study("test", Settings(size="small", **settings))


@pytest.mark.parametrize("corpus", ["readmission", "onset", "care"])
def test_word2vec_reads_no_held_out_patient_in_any_fold(corpus, tmp_path):
    """Each patient is given a code of their own, which only reading them could teach."""
    records = small(patients=1500).records("claims" if corpus == "onset" else "hospital")
    own = records.events.filter(pl.col("time").is_not_null()).unique("patient_id", keep="first")
    own = own.with_columns(
        code="patient_id",
        kind=pl.lit("diagnosis", pl.Categorical),
        system=pl.lit("own", pl.Categorical),
        prevalent=False,
    )
    marked = replace(records, events=pl.concat([records.events, *[own] * 5]))
    study = small().reading(tmp_path, marked, min_events=5, min_count=5)
    if corpus == "onset":
        task = Task(study, "heart_failure", "prospective", pooled=True)
        vectors = task.vectors
    else:
        task = Task(study, "readmission", pooled=True)
        vectors = task.vectors if corpus == "readmission" else task.care_vectors
    words = "dx-own:" + task.cohort.rows["patient_id"]
    assert len(task.folds) == 5
    for fold, known in zip(task.folds, vectors, strict=True):
        assert not set(words[np.r_[fold.dev, fold.test]]) & set(known)
        assert len(set(words[fold.train]) & set(known)) > 100


def test_an_ablation_blames_the_part_that_holds_the_signal():
    task = Task(small(patients=1000), "readmission")
    sexes = task.cohort.rows.join(task.records.patients, "patient_id", maintain_order="left")["sex"]
    labels = (sexes == "F").cast(pl.Int8)
    task.cohort = replace(task.cohort, rows=task.cohort.rows.with_columns(label=labels))
    result = ablate(task)
    found = changes(result)
    assert set(list(found)[:2]) == {"age and sex", "the counting path"}  # it alone reads facts
    assert found["age and sex"].high < -0.1
    assert found["the convolutions"].value == pytest.approx(0, abs=0.01)


def test_a_model_from_few_cases_is_spread_and_calibrated_on_new_patients():
    task = Task(small(patients=6000), "diabetes", "prospective")
    assert task.cohort.labels.sum() < 120
    saved = keep_model(task, *task.compare({PLUS: task.care_models()[PLUS]}).tuned[PLUS])
    new = Task(small(patients=20_000, seed=1), "diabetes", "prospective")
    risks = saved.risks(new.timelines)
    slope, intercept = calibration(new.cohort.labels, risks, new.cohort.rows["patient_id"])
    assert np.quantile(risks, 0.9) > 3 * np.quantile(risks, 0.1)
    assert (slope.value, intercept.value) == pytest.approx((1, 0), abs=0.4)


def test_a_run_on_noise_saves_no_model_and_retires_the_old_one(tmp_path):
    run = ["run", "--only", "readmission", "--set", "size=small", "--set", "patients=1200"]
    run += ["--set=network.filters=8", "--set=network.embedding_dim=8"]
    model = tmp_path / "out/private/models/readmission"
    model.mkdir(parents=True)
    (model / "model.json").write_text("an earlier model")
    (tmp_path / "out/.made-by-deepr").touch()
    assert "No model of unplanned readmission was saved" in deepr(*run, "--set", "signal=none")
    assert not model.exists()
    assert (tmp_path / "out/private/previous/readmission/model.json").exists()
    assert "one risk for everyone" in deepr("score", model, ".", "--out", "../r.csv", fails=True)


def test_shuffling_keeps_each_sentence_s_words():
    sentences = Sentences.of([list("abcdefgh"), [], list("xxy")])
    shuffled = list(sentences.shuffled(0))
    assert [sorted(words) for words in shuffled] == list(sentences)
    assert shuffled[0] != sentences[0]
