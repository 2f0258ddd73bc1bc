import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

from deeprlib.explain import similarity
from deeprlib.explain.projection import (
    map_cells,
    nearest_point_regions,
    on_a_border,
    tsne,
)

ROWS = pl.DataFrame({"patient_id": list("aaabbcdef"), "label": [0, 1, 1, 0, 0, 1, 0, 0, 0]})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_search_in_chunks_equals_the_whole(form, monkeypatch):
    monkeypatch.setattr(similarity, "COSINES_AT_ONCE", 100)
    queries, library = np.split(np.random.default_rng(0).normal(size=(50, 6)), [20])
    rows, cosines = similarity.nearest_rows(form(queries), form(library), 4)
    every = cosine_similarity(queries, library)
    assert (rows == np.argsort(-every)[:, :4]).all()
    assert cosines == pytest.approx(-np.sort(-every)[:, :4], abs=1e-5)


def test_an_empty_record_can_search_a_small_library():
    assert similarity.nearest_rows(np.zeros((1, 2)), np.eye(2), 5)[1].tolist() == [[0, 0]]


def test_a_twin_is_not_its_own_neighbour():
    assert (similarity.nearest_others(np.ones((9, 2)), 3) != np.arange(9)[:, None]).all()


def test_samples_go_by_patient():
    assert sorted(ROWS[similarity.one_row_each(ROWS, 0)]["patient_id"]) == list("abcdef")
    balanced = ROWS[similarity.balanced_rows(ROWS, 100, 0)]
    assert (balanced.height, balanced["patient_id"].n_unique(), balanced["label"].sum()) == (
        4,
        4,
        2,
    )
    some = ROWS[similarity.rows_of_some_patients(ROWS, 3, 0)]
    assert some["patient_id"].n_unique() == 3
    assert some.equals(ROWS.join(some, on="patient_id", how="semi", maintain_order="left"))


def test_tsne_repeats_itself_and_separates_groups_of_twins():
    groups = np.arange(40) % 2
    vectors = sparse.csr_matrix(np.eye(2)[groups])
    points = tsne(vectors, 0)
    assert (points == tsne(vectors, 0)).all()
    assert not on_a_border(points, groups).any()


def test_regions_take_the_nearest_points_value():
    x, _, values = nearest_point_regions(np.array([[-1.0, 0], [1, 0]]), np.array([0, 1]), 10)
    assert (values == (x > 0)).all()


@pytest.mark.parametrize("patients", [10, 11, 21, 22, 500])
def test_no_cell_holds_fewer_than_eleven(patients):
    points = np.random.default_rng(0).normal(size=(patients, 2))
    cells = map_cells(points, points[:, 0])
    assert cells["patients"].sum() == (patients if patients > 10 else 0)
    for left, bottom, right, top, count, mean in cells.rows():
        inside = ((points > [left, bottom]) & (points < [right, top])).all(axis=1)
        assert inside.sum() == count >= 11
        assert mean == pytest.approx(points[inside, 0].mean())
