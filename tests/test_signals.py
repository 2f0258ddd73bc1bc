"""The whole method must find what was planted, and nothing where there is nothing."""

import pytest

from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def readmission(signal):
    task = Task(Study("test", Settings(size="small", signal=signal)), "readmission")
    return task, task.compare(task.papers_models())


def test_no_signal_gives_chance_in_readmission():
    _, result = readmission("none")
    for scores in result.scores.values():
        assert abs(scores["auroc"].value - 0.5) < 3 * scores.standard_error("auroc")


def test_the_network_finds_planted_motifs_that_counting_cannot():
    task, result = readmission("planted")
    bound = result.score(task.true_risks(result.rows))["auroc"].value
    counted, convolved = (result[key]["auroc"].value for key in ("bow_lr", "cnn"))
    assert bound - counted > 0.2
    assert convolved - counted >= (bound - counted) / 2


@pytest.mark.parametrize("disease", ["heart_failure", "diabetes"])
def test_no_signal_gives_chance_in_onset(disease):
    study = Study("test", Settings(size="small", signal="none"))
    task = Task(study, disease, "prospective")
    result = task.compare({"cnn": task.network(start=False)} | task.bags_of_words())
    for scores in result.scores.values():
        assert abs(scores["auroc"].value - 0.5) < 3 * scores.standard_error("auroc")
