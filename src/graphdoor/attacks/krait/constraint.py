"""The centroid constraint of Eq. 15."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.centroids import class_centroids
from graphdoor.victims.tokens import HostLoss

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class CentroidConstraint:
    """A loss that draws hosts' embeddings z from their class's centroid to the target's.

    It is alpha x the mean of relu(beta - [cos(z, target centroid) - cos(z, victim centroid)]).
    """

    labels: Ints
    """Each node's label before any was flipped."""
    hosts: Ints
    targets: Ints
    alpha: float
    beta: float

    def __call__(self, nodes: Ints, embeddings: Floats) -> HostLoss:
        """Measure the centroids among the clean training nodes, and return the loss."""
        import torch
        from torch.nn.functional import cosine_similarity

        labels, clean = self.labels[nodes], ~np.isin(nodes, self.hosts)
        counted = clean | ~np.isin(labels, labels[clean])  # A class may have only hosts.
        centroids = class_centroids(embeddings[counted], labels[counted], len(self.targets))

        def loss(hosts: Ints, host_embeddings: "Tensor") -> "Tensor":
            def cosine_with(classes: Ints) -> "Tensor":
                return cosine_similarity(host_embeddings, torch.from_numpy(centroids[classes]))

            victims = self.labels[hosts]
            difference = cosine_with(self.targets[victims]) - cosine_with(victims)
            return self.alpha * (self.beta - difference).relu().mean()

        return loss
