"""The table of all differences between two copies of a graph."""

import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.comparing.edges import edge_differences, edges_of_graph, edges_of_tables
from graphdoor.data.comparing.listing import differences
from graphdoor.data.comparing.nodes import (
    Shared,
    feature_differences,
    label_differences,
    table_differences,
)
from graphdoor.data.given import Given
from graphdoor.data.tables.sheet import positions
from graphdoor.graph.graph import Graph


def id_texts(graph: Graph) -> pl.Series:
    return pl.Series(list(map(str, graph.ids.tolist())), dtype=pl.String)


def compare(trusted: Given, given: Given) -> pl.DataFrame:
    """Return a row for each difference. Nodes match by id, and classes and columns by name."""
    old, new = trusted.graph, given.graph
    old_ids, new_ids = id_texts(old), id_texts(new)
    earlier = positions(new_ids, old_ids)
    kept = earlier.is_not_null()
    if not kept.any():
        raise GraphdoorError("The trusted copy shares no node id with the graph; name its copy.")
    if set(new.schema.names).isdisjoint(old.schema.names):
        raise GraphdoorError("The trusted copy shares no column with the graph; name its copy.")
    shared = Shared(
        new_ids.filter(kept), earlier.drop_nulls().to_numpy(), kept.arg_true().to_numpy()
    )
    parts = [
        differences("node added", new_ids.filter(~kept)),
        differences("node deleted", old_ids.filter(positions(old_ids, new_ids).is_null())),
        *label_differences(old, new, shared),
    ]
    if trusted.tables and given.tables:
        parts += table_differences(trusted.tables, given.tables, shared)
    else:
        parts += feature_differences(trusted, given, shared)
    if trusted.tables and given.tables and _has_order(trusted) and _has_order(given):
        edges = edges_of_tables(trusted.tables), edges_of_tables(given.tables)
    else:
        one_direction = not any(
            graph.edge_table and graph.edge_table.directed for graph in (old, new)
        )
        edges = (
            edges_of_graph(old, old_ids, one_direction=one_direction),
            edges_of_graph(new, new_ids, one_direction=one_direction),
        )
    return pl.concat(parts + edge_differences(*edges), rechunk=True)


def _has_order(given: Given) -> bool:
    """Whether it says which end of an edge is first, as an undirected NetworkX graph does not."""
    return not hasattr(given.data, "is_directed") or bool(given.data.is_directed())
