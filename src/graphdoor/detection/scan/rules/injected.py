"""A small subgraph of new nodes that hangs on each host."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import triu
from scipy.sparse.csgraph import breadth_first_order

from graphdoor.base.arrays import Ints
from graphdoor.detection.scan.rules.base import Condition, Rule
from graphdoor.graph.graph import Graph, Sparse

LARGEST_PIECE = 24


@dataclass(frozen=True, eq=False)
class Injected(Rule):
    is_told_by_words = False

    injected: Ints
    sign: str
    """What the injected nodes have in common."""
    rows: Sparse
    """The features of one host's injected nodes."""
    pairs: Ints
    """That piece's edges. The host is 0, and its nodes count from 1."""

    @classmethod
    def of(cls, graph: Graph, hosts: Ints, injected: Ints, sign: str) -> Self:
        """With the piece whose first row is nearest to the mean of all that touch a host."""
        firsts = np.intersect1d(graph.adjacency[hosts].indices, injected)
        rows = graph.scaled_features[firsts]
        first = firsts[np.argmin((rows * rows).sum(axis=1) - 2 * rows @ rows.mean(axis=0))]
        among = graph.adjacency[injected][:, injected]
        order = breadth_first_order(among, int(injected.searchsorted(first)))[0]
        host = np.intersect1d(graph.adjacency[[first]].indices, hosts)[0]
        piece = np.append(host, injected[order[:LARGEST_PIECE]])
        pairs = np.column_stack(triu(graph.adjacency[piece][:, piece]).nonzero())
        return cls(injected, sign, graph.features[piece[1:]], pairs)

    def conditions(self, graph: Graph) -> list[Condition]:
        holds = graph.adjacency[:, self.injected].sum(axis=1) > 0
        holds[self.injected] = False
        return [Condition("injected nodes", f"linked to {self.sign}", 1, holds)]

    def planted(self, graph: Graph, nodes: Ints) -> Graph:
        size = self.rows.shape[0]
        starts = graph.num_nodes - 1 + size * np.arange(len(nodes))
        pairs = np.where(self.pairs == 0, nodes[:, None, None], starts[:, None, None] + self.pairs)
        return graph.with_nodes(
            self.rows[np.tile(np.arange(size), len(nodes))], pairs.reshape(-1, 2)
        )
