"""Eq. 3: the unlabelled nodes that matter least to the graph."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.centrality import degree_centrality, eigenvector_centrality, from_zero_to_one
from graphdoor.graph.graph import Graph, Role


def centrality(graph: Graph) -> Floats:
    """Return the mean of degree and eigenvector centrality, each scaled to run from 0 to 1."""
    return (
        from_zero_to_one(degree_centrality(graph)) + from_zero_to_one(eigenvector_centrality(graph))
    ) / 2


def select_hosts(graph: Graph, count: int, rng: np.random.Generator) -> Ints:
    """Choose the least central unlabelled nodes; isolated ones score 0. Ties fall at random."""
    pool = rng.permutation(graph.nodes(Role.UNLABELLED))
    return np.sort(pool[np.argsort(centrality(graph)[pool], kind="stable")[:count]])
