"""SBA (Zhang et al. 2021), in the node-level form of Dai et al. (2023)."""

from typing import ClassVar, Literal

import numpy as np

from graphdoor.attacks.base import Trigger
from graphdoor.attacks.injection.base import Injection
from graphdoor.attacks.triggers import SubgraphTrigger
from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.layout import Layout


class SBA(Injection):
    """Attaches the same random subgraph to every host. Nothing is trained."""

    name: ClassVar[str] = "sba"
    VARIANTS: ClassVar = {"SBA-Samp": {}, "SBA-Gen": {"method": "generated"}}

    method: Literal["sampled", "generated"] = "sampled"
    """Copy the new nodes' features from random nodes, or draw them from each column's Gaussian."""

    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        rng, size = stream(seed, "trigger"), self.trigger_size
        seen = graph.nodes(Role.UNLABELLED, Role.TRAIN, Role.VALIDATION)
        features = graph.scaled_features[seen]
        if self.method == "sampled":
            # The victim will normalise a copy as it does the original, so copy it as it is.
            features = graph.features[seen] if graph.normalise_rows else features
            rows = features[rng.integers(features.shape[0], size=size)].toarray()
        else:
            mean = features.mean(axis=0)
            variance = np.maximum((features * features).mean(axis=0) - mean**2, 0)
            rows = rng.normal(mean, np.sqrt(variance), (size, graph.num_features))
        links = rng.random(size * (size - 1) // 2) < 0.5
        trigger = SubgraphTrigger.fixed(rows, links, scaled=True)
        return SubgraphTrigger(trigger.weights | self.limits(graph), Layout.of(graph))
