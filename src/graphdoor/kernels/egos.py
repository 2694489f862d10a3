"""The compiled loops that extract ego networks."""

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.kernels.jit import kernel


@kernel
def _with_room(array: Ints, needed: int) -> Ints:
    if needed <= len(array):
        return array
    larger = np.empty(2 * needed, np.uint32)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger


@kernel
def members(starts: Ints, sources: Ints, centres: Ints, hops: int, size: int) -> tuple[Ints, Ints]:
    """Return the offsets and nodes of each centre's ego network, found breadth first.

    The outermost ring is sampled, in a way fixed by the centre, to keep at most `size` nodes.
    """
    seen = np.zeros(len(starts) - 1, np.uint8)
    queue = np.empty(len(starts), np.uint32)
    ego_starts = np.zeros(len(centres) + 1, np.uint32)
    nodes: Ints = np.empty(len(centres) * min(size, 64), np.uint32)
    for ego in range(len(centres)):
        queue[0], seen[centres[ego]] = centres[ego], 1
        ring, reached = 0, 1
        for _ in range(hops):
            if reached >= size:
                break
            inner, ring = ring, reached
            for index in range(inner, ring):
                for edge in range(starts[queue[index]], starts[queue[index] + 1]):
                    # Always write, then advance only if new: a branch here is unpredictable.
                    node = sources[edge]
                    queue[np.uint32(reached)] = node
                    reached += 1 - seen[node]
                    seen[node] = 1
        for index in range(reached):
            seen[queue[index]] = 0
        state = np.uint64(centres[ego]) * np.uint64(0x9E3779B97F4A7C15)
        for index in range(ring, size if reached > size else 0):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = index + np.int64(state >> np.uint64(33)) % (reached - index)
            queue[index], queue[pick] = queue[pick], queue[index]
        first, count = ego_starts[ego], min(reached, size)
        nodes = _with_room(nodes, first + count)
        for index in range(count):
            nodes[first + index] = queue[index]
        ego_starts[ego + 1] = first + count
    return ego_starts, nodes[: ego_starts[-1]]


@kernel
def induced_edges(starts: Ints, sources: Ints, ego_starts: Ints, nodes: Ints) -> tuple[Ints, Ints]:
    """Return in CSR form the edges inside each ego network, as indices into `nodes`."""
    row_after = np.zeros(len(starts) - 1, np.uint32)  # A node's latest row, plus 1.
    edge_starts = np.zeros(len(nodes) + 1, np.uint32)
    ego_sources: Ints = np.empty(8 * len(nodes), np.uint32)
    count = 0
    for ego in range(len(ego_starts) - 1):
        first, last = ego_starts[ego], ego_starts[ego + 1]
        size = np.int64(last) - first
        ego_sources = _with_room(ego_sources, count + size * size + 1)
        for row in range(first, last):
            row_after[nodes[row]] = row + 1
        for row in range(first, last):
            low, high = starts[nodes[row]], starts[nodes[row] + 1]
            if high - low < 24 * size:
                for edge in range(low, high):
                    after = row_after[sources[edge]]
                    ego_sources[np.uint32(count)] = after - 1
                    count += after > first
            else:  # A hub: look each member up in its sorted neighbours instead.
                for other in range(first, last):
                    index, span = np.int64(low), np.int64(high - low)
                    while span > 1:
                        half = span >> 1
                        index += half * (sources[np.uint32(index + half)] <= nodes[other])
                        span -= half
                    ego_sources[count] = other
                    count += sources[index] == nodes[other]
            edge_starts[row + 1] = count
    return edge_starts, ego_sources[:count]
