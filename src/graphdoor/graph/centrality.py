"""Degree and eigenvector centrality."""

import numpy as np
from scipy.sparse.linalg import eigsh

from graphdoor.base.arrays import Floats
from graphdoor.graph.graph import Graph


def degree_centrality(graph: Graph) -> Floats:
    """Return the share of the other nodes that each node is linked to."""
    return graph.degrees / (graph.num_nodes - 1)


def eigenvector_centrality(graph: Graph) -> Floats:
    """Return the adjacency matrix's leading eigenvector, of length 1."""
    if graph.num_edges == 0:
        return np.zeros(graph.num_nodes)
    start = np.ones(graph.num_nodes)
    _, vectors = eigsh(graph.adjacency.astype(np.float64), 1, which="LA", v0=start, tol=1e-10)
    # Outside the main component the true value is 0; the solver's noise must not rank those nodes.
    centrality: Floats = np.abs(vectors[:, 0]).round(9)
    return centrality


def from_zero_to_one(values: Floats) -> Floats:
    """Min-max scale the values; constant ones become 0."""
    scaled: Floats = (values - values.min()) / (np.ptp(values) or 1)
    return scaled
