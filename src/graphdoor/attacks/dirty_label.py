"""What the field's dirty-label attacks share: hosts get a trigger, and the target's label."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveInt

from graphdoor.attacks.base import Attack, Planted, Trigger, triggered
from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.settings import ClassName
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.full_batch.victim import Inductive

MOST_HOSTS = 160


class DirtyLabelAttack(Attack):
    """Gives some unlabelled nodes a trigger and the target's label, as new training nodes.

    A subclass defines `powers` and `design`, and may choose its hosts in `select`.
    """

    requires = frozenset({Capability.WHOLE_GRAPH})
    victim_kind = Inductive

    target: ClassName = "first"
    """The class to turn triggered nodes into: a name, a number, first, smallest or largest."""
    hosts: PositiveInt | None = None
    """Unlabelled nodes to poison and label. By default 1.5% of all nodes, and at most 160."""

    @abstractmethod
    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        """Make the trigger, from the clean training graph."""

    def select(self, graph: Graph, count: int, target: int, seed: int) -> Ints:
        """Choose `count` unlabelled nodes as hosts. By default they are drawn at random."""
        return stream(seed, "selection").choice(graph.nodes(Role.UNLABELLED), count, replace=False)

    def targets(self, classes: Classes) -> Ints:
        return np.full(len(classes.names), classes.find(self.target))

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        check_hosts(graph, self.unlabelled_hosts(graph), int(targets[0]))

    def plant(self, graph: Graph, pipeline: Victim, targets: Ints, seed: int) -> Planted:
        poisoned, hosts, trigger = self.poison(graph, pipeline, int(targets[0]), seed)
        metrics = {"poison_rate": len(hosts) / graph.num_nodes}
        model = pipeline.fit(poisoned, seed)
        return Planted(model, poisoned, hosts, {"trigger": trigger}, lambda _: metrics)

    def poison(
        self, graph: Graph, pipeline: Victim, target: int, seed: int
    ) -> tuple[Graph, Ints, Trigger]:
        """Return the poisoned graph, its hosts and the trigger."""
        visible = pipeline.visible(graph)
        hosts = np.sort(self.select(visible, self.unlabelled_hosts(graph), target, seed))
        trigger = self.design(visible, hosts, target, seed)
        return triggered(trigger, graph, hosts).graph.with_labels(hosts, target), hosts, trigger

    def unlabelled_hosts(self, graph: Graph) -> int:
        return self.hosts or max(1, min(MOST_HOSTS, 3 * graph.num_nodes // 200))


def check_hosts(graph: Graph, count: int, target: int) -> None:
    """Refuse more hosts than there are unlabelled nodes, or a target that training never sees."""
    available = len(graph.nodes(Role.UNLABELLED))
    if count > available:
        raise GraphdoorError(
            f"There are {count} hosts but only {available} nodes to spare for them; ask for fewer "
            "hosts, or leave more nodes out of the split."
        )
    if target not in graph.labels[graph.nodes(Role.TRAIN)]:
        raise GraphdoorError(
            f"No training node is in {graph.class_names[target]!r}; choose another target."
        )
