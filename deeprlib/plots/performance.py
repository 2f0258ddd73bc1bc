"""Figures that compare models."""

from collections.abc import Mapping

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from deeprlib.evaluation.metrics import Estimate
from deeprlib.plots.style import (
    BLUE,
    GREY,
    INK,
    MARKERS,
    PALETTE,
    new_figure,
    shared_legend,
    stacked,
    wrapped,
)


def intervals(
    panels: Mapping[str, Mapping[str, Estimate]],
    measure: str,
    published: Mapping[str, Mapping[str, float]] | None = None,
    reference: Mapping[str, tuple[str, float]] | None = None,
) -> Figure:
    """Estimates by name, one panel a title. `published` and `reference` are keyed by title too."""
    two_lines = any(len(name) > 26 for panel in panels.values() for name in panel)
    figure, axes = stacked([len(panel) for panel in panels.values()], 0.36 if two_lines else 0.25)
    ours = f"{'this book' if published else 'estimate'}, with 95% interval"
    for axis, (title, estimates) in zip(axes, panels.items(), strict=True):
        names = list(estimates)
        for row, (value, low, high) in enumerate(estimates.values()):
            axis.plot([low, high], [row, row], color=BLUE, linewidth=1.6)
            axis.plot(value, row, "o", color=BLUE, label=ours)
        for name, value in (published or {}).get(title, {}).items():
            axis.plot(value, names.index(name), "x", color=INK, mew=1.5, label="published")
        if reference and title in reference:
            label, value = reference[title]
            axis.axvline(value, color=GREY, linestyle="--", linewidth=1, label=label)
        axis.set(title=wrapped(title, 32), ylim=(len(names) - 0.5, -0.5))
        axis.set_yticks(range(len(names)), map(wrapped, names))
        axis.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.grid(axis="y", color="#ececec")
    axis.set_xlabel(measure)
    shared_legend(figure)
    return figure


def curves(models: Mapping[str, pl.DataFrame]) -> Figure:
    """ROC and precision-recall curves, from each model's risk bins."""
    figure, (roc, recall) = new_figure(3.1, 1, 2)
    for (name, bins), colour, marker in zip(models.items(), PALETTE, MARKERS, strict=False):
        style = {"color": colour, "marker": marker, "markersize": 2.5, "linewidth": 1.3}
        roc.plot([0, *bins["false_alarms"]], [0, *bins["recall"]], label=name, **style)
        recall.plot(bins["recall"], bins["precision"], **style)
    guide = {"color": GREY, "linestyle": "--", "linewidth": 1}
    roc.plot([0, 1], [0, 1], label="chance", **guide)
    recall.axhline(bins["precision"][-1], **guide)
    roc.set(title="ROC", xlabel="false-alarm rate", ylabel="recall")
    recall.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(0, None))
    recall.set_xlim(roc.get_xlim())
    shared_legend(figure)
    return figure


def calibration_plot(bins: Mapping[str, pl.DataFrame], height: float = 2.3) -> Figure:
    """What happened against what was predicted, from each named set of risk bins."""
    figure, axis = new_figure(height)
    figure.set_figwidth(4.4)
    for (name, table), colour, marker in zip(bins.items(), PALETTE, MARKERS, strict=False):
        axis.plot(table["risk"], table["observed"], color=colour, marker=marker, label=name)
    top = 1.05 * max(axis.get_xlim()[1], axis.get_ylim()[1])
    axis.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1)
    axis.set(xlabel="predicted risk", ylabel="observed rate", xlim=(0, top), ylim=(0, top))
    for side in (axis.xaxis, axis.yaxis):
        side.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        side.set_major_formatter(PercentFormatter(1))
    if len(bins) > 1:
        axis.legend()
    return figure


def trends(
    panels: Mapping[str, Mapping[str, Mapping[float, Estimate]]], across: str, measure: str
) -> Figure:
    """For each panel and each named series, an estimate at several values of `across`."""
    figure, axes = new_figure(0.8 + 2.3 * len(panels), len(panels), squeeze=False, sharey=True)
    places = sorted(
        {at for series in panels.values() for points in series.values() for at in points}
    )
    for axis, (title, series) in zip(axes[:, 0], panels.items(), strict=True):
        for (name, points), colour, marker in zip(series.items(), PALETTE, MARKERS, strict=False):
            if points:
                value, low, high = zip(*points.values(), strict=True)
                axis.plot(list(points), value, marker=marker, color=colour, label=name)
                axis.fill_between(list(points), low, high, color=colour, alpha=0.12, linewidth=0)
        axis.sharex(axes[0, 0])
        axis.set(title=title, xticks=places, xlabel=across, ylabel=measure)
    shared_legend(figure)
    return figure
