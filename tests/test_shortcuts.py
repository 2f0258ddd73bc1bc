"""What saves time or memory changes no result."""

import numpy as np
import pytest

from deeprlib.cohorts.nearest import nearest
from deeprlib.cohorts.readmission import readmission_cohort
from deeprlib.records.clean import make_records
from deeprlib.records.simulator import simulate
from deeprlib.sentences import care, readmission


@pytest.fixture(scope="module")
def records():
    simulation = simulate("hospital", 60)
    return make_records(simulation.events, simulation.admissions, simulation.patients)


@pytest.mark.parametrize("axis", range(3))
def test_the_pruned_search_chooses_as_a_full_one_does_among_many_ties(axis):
    rng = np.random.default_rng(axis)
    cases, controls = (rng.integers(0, 5, (n, 3)).astype(float) for n in (40, 80))
    distances = ((cases[:, None] - controls) ** 2).sum(2)
    expected = np.empty((40, 2), int)
    for turn, case in np.ndindex(2, 40):
        expected[case, turn] = distances[case].argmin()
        distances[:, expected[case, turn]] = np.inf
    assert nearest(cases, controls, 2, axis).tolist() == expected.tolist()


def test_sentences_do_not_depend_on_the_size_of_a_block(records, monkeypatch):
    rows = readmission_cohort(records).rows
    builders = care.care_timelines, readmission.readmission_sentences
    whole = [list(build(records, rows)) for build in builders]
    monkeypatch.setattr(care, "PATIENTS_AT_ONCE", 7)
    monkeypatch.setattr(readmission, "STAYS_AT_ONCE", 7)
    assert [list(build(records, rows)) for build in builders] == whole


def test_cropping_keeps_words_and_their_days(records):
    some = care.care_timelines(records, readmission_cohort(records).rows)[20:30]
    cropped = some.cropped()
    assert len(cropped.tokens) < len(some.tokens)
    assert list(cropped) == list(some)
    assert (cropped.days[cropped.positions()] == some.days[some.positions()]).all()
    assert not list(some[:0].cropped())
