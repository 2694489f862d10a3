"""GNNGuard (Zhang and Zitnik 2020), without its optional learnt pruning and memory."""

from typing import ClassVar

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.defenses.base import Defense
from graphdoor.graph.graph import Sparse
from graphdoor.graph.similarity import edge_cosines
from graphdoor.kernels.edges import Edges


class GNNGuard(Defense):
    """In each layer, weighs an edge by how alike its ends are, and drops it below `threshold`."""

    name: ClassVar[str] = "gnnguard"

    threshold: float = 0.1

    def edge_factors(self, edges: Edges, x: "Floats | Sparse") -> Floats:
        cosines, is_loop = edge_cosines(edges, x), edges.sources == edges.targets
        survives = ((cosines >= self.threshold) & ~is_loop).astype(np.float32)
        cosines *= survives
        shares = cosines / np.maximum(edges.row_sums(cosines), np.float32(1e-12))
        loop_weight = 1 / (1 + edges.row_sums(survives))
        return np.where(is_loop, np.exp(loop_weight), np.exp(shares) * survives)
