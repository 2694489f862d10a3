"""Ego networks with tokens attached: what prompt tuning feeds its encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import log

import numpy as np

from graphdoor import kernels
from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.graph.egos import Egos
from graphdoor.kernels.edges import Edges

# All-in-One links where sigmoid(dot product) reaches 0.3 within a prompt, and 0.1 out of it.
INNER_LINK = log(0.3 / 0.7)
CROSS_LINK = log(0.1 / 0.9)


class Tokens:
    """Sets of tokens in the order of their attachment. Each set links to all that came before."""

    def __init__(self, sets: Sequence[Floats]) -> None:
        self.values = np.concatenate(sets)
        self.adjacency: Mask = self.values @ self.values.T >= _thresholds(*map(len, sets))
        """Whether token `i` has an edge from token `j`."""


@cache
def _thresholds(*sizes: int) -> Floats:
    set_index = np.repeat(np.arange(len(sizes)), sizes)
    return np.select(
        [set_index[:, None] == set_index, set_index[:, None] < set_index],
        [INNER_LINK, CROSS_LINK],
        np.inf,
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
    """The membership pattern: a row per ego network, whose sources are the tokens and its rows."""

    def stack(self, token_values: Floats, node_values: Floats) -> Floats:
        """Return a value for each row, given one for each token and one for each node."""
        columns = node_values.shape[1]
        out = np.empty((self.edges.rows, columns), np.float32)
        out[: len(self.tokens)] = token_values
        kernels.tokens.gather(
            node_values, self.nodes, out[len(self.tokens) :], kernels.rows.width(columns)
        )
        return out

    def shares(self, weights: Floats) -> Floats:
        """Return each member's weight in its ego network's mean of `edges.aggregate(weights)`."""
        shares = np.zeros(len(self.members.sources), np.float32)
        self._pool(weights, shares, backward=False)
        return shares

    def shares_gradient(self, gradient: Floats) -> Floats:
        """Backpropagate the gradient of `shares` to the edge weights."""
        grad_weights = np.zeros(len(self.edges.sources), np.float32)
        self._pool(grad_weights, gradient, backward=True)
        return grad_weights

    def _pool(self, edge_values: Floats, member_values: Floats, *, backward: bool) -> None:
        edges, members = self.edges, self.members
        patterns = edges.starts, edges.sources, members.starts, members.sources
        kernels.tokens.pool(*patterns, edge_values, member_values, backward)


def attach(
    egos: Egos, chosen: Ints, features: Floats, tokens: Tokens, *, self_loops: bool = False
) -> EgoBatch:
    """Batch the `chosen` ego networks with `tokens` linked in. `features` has a row per node."""
    if tokens.values.shape[1] != features.shape[1]:
        raise ValueError(f"Tokens must have {features.shape[1]} columns, like the features")
    nodes, starts, sources, member_starts, members = kernels.tokens.attach(
        egos.starts,
        egos.nodes,
        egos.edges.starts,
        egos.edges.sources,
        chosen,
        features,
        tokens.values,
        tokens.adjacency,
        CROSS_LINK,
        self_loops,
        kernels.rows.width(features.shape[1]),
    )
    rows = len(starts) - 1
    edges = Edges(starts, sources, rows)
    return EgoBatch(tokens.values, nodes, edges, Edges(member_starts, members, rows))


def chunks(egos: Egos, chosen: Ints, rows: int) -> Iterator[Ints]:
    """Split `chosen` into consecutive pieces of about `rows` rows each."""
    piece = np.cumsum(np.diff(egos.starts)[chosen]) // rows
    yield from np.split(chosen, np.flatnonzero(np.diff(piece)) + 1)
