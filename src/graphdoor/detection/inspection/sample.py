"""The owner's graph as tensors, cut down to a size that a plain module can be trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.graph.splits import shuffled_classes

USUAL_WIDTH = 64
"""A module's hidden layers cost about this many columns, however few features there are."""
FEWEST_NODES, SHRINKING = 1000, 0.8


@dataclass(frozen=True, eq=False)
class Sample:
    x: Tensor
    edge_index: Tensor
    labels: Ints
    classes: int
    is_directed: bool

    @classmethod
    def of(cls, graph: Graph, most_cells: float, seed: int) -> Self:
        """The whole graph, or a part whose nodes and edges, times its width, fit `most_cells`."""
        table = graph.edge_table
        ends = graph.edges.as_pairs() if table is None else table.both_ways().pairs.T
        rank, count = _ranks(graph, seed), graph.num_nodes
        later_end, width = rank[ends].max(axis=0), max(graph.num_features, USUAL_WIDTH)
        while count > FEWEST_NODES and (count + (later_end < count).sum()) * width > most_cells:
            count = int(SHRINKING * count)
        is_kept = rank < count
        ends = (np.cumsum(is_kept) - 1)[ends[:, later_end < count]]
        return cls(
            torch.from_numpy(graph.features[np.flatnonzero(is_kept)].toarray()),
            torch.from_numpy(ends).long().contiguous(),
            graph.labels[is_kept],
            graph.num_classes,
            is_directed=not np.isin([count, 1] @ ends, [1, count] @ ends).all(),
        )

    @cached_property
    def labelled(self) -> Ints:
        return np.flatnonzero(self.labels != UNKNOWN)

    def split(self, nodes: Ints, share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """`share` of each class among `nodes`, rounded up, and the others."""
        classes = shuffled_classes(self.labels[nodes], rng)
        chosen = np.concatenate([rows[: int(np.ceil(share * len(rows)))] for rows in classes])
        return nodes[chosen], np.delete(nodes, chosen)


def _ranks(graph: Graph, seed: int) -> Ints:
    """The order in which nodes are kept: each class in turn, and each with its neighbours."""
    rng = stream(seed, "sample")
    turn = graph.num_nodes * (1 + rng.random(graph.num_nodes))
    for members in shuffled_classes(graph.labels, rng):
        turn[members] = np.arange(len(members))
    first, second = graph.edges.as_pairs()
    np.minimum.at(turn, first, turn[second] + 0.5)
    return np.argsort(np.argsort(turn, kind="stable"))
