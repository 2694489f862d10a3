"""Ranges of counts that describe a node's surroundings."""

from dataclasses import dataclass

from graphdoor.base.arrays import Floats
from graphdoor.detection.scan.rules.base import Condition, Rule, range_words
from graphdoor.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Structure(Rule):
    """It does not say which edges make the trigger, so only the hosts' labels can be removed."""

    names: list[str]
    measures: Floats
    """A row for each node, and a column for each name."""
    low: Floats
    high: Floats

    def conditions(self, graph: Graph) -> list[Condition]:
        conditions = []
        for name, values, low, high in zip(
            self.names, self.measures.T, self.low, self.high, strict=True
        ):
            holds = (values >= low) & (values <= high)
            value = float(sorted(values[holds])[holds.sum() // 2])
            conditions.append(Condition(name, range_words(name, low, high), value, holds))
        return conditions
