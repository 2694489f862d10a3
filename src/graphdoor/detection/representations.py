"""Detectors from image classification, which look for a second population within a class."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from graphdoor.base.arrays import Floats
from graphdoor.base.threads import single_threaded
from graphdoor.detection.base import Detector, Scores
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.victims.model import Model

FEWEST = 4


class WithinClasses(Detector):
    """A detector that scores each class's embeddings on their own.

    A node without a label counts as its predicted class.
    """

    looks_inside = True

    @abstractmethod
    def score_class(self, centred: Floats, seed: int) -> Floats:
        """Score the nodes of one class, given their mean-centred embeddings."""

    def score(self, graph: Graph, model: Model, seed: int) -> Scores:
        nodes, scores = np.arange(graph.num_nodes), np.zeros(graph.num_nodes)
        predicted, embeddings = (
            model.predict(graph, nodes).argmax(axis=1),
            model.embed(graph, nodes),
        )
        classes = np.where(graph.labels == UNKNOWN, predicted, graph.labels)
        with single_threaded():
            for label in np.unique(classes):
                members = embeddings[classes == label].astype(float)
                if len(np.unique(members, axis=0)) >= FEWEST:
                    scores[classes == label] = self.score_class(
                        members - members.mean(axis=0), seed
                    )
        return Scores(scores)


class SpectralSignatures(WithinClasses):
    """Scores the squared projection on the class's main direction (Tran et al. 2018)."""

    name: ClassVar[str] = "spectral"

    def score_class(self, centred: Floats, seed: int) -> Floats:
        return _principal(centred, 1)[:, 0] ** 2


class ActivationClustering(WithinClasses):
    """Suspects the smaller of a class's two clusters, the more so if tiny (Chen et al. 2018)."""

    name: ClassVar[str] = "activation-clustering"

    dimensions: PositiveInt = 10

    def score_class(self, centred: Floats, seed: int) -> Floats:
        from sklearn.cluster import KMeans

        clusters = KMeans(2, random_state=seed).fit_predict(_principal(centred, self.dimensions))
        shares: Floats = np.bincount(clusters)[clusters] / len(clusters)
        return np.where(shares < 0.5, 1 - shares, 0)


def _principal(centred: Floats, count: int) -> Floats:
    projected: Floats = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]
    return projected
