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
