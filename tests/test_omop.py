from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from deeprlib.cohorts.onset import onset_cohort
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.cohorts.targets import TARGETS, onsets
from deeprlib.errors import UserError
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import read_records
from deeprlib.study.settings import load_settings

DEMO = Path(__file__).parents[2] / "shared" / "data" / "mimic-iv-demo-omop"
VISIT = "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date"
CONDITION = (
    "person_id,visit_occurrence_id,condition_start_date,condition_concept_id,"
    "condition_source_concept_id,condition_source_value"
)
CONCEPTS = [
    "concept_id,concept_name,domain_id,vocabulary_id,concept_class_id,standard_concept,"
    "concept_code",
    "11,Heart failure,Condition,ICD10CM,,,I50.9",
    "12,History of a stent,Observation,ICD10CM,,,Z95.5",
    "13,Asthma,Condition,SNOMED,,S,195967001",
]
ATHENA = [line.replace(",", "\t") for line in [*CONCEPTS, '14,3" cannula,Device,SNOMED,,S,1111']]
ONE_STAY = [VISIT, "1,7,9201,2020-01-01,2020-01-05"]


def read(folder, options=None, **tables):
    usual = {
        "visit_occurrence": ONE_STAY,
        "condition_occurrence": [CONDITION, "7,1,2020-01-01,0,0,I10"],
    }
    for name, lines in (usual | tables).items():
        (folder / f"{name.upper()}.csv").write_text("\n".join(lines) + "\n")
    return read_records(folder, ReadOptions(**options or {}))


def words(records):
    return sorted(records.events.drop_nulls("code").select("system", "code").rows())


@pytest.mark.parametrize("concepts", [CONCEPTS, ATHENA])
def test_icd_source_codes_come_before_standard_concepts(tmp_path, concepts):
    records = read(
        tmp_path,
        concept=concepts,
        condition_occurrence=[
            CONDITION,
            "7,1,2020-01-01,91,11,a site's text",
            "7,1,2020-01-01,92,11,a site's text",
            "7,1,2020-01-01,13,0,1234",
            "7,1,2020-01-01,93,0,5678",
            "7,1,2020-01-01,0,0,wheeze",
        ],
        observation=[
            "person_id,observation_date,observation_concept_id,observation_source_concept_id",
            "7,2020-01-02,94,12",
            "7,2020-01-02,13,0",
        ],
    )
    assert words(records) == [
        ("icd10", "I509"),
        ("icd10", "Z955"),
        ("local", "WHEEZE"),
        ("omop", "93"),
        ("snomed", "195967001"),
    ]
    assert set(records.events["time"]) == {datetime(2020, 1, 5)}
    assert records.ledger.dropped == {
        "code repeated in one stay or day": 1,
        "observation is not an ICD code": 1,
    }
    assert ("diagnosis", "snomed", "195967001", "Asthma") in records.names.rows()
    assert ("diagnosis", "icd10", "I509", "Heart failure") in records.names.rows()


def test_a_code_that_fits_both_icds_follows_its_stay(tmp_path):
    rows = ["7,1,2020-01-01,9,5,01882 ", "7,1,2020-01-01,9,5,E8801"]
    rows += ["7,2,2020-03-01,9,5,I509", "7,2,2020-03-01,9,5,E8801"]
    records = read(
        tmp_path,
        visit_occurrence=[*ONE_STAY, "2,7,9201,2020-03-01,2020-03-02"],
        condition_occurrence=[CONDITION, *rows],
    )
    assert words(records) == [
        ("icd10", "E8801"),
        ("icd10", "I509"),
        ("icd9", "01882"),
        ("icd9", "E8801"),
    ]


def test_the_proxy_for_unplanned(tmp_path):
    visits = [*ONE_STAY, "2,7,262,2020-02-01,2020-02-03", "3,7,9203,2020-03-01,2020-03-01"]
    visits += ["4,7,9201,2020-03-02,2020-03-04", "5,7,9203,2020-04-01,2020-04-01"]
    visits += ["6,7,9201,2020-04-03,2020-04-04"]
    records = read(tmp_path, visit_occurrence=visits)
    assert records.admissions["unplanned"].to_list() == [False, True, True, False]
    assert records.events["setting"].to_list() == ["inpatient", "emergency", "emergency"]
    assert "proxy" in " ".join(records.remarks)
    listed = read(tmp_path, {"unplanned_concepts": [9201]}, visit_occurrence=visits)
    assert listed.admissions["unplanned"].to_list() == [True, False, True, True]
    assert read(tmp_path).outcome == "all-cause readmission"


