"""The centroid constraint of Eq. 15."""

from dataclasses import dataclass

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.centroids import class_centroids
from graphdoor.victims.base import HostLoss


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
        counted = clean | ~np.isin(labels, labels[clean])  # A class may have only hosts.
        centroids = class_centroids(embeddings[counted], labels[counted], len(self.targets))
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
