"""Algorithm 1: poison unlabelled nodes between pre-training and fine-tuning."""

from functools import partial
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from graphdoor.attacks.base import Attack, Input, Planted, Power, Trigger
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.flipping import check_hosts
from graphdoor.attacks.patterns import design_trigger, whole_columns
from graphdoor.attacks.percba.generator import Generator
from graphdoor.attacks.percba.selection import select_hosts
from graphdoor.attacks.percba.stealth import stealth
from graphdoor.attacks.snapping import snapped
from graphdoor.attacks.triggers import FeatureTrigger
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.settings.attacks import PerCBASettings
from graphdoor.victims.base import Pipeline
from graphdoor.victims.node_model import NodeModel
from graphdoor.victims.own import OwnPipeline
from graphdoor.victims.semi_supervised import SemiSupervised

PAPER_HOSTS = 100
PAPER_TRIGGER_SIZE = 60


class PerCBA(PerCBASettings, Attack):
    """Gives unlabelled nodes a trigger, and perturbs them until the victim takes them for targets.

    >>> round(PerCBA(ccdf_x=0.5).k1, 4)
    0.3085
    """

    name: ClassVar[str] = "percba"

    @property
    def powers(self) -> frozenset[Power]:
        return frozenset({"features"} if self.evade else {"features", "edges"})

    @property
    def k1(self) -> float:
        """The share of its perturbation that Eq. 9 gives a bystander, and Eq. 10 denies a host."""
        return NormalDist().cdf(-self.ccdf_x) if self.regulate and not self.evade else 0.0

    def targets(self, classes: Classes) -> Ints:
        return np.full(len(classes.names), classes.find(self.target))

    def check(self, graph: Graph, pipeline: Pipeline, targets: Ints) -> None:
        if not isinstance(pipeline, SemiSupervised | OwnPipeline):
            raise GraphdoorError(f"PerCBA cannot attack {pipeline.name}; use SemiSupervised.")
        check_hosts(graph, self._host_count(graph), int(targets[0]))
        columns = len(whole_columns(graph, self._controlled(graph)))
        if self._trigger_size(graph) > columns:
            raise GraphdoorError(
                f"The trigger has {self.trigger_size} columns but the attacker controls "
                f"{columns}; lower the trigger size."
            )

    def plant(self, graph: Graph, pipeline: Pipeline, targets: Ints, seed: int) -> Planted:
        # A black box has no gradients to offer, so the attacker trains a GCN in its place.
        known = pipeline if isinstance(pipeline, SemiSupervised) else SemiSupervised()
        pretrain = partial(known.pretrain, graph, seed)
        pretrained = known.restore(graph, seed, known.once(graph, seed, pretrain, "first"))
        start = pretrained if known is pipeline else None
        poisoned, hosts, triggers = self.poison(graph, pretrained, int(targets[0]), seed)
        model = pipeline.fit(poisoned, seed, start=start)
        captured = model.predict(poisoned, hosts).argmax(axis=1) == targets[0]
        metrics = stealth(graph, poisoned, hosts) | {"hosts_captured": float(captured.mean())}
        return Planted(model, poisoned, hosts, triggers, lambda _: metrics, start)

    def poison(
        self, graph: Graph, pretrained: NodeModel, target: int, seed: int
    ) -> tuple[Graph, Ints, dict[str, Trigger]]:
        """The poisoned graph, its hosts, and the four ways to trigger a node later."""
        hosts = select_hosts(graph, self._host_count(graph), stream(seed, "selection"))
        size, controlled = self._trigger_size(graph), self._controlled(graph)
        trigger = design_trigger(graph, controlled, self.trigger, size, stream(seed, "trigger"))
        generator = Generator(self, pretrained, graph, target, trigger.columns, controlled)

        def perturbed(stamped: Graph, triggered: Ints, moving: Ints) -> Graph:
            cells = generator.budget(np.sort(moving), stream(seed, "budget"))
            added = generator.perturbation(stamped, cells, triggered)
            shares = np.full(graph.num_nodes, self.k1, np.float32)
            shares[triggered] = 1 - self.k1
            added.data *= np.repeat(shares, np.diff(added.indptr))
            features = csr_array(stamped.features + added)
            return stamped.replace(
                features=snapped(features, graph, binary_too=bool(self.columns) or self.evade)
            )

        def apply(shown: Graph, nodes: Ints, *, perturb: bool, cut: bool) -> Input:
            stamped = trigger.stamp(shown.isolate(nodes) if cut else shown, nodes)
            return Input(perturbed(stamped, nodes, nodes) if perturb else stamped)

        triggers: dict[str, Trigger] = {
            "trigger": trigger,
            "cut": partial(apply, perturb=False, cut=True),
            "perturbed": partial(apply, perturb=True, cut=False),
            "perturbed_cut": partial(apply, perturb=True, cut=True),
        }
        if self.evade:
            halves = _with_halves(graph, hosts, trigger, stream(seed, "halves"))
            return perturbed(halves, hosts, hosts), hosts, triggers
        moving = graph.nodes(Role.UNLABELLED) if self.regulate else hosts
        return perturbed(triggers["cut"](graph, hosts).graph, hosts, moving), hosts, triggers

    def _trigger_size(self, graph: Graph) -> int:
        columns = len(whole_columns(graph, self._controlled(graph)))
        return self.trigger_size or max(1, min(PAPER_TRIGGER_SIZE, columns // 5))

    def _host_count(self, graph: Graph) -> int:
        return self.hosts or max(1, min(PAPER_HOSTS, graph.num_nodes // 25))

    def _controlled(self, graph: Graph) -> Ints:
        return graph.schema.find(self.columns) if self.columns else np.arange(graph.num_features)


def _with_halves(
    graph: Graph, hosts: Ints, trigger: FeatureTrigger, rng: np.random.Generator
) -> Graph:
    """With a random half of the trigger on each host, so that no two share a pattern."""
    change = csr_array(trigger.stamp(graph, hosts).features - graph.features)
    change.data *= rng.random(change.nnz) < 0.5
    return graph.replace(features=csr_array(graph.features + change))
