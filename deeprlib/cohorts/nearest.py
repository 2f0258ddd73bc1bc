"""The compiled search behind matching."""

import numba
import numpy as np


@numba.njit(cache=True)
def nearest(cases: np.ndarray, controls: np.ndarray, turns: int, axis: int) -> np.ndarray:
    """In each turn, each case takes the nearest free control, or the first of equally near ones.

    The search spreads from the case along `axis`, until that alone puts controls too far away.
    """
    order = np.argsort(controls[:, axis], kind="mergesort")
    points, along = controls[order], controls[order, axis]
    chosen = np.empty((len(cases), turns), np.int64)
    taken = np.zeros(len(controls), np.bool_)
    for turn in range(turns):
        for case in range(len(cases)):
            best, least = -1, np.inf
            middle = np.searchsorted(along, cases[case, axis])
            for start, stop, step in ((middle, len(along), 1), (middle - 1, -1, -1)):
                for at in range(start, stop, step):
                    if (cases[case, axis] - along[at]) ** 2 > least:
                        break
                    if taken[at]:
                        continue
                    distance = 0.0
                    for each in range(points.shape[1]):
                        distance += (cases[case, each] - points[at, each]) ** 2
                    if distance < least or (distance == least and order[at] < order[best]):
                        best, least = at, distance
            chosen[case, turn], taken[best] = order[best], True
    return chosen
