"""Maps of codes and of patients."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from deeprlib.explain.code_space import NEIGHBOURS
from deeprlib.explain.projection import nearest_point_regions
from deeprlib.plots.style import BLUE, INK, MARKERS, ORANGE, PALETTE, new_figure, tint

PALE = "#bdbdbd"
CHAPTER_STYLES = list(zip(PALETTE, MARKERS, strict=True))
# Beyond the palette, colours alone are hard to tell apart, so like colours get unlike markers.
MORE_COLOURS = ["#882255", "#999933", "#8C510A", "#332288", "#AA4499", "#117733", "#44AA99"]
CLUSTER_STYLES = [*CHAPTER_STYLES, *zip(MORE_COLOURS, "oDs^<>p", strict=True)]
STRAIT = 0.05  # of a map's extent: codes that are further apart are on different islands


def chapter_groups(
    chapters: Sequence[str | None], only: Sequence[str] | None = None
) -> list[tuple[str, np.ndarray, str, str]]:
    """Name, rows, colour and marker: first the grey rest, if any, then the largest chapters.

    Given `only`, those chapters are coloured instead.
    """
    sizes = Counter(filter(None, chapters))
    largest = only or sorted(sizes, key=lambda name: (-sizes[name], name))[: len(CHAPTER_STYLES)]
    rest = np.flatnonzero([chapter not in largest for chapter in chapters])
    groups = [("other" if sizes else "no ICD chapter", rest, PALE, ".")] if len(rest) else []
    return groups + [
        (name, np.flatnonzero([chapter == name for chapter in chapters]), *style)
        for name, style in zip(largest, CLUSTER_STYLES, strict=False)
    ]


def code_maps(
    panels: Mapping[str, np.ndarray],
    chapters: Sequence[str | None],
    names: Sequence[str],
    least_excess: float = -1,
) -> Figure:
    """The same codes in each panel, two panels a row.

    A chapter is labelled where its `excess_of_own` is at least `least_excess`. In a panel with no
    such chapter, the first codes are named.
    """
    rows = -(-len(panels) // 2)
    figure, axes = new_figure(0.5 + 3.2 * rows, rows, 2, squeeze=False)
    groups = chapter_groups(chapters)
    size = float(np.clip(4000 / len(chapters), 9, 32))
    for axis, (title, points) in zip(axes.flat, panels.items(), strict=False):
        for name, members, colour, marker in groups:
            area = size * 2 if colour == PALE else size
            axis.scatter(*points[members].T, area, colour, marker=marker, linewidths=0, label=name)
        _bare(axis, title)
        axis.margins(0.1)
    handles = axes[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=4, markerscale=(40 / size) ** 0.5)
    # Labels are placed in pixels, so the layout must be final first.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axis, points in zip(axes.flat, panels.values(), strict=False):
        labels = [
            (n, _densest(points[m]), colour)
            for n, m, colour, _ in groups
            if colour != PALE and excess_of_own(points, m) >= least_excess
        ]
        commonest = [(_short(n), at, PALE) for n, at in zip(names[:6], points, strict=False)]
        _place_labels(axis, labels or commonest, points)
    return figure


def clustered_chapters(
    points: np.ndarray, chapters: Sequence[str | None], least_excess: float
) -> list[str]:
    """The chapters whose `excess_of_own` is at least `least_excess`, largest first."""
    return [
        name
        for name, _ in Counter(filter(None, chapters)).most_common()
        if excess_of_own(points, np.flatnonzero(np.array(chapters) == name)) >= least_excess
    ][: len(CLUSTER_STYLES)]


def main_island(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The largest set of `members` that short steps from one to the next can join."""
    near = cdist(points[members], points[members]) < STRAIT * np.ptp(points, axis=0).max()
    island = connected_components(near)[1]
    return members[island == np.bincount(island).argmax()]


def cluster_map(
    points: np.ndarray, chapters: Sequence[str | None], named: Mapping[str, str]
) -> Figure:
    """One large map. Each chapter in `named` has its main island shaded and given that label."""
    figure, axis = new_figure(8)
    labels, shaded = [], []
    corners = np.ptp(points, axis=0) * [[1, 1], [1, -1], [-1, 1], [-1, -1]] * STRAIT / 2
    for name, members, colour, marker in chapter_groups(chapters, list(named)):
        axis.scatter(*points[members].T, 36, colour, marker=marker, linewidths=0, label=name)
        if colour != PALE:
            island = points[main_island(points, members)]
            axis.scatter(*island.T, 800, tint(colour, 0.22), linewidths=0, zorder=0)
            labels.append((named[name], _densest(island), colour))
            shaded += [island + corner for corner in corners]  # so that labels keep off the shade
    _bare(axis, "")
    axis.margins(0.09)
    figure.legend(loc="outside lower center", ncols=5, markerscale=1.2, columnspacing=1)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    _place_labels(axis, labels, np.vstack([points, *shaded]), size=10, cost=40)
    return figure


