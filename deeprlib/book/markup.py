"""Tables and figures as HTML, in which users' text stays text."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from datetime import datetime
from html import escape
from io import BytesIO
from typing import Any, NamedTuple

import polars as pl
from matplotlib.figure import Figure

from deeprlib.evaluation.metrics import Estimate, number

DOTS_PER_INCH = 230
PIXELS_PER_INCH = 115  # on the page
Rows = pl.DataFrame | Iterable[Mapping[str, Any]]


class Beside(NamedTuple):
    """A cell that holds one of our results, over the figure that a paper published."""

    ours: Estimate
    published: float


def beside(ours: Estimate, published: float | None) -> Estimate | Beside:
    return ours if published is None else Beside(ours, published)


def table_html(rows: Rows, caption: str = "") -> str:
    rows = rows.to_dicts() if isinstance(rows, pl.DataFrame) else list(rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in columns)
    body = "".join(
        "<tr>" + "".join(f"<td>{_cell(row.get(name))}</td>" for name in columns) + "</tr>"
        for row in rows
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    shown = table if rows else "<p>There is nothing to list.</p>"
    return f'<div class="deepr-table">{shown}</div>{caption_html(caption)}'


def as_png(figure: Figure, alt: str) -> tuple[bytes, int]:
    """The image and its width. `alt` travels inside, where the book's Sphinx extension finds it."""
    png = BytesIO()
    figure.savefig(png, dpi=DOTS_PER_INCH, facecolor="white", metadata={"Description": alt})
    return png.getvalue(), round(figure.get_figwidth() * PIXELS_PER_INCH)


def figure_html(figure: Figure, caption: str, alt: str) -> str:
    png, width = as_png(figure, alt)
    source = f"data:image/png;base64,{b64encode(png).decode()}"
    return f'<img alt="{escape(alt)}" width="{width}" src="{source}">{caption_html(caption)}'


def caption_html(text: str) -> str:
    return f'<p class="deepr-caption">{escape(" ".join(text.split()))}</p>' if text else ""


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case Estimate():
            centre, _, interval = f"{value}".partition(" ")
            return f'{centre} <span class="deepr-interval">{interval}</span>'
        case Beside():
            theirs = f'<span class="deepr-published">published: {number(value.published)}</span>'
            return _cell(value.ours) + theirs
        case bool():
            return "yes" if value else "no"
        case float():
            return number(value)
        case int():
            return f"{value:,}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    text = escape(str(value))
    if len(text) > 30:
        return f'<span class="deepr-long">{text}</span>'
    return f'<span class="deepr-short">{text}</span>' if len(text) < 15 else text
