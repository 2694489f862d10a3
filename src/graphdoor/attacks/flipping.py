"""What the field's dirty-label attacks share: hosts get a trigger, and the target's label."""

from abc import abstractmethod

import numpy as np

from graphdoor.attacks.base import Attack, Planted, Trigger
from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.settings.peers import FlippingSettings
from graphdoor.victims.base import Pipeline
from graphdoor.victims.prompt_tuning import PromptTuning
from graphdoor.victims.semi_supervised import Inductive

MOST_HOSTS = 160


class Flipping(FlippingSettings, Attack):
    """The hosts are unlabelled nodes, which the attacker adds to the training set."""

    victim_kind = Inductive

    @abstractmethod
    def design(self, graph: Graph, hosts: Ints, target: int, seed: int) -> Trigger:
        """The trigger, from the clean training graph."""

    def select(self, graph: Graph, count: int, target: int, seed: int) -> Ints:
        return stream(seed, "selection").choice(graph.nodes(Role.UNLABELLED), count, replace=False)

    def targets(self, classes: Classes) -> Ints:
        return np.full(len(classes.names), classes.find(self.target))

    def check(self, graph: Graph, pipeline: Pipeline, targets: Ints) -> None:
        if isinstance(pipeline, PromptTuning):
            raise GraphdoorError(f"{self.name} cannot attack prompt tuning; use Inductive.")
        check_hosts(graph, self._host_count(graph), int(targets[0]))

    def plant(self, graph: Graph, pipeline: Pipeline, targets: Ints, seed: int) -> Planted:
        poisoned, hosts, trigger = self.poison(graph, pipeline, int(targets[0]), seed)
        metrics = {"poison_rate": len(hosts) / graph.num_nodes}
        model = pipeline.fit(poisoned, seed)
        return Planted(model, poisoned, hosts, {"trigger": trigger}, lambda _: metrics)

    def poison(
        self, graph: Graph, pipeline: Pipeline, target: int, seed: int
    ) -> tuple[Graph, Ints, Trigger]:
        """The poisoned graph, its hosts and the trigger."""
        visible = pipeline.visible(graph)
        hosts = np.sort(self.select(visible, self._host_count(graph), target, seed))
        trigger = self.design(visible, hosts, target, seed)
        return trigger(graph, hosts).graph.with_labels(hosts, target), hosts, trigger

    def _host_count(self, graph: Graph) -> int:
        return self.hosts or max(1, min(MOST_HOSTS, 3 * graph.num_nodes // 200))


def check_hosts(graph: Graph, count: int, target: int) -> None:
    """Refuse more hosts than there are unlabelled nodes, or a target that training never sees."""
    available = len(graph.nodes(Role.UNLABELLED))
    if count > available:
        raise GraphdoorError(
            f"There are {count} hosts but only {available} unlabelled nodes outside the "
            "validation and test sets; ask for fewer hosts, or leave more nodes out of the split."
        )
    if target not in graph.labels[graph.nodes(Role.TRAIN)]:
        raise GraphdoorError(
            f"No training node is in {graph.class_names[target]!r}; choose another target."
        )
