"""What the attacks that inject nodes share."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from graphdoor.attacks.base import Power, Trigger
from graphdoor.attacks.dirty_label import DirtyLabelAttack
from graphdoor.attacks.patterns import ColumnNames, controlled_columns
from graphdoor.attacks.triggers import SubgraphTrigger
from graphdoor.base.arrays import Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.victims.base import Victim

if TYPE_CHECKING:
    from graphdoor.attacks.injection.trainer import Trainer


class Injection(DirtyLabelAttack):
    """Attaches a few new nodes to each host."""

    trigger_size: Annotated[int, Field(ge=1, le=100)] = 3
    """New nodes for each host."""
    columns: ColumnNames = None
    """The columns that the attacker controls, by default all. New nodes copy the others."""

    @property
    def powers(self) -> frozenset[Power]:
        return frozenset({"edges", "labels", "nodes"})

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        super().check(graph, pipeline, targets)
        self.limits(graph)

    def limits(self, graph: Graph) -> Named:
        """Return the weights that keep `generate` within the controlled columns."""
        if not self.columns:
            return {}
        is_controlled = np.isin(range(graph.num_features), controlled_columns(graph, self.columns))
        return {"controlled": is_controlled.astype(np.float32)}


class Generated(Injection):
    """An injection attack that trains a trigger generator against a surrogate GCN."""

    generator_epochs: PositiveInt = 400
    """Epochs of the trigger generator and its surrogate."""
    generator_width: PositiveInt = 64
    """Width of the generator's hidden layer. The authors' is the number of features."""
    generator_lr: PositiveFloat = 0.01
    """The learning rate of all the attacker's networks."""

    @abstractmethod
    def train(self, trainer: "Trainer") -> Named:
        """Train the generator, and return its weights."""

    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        def build() -> Named:
            from graphdoor.attacks.injection.trainer import Plan, Trainer

            sizes = self.trigger_size, self.generator_width, self.generator_lr
            plan = Plan(*sizes, self.candidates(graph), self.limits(graph), bool(self.host_classes))
            with single_threaded():
                return self.train(Trainer(plan, graph, hosts, target, stream(seed, "generator")))

        key = self.describe(), graph.digest, hosts, target, seed
        weights = cached("generator", key, build) if self.is_built_in else build()
        return SubgraphTrigger(weights | self.limits(graph), Layout.of(graph))

    def shortened(self) -> Self:
        return self.replace(generator_epochs=max(1, self.generator_epochs // 10))
