"""The feature autoencoder that OD defends with, and that DPGBA hides from (Zhang et al. 2024)."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.progress import steps
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.models.autograd import Tensors
from graphdoor.models.backbones import linear_weights

if TYPE_CHECKING:
    from torch import Tensor

STEPS, BATCH, LR = 100, 256, 0.001
WIDEST = 256
"""The cap on layer width; the published 2d/3 and d/3 take minutes on thousands of features."""


def reconstruction_errors(graph: Graph, nodes: Ints, rng: np.random.Generator) -> Floats:
    """Train an autoencoder on these nodes, and return each one's mean squared error."""
    import torch

    from graphdoor.models.learner import Learner

    features, size = graph.scaled_features[nodes], graph.num_features

    def errors(weights: Tensors, rows: "Ints | slice") -> "Tensor":
        x = torch.from_numpy(features[rows].toarray())
        return (mlp(weights, x).sigmoid() - x).square().mean(dim=1)

    def build() -> Named:
        outer = max(2, min(2 * size // 3, WIDEST))
        learner = Learner(mlp_weights((size, outer, outer // 2, outer, size), rng), LR)
        for _ in steps("autoencoder", STEPS):
            learner.step(
                lambda weights: errors(weights, rng.integers(len(nodes), size=BATCH)).mean()
            )
        starts = range(0, len(nodes), 1024)
        pieces = [errors(learner.detached, slice(start, start + 1024)) for start in starts]
        return {"errors": torch.cat(pieces).numpy()}

    with single_threaded(with_torch=True):
        key = graph.feature_digest, nodes, rng.bit_generator.state
        return cached("autoencoder", key, build)["errors"]


def mlp_weights(widths: tuple[int, ...], rng: np.random.Generator) -> Named:
    """Draw the weights of an `mlp` with these layer widths."""
    weights: Named = {}
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        weights |= linear_weights([f"{index}", f"{index}_bias"], inputs, outputs, rng)
    return weights


def mlp(weights: Tensors, x: "Tensor") -> "Tensor":
    """Apply linear layers with a ReLU between each two."""
    for index in range(len(weights) // 2):
        x = (x.relu() if index else x) @ weights[f"{index}"] + weights[f"{index}_bias"]
    return x
