"""The sentences that chapters compute, and the labels on their maps."""

import numpy as np
import pytest

from deeprlib.book.page import in_words, listed, standing
from deeprlib.evaluation.metrics import Estimate
from deeprlib.explain.names import Names
from deeprlib.plots.maps import code_maps

AHEAD, LEVEL, BEHIND = Estimate(2, 1, 3), Estimate(1, -1, 3), Estimate(-2, -3, -1)


@pytest.mark.parametrize(("items", "text"), [("", ""), ("a", "a"), ("abc", "a, b and c")])
def test_a_list_reads_as_prose(items, text):
    assert listed(items) == text


def test_rivals_are_grouped_by_their_intervals():
    leads = {"a": AHEAD, "b": LEVEL, "c": BEHIND, "d": AHEAD, "e": LEVEL}
    expected = "It is ahead of a and d, is behind c, and cannot be told from b or e"
    assert standing("It", leads) == expected
    assert in_words(BEHIND, "It", "c").startswith("It is behind c, with a difference of −2.000")


def test_a_repeated_word_is_named_once():
    assert Names().motif("dx10:I50 dx10:I50 TRANSFER") == "Heart failure (I50) 2 times + transfer"


def test_only_a_chapter_that_clusters_is_labelled():
    chapters = ["apart"] * 50 + ["mixed", "mingled"] * 50
    points = np.random.default_rng(0).normal(size=(150, 2))
    points[:50] += 20
    figure = code_maps({"a": points, "b": points}, chapters, chapters, least_excess=0.3)
    assert [text.get_text() for text in figure.axes[0].texts] == ["apart"]
