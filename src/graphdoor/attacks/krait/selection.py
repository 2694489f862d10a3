"""Algorithm 1: which training nodes to poison; and Appendix J's ideas for choosing better."""

from math import ceil

import numpy as np

from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import UNKNOWN, Graph, Role


def candidates(graph: Graph, label: int) -> Ints:
    """Return the training nodes of one class."""
    train = graph.nodes(Role.TRAIN)
    return np.extract(graph.labels[train] == label, train)


def host_count(graph: Graph, label: int, rate: float) -> int:
    """Return how many hosts a class gets: `rate` of its training and validation nodes.

    The paper has no validation set, so the nodes held out for ours count as training nodes.
    """
    known = graph.labels[graph.nodes(Role.TRAIN, Role.VALIDATION)]
    return ceil(round(rate * np.count_nonzero(known == label), 9))


def nearest_classes(classes: Classes, present: list[int]) -> Ints:
    """Assign each class a different target class, so that the pairs share the most edges."""
    from scipy.optimize import linear_sum_assignment

    links = np.array(classes.links, float)[np.ix_(present, present)]
    shares = links / np.maximum(links.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(shares, -np.inf)
    chosen: Ints = np.take(present, linear_sum_assignment(shares, maximize=True)[1])
    return chosen


def target_affinity(graph: Graph, targets: Ints) -> Floats:
    """Return the share of each node's labelled neighbours that are in its target class."""
    labels, neighbour_labels = graph.labels[graph.edges.targets], graph.labels[graph.edges.sources]
    counts = (
        np.bincount(graph.edges.targets, counted, graph.num_nodes)
        for counted in (neighbour_labels == targets[labels], neighbour_labels != UNKNOWN)
    )
    return next(counts) / np.maximum(next(counts), 1)


def select_hosts(
    graph: Graph,
    victims: Ints,
    rate: float,
    scores: Floats,
    max_degree: float,
    rng: np.random.Generator,
) -> Ints:
    """Choose in each victim class the highest `scores` among nodes of at most `max_degree`.

    The degree limit rises just as far as a class needs; ties fall at random.
    """
    hosts = []
    for label in victims:
        pool, count = rng.permutation(candidates(graph, label)), host_count(graph, label, rate)
        degrees = graph.degrees[pool]
        pool = pool[degrees <= max(max_degree, np.sort(degrees)[count - 1])]
        hosts.append(pool[np.argsort(-scores[pool], kind="stable")[:count]])
    return np.sort(np.concatenate(hosts))
