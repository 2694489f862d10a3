"""Truncated SVD, which gives graphs with different features the same width."""

import numpy as np

from graphdoor.base.arrays import Floats
from graphdoor.base.cache import Arrays, cached
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.graph import Graph

MOST_ROWS = 100_000


def fit_projection(graph: Graph, dimensions: int) -> Floats:
    """Return the matrix V for which `features @ V` is U times S, padded if features are few.

    The padding is zeros, and each column's largest entry is positive. A graph of more than
    `MOST_ROWS` nodes is fitted on that many random rows.
    """

    def build() -> Arrays:
        from sklearn.utils.extmath import randomized_svd

        features = graph.scaled_features
        if graph.num_nodes > MOST_ROWS:
            rows = stream(0, "projection").choice(graph.num_nodes, MOST_ROWS, replace=False)
            features = features[rows]
        rank = min(dimensions, *features.shape)
        with single_threaded():
            directions = randomized_svd(features, rank, random_state=0)[2].T
        signs = np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(rank)])
        return {"projection": np.pad(directions * signs, ((0, 0), (0, dimensions - rank)))}

    return cached("projection", (graph.feature_digest, dimensions), build)["projection"]
