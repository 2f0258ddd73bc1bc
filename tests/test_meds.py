from pathlib import Path

import polars as pl
import pytest
from builders import day

from deeprlib.cohorts.episodes import join_episodes
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.cohorts.splits import split_of
from deeprlib.errors import UserError
from deeprlib.records import limits
from deeprlib.records.labels import read_labels
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import meds_files, read_records
from deeprlib.records.values import as_choice

PUBLIC = Path(__file__).parents[2] / "shared" / "data"
EMERGENCY = "HOSPITAL_ADMISSION//EW EMER.//EMERGENCY ROOM"
HOME, FAILURE = "HOSPITAL_DISCHARGE//HOME", "DIAGNOSIS//ICD//10//I509"
TWO_STAYS = [
    (1, None, "GENDER//F"),
    (1, day(-9000), "MEDS_BIRTH"),
    (1, day(0), "PROCEDURE//ICD//9//0117"),
    (1, day(0, 9), "HOSPITAL_ADMISSION//ELECTIVE//PHYSICIAN REFERRAL"),
    (1, day(1), "MEDICATION//START//Heparin"),
    (1, day(1, 1), "ICU_ADMISSION//MICU"),
    (1, day(1, 2), "PROCEDURE//START//225752"),
    (1, day(1, 3), "LAB//51087//UNK"),
    (1, day(3, 12), HOME),
    (1, day(3, 12), "DIAGNOSIS//ICD//9//V4501"),
    (1, day(3, 20), "DIAGNOSIS//ICD//10//R079"),
    (1, day(30, 9), "HOSPITAL_ADMISSION//URGENT//TRANSFER FROM HOSPITAL"),
    (1, day(33, 12), HOME),
    (1, day(33, 12), FAILURE),
    (1, day(90), "MEDS_DEATH"),
]


def write(file, rows, *extras, subject="subject_id"):
    file.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(rows, [subject, "time", "code", *extras], orient="row").write_parquet(file)
    return file


def read(folder, rows, *extras, **options):
    write(folder / "events.parquet", rows, *extras)
    return read_records(folder, ReadOptions(**options))


def spans(records):
    return records.admissions.select("admitted", "discharged").rows()


def test_one_file_in_mimics_spelling(tmp_path):
    records = read_records(write(tmp_path / "all.parquet", TWO_STAYS))
    assert records.admissions.select("unplanned", "transfer").rows() == [
        (False, False),
        (True, True),
    ]
    assert set(records.events.select("kind", "system", "code", "stay").rows()) == {
        ("procedure", "icd9", "0117", 0),
        ("medication", "drug", "HEPARIN", 0),
        ("diagnosis", "icd9", "V4501", 0),
        ("diagnosis", "icd10", "R079", None),  # hours after the discharge
        ("diagnosis", "icd10", "I509", 1),
    }
    assert records.patients.select("sex", "birth", "death").rows() == [("F", day(-9000), day(90))]
    assert sum(records.ledger.dropped.values()) == 3


@pytest.mark.parametrize("subject", ["subject_id", "patient_id"])
def test_shards_with_splits_and_names(tmp_path, subject):
    for number, name in enumerate(["train/0", "tuning/0", "held_out/0", "held_out/1"]):
        rows = [(number, *row[1:]) for row in TWO_STAYS]
        write(tmp_path / "data" / f"{name}.parquet", rows, subject=subject)
    (metadata := tmp_path / "metadata").mkdir()
    splits = pl.DataFrame({subject: [0, 1, 2], "split": ["train", "tuning", "held_out"]})
    splits.write_parquet(metadata / "subject_splits.parquet")
    pl.DataFrame({"code": [FAILURE], "description": ["HF"]}).write_parquet(
        metadata / "codes.parquet"
    )
    for path in (tmp_path, tmp_path / "data"):
        records = read_records(path)
        assert records.patients["split"].to_list() == ["train", "dev", "test", None]
        assert records.names.rows() == [("diagnosis", "icd10", "I509", "HF")]


def test_names_are_the_standards():
    import meds

    names = pl.Series([meds.train_split, meds.tuning_split, meds.held_out_split, "prospective"])
    assert list(as_choice(names, meds_files.SPLITS, "")) == ["train", "dev", "test", "test"]
    assert meds.data_subdirectory == meds_files.DATA


def test_nested_stays_pair_by_id_and_link_alike_without(tmp_path):
    rows = [(1, day(0, 1), EMERGENCY, 5), (1, day(2, 1), EMERGENCY, 6), (1, day(3, 1), HOME, 6)]
    rows += [(1, day(9, 1), HOME, 5), (1, day(9, 1), FAILURE, 5)]
    with_ids = read(tmp_path, rows, "hadm_id")
    assert spans(with_ids) == [(day(0, 1), day(9, 1)), (day(2, 1), day(3, 1))]
    assert with_ids.admissions["admission_id"].gather(with_ids.events["stay"]).to_list() == ["5"]
    without = read(tmp_path, [row[:3] for row in rows])
    assert join_episodes(without.admissions).equals(join_episodes(with_ids.admissions))


def test_a_lost_discharge_does_not_shift_later_stays(tmp_path):
    rows = [(1, day(-5, 1), HOME), (1, day(0, 1), EMERGENCY), (1, day(20, 1), EMERGENCY)]
    rows += [(1, day(22, 1), HOME), (1, day(22, 1), FAILURE), (1, day(50, 1), EMERGENCY)]
    records = read(tmp_path, rows)
    assert spans(records) == [(day(0, 1),) * 2, (day(20, 1), day(22, 1)), (day(50, 1), None)]
    assert records.ledger.dropped == {"discharge has no admission": 1}


