"""Maps of codes and of patients."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import Bbox
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from deeprlib.explain.code_space import NEIGHBOURS
from deeprlib.explain.projection import nearest_point_regions
from deeprlib.plots.style import BLUE, INK, MARKERS, ORANGE, PALETTE, new_figure, tint, wrapped

PALE = "#bdbdbd"
PLAINLY = {  # the ICD chapters that have a colour, and what a map calls them
    "Injury": "injuries",
    "Digestive": "stomach and gut",
    "Respiratory": "nose and lungs",
    "Pregnancy": "pregnancy",
    "Circulatory": "heart and vessels",
    "Genitourinary": "urine and sex organs",
    "Neoplasms": "tumours",
    "Musculoskeletal": "bones and joints",
    "Endocrine": "hormones",
    "Skin": "skin",
    "Mental": "mental health",
    "Eye": "eyes",
    "Ear": "ears",
    "Nervous system": "brain and nerves",
}
# Beyond the palette, colours alone are hard to tell apart, so like colours get unlike markers.
MORE_COLOURS = ["#882255", "#999933", "#8C510A", "#332288", "#AA4499", "#117733", "#44AA99"]
STYLES = [*zip(PALETTE, MARKERS, strict=True), *zip(MORE_COLOURS, "oDs^<>p", strict=True)]
# An ICD chapter looks the same on every map. The rest, which seldom cluster, are grey.
CHAPTER_STYLES = dict(zip(PLAINLY, STYLES, strict=True))
CLUSTERED = 0.2  # the least `excess_of_own` of a chapter that is named on a map
STRAIT = 0.05  # of a map's extent: codes that are further apart are on different islands


def chapter_groups(chapters: Sequence[str | None]) -> list[tuple[str, np.ndarray, str, str]]:
    """Name, rows, colour and marker: first the grey rest, and then each chapter with a colour."""
    names = np.array([name if name in CHAPTER_STYLES else "other" for name in chapters])
    styles = {"other": (PALE, ".")} | CHAPTER_STYLES
    return [(n, np.flatnonzero(names == n), c, m) for n, (c, m) in styles.items() if n in names]


def clustered_chapters(points: np.ndarray, chapters: Sequence[str | None]) -> list[str]:
    """The coloured chapters whose codes keep together on the map."""
    return [
        name
        for name, rows, colour, _ in chapter_groups(chapters)
        if colour != PALE and len(rows) > 2 and excess_of_own(points, rows) >= CLUSTERED
    ]


def main_island(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The largest set of `members` that short steps from one to the next can join."""
    near = cdist(points[members], points[members]) < STRAIT * np.ptp(points, axis=0).max()
    island = connected_components(near)[1]
    return members[island == np.bincount(island).argmax()]


def cluster_map(points: np.ndarray, chapters: Sequence[str | None]) -> Figure:
    """One large map. Each chapter that clusters has its main island shaded and named."""
    figure, axis = new_figure(6.4)
    labels, shaded, named = [], [], clustered_chapters(points, chapters)
    corners = np.ptp(points, axis=0) * [[1, 1], [1, -1], [-1, 1], [-1, -1]] * STRAIT / 2
    for name, members, colour, marker in chapter_groups(chapters):
        axis.scatter(*points[members].T, 20, colour, marker=marker, linewidths=0)
        if name in named:
            island = points[main_island(points, members)]
            axis.scatter(*island.T, 420, tint(colour, 0.22), linewidths=0, zorder=0)
            labels.append((wrapped(PLAINLY[name], 12), densest(island), colour))
            shaded += [island + corner for corner in corners]  # so that labels keep off the shade
    axis.axis("off")
    axis.margins(0.11)
    # Labels are placed in pixels, so the layout must be final first.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    _place_labels(axis, labels, np.vstack([points, *shaded]), size=9, cost=40)
    return figure


