"""OD, outlier detection (Zhang et al. 2024)."""

from typing import ClassVar

import numpy as np

from graphdoor.base.settings import Share
from graphdoor.defenses.base import Defense
from graphdoor.graph.graph import Graph
from graphdoor.models.autoencoder import reconstruction_errors


class OD(Defense):
    """In training, isolates the `share` of nodes that an autoencoder reconstructs worst."""

    name: ClassVar[str] = "od"

    share: Share = 0.03

    def on_training_graph(self, graph: Graph, rng: np.random.Generator) -> Graph:
        errors = reconstruction_errors(graph, np.arange(graph.num_nodes), rng)
        return graph.isolate(np.flatnonzero(errors > np.quantile(errors, 1 - self.share)))
