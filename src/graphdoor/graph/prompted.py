"""Ego networks with tokens attached: what prompt tuning feeds its encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import log

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.graph.egos import Egos
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.jit import kernel
from graphdoor.kernels.rows import dot, load, prefetch, store, width

# All-in-One links where sigmoid(dot product) reaches 0.3 within a prompt, and 0.1 out of it.
INNER_LINK = log(0.3 / 0.7)
CROSS_LINK = log(0.1 / 0.9)


class Tokens:
    """Sets of tokens in the order of their attachment. Each set links to all that came before."""

    def __init__(self, sets: Sequence[Floats]) -> None:
        self.values = np.concatenate(sets)
        self.hears: Mask = self.values @ self.values.T >= _thresholds(*map(len, sets))
        """Whether token `i` has an edge from token `j`."""


@cache
def _thresholds(*sizes: int) -> Floats:
    turn = np.repeat(np.arange(len(sizes)), sizes)
    return np.select(
        [turn[:, None] == turn, turn[:, None] < turn], [INNER_LINK, CROSS_LINK], np.inf
    )


@dataclass(frozen=True)
class EgoBatch:
    """One graph of the tokens and then the rows of several ego networks.

    No edge runs from a node to a token, so the tokens' states are the same in every ego network,
    and one copy of them serves the whole batch.
    """

    tokens: Floats
    nodes: Ints
    """The node that each row after the tokens stands for."""
    edges: Edges
    members: Edges
    """One row per ego network, which hears from the tokens and from its own rows."""

    def stack(self, of_tokens: Floats, of_nodes: Floats) -> Floats:
        """A value for each row, from one for each token and one for each node."""
        columns = of_nodes.shape[1]
        out = np.empty((self.edges.rows, columns), np.float32)
        out[: len(self.tokens)] = of_tokens
        _gather(of_nodes, self.nodes, out[len(self.tokens) :], width(columns))
        return out

    def shares(self, weights: Floats) -> Floats:
        """Each member's weight in the mean, over its ego network, of `edges.aggregate(weights)`."""
        shares = np.zeros(len(self.members.sources), np.float32)
        self._pool(weights, shares, backward=False)
        return shares

    def shares_gradient(self, gradient: Floats) -> Floats:
        """The gradient of the weights, from that of `shares`."""
        of_weights = np.zeros(len(self.edges.sources), np.float32)
        self._pool(of_weights, gradient, backward=True)
        return of_weights

    def _pool(self, of_edges: Floats, of_members: Floats, *, backward: bool) -> None:
        edges, members = self.edges, self.members
        patterns = edges.starts, edges.sources, members.starts, members.sources
        _pool(*patterns, of_edges, of_members, backward)


def attach(
    egos: Egos, chosen: Ints, features: Floats, tokens: Tokens, *, self_loops: bool = False
) -> EgoBatch:
    """The `chosen` ego networks with `tokens` linked in. `features` has a row for each node."""
    if tokens.values.shape[1] != features.shape[1]:
        raise ValueError(f"Tokens must have {features.shape[1]} columns, like the features")
    nodes, starts, sources, member_starts, members = _attach(
        egos.starts,
        egos.nodes,
        egos.edges.starts,
        egos.edges.sources,
        chosen,
        features,
        tokens.values,
        tokens.hears,
        self_loops,
        width(features.shape[1]),
    )
    rows = len(starts) - 1
    edges = Edges(starts, sources, rows)
    return EgoBatch(tokens.values, nodes, edges, Edges(member_starts, members, rows))


def chunks(egos: Egos, chosen: Ints, rows: int) -> Iterator[Ints]:
    """`chosen` in consecutive pieces of about `rows` rows each."""
    piece = np.cumsum(np.diff(egos.starts)[chosen]) // rows
    yield from np.split(chosen, np.flatnonzero(np.diff(piece)) + 1)


@kernel
def _gather(table: Floats, nodes: Ints, out: Floats, n: int) -> None:
    for row in range(len(nodes)):
        prefetch(table, nodes[min(row + 4, len(nodes) - 1)], n)
        store(out, row, load(table, nodes[row], n))


@kernel
def _attach(
    ego_starts: Ints,
    ego_nodes: Ints,
    ego_edge_starts: Ints,
    ego_sources: Ints,
    chosen: Ints,
    features: Floats,
    tokens: Floats,
    hears: Mask,
    self_loops: bool,
    n: int,
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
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
            edge += hears[row, token]
        starts[row + 1] = edge
    row = count
    for at, ego in enumerate(chosen):
        for token in range(count):
            members[member] = token
            member += 1
        shift = row - np.int64(ego_starts[ego])
        for stored in range(ego_starts[ego], ego_starts[ego + 1]):
            nodes[row - count], members[member] = ego_nodes[stored], row
            prefetch(features, ego_nodes[min(stored + 2, len(ego_nodes) - 1)], n)
            feature = load(features, ego_nodes[stored], n)
            for token in range(count):
                if dot(feature, load(tokens, token, n)) >= np.float32(CROSS_LINK):
                    sources[np.uint32(edge)] = token
                    edge += 1
            for inner in range(ego_edge_starts[stored], ego_edge_starts[stored + 1]):
                sources[np.uint32(edge)] = ego_sources[inner] + shift
                edge += not (self_loops and ego_sources[inner] == stored)
            sources[edge] = row
            edge += self_loops
            row, member = row + 1, member + 1
            starts[row] = edge
        member_starts[at + 1] = member
    return nodes, starts, sources[:edge], member_starts, members


@kernel
def _pool(
    starts: Ints,
    sources: Ints,
    member_starts: Ints,
    members: Ints,
    of_edges: Floats,
    of_members: Floats,
    backward: bool,
) -> None:
    place = np.empty(len(starts) - 1, np.uint32)
    for ego in range(len(member_starts) - 1):
        first, last = member_starts[ego], member_starts[ego + 1]
        mean = np.float32(1) / np.float32(last - first)
        for member in range(first, last):
            place[members[member]] = member
        for member in range(first, last):
            for edge in range(starts[members[member]], starts[members[member] + 1]):
                if backward:
                    of_edges[edge] += mean * of_members[place[sources[edge]]]
                else:
                    of_members[place[sources[edge]]] += mean * of_edges[edge]
