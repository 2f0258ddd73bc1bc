"""MIMIC, DE-SynPUF and Synthea, on made-up rows in the publishers' layouts."""

import zipfile
from datetime import datetime

import pytest

from deeprlib.errors import UserError
from deeprlib.records.options import ReadOptions
from deeprlib.records.readers import read_records

STAYS = "subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admission_location,race"


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")


def read(folder, **options):
    return read_records(folder, ReadOptions(**options))


@pytest.fixture
def mimic_iv(tmp_path):
    write(
        tmp_path / "core",
        admissions=[
            STAYS,
            "1,30,2150-01-01 08:00,2150-01-03 09:00,,ELECTIVE,,X",
            "1,20,2150-02-01 08:00,2150-02-02 09:00,,EU OBSERVATION,EMERGENCY ROOM,Y",
            "1,10,2150-03-01 8:00,2150-03-02 9:00,2150-03-02 9:00,URGENT,TRANSFER FROM HOSPITAL,",
        ],
        patients=["subject_id,gender,anchor_age,anchor_year,dod", "1,F,60,2149,2150-03-02"],
    )
    write(
        tmp_path / "hosp",
        diagnoses_icd=[
            "subject_id,hadm_id,seq_num,icd_code,icd_version",
            "1,30,1,V45    ,9",
            "1,20,2,V45,10",
        ],
        prescriptions=["subject_id,hadm_id,drug_type,drug", "1,10,MAIN,Aspirin", "1,10,BASE,Bag"],
        d_icd_diagnoses=["icd_code,icd_version,long_title", "V45,9,State", "V45,10,Crash"],
    )
    return tmp_path


@pytest.mark.parametrize("inside", ["", "hosp", "core"])
def test_mimic_iv_worked_by_hand(mimic_iv, inside):
    records = read(mimic_iv / inside, subgroups=["race"])
    assert records.admissions.select("admission_id", "unplanned", "transfer").rows() == [
        ("30", False, False),
        ("20", True, False),
        ("10", True, True),
    ]
    assert records.events.select("system", "code", "rank", "time").rows() == [
        ("icd9", "V45", 1, datetime(2150, 1, 3, 9)),
        ("icd10", "V45", 2, datetime(2150, 2, 2, 9)),
        ("drug", "ASPIRIN", None, datetime(2150, 3, 2, 9)),
    ]
    assert records.patients.select("birth", "death", "observed_to", "race").rows() == [
        (datetime(2089, 7, 1), datetime(2150, 3, 2, 9), None, "X")
    ]
    assert records.names["name"].to_list() == ["State", "Crash"]


def test_observation_stays_are_a_setting(mimic_iv):
    assert read(mimic_iv, observation_stays="planned").admissions["unplanned"].sum() == 1
    dropped = read(mimic_iv, observation_stays="dropped")
    assert dropped.admissions.height == 2
    assert dropped.ledger.dropped["event of a dropped stay"] == 1


def test_without_medications_their_file_is_not_opened(mimic_iv):
    (mimic_iv / "hosp" / "prescriptions.csv").write_text("broken")
    assert read_records(mimic_iv, needs_drugs=False).events.height == 2


def test_own_names_come_before_the_dictionary(mimic_iv):
    write(mimic_iv, own=["code,name,system", "v45,Mine,ICD-9"])
    assert read(mimic_iv, code_names=mimic_iv / "own.csv").names["name"].to_list() == [
        "Mine",
        "Crash",
    ]


def test_mimic_iii_newborns_masked_ages_and_unknown_types(tmp_path):
    write(
        tmp_path,
        ADMISSIONS=[
            STAYS.upper(),
            "1,1,2150-01-01 08:00,2150-01-03 09:00,,NEWBORN,,",
            "2,2,2150-01-01 08:00,2150-01-03 09:00,,TRAUMA,,",
        ],
        PATIENTS=["SUBJECT_ID,GENDER,DOB,DOD", "1,F,2150-01-01,", "2,M,1850-01-01,"],
        DIAGNOSES_ICD=[
            "SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE",
            "1,1,1,V3000",
            "2,2,1,0389",
            "2,2,,",
        ],
    )
    with pytest.raises(UserError, match=r"ADMISSIONS\.csv.*'TRAUMA'.*unplanned_types"):
        read(tmp_path)
    records = read(tmp_path, unplanned_types=["trauma"])
    assert records.admissions.select("patient_id", "unplanned").rows() == [("2", True)]
    assert records.events["code"].to_list() == ["0389"]
    assert records.patients["birth"][1].year == 2150 - 91
    assert records.ledger.dropped.total() == 3


