from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from builders import day, event, records_of, stay
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from deeprlib.cohorts.targets import TARGETS
from deeprlib.explain.contributions import ABSENT, Explainer
from deeprlib.models.ridge import SparseLogistic
from deeprlib.sentences.lessons import NEVER, UNPLANNED, lessons_from
from deeprlib.study.contenders import PLUS
from deeprlib.study.pretraining import pretrain_each
from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task

DIABETES = {"diabetes": TARGETS["diabetes"]}


def simulated(tmp_path_factory, **settings):
    return Study("test", Settings(size="small", **settings), root=tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def diabetes(tmp_path_factory):
    return Task(simulated(tmp_path_factory), "diabetes")


def test_lessons_by_hand():
    events = [event("I10", time=day(0)), event("E119", time=day(200)), event("J45", prevalent=True)]
    records = records_of([stay("s", day(100), day(103))], events, data_end="2020-12-31")
    lessons = lessons_from(records, pl.Series("patient_id", ["p"]), DIABETES)
    assert lessons.rows["index_time"].dt.date().to_list() == [day(0).date(), day(200).date()]
    assert lessons.followed.tolist() == [365, 165]
    waits = dict(zip(lessons.horizons, lessons.waits.T.tolist(), strict=True))
    assert waits[UNPLANNED] == [100, NEVER]
    assert waits["diabetes"] == waits["dx10:E11"] == [200, 0]
    assert waits["dx10:I10"] == [0, 0]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 600), st.sampled_from(["E11", "I10", "J45"])), min_size=1))
def test_lessons_up_to_a_day_do_not_depend_on_what_came_later(visits):
    def seen(visits):
        events = [event(code, time=day(days)) for days, code in [(0, "R05"), *visits]]
        ids = pl.Series("patient_id", ["p"])
        found = lessons_from(records_of(events=events), ids, DIABETES, until=day(300).date())
        known = np.minimum(found.waits, found.followed[:, None] + 1)
        return found.rows.rows(), found.followed.tolist(), found.horizons, known.tolist()

    assert seen(visits) == seen([visit for visit in visits if visit[0] <= 300])


def test_pretraining_reads_no_held_out_patient(diabetes):
    records, held_out = diabetes.records, diabetes.cohort.rows.filter(pl.col("split") != "train")
    theirs = pl.col("patient_id").is_in(held_out["patient_id"].implode())
    changed = replace(
        records, events=records.events.with_columns(pl.when(~theirs).then("code").fill_null("E119"))
    )
    other = Task(diabetes.study, "diabetes")
    other.records = changed
    first, second = (
        task.pretrained(diabetes.care_models()[PLUS]).per_fold["forecasts"][0]
        for task in (diabetes, other)
    )
    assert first.words == second.words
    assert np.array_equal(first.weights, second.weights)


def test_one_pretraining_serves_every_task(diabetes, monkeypatch):
    diabetes.care_models()
    monkeypatch.setattr("deeprlib.study.pretraining.lessons_from", None)
    assert (
        Task(diabetes.study, "heart_failure").care_models()[PLUS].per_fold["forecasts"][0].matched
    )


def test_records_that_end_before_any_lesson_give_no_pretraining(diabetes):
    ids = diabetes.records.patients["patient_id"]
    (none,) = pretrain_each(diabetes.study, diabetes.records, [ids], until=date(1900, 1, 1))
    assert none.model is None


def test_it_helps_with_few_cases_and_its_parts_sum_to_the_log_odds(diabetes):
    plus, labels = diabetes.care_models()[PLUS].in_fold(0), diabetes.cohort.labels
    train, test = diabetes.folds[0].train[:500], np.concatenate(diabetes.folds[0][1:])
    model, untaught = (
        clone(plus.estimator).set_params(**options).fit(plus.inputs[train], labels[train])
        for options in ({}, {"forecasts": None})
    )
    with_it, without = (
        roc_auc_score(labels[test], one.decision_function(plus.inputs[test]))
        for one in (model, untaught)
    )
    assert with_it > without
    explainer, sample = Explainer.around(model, diabetes.timelines[train]), diabetes.timelines[test]
    parts = explainer.contributions(sample).group_by("row").agg(pl.sum("contribution")).sort("row")
    total = explainer.bias + parts["contribution"].to_numpy()
    assert total == pytest.approx(model.decision_function(sample), abs=1e-3)
    absent = explainer.contributions(sample).filter(words=ABSENT)["contribution"].to_numpy()
    by_word = np.asarray(explainer.by_word(sample).sum(axis=1)).ravel()
    assert explainer.bias + absent + by_word == pytest.approx(total, abs=1e-3)


def test_on_noise_it_scores_at_chance_even_for_the_patients_that_pretraining_read(tmp_path_factory):
    task = Task(simulated(tmp_path_factory, signal="none", patients=12_000), "diabetes")
    plus = task.care_models()[PLUS]
    found = task.compare({PLUS: plus})[PLUS]
    assert abs(found["auroc"].value - 0.5) < 3 * found.standard_error("auroc")
    train = task.folds[0].train
    forecast = plus.per_fold["forecasts"][0].of(plus.per_fold["inputs"][0][train])[:, 0]
    assert roc_auc_score(task.cohort.labels[train], forecast) == pytest.approx(0.5, abs=0.06)


def test_the_quick_regression_is_scikit_learn_s():
    random = np.random.default_rng(0)
    inputs = sparse.random(500, 40, 0.2, "csr", np.float32, random)
    labels = random.random(500) < 0.1 + inputs[:, 0].toarray().ravel()
    ours, theirs = (m.fit(inputs, labels) for m in (SparseLogistic(2), LogisticRegression(alpha=2)))
    assert ours.predict_proba(inputs) == pytest.approx(theirs.predict_proba(inputs), abs=2e-3)


def test_an_interrupted_pretraining_is_not_taken_for_one_with_no_lessons(diabetes, monkeypatch):
    arguments = diabetes.study, diabetes.records, [diabetes.records.patients["patient_id"][:50]]
    with monkeypatch.context() as broken:
        broken.setattr("deeprlib.study.pretraining.pretrain", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            pretrain_each(*arguments)
    assert pretrain_each(*arguments)[0].model is not None
