"""The plainest backdoor, after BadNets (Gu et al. 2017): fixed features and flipped labels."""

from typing import ClassVar

from pydantic import PositiveInt

from graphdoor.attacks.base import Power, Trigger
from graphdoor.attacks.dirty_label import DirtyLabelAttack
from graphdoor.attacks.patterns import (
    ColumnNames,
    controlled_columns,
    design_trigger,
    whole_columns,
)
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Victim

USUAL_SIZE = 20


class FeatureAttack(DirtyLabelAttack):
    """Sets some random columns of its hosts to a high value."""

    name: ClassVar[str] = "feature"
    VARIANTS: ClassVar = {"Feature": {}}

    trigger_size: PositiveInt | None = None
    """Columns in the trigger. By default 20, or half of the columns if that is fewer."""
    columns: ColumnNames = None
    """The columns that the attacker controls, by name or position. By default all."""

    @property
    def powers(self) -> frozenset[Power]:
        return frozenset({"features", "labels"})

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        super().check(graph, pipeline, targets)
        if (self.trigger_size or 0) > self._width(graph):
            raise GraphdoorError(f"There are {self._width(graph)} columns; lower the trigger size.")

    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        size = self.trigger_size or max(1, min(USUAL_SIZE, self._width(graph) // 2))
        controlled = controlled_columns(graph, self.columns)
        return design_trigger(graph, controlled, "random", size, stream(seed, "trigger"))

    def _width(self, graph: Graph) -> int:
        return len(whole_columns(graph, controlled_columns(graph, self.columns)))