@pytest.fixture
def synpuf(tmp_path):
    codes = [f"ICD9_DGNS_CD_{n}" for n in range(1, 11)] + [
        f"ICD9_PRCDR_CD_{n}" for n in range(1, 7)
    ]
    people = "DESYNPUF_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_SEX_IDENT_CD\n"
    files = {
        "2008_Beneficiary_Summary_File_Sample_1": people + "A,19300101,,2",
        "2009_Beneficiary_Summary_File_Sample_1": people + "A,19300101,20090601,2",
        "2008_to_2010_Inpatient_Claims_Sample_1": "DESYNPUF_ID,CLM_ID,SEGMENT,CLM_ADMSN_DT,"
        f"NCH_BENE_DSCHRG_DT,{','.join(codes)}\n"
        f"A,7,2,20080101,20080305{',' * 16}\n"
        f"A,7,1,20080301,20080305,0389{',' * 10}0066,4019,,,,",
        "2008_to_2010_Outpatient_Claims_Sample_1": "DESYNPUF_ID,CLM_ID,CLM_THRU_DT,ICD9_DGNS_CD_1\n"
        "A,8,20080401,",
        "2008_to_2010_Carrier_Claims_Sample_1A.csv": "DESYNPUF_ID,CLM_ID,CLM_THRU_DT,"
        "ICD9_DGNS_CD_1,LINE_ICD9_DGNS_CD_1\nA,9,20080501,4280,4280",
        "2008_to_2010_Prescription_Drug_Events_Sample_1": "DESYNPUF_ID,SRVC_DT,PROD_SRVC_ID\n"
        "A,20080601,00002",
    }
    for name, text in files.items():
        with zipfile.ZipFile(tmp_path / f"DE1_0_{name}.zip", "w") as archive:
            archive.writestr(f"DE1_0_{name} - Copy.csv", text)
    return tmp_path


def test_synpuf_worked_by_hand(synpuf):
    records = read(synpuf)
    assert records.admissions["admitted"].to_list() == [datetime(2008, 3, 1)]
    assert records.events.sort("time", "code").select("kind", "code", "setting").rows() == [
        ("procedure", "0066", "inpatient"),
        ("diagnosis", "0389", "inpatient"),
        ("diagnosis", "4019", "inpatient"),
        ("diagnosis", None, "outpatient"),
        ("diagnosis", "4280", "office"),
        ("medication", "00002", None),
    ]
    assert records.patients.select("sex", "death").rows() == [("F", datetime(2009, 6, 1))]
    assert records.outcome == "all-cause readmission"
    assert "2010" in records.remarks[-1]


def test_synpuf_refuses_a_file_of_another_sample(synpuf):
    lines = ["DESYNPUF_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_SEX_IDENT_CD", "Z,19300101,,1"]
    write(synpuf, DE1_0_2010_Beneficiary_Summary_File_Sample_20=lines)
    with pytest.raises(UserError, match="another sample"):
        read(synpuf)


def test_synthea_worked_by_hand(tmp_path):
    write(
        tmp_path / "csv",
        patients=["Id,BIRTHDATE,DEATHDATE,GENDER", "p,1950-01-01,2020-06-01,F"],
        encounters=[
            "Id,START,STOP,PATIENT,ENCOUNTERCLASS,CODE",
            "e,2020-01-01T10:00:00Z,2020-01-01T11:00:00Z,p,emergency,1",
            "a,2020-01-01T11:00:00Z,2020-01-04T11:00:00Z,p,inpatient,1",
            "b,2020-03-01T11:00:00Z,2020-03-04T11:00:00Z,p,inpatient,1",
            "d,2020-06-05T11:00:00Z,2020-06-05T12:00:00Z,p,wellness,308646001",
        ],
        conditions=[
            "START,PATIENT,ENCOUNTER,SYSTEM,CODE,DESCRIPTION",
            "2019-12-31,p,a,http://snomed.info/sct,88805009,Heart failure",
        ],
        medications=["START,PATIENT,ENCOUNTER,CODE", "2020-02-01T00:00:00Z,p,a,313988"],
    )
    records = read(tmp_path)
    assert records.admissions["unplanned"].to_list() == [True, False]
    assert records.events.sort("time").select("system", "stay", "time").rows() == [
        (None, None, datetime(2020, 1, 1, 10)),
        ("snomed", 0, datetime(2020, 1, 4, 11)),
        ("rxnorm", None, datetime(2020, 2, 1)),
    ]
    assert records.names.rows() == [("diagnosis", "snomed", "88805009", "Heart failure")]
    assert records.ledger.dropped == {"death certification": 1}
