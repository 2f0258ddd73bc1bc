"""Vectors flattened to two dimensions, and the regions and cells of such a map."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from deeprlib.cohorts.folds import MIN_PATIENTS

MAP_POINTS = 1_000
FEWEST_POINTS = 10  # a map of fewer shows nothing


def pca(vectors: Any, dimensions: int = 2) -> np.ndarray:
    """The leading principal components of the rows, each first scaled to unit length."""
    if sparse.issparse(vectors):
        vectors = vectors[:, vectors.getnnz(axis=0) > 0].toarray()
    points = np.zeros((len(vectors), dimensions))
    if kept := min(dimensions, *vectors.shape):
        with np.errstate(invalid="ignore", divide="ignore"):  # identical rows have no variance
            method = PCA(kept, svd_solver="full")
            points[:, :kept] = method.fit_transform(normalize(vectors.astype(float)))
    return points


def tsne(vectors: Any, seed: int, perplexity: float = 30) -> np.ndarray:
    """Shape (rows, 2). Rows that are close by cosine end up close on the map."""
    from openTSNE import TSNE  # slow to import, and not needed once cached

    # Identical records are common, and would otherwise stay on one spot.
    points = pca(vectors, 50)
    points += np.random.default_rng(seed).normal(0, 1e-5, points.shape)
    method = TSNE(
        perplexity=min(perplexity, max((len(points) - 1) / 6, 1)),
        n_iter=350,
        neighbors="exact",
        negative_gradient_method="bh",
        random_state=seed,
    )
    return np.array(method.fit(points))


def nearest_point_regions(
    points: np.ndarray, values: np.ndarray, steps: int = 300
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A lattice's x and y, and the value of the point nearest each node (Deepr, figure 2)."""
    x, y = np.meshgrid(*np.linspace(*_frame(points), steps).T)
    return x, y, values[KDTree(points).query(np.stack([x, y], axis=-1))[1]]


def on_a_border(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether each point's nearest other point has another value."""
    first, second = KDTree(points).query(points, 2)[1].T
    return values != values[np.where(first == np.arange(len(points)), second, first)]


def map_cells(points: np.ndarray, values: np.ndarray, least: int = MIN_PATIENTS) -> pl.DataFrame:
    """`left, bottom, right, top, patients, mean` for boxes that each hold `least` points or more.

    Each point must be a different patient.
    """
    cells = []
    boxes = [(np.arange(len(points)), *_frame(points))] if len(points) >= least else []
    while boxes:
        rows, low, high = boxes.pop()
        if len(rows) < 2 * least:
            cells.append((*low, *high, len(rows), values[rows].mean()))
            continue
        axis, half = np.argmax(high - low), len(rows) // 2
        rows = rows[np.argsort(points[rows, axis], kind="stable")]
        cut, across = points[rows[half - 1 : half + 1], axis].mean(), np.arange(2) == axis
        boxes.append((rows[:half], low, np.where(across, cut, high)))
        boxes.append((rows[half:], np.where(across, cut, low), high))
    edges = dict.fromkeys(["left", "bottom", "right", "top"], pl.Float64)
    return pl.DataFrame(cells, edges | {"patients": pl.Int64, "mean": pl.Float64}, orient="row")


def _frame(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    margin = 0.04 * np.ptp(points, axis=0) + 1e-9
    return points.min(axis=0) - margin, points.max(axis=0) + margin
