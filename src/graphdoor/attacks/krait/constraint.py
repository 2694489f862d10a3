"""The centroid constraint of Eq. 15."""

from dataclasses import dataclass

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.pipelines.base import HostLoss


@dataclass(frozen=True)
class CentroidConstraint:
    """alpha x the mean of relu(beta - [cos(z, target centroid) - cos(z, victim centroid)])."""

    labels: Ints
    """Each node's label before any was flipped."""
    hosts: Ints
    targets: Ints
    alpha: float
    beta: float

    def __call__(self, nodes: Ints, embeddings: Floats) -> HostLoss:
        labels, clean = self.labels[nodes], ~np.isin(nodes, self.hosts)
        centroids = np.zeros((len(self.targets), embeddings.shape[1]), np.float32)
        for label in np.unique(labels):
            members = labels == label
            if (members & clean).any():
                members &= clean
            centroids[label] = embeddings[members].mean(axis=0)
        directions = centroids / _lengths(centroids)
        pulls = directions[self.targets] - directions

        def gradient(hosts: Ints, of_hosts: Floats) -> Floats:
            pull, lengths = pulls[self.labels[hosts]], _lengths(of_hosts)
            unit = of_hosts / lengths
            difference = np.vecdot(unit, pull)[:, None]
            slope: Floats = (difference * unit - pull) / lengths * (difference < self.beta)
            return slope * (self.alpha / len(hosts))

        return gradient


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-12
    return lengths
