from datetime import datetime

import numpy as np
import polars as pl
import pytest
from builders import day, event, records_of, stay

from deeprlib.cohorts.folds import may_learn_from
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.cohorts.splits import draw
from deeprlib.errors import Unsupported
from deeprlib.records.clean import make_records
from deeprlib.records.simulator import simulate
from deeprlib.sentences.corpus import Sentences
from deeprlib.sentences.counts import word_counts, word_table
from deeprlib.sentences.readmission import readmission_sentences
from deeprlib.sentences.vocabulary import Vocabulary
from deeprlib.study.session import example_records


@pytest.fixture(scope="module")
def simulation():
    return simulate("hospital", 3000, 0)


@pytest.fixture(scope="module")
def hospital(simulation):
    return make_records(simulation.events, simulation.admissions, simulation.patients)


def labelled_sentences(records):
    rows = readmission_cohort(records).rows
    return list(
        zip(rows["label"], readmission_sentences(records, rows, "coded").joined(), strict=True)
    )


def test_the_example_worked_by_hand():
    first = "dx10:E11 dx10:I10 dx10:N18"
    second = f"{first} 1-3m dx10:I21 dx10:E11 px10:B21 TRANSFER dx10:I25 px10:021"
    third = f"{second} 6-12m dx10:H25 px10:08R"
    assert labelled_sentences(example_records()) == [
        (1, first),
        (0, second),
        (1, third),
        (0, f"{third} 1-3m dx10:I50 dx10:I48 dx10:E11"),
        (0, "dx10:O82 dx10:Z37 px10:10D"),
        (1, "dx10:J18 dx10:J44"),
    ]


def test_stays_are_ordered_by_time_and_gaps_run_from_discharge():
    stays = [stay("9", day(0), day(40)), stay("1", day(60), day(61))]
    records = records_of(stays, [event("A00", "9"), event("B00", "1")])
    assert labelled_sentences(records) == [(1, "dx10:A00"), (0, "dx10:A00 0-1m dx10:B00")]


@pytest.mark.parametrize(
    ("start", "transfer", "labels"),
    [(5, False, [0]), (6, True, [0]), (6, False, [1, 0]), (7, True, [1, 0])],
)
def test_bare_dates_link_on_the_same_day_or_the_next_with_a_transfer(start, transfer, labels):
    records = records_of([stay("a", day(0), day(5)), stay("b", day(start), day(9), True, transfer)])
    assert readmission_cohort(records).labels.tolist() == labels


def test_clocked_admissions_with_bare_discharges_are_compared_by_day():
    records = records_of([stay("a", day(0, 9), day(0)), stay("b", day(0, 20), day(3))])
    assert readmission_cohort(records).labels.tolist() == [0]
    assert not records.ledger.dropped


def test_a_stay_on_the_day_of_death_is_kept_and_a_later_one_is_counted():
    stays = [
        stay("a", day(0, 1), day(2, 1)),
        stay("b", day(9, 8), day(9, 20)),
        stay("c", day(10, 1), day(11, 1)),
    ]
    records = records_of(stays, [event("A00", "c")], [{"patient_id": "p", "death": day(9)}])
    assert readmission_cohort(records).labels.tolist() == [1]
    assert records.ledger.dropped == {
        "stay starts after the day of death": 1,
        "event of a dropped stay": 1,
    }


def test_death_without_readmission_is_a_counted_zero():
    records = records_of([stay("a", day(0), day(2))], [], [{"patient_id": "p", "death": day(30)}])
    assert readmission_cohort(records).rows.select("label", "died_unreadmitted").rows() == [
        (0, True)
    ]


def monthly_stays():
    stays = [stay(str(n), day(n), day(n + 1), patient=f"p{n}") for n in range(366)]
    return [*stays, stay("late", day(380), day(381)), stay("stray", day(9000), day(9001))]


def test_neither_a_stray_date_nor_a_thin_tail_stretches_observation():
    ends = records_of(monthly_stays(), data_end=None).patients["observed_to"]
    assert set(ends) == {datetime(2020, 12, 31)}


def test_observed_to_is_ignored_when_it_is_just_the_last_event():
    patients = [{"patient_id": f"p{n}", "observed_to": day(n + 1)} for n in range(366)]
    records = records_of(monthly_stays(), [], patients, data_end=None)
    assert set(records.patients["observed_to"]) == {datetime(2020, 12, 31)}
    assert "ignored" in records.end_rule


