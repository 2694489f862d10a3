"""Ego networks, stored side by side in flat arrays. They never depend on labels."""

from dataclasses import dataclass

import numpy as np

from graphdoor import kernels
from graphdoor.base.arrays import Ints, Mask
from graphdoor.base.cache import Arrays, cached
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges, offsets


@dataclass(frozen=True)
class Egos:
    """A set of ego networks, of which `i` is the rows `starts[i]:starts[i + 1]`, centre first."""

    starts: Ints
    nodes: Ints
    """The node that each row stands for."""
    edges: Edges
    """The edges among the rows; none leaves its ego network."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    def thinned(self, rows: Mask, edges: Mask) -> "Egos":
        """Keep only the marked rows, and the marked edges among them."""
        kept = edges & rows.take(self.edges.targets) & rows.take(self.edges.sources)
        new_row = offsets(rows)
        edge_starts = offsets(kept).take(self.edges.starts)[np.append(rows, True)]
        sources = new_row.take(self.edges.sources[kept])
        pattern = Edges(edge_starts, sources, int(new_row[-1]))
        return Egos(new_row.take(self.starts), self.nodes[rows], pattern)


def ego_networks(edges: Edges, centres: Ints, hops: int, size: int) -> Egos:
    """Extract at most `size` nodes within `hops` of each centre, with the edges among them.

    Nearer nodes come first. Where a ring does not fit, a sample of it is taken that depends on
    the centre alone, so a node has the same ego network in every trial.
    """
    if len(centres) and not 0 <= np.min(centres) <= np.max(centres) < edges.rows:
        raise IndexError(f"Centres must be row numbers from 0 to {edges.rows - 1}")
    centres = np.asarray(centres, np.uint32)
    starts, nodes = kernels.egos.members(
        edges.starts, edges.sources, centres, hops, min(size, edges.rows)
    )
    return induced(edges, starts, nodes)


def induced(edges: Edges, starts: Ints, nodes: Ints) -> Egos:
    """Return the ego networks of the given members, with all the edges among them."""
    edge_starts, sources = kernels.egos.induced_edges(edges.starts, edges.sources, starts, nodes)
    return Egos(starts, nodes, Edges(edge_starts, sources, len(nodes)))


def cached_ego_networks(graph: Graph, centres: Ints, hops: int, size: int) -> Egos:
    """Call `ego_networks` through the disk cache."""

    def build() -> Arrays:
        egos = ego_networks(graph.edges, centres, hops, size)
        edges = {"edge_starts": egos.edges.starts, "sources": egos.edges.sources}
        return {"starts": egos.starts, "nodes": egos.nodes, **edges}

    arrays = cached("egos", (graph.structure_digest, centres, hops, size), build)
    edges = Edges(arrays["edge_starts"], arrays["sources"], len(arrays["nodes"]))
    return Egos(arrays["starts"], arrays["nodes"], edges)
