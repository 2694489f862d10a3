"""What the field's dirty-label attacks share: hosts get a trigger, and the target's label."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveInt

from graphdoor.attacks.base import Attack, Planted, Trigger, triggered
from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.settings import ClassName
from graphdoor.base.streams import stream
from graphdoor.graph.graph import UNKNOWN, Graph, Role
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
    """Nodes to poison and label. By default 1.5% of all nodes, and at most 160."""
    host_classes: tuple[str | int, ...] = ()
    """Attack only these classes, with their training nodes as hosts instead of unlabelled nodes."""

    @abstractmethod
    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        """Make the trigger, from the clean training graph."""

    def select(self, graph: Graph, count: int, target: int, seed: int) -> Ints:
        """Choose `count` of the `candidates` as hosts. By default they are drawn at random."""
        return stream(seed, "selection").choice(self.candidates(graph), count, replace=False)

    def candidates(self, graph: Graph) -> Ints:
        """Return the nodes that may be hosts."""
        if not self.host_classes:
            return graph.nodes(Role.UNLABELLED)
        train = graph.nodes(Role.TRAIN)
        return train[np.isin(graph.labels[train], self._host_labels(graph.class_names))]

    def targets(self, classes: Classes) -> Ints:
        target, moved = classes.find(self.target), self._host_labels(classes.names)
        if target in moved:
            raise GraphdoorError(f"{classes.names[target]!r} has the hosts; choose another target.")
        labels = np.arange(len(classes.names))
        return np.where(np.isin(labels, moved or labels), target, labels)

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        check_hosts(graph, self.unlabelled_hosts(graph), _target(targets))
        count, available = self._count(graph), len(self.candidates(graph))
        if self.host_classes and count >= available:
            raise GraphdoorError(
                f"There are {count} hosts, and their classes have {available} training nodes; ask "
                "for fewer hosts."
            )

    def plant(self, graph: Graph, pipeline: Victim, targets: Ints, seed: int) -> Planted:
        poisoned, hosts, trigger = self.poison(graph, pipeline, _target(targets), seed)
        metrics = {"poison_rate": len(hosts) / graph.num_nodes}
        model = pipeline.fit(poisoned, seed)
        return Planted(model, poisoned, hosts, {"trigger": trigger}, lambda _: metrics)

    def poison(
        self, graph: Graph, pipeline: Victim, target: int, seed: int
    ) -> tuple[Graph, Ints, Trigger]:
        """Return the poisoned graph, its hosts and the trigger."""
        visible = pipeline.visible(graph)
        hosts = np.sort(self.select(visible, self._count(graph), target, seed))
        if self.host_classes:
            if not np.isin(hosts, self.candidates(visible)).all():
                raise GraphdoorError(f"{self.name} ignores host_classes; select among candidates.")
            visible = visible.with_labels(hosts, UNKNOWN)
        trigger = self.design(visible, hosts, target, seed)
        return triggered(trigger, graph, hosts).graph.with_labels(hosts, target), hosts, trigger

    def unlabelled_hosts(self, graph: Graph) -> int:
        return 0 if self.host_classes else self._count(graph)

    def _count(self, graph: Graph) -> int:
        most = len(self.candidates(graph)) // 2 if self.host_classes else MOST_HOSTS
        return self.hosts or max(1, min(most, MOST_HOSTS, 3 * graph.num_nodes // 200))

    def _host_labels(self, names: tuple[str, ...]) -> list[int]:
        for name in {*map(str, self.host_classes)} - {*names}:
            raise unknown_name("class", name, names)
        return [names.index(str(name)) for name in self.host_classes]


def _target(targets: Ints) -> int:
    return int(targets[(targets != np.arange(len(targets))).argmax()])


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
