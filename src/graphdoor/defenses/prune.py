"""Cutting the edges between unlike nodes: Prune (Dai et al. 2023) and Jaccard (Wu et al. 2019)."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from graphdoor.base.arrays import Mask
from graphdoor.defenses.base import Defense
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.similarity import edge_cosines, edge_jaccard
from graphdoor.victims.subgraphs import Subgraphs


class Prune(Defense):
    """Cuts each edge whose ends' features have a cosine of at most `threshold`."""

    name: ClassVar[str] = "prune"

    threshold: float = 0.1

    def keeps(self, graph: Graph) -> Mask:
        """Mark the edges that survive pruning."""
        return edge_cosines(graph.edges, graph.scaled_features) > self.threshold

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        return graph.with_edges(self.keeps(graph))

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        cosines = edge_cosines(subgraphs.edges, subgraphs.features)
        return replace(subgraphs, edges=subgraphs.edges.only(cosines > self.threshold))


class PruneLD(Prune):
    """Prunes, and also discards the labels at both ends of each cut training edge."""

    name: ClassVar[str] = "prune-ld"

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        ends = graph.edges.targets[~self.keeps(graph)]
        return graph.with_labels(np.intersect1d(ends, graph.nodes(Role.TRAIN)), UNKNOWN)


class Jaccard(Prune):
    """Cuts each edge whose ends share less than `threshold` of their features.

    Features that are not binary, such as those of an ego network, are compared by their cosine.
    """

    name: ClassVar[str] = "jaccard"

    threshold: float = 0.01

    def keeps(self, graph: Graph) -> Mask:
        if np.all(graph.features.data == 1):
            return edge_jaccard(graph.edges, graph.features) >= self.threshold
        return super().keeps(graph)
