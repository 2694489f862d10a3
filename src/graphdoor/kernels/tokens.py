"""The compiled loops that attach tokens to ego networks, and pool over them."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.kernels.jit import kernel
from graphdoor.kernels.rows import dot, load, prefetch, store


@kernel
def gather(table: Floats, nodes: Ints, out: Floats, n: int) -> None:
    """Copy the rows `table[nodes]`, which are `n` wide, into `out`."""
    for row in range(len(nodes)):
        prefetch(table, nodes[min(row + 4, len(nodes) - 1)], n)
        store(out, row, load(table, nodes[row], n))


@kernel
def attach(
    ego_starts: Ints,
    ego_nodes: Ints,
    ego_edge_starts: Ints,
    ego_sources: Ints,
    chosen: Ints,
    features: Floats,
    tokens: Floats,
    token_adjacency: Mask,
    cross_link: float,
    self_loops: bool,
    n: int,
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Batch the chosen ego networks into one graph, whose first rows are the shared tokens.

    A token sends to each node whose dot product with it reaches `cross_link`. Returns the nodes,
    then the edges and each ego network's member rows, both in CSR form.
    """
    count, rows, most_edges = len(tokens), np.int64(0), np.int64(0)
    for ego in chosen:
        rows += np.int64(ego_starts[ego + 1] - ego_starts[ego])
        edges = ego_edge_starts[ego_starts[ego + 1]] - ego_edge_starts[ego_starts[ego]]
        most_edges += np.int64(edges)
    nodes = np.empty(rows, np.uint32)
    starts = np.empty(count + rows + 1, np.uint32)
    sources = np.empty(most_edges + (count + rows) * (count + 1) + 1, np.uint32)
    member_starts = np.empty(len(chosen) + 1, np.uint32)
    members = np.empty(rows + count * len(chosen), np.uint32)
    starts[0] = member_starts[0] = edge = member = 0
    for row in range(count):
        for token in range(count):
            sources[edge] = token
            edge += token_adjacency[row, token]
        starts[row + 1] = edge
    row = count
    for index, ego in enumerate(chosen):
        for token in range(count):
            members[member] = token
            member += 1
        shift = row - np.int64(ego_starts[ego])
        for stored in range(ego_starts[ego], ego_starts[ego + 1]):
            nodes[row - count], members[member] = ego_nodes[stored], row
            prefetch(features, ego_nodes[min(stored + 2, len(ego_nodes) - 1)], n)
            feature = load(features, ego_nodes[stored], n)
            for token in range(count):
                if dot(feature, load(tokens, token, n)) >= np.float32(cross_link):
                    sources[np.uint32(edge)] = token
                    edge += 1
            for inner in range(ego_edge_starts[stored], ego_edge_starts[stored + 1]):
                sources[np.uint32(edge)] = ego_sources[inner] + shift
                edge += not (self_loops and ego_sources[inner] == stored)
            sources[edge] = row
            edge += self_loops
            row, member = row + 1, member + 1
            starts[row] = edge
        member_starts[index + 1] = member
    return nodes, starts, sources[:edge], member_starts, members


@kernel
def pool(
    starts: Ints,
    sources: Ints,
    member_starts: Ints,
    members: Ints,
    edge_values: Floats,
    member_values: Floats,
    backward: bool,
) -> None:
    """Add to each member its mean outgoing edge weight over the rows of its ego network.

    With `backward`, add the gradient in `member_values` to `edge_values` instead.
    """
    place = np.empty(len(starts) - 1, np.uint32)
    for ego in range(len(member_starts) - 1):
        first, last = member_starts[ego], member_starts[ego + 1]
        mean = np.float32(1) / np.float32(last - first)
        for member in range(first, last):
            place[members[member]] = member
        for member in range(first, last):
            for edge in range(starts[members[member]], starts[members[member] + 1]):
                if backward:
                    edge_values[edge] += mean * member_values[place[sources[edge]]]
                else:
                    member_values[place[sources[edge]]] += mean * edge_values[edge]
