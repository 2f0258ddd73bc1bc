"""The papers' Figure 1: one sentence on its way through a network."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from deeprlib.explain.responses import window_responses
from deeprlib.models.classifier import DeeprClassifier
from deeprlib.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PINK, new_figure, tint
from deeprlib.sentences.words import parse_word

KIND_COLOURS = {"diagnosis": BLUE, "procedure": GREEN, "medication": PINK}


def architecture(model: DeeprClassifier, sentence: list[str]) -> Figure:
    """For a network with a handful of dimensions and filters, so that every number has a cell."""
    responses, margin = window_responses(model, sentence)
    encoded, widths = model.encode([sentence]), model.filter_widths_
    words = [""] * margin + sentence + [""] * margin
    vectors = model.embeddings_[encoded.tokens[encoded.positions()]]
    vectors = np.pad(vectors, [(margin, margin), (0, 0)])
    risk = model.predict_proba([sentence])[0, 1]
    count, dimensions, filters = len(words), vectors.shape[1], len(responses)
    figure, axis = new_figure(4.4)
    embedding_at, convolution_at = 3.2, 4.7 + dimensions
    top = convolution_at + filters
    axis.set(xlim=(-0.36 * count - 1, count * 1.3 + 1), ylim=(-2.2, top + 1.2))
    axis.axis("off")

    for place, word in enumerate(sentence, margin):
        parsed = parse_word(word)
        colour = KIND_COLOURS[parsed[0]] if parsed else ORANGE
        axis.add_patch(Rectangle((place + 0.06, -2), 0.88, 4, color=tint(colour, 0.3)))
        label = parsed[2] if parsed else word
        label = label if len(label) <= 11 else f"{label[:10]}…"
        axis.text(place + 0.5, 0, label, rotation=90, ha="center", va="center", size=8)
    limit = np.abs(vectors).max()
    _grid(axis, vectors.T, 0, embedding_at, "PuOr", -limit, limit)
    shades = "Blues", np.nanmin(responses), np.nanmax(responses)
    _grid(axis, responses, 0, convolution_at, *shades)
    pooled_at = count * 1.08 + 0.5
    _grid(axis, np.nanmax(responses, 1, keepdims=True), pooled_at, convolution_at, *shades)

    outline = {"fill": False, "edgecolor": INK, "linewidth": 1.6}
    for row, winner in enumerate(np.nanargmax(responses, 1)):
        axis.add_patch(Rectangle((winner, convolution_at + row), 1, 1, **outline))  # type: ignore[arg-type]
    centre = int(np.nanargmax(responses[0]))
    left = max(centre - (widths[0] - 1) // 2, 0)
    right = min(centre + widths[0] // 2 + 1, count)
    axis.add_patch(Rectangle((left, embedding_at), right - left, dimensions, **outline))  # type: ignore[arg-type]
    for start, end in ((left, centre), (right, centre + 1)):
        axis.plot([start, end], [embedding_at + dimensions, convolution_at], color=INK, lw=0.9)

    middle = convolution_at + filters / 2
    arrow = {"arrowstyle": "->", "color": GREY}
    axis.annotate("", (pooled_at, middle), (count, middle), arrowprops=arrow)
    box = {"boxstyle": "round,pad=0.4", "facecolor": tint(ORANGE, 0.3), "edgecolor": "none"}
    axis.annotate(
        f"5. risk\n{risk:.2f}",
        (pooled_at + 0.5, convolution_at),
        (pooled_at + 0.5, embedding_at + 1),
        ha="center",
        bbox=box,
        arrowprops={**arrow, "arrowstyle": "<-"},
    )
    axis.text(pooled_at + 0.5, top + 0.3, "4. max-pool", ha="center")
    for height, text in (
        (0, "1. sentence"),
        (embedding_at + dimensions / 2, "2. embedding"),
        (middle, "3. convolution"),
    ):
        axis.text(-0.5, height, text, ha="right", va="center")
    return figure


def _grid(
    axis: Axes, values: np.ndarray, x: float, y: float, colours: str, low: float, high: float
) -> None:
    across, up = x + np.arange(values.shape[1] + 1), y + np.arange(values.shape[0] + 1)
    axis.pcolormesh(across, up, values, cmap=colours, vmin=low, vmax=high, ec="white", lw=0.8)
