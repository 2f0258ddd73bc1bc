"""What each value of the `size` setting means. A user's own data is never subsampled."""

from typing import NamedTuple


class Size(NamedTuple):
    simulated_patients: dict[str, int]
    seeds: int
    resamples: int
    regression_penalties: tuple[float, ...]  # scikit-learn's alpha, the strongest first
    network_penalties: tuple[float, ...]  # the network's lambda
    tree_leaves: tuple[int, ...]
    tunes_prospective: bool = True  # else each model gets one fit, at the middle of its grid


PENALTIES = (10_000 / 3, 1000, 1000 / 3, 100, 100 / 3, 10, 10 / 3, 1)
SIZES = {
    "small": Size(
        {"hospital": 6_000, "claims": 8_000}, 2, 200, (1000, 100, 10, 1), (1, 30), (4, 16)
    ),
    "default": Size(
        {"hospital": 20_000, "claims": 25_000},
        3,
        1000,
        PENALTIES,
        (1, 10, 100),
        (4, 10, 31),
    ),
    "paper": Size(
        {"hospital": 300_000, "claims": 218_680},
        2,
        1000,
        PENALTIES,
        (1, 10, 100),
        (4, 10, 31),
        tunes_prospective=False,
    ),
}
