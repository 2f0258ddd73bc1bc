"""The sentences that chapters compute, and the labels on their maps."""

import nbformat
import numpy as np
import pytest

from deeprlib.book.page import in_words, listed, standing
from deeprlib.book.site import _show_parameters
from deeprlib.evaluation.metrics import Estimate
from deeprlib.explain.names import Names
from deeprlib.plots.maps import cluster_map
from deeprlib.study.settings import Settings

AHEAD, LEVEL, BEHIND = Estimate(2, 1, 3), Estimate(1, -1, 3), Estimate(-2, -3, -1)


@pytest.mark.parametrize(("items", "text"), [("", ""), ("a", "a"), ("abc", "a, b and c")])
def test_a_list_reads_as_prose(items, text):
    assert listed(items) == text


def test_rivals_are_grouped_by_their_intervals():
    leads = {"a": AHEAD, "b": LEVEL, "c": BEHIND, "d": AHEAD, "e": LEVEL}
    expected = "It is ahead of a and d, is behind c, and is not clearly different from b or e"
    assert standing("It", leads) == expected
    assert in_words(BEHIND, "It", "c").startswith(
        "It is behind c (difference −2.000, interval −3.000"
    )


def test_rounding_does_not_hide_which_side_of_zero_an_interval_ends():
    assert f"{Estimate(0.01, 0.0002, 0.02)}" == "0.010 (just over 0 to 0.020)"
    assert f"{Estimate(-0.0001, -0.0002, 0.0)}" == "0.000 (just under 0 to 0.000)"


def test_a_repeated_word_is_named_once():
    assert Names().motif("dx10:I50 dx10:I50 TRANSFER") == "2 × Heart failure (I50) + transfer"


def test_only_a_chapter_that_clusters_is_labelled():
    chapters = ["Eye"] * 50 + ["Ear", "Skin"] * 50
    points = np.random.default_rng(0).normal(size=(150, 2))
    points[:50] += 20
    assert [text.get_text() for text in cluster_map(points, chapters).axes[0].texts] == ["eyes"]


def test_a_page_shows_the_run_s_parameters_but_never_a_path():
    source = "data = None  # a folder\nmin_events = None  # fewest\nlabels = None"
    cell = nbformat.v4.new_code_cell(source, metadata={"tags": ["parameters"]})
    _show_parameters(nbformat.v4.new_notebook(cells=[cell]), Settings(data="ward", min_events=10))
    data, *others = cell.source.splitlines()
    assert data.startswith("data = ...")
    assert "ward" not in data
    assert others == ["min_events = 10  # fewest", "labels = None"]
