"""Algorithm 1: poison unlabelled nodes between pre-training and fine-tuning."""

from functools import partial
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from graphdoor.attacks.base import Attack, Input, Planted, Power, Trigger
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.percba.generator import Generator
from graphdoor.attacks.percba.selection import select_hosts
from graphdoor.attacks.percba.stealth import stealth
from graphdoor.attacks.percba.trigger import FeatureTrigger
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.pipelines.base import Pipeline
from graphdoor.pipelines.semi_supervised import NodeModel, SemiSupervised
from graphdoor.settings.attacks import PerCBASettings

PAPER_TRIGGER_SIZE = 60


class PerCBA(PerCBASettings, Attack):
    """Gives unlabelled nodes a trigger, and perturbs them until the victim takes them for targets.

    >>> round(PerCBA(ccdf_x=0.5).k1, 4)
    0.3085
    """

    name: ClassVar[str] = "percba"

    @property
    def powers(self) -> frozenset[Power]:
        return frozenset({"features", "edges"})

    @property
    def k1(self) -> float:
        """The share of its perturbation that Eq. 9 gives a bystander, and Eq. 10 denies a host."""
        return NormalDist().cdf(-self.ccdf_x) if self.regulate else 0.0

    def targets(self, classes: Classes) -> Ints:
        return np.full(len(classes.names), classes.find(self.target))

    def check(self, graph: Graph, pipeline: Pipeline, targets: Ints) -> None:
        if not isinstance(pipeline, SemiSupervised):
            raise GraphdoorError(f"PerCBA cannot attack {pipeline.name}; use SemiSupervised.")
        available = len(graph.nodes(Role.UNLABELLED))
        if self.hosts > available:
            raise GraphdoorError(
                f"There are {self.hosts} hosts but only {available} unlabelled nodes outside the "
                "validation and test sets; ask for fewer hosts."
            )
        if self._trigger_size(graph) > graph.num_features:
            raise GraphdoorError(
                f"The trigger has {self.trigger_size} columns but the graph only "
                f"{graph.num_features}; lower the trigger size."
            )
        if targets[0] not in graph.labels[graph.nodes(Role.TRAIN)]:
            raise GraphdoorError(
                f"No training node is in {graph.class_names[targets[0]]!r}; choose another target."
            )

    def plant(self, graph: Graph, pipeline: SemiSupervised, targets: Ints, seed: int) -> Planted:
        pretrain = partial(pipeline.pretrain, graph, seed)
        pretrained = pipeline.restore(graph, seed, pipeline.once(graph, seed, pretrain, "first"))
        poisoned, hosts, triggers = self.poison(graph, pretrained, int(targets[0]), seed)
        model = pipeline.fit(poisoned, seed, start=pretrained)
        captured = model.predict(poisoned, hosts).argmax(axis=1) == targets[0]
        metrics = stealth(graph, poisoned, hosts) | {"hosts_captured": float(captured.mean())}
        return Planted(model, hosts, triggers, lambda _: metrics, start=pretrained)

    def poison(
        self, graph: Graph, pretrained: NodeModel, target: int, seed: int
    ) -> tuple[Graph, Ints, dict[str, Trigger]]:
        """The poisoned graph, its hosts, and the four ways to trigger a node later."""
        hosts = select_hosts(graph, self.hosts, stream(seed, "selection"))
        size = self._trigger_size(graph)
        trigger = FeatureTrigger.design(graph, self.trigger, size, stream(seed, "trigger"))
        generator = Generator(self, pretrained, graph, target, trigger.columns)

        def perturbed(stamped: Graph, triggered: Ints, moving: Ints) -> Graph:
            cells = generator.budget(np.sort(moving), stream(seed, "budget"))
            added = generator.perturbation(stamped, cells, triggered)
            shares = np.full(graph.num_nodes, self.k1, np.float32)
            shares[triggered] = 1 - self.k1
            added.data *= np.repeat(shares, np.diff(added.indptr))
            return stamped.replace(features=csr_array(stamped.features + added))

        def apply(shown: Graph, nodes: Ints, *, perturb: bool, cut: bool) -> Input:
            stamped = trigger.stamp(shown.isolate(nodes) if cut else shown, nodes)
            return Input(perturbed(stamped, nodes, nodes) if perturb else stamped)

        triggers: dict[str, Trigger] = {
            "trigger": partial(apply, perturb=False, cut=False),
            "cut": partial(apply, perturb=False, cut=True),
            "perturbed": partial(apply, perturb=True, cut=False),
            "perturbed_cut": partial(apply, perturb=True, cut=True),
        }
        moving = graph.nodes(Role.UNLABELLED) if self.regulate else hosts
        return perturbed(triggers["cut"](graph, hosts).graph, hosts, moving), hosts, triggers

    def _trigger_size(self, graph: Graph) -> int:
        return self.trigger_size or max(1, min(PAPER_TRIGGER_SIZE, graph.num_features // 5))
