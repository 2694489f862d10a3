"""A group of nodes that may carry a trigger, and how to put that trigger on or take it off."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components

from graphdoor.attacks.triggers import FeatureTrigger, SubgraphTrigger
from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.items import Pattern
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import UNKNOWN, Graph

Kind = Literal["feature trigger", "injected subgraph", "flipped labels"]
LARGEST_PIECE = 10
NOBODY: Ints = np.empty(0, int)


@dataclass(frozen=True, eq=False)
class Group:
    kind: Kind
    hosts: Ints
    injected: Ints = field(default_factory=NOBODY.copy)
    dissenters: Ints = field(default_factory=NOBODY.copy)
    """Neighbours of the same kind of node as the injected ones, but with another label."""
    pattern: Pattern | None = None
    signs: tuple[str, ...] = ()
    """What sets it apart from an honest community, besides its labels."""
    strength: float = 0
    """How surprising a stamped pattern is on all its hosts together, in nats."""
    is_foreign: bool = False
    """Whether the injected rows are beyond anything among the labelled ones."""

    @property
    def nodes(self) -> Ints:
        return np.concatenate([self.hosts, self.injected])

    def voters(self, graph: Graph) -> Ints:
        """The nodes whose labels speak for or against a single target."""
        return np.concatenate([self.hosts[graph.labels[self.hosts] != UNKNOWN], self.dissenters])

    def trigger(self, graph: Graph) -> FeatureTrigger | SubgraphTrigger | None:
        if self.pattern:
            return typical_values(graph, self.pattern.columns, self.hosts)
        if len(self.injected) == 0:
            return None
        piece = self.typical_piece(graph)
        links = graph.adjacency[piece][:, piece].toarray()[np.triu_indices(len(piece), 1)]
        return SubgraphTrigger.fixed(graph.scaled_features[piece].toarray(), links > 0)

    def typical_piece(self, graph: Graph) -> Ints:
        """One host's injected nodes, the one that is linked to it first."""
        firsts = np.intersect1d(graph.adjacency[self.hosts].indices, self.injected)
        rows = graph.scaled_features[firsts]
        first = firsts[np.argmin((rows * rows).sum(axis=1) - 2 * rows @ rows.mean(axis=0))]
        among = graph.adjacency[self.injected][:, self.injected]
        order = breadth_first_order(among, int(self.injected.searchsorted(first)))[0]
        return self.injected[order[:LARGEST_PIECE]]

    def eraser(self, graph: Graph) -> FeatureTrigger:
        """What the other nodes usually have in the pattern's columns."""
        assert self.pattern is not None
        others = np.setdiff1d(np.arange(graph.num_nodes), self.hosts)
        return typical_values(graph, self.pattern.columns, others)

    def removed_from(self, graph: Graph) -> Graph:
        """Without the trigger and the hosts' labels. Injected nodes stay, blank and isolated."""
        if self.pattern:
            graph = self.eraser(graph).stamp(graph, self.hosts)
        if len(self.injected):
            graph = graph.isolate(self.injected).with_rows_blank(self.injected)
        return graph.with_labels(self.nodes[graph.labels[self.nodes] != UNKNOWN], UNKNOWN)


def typical_values(graph: Graph, columns: Ints, nodes: Ints) -> FeatureTrigger:
    """These nodes' median in each column, and their commonest category in a categorical one."""
    groups = graph.schema.groups
    categorical = np.setdiff1d(groups[columns], NO_GROUP)
    columns = np.union1d(columns, np.flatnonzero(np.isin(groups, categorical)))
    rows = graph.features[nodes[:: len(nodes) // 5000 + 1]][:, columns].toarray()
    values: Floats = np.quantile(rows, 0.5, axis=0, method="lower")
    for group in categorical:
        own = np.flatnonzero(groups[columns] == group)
        values[own] = own == own[rows[:, own].sum(axis=0).argmax()]
    return FeatureTrigger(columns, values)


def loose_parts(graph: Graph) -> tuple[Ints, Mask]:
    """Each node's connected component, and whether that is small and has no label."""
    _, parts = connected_components(graph.adjacency, directed=False)
    labels = np.bincount(parts, graph.labels != UNKNOWN)
    return parts, ((np.bincount(parts) <= LARGEST_PIECE) & (labels == 0))[parts]


def hanging_on(graph: Graph, hosts: Ints, members: Ints) -> Ints:
    """The `members` that are linked to `hosts`, and whatever hangs on the hosts through them."""
    linked = np.intersect1d(graph.adjacency[hosts].indices, members)
    parts, is_loose = loose_parts(graph.isolate(hosts))
    return np.union1d(linked, np.flatnonzero(np.isin(parts, parts[linked]) & is_loose))


def commonest_label(graph: Graph, nodes: Ints) -> tuple[int, int, int]:
    """That label, how many of `nodes` have it, and how many have any."""
    labels = graph.labels[nodes]
    counts = np.bincount(labels[labels != UNKNOWN], minlength=1)
    return int(counts.argmax()), int(counts.max()), int(counts.sum())
