"""Krait's measures of how much a node agrees with its neighbours (Song et al., Eq. 5 to 10)."""

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.edges import Edges


def cosine(left: Floats, right: Floats) -> Floats:
    """Return the cosine between matching rows, or 0 where either is all zeros."""
    lengths = np.sqrt(np.vecdot(left, left) * np.vecdot(right, right))
    similarity: Floats = np.vecdot(left, right) / np.maximum(lengths, 1e-12)
    return similarity


def label_non_uniformity(distributions: Floats) -> Floats:
    """Return each row's L1 distance from the uniform distribution (Eq. 9).

    >>> label_non_uniformity(np.array([[0.5, 0.5], [1.0, 0.0]])).tolist()
    [0.0, 1.0]
    """
    distance: Floats = np.abs(distributions - 1 / distributions.shape[1]).sum(axis=1)
    return distance


def label_non_uniformity_homophily(graph: Graph) -> Floats:
    """Return LNH (Eq. 10), which is high where a node's neighbours agree on another class.

    Only known labels count. A node scores 0 if it has none, or if none of its neighbours has.
    """
    known = np.flatnonzero(graph.labels != UNKNOWN)
    one_hot = csr_array(
        (np.ones(len(known)), (known, graph.labels[known])), (graph.num_nodes, graph.num_classes)
    )
    counts = (graph.adjacency[known] @ one_hot).toarray()
    totals = counts.sum(axis=1)
    shares = counts / np.maximum(totals, 1)[:, None]
    disagreement = 1 - shares[np.arange(len(known)), graph.labels[known]]
    scores = np.zeros(graph.num_nodes)
    scores[known] = (totals > 0) * disagreement * label_non_uniformity(shares)
    return scores


def local_subgraph_homophily(batch: EgoBatch, features: Floats) -> Floats:
    """Compute Eq. 5 for each ego network, tokens included. Only incoming edges count."""
    agreement = _agreement(batch.edges, batch.stack(batch.tokens, features))
    return batch.members.aggregate(batch.members.mean_weights, agreement[:, None])[:, 0]


def global_view_homophily(graph: Graph, embeddings: Floats) -> Floats:
    """Compute Eq. 6 for each node, from the embedding of every node's ego network."""
    return _agreement(graph.edges, np.ascontiguousarray(embeddings, np.float32))


def _agreement(edges: Edges, rows: Floats) -> Floats:
    return cosine(edges.aggregate(edges.symmetric_weights, rows), rows)
