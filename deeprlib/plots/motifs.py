"""Figures of what filters respond to."""

from collections.abc import Mapping
from textwrap import shorten

import polars as pl
from matplotlib.figure import Figure

from deeprlib.evaluation.metrics import number
from deeprlib.explain.contributions import ABSENT
from deeprlib.explain.names import Names
from deeprlib.explain.responses import Excerpt
from deeprlib.plots.style import BLUE, GREY, INK, RED, new_figure, stacked, tint, wrapped

NAMED_STEPS = 6


def response_bars(excerpts: Mapping[str, Excerpt], names: Names) -> Figure:
    """Deepr's Table III: each titled sentence, with a bar for the response at each word."""
    figure, axes = stacked([len(one.words) for one in excerpts.values()], row_height=0.3)
    for axis, (title, excerpt) in zip(axes, excerpts.items(), strict=True):
        places = range(len(excerpt.words))
        colours = [RED if place in excerpt.winning else "#bdbdbd" for place in places]
        axis.barh(places, excerpt.heights, 0.7, color=colours)
        window = excerpt.winning.start - 0.5, excerpt.winning.stop - 0.5
        axis.axhspan(*window, color=tint(RED, 0.12), linewidth=0, zorder=0)
        axis.set_yticks(places, [wrapped(names.word(w), 34, 2) for w in excerpt.words], size=8.5)
        axis.set(title=wrapped(title, 28), ylim=(len(places) - 0.5, -0.5))
    axis.set_xlabel("the filter's response")
    return figure


def _briefly(motif: str) -> str:
    """With its long names cut at a word, but their codes kept, so that several fit one label."""
    parts = [part.partition(" (") for part in motif.split(" + ")]
    room = 60 if len(parts) == 1 else 26
    return " + ".join(
        shorten(name, room, placeholder="…") + gap + code for name, gap, code in parts
    )


def contribution_steps(bias: float, parts: pl.DataFrame, names: Names) -> Figure:
    """From the usual log odds, through one record's `contributions`, to its own."""
    found = parts.filter(pl.col("words") != ABSENT).sort(-pl.col("contribution").abs())
    steps = [
        (_briefly(names.motif(words)), value) for _, words, value in found[:NAMED_STEPS].rows()
    ]
    steps.append(("everything else in the record", found[NAMED_STEPS:]["contribution"].sum()))
    absent = parts.filter(words=ABSENT)["contribution"].sum()
    steps.append((f"lacks the usual signs of {'low' if absent > 0 else 'high'} risk", absent))
    labels = ["the usual patient", *(name for name, _ in steps), "this patient"]
    figure, axis = new_figure(0.8 + 0.5 * len(labels))
    reached = bias
    for row, (_, step) in enumerate(steps, 1):
        bar = axis.barh(row, step, 0.55, reached, color=RED if step > 0 else BLUE)
        axis.bar_label(bar, [number(step, "+.2f")], padding=3, size=9)
        axis.plot([reached] * 2, [row - 1, row], color=GREY, linewidth=0.7)
        reached += step
    axis.plot([reached] * 2, [len(steps), len(steps) + 1], color=GREY, linewidth=0.7)
    for at in ((bias, 0), (reached, len(steps) + 1)):
        axis.plot(*at, "o", color=INK)
        axis.annotate(number(at[0], ".2f"), at, (6, -3), textcoords="offset points", weight="bold")
    axis.set_yticks(range(len(labels)), [wrapped(label, 34, 3) for label in labels], size=9)
    axis.use_sticky_edges = False
    axis.margins(x=0.25)
    axis.set(xlabel="log odds", ylim=(len(labels) - 0.5, -0.5))
    return figure
