"""The parts of a graph that change when its edges, features or nodes are edited."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu, vstack

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.hashing import digest
from graphdoor.graph.adjacency import contains, links, undirected
from graphdoor.graph.checks import Sparse, as_array, feature_matrix
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.ordinary import rows_with, values_like


def table_without_cut_edges(table: EdgeTable | None, adjacency: Sparse) -> EdgeTable | None:
    """Keep the rows that `adjacency` still has, and the self-loops, which it never holds."""
    if table is None:
        return None
    return table.take(contains(adjacency, table.pairs) | (table.pairs[:, 0] == table.pairs[:, 1]))


def table_following(table: EdgeTable, old: Sparse, new: Sparse) -> EdgeTable | None:
    """Update the table for a change of the adjacency matrix from `old` to `new`."""
    if new.shape[0] <= table.pairs.max(initial=-1):
        raise GraphdoorError(
            "The new adjacency matrix lacks nodes that graph.edge_table names; use graph.isolate."
        )
    pairs = np.column_stack(triu(new > resized(old, new.shape[0])).nonzero())
    return table_without_cut_edges(_table_with(table, pairs, new.shape[0], both_ways=True), new)


def edges_added(
    adjacency: Sparse, table: EdgeTable | None, pairs: Ints, *, both_ways: bool
) -> dict[str, Any]:
    """Return the adjacency matrix and the edge table with these pairs added."""
    size = adjacency.shape[0]
    _check_direction(table, both_ways)
    return {
        "adjacency": adjacency.maximum(undirected(pairs, size)),
        "edge_table": None if table is None else _table_with(table, pairs, size, both_ways),
    }


def edges_removed(
    adjacency: Sparse, table: EdgeTable | None, pairs: Ints, *, both_ways: bool
) -> dict[str, Any]:
    """Return the adjacency matrix and any edge table with these pairs removed."""
    size = adjacency.shape[0]
    _check_direction(table, both_ways)
    if table is None:
        return {"adjacency": (adjacency > undirected(pairs, size)).astype(np.float32)}
    cut = links(np.concatenate([pairs, pairs[:, ::-1]]) if both_ways else pairs, size)
    table = table.take(~contains(cut, table.pairs))
    return {"adjacency": undirected(table.pairs, size), "edge_table": table}


def resized(adjacency: Sparse, size: int) -> Sparse:
    copy: Any = adjacency.copy()
    copy.resize((size, size))
    return csr_array(copy)


def feature_rows(rows: Any, width: int) -> Sparse:
    """Return checked rows of features; a vector is one row."""
    array = as_array("features", rows)
    matrix = feature_matrix(array.reshape(1, -1) if array.ndim == 1 else array)
    if matrix.shape[1] != width:
        raise GraphdoorError(f"The new rows have {matrix.shape[1]} features; give {width}.")
    return matrix


def with_rows(features: Sparse, nodes: Ints, rows: Sparse) -> Sparse:
    """Return the features with `rows` in place of those of `nodes`. One row serves them all."""
    size, count = features.shape[0], rows.shape[0]
    if count not in (1, len(nodes)):
        raise GraphdoorError(f"There are {count} rows for {len(nodes)} nodes; give one for each.")
    chosen = np.arange(size)
    chosen[nodes] = size + np.arange(count)
    return csr_array(csr_array(vstack([features, rows], "csr"))[chosen])


def unused_ids(ids: NDArray[Any], count: int) -> NDArray[Any]:
    """Make `count` new ids of the same kind as `ids`."""
    if ids.dtype.kind in "iu":
        first = max(len(ids), int(ids.max(initial=0)) + 1)
        return np.arange(first, first + count, dtype=np.promote_types(ids.dtype, np.uint32))
    taken = set(ids.tolist())
    free = (name for number in itertools.count(1) if (name := f"new-{number}") not in taken)
    return np.array(list(itertools.islice(free, count)), object)


def times_of_new_nodes(times: NDArray[Any], count: int, pairs: Ints) -> NDArray[Any]:
    """Give each new node a time like that of an old neighbour, or else of any old node."""
    rng, size = np.random.default_rng(int(digest(count, pairs), 16)), len(times)
    ends = np.concatenate([pairs, pairs[:, ::-1]])
    new, old = ends[ends[:, 1] < size].T
    matches = rows_with(new, np.arange(size, size + count), rng)
    donors = rng.integers(size, size=count)
    donors[matches >= 0] = old[matches[matches >= 0]]
    return values_like(times, donors, rng)


def _table_with(table: EdgeTable, pairs: Ints, size: int, both_ways: bool) -> EdgeTable:
    """Append those of `pairs` that the table lacks, each once."""
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    if not table.directed:
        pairs, present = np.sort(pairs, axis=1), np.sort(table.pairs, axis=1)
    else:
        pairs, present = np.vstack([pairs, pairs[:, ::-1]]) if both_ways else pairs, table.pairs
    pairs = np.unique(pairs, axis=0).astype(np.int64)
    return table.with_rows_added(pairs[~contains(links(present, size), pairs)])


def _check_direction(table: EdgeTable | None, both_ways: bool) -> None:
    if not both_ways and (table is None or not table.directed):
        raise GraphdoorError(
            "An undirected graph has no one-way edges; load it with directed=True, or drop "
            "both_ways=False."
        )
