"""The public forms of functions on a `Graph`, which take anything that `load` takes."""

from typing import Any

from numpy.typing import ArrayLike

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.load import load
from graphdoor.graph import homophily, pyg
from graphdoor.graph.checks import as_dense, finite_numbers


def to_pyg(graph: Any) -> Any:
    """A PyG `Data` with dense `x`, `edge_index`, `y`, and masks if the graph is split.

    It has `edge_weight`, `edge_type`, `edge_time` and `edge_attr` if the edges do. An undirected
    edge is there in both directions.
    """
    return pyg.to_pyg(load(graph))


def label_non_uniformity_homophily(graph: Any) -> Floats:
    """Krait's Eq. 10 (LNH): high where a node's neighbours agree on a class other than its own.

    Only known labels count. A node scores 0 if it has none, or if none of its neighbours has.
    """
    return homophily.label_non_uniformity_homophily(load(graph))


def global_view_homophily(graph: Any, embeddings: ArrayLike) -> Floats:
    """Krait's Eq. 6 for each node, from the embedding of every node's ego network."""
    graph, rows = load(graph), finite_numbers("embeddings", as_dense("embeddings", embeddings))
    if rows.ndim != 2 or len(rows) != graph.num_nodes or rows.size == 0:
        raise GraphdoorError(
            f"The embeddings have shape {rows.shape}; give a row for each of the "
            f"{graph.num_nodes:,} nodes."
        )
    return homophily.global_view_homophily(graph, rows)
