"""A group of nodes that may carry one trigger."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.detection.scan.rules.base import Rule
from graphdoor.graph.graph import UNKNOWN, Graph

Kind = Literal[
    "feature trigger", "shared neighbour", "local structure", "injected subgraph", "flipped labels"
]
FEWEST = 5
"""Nodes in the smallest group that is looked for."""
MOST_CARRIERS = 0.25
"""Of all nodes. Anything commoner is a property of the data."""
NOBODY: Ints = np.empty(0, int)


@dataclass(frozen=True, eq=False)
class Group:
    """What a family proposes."""

    kind: Kind
    carriers: Ints
    """Every node that the rule covers, whatever its label, in rising order."""
    rule: Rule | None
    cost: float
    """Of describing the rule, in nats: the log of the number of rules that it was chosen from."""
    surprise: float = 0
    """How unlikely the pattern is on one carrier, in nats."""
    injected: Ints = field(default_factory=NOBODY.copy)
    """Nodes that seem to have been added to hold the trigger."""
    stands_apart: bool = False
    """Whether no honest node is expected to meet the rule by chance, as some would a range."""
    is_confirmed_change: bool = False
    """Whether a trusted copy shows that the carriers had other labels."""

    @property
    def attached(self) -> Ints:
        """The nodes whose links to the carriers are the trigger."""
        return np.union1d(self.injected, self.rule.hubs if self.rule else NOBODY)

    def labelled(self, graph: Graph) -> Ints:
        return np.extract(graph.labels[self.carriers] != UNKNOWN, self.carriers)

    def commonest_label(self, graph: Graph) -> int:
        return int(np.bincount(graph.labels[self.labelled(graph)], minlength=1).argmax())

    def removed_from(self, graph: Graph, hosts: Ints) -> Graph:
        """Without the trigger and the hosts' labels. Injected nodes stay, blank and isolated."""
        if self.rule:
            graph = self.rule.erased(graph, hosts)
        if len(self.injected):
            graph = graph.isolate(self.injected).with_rows_blank(self.injected)
        nodes = np.concatenate([hosts, self.injected])
        return graph.with_labels(nodes[graph.labels[nodes] != UNKNOWN], UNKNOWN)
