"""The feature autoencoder that OD defends with, and that DPGBA hides from (Zhang et al. 2024)."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.progress import steps
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.kernels.pointwise import Adam
from graphdoor.models.autograd import Tensors, differentiate
from graphdoor.models.backbones import linear_weights

if TYPE_CHECKING:
    from torch import Tensor

STEPS, BATCH, LR = 100, 256, 0.001
WIDEST = 256
"""The published widths, 2d/3 and d/3, would cost minutes on a vocabulary of thousands."""


def reconstruction_errors(graph: Graph, nodes: Ints, rng: np.random.Generator) -> Floats:
    """Each of these nodes' mean squared error, under an autoencoder that is trained on them."""
    import torch

    def build() -> Named:
        features, size = graph.scaled_features[nodes], graph.num_features
        outer = max(2, min(2 * size // 3, WIDEST))
        weights = mlp_weights((size, outer, outer // 2, outer, size), rng)
        optimiser = Adam(weights, LR, 0)

        def errors(rows: "Ints | slice") -> tuple[Floats, Callable[[Floats], Named]]:
            x = torch.from_numpy(features[rows].toarray())
            return differentiate(lambda at: (mlp(at, x).sigmoid() - x).square().mean(1), weights)

        for _ in steps("autoencoder", STEPS):
            found, pullback = errors(rng.integers(len(nodes), size=BATCH))
            optimiser.step(pullback(np.full_like(found, 1 / BATCH)))
        pieces = (errors(slice(at, at + 1024))[0] for at in range(0, len(nodes), 1024))
        return {"errors": np.concatenate(list(pieces))}

    with single_threaded(with_torch=True):
        key = graph.feature_digest, nodes, rng.bit_generator.state
        return cached("autoencoder", key, build)["errors"]


def mlp_weights(widths: tuple[int, ...], rng: np.random.Generator) -> Named:
    weights: Named = {}
    for at, (inputs, outputs) in enumerate(pairwise(widths)):
        weights |= linear_weights([f"{at}", f"{at}_bias"], inputs, outputs, rng)
    return weights


def mlp(weights: Tensors, x: "Tensor") -> "Tensor":
    """Linear layers with a ReLU between each two."""
    for at in range(len(weights) // 2):
        x = (x.relu() if at else x) @ weights[f"{at}"] + weights[f"{at}_bias"]
    return x
