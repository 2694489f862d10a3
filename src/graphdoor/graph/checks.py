"""Checking the arrays that a graph is made from, and saying what was done with them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.limits import check_limit

DEGREE_COLUMNS = 16


def text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def whole_numbers(
    name: str, values: ArrayLike, shape: tuple[int, ...], low: int, high: int
) -> Ints:
    array = np.asarray(values)
    array = array if array.size else np.empty((0, *shape[1:]), np.int64)
    if array.shape != shape or array.dtype.kind not in "iub":
        raise GraphdoorError(
            f"The {name} are {array.dtype} of shape {array.shape}; give integers of shape {shape}."
        )
    if array.size and (array.min() < low or array.max() >= high):
        at = np.argwhere((array < low) | (array >= high))[0]
        raise GraphdoorError(
            f"The {name} hold {array[tuple(at)]} in row {at[0]}; use {low} to {high - 1}."
        )
    return array.astype(np.int64)


def feature_matrix(features: Any) -> "csr_array[Any]":
    """A checked copy."""
    if len(np.shape(features)) != 2:
        raise GraphdoorError("The features are not a matrix; give one row for each node.")
    check_limit("feature columns", np.shape(features)[1], "The graph")
    with np.errstate(over="ignore"):
        matrix: csr_array[Any] = csr_array(features, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        at = np.isfinite(matrix.data).argmin()
        row, column = matrix.indptr.searchsorted(at, "right") - 1, matrix.indices[at]
        raise GraphdoorError(
            f"The features hold {matrix.data[at]} in row {row}, column {column}; make them finite."
        )
    return matrix


def edge_pairs(edges: Any, size: int) -> tuple[Ints, list[str]]:
    """Checked pairs of row numbers, from those or from a SciPy matrix; and notes on them."""
    if not hasattr(edges, "tocoo"):
        pairs = np.asarray(edges)
        return whole_numbers("edges", pairs, (pairs.size // 2, 2), 0, size), []
    if edges.shape != (size, size):
        raise GraphdoorError(f"The adjacency matrix is {edges.shape}, but there are {size} labels.")
    weights = edges.tocoo().data
    is_weighted = bool(np.any((weights != 0) & (weights != 1)))
    return np.column_stack(edges.nonzero()), ["Edge weights are not used."] * is_weighted


def undirected(pairs: Ints, size: int) -> tuple["csr_array[Any]", list[str]]:
    """The adjacency matrix with each edge in both directions and no self-loop; and notes on it."""
    ends = pairs[pairs[:, 0] != pairs[:, 1]].T.astype(np.int32)
    given = csr_array((np.ones(ends.shape[1], bool), (ends[0], ends[1])), shape=(size, size))
    adjacency = csr_array(given + given.T, dtype=np.float32)
    counts = {
        "Edges given in one direction only, and taken as undirected": adjacency.nnz - given.nnz,
        "Repeated edges, counted once": ends.shape[1] - given.nnz,
        "Self-loops, dropped": len(pairs) - ends.shape[1],
        "Nodes without edges, kept": np.count_nonzero(np.diff(adjacency.indptr) == 0),
    }
    return adjacency, [f"{what}: {count:,}." for what, count in counts.items() if count]


def degree_features(adjacency: "csr_array[Any]") -> "csr_array[Any]":
    """One column each for a degree of 0, 1, 2 to 3, 4 to 7, and so on."""
    size, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
    columns = np.minimum(np.frexp(degrees)[1], DEGREE_COLUMNS - 1)
    return csr_array(
        (np.ones(size, np.float32), columns, np.arange(size + 1)), (size, DEGREE_COLUMNS)
    )
