"""The audit's figures: a walk between designs, and decision curves."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from deeprlib.evaluation.clinical import net_benefit
from deeprlib.evaluation.metrics import Estimate
from deeprlib.plots.style import (
    GREY,
    INK,
    MARKERS,
    PALETTE,
    new_figure,
    shared_legend,
    stacked,
    wrapped,
)

DODGE = 0.2  # between the models of one step, in rows


def walk_figure(walks: Mapping[str, Mapping[str, Mapping[str, Estimate]]]) -> Figure:
    """AUROC by title, step and model. A step with no models had too few patients."""
    figure, axes = stacked([len(steps) for steps in walks.values()], row_height=0.45)
    for axis, (title, steps) in zip(axes, walks.items(), strict=True):
        axis.axvline(0.5, color=GREY, linestyle="--", linewidth=1, label="chance")
        models = list(dict.fromkeys(model for step in steps.values() for model in step))
        for place, model in enumerate(models):
            points = [step.get(model, (np.nan,) * 3) for step in steps.values()]
            value, low, high = np.array(points).T
            rows = np.arange(len(steps)) + DODGE * (place - (len(models) - 1) / 2)
            colour = PALETTE[place]
            axis.hlines(rows, low, high, colour, linewidth=1.6)
            axis.plot(value, rows, color=colour, linewidth=0.8, alpha=0.45)
            axis.plot(value, rows, MARKERS[place], color=colour, markersize=5, label=model)
        for row, step in enumerate(steps.values()):
            if row % 2 == 0:
                axis.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
            if not step:
                where = axis.get_yaxis_transform()
                axis.text(0.98, row, "too few patients", transform=where, ha="right", va="center")
        axis.set(title=wrapped(title, 34), ylim=(len(steps) - 0.5, -0.5))
        axis.set_yticks(range(len(steps)), [wrapped(step, 22) for step in steps])
    axis.locator_params(axis="x", nbins=6)
    axis.set_xlabel("AUROC, with 95% interval")
    shared_legend(figure)
    return figure


def decision_curves(models: Mapping[str, pl.DataFrame]) -> Figure:
    """Each model's net benefit, from its `risk_bins`."""
    figure, axis = new_figure(4.4)
    bins = next(iter(models.values()))
    prevalence = bins["precision"][-1]
    thresholds = np.linspace(0, min(4 * prevalence, (1 + prevalence) / 2), 61)
    for (name, bins), colour, marker in zip(models.items(), PALETTE, MARKERS, strict=False):
        benefit = 100 * net_benefit(bins, thresholds)
        style = {"color": colour, "marker": marker, "markersize": 4, "markevery": 6}
        axis.plot(thresholds, benefit, linewidth=1.3, label=wrapped(name, 30), **style)
    everyone = 100 * net_benefit(bins.with_columns(risk=1.0), thresholds)
    axis.plot(thresholds, everyone, color=GREY, linestyle="--", linewidth=1, label="flag everyone")
    axis.axhline(0, color=INK, linestyle=":", linewidth=1, label="flag nobody")
    axis.set(xlabel="risk at which a patient is flagged", ylabel="net benefit per 100 predictions")
    axis.set(xlim=(0, thresholds[-1]), ylim=(-15 * prevalence, 105 * prevalence))
    shared_legend(figure)
    return figure
