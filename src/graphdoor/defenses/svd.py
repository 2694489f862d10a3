"""GNN-SVD (Entezari et al. 2020) on the whole graph."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from graphdoor.base.threads import single_threaded
from graphdoor.defenses.base import Defense
from graphdoor.graph.graph import Graph


class SVD(Defense):
    """Keeps the edges where the adjacency matrix's low-rank approximation reaches `cutoff`.

    The approximation is dense, so it is computed only where there is an edge.
    """

    name: ClassVar[str] = "svd"

    rank: PositiveInt = 50
    cutoff: float = 0.01

    def on_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        from sklearn.utils.extmath import randomized_svd

        rank, seed = min(self.rank, graph.num_nodes), int(rng.integers(2**31))
        with single_threaded():
            left, values, right = randomized_svd(graph.adjacency, rank, random_state=seed)
        factors = (np.ascontiguousarray(x, np.float32) for x in (left * values, right.T))
        return graph.with_edges(graph.edges.dots(*factors) >= self.cutoff)
