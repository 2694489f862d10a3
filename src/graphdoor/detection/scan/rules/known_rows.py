"""Recognising injected nodes and hubs in another graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import Graph, Sparse

MOST_KEPT = 16
MISTAKEN = 0.001
"""The share of honest rows that may be taken for a known row."""


@dataclass(frozen=True, eq=False)
class KnownRows:
    """Recognises nodes by their features' cosine with a few examples, never by their place."""

    examples: Floats
    """Each of length 1, after `centre` is taken off and `weights` are applied."""
    centre: Floats
    weights: Floats
    least: float
    """The cosine beyond which a row is recognised."""

    @classmethod
    def like(cls, space: Space, nodes: Ints) -> Self:
        """With some of these nodes as examples. It recognises nothing until it is `calibrated`."""
        graph, (centre, weights) = space.graph, space.centre_and_weights
        rows = (graph.features[nodes[:: len(nodes) // MOST_KEPT + 1]].toarray() - centre) * weights
        lengths = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
        return cls(rows / lengths, centre, weights, np.inf)

    def calibrated(self, graph: Graph, suspects: Ints) -> Self:
        """With a limit halfway between the examples and the most similar honest rows."""
        honest = np.quantile(np.delete(self.likeness(graph.features), suspects), 1 - MISTAKEN)
        return replace(self, least=float(max((1 + honest) / 2, honest + 1e-5)))

    def likeness(self, rows: Sparse) -> Floats:
        """Each row's highest cosine with an example."""
        centre, squares = self.centre * self.weights, self.weights**2
        products = rows @ (self.examples * self.weights).T - self.examples @ centre
        lengths = rows.astype(float).power(2) @ squares - 2 * (rows @ (centre * self.weights))
        likeness: Floats = products.max(axis=1) / np.sqrt(
            np.maximum(lengths + centre @ centre, 1e-12)
        )
        return likeness

    def carriers(self, graph: Graph) -> Ints:
        return np.flatnonzero(self.likeness(graph.features) > self.least)
