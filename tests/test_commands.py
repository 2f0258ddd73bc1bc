import subprocess
import sys

import polars as pl
import pytest

from deeprlib.paths import DATA


def deepr(*arguments, fails=False):
    command = [sys.executable, "-c", "from deeprlib.cli import main; main()", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def test_simulate_then_cohort(tmp_path):
    deepr("simulate", "--profile", "hospital", "--patients", 300, "--out", tmp_path / "records")
    deepr("cohort", tmp_path / "records", "--task", "readmission", "--out", tmp_path / "c.csv")
    cohort = pl.read_csv(tmp_path / "c.csv", try_parse_dates=True)
    assert cohort.columns == ["patient_id", "index_time", "label", "split", "sentence"]
    assert cohort["index_time"].dtype == pl.Datetime
    assert cohort["sentence"].str.split(" ").list.len().max() <= 100
    assert 0.05 < cohort["label"].mean() < 0.25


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


def test_data_too_small_gives_a_page_that_says_so_and_a_second_run_resumes(tmp_path):
    arguments = "run", "--data", DATA / "example", "--only", "readmission", "--out", tmp_path
    deepr(*arguments)
    page = (tmp_path / "html/chapters/05_readmission.html").read_text()
    assert "cohort is too small" in page
    assert str(DATA) not in page
    assert "readmission: unchanged" in deepr(*arguments)
