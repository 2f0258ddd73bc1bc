"""Figures that describe records and cohorts."""

from datetime import datetime

import matplotlib.dates as mdates
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from deeprlib.cohorts.cohort import Cohort
from deeprlib.evaluation.privacy import Privacy
from deeprlib.plots.style import BLUE, GREY, INK, ORANGE, new_figure, shared_legend, tint

SPLIT_NAMES = {"train": "training", "dev": "validation", "test": "test"}


def histograms(panels: dict[str, pl.DataFrame], counted: list[str]) -> Figure:
    """One panel for each `Privacy.histogram`, under its axis label."""
    figure, axes = new_figure(2.4, 1, len(panels), squeeze=False)
    for axis, (label, bins), unit in zip(axes[0], panels.items(), counted, strict=True):
        width = (bins["high"] - bins["low"]).max() or 1
        colours = [GREY if high is None else BLUE for high in bins["high"]]
        centres = bins["low"] + (width - 1) / 2  # type: ignore[operator]
        axis.bar(centres, bins["rows"], width, color=colours, linewidth=0.4)
        axis.set(xlabel=label, ylabel=unit)
        axis.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axis.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return figure


def timelines(admissions: pl.DataFrame) -> Figure:
    """Each patient's stays on a line of their own. For made-up patients only."""
    patients = admissions["patient_id"].unique(maintain_order=True).to_list()
    figure, axis = new_figure(0.9 + 0.45 * len(patients))
    styles = {True: ("unplanned", ORANGE, "D"), False: ("planned", BLUE, "o")}
    for stay in admissions.iter_rows(named=True):
        label, colour, marker = styles[stay["unplanned"]]
        span: list[datetime] = [stay["admitted"], stay["discharged"]]
        line = [patients.index(stay["patient_id"]) + (-0.12 if stay["unplanned"] else 0.12)] * 2
        axis.plot(span, line, color=colour, linewidth=4, marker=marker, markevery=[0], label=label)
    axis.set_yticks(range(len(patients)), [f"patient {name}" for name in patients])
    axis.set_ylim(len(patients) - 0.5, -0.5)
    axis.xaxis.set_major_formatter(mdates.DateFormatter("%b\n%Y"))
    axis.grid(axis="y", color="#e5e5e5")
    shared_legend(figure)
    return figure


def cohort_flow(cohorts: dict[str, Cohort], privacy: Privacy) -> Figure:
    """From candidates, past each exclusion, to the three splits: one panel a cohort."""
    exclusions = {
        title: [(reason, rows) for reason, rows in cohort.flow.excluded.items() if rows]
        for title, cohort in cohorts.items()
    }
    heights = [len(steps) + 4.2 for steps in exclusions.values()]
    figure, axes = new_figure(
        0.42 * sum(heights), len(heights), squeeze=False, height_ratios=heights
    )
    kept = {"boxstyle": "round,pad=0.45", "facecolor": tint(BLUE, 0.15), "edgecolor": BLUE}
    lost = {"boxstyle": "round,pad=0.3", "facecolor": "#f2f2f2", "edgecolor": "none"}
    arrow = {"arrowstyle": "->", "color": GREY}
    for axis, (title, cohort) in zip(axes[:, 0], cohorts.items(), strict=True):
        flow, bottom = cohort.flow, len(exclusions[title]) + 1
        axis.set(xlim=(0, 1), ylim=(bottom + 2.2, -0.6), title=title)
        axis.axis("off")
        patients = flow.patients.get(flow.start, cohort.patients.height)
        top = f"{privacy.count(flow.candidates, patients)} {flow.start}"
        axis.text(0.02, 0, top, va="center", bbox=kept, color=INK)
        axis.annotate("", (0.07, bottom - 0.15), (0.07, 0.3), arrowprops=arrow)
        for step, (reason, rows) in enumerate(exclusions[title], 1):
            axis.annotate("", (0.15, step), (0.07, step), arrowprops=arrow)
            text = f"{privacy.count(rows, flow.patients.get(reason, 0))} {reason}"
            axis.text(0.16, step, text, va="center", bbox=lost)
        lines = [f"{privacy.count_rows(cohort.rows)} in the cohort"]
        for split, name in SPLIT_NAMES.items():
            part = cohort.rows.filter(split=split)
            lines.append(
                f"{name}: {privacy.count_rows(part)} (with the outcome: {privacy.rate_of(part)})"
            )
        axis.text(0.02, bottom, "\n".join(lines), va="top", bbox=kept, linespacing=1.4)
    return figure
