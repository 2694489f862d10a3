"""The public forms of measures and conversions: they check arrays, and take what `load` takes."""

from typing import Any

from numpy.typing import ArrayLike

from graphdoor.base.arrays import Floats
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.load import load
from graphdoor.graph import centroids, homophily, pyg
from graphdoor.graph.checks import as_dense, as_vector, finite_numbers, whole_numbers
from graphdoor.graph.limits import LIMITS


def to_pyg(graph: Any) -> Any:
    """Return a PyG `Data` with dense `x`, `edge_index`, `y`, and masks if the graph is split.

    It has `edge_weight`, `edge_type`, `edge_time` and `edge_attr` if the edges do. An undirected
    edge is there in both directions.
    """
    return pyg.to_pyg(load(graph))


def label_non_uniformity_homophily(graph: Any) -> Floats:
    """Return Krait's LNH (Eq. 10): high where a node's neighbours agree on another class.

    Only known labels count. A node scores 0 if it has none, or if none of its neighbours has.
    """
    return homophily.label_non_uniformity_homophily(load(graph))


def global_view_homophily(graph: Any, embeddings: ArrayLike) -> Floats:
    """Compute Krait's Eq. 6 for each node, from the embedding of every node's ego network."""
    graph = load(graph)
    return homophily.global_view_homophily(graph, _rows("embeddings", embeddings, graph.num_nodes))


def label_non_uniformity(distributions: ArrayLike) -> Floats:
    """Return each row's L1 distance from the uniform distribution (Krait's Eq. 9)."""
    return homophily.label_non_uniformity(_rows("distributions", distributions))


def centroid_similarity(
    embeddings: ArrayLike, labels: ArrayLike, other: ArrayLike
) -> centroids.CentroidSimilarity:
    """Compute Krait's Eq. 7 for labelled rows, against one `other` class or one for each row."""
    classes = whole_numbers("labels", as_vector("labels", labels), -1, LIMITS["classes"])
    others = as_vector("other classes", other)
    others = others if len(others) == 1 else as_vector("other classes", others, len(classes))
    others = whole_numbers("other classes", others, 0, LIMITS["classes"])
    rows = _rows("embeddings", embeddings, len(classes))
    return centroids.centroid_similarity(rows, classes, others)


def _rows(name: str, values: ArrayLike, count: int | None = None) -> Floats:
    rows = finite_numbers(name, as_dense(name, values))
    if rows.ndim != 2 or rows.size == 0 or count not in (None, len(rows)):
        wanted = "a matrix" if count is None else f"a row for each of the {count:,} nodes"
        raise GraphdoorError(f"The {name} have shape {rows.shape}; give {wanted}.")
    return rows if rows.dtype.kind == "f" else rows.astype(float)
