"""The book's findings in one figure."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deeprlib.evaluation.metrics import Estimate
from deeprlib.plots.style import BLUE, GREY, RED, new_figure

Panel = Mapping[str, Mapping[str, Estimate]]  # design, then model


def findings(panels: Mapping[str, Panel]) -> Figure:
    """A column for each task, and a band of rows for each of two designs."""
    designs = next(iter(panels.values()))
    heights = [len(models) for models in designs.values()]
    figure, axes = new_figure(
        1.4 + 0.3 * sum(heights), 2, len(panels), sharex=True, sharey="row", height_ratios=heights
    )
    for column, (title, panel) in zip(axes.T, panels.items(), strict=True):
        for axis, models, colour, marker in zip(
            column, panel.values(), (RED, BLUE), "so", strict=True
        ):
            for place, (value, low, high) in enumerate(models.values()):
                axis.plot([low, high], [place, place], color=colour, linewidth=1.6)
                axis.plot(value, place, marker, color=colour)
            axis.axvline(0.5, color=GREY, linestyle="--", linewidth=1)
            axis.set_yticks(range(len(models)), list(models))
            axis.set_ylim(len(models) - 0.5, -0.5)
            axis.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 10]))
            axis.grid(color="#ececec")
        column[0].set_title(title)
        column[1].set_xlabel("AUROC")
    for axis, design, colour in zip(axes[:, 0], designs, (RED, BLUE), strict=True):
        axis.set_ylabel(design, color=colour, weight="bold")
    figure.align_ylabels()
    return figure