def test_emergency_room_visits_are_stays_only_where_most_are_overnight(tmp_path):
    brief = ["2,7,8870,2020-02-01,2020-02-01", "3,7,8870,2020-03-01,2020-03-02"]
    assert read(tmp_path, visit_occurrence=ONE_STAY + brief).admissions.height == 1
    longer = [*brief, "4,7,8870,2020-04-01,2020-04-06"]
    assert read(tmp_path, visit_occurrence=ONE_STAY + longer).admissions.height == 4


def test_mostly_unmapped_overnight_visits_stop_until_they_are_listed(tmp_path):
    visits = [*ONE_STAY, "2,7,555,2020-02-01,2020-02-04", "3,7,555,2020-03-01,2020-03-04"]
    with pytest.raises(UserError, match=r"visit_concept_id: '555'.*555 \(2\).*inpatient_concepts"):
        read(tmp_path, visit_occurrence=visits)
    records = read(tmp_path, {"inpatient_concepts": [9201, 555]}, visit_occurrence=visits)
    assert records.admissions.height == 3
    assert "555" not in " ".join(records.remarks)  # one patient's concept


@pytest.mark.parametrize(
    "places",
    [
        "admitting_source_concept_id,discharge_to_concept_id",
        "admitted_from_concept_id,discharged_to_concept_id",
    ],
)
def test_transfers_deaths_and_open_stays_in_both_versions(tmp_path, places):
    records = read(
        tmp_path,
        visit_occurrence=[
            f"{VISIT},visit_type_concept_id,{places}",
            "1,7,9201,2020-01-01,2020-01-05,32817,0,8717",
            "2,7,9201,2020-01-06,2020-01-09,32817,0,0",
            "3,7,9201,2020-01-10,2020-01-12,32817,8717,4216643",
            "4,8,9201,2020-01-10,2020-06-30,32220,8870,0",
        ],
        death=["person_id,death_date", "7,2020-01-31"],
        person=["person_id,gender_concept_id,year_of_birth", "7,8532,1950", "8,0,1960"],
    )
    assert records.admissions["transfer"].to_list() == [False, True, True, False]
    assert records.admissions.row(3, named=True)["discharged"] is None
    assert records.patients.select("sex", "birth", "death").rows() == [
        ("F", datetime(1950, 7, 1), datetime(2020, 1, 12)),
        (None, datetime(1960, 7, 1), None),
    ]


def test_empty_and_midnight_clock_times(tmp_path):
    records = read(
        tmp_path,
        visit_occurrence=[
            f"{VISIT},visit_start_datetime,visit_end_datetime",
            "1,7,9201,2020-01-01,2020-01-05,2020-01-01 08:00:00,2020-01-05 10:00:00",
            "2,7,9201,2020-02-01,2020-02-01,2020-02-01 08:00:00,2020-02-01 00:00:00",
            "3,7,9201,2020-03-01,2020-03-03,,",
        ],
    )
    ends = [datetime(2020, 1, 5, 10), datetime(2020, 2, 1), datetime(2020, 3, 3)]
    assert records.admissions["discharged"].to_list() == ends


def test_follow_up_ends_at_the_first_real_gap(tmp_path):
    periods = ["person_id,observation_period_start_date,observation_period_end_date"]
    periods += ["7,2019-01-01,2019-12-31", "7,2020-01-01,2020-03-31", "7,2021-01-01,2022-12-31"]
    records = read(tmp_path, observation_period=periods)
    assert records.patients["observed_to"].to_list() == [datetime(2020, 3, 31)]
    assert len(readmission_cohort(records)) == 0


@pytest.mark.parametrize(("century", "shifted"), [(2900, True), (1900, False)])
def test_future_dates_over_a_century_are_shifted(tmp_path, century, shifted):
    visits = [f"{n},{n},9201,{century + n}-02-01,{century + n}-02-03" for n in range(0, 99, 9)]
    records = read(tmp_path, visit_occurrence=[VISIT, *visits])
    assert records.patients["observed_to"].is_null().all() == shifted
    assert ("shifted" in " ".join(records.remarks)) == shifted


def test_drugs_date_the_observation_even_for_a_task_that_does_not_read_them(tmp_path):
    drugs = [
        "person_id,drug_concept_id,drug_exposure_start_date",
        "7,5,2019-06-15",
        "7,5,2021-06-15",
    ]
    patients = read(tmp_path, drug_exposure=drugs).patients
    assert patients["observed_from"].item() == datetime(2019, 6, 15)
    assert read_records(tmp_path, needs_drugs=False).patients.equals(patients)


