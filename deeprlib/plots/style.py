"""One look for all figures."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common forms of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, GREY, INK = "#CC79A7", "#56B4E9", "#767676", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, PINK, RED, SKY, INK]
MARKERS = "osD^vPX"
WIDTH = (
    5.2  # inches. Figures are narrow, with panels one above another, so that a phone can show them.
)

sns.set_theme(
    style="ticks",
    palette=PALETTE,
    rc={
        "font.family": "DejaVu Sans",
        "font.size": 10,
        "axes.labelsize": 10,
        "axes.titlesize": 10.5,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.8,
        "xtick.labelsize": 9.5,
        "ytick.labelsize": 9.5,
        "legend.fontsize": 9.5,
        "axes.titleweight": "bold",
        "legend.frameon": False,
        "text.parse_math": False,  # users' codes and names stay text
    },
)


def new_figure(
    height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, Any]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def stacked(rows: Sequence[int], row_height: float) -> tuple[Figure, Any]:
    """Panels with these numbers of labelled rows, which share their horizontal axis."""
    height = 0.9 + 0.6 * len(rows) + row_height * sum(rows)
    figure, axes = new_figure(height, len(rows), sharex=True, squeeze=False, height_ratios=rows)
    for axis in axes[:, 0]:
        axis.tick_params(labelbottom=True)
    return figure, axes[:, 0]


def wrapped(label: str, width: int = 26, lines: int = 2) -> str:
    return fill(label, width, max_lines=lines, placeholder="…")


def shared_legend(figure: Figure, columns: int = 2) -> None:
    """One legend under the panels, with each label once."""
    entries = {
        label: handle
        for axis in figure.axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def tint(colour: str, strength: float = 0.2) -> str:
    """A pale version of a colour, for a box behind dark text."""
    red, green, blue = (1 - strength * (1 - channel) for channel in mpl.colors.to_rgb(colour))
    return mpl.colors.to_hex((red, green, blue))
