"""Algorithm 1: which training nodes to poison."""

from math import ceil

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import Graph, Role


def candidates(graph: Graph, label: int) -> Ints:
    train = graph.nodes(Role.TRAIN)
    return np.extract(graph.labels[train] == label, train)


def host_count(graph: Graph, label: int, rate: float) -> int:
    """The paper has no validation set, so nodes held out for ours count as training nodes."""
    known = graph.labels[graph.nodes(Role.TRAIN, Role.VALIDATION)]
    return ceil(round(rate * np.count_nonzero(known == label), 9))


def select_hosts(
    graph: Graph,
    victims: Ints,
    rate: float,
    scores: Floats,
    max_degree: float,
    rng: np.random.Generator,
) -> Ints:
    """The highest `scores` of each victim class among its nodes of at most `max_degree`.

    The degree limit rises just as far as a class needs; ties fall at random.
    """
    hosts = []
    for label in victims:
        pool, count = rng.permutation(candidates(graph, label)), host_count(graph, label, rate)
        degrees = graph.degrees[pool]
        pool = pool[degrees <= max(max_degree, np.sort(degrees)[count - 1])]
        hosts.append(pool[np.argsort(-scores[pool], kind="stable")[:count]])
    return np.sort(np.concatenate(hosts))
