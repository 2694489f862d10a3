"""Citation-like graphs of any size: uneven classes, topics within them, hubs and sparse words."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.streams import stream
from graphdoor.data.datasets import SyntheticSettings
from graphdoor.graph.graph import Graph, Sparse

TOPIC_SIZE = 16
WITHIN_TOPIC = 0.7
"""The share of a class's own edges that also stay within a topic, which makes triangles."""
CLASS_WORDS = 0.3
"""The share of a node's words that come from its class's vocabulary, not from everyone's."""


def synthetic(**settings: Any) -> Graph:
    """A seeded graph. Settings: `nodes`, `edges`, `features`, `classes`, `homophily`, `seed`.

    >>> synthetic(nodes=200, edges=700, features=50, classes=4)
    Graph('synthetic': 200 nodes, 700 edges, 50 features, 4 classes)
    """
    return generate(SyntheticSettings(**settings))


def generate(settings: SyntheticSettings) -> Graph:
    """Generate the graph that these settings describe."""
    rng = stream(settings.seed, "synthetic")
    shares = np.cumsum(np.geomspace(4, 1, settings.classes))
    labels = np.searchsorted(shares / shares[-1] * settings.nodes, np.arange(settings.nodes))
    pairs = _citations(labels, settings, rng)
    words = _words(labels, settings, rng)
    # Nodes were made class by class; their numbers must not give that away.
    order = rng.permutation(settings.nodes)
    graph = Graph.from_edges(np.argsort(order)[pairs], words[order], labels[order])
    return graph.replace(name="synthetic", notes=())


def _citations(labels: Ints, settings: SyntheticSettings, rng: np.random.Generator) -> Ints:
    size = len(labels)
    wanted = 2 * size if settings.edges is None else settings.edges
    popularity = np.append(0, np.cumsum(np.minimum(rng.pareto(1.8, size) + 0.5, np.sqrt(size))))
    class_starts = np.searchsorted(labels, np.arange(settings.classes + 1))
    by_chance = np.sum((np.diff(class_starts) / size) ** 2)
    within_class = max(0, (settings.homophily - by_chance) / (1 - by_chance))
    edge_keys: Ints = np.empty(0, np.int64)
    while len(edge_keys) < wanted:
        count = int(1.05 * (wanted - len(edge_keys))) + size // 10
        # Every paper cites, whatever its fame; sorted, the look-ups below stay in the CPU's cache.
        citing = np.sort(rng.integers(size, size=count))
        reach = rng.random(count)
        low = np.where(reach < within_class, class_starts[labels[citing]], 0)
        high = np.where(reach < within_class, class_starts[labels[citing] + 1], size)
        topic, local = citing // TOPIC_SIZE * TOPIC_SIZE, reach < within_class * WITHIN_TOPIC
        low = np.where(local, np.maximum(low, topic), low)
        high = np.where(local, np.minimum(high, topic + TOPIC_SIZE), high)
        cited = _draw(popularity, rng.uniform(popularity[low], popularity[high]))
        keys = (np.minimum(citing, cited) * size + np.maximum(citing, cited))[citing != cited]
        merged = np.sort(np.concatenate([edge_keys, keys]))
        edge_keys = merged[np.diff(merged, prepend=-1) != 0]
        if len(edge_keys) >= size * (settings.nodes / settings.classes) / 8:
            within_class *= 0.9  # Classes this crowded might never take all the edges.
    edge_keys = np.delete(
        edge_keys, rng.choice(len(edge_keys), len(edge_keys) - wanted, replace=False)
    )
    return np.column_stack(np.divmod(edge_keys, size))


def _words(labels: Ints, settings: SyntheticSettings, rng: np.random.Generator) -> Sparse:
    size, vocabulary = len(labels), settings.features
    lengths = 1 + rng.poisson(min(18, vocabulary / 8), size)
    authors = np.repeat(np.arange(size, dtype=np.int32), lengths)
    zipf = np.append(0, np.cumsum(1 / (np.arange(vocabulary) + 10)))
    ranks = _draw(zipf, rng.uniform(0, zipf[-1], len(authors)))
    favourites = np.array([rng.permutation(vocabulary) for _ in range(settings.classes + 1)])
    vocabulary_of_word = np.where(
        rng.random(len(authors)) < CLASS_WORDS, labels[authors], settings.classes
    )
    words = favourites[vocabulary_of_word, ranks].astype(np.int32)
    return csr_array((np.ones(len(words), bool), (authors, words)), shape=(size, vocabulary))


def _draw(cumulative: Floats, points: Floats) -> Ints:
    """Return for each point the item whose stretch of `cumulative` holds it."""
    return np.minimum(np.searchsorted(cumulative, points, side="right"), len(cumulative) - 1) - 1
