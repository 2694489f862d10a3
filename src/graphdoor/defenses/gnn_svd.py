"""GNN-SVD (Entezari et al. 2020) on each prompted subgraph, as Krait's Table III applies it."""

from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from graphdoor.defenses.base import Defense
from graphdoor.kernels.edges import Edges, offsets
from graphdoor.victims.subgraphs import Subgraphs


class GNNSVD(Defense):
    """Keeps the edges where the adjacency matrix's best low-rank approximation reaches 0.5."""

    name: ClassVar[str] = "gnn-svd"

    rank: PositiveInt = 10

    def on_subgraphs(self, subgraphs: Subgraphs, rng: np.random.Generator) -> Subgraphs:
        edges, degrees, sources = subgraphs.edges, [], []
        for first, last in pairwise(subgraphs.starts.tolist()):
            inner_edges = slice(edges.starts[first], edges.starts[last])
            adjacency = np.zeros((last - first,) * 2)
            adjacency[edges.targets[inner_edges] - first, edges.sources[inner_edges] - first] = 1
            # These are the right singular vectors, at half the cost of an SVD.
            leading = np.linalg.eigh(adjacency.T @ adjacency)[1][:, -self.rank :]
            kept = adjacency @ leading @ leading.T >= 0.5 - 1e-9
            degrees.append(kept.sum(axis=1))
            sources.append((kept.nonzero()[1] + first).astype(np.uint32))
        filtered = Edges(offsets(np.concatenate(degrees)), np.concatenate(sources), edges.columns)
        return replace(subgraphs, edges=filtered)
