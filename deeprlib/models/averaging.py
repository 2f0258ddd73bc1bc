"""Join networks from several seeds into one, whose log odds are the mean of theirs."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from deeprlib.models.network import Network


def averaged(networks: Sequence[Network]) -> Network:
    """Each keeps its own columns of the embedding. They must be alike, with linear heads."""
    if len(networks) == 1:
        return networks[0]

    def each(name: str) -> list[np.ndarray]:
        return [network.weights[name] for network in networks]

    first = networks[0]
    widths = np.tile(first.filter_widths, len(networks))
    order = np.argsort(widths, kind="stable")
    taps = first.taps[:, : len(first.filter_widths)]
    rows = [np.where(taps < 0, -1, taps + n * (taps.max() + 1)) for n in range(len(networks))]
    kernel_rows = np.hstack(rows)[:, order]
    weights = {
        "embedding": np.hstack(each("embedding")),
        "kernel": block_diag(*each("kernel"))[kernel_rows[kernel_rows >= 0]],
        "bias": np.concatenate(each("bias"))[order],
        "output": np.concatenate(each("output"))[order] / len(networks),
        "output_bias": np.mean(each("output_bias"), axis=0),
    }
    return Network(weights, widths[order], first.activation)
