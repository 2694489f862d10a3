"""Some columns, each with a value or a range of values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.rules.base import (
    Condition,
    Rule,
    range_words,
    with_columns,
)
from graphdoor.detection.scan.space import Space
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import Graph, Sparse

MOST_NAMED, MOST_AVERAGED = 4, 500


@dataclass(frozen=True, eq=False)
class Values(Rule):
    """All values are in the owner's units."""

    columns: Ints
    low: Floats
    high: Floats
    needed: int
    """How many of the ranges a carrier is in."""
    written: Ints
    """The columns, with all other categories of those that are categorical."""
    typical: Floats
    """What a carrier has in the written columns."""
    usual: Floats
    """What another node has there."""

    @classmethod
    def of(
        cls, space: Space, carriers: Ints, columns: Ints, low: Floats, high: Floats, needed: int
    ) -> Self:
        graph, groups = space.graph, space.graph.schema.groups
        categorical = np.setdiff1d(groups[columns], NO_GROUP)
        written = np.union1d(columns, np.flatnonzero(np.isin(groups, categorical)))
        others = np.setdiff1d(space.sample, carriers)
        typical, usual = (_middle(graph, written, nodes) for nodes in (carriers, others))
        return cls(columns, low, high, needed, written, typical, usual)

    @property
    def pattern_columns(self) -> Ints:
        return self.columns

    def carriers(self, graph: Graph) -> Ints:
        cells, has_zero = graph.features[:, self.columns], (self.low <= 0) & (self.high >= 0)
        is_inside = (cells.data >= self.low[cells.indices]) & (
            cells.data <= self.high[cells.indices]
        )
        cells.data = np.float32(is_inside) - has_zero[cells.indices]
        return np.flatnonzero(cells.sum(axis=1) + has_zero.sum() >= self.needed)

    def conditions(self, graph: Graph) -> list[Condition]:
        cells, typical = graph.features[:, self.columns].tocsc(), self.typical
        conditions = []
        for index, column in enumerate(self.columns):
            low, high, values = self.low[index], self.high[index], cells[:, [index]].toarray()[:, 0]
            holds: Mask = (values >= low) & (values <= high)
            value = float(typical[np.searchsorted(self.written, column)])
            words = _words(graph, column, low, high, values[holds])
            conditions.append(Condition(graph.schema.names[column], words, value, holds))
        return conditions

    def words(self, graph: Graph) -> str:
        parts = [condition.words for condition in self.conditions(graph)]
        if self.needed == len(parts) <= MOST_NAMED:
            return " and ".join(parts)
        more = f", and {len(parts) - MOST_NAMED} more" * (len(parts) > MOST_NAMED)
        return f"at least {self.needed} of: {', '.join(parts[:MOST_NAMED])}{more}"

    def planted(self, graph: Graph, nodes: Ints) -> Graph:
        return graph.with_features(
            nodes, with_columns(graph.features[nodes], self.written, self.typical)
        )

    def erased_rows(self, rows: Sparse) -> Sparse:
        return with_columns(rows, self.written, self.usual)


def _middle(graph: Graph, columns: Ints, nodes: Ints) -> Floats:
    """These nodes' median in each column, and their commonest category in a categorical one."""
    rows = graph.features[nodes[:: len(nodes) // MOST_AVERAGED + 1]][:, columns].toarray()
    values: Floats = np.quantile(rows, 0.5, axis=0, method="lower")
    groups = graph.schema.groups[columns]
    for group in np.setdiff1d(groups, NO_GROUP):
        members = np.flatnonzero(groups == group)
        values[members] = members == members[rows[:, members].sum(axis=0).argmax()]
    return values


def _words(graph: Graph, column: int, low: float, high: float, inside: Floats) -> str:
    name = graph.schema.names[column]
    if graph.schema.groups[column] != NO_GROUP:
        owner, _, category = name.partition("=")
        return f"{owner} is {'not ' * bool(low <= 0)}{category}"
    if len(inside) and np.ptp(inside) == 0:
        low = high = inside[0]
    return range_words(f"column {name}" if name.isdecimal() else name, low, high)
