"""What the attacks that inject nodes share."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from graphdoor.attacks.base import Power, Trigger
from graphdoor.attacks.flipping import Flipping
from graphdoor.attacks.triggers import SubgraphTrigger
from graphdoor.base.arrays import Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph
from graphdoor.settings.peers import GeneratorSettings, InjectionSettings

if TYPE_CHECKING:
    from graphdoor.attacks.injection.trainer import Trainer


class Injection(InjectionSettings, Flipping):
    @property
    def powers(self) -> frozenset[Power]:
        return frozenset({"edges", "labels", "nodes"})


class Generated(GeneratorSettings, Injection):
    """Its trigger comes from a generator, which it trains against a surrogate GCN."""

    @abstractmethod
    def train(self, trainer: "Trainer") -> Named:
        """The generator's weights."""

    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        def build() -> Named:
            from graphdoor.attacks.injection.trainer import Trainer

            with single_threaded(with_torch=True):
                return self.train(Trainer(self, graph, hosts, target, stream(seed, "generator")))

        key = self.describe(), graph.digest, hosts, target, seed
        return SubgraphTrigger(cached("generator", key, build) if self.is_built_in else build())
