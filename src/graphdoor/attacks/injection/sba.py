"""SBA (Zhang et al. 2021), in the node-level form of Dai et al. (2023)."""

from typing import ClassVar

import numpy as np

from graphdoor.attacks.base import Trigger
from graphdoor.attacks.injection.base import Injection
from graphdoor.attacks.triggers import SubgraphTrigger
from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.settings.peers import SBASettings


class SBA(SBASettings, Injection):
    """Attaches the same random subgraph to every host. Nothing is trained."""

    name: ClassVar[str] = "sba"

    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        rng, size = stream(seed, "trigger"), self.trigger_size
        features = graph.scaled_features[graph.nodes(Role.UNLABELLED, Role.TRAIN, Role.VALIDATION)]
        if self.method == "sampled":
            rows = features[rng.integers(features.shape[0], size=size)].toarray()
        else:
            mean = features.mean(axis=0)
            variance = np.maximum((features * features).mean(axis=0) - mean**2, 0)
            rows = rng.normal(mean, np.sqrt(variance), (size, graph.num_features))
        return SubgraphTrigger.fixed(rows, rng.random(size * (size - 1) // 2) < 0.5)
