"""graphdoor run percba --data cora --defense examples/defense.py:BlankCrowdedRows"""

import numpy as np
from scipy.sparse import diags_array

import graphdoor as gd


class BlankCrowdedRows(gd.Defense):
    """Ignores the features of any node that has far more of them than is usual."""

    name = "blank-crowded-rows"

    factor: float = 2.0

    def on_graph(self, graph, rng):
        counts = (graph.features >= 1).sum(axis=1)
        usual = counts <= self.factor * np.median(counts)
        return graph.replace(
            features=diags_array(usual.astype(np.float32)).tocsr() @ graph.features
        )


class ConfidencePenalty(gd.Defense):
    """Adds a loss that keeps the model from being very sure of its training labels."""

    name = "confidence-penalty"

    weight: float = 0.5

    def extra_loss(self, step):
        logs = step.logits[step.graph.nodes(gd.Role.TRAIN)].log_softmax(dim=1)
        return self.weight * (logs.exp() * logs).sum(dim=1).mean()