@pytest.mark.skipif(not DEMO.exists(), reason="the public MIMIC-IV demo is absent")
def test_the_demo_needs_no_settings():
    records = read_records(DEMO)
    assert (records.patients.height, records.admissions.height) == (100, 270)
    assert records.admissions["unplanned"].sum() == 239
    assert records.patients["observed_to"].is_null().all()
    assert records.events.filter(pl.col("code") == "4280")["system"].unique().item() == "icd9"


@pytest.mark.parametrize("shard", ["death/000.csv", "death_000000000001.csv", "DEATH/y=1/a.csv"])
def test_a_table_may_be_in_shards(tmp_path, shard):
    (tmp_path / shard).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / shard).write_text("person_id,death_date\n7,2020-01-05\n")
    assert read(tmp_path).patients["death"].to_list() == [datetime(2020, 1, 5)]


def test_ids_stored_as_decimals(tmp_path):
    expected = read(tmp_path).admissions
    path = tmp_path / "VISIT_OCCURRENCE.csv"
    visits = pl.read_csv(path).with_columns(pl.col("^.*_id$").cast(pl.Decimal(38, 10)))
    visits.write_parquet(path.with_suffix(".parquet"))
    path.unlink()
    assert read_records(tmp_path).admissions.equals(expected)


def diabetics(records):
    return sorted(onsets(records, TARGETS["diabetes"])["patient_id"])


def conditions(*codes):
    return [CONDITION, *(f"{n},,2020-02-01,{code}" for n, code in enumerate(codes))]


def test_source_values_are_icd_only_where_they_are(tmp_path):
    national = [*CONCEPTS, "21,x,Condition,KCD7,,,E11.9", "22,x,Condition,ICD10CN,,,E11.900"]
    rows = conditions("9,21,a", "9,22,b", "9,88,E119", "9,89,4019")
    assert diabetics(read(tmp_path, concept=national, condition_occurrence=rows)) == list("012")
    read_codes = conditions("9,88,E113100", "9,89,G20..00", "9,87,H33..11")
    assert diabetics(read(tmp_path, condition_occurrence=read_codes)) == []


def test_a_disease_includes_its_descendants_and_what_maps_to_it(tmp_path):
    names = ["Sugar disease", "Mapped", "Kidney disease", "Gestational diabetes", "Diabetic diet"]
    tables = {
        "concept": [
            *CONCEPTS,
            *(f"3{n},{name},Condition,SNOMED,,S,10{n}00{n}" for n, name in enumerate(names)),
            "40,Diabetes mellitus,Condition,SNOMED,,S,73211009",
            "41,x,Condition,ICD10CM,,,E11.9",
            "42,x,Condition,ICD10CM,,,E11.22",
        ],
        "condition_occurrence": conditions(*(f"3{n},0," for n in range(5))),
    }
    assert diabetics(read(tmp_path, **tables)) == ["4"]  # by name alone
    tables["concept_ancestor"] = ["ancestor_concept_id,descendant_concept_id", "40,30", "40,33"]
    tables["concept_ancestor"] += ["34,34"]
    tables["concept_relationship"] = ["concept_id_1,concept_id_2,relationship_id", "41,31,Maps to"]
    tables["concept_relationship"] += ["42,32,Maps to", "42,40,Maps to"]
    assert diabetics(read(tmp_path, **tables)) == ["0", "1"]


def test_a_few_codes_do_not_pass_for_a_disease_among_many_unexplained_ones(tmp_path):
    rows = conditions("201826,0,", *(f"{500 + n},0," for n in range(30)))
    records = read(tmp_path, condition_occurrence=rows)
    with pytest.raises(UserError, match="concept_ancestor"):
        onset_cohort(records, "diabetes", load_settings().onset_rules("diabetes", "paper"))
    own = load_settings(None, {"targets.diabetes.other": "201826,500", "min_events": 1})
    assert (
        onset_cohort(records, "diabetes", own.onset_rules("diabetes", "paper")).flow.candidates
        == 31
    )


def test_a_kind_of_stay_is_known_by_its_ancestors_or_asked_about(tmp_path):
    visits = [*ONE_STAY, "2,7,555,2020-02-01,2020-02-05"]
    with pytest.raises(UserError, match="inpatient_concepts"):
        read(tmp_path, visit_occurrence=visits)
    ancestors = ["ancestor_concept_id,descendant_concept_id", "9201,555"]
    assert (
        read(tmp_path, visit_occurrence=visits, concept_ancestor=ancestors).admissions.height == 2
    )
