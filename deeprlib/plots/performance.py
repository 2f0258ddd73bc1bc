"""Figures that compare models."""

from collections.abc import Mapping

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from deeprlib.evaluation.metrics import Estimate
from deeprlib.plots.style import BLUE, GREY, INK, MARKERS, PALETTE, RED, new_figure, shared_legend

Panel = Mapping[str, Mapping[str, Estimate]]  # design, then model


def intervals(
    panels: Mapping[str, Mapping[str, Estimate]],
    measure: str,
    published: Mapping[str, Mapping[str, float]] | None = None,
    reference: Mapping[str, tuple[str, float]] | None = None,
) -> Figure:
    """Estimates by name, one panel a title. `published` and `reference` are keyed by title too."""
    names = list(dict.fromkeys(name for panel in panels.values() for name in panel))
    figure, axes = new_figure(
        1.3 + 0.28 * len(names), 1, len(panels), sharex=True, sharey=True, squeeze=False
    )
    ours = f"{'here' if published else 'estimate'}, with 95% interval"
    for axis, (title, estimates) in zip(axes[0], panels.items(), strict=True):
        for name, (value, low, high) in estimates.items():
            axis.plot([low, high], [names.index(name)] * 2, color=BLUE, linewidth=1.6)
            axis.plot(value, names.index(name), "o", color=BLUE, label=ours)
        for name, value in (published or {}).get(title, {}).items():
            axis.plot(value, names.index(name), "x", color=INK, mew=1.5, label="published")
        if reference and title in reference:
            label, value = reference[title]
            axis.axvline(value, color=GREY, linestyle="--", linewidth=1, label=label)
        axis.set(title=title, xlabel=measure, ylim=(len(names) - 0.5, -0.5))
        axis.set_yticks(range(len(names)), names)
        axis.xaxis.set_major_locator(MaxNLocator(5 if len(panels) < 3 else 4, steps=[1, 2, 5, 10]))
        axis.grid(axis="y", color="#ececec")
    shared_legend(figure)
    return figure


def curves(fine: Mapping[str, pl.DataFrame], coarse: Mapping[str, pl.DataFrame]) -> Figure:
    """ROC and precision-recall from each model's `fine` risk bins, calibration from `coarse`."""
    figure, (roc, recall, calibration) = new_figure(3.1, 1, 3)
    for (name, bins), colour, marker in zip(fine.items(), PALETTE, MARKERS, strict=False):
        style = {"color": colour, "marker": marker, "markersize": 3, "linewidth": 1.3}
        roc.plot([0, *bins["false_alarms"]], [0, *bins["recall"]], label=name, **style)
        recall.plot(bins["recall"], bins["precision"], **style)
        calibration.plot(coarse[name]["risk"], coarse[name]["observed"], **style)
    guide = {"color": GREY, "linestyle": "--", "linewidth": 1}
    roc.plot([0, 1], [0, 1], **guide)
    recall.axhline(bins["precision"][-1], **guide)
    top = max(calibration.get_xlim()[1], calibration.get_ylim()[1])
    calibration.plot([0, top], [0, top], **guide)
    roc.set(title="ROC", xlabel="false-alarm rate", ylabel="recall")
    recall.set(title="Precision and recall", xlabel="recall", ylabel="precision", ylim=(0, None))
    calibration.set(title="Calibration", xlabel="predicted risk", ylabel="observed rate")
    shared_legend(figure)
    return figure


def calibration_plot(bins: Mapping[str, pl.DataFrame]) -> Figure:
    """What happened against what was predicted, from each named set of risk bins."""
    figure, axis = new_figure(2.3)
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


def learning_curves(histories: Mapping[str, list[dict[str, float]]]) -> Figure:
    """Training and development loss by epoch, one panel a network."""
    figure, axes = new_figure(2.9, 1, len(histories), squeeze=False)
    for axis, (title, history) in zip(axes[0], histories.items(), strict=True):
        table = pl.DataFrame(history)
        axis.plot(table["epoch"], table["train_loss"], "o-", markersize=4, label="training")
        axis.plot(table["epoch"], table["dev_loss"], "s-", markersize=4, label="development")
        kept = table.sort("dev_loss")["epoch"][0]
        axis.axvline(kept, color=GREY, linestyle="--", linewidth=1, label="epoch kept")
        axis.set(title=title, xlabel="epoch", ylabel="log loss")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    shared_legend(figure)
    return figure


def trends(
    panels: Mapping[str, Mapping[str, Mapping[float, Estimate]]], across: str, measure: str
) -> Figure:
    """For each panel and each named series, an estimate at several values of `across`."""
    figure, axes = new_figure(3, 1, len(panels), squeeze=False, sharey=True)
    for axis, (title, series) in zip(axes[0], panels.items(), strict=True):
        for (name, points), colour, marker in zip(series.items(), PALETTE, MARKERS, strict=False):
            if points:
                value, low, high = zip(*points.values(), strict=True)
                axis.plot(list(points), value, marker=marker, color=colour, label=name)
                axis.fill_between(list(points), low, high, color=colour, alpha=0.12, linewidth=0)
        axis.set_xticks(sorted({at for points in series.values() for at in points}))
        axis.set(title=title, xlabel=across)
    axes[0, 0].set_ylabel(measure)
    shared_legend(figure)
    return figure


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
