"""Ego networks, stored side by side in flat arrays. They never depend on labels."""

from dataclasses import dataclass

import numpy as np

from graphdoor.base.arrays import Ints, Mask
from graphdoor.base.cache import Arrays, cached
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges, offsets
from graphdoor.kernels.jit import kernel


@dataclass(frozen=True)
class Egos:
    """Ego network `i` is the rows `starts[i]:starts[i + 1]`, its centre first."""

    starts: Ints
    nodes: Ints
    """The node that each row stands for."""
    edges: Edges
    """Among rows; none leaves its ego network."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    def thinned(self, rows: Mask, edges: Mask) -> "Egos":
        """Only the marked rows, and the marked edges among them."""
        kept = edges & rows.take(self.edges.targets) & rows.take(self.edges.sources)
        new_row = offsets(rows)
        edge_starts = offsets(kept).take(self.edges.starts)[np.append(rows, True)]
        sources = new_row.take(self.edges.sources[kept])
        pattern = Edges(edge_starts, sources, int(new_row[-1]))
        return Egos(new_row.take(self.starts), self.nodes[rows], pattern)


def ego_networks(edges: Edges, centres: Ints, hops: int, size: int) -> Egos:
    """The nodes within `hops` of each centre, at most `size` of them, with the edges among them.

    Nearer nodes come first. Where a ring does not fit, a sample of it is taken that depends on
    the centre alone, so a node has the same ego network in every trial.
    """
    if len(centres) and not 0 <= np.min(centres) <= np.max(centres) < edges.rows:
        raise IndexError(f"Centres must be row numbers from 0 to {edges.rows - 1}")
    centres = np.asarray(centres, np.uint32)
    starts, nodes = _members(edges.starts, edges.sources, centres, hops, min(size, edges.rows))
    return induced(edges, starts, nodes)


def induced(edges: Edges, starts: Ints, nodes: Ints) -> Egos:
    """Ego networks of the given members, with all the edges among them."""
    edge_starts, sources = _induced_edges(edges.starts, edges.sources, starts, nodes)
    return Egos(starts, nodes, Edges(edge_starts, sources, len(nodes)))


def cached_ego_networks(graph: Graph, centres: Ints, hops: int, size: int) -> Egos:
    """`ego_networks`, through the disk cache."""

    def build() -> Arrays:
        egos = ego_networks(graph.edges, centres, hops, size)
        edges = {"edge_starts": egos.edges.starts, "sources": egos.edges.sources}
        return {"starts": egos.starts, "nodes": egos.nodes, **edges}

    arrays = cached("egos", (graph.structure_digest, centres, hops, size), build)
    edges = Edges(arrays["edge_starts"], arrays["sources"], len(arrays["nodes"]))
    return Egos(arrays["starts"], arrays["nodes"], edges)


@kernel
def _with_room(array: Ints, needed: int) -> Ints:
    if needed <= len(array):
        return array
    larger = np.empty(2 * needed, np.uint32)
    for at in range(len(array)):
        larger[at] = array[at]
    return larger


@kernel
def _members(starts: Ints, sources: Ints, centres: Ints, hops: int, size: int) -> tuple[Ints, Ints]:
    seen = np.zeros(len(starts) - 1, np.uint8)
    queue = np.empty(len(starts), np.uint32)
    ego_starts = np.zeros(len(centres) + 1, np.uint32)
    nodes: Ints = np.empty(len(centres) * min(size, 64), np.uint32)
    for ego in range(len(centres)):
        queue[0], seen[centres[ego]] = centres[ego], 1
        ring, found = 0, 1
        for _ in range(hops):
            if found >= size:
                break
            inner, ring = ring, found
            for at in range(inner, ring):
                for edge in range(starts[queue[at]], starts[queue[at] + 1]):
                    # Always write, then advance only if new: a branch here is unpredictable.
                    node = sources[edge]
                    queue[np.uint32(found)] = node
                    found += 1 - seen[node]
                    seen[node] = 1
        for at in range(found):
            seen[queue[at]] = 0
        state = np.uint64(centres[ego]) * np.uint64(0x9E3779B97F4A7C15)
        for at in range(ring, size if found > size else 0):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = at + np.int64(state >> np.uint64(33)) % (found - at)
            queue[at], queue[pick] = queue[pick], queue[at]
        first, count = ego_starts[ego], min(found, size)
        nodes = _with_room(nodes, first + count)
        for at in range(count):
            nodes[first + at] = queue[at]
        ego_starts[ego + 1] = first + count
    return ego_starts, nodes[: ego_starts[-1]]


@kernel
def _induced_edges(starts: Ints, sources: Ints, ego_starts: Ints, nodes: Ints) -> tuple[Ints, Ints]:
    row_after = np.zeros(len(starts) - 1, np.uint32)  # A node's latest row, plus 1.
    edge_starts = np.zeros(len(nodes) + 1, np.uint32)
    found: Ints = np.empty(8 * len(nodes), np.uint32)
    count = 0
    for ego in range(len(ego_starts) - 1):
        first, last = ego_starts[ego], ego_starts[ego + 1]
        size = np.int64(last) - first
        found = _with_room(found, count + size * size + 1)
        for row in range(first, last):
            row_after[nodes[row]] = row + 1
        for row in range(first, last):
            low, high = starts[nodes[row]], starts[nodes[row] + 1]
            if high - low < 24 * size:
                for edge in range(low, high):
                    after = row_after[sources[edge]]
                    found[np.uint32(count)] = after - 1
                    count += after > first
            else:  # A hub: look each member up in its sorted neighbours instead.
                for other in range(first, last):
                    at, span = np.int64(low), np.int64(high - low)
                    while span > 1:
                        half = span >> 1
                        at += half * (sources[np.uint32(at + half)] <= nodes[other])
                        span -= half
                    found[count] = other
                    count += sources[at] == nodes[other]
            edge_starts[row + 1] = count
    return edge_starts, found[:count]