def excess_of_own(points: np.ndarray, members: np.ndarray) -> float:
    """The share of the members' nearest points that are members too, less that share by chance."""
    distances = cdist(points[members], points)
    distances[np.arange(len(members)), members] = np.inf
    nearest = distances.argsort(axis=1)[:, : min(NEIGHBOURS, len(points) - 1)]
    return float(np.isin(nearest, members).mean() - (len(members) - 1) / (len(points) - 1))


def patient_maps(panels: Mapping[str, tuple[np.ndarray, np.ndarray]], labels: np.ndarray) -> Figure:
    """Each panel has points and their risk ranks. `labels` are the true outcomes."""
    figure, axes = new_figure(3.3, 1, len(panels), squeeze=False)
    shades = {"lower predicted risk": tint(BLUE, 0.35), "higher predicted risk": tint(ORANGE, 0.5)}
    size = float(np.clip(2000 / len(labels), 5, 18))
    for axis, (title, (points, ranks)) in zip(axes[0], panels.items(), strict=True):
        x, y, higher = nearest_point_regions(points, (ranks > 0.5).astype(float))
        axis.contourf(x, y, higher, [-0.5, 0.5, 1.5], colors=list(shades.values()))
        mixed = np.random.default_rng(0).permutation(len(labels))  # so that neither hides the other
        fills = np.where(labels[mixed], INK, "#ffffff")
        axis.scatter(*points[mixed].T, size, fills, edgecolors=INK, linewidths=0.3)
        _bare(axis, title)
    dots = {"no outcome": "white", "outcome": INK}
    handles: list[Artist] = [
        Line2D([], [], marker="o", ls="", mfc=fill, mec=INK, label=name)
        for name, fill in dots.items()
    ]
    handles += [Patch(color=shade, label=name) for name, shade in shades.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return figure


def cell_maps(panels: Mapping[str, pl.DataFrame]) -> Figure:
    """Boxes of patients from `map_cells`, shaded by their mean risk rank."""
    figure, axes = new_figure(3.3, 1, len(panels), squeeze=False)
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
        shrink=0.8,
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


def densest(points: np.ndarray) -> np.ndarray:
    """A point in the main cluster. The centre of two clusters could lie in neither."""
    return points[np.sort(cdist(points, points))[:, : len(points) // 3 + 2].sum(axis=1).argmin()]


def _place_labels(
    axis: Axes,
    labels: Sequence[tuple[str, np.ndarray, str]],
    points: np.ndarray,
    size: float,
    cost: float,
) -> None:
    """Put each label near its point, clear of the others and their lines, and over few points.

    To hide every point is as bad as to move `cost` times the height of the panel. A point
    that a line strikes through counts for a quarter.
    """
    pixels, frame = axis.transData.transform(points), axis.get_window_extent()
    turns = np.exp(2j * np.pi * np.arange(16) / 16)
    steps = np.outer(np.linspace(0.06, 0.6, 14) * frame.height, turns).ravel()
    taken = [Bbox([axis.transData.transform(at)] * 2).padded(3) for _, at, _ in labels]
    placed: list[tuple[Bbox, np.ndarray]] = []  # each label, and points along its line
    for name, at, colour in sorted(labels, key=lambda label: label[1][0]):
        box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "alpha": 0.92}
        text = axis.text(
            at[0], at[1], name, size=size, color=INK, ha="center", va="center", bbox=box
        )
        home = text.get_window_extent().padded(4)
        free = [
            (crossed + (hidden + struck / 4) * cost + abs(step) / frame.height, n, place, line)
            for n, step in enumerate(steps)
            for place in [home.translated(step.real, step.imag)]
            if frame.count_contains(place.corners()) == 4 and not place.count_overlaps(taken)
            for line in [np.linspace(axis.transData.transform(at), place.corners().mean(0), 30)]
            for hidden in [place.count_contains(pixels) / len(pixels)]
            for struck in [np.mean(cdist(line, pixels).min(axis=0) < 6)]
            for crossed in [
                any(place.count_contains(old) or b.count_contains(line) for b, old in placed)
                or any(cdist(line, old).min() < 5 for _, old in placed)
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