def test_another_spelling_is_a_matter_of_settings(tmp_path):
    rows = [(1, day(0), "IN//acute"), (1, day(2), "OUT"), (1, day(2), "DX//ICD10//I50.9")]
    rows += [(1, day(9), "IN//booked"), (1, day(9), "INSULIN"), (1, day(10), "OUT")]
    options = {}
    for setting, value in [
        ("diagnosis_codes", "DX"),
        ("discharge_codes", "OUT"),
        ("unplanned_codes", "IN//acute"),
    ]:
        with pytest.raises(UserError, match=f"events.parquet, column code.*{setting}"):
            read(tmp_path, rows, admission_codes=["IN"], **options)
        options[setting] = [value]
    records = read(tmp_path, rows, admission_codes=["IN"], **options)
    assert records.admissions["unplanned"].to_list() == [True, False]
    assert records.events.select("system", "code", "stay").rows() == [("icd10", "I509", 0)]


def test_records_without_stays(tmp_path):
    records = read(tmp_path, [(1, day(0), FAILURE), (2, None, FAILURE)])
    assert records.admissions.is_empty()
    assert records.events.sort("patient_id")["prevalent"].to_list() == [False, True]


def test_the_spelling_of_meds_etl(tmp_path):
    def late(days):
        return day(days + 1, -1 / 3600)

    rows = [
        (1, late(0), "Visit/ER", 1, late(0), "visit"),
        (1, late(1), "Visit/IP", 2, late(4), "visit"),
        (1, late(1), "Visit/IP", 2, late(2), "visit_detail"),
        (1, late(1), "ICD10CM/I50.9", 2, None, "condition"),
        (1, late(1), "SNOMED/80146002", 2, None, "procedure"),
        (1, late(1), "SNOMED/271649006", 2, None, "measurement"),
        (1, late(2), "RxNorm/4603", None, None, "drug_exposure"),
        (1, late(40), "Visit/IP", 3, late(41), "visit"),
        (1, day(-9000), "Gender/M", None, None, "person"),
    ]
    records = read(tmp_path, rows, "visit_id", "end", "table")
    assert spans(records) == [(day(1), day(4)), (day(40), day(41))]
    assert records.admissions["unplanned"].to_list() == [True, False]
    assert set(records.events.filter(stay=0).select("kind", "system", "code").rows()) == {
        ("diagnosis", "icd10", "I509"),
        ("procedure", "snomed", "80146002"),
        ("medication", "rxnorm", "4603"),
    }
    assert records.patients["sex"].to_list() == ["M"]


def test_a_cut_shard_is_named(tmp_path):
    whole = write(tmp_path / "data" / "0.parquet", TWO_STAYS)
    whole.with_stem("1").write_bytes(whole.read_bytes()[:200])
    with pytest.raises(UserError, match=r"1\.parquet is not a whole"):
        read_records(tmp_path)


@pytest.mark.skipif(not PUBLIC.exists(), reason="the public MIMIC-IV demo is absent")
def test_the_mimic_demo_reads_as_from_its_own_files():
    own, converted = (read_records(PUBLIC / n) for n in ("mimic-iv-demo", "mimic-iv-demo-meds"))
    assert own.admissions.height == 275
    assert join_episodes(converted.admissions).equals(join_episodes(own.admissions))
    for design in ("prospective", "paper"):
        assert readmission_cohort(converted, design).rows.equals(
            readmission_cohort(own, design).rows
        )
    ours, theirs = (
        sorted(records.events.filter(kind="diagnosis").select("stay", "system", "code").rows())
        for records in (own, converted)
    )
    assert ours == theirs


def test_a_shard_beyond_the_limits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARQUET_ROWS", 9)
    with pytest.raises(UserError, match="has 15 rows, and the limit is 9"):
        read(tmp_path, TWO_STAYS)


def test_meds_etl_s_second_row_of_a_visit_is_where_the_patient_went(tmp_path):
    rows = [
        (day(0, 10), "Visit/ERIP", day(4, 15), "visit", "1"),
        (day(4, 15), "CMS Place of Service/21", day(4, 15), "visit", "1"),
        (day(0, 10), "ICD10CM/I10", None, "condition", "1"),
        (day(5, 10), "Visit/IP", None, "visit", "2"),
        (day(8, 10), "Visit/OMOP4822459", None, "visit", "2"),
        (day(30, 10), "Visit/ER", day(30, 15), "visit", "3"),
        (day(30, 15), "CMS Place of Service/21", day(30, 15), "visit", "3"),
    ]
    table = pl.DataFrame(rows, ["time", "code", "end", "table", "visit_id"], orient="row")
    table.with_columns(subject_id=1).write_parquet(tmp_path / "0.parquet")
    stays = read_records(tmp_path).admissions
    assert stays.select("discharged", "transfer").rows() == [
        (day(4, 15), False),
        (day(8, 10), True),
    ]


def test_a_missing_split_is_drawn_from_the_training_one():
    ids = pl.Series(range(1000)).cast(pl.String)
    patients = pl.DataFrame({"patient_id": ids, "split": ["train"] * 800 + ["test"] * 200})
    splits = split_of(ids, 0, patients=patients)
    assert set(splits[:800]) == {"train", "dev"}
    assert set(splits[800:]) == {"test"}


def test_labels_may_be_a_folder_of_shards(tmp_path):
    (tmp_path / "train").mkdir()
    for number in (1, 2):
        label = {"subject_id": number, "prediction_time": day(0), "boolean_value": number == 1}
        pl.DataFrame([label]).write_parquet(tmp_path / "train" / f"{number}.parquet")
    assert read_labels(tmp_path, ReadOptions())["label"].to_list() == [True, False]
