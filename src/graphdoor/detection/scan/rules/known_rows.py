"""Recognising injected nodes and hubs in another graph."""

from dataclasses import dataclass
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
    """Recognises nodes by the cosine of their features with a few examples, never by their place."""

    examples: Floats
    """Each of length 1, after `centre` is taken off and `weights` are applied."""
    centre: Floats
    weights: Floats
    least: float
    """The cosine beyond which a row is recognised."""

    @classmethod
    def of(cls, space: Space, nodes: Ints, excused: Ints) -> Self:
        """It takes few other nodes for these, not counting the `excused` ones."""
        graph = space.graph
        centre, weights = np.zeros(graph.num_features), np.ones(graph.num_features)
        centre[space.dense_columns], spread = space.centre_and_spread
        weights[space.dense_columns] = 1 / spread
        kept = nodes[:: len(nodes) // MOST_KEPT + 1]
        examples = (graph.features[kept].toarray() - centre) * weights
        examples /= np.maximum(np.linalg.norm(examples, axis=1, keepdims=True), 1e-12)
        likeness = cls(examples, centre, weights, 1).likeness(graph.features)
        honest = np.quantile(np.delete(likeness, np.union1d(nodes, excused)), 1 - MISTAKEN)
        return cls(examples, centre, weights, float(max((1 + honest) / 2, honest + 1e-5)))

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
