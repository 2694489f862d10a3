"""Links to a few particular nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints
from graphdoor.detection.scan.rules.base import Condition, Rule
from graphdoor.graph.graph import Graph, Sparse

MOST_TYPES = 8


class Relation(NamedTuple):
    """One way of being linked."""

    links: Sparse
    """A row for each node, with a 1 for each node that it is so linked to."""
    direction: str = ""
    """ "outgoing", "incoming" or nothing."""
    type_name: str = ""

    @property
    def edges(self) -> str:
        """Such as "outgoing pays edge"."""
        return " ".join(filter(None, (self.direction, self.type_name, "edge")))


def relations(graph: Graph) -> Iterator[Relation]:
    """Any link, and then the links of each direction and of each of the commonest types."""
    yield Relation(graph.adjacency)
    if (table := graph.edge_table) is None:
        return
    kinds = {"": table.pairs} if table.directed else {}
    if table.type is not None and np.count_nonzero(counts := np.bincount(table.type)) > 1:
        for code in np.argsort(-counts, kind="stable")[:MOST_TYPES]:
            kinds[table.type_names[code]] = table.pairs[table.type == code]
    for name, pairs in kinds.items():
        ends = pairs[pairs[:, 0] != pairs[:, 1]].T
        links = csr_array((np.ones(ends.shape[1], np.float32), tuple(ends)), graph.adjacency.shape)
        ways = {"outgoing": links, "incoming": links.T} if table.directed else {"": links + links.T}
        for direction, way in ways.items():
            yield Relation(csr_array(way.sign()), direction, name)


@dataclass(frozen=True, eq=False)
class Neighbours(Rule):
    nodes: Ints
    relation: Relation

    @property
    def hubs(self) -> Ints:
        return self.nodes

    def conditions(self, graph: Graph) -> list[Condition]:
        how = f" ({self.relation.edges})" * (self.relation.edges != "edge")
        links = self.relation.links[:, self.nodes].toarray() > 0
        return [
            Condition(f"node {name}", f"linked to node {name}{how}", 1, holds)
            for name, holds in zip(graph.ids[self.nodes].tolist(), links.T, strict=True)
        ]

    def planted(self, graph: Graph, nodes: Ints) -> Graph:
        return graph.with_edges_added(self._pairs(nodes), both_ways=not self.relation.direction)

    def erased(self, graph: Graph, nodes: Ints) -> Graph:
        return graph.with_edges_removed(self._pairs(nodes), both_ways=not self.relation.direction)

    def _pairs(self, nodes: Ints) -> Ints:
        pairs = np.column_stack(
            [np.repeat(nodes, len(self.nodes)), np.tile(self.nodes, len(nodes))]
        )
        return pairs[:, ::-1] if self.relation.direction == "incoming" else pairs
