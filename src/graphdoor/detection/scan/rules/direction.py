"""A shift of the dense columns along one direction."""

from dataclasses import dataclass

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.rules.base import Condition, Rule, with_columns
from graphdoor.graph.graph import Graph, Sparse

MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Direction(Rule):
    """A row's position is `(row - centre) @ weights`: 0 for a usual row, 1 for a carrier."""

    is_told_by_words = False

    columns: Ints
    centre: Floats
    weights: Floats
    least: float
    """The position from which a row is a carrier."""
    shift: Floats
    """From a usual row to a carrier, less the part that tells the classes apart."""
    length: float
    """The length that all rows have, or 0 if they differ."""

    def carriers(self, graph: Graph) -> Ints:
        return np.flatnonzero(self._positions(graph.features) >= self.least)

    def conditions(self, graph: Graph) -> list[Condition]:
        leading = np.argsort(-abs(self.weights * self.shift))[:MOST_NAMED]
        names = ", ".join(
            ("high " if self.shift[index] > 0 else "low ") + graph.schema.names[self.columns[index]]
            for index in leading
        )
        words = f"shifted along one direction of {len(self.columns)} columns (most of all {names})"
        return [Condition("direction", words, 1, self._positions(graph.features) >= self.least)]

    def planted(self, graph: Graph, nodes: Ints) -> Graph:
        return graph.with_features(nodes, self._moved(graph.features[nodes], 1))

    def erased_rows(self, rows: Sparse) -> Sparse:
        return self._moved(rows, 0)

    def _positions(self, rows: Sparse) -> Floats:
        weights = np.zeros(rows.shape[1])
        weights[self.columns] = self.weights
        positions: Floats = rows @ weights - self.centre @ self.weights
        return positions

    def _moved(self, rows: Sparse, position: float) -> Sparse:
        moved = rows[:, self.columns].toarray() + np.outer(
            position - self._positions(rows), self.shift
        )
        if self.length:
            moved *= self.length / np.maximum(np.linalg.norm(moved, axis=1, keepdims=True), 1e-12)
        return with_columns(rows, self.columns, moved)
