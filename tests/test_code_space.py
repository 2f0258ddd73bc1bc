import numpy as np
import pytest

from deeprlib.explain.code_space import (
    CodeSpace,
    chapter_agreement,
    find_code,
    nearest_codes,
    paper_queries,
)
from deeprlib.explain.names import Names
from deeprlib.plots.hover import CodeMap, hover_map
from deeprlib.plots.maps import chapter_groups

MARKUP = r"<b>bold</b> & $\nosuch$"


def space(words, vectors=None):
    vectors = np.eye(len(words)) if vectors is None else np.array(vectors, float)
    return CodeSpace(words, vectors, vectors)


def test_chapters_that_cluster_beat_chance():
    vectors = np.repeat(np.eye(3), 8, axis=0)
    share, chance = chapter_agreement(vectors, [*"a" * 8, *"b" * 8, *[None] * 8])
    assert share == 1 > chance.high
    assert chance.value == pytest.approx(7 / 15)


@pytest.mark.parametrize("chapters", [[None] * 9, ["a"] * 9, ["a", "b", *[None] * 7]])
def test_agreement_needs_chapters_to_compare(chapters):
    assert chapter_agreement(np.eye(9), chapters) is None


def test_rotating_every_vector_turns_them_but_keeps_neighbours():
    before = np.random.default_rng(0).normal(size=(20, 2))
    turned = CodeSpace(list("abcdefghijklmnopqrst"), before, before @ [[0, 1], [-1, 0]])
    assert turned.neighbours_kept() == 1
    assert turned.self_cosines() == pytest.approx(0)


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("i50.9", "dx10:I50"),
        ("E11", "dx10:E119"),
        ("428.0", "dx9:428"),
        ("42.8", "px9:42"),
        ("427", None),
        ("dx9:I50", None),
        ("Aspirin", "rx-name:aspirin"),
        ("", None),
        (MARKUP, None),
    ],
)
def test_finding_a_code(query, word):
    words = ["px9:42", "dx10:I50", "dx10:E119", "dx10:E112", "dx9:428", "rx-name:aspirin", "0-1m"]
    assert find_code(query, words) == word


def test_common_codes_stand_in_for_the_papers_queries():
    spaces = {"diagnosis": space(["dx9:401", "dx9:428", "dx9:427", "dx9:250"])}
    assert paper_queries(spaces) == (["dx9:250", "dx9:427", "dx9:401"], ["caesarean delivery"])
    assert paper_queries({})[0] == []


def test_nearest_codes_are_by_kind_and_omit_the_query():
    spaces = {
        "diagnosis": space(["a", "b", "c"], [[2, 0], [0, 1], [3, 4]]),
        "procedure": space(["p"], [[-1, 0]]),
    }
    assert nearest_codes("a", spaces) == {
        "diagnosis": [("c", pytest.approx(0.6)), ("b", 0)],
        "procedure": [("p", -1)],
    }


def test_a_label_has_the_name_and_the_code():
    assert Names().label("dx10:I50") == "Heart failure (I50)"
    assert Names().label("dx-local:abc") == "abc"


def test_a_chapter_looks_the_same_on_every_map():
    first, second = (
        {name: style for name, _, *style in chapter_groups(chapters)}
        for chapters in (["Eye", "Eye", "Skin"], ["Skin", None, "Ear", "Skin"])
    )
    assert first["Skin"] == second["Skin"] != second["Ear"]


def test_markup_in_a_name_stays_text():
    html = hover_map({MARKUP: CodeMap(np.eye(2), np.eye(2), [None] * 2, [MARKUP, "a"])}, MARKUP)
    assert "&lt;b&gt;bold" in html
    assert "<b>bold" not in html
    assert "<script src" not in html
