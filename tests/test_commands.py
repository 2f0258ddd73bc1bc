import shutil

import polars as pl
import pytest
from commands import deepr

from deeprlib.paths import BOOK, DATA
from deeprlib.study.output import claim


def test_simulate_then_cohort(tmp_path):
    deepr("simulate", "--profile", "hospital", "--patients", 300, "--out", tmp_path / "records")
    deepr("cohort", tmp_path / "records", "--task", "readmission", "--out", tmp_path / "c.csv")
    cohort = pl.read_csv(tmp_path / "c.csv", try_parse_dates=True)
    assert cohort.columns == ["patient_id", "index_time", "label", "split", "sentence"]
    assert cohort["index_time"].dtype == pl.Datetime
    assert cohort["sentence"].str.split(" ").list.len().max() <= 100
    assert 0.05 < cohort["label"].mean() < 0.25


def test_simulating_into_a_books_folder_spares_the_users_tables(tmp_path):
    claim(tmp_path, ["html"])
    (tmp_path / "events.csv").write_text("mine")
    assert "not made by" in deepr("simulate", "--patients", 20, "--out", tmp_path, fails=True)
    assert (tmp_path / "events.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "sede=1"], "Did you mean 'seed'"),
        (["--only", "readmision"], "Did you mean 'readmission'"),
        (["--data", "nowhere"], "is not a folder"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(tmp_path, arguments, message):
    assert message in deepr("run", "--out", tmp_path / "out", *arguments, fails=True)
    assert not (tmp_path / "out").exists()


def test_an_input_that_a_run_would_replace_is_refused(tmp_path):
    claim(tmp_path, ["results"])
    export = shutil.copytree(DATA / "example", tmp_path / "results" / "export")
    assert "each run replaces" in deepr("run", "--data", export, "--out", tmp_path, fails=True)
    assert (export / "events.csv").exists()


def test_data_too_small_gives_a_page_that_says_so_and_a_second_run_resumes(tmp_path):
    arguments = "run", "--data", DATA / "example", "--only", "readmission", "--out", tmp_path
    deepr(*arguments)
    page = (tmp_path / "html/chapters/05_readmission.html").read_text()
    assert "cohort is too small" in page
    assert str(DATA) not in page
    assert "readmission: unchanged" in deepr(*arguments)


def test_the_library_pages_example_runs(tmp_path, monkeypatch, capsys):
    deepr("simulate", "--patients", 500, "--out", tmp_path / "my_records")
    monkeypatch.chdir(tmp_path)
    exec((BOOK / "chapters" / "library.md").read_text().split("```")[1].removeprefix("python"))
    assert " to " in capsys.readouterr().out


def test_an_outcome_of_ones_own(tmp_path):
    labels = tmp_path / "labels.csv"
    rows = ["A,2030-01-01,yes", "A,1990-01-01,no", "nobody,2030-01-01,no", "B,,no"]
    labels.write_text("\n".join(["subject_id,prediction_time,boolean_value", *rows]))
    out = tmp_path / "cohort.csv"
    task = "--task", "own_outcome", "--set", f"labels={labels}"
    assert "1: named a patient with no record" in deepr(
        "cohort", DATA / "example", *task, "--out", out
    )
    before, after = pl.read_csv(out).rows(named=True)
    assert (before["label"], before["sentence"]) == (0, "")
    assert after["label"] == 1
    assert "stay:unplanned" in after["sentence"].split()
