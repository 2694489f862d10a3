"""Telling a stamped pattern from an honest topic or template, without training."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.items import CARRIED, FEWEST, Items
from graphdoor.detection.scan.trusted import CHANGES
from graphdoor.graph.graph import Graph

MOST_CARRIERS = 0.25
"""Of all nodes. Anything commoner is taken for a property of the data."""
RELATED, ALIKE, COHESIVE = 0.3, 0.25, 2.5
RARE, VERY_RARE = 12, 25
"""A pattern's surprise on one carrier, in nats."""
WIDE = 4
"""A rule of fewer columns may well be how the labels honestly come about."""
CROWDING = 3
"""Nodes of one class are linked about so much more often than any two nodes."""


def pattern_group(graph: Graph, items: Items, core: Ints, signs: tuple[str, ...]) -> Group | None:
    """All nodes that have what the `core` has in common, unless they are a community."""
    shared = items.shared_by(core)
    if len(shared) == 0:
        return None
    shares, surprise = items.shares(shared)
    counts = surprise >= 0.3 * np.median(surprise[core])  # Not so a row that has everything.
    hosts = np.flatnonzero((shares >= CARRIED) & counts)
    if not FEWEST <= len(hosts) <= MOST_CARRIERS * graph.num_nodes or are_related(graph, hosts):
        return None
    if signs and np.isin(hosts, core).mean() < 0.5:
        signs = ()  # They describe the core only.
    typical = float(np.median(surprise[hosts]))
    halfway = np.count_nonzero((shares >= CARRIED / 2) & (shares < CARRIED) & counts)
    is_wide, is_exact = len(shared) >= WIDE, len(shared) > 1 and items.is_exact
    if not (is_wide or is_exact or set(signs) & set(CHANGES)):
        signs = ()  # Fraud, for one, has extreme values.
    is_copied = items.is_exact and items.rarely_repeats[items.kinds.columns[shared]].any()
    # A topic whose words go together has partial carriers too.
    stands_alone = signs and halfway == 0 and typical >= VERY_RARE
    is_stamped = bool(
        (typical >= RARE or signs or is_copied)
        and (halfway < len(hosts) or len(shared) < FEWEST)
        and len(shared) < 0.9 * np.diff(graph.features.indptr)[hosts].mean()
        and (stands_alone or _cohesion(items, shared, hosts) < COHESIVE)
        and _likeness(items, shared, hosts) < ALIKE
    )
    stamp = "a sharp pattern on unrelated nodes, which is no topic of the other rows"
    return Group(
        "feature trigger",
        hosts,
        pattern=items.pattern(shared),
        signs=(stamp,) * is_stamped + signs,
        strength=typical
        * len(hosts)
        * (is_stamped and (bool(typical >= VERY_RARE or signs or is_copied))),
    )


def are_related(graph: Graph, nodes: Ints) -> bool:
    """Whether far more of them are linked to another than nodes of their degrees would be."""
    degrees = graph.degrees[nodes]
    expected = 1 - (1 - min(CROWDING * degrees.sum() / max(2 * graph.num_edges, 1), 1)) ** degrees
    linked = np.diff(graph.adjacency[nodes][:, nodes].indptr) > 0
    return bool(np.sum(linked - expected) > RELATED * np.sum(1 - expected) + 1)


def _cohesion(items: Items, shared: Ints, hosts: Ints) -> float:
    """How much more often than by chance two of the items meet outside the hosts."""
    outside = np.ones(len(items.fullness), bool)
    outside[hosts] = False
    cells, lengths = items.by_item[shared][:, outside], np.exp(items.fullness[outside])
    counts, rates = cells.sum(axis=0), cells.sum(axis=1) / lengths.sum()
    expected = (rates.sum() ** 2 - rates @ rates) * (lengths @ lengths)
    return float((counts @ (counts - 1) + 3) / (expected + 3))


def _likeness(items: Items, shared: Ints, hosts: Ints) -> float:
    """The mean cosine between the rest of two hosts' rows, less that between any two rows."""
    weights = items.rarity.copy()
    weights[shared] = 0
    anyone = np.arange(0, len(items.fullness), len(items.fullness) // 300 + 1)
    return _mean_cosine(items, hosts[:300], weights) - _mean_cosine(items, anyone, weights)


def _mean_cosine(items: Items, nodes: Ints, weights: Floats) -> float:
    rows = items.matrix[nodes]
    rows.data = weights[rows.indices]
    lengths = np.sqrt((rows * rows).sum(axis=1))
    total = rows.T @ (1 / np.maximum(lengths, 1e-12))
    return float(total @ total - np.count_nonzero(lengths)) / (len(nodes) * (len(nodes) - 1))
