"""Onset cohorts against a slow, obvious recount, and the promises that they make."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import day, event, records_of, stay
from hypothesis import given, settings
from hypothesis import strategies as st

from deeprlib.cohorts.folds import folds_for
from deeprlib.cohorts.matching import balance, match
from deeprlib.cohorts.onset import OnsetRules, onset_cohort
from deeprlib.cohorts.splits import split_of
from deeprlib.cohorts.targets import TARGETS
from deeprlib.errors import UserError
from deeprlib.models.baselines import PooledVectors
from deeprlib.records.simulator import simulate
from deeprlib.sentences.onset import onset_sentences
from deeprlib.study.session import simulated_records
from deeprlib.study.settings import load_settings

HEART = TARGETS["heart_failure"]
CODES = [  # code, system, kind, word (None if it is no input), whether it is the target
    ("I10", "icd10", "diagnosis", "dx10:I10", False),
    ("I11.9", "icd10", "diagnosis", "dx10:I119", False),
    ("402.90", "icd9", "diagnosis", "dx9:40290", False),
    ("4280", "icd9", "procedure", None, False),
    ("lasix", "drug", "medication", "rx-drug:LASIX", False),
    ("I11.0", "icd10", "diagnosis", "dx10:I110", True),
    ("428.22", "icd9", "diagnosis", "dx9:42822", True),
]
DAYS = [0, 3, 9, 10, 11, 19, 20, 21, 29, 30, 31, 49, 50, 59, 60, 61]  # round 20, 30, 50 and 60


@st.composite
def people(draw):
    """Each has coded days, and one stay from day 28 to day 31, which may hold codes too."""
    when = st.sampled_from([*DAYS, "stay", "stay"])
    found = {}
    for number in range(draw(st.integers(1, 14))):
        codes = draw(st.lists(st.tuples(when, st.sampled_from(CODES[:5])), max_size=6))
        if draw(st.integers(0, 2)) == 1:
            codes += draw(st.lists(st.tuples(when, st.sampled_from(CODES[5:])), max_size=2))
        found[f"p{number}"] = {
            "codes": codes,
            "prevalent": draw(st.integers(0, 9)) == 5,
            "death": draw(st.sampled_from([None, None, None, 100])),
            "observed_to": draw(st.sampled_from([200, 200, 48, 49, 58, 59])),
        }
    return found


def as_records(found):
    stays, events, patients = [], [], []
    for name, one in found.items():
        stays.append(stay("s", day(28, 5), day(31, 9), patient=name))
        events.append(
            event("I50", None, name, prevalent=True)
            if one["prevalent"]
            else event(None, None, name, time=day(0), setting="office")
        )
        for when, (code, system, kind, *_) in one["codes"]:
            place = (
                {"admission_id": "s"}
                if when == "stay"
                else {"time": day(when, 13), "setting": "office"}
            )
            events.append(event(code, None, name, system, kind=kind) | place)
        death = one["death"] and day(one["death"])
        patients.append(
            {
                "patient_id": name,
                "observed_from": day(0),
                "observed_to": day(one["observed_to"]),
                "death": death,
            }
        )
    # So that `observed_to` is never taken for most patients' last event.
    for number in range(len(found) + 1):
        patients.append({"patient_id": f"x{number}", "observed_to": day(200)})
        events.append(event(None, None, f"x{number}", time=day(0), setting="office"))
    return records_of(stays, events, patients)


def naive_onset(one):
    return min(
        (28 if when == "stay" else when for when, code in one["codes"] if code[4]), default=None
    )


def naive_input(one, before):
    known = [(31 if when == "stay" else when, code[3]) for when, code in one["codes"] if code[3]]
    return [word for when, word in sorted(known) if when < before]


def built(found, rules, design):
    records = as_records(found)
    cohort = onset_cohort(records, "heart_failure", rules, design)
    sentences = onset_sentences(records, cohort, HEART.kinds)
    assert not {word for words in sentences for word in words} & {"dx10:I110", "dx9:42822"}
    assert cohort.rows["patient_id"].is_unique().all()
    assert cohort.flow.candidates - sum(cohort.flow.excluded.values()) == len(cohort)
    return cohort, dict(
        zip(cohort.rows["patient_id"], zip(cohort.labels, sentences, strict=True), strict=True)
    )


@settings(max_examples=120)
@given(people(), st.sampled_from([0, 10]), st.integers(1, 2))
def test_prospective_cohort_equals_the_naive_recount(found, holdoff, least):
    expected = {}
    for name, one in found.items():
        onset, words = naive_onset(one), naive_input(one, 20)
        free = not one["prevalent"] and (onset is None or onset >= 20 + holdoff)
        if free and len(words) >= least and one["observed_to"] >= 49 + holdoff:
            expected[name] = (onset is not None and onset < 50 + holdoff, words)
    assert built(found, OnsetRules(HEART, holdoff, least, 20, 30), "prospective")[1] == expected


@settings(max_examples=120)
@given(people(), st.sampled_from([0, 10]))
def test_paper_cohort_keeps_its_promises(found, holdoff):
    cohort, rows = built(found, OnsetRules(HEART, holdoff, 1), "paper")
    for name, (label, words) in rows.items():
        onset = naive_onset(found[name])
        assert not found[name]["prevalent"]
        assert label == (onset is not None)
        assert words == naive_input(found[name], onset - holdoff if label else 999) != []
    sets = cohort.rows.group_by("matched_to").agg(pl.len(), pl.sum("label"), pl.n_unique("split"))
    assert set(sets.drop("matched_to").rows()) <= {(3, 1, 1)}


def test_the_dead_are_not_eligible_but_death_in_the_window_is_a_zero():
    events = [event("I10", None, name, time=day(1)) for name in "ab"]
    patients = [{"patient_id": "a", "death": day(20)}, {"patient_id": "b", "death": day(21)}]
    rules = OnsetRules(HEART, 0, 1, 20, 30)
    rows = onset_cohort(records_of([], events, patients), "heart_failure", rules).rows
    assert rows.select("patient_id", "label").rows() == [("b", 0)]


def test_onset_is_the_first_day_of_the_episode_not_of_the_stay():
    stays = [stay("a", day(30), day(32)), stay("b", day(33), day(40), transfer=True)]
    records = records_of(stays, [event("I10", time=day(0)), event("I50", "b")])
    assert (
        onset_cohort(records, "t", OnsetRules(HEART, 0, 1, 20, 30)).rows["onset"][0]
        == day(30).date()
    )


def test_the_paper_keeps_the_first_250_events_and_the_landmark_the_last():
    names = [f"p{n}" for n in range(40)]
    events = [event(f"A{n:03}", None, name, time=day(n)) for name in names for n in range(300)]
    events += [event("I50", None, name, time=day(400)) for name in names[:5]]
    events += [event(None, None, name, time=day(n)) for name in names for n in range(300, 800)]
    records = records_of([], events)
    for design, ends in (("paper", ("000", "249")), ("prospective", ("050", "299"))):
        cohort = onset_cohort(records, "t", OnsetRules(HEART), design)
        sentences = onset_sentences(records, cohort, HEART.kinds)
        assert {(words[0][-3:], words[-1][-3:]) for words in sentences} == {ends}


def test_matching_worked_by_hand():
    rows = [
        ("case", 1, "F", 70),
        ("near", 0, "F", 71),
        ("man", 0, "M", 70),
        ("far", 0, "F", 40),
        ("next", 0, "F", 66),
    ]
    table = pl.DataFrame(rows, ["patient_id", "label", "sex", "age"], orient="row")
    matched = match(table.with_columns(events=60, split=pl.lit("train")), "split")
    assert matched["patient_id"].to_list() == ["case", "near", "next"]


@pytest.fixture(scope="module")
def claims():
    return simulated_records(simulate("claims", 6000, 0), "claims")


def test_matching_balances_and_keeps_sets_whole_in_every_fold(claims):
    rules = OnsetRules(HEART, min_events=20)
    cohort = onset_cohort(claims, "t", rules, "paper")
    assert balance(cohort.rows)["difference"].abs().max() < 0.15
    assert cohort.rows["split"].equals(split_of(cohort.rows["patient_id"], 0))
    cohort = onset_cohort(claims, "t", replace(rules, match_within_tenths=True), "paper")
    folds = folds_for(cohort, 0, pooled=True)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(cohort)))
    for part in (rows for fold in folds for rows in fold):
        assert set(cohort.rows[part]["matched_to"].unique_counts()) == {3}


def test_diabetes_input_has_no_medications(claims):
    target = TARGETS["diabetes"]
    cohort = onset_cohort(claims, "t", OnsetRules(target, min_events=10), "paper")
    words = {word for one in onset_sentences(claims, cohort, target.kinds) for word in one}
    assert {word[:2] for word in words} == {"dx"}


def test_a_user_can_name_another_disease():
    found = load_settings(
        overrides={"targets.copd.icd10": "j44, J43.9", "targets.diabetes.icd9": "249"}
    )
    assert found.targets["copd"].icd10 == ("J44", "J439")
    assert found.targets["diabetes"] == TARGETS["diabetes"].model_copy(update={"icd9": ("249",)})


def test_pooled_vectors_worked_by_hand():
    vectors = {"a": np.array([1.0, -2]), "b": np.array([-3.0, -1])}
    pooled = PooledVectors(("sum", "mean", "min", "max"), vectors).fit_transform(
        [["a", "b", "b", "a"], []]
    )
    assert pooled.tolist() == [[-4, -6, -1, -1.5, -3, -2, 1, -1], [0] * 8]


def test_the_paper_design_sees_no_onset_after_data_end():
    events = [event("I10", patient=name, time=day(1)) for name in "abc"]
    events += [event("E11", patient="a", time=day(9)), event("E11", patient="b", time=day(11))]
    others = [{"patient_id": name} for name in "abcde"]
    records = records_of([], events, others, data_end=day(10).date())
    splits = pl.Series(["train"] * 3 + ["dev", "test"])
    records = replace(records, patients=records.patients.with_columns(split=splits))
    rows = onset_cohort(records, "diabetes", OnsetRules(TARGETS["diabetes"], 0, 1), "paper").rows
    assert rows.select("label", "index_time").rows() == [(1, day(9)), (0, day(2)), (0, day(2))]


def test_a_target_is_understood_as_people_write_it_or_refused():
    def rules(codes):
        return load_settings(None, {"targets.ckd.icd10": codes}).onset_rules("ckd", "prospective")

    assert rules("N18.x, n19*, N17.0").target.icd10 == ("N18", "N19", "N170")
    with pytest.raises(UserError, match="585 is not"):
        rules("585")
    with pytest.raises(UserError, match="No diagnosis matches"):
        onset_cohort(records_of([], [event("I10", time=day(0))]), "ckd", rules("N18"))
