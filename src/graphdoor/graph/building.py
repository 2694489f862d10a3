"""Building a graph's parts from its owner's arrays, with notes on what was done."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.graph.adjacency import links, undirected
from graphdoor.graph.checks import (
    Sparse,
    as_array,
    as_flag,
    check_finite,
    node_pairs,
    sparse_matrix,
)
from graphdoor.graph.columns import IS_MISSING, NO_GROUP, Columns, median
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.labels import UNKNOWN, class_numbers
from graphdoor.graph.limits import check_limit

DEGREE_COLUMNS = 16


def label_parts(labels: Any, class_names: tuple[str, ...], notes: list[str]) -> dict[str, Any]:
    """Return the class numbers and the class names for the owner's labels."""
    known, class_names = class_numbers(labels, class_names, notes)
    if unknown := np.count_nonzero(known == UNKNOWN):
        notes.append(f"Nodes without a label, kept as unlabelled: {unknown:,}.")
    return {"labels": known, "class_names": class_names}


def edge_parts(
    edges: Any, size: int, directed: bool | None, columns: dict[str, Any], notes: list[str]
) -> dict[str, Any]:
    """Return the adjacency matrix, and the edge table if the matrix would lose something."""
    table, is_exact = _given_table(edges, size, columns)
    adjacency = undirected(table.pairs, size)
    is_loop = table.pairs[:, 0] == table.pairs[:, 1]
    distinct, loops = links(table.pairs[~is_loop], size).nnz, int(is_loop.sum())
    one_way, repeats = adjacency.nnz - distinct, len(table) - loops - distinct
    if directed is None and is_exact and not table.directed:
        # Only repeats and columns can hide a one-way edge from the matrix; to match them is slow.
        directed = one_way > 0 or (bool(repeats or table.columns) and not table.has_reverse.all())
    directed = table.directed if directed is None else as_flag("directed", directed)
    is_kept = directed or table.columns or (is_exact and loops + repeats > 0)
    counts = {
        "Edges given in one direction only, and taken as undirected": one_way * (not directed),
        "Repeated edges, counted once": repeats * (not is_kept),
        "Self-loops, dropped": loops * (not is_kept),
        "Nodes without edges, kept": np.count_nonzero(np.diff(adjacency.indptr) == 0),
    }
    notes += [f"{remark}: {count:,}." for remark, count in counts.items() if count]
    if not is_kept:
        return {"adjacency": adjacency}
    kept = ["direction"] * directed + list(table.columns)
    kept += [f"repeats ({repeats:,})"] * (repeats > 0) + [f"self-loops ({loops:,})"] * (loops > 0)
    notes.append(
        f"Kept of the edges, for your own pipeline: {', '.join(kept)}. The built-in networks see "
        "them undirected and unweighted."
    )
    return {"adjacency": adjacency, "edge_table": table.replace(directed=directed)}


def feature_parts(features: Any, size: int, notes: list[str]) -> dict[str, Any]:
    """Return the features, if there are any, and their columns, if missing values add some."""
    given = np.empty((size, 0)) if features is None else as_array("features", features)
    given = given.reshape(-1, 1) if given.ndim == 1 else given
    if given.shape[:1] != (size,):
        raise GraphdoorError(f"The features have shape {given.shape}, but there are {size} labels.")
    if given.shape[-1] == 0:
        return {}
    matrix = sparse_matrix("features", given)
    check_limit("feature columns", matrix.shape[1], "The graph")
    parts = (
        _with_gaps_filled(matrix, notes) if np.isnan(matrix.data).any() else {"features": matrix}
    )
    check_finite("features", parts["features"])
    return parts


def _with_gaps_filled(matrix: Sparse, notes: list[str]) -> dict[str, Any]:
    """Replace each NaN by its column's median, and mark it in a new column after the owner's."""
    by_column, size = matrix.tocsc(), matrix.shape[0]
    gaps = np.isnan(by_column.data)
    owners = np.repeat(np.arange(matrix.shape[1]), np.diff(by_column.indptr))[gaps]
    incomplete, marker = np.unique(owners, return_inverse=True)
    fill = np.zeros(matrix.shape[1] + len(incomplete), np.float32)
    # Every column gets a median, since a model may later meet a gap in any of them.
    for column, stored in enumerate(np.split(by_column.data, by_column.indptr[1:-1])):
        if 2 * len(stored) >= size or np.isnan(stored).any():
            fill[column] = median(np.pad(stored[~np.isnan(stored)], (0, size - len(stored))))
    by_column.data[gaps] = fill[owners]
    marks = csr_array(
        (np.ones(len(owners)), (by_column.indices[gaps], marker)), (size, len(incomplete))
    )
    names = (*map(str, range(matrix.shape[1])), *(f"{column}{IS_MISSING}" for column in incomplete))
    unscaled = np.ones(len(names), np.float32)
    notes.append(
        "Missing numbers, filled with the median and marked in a new column each: columns "
        f"{listed(list(map(str, incomplete)))}."
    )
    return {
        "features": sparse_matrix("features", hstack([by_column, marks])),
        "columns": Columns(names, np.full(len(names), NO_GROUP), 0 * unscaled, unscaled, fill),
    }


def degree_features(adjacency: Sparse) -> Sparse:
    """One-hot encode each degree in the bands 0, 1, 2 to 3, 4 to 7, and so on."""
    size, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
    columns = np.minimum(np.frexp(degrees)[1], DEGREE_COLUMNS - 1)
    return csr_array(
        (np.ones(size, np.float32), columns, np.arange(size + 1)), (size, DEGREE_COLUMNS)
    )


def _given_table(edges: Any, size: int, columns: dict[str, Any]) -> tuple[EdgeTable, bool]:
    """Return the edges, and whether they say exactly where messages pass; plain pairs do not."""
    columns = {name: column for name, column in columns.items() if column is not None}
    if isinstance(edges, EdgeTable):
        node_pairs(edges.pairs, size)
        return edges.replace(**columns) if columns else edges, True
    array = as_array("edges", edges)
    if not issparse(array) and (array.shape != (size, size) or size == 2):
        return EdgeTable(node_pairs(array, size), **columns), False
    if array.shape != (size, size):
        raise GraphdoorError(f"The adjacency matrix is {array.shape}, but there are {size} labels.")
    if columns:
        raise GraphdoorError(
            f"A matrix has no order for edge_{next(iter(columns))} to follow; give pairs of rows."
        )
    return matrix_table(array), True


def matrix_table(matrix: Any) -> EdgeTable:
    """Make an edge from the row to the column of each entry. Entries other than 1 are weights."""
    entries = sparse_matrix("edges", matrix, np.float64).tocoo()
    pairs: Ints = np.column_stack(entries.coords)
    return EdgeTable(pairs, weight=entries.data if np.any(entries.data != 1) else None)
