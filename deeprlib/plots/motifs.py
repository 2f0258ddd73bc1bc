"""Figures of what filters respond to."""

from collections.abc import Mapping
from textwrap import fill, shorten

from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from deeprlib.explain.names import Names
from deeprlib.explain.responses import Excerpt
from deeprlib.plots.style import BLUE, GREY, INK, RED, new_figure
from deeprlib.sentences.words import parse_word

SHORTEST = 0.1  # of the tallest word, so that a silent one can still be read


def response_heights(
    excerpts: Mapping[str, Excerpt], tallest: Mapping[str, float], names: Names
) -> Figure:
    """Deepr's Table III. Each titled sentence is drawn to the scale of `tallest[title]`."""
    figure, axes = new_figure(1.25 * len(excerpts), len(excerpts), squeeze=False)
    slots = max(len(excerpt.words) for excerpt in excerpts.values())
    for axis, (title, excerpt) in zip(axes[:, 0], excerpts.items(), strict=True):
        for place, (word, height) in enumerate(zip(excerpt.words, excerpt.heights, strict=True)):
            parsed = parse_word(word)
            text = (parsed[2] if parsed else word)[:8].replace("$", r"\$")
            path = TextPath((0, 0), text, size=1, prop={"weight": "bold"})  # type: ignore[arg-type]
            box = path.get_extents()
            stretch = max(height / (tallest[title] or 1), SHORTEST) / box.height
            shape = Affine2D().translate(-box.x0, -box.y0).scale(0.86 / box.width, stretch)
            colour = RED if place in excerpt.winning else GREY
            placed = shape.translate(place, 0).transform_path(path)
            axis.add_patch(PathPatch(placed, facecolor=colour, linewidth=0))
        named = [
            shorten(names.word(word), 42, placeholder="…")
            for place, word in enumerate(excerpt.words)
            if place in excerpt.winning
        ]
        axis.text(0, -0.1, fill("; ".join(named), 115), va="top", size=8, color=INK)
        axis.set(xlim=(0, max(slots, 8)), ylim=(-0.55, 1.02))
        axis.set_title(title, size=9.5, pad=2)
        axis.axis("off")
    return figure


def contribution_steps(bias: float, steps: Mapping[str, float]) -> Figure:
    """From the usual log odds, one step for each motif, to this patient's."""
    labels = ["the usual patient", *steps, "this patient"]
    figure, axis = new_figure(0.8 + 0.4 * len(labels))
    reached = bias
    for row, step in enumerate(steps.values(), 1):
        bar = axis.barh(row, step, 0.6, reached, color=RED if step > 0 else BLUE)
        axis.bar_label(bar, [f"{step:+.2f}".replace("-", "−")], padding=3, size=8.5)
        axis.plot([reached] * 2, [row - 1, row], color=GREY, linewidth=0.7)
        reached += step
    axis.plot([reached] * 2, [len(steps), len(steps) + 1], color=GREY, linewidth=0.7)
    axis.plot([bias, reached], [0, len(steps) + 1], "o", color=INK)
    wrapped = [fill(label, 52, max_lines=2, placeholder="…") for label in labels]
    axis.set_yticks(range(len(labels)), wrapped, size=8.5)
    axis.use_sticky_edges = False
    axis.margins(x=0.15)
    axis.set(xlabel="log odds", ylim=(len(labels) - 0.5, -0.5))
    return figure
