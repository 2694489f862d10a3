"""How alike the two ends of each edge are."""

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.edges import Edges


def edge_cosines(edges: Edges, rows: "Floats | Sparse") -> Floats:
    """Return the cosine of each edge's two rows, or 0 where either is all zeros."""
    if isinstance(rows, np.ndarray):
        products, squares = edges.dots(rows, rows), np.vecdot(rows, rows)
    else:
        products, squares = edges.sparse_dots(Edges.of(rows), rows.data), (rows * rows).sum(axis=1)
    lengths = np.maximum(np.sqrt(squares, dtype=np.float32), np.float32(1e-12))
    cosines: Floats = products / (lengths[edges.targets] * lengths[edges.sources])
    return cosines


def edge_jaccard(edges: Edges, rows: Sparse) -> Floats:
    """Return the Jaccard similarity of each edge's two sets of non-zero columns."""
    cells = Edges.of(rows)
    shared = edges.sparse_dots(cells, np.ones(rows.nnz, np.float32))
    either = cells.degrees[edges.targets] + cells.degrees[edges.sources] - shared
    similarity: Floats = shared / np.maximum(either, 1)
    return similarity
