import json
import subprocess
import sys

import pytest

from deeprlib.cohorts.folds import require_enough
from deeprlib.commands.check import check_report
from deeprlib.commands.simulate import write_simulation
from deeprlib.errors import Unsupported
from deeprlib.paths import DATA
from deeprlib.study.settings import Settings


@pytest.fixture
def small(tmp_path):
    (tmp_path / "admissions.csv").write_text(
        "patient_id,admission_id,admitted,discharged\n"
        "a,1,2020-01-01,2020-01-03\na,2,2020-02-01,2020-02-03\nb,3,2020-03-05,2020-03-01\n"
    )
    (tmp_path / "events.csv").write_text("patient_id,admission_id,code\na,1,I50.9\na,2,I10\n")
    return Settings(data=tmp_path, data_end="2021-01-01")


def test_counts_and_reasons(small):
    facts = json.loads(check_report(small, as_json=True))
    assert (facts["patients"], facts["admissions"], facts["events"]) == (1, 2, 2)
    assert (facts["first_day"], facts["last_day"]) == ("2020-01-01", "2020-02-03")
    assert facts["dropped"] == {"stay ends before the day it starts": 1}
    studies = {(study["task"], study["design"]): study for study in facts["studies"]}
    assert not any(study["supported"] for study in studies.values())
    readmission = studies["readmission", "prospective"]
    assert (readmission["rows"], readmission["cases"]) == (2, 1)
    assert "targets.diabetes" in studies["diabetes", "paper"]["reason"]
    assert "min_events" in studies["heart_failure", "paper"]["reason"]


def test_the_text(small):
    text = check_report(small, as_json=False)
    assert "1: stay ends before the day it starts" in text
    assert "diagnosis, icd10" in text
    assert "no   all-cause readmission, prospective design" in text


@pytest.mark.parametrize("profile", ["hospital", "claims"])
def test_it_agrees_with_the_book(tmp_path, monkeypatch, profile):
    from deeprlib.study.session import Study
    from deeprlib.study.tasks import Task

    monkeypatch.chdir(tmp_path)
    write_simulation(profile, 2000, 0, "realistic", tmp_path / "records")
    settings = Settings(data=tmp_path / "records", min_events=10)
    studies = json.loads(check_report(settings, as_json=True))["studies"]
    assert any(said["supported"] for said in studies)
    study = Study("check", settings)
    for said in studies:
        name, design = said["task"], said["design"]
        try:
            task = Task(study, name, design)
            require_enough(task.cohort, task.folds)
        except Unsupported:
            assert not said["supported"]
        else:
            found = True, len(task.cohort), task.cohort.labels.sum(), len(task.folds)
            assert (said["supported"], said["rows"], said["cases"], said["folds"]) == found


def test_it_imports_no_model():
    script = (
        "import sys; from deeprlib.commands.check import *;"
        "check_report(Settings(data=sys.argv[1])); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, DATA / "example"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"tensorflow", "sklearn", "matplotlib", "IPython", "gensim"} & set(loaded)
