from itertools import combinations, pairwise

import numpy as np
import polars as pl

from deeprlib.cohorts.folds import MIN_PATIENTS
from deeprlib.experiments.code_vectors import CODES, STEPS, Recipe, RecordedCodes
from deeprlib.explain.code_space import chapter_agreement, find_code
from deeprlib.paths import DATA
from deeprlib.plots.maps import CHAPTER_STYLES, cluster_map, clustered_chapters, main_island

MEPS = RecordedCodes.read()


def test_the_shipped_vectors_cluster_well_above_chance():
    share, chance = chapter_agreement(MEPS.vectors.matrix, MEPS.chapters)
    assert share > 4 * chance.high
    assert all(find_code(code, MEPS.words) for code in ("669", "250", "427", "493"))


def test_only_aggregates_of_common_codes_are_shipped():
    assert MEPS.patients.min() >= MIN_PATIENTS
    assert not (MEPS.patients % 10).any()
    codes = pl.read_csv(DATA / "results" / CODES)
    assert codes.columns == ["word", "patients", "x", "y", *(f"v{n}" for n in range(32))]
    assert codes["word"].is_unique().all()


def test_the_shipped_recipes_are_the_steps_and_each_changes_one_thing():
    recipes = MEPS.recipes.select(Recipe._fields).rows()
    assert recipes == list(STEPS.values()), "run `deepr record`"
    for before, after in pairwise(recipes):
        assert sum(a != b for a, b in zip(before, after, strict=True)) == 1


def test_every_cluster_has_its_own_look_and_a_label_clear_of_the_rest():
    assert len({colour for colour, _ in CHAPTER_STYLES.values()}) == len(CHAPTER_STYLES)
    named = clustered_chapters(MEPS.points, MEPS.chapters)
    figure = cluster_map(MEPS.points, MEPS.chapters)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == len(named) >= 10
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_an_island_leaves_out_strays():
    points = np.array([[100, 0], [0, 0], [4, 0], [8, 0], [9, 0]])
    assert main_island(points, np.arange(4)).tolist() == [1, 2, 3]
