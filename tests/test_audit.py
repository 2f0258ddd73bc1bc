"""The audit's cohorts, its rivals and its measures, on cases small enough to work by hand."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from builders import day, event, records_of, stay

from deeprlib.cohorts.onset import OnsetRules, onset_cohort
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.cohorts.splits import draw
from deeprlib.cohorts.targets import TARGETS
from deeprlib.cohorts.variations import (
    both_cut,
    from_any_time,
    held_off,
    new_to,
    paper_flaws,
    readmission_steps,
    split_by_time,
    washed_out,
)
from deeprlib.errors import Unsupported
from deeprlib.evaluation.clinical import net_benefit, subgroups, top_precision
from deeprlib.experiments.walks import NETWORK, walks_without_signal
from deeprlib.models.baselines import length_and_gaps
from deeprlib.models.lace import lace_points
from deeprlib.records.simulator import simulate
from deeprlib.sentences.corpus import Sentences
from deeprlib.study.comparison import run_trials
from deeprlib.study.session import Study, simulated_records
from deeprlib.study.settings import Settings

RULES = OnsetRules(TARGETS["diabetes"], min_events=10)


@pytest.fixture(scope="module")
def hospital():
    return simulated_records(simulate("hospital", 800, 1), "hospital")


@pytest.fixture(scope="module")
def claims():
    return simulated_records(simulate("claims", 2500, 1), "claims")


def lace(stays, events):
    records = records_of(stays, events)
    return lace_points(records, readmission_cohort(records).rows).rows()


@pytest.mark.parametrize(
    ("nights", "points"), [(0, 0), (1, 1), (3, 3), (4, 4), (6, 4), (7, 5), (13, 5), (14, 7)]
)
def test_lace_points_for_the_length_of_stay(nights, points):
    stays = [stay("a", day(0, 9), day(nights, 17), unplanned=False)]
    assert lace(stays, [event("K35", "a")]) == [(points, 0, 0, 0)]


@pytest.mark.parametrize(
    ("system", "codes", "points"),
    [
        ("icd10", ["I21.4", "I25.2"], 1),
        ("icd10", ["E11.9", "E11.2"], 2),
        ("icd10", ["I50.9", "I63.9"], 3),
        ("icd10", ["I50.9", "J44.0"], 5),
        ("icd10", ["C44.9", "I25.1"], 0),
        ("icd9", ["250", "428"], 3),
        ("icd9", ["197.0"], 5),
        ("icd9", ["173.9"], 0),
    ],
)
def test_lace_counts_each_disease_once_at_its_worst(system, codes, points):
    events = [event(code, "a", system=system) for code in codes]
    assert lace([stay("a", day(0), day(1))], events) == [(1, 3, points, 0)]


def test_lace_sees_recent_emergencies_and_nothing_from_the_future():
    stays = [stay("a", day(100), day(101)), stay("b", day(200), day(202))]
    visits = [event("R07", time=day(n), setting="emergency") for n in (19, 20, 100, 200, 300)]
    same_day = event("F03", time=day(101), setting="office")
    events = [*visits, same_day, event("K35", "a"), event("I21", "b")]
    # The second stay looks back to day 20. Day 100 counts once, and its own visit not at all.
    assert lace(stays, events) == [(1, 3, 0, 2), (2, 3, 5, 2)]


@pytest.mark.parametrize(
    ("visit", "points"),
    [(day(9, 22), [0, 1]), (day(9, 0), [0, 1]), (day(10, 1), [0, 1]), (day(8, 22), [1, 2])],
)
def test_lace_joins_an_emergency_visit_to_the_admission_it_led_to(visit, points):
    stays = [stay("a", day(10, 2), day(12)), stay("b", day(60), day(62))]
    found = lace(stays, [event("R07", time=visit, setting="emergency")])
    assert [row[3] for row in found] == points


def test_lace_of_a_patient_with_thousands_of_stays():
    stays = [stay(f"s{n}", day(3 * n), day(3 * n + 1)) for n in range(5000)]
    found = [row[3] for row in lace(stays, [event("K35", "s0")])]
    assert found == [0, 1, 2, 3] + [4] * (len(found) - 4)


def test_lace_needs_urgency_and_icd_codes():
    with pytest.raises(Unsupported, match="unplanned"):
        lace([stay("a", day(0), day(1), unplanned=None)], [event("I21", "a")])
    with pytest.raises(Unsupported, match="ICD"):
        lace([stay("a", day(0), day(1))], [event("84114007", "a", system="snomed")])


def test_length_and_gaps_cannot_tell_codes_apart():
    features = length_and_gaps(Sentences.of([["a", "b", "0-1m", "a", "12+m"], []]))
    assert np.expm1(features).round().tolist() == [[3, 1, 0, 0, 0, 1], [0] * 6]


def test_the_flaws_of_deeprs_sample_are_counted():
    stays = [stay(f"s{n}", day(n), day(n + 1)) for n in (0, 50, 900)]
    stays += [stay(name, day(0), day(1), patient=name) for name in ("dies", "leaves")]
    patients = [
        {"patient_id": "dies", "death": day(100)},
        {"patient_id": "leaves", "observed_to": day(90)},
    ]
    records = records_of(stays, [event("I21", "s0")], patients)
    paper = readmission_cohort(records, "paper")

    def flaws(drawn):  # episodes are numbered by patient: dies, leaves, then p's three
        rows = pl.DataFrame({"episode": [0, 1, drawn], "label": [0, 0, 1]})
        rows = rows.cast({"episode": paper.rows.schema["episode"]})
        return list(paper_flaws(records, replace(paper, rows=rows)).values())

    assert flaws(2) == [(0, 1), (0, 1), (1, 2), (1, 2)]
    assert flaws(3) == [(1, 1), (1, 1), (1, 2), (1, 2)]


def test_each_step_of_deeprs_walk_changes_one_thing(hospital):
    paper, prospective = (readmission_cohort(hospital, one) for one in ("paper", "prospective"))
    sampled, everyone = readmission_steps(hospital, paper, prospective, 0)
    start, relabelled, redrawn, eligible, patients, end = (
        cohort.rows for cohort in (sampled | everyone).values()
    )

    def pairs(rows, *columns):
        return set(rows.select(columns).rows())

    assert relabelled.drop("label").equals(start.drop("label"))
    assert relabelled["label"].sum() == start["readmitted"].sum() < start["label"].sum()
    assert pairs(redrawn, "patient_id", "split") == pairs(start, "patient_id", "split")
    assert pairs(start.filter(label=0), "episode") < pairs(redrawn, "episode")
    assert pairs(eligible, "episode") == pairs(redrawn, "episode") & pairs(end, "episode")
    labelled = [pairs(rows, "episode", "label") for rows in (eligible, patients, end)]
    assert labelled[0] < labelled[1] < labelled[2]
    assert patients["patient_id"].is_unique().all()


def test_patients_new_to_the_papers_model_are_not_chosen_by_outcome(hospital):
    paper, prospective = (readmission_cohort(hospital, one) for one in ("paper", "prospective"))
    ids = prospective.rows["patient_id"]
    kept = new_to(paper, ids, 0)
    assert not set(ids[kept]) & set(paper.rows.filter(pl.col("split") != "test")["patient_id"])
    place = draw(ids, 0, "split").to_numpy()
    assert place[kept].min() > np.delete(place, kept).max()


def test_controls_are_cut_as_far_into_observation_as_cases(claims):
    rows = both_cut(claims, "diabetes", RULES, 0, matched=False).rows
    rows = rows.join(claims.patients, on="patient_id")
    waits = rows.with_columns(wait=pl.col("index_time") - pl.col("observed_from"))
    cases, controls = waits.filter(label=1), waits.filter(label=0)
    assert (cases["index_time"].dt.date() == cases["onset"]).all()
    assert set(controls["wait"]) <= set(cases["wait"])
    assert not (controls["death"] < controls["index_time"]).any()
    assert rows["events"].min() >= RULES.min_events
    matched = both_cut(claims, "diabetes", RULES, 0, matched=True)
    assert len(matched) == 3 * matched.labels.sum() == 3 * cases.height


def test_a_fixed_cohort_and_a_washout_keep_whole_sets(claims):
    now, early = (
        onset_cohort(claims, "diabetes", replace(RULES, holdoff_days=days), "paper")
        for days in (0, 180)
    )
    columns = ["patient_id", "index_time", "label"]
    survivors = now.rows.join(early.rows, on="patient_id", how="semi", maintain_order="left")
    assert len(early) < len(now)
    assert held_off(early, 0).rows.select(columns).equals(survivors.select(columns))
    washed = washed_out(now)
    cases = washed.rows.filter(label=1)
    assert 0 < len(washed) == 3 * cases.height < len(now)
    assert (cases["onset"] - cases["observed_from"].dt.date()).min() >= timedelta(365)


def test_a_split_by_time_shares_no_patient_and_no_unknown_label(hospital):
    cohort = readmission_cohort(hospital)
    fold = split_by_time(cohort, cohort.horizon)
    learned, test = cohort.rows[np.r_[fold.train, fold.dev]], cohort.rows[fold.test]
    assert learned["index_time"].max() + cohort.horizon < test["index_time"].min()
    assert not set(learned["patient_id"]) & set(test["patient_id"])
    control = from_any_time(cohort, fold, 0)
    assert list(map(len, control)) == list(map(len, fold))
    assert set(control.train) <= set(cohort.split.train)
    assert cohort.rows["index_time"][control.train].max() > test["index_time"].min()


def test_shifted_dates_have_no_split_by_time():
    stays, events = [stay("a", day(0), day(1))], [event("I21", "a")]
    cohort = readmission_cohort(records_of(stays, events, shifted_dates=True, data_end=None))
    with pytest.raises(Unsupported, match="shifted"):
        split_by_time(cohort, cohort.horizon)


def test_records_shorter_than_the_horizon_have_no_split_by_time(hospital):
    with pytest.raises(Unsupported, match="too short a time"):
        split_by_time(readmission_cohort(hospital), timedelta(100_000))


def outcomes(labels, ids=None):
    ids = [str(one) for one in ids or range(len(labels))]
    return pl.DataFrame({"patient_id": ids, "label": labels, "index_time": day(0)})


def test_top_precision_is_withheld_where_it_would_reveal_a_few():
    labels = [1] * 30 + [0] * 20 + [1] * 5 + [0] * 45 + [1] * 100 + [0] * 800
    risks = np.linspace(1, 0, 1000)

    def tops(rows, least):
        return [top and top.value for top in top_precision(rows, risks, (0.05, 0.1), least)]

    assert tops(outcomes(labels), 0) == [0.6, 0.35]
    assert tops(outcomes(labels), 11) == [0.6, None]  # the two would differ by five patients
    assert tops(outcomes(labels, [0] * 25 + list(range(25, 1000))), 11) == [None, 0.35]


def test_net_benefit_by_hand():
    bins = pl.DataFrame({"risk": [0.6, 0.1], "rows": [20, 80], "positives": [8, 4]})
    benefit = net_benefit(bins, np.array([0, 0.25, 0.5, 0.7]))
    assert benefit == pytest.approx([0.12, 0.04, -0.04, 0])


def test_only_large_subgroups_are_named():
    rows = outcomes([0, 1] * 22)
    patients = rows.select(
        "patient_id",
        sex=pl.lit(None, pl.String),
        birth=pl.lit(day(-365 * 50)),
        ward=pl.Series(["east"] * 23 + ["west"] * 21),
        name=pl.format("name {}", "patient_id"),
    )
    found = subgroups(rows, patients, ["ward", "name", "birth"])
    assert [
        (trait, {g: len(r) for g, r in groups.items()}, cut) for trait, groups, cut in found
    ] == [
        ("age", {"45 to 64": 44}, False),
        ("name", {}, True),
        ("ward", {"east": 23}, True),
    ]


def test_deeprs_design_makes_a_score_from_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walk, _ = walks_without_signal(Study("test", Settings(size="small")))
    first, *_, last = walk.trials().values()
    ends = run_trials(walk.paper.study, {"first": first, "last": last})
    first, last = (result[NETWORK] for result in ends.values())
    assert first["auroc"].value > 0.5 + 3 * first.standard_error("auroc")
    assert abs(last["auroc"].value - 0.5) < 3 * last.standard_error("auroc")