def test_death_does_not_shorten_observation():
    patients = [{"patient_id": f"p{n}", "observed_to": day(500)} for n in range(1, 366)]
    patients.append({"patient_id": "p0", "observed_to": day(20), "death": day(20)})
    rows = readmission_cohort(records_of(monthly_stays(), [], patients, data_end=None)).rows
    assert "p0" in rows["patient_id"]


def test_shifted_dates_keep_every_live_discharge():
    assert len(readmission_cohort(records_of(monthly_stays(), shifted_dates=True))) == 368


def test_no_admissions_is_explained():
    with pytest.raises(Unsupported, match="admissions"):
        readmission_cohort(records_of(events=[event("I50", time=day(0))]))


def test_splits_keep_patients_whole_and_in_proportion(hospital):
    patients = readmission_cohort(hospital).rows.select("patient_id", "split").unique()
    assert patients["patient_id"].is_unique().all()
    shares = dict(patients["split"].value_counts(normalize=True).rows())
    assert shares == pytest.approx({"train": 0.7, "dev": 0.1, "test": 0.2}, abs=0.03)


def test_a_draw_depends_on_nothing_but_id_seed_and_purpose():
    alone = draw(pl.Series(["é7"]), 3, "split")[0]
    assert draw(pl.Series(["a much longer id", "é7", "é7"]), 3, "split")[2] == alone
    assert alone not in (draw(pl.Series(["é7"]), 4, "split")[0], draw(pl.Series(["é7"]), 3, "x")[0])


def test_paper_design_is_one_to_one_and_never_uses_a_case_s_last_discharge(hospital):
    rows = readmission_cohort(hospital, "paper").rows
    assert rows["patient_id"].is_unique().all()
    sizes = {key: part.height for key, part in rows.group_by("split", "label")}
    held_out = round(rows.height / 2 * 830 / 4993)
    assert [sizes[split, label] for split in ("dev", "test") for label in (0, 1)] == [held_out] * 4
    assert sizes["train", 0] == sizes["train", 1]
    last_stays = hospital.admissions.group_by("patient_id").agg(pl.max("stay"))["stay"]
    assert not set(rows.filter(label=1)["last_stay"]) & set(last_stays)
    assert not rows.filter(label=0)["readmitted"].any()


@pytest.mark.parametrize("design", ["paper", "prospective"])
def test_word2vec_may_not_read_held_out_patients(hospital, design):
    cohort, everyone = readmission_cohort(hospital, design), hospital.patients["patient_id"]
    allowed = set(everyone.filter(may_learn_from(everyone, cohort, cohort.split, 0)))
    assert allowed & set(cohort.rows["patient_id"]) == set(
        cohort.rows.filter(split="train")["patient_id"]
    )


def test_shuffle_follows_the_seed_and_not_the_order_of_rows(simulation, hospital):
    rows = readmission_cohort(hospital).rows
    backwards = make_records(
        simulation.events.reverse(), simulation.admissions.reverse(), simulation.patients
    )
    usual = readmission_sentences(hospital, rows).joined()
    assert readmission_sentences(backwards, rows).joined().equals(usual)
    assert (readmission_sentences(hospital, rows, seed=1).joined() != usual).mean() > 0.8


def test_counts_of_shared_prefixes_equal_a_recount(hospital):
    sentences = readmission_sentences(hospital, readmission_cohort(hospital).rows)[:300]
    for part in (sentences, sentences[::-1], sentences.last(7)):
        expected = [[words.count(word) for word in part.lexicon] for words in part]
        np.testing.assert_array_equal(word_counts(part).toarray(), expected)


def test_rare_words_trimming_and_deleting():
    sentences = Sentences.of([["a", "0-1m", "b", "a"], [], ["c"]])
    assert list(Vocabulary.fit(sentences, 2).encode(sentences).last(2)) == [
        ["RAREWORD", "a"],
        [],
        ["RAREWORD"],
    ]
    assert sentences.without(["0-1m"]).joined().to_list() == ["a b a", "", "c"]
    assert word_table(sentences, pl.Series(["p", "q", "q"])).row(0) == ("a", 2, 1)


def test_the_paper_design_reads_nothing_after_data_end():
    stays = [stay(str(n), day(0), day(1), patient=name) for n, name in enumerate("abcd")]
    stays += [
        stay("seen", day(50), day(51), patient="a"),
        stay("late", day(101), day(102), patient="b"),
    ]
    stays += [stay(f"next {n}", day(200), day(201), patient=n) for n in "acd"]
    for seed in range(5):
        rows = readmission_cohort(records_of(stays, data_end=day(100).date()), "paper", seed).rows
        assert rows.filter(label=1)["patient_id"].to_list() == ["a"]
        assert rows["index_time"].to_list() == [day(1)] * 2
