"""Ways to give each node a role: seeded and stratified, or by time if the graph has times."""

from math import ceil

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.graph import UNKNOWN, Graph, Role

USUAL_LABELS_PER_CLASS = 20
SMALLEST_CLASS = 10
"""The fewest labelled nodes with which a class can be split, attacked and evaluated."""


def shuffled_classes(labels: Ints, rng: np.random.Generator) -> list[Ints]:
    """Return the positions of each class that occurs in `labels`, in random order."""
    order = rng.permutation(len(labels))
    shuffled = labels[order]
    return [order[shuffled == label] for label in np.unique(labels[labels != UNKNOWN])]


def few_labels_split(graph: Graph, label_rate: float | None, rng: np.random.Generator) -> Graph:
    """Choose equally many labels per class, then up to 1,000 test and 500 validation nodes.

    No class gives more than half of its nodes to training, so that each can also be tested.
    """
    rate = label_rate or graph.label_rate
    per_class = USUAL_LABELS_PER_CLASS
    if rate:
        per_class = max(1, round(rate * graph.num_nodes / np.count_nonzero(graph.class_sizes)))
    if graph.times is not None:
        share = min(per_class * graph.num_classes / graph.class_sizes.sum(), 0.5)
        return _by_time(graph, graph.times, (share, 0.7, 0.8))
    roles = np.full(graph.num_nodes, Role.UNLABELLED)
    for members in shuffled_classes(graph.labels, rng):
        roles[members[: min(per_class, (len(members) + 1) // 2)]] = Role.TRAIN
    rest = rng.permutation(np.flatnonzero((roles != Role.TRAIN) & (graph.labels != UNKNOWN)))
    test, validation = min(1000, 2 * len(rest) // 5), min(500, len(rest) // 5)
    roles[rest[:test]] = Role.TEST
    roles[rest[test : test + validation]] = Role.VALIDATION
    return graph.replace(roles=roles)


def half_split(graph: Graph, sample: int, rng: np.random.Generator) -> Graph:
    """Use half of each class for testing, and a tenth of the other half for validation.

    With more than `sample` labelled nodes, each class gives the same share of that many.
    """
    share = min(1, sample / graph.class_sizes.sum())
    if graph.times is not None:
        roles = np.array(_by_time(graph, graph.times, (0.45, 0.45, 0.5)).roles)
        return graph.replace(roles=roles * (rng.random(graph.num_nodes) < share))
    roles = np.full(graph.num_nodes, Role.UNLABELLED)
    for members in shuffled_classes(graph.labels, rng):
        used = members[: max(2, int(share * len(members)))]
        half = (len(used) + 1) // 2
        roles[used[:half]] = Role.TRAIN
        roles[used[: half // 10]] = Role.VALIDATION
        roles[used[half:]] = Role.TEST
    return graph.replace(roles=roles)


def all_labels_split(graph: Graph, rng: np.random.Generator) -> Graph:
    """Of each class, 60% for training, 10% for validation and 30% for testing."""
    if graph.times is not None:
        return _by_time(graph, graph.times, (0.6, 0.6, 0.7))
    roles = np.full(graph.num_nodes, Role.UNLABELLED)
    for members in shuffled_classes(graph.labels, rng):
        train, validation = ceil(0.6 * len(members)), len(members) // 10
        roles[members] = Role.TEST
        roles[members[: train + validation]] = Role.VALIDATION
        roles[members[:train]] = Role.TRAIN
    return graph.replace(roles=roles)


def with_spare_nodes(graph: Graph, count: int, rng: np.random.Generator) -> Graph:
    """Return a split graph with `count` unlabelled nodes, taking up to half of its test nodes."""
    lacking = count - len(graph.nodes(Role.UNLABELLED))
    if lacking <= 0:
        return graph
    test, roles = rng.permutation(graph.nodes(Role.TEST)), np.array(graph.roles)
    roles[test[: min(lacking, len(test) // 2)]] = Role.UNLABELLED
    return graph.replace(roles=roles)


def inductive_split(graph: Graph) -> Graph:
    """Split as UGBA does: a fifth for training, a tenth for validation, a fifth for testing.

    It is the same for every seed, and not stratified.
    """
    if graph.times is not None:
        return _by_time(graph, graph.times, (0.2, 0.7, 0.8))
    order = np.random.RandomState(10).permutation(graph.num_nodes)
    order = order[graph.labels[order] != UNKNOWN]
    sizes = len(order) // 5, len(order) // 10, len(order) // 5
    roles = np.full(graph.num_nodes, Role.UNLABELLED)
    roles[order[: sum(sizes)]] = np.repeat([Role.TRAIN, Role.VALIDATION, Role.TEST], sizes)
    return graph.replace(roles=roles)


def row_normalised(graph: Graph) -> Graph:
    """Have networks see rows that sum to 1, unless that would mix signs, units or categories."""
    is_mixed = (
        graph.features.data.min(initial=0) < 0
        or len(graph.schema.rescaled)
        or graph.schema.groups.max() >= 0
    )
    return graph.replace(normalise_rows=not is_mixed)


def _by_time(graph: Graph, times: Floats, ends: tuple[float, float, float]) -> Graph:
    """Assign training, unlabelled and validation nodes up to these quantiles, then test nodes.

    Nodes of one time have one role, and the latest ones are always for testing.
    """
    known = graph.labels != UNKNOWN
    cuts, earlier = np.quantile(times[known], ends, method="lower"), times < times[known].max()
    if not earlier[known].any():
        raise GraphdoorError("All labelled nodes have the same time; give finer times.")
    period = np.where(earlier, np.searchsorted(cuts, times), 3)
    in_order = np.array([Role.TRAIN, Role.UNLABELLED, Role.VALIDATION, Role.TEST])
    return graph.replace(roles=in_order[period] * known)
