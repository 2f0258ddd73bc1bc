"""A network's weights before training, and the mean of several networks after it."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import block_diag

from deeprlib.models.fast.network import Network, Weights

# Root mean square of the starting vectors. Larger pretrained ones hold codes with similar
# neighbours together so firmly that training cannot tell them apart.
WORD_SCALE = 0.05


def initial_vectors(
    words: Sequence[str],
    dim: int,
    pretrained: Mapping[str, np.ndarray] | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Pretrained vectors, rescaled by one common factor, and random ones for the other words."""
    vectors = rng.normal(0, WORD_SCALE, (len(words), dim))
    if pretrained is None:
        return vectors
    known = {row: pretrained[word] for row, word in enumerate(words) if word in pretrained}
    for row, vector in known.items():
        if np.shape(vector) != (dim,):
            raise ValueError(
                f"embedding_dim is {dim}, but a pretrained vector has shape {np.shape(vector)}."
            )
        vectors[row] = vector
    if not np.isfinite(vectors).all():
        raise ValueError("The pretrained vectors must be finite.")
    given = vectors[list(known)]
    if given.any():
        vectors[list(known)] *= WORD_SCALE / np.sqrt(np.mean(given**2))
    return vectors


def initial_weights(
    vectors: np.ndarray,
    embedding: str,
    filter_widths: np.ndarray,
    hidden: int,
    base_rate: float,
    rng: np.random.Generator,
) -> Weights:
    """Glorot's uniform weights, under a head that starts from the base rate."""

    def glorot(fans: float, *shape: int) -> np.ndarray:
        return rng.uniform(-1, 1, shape) * np.sqrt(6 / fans)

    filters, taps = len(filter_widths), filter_widths.sum()
    if embedding == "one_hot":
        weights = {"table": rng.normal(0, 0.01, (len(vectors), taps))}
    else:
        names = {"trained": ["embedding"], "fixed": ["fixed"], "both": ["embedding", "fixed"]}
        weights = dict.fromkeys(names[embedding], vectors)
        channels = len(weights) * vectors.shape[1]
        fans = filter_widths.mean() * (channels + filters / len(set(filter_widths)))
        weights["kernel"] = glorot(fans, taps, channels)
    weights["bias"] = np.zeros(filters)
    if hidden:
        weights["hidden"] = glorot(filters + hidden, filters, hidden)
        weights["hidden_bias"] = np.zeros(hidden)
    inputs = hidden or filters
    weights["output"] = glorot(inputs + 1, inputs)
    weights["output_bias"] = np.log([base_rate / (1 - base_rate)])
    return {name: weight.astype(np.float32) for name, weight in weights.items()}


def averaged(networks: Sequence[Network]) -> Network:
    """One network with the mean of their log odds. They must be alike, with linear heads."""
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
