"""A map of codes to hover over. It carries its own script, so it works offline."""

from collections.abc import Mapping, Sequence
from html import escape
from textwrap import wrap

import numpy as np
import plotly.graph_objects as go

from deeprlib.plots.maps import chapter_groups
from deeprlib.plots.style import INK

SYMBOLS = {
    ".": "circle",
    "o": "circle",
    "s": "square",
    "D": "diamond",
    "^": "triangle-up",
    "v": "triangle-down",
    "P": "cross",
    "X": "x",
    "<": "triangle-left",
    ">": "triangle-right",
    "p": "pentagon",
}
CodeMap = tuple[np.ndarray, Sequence[str | None], Sequence[str]]  # points, chapters, names


def as_text(text: str) -> str:
    """Plotly reads tags as markup and dollars as maths, but decodes entities after that."""
    return "<br>".join(escape(line, quote=False).replace("$", "&#36;") for line in wrap(text, 50))


def hover_figure(maps: Mapping[str, CodeMap], only: Sequence[str] | None = None) -> go.Figure:
    """One map at a time, chosen from a menu. `only` is as in `chapter_groups`."""
    figure, owners = go.Figure(), []
    for number, (points, chapters, names) in enumerate(maps.values()):
        for group, rows, colour, marker in chapter_groups(chapters, only):
            owners.append(number)
            figure.add_scatter(
                x=points[rows, 0].round(2).tolist(),
                y=points[rows, 1].round(2).tolist(),
                mode="markers",
                name=as_text(group),
                marker={"color": colour, "symbol": SYMBOLS[marker], "size": 8},
                hovertext=[
                    f"{as_text(names[row])}<br><i>{as_text(chapters[row] or 'no ICD chapter')}</i>"
                    for row in rows
                ],
                hoverinfo="text",
                visible=number == 0,
            )
    buttons = [
        {"label": as_text(title), "args": [{"visible": [owner == number for owner in owners]}]}
        for number, title in enumerate(maps)
    ]
    return figure.update_layout(
        template="none",
        paper_bgcolor="white",
        plot_bgcolor="white",
        font_color=INK,
        height=540,
        margin={"l": 10, "r": 10, "t": 50, "b": 10},
        xaxis_visible=False,
        yaxis_visible=False,
        legend={"orientation": "h", "y": 0},
        hoverlabel={"bgcolor": "white", "font_color": INK},
        updatemenus=[{"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.09}],
    )


def hover_map(
    maps: Mapping[str, CodeMap], alt: str, only: Sequence[str] | None = None, number: int = 1
) -> str:
    """The figure as HTML. Later maps on a page use the first one's script, which is megabytes."""
    offline = {"displaylogo": False, "showSendToCloud": False}
    html = hover_figure(maps, only).to_html(
        full_html=False, include_plotlyjs=number == 1, div_id=f"code-map-{number}", config=offline
    )
    return f'<div role="figure" aria-label="{escape(alt)}">{html}</div>'