def excess_of_own(points: np.ndarray, members: np.ndarray) -> float:
    """The share of the members' nearest points that are members too, less that share by chance."""
    distances = cdist(points[members], points)
    distances[np.arange(len(members)), members] = np.inf
    nearest = distances.argsort(axis=1)[:, : min(NEIGHBOURS, len(points) - 1)]
    return float(np.isin(nearest, members).mean() - (len(members) - 1) / (len(points) - 1))


def patient_maps(panels: Mapping[str, tuple[np.ndarray, np.ndarray]], labels: np.ndarray) -> Figure:
    """Each panel has points and their risk ranks. `labels` are the true outcomes."""
    figure, axes = new_figure(4.3, 1, len(panels), squeeze=False)
    shades = {"lower predicted risk": tint(BLUE, 0.35), "higher predicted risk": tint(ORANGE, 0.5)}
    size = float(np.clip(5000 / len(labels), 9, 26))
    for axis, (title, (points, ranks)) in zip(axes[0], panels.items(), strict=True):
        x, y, higher = nearest_point_regions(points, (ranks > 0.5).astype(float))
        axis.contourf(x, y, higher, [-0.5, 0.5, 1.5], colors=list(shades.values()))
        for label, (name, fill) in enumerate({"no outcome": "white", "outcome": INK}.items()):
            chosen = points[labels == label].T
            axis.scatter(*chosen, size, fill, edgecolors=INK, linewidths=0.4, label=name)
        _bare(axis, title)
    handles = axes[0, 0].get_legend_handles_labels()[0]
    handles += [Patch(color=shade, label=name) for name, shade in shades.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, markerscale=1.5)
    return figure


def cell_maps(panels: Mapping[str, pl.DataFrame]) -> Figure:
    """Boxes of patients from `map_cells`, shaded by their mean risk rank."""
    figure, axes = new_figure(4.4, 1, len(panels), squeeze=False)
    shades = LinearSegmentedColormap.from_list("risk", [BLUE, "#f4f4f4", ORANGE])
    for axis, (title, cells) in zip(axes[0], panels.items(), strict=True):
        corners = cells.select("left", "bottom", "right", "top").rows()
        boxes = PatchCollection(
            [Rectangle((x, y), right - x, top - y) for x, y, right, top in corners],
            cmap=shades,
            edgecolor="white",
        )
        boxes.set(array=cells["mean"].to_numpy(), clim=(0, 1))
        axis.add_collection(boxes)
        axis.autoscale(tight=True)
        _bare(axis, title)
    figure.colorbar(
        boxes,
        ax=axes,
        location="bottom",
        shrink=0.55,
        aspect=30,
        format=PercentFormatter(1),
        label="mean percentile of predicted risk",
    )
    return figure


def _bare(axis: Axes, title: str) -> None:
    """A map's axes have no units."""
    axis.set(title=title, xticks=[], yticks=[])
    for spine in axis.spines.values():
        spine.set(visible=True, color=PALE)


def _short(name: str) -> str:
    return name if len(name) <= 26 else name[:25] + "…"


def _densest(points: np.ndarray) -> np.ndarray:
    """A point in the main cluster. The centre of two clusters could lie in neither."""
    return points[np.sort(cdist(points, points))[:, : len(points) // 3 + 2].sum(axis=1).argmin()]


def _place_labels(
    axis: Axes,
    labels: Sequence[tuple[str, np.ndarray, str]],
    points: np.ndarray,
    size: float = 8,
    cost: float = 4,
) -> None:
    """Put each label near its point, clear of the others and their lines, and over few points.

    To hide every point is as bad as to move `cost` times the height of the panel.
    """
    pixels, frame = axis.transData.transform(points), axis.get_window_extent()
    turns = np.exp(2j * np.pi * np.arange(16) / 16)
    steps = np.outer(np.linspace(0.06, 0.6, 14) * frame.height, turns).ravel()
    taken = [Bbox([axis.transData.transform(at)] * 2).padded(3) for _, at, _ in labels]
    placed: list[tuple[Bbox, np.ndarray]] = []  # each label, and points along its line
    for name, at, colour in labels:
        box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "alpha": 0.92}
        text = axis.text(
            at[0], at[1], name, size=size, color=INK, ha="center", va="center", bbox=box
        )
        home = text.get_window_extent().padded(4)
        free = [
            (crossed + hidden * cost + abs(step) / frame.height, n, place, line)
            for n, step in enumerate(steps)
            for place in [home.translated(step.real, step.imag)]
            if frame.count_contains(place.corners()) == 4 and not place.count_overlaps(taken)
            for line in [np.linspace(axis.transData.transform(at), place.corners().mean(0), 30)]
            for hidden in [place.count_contains(pixels) / len(pixels)]
            for crossed in [
                any(place.count_contains(old) or b.count_contains(line) for b, old in placed)
            ]
        ]
        if not free:
            text.remove()
            continue
        placed.append(min(free)[2:])
        taken.append(placed[-1][0])
        x, y = axis.transData.inverted().transform(taken[-1].get_points().mean(axis=0))
        text.set_position((x, y))
        axis.plot([at[0], x], [at[1], y], color=colour, linewidth=0.8, scalex=False, scaley=False)
