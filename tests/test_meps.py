"""MEPS across its change of format in 2013, worked by hand. Panel 17 is 2012 and 2013."""

from datetime import date, datetime

import pytest

from deeprlib.cohorts.onset import OnsetRules, onset_cohort
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.cohorts.targets import TARGETS, onsets
from deeprlib.errors import UserError
from deeprlib.records.readers import read_records

STAY = "DUPERSID,PANEL,IPBEGYR,IPBEGMM,IPENDYR,IPENDMM,NUMNIGHX,EMERROOM"
PEOPLE = ["before", "round2", "round3", "round5", "visit", "well", "left", "died"]
FILES = {
    "h152d": [
        f"{STAY},IPBEGDD,IPENDDD,IPICD1X",
        "well,17,2012,2,2012,2,2,1,1,3,486",
        "well,17,2012,11,2012,11,2,1,1,3,486",
    ],
    "h152g": ["DUPERSID,PANEL,OBDATEYR,OBDATEMM,OBDATEDD,OBICD1X", "half,16,2012,3,5,401"]
    + [f"{name},17,2012,3,5,401" for name in PEOPLE],
    "h154": [
        "DUPERSID,PANEL,CONDRN,ICD9CODX",
        *("half,16,4,401", "before,17,1,250", "round2,17,2,250", "round3,17,3,250"),
    ],
    "h160d": [f"{STAY},EVNTIDX", "well,17,2013,1,2013,1,2,1,e1"],
    "h160g": [
        "DUPERSID,PANEL,OBDATEYR,OBDATEMM,EVNTIDX",
        "visit,17,2013,12,e2",
        "round2,17,2013,5,e3",
    ],
    "h160if1": [
        "DUPERSID,PANEL,CONDIDX,EVNTIDX",
        "well,17,c1,e1",
        "visit,17,c2,e2",
        "round2,17,c3,e3",
    ],
    "h162": [
        "DUPERSID,PANEL,CONDIDX,CONDRN,ICD9CODX",
        *("well,17,c1,3,486", "visit,17,c2,5,250", "round2,17,c3,2,250", "round5,17,c4,5,250"),
    ],
    "h155": ["DUPERSID,PANEL,SEX,AGE12X", "well,17,2,60", "left,17,1,-1"],
    "h163": [
        "DUPERSID,PANEL,SEX,AGE13X,DOBYY,DOBMM,ENDRFY13,ENDRFM13,PSTATS42",
        *("visit,17,1,33,1980,2,2013,12,11", "left,17,1,-1,-1,-1,2013,4,34"),
        "died,17,2,-1,1930,6,2013,5,31",
    ],
}


@pytest.fixture
def folder(tmp_path):
    for name, lines in FILES.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    return tmp_path


def test_onset_is_when_a_disease_was_first_recorded(folder):
    found = onsets(read_records(folder), TARGETS["diabetes"])
    assert {id_[3:]: (known, day) for id_, known, day in found.rows()} == {
        "before": (True, None),
        "round2": (False, date(2012, 4, 1)),  # a year before its first visit
        "round3": (False, date(2013, 1, 1)),
        "round5": (False, date(2013, 10, 1)),
        "visit": (False, date(2013, 12, 28)),
    }


def test_only_what_came_before_the_landmark_decides_who_is_in(folder):
    cohort = onset_cohort(read_records(folder), "diabetes", OnsetRules(TARGETS["diabetes"], 0, 1))
    labels = {id_[3:]: label for id_, label in cohort.rows.select("patient_id", "label").rows()}
    assert labels == {"round3": 1, "round5": 1, "visit": 1, "well": 0, "died": 0}
    assert cohort.flow.excluded["in a panel with files missing"] == 1


def test_stays_without_days_are_no_readmissions_and_give_no_follow_up(folder):
    rows = readmission_cohort(read_records(folder)).rows
    assert rows.select("index_time", "label").rows() == [(datetime(2012, 2, 3), 0)]


def test_full_year_files(folder):
    records = read_records(folder)
    people = {row["patient_id"][3:]: row for row in records.patients.to_dicts()}
    assert (people["well"]["sex"], people["well"]["birth"]) == ("F", datetime(1952, 7, 1))
    assert people["visit"]["birth"] == datetime(1980, 2, 15)
    assert people["left"]["observed_to"] == datetime(2013, 4, 30)
    assert people["left"]["birth"] is not None  # a gap would foretell the leaving
    assert people["died"]["death"] == datetime(2013, 5, 31)


def test_events_without_their_links_are_refused(folder):
    (folder / "h160if1.csv").unlink()
    with pytest.raises(UserError, match=r"h160d\.csv.*if1"):
        read_records(folder)
