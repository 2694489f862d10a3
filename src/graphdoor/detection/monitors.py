"""The three monitors that Section V-E of Krait's paper suggests, and does not run."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from graphdoor.base.arrays import Floats
from graphdoor.detection.base import Detector, Scores
from graphdoor.detection.representations import WithinClasses
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model

MOST_COMPARED = 5000


class ConfidenceMonitor(Detector):
    """Suspects the predictions that the model is surest of."""

    name: ClassVar[str] = "confidence"

    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        # float32 cannot tell confidences near 1 apart, so rank by the runner-up's probability.
        runner_up = np.sort(model.predict(graph, np.arange(graph.num_nodes)), axis=1)[:, -2]
        return Scores(-np.log(runner_up + 1e-38))


class DegreeMonitor(Detector):
    """Suspects a high mean degree: in the ego network, or else among a node and its neighbours."""

    name: ClassVar[str] = "degree"

    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        return Scores(model.degree(graph))


class EdgeClusterMonitor(WithinClasses):
    """Suspects embeddings that are far from their class's centre, and near to one another."""

    name: ClassVar[str] = "edge-cluster"

    neighbours: PositiveInt = 3

    def score_class(self, centred: Floats, seed: int) -> Floats:
        from sklearn.neighbors import NearestNeighbors

        distances = np.linalg.norm(centred, axis=1)
        outermost = centred[np.argsort(-distances)[:MOST_COMPARED]]
        search = NearestNeighbors(n_neighbors=min(self.neighbours + 1, len(outermost)))
        gaps = search.fit(outermost).kneighbors(centred)[0][:, -1]
        scores: Floats = distances / (gaps + gaps.mean() + 1e-12)
        return scores
