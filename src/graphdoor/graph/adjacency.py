"""The undirected, unweighted view of a graph's edges."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints, Mask
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.checks import Sparse, check_finite, sparse_matrix


def links(pairs: Ints, size: int) -> Sparse:
    """Return a boolean matrix that is true at each of `pairs`."""
    ends = pairs.T.astype(np.int32)
    return csr_array((np.ones(len(pairs), bool), (ends[0], ends[1])), shape=(size, size))


def undirected(pairs: Ints, size: int) -> Sparse:
    """Return the adjacency matrix with each of `pairs` in both directions, and no self-loop."""
    given = links(pairs[pairs[:, 0] != pairs[:, 1]], size)
    return csr_array(given + given.T, dtype=np.float32)


def contains(matrix: Sparse, pairs: Ints) -> Mask:
    """Whether the matrix has an entry at each of `pairs`."""
    if len(pairs) == 0:
        return np.zeros(0, bool)
    return np.asarray(matrix[pairs[:, 0], pairs[:, 1]]).astype(bool)


def has_same_entries(left: Any, right: Any) -> bool:
    return left.shape == right.shape and bool((left != right).nnz == 0)


def checked_adjacency(values: Any) -> Sparse:
    """Copy an adjacency matrix without its zeros, refusing what the networks would ignore."""
    matrix = sparse_matrix("edges", values)
    if matrix.shape[0] != matrix.shape[1]:
        raise GraphdoorError(
            f"The adjacency matrix has shape {matrix.shape}; give a square one. For pairs of "
            "nodes, use graph.with_edges_added or graph.with_edges_removed."
        )
    check_finite("edges", matrix)
    if np.any(matrix.data != 1):
        raise GraphdoorError(
            "The adjacency matrix holds weights, which the built-in networks would ignore; give "
            "`adjacency > threshold`, or put weights for your own pipeline in graph.edge_table."
        )
    if matrix.diagonal().any():
        raise GraphdoorError(
            "The adjacency matrix has self-loops, which the networks add themselves; call its "
            "setdiag(0)."
        )
    if not has_same_entries(matrix, matrix.T):
        raise GraphdoorError(
            "The adjacency matrix is not symmetric; give `adjacency.minimum(adjacency.T)` to cut "
            "its one-way edges, or `adjacency.maximum(adjacency.T)` to keep them."
        )
    return matrix
