"""A map of codes to search and hover over. It carries its own script, so it works offline."""

import json
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deeprlib.explain.code_space import NEIGHBOURS
from deeprlib.explain.similarity import nearest_others
from deeprlib.plots.maps import PLAINLY, chapter_groups, clustered_chapters, densest, main_island

SIDE = 1000  # of the drawing, in its own units


class CodeMap(NamedTuple):
    points: np.ndarray
    vectors: np.ndarray  # neighbours are found among these, and not on the flattened map
    chapters: Sequence[str | None]
    names: Sequence[str]


def hover_map(maps: Mapping[str, CodeMap], alt: str) -> str:
    """HTML that shows one map at a time. The names reach the page as text, never as markup."""
    drawn = {title: _drawn(one) for title, one in maps.items()}
    files = Path(__file__).parent
    return (
        f'<div class="code-map" role="figure" aria-label="{escape(alt)}"'
        f' data-maps="{escape(json.dumps(drawn))}"></div>'
        f"<style>{(files / 'code_map.css').read_text('utf-8')}</style>"
        f"<script>{(files / 'code_map.js').read_text('utf-8')}</script>"
    )


def _drawn(one: CodeMap) -> dict[str, Any]:
    low, extent = one.points.min(axis=0), np.ptp(one.points, axis=0) + 1e-9
    points = (SIDE * (0.05 + 0.9 * (one.points - low) / extent)).round(1)
    points[:, 1] = SIDE - points[:, 1]  # on a page, down is positive
    groups = chapter_groups(one.chapters)
    colours = {row: colour for _, rows, colour, _ in groups for row in rows}
    clustered = clustered_chapters(points, one.chapters)
    nearest = nearest_others(one.vectors, min(NEIGHBOURS, len(points) - 1)).tolist()
    return {
        "codes": [
            {"at": at, "name": one.names[row], "chapter": one.chapters[row]}
            | {"colour": colours[row], "nearest": nearest[row]}
            for row, at in enumerate(points.tolist())
        ],
        "labels": [
            {"name": PLAINLY[name], "at": densest(points[main_island(points, rows)]).tolist()}
            for name, rows, *_ in groups
            if name in clustered
        ],
    }
