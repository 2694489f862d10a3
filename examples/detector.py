"""graphdoor run percba --data cora --detector examples/detector.py:CrowdedRows"""

import graphdoor as gd


class CrowdedRows(gd.Detector):
    """Suspects nodes with many features."""

    name = "crowded-rows"

    def score(self, graph, model, seed):
        counts = (graph.features >= 1).sum(axis=1)
        return gd.Scores(counts, [f"has {count} features" for count in counts])
