"""Eq. 4: a few feature columns, set to a high value."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import Graph

HIGH = 0.95


@dataclass(frozen=True)
class FeatureTrigger:
    columns: Ints
    values: Floats

    @classmethod
    def design(
        cls, graph: Graph, pattern: str, size: int, rng: np.random.Generator
    ) -> "FeatureTrigger":
        """`size` columns, each at the `HIGH` quantile of its non-zero values: 1 on binary data."""
        total = graph.num_features
        if pattern == "uniform":
            columns = np.arange(size) * total // size
        elif pattern == "dense":
            columns = np.arange(size) + rng.integers(total - size + 1)
        else:
            columns = np.sort(rng.choice(total, size, replace=False))
        by_column = graph.features[:, columns].tocsc()
        seen = np.split(by_column.data, by_column.indptr[1:-1])
        values = [
            np.quantile(column, HIGH, method="higher") if len(column) else 1 for column in seen
        ]
        return cls(columns, np.array(values, np.float32))

    def stamp(self, graph: Graph, nodes: Ints) -> Graph:
        """The graph with the trigger's columns of `nodes` overwritten."""
        features = graph.features.copy()
        on_node = np.repeat(np.isin(np.arange(graph.num_nodes), nodes), np.diff(features.indptr))
        features.data[on_node & np.isin(features.indices, self.columns, kind="table")] = 0
        cells = np.repeat(nodes, len(self.columns)), np.tile(self.columns, len(nodes))
        stamps = csr_array((np.tile(self.values, len(nodes)), cells), shape=features.shape)
        return graph.replace(features=csr_array(features + stamps))
